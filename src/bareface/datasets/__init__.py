"""Face databases as they lie on disk: whose each scan is, and what is known about it."""
