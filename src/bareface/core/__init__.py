"""Frozen values, errors, and the one statement of units and axes."""
