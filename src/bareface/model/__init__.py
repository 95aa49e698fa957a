"""The trained parts, in one versioned file."""
