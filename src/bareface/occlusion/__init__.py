"""Marking what covers a face."""
