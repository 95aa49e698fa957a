"""Storage of enrolments."""
