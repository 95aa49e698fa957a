"""Rebuilding the trained parts."""
