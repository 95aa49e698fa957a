"""Joining what was measured and what was inferred into one surface."""

import cv2
import numpy as np

from bareface.core.frames import Bools, Floats
from bareface.facespace.space import FaceSpace

# The measured surface departs from the fitted one; under an occluder that departure fades over these widths.
_FADE_CELLS = (3.5, 1.2)


def join_surfaces(space: FaceSpace, inferred_mm: Floats, measured_mm: Floats, visible: Bools) -> Floats:
    """`measured_mm` where `visible`, and elsewhere `inferred_mm` bent to meet it. One value a cell."""
    known = space.image(visible.astype(np.float32))
    departure = space.image(np.where(visible, measured_mm - inferred_mm, np.float32(0)).clip(-3, 3))
    bend = np.zeros_like(known)
    for width in _FADE_CELLS:
        bend += cv2.GaussianBlur((departure - bend) * known, (0, 0), width) / (
            cv2.GaussianBlur(known, (0, 0), width) + 0.1
        )
    return np.where(visible, measured_mm, inferred_mm + bend.ravel()[space.cells])
