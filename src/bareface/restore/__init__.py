"""Rebuilding the hidden surface."""
