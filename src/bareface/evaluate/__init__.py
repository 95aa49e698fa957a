"""Protocols that measure methods on a data set, and the report of what they measured."""
