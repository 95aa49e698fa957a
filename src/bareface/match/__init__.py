"""Comparing faces and deciding."""
