"""Rendered people, occluders, scenes and sensors, with ground truth."""
