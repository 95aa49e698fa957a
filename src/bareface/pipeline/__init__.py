"""Each method as a short composition of stages."""
