"""Rigid motion, projection and z-buffering."""
