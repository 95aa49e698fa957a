"""Finding a face and its pose."""
