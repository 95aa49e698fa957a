"""Inferring the surface that was not measured, and how uncertain it is."""

from typing import NamedTuple

import cv2
import numpy as np

from bareface.core.frames import Bools, Floats
from bareface.facespace.fit import Fit, Samples, residuals
from bareface.facespace.space import FaceSpace
from bareface.restore.blend import join_surfaces

SHARE = 0.5


class Surface(NamedTuple):
    """One value a cell."""

    z_mm: Floats
    sigma_mm: Floats


def restore_surface(
    space: FaceSpace, fit: Fit, measured_mm: Floats, visible: Bools, bare: Samples, bare_error_mm: Floats
) -> Surface:
    """Elsewhere than `visible`, combine the fit, which knows only the skin, with the segmenter's `bare` face, which also saw the occluder."""
    second = residuals(space, fit, bare)
    known = space.image(second.seen.astype(np.float32))
    difference = cv2.GaussianBlur(space.image(second.z_mm.clip(-12, 12)), (0, 0), 1.5) / (
        cv2.GaussianBlur(known, (0, 0), 1.5) + 0.05
    )
    error = cv2.remap(
        bare_error_mm, second.col[None], second.row[None], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )[0]
    z_mm = join_surfaces(space, fit.z_mm + SHARE * difference.ravel()[space.cells], measured_mm, visible)
    return Surface(z_mm, np.where(visible, np.float32(fit.noise_mm), 1.25 * error))
