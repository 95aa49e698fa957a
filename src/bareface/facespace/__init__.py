"""Linear models of bare faces, and fitting them to partial data."""
