"""Joining what was measured and what was inferred into one surface."""

import cv2
import numpy as np

from bareface.core.frames import Bools, Floats
from bareface.facespace.space import FaceSpace

# The measured surface departs from the fitted one; under an occluder that departure fades over these widths.
_FADE_CELLS = (3.5, 1.2)


def smoothed(space: FaceSpace, values: Floats, known: Bools, width_cells: float, fade: float = 1e-3) -> Floats:
    """A local mean of the `known` values at every cell, falling to 0 where less than the share `fade` is known."""
    weight = space.image(known.astype(np.float32))
    total, share = (
        cv2.GaussianBlur(each, (0, 0), width_cells).take(space.cells) for each in (space.image(values) * weight, weight)
    )
    return total / (share + np.float32(fade))


def join_surfaces(space: FaceSpace, inferred_mm: Floats, measured_mm: Floats, visible: Bools) -> Floats:
    """`measured_mm` where `visible`, and elsewhere `inferred_mm` bent to meet it. One value a cell."""
    departure = (measured_mm - inferred_mm).clip(-3, 3)
    bend = np.zeros_like(departure)
    for width in _FADE_CELLS:
        bend += smoothed(space, departure - bend, visible, width, fade=0.1)
    return np.where(visible, measured_mm, inferred_mm + bend)
