"""Restoration by gappy PCA (Colombo et al., equations 8 and 1)."""

import numpy as np

from bareface.core.frames import Bools, Floats
from bareface.facespace.eigenfaces import Eigenfaces


def restore_gappy(
    z_mm: Floats, space: Eigenfaces, occluded: Bools, *, blend: bool = False, noise_mm: float = 0.0
) -> Floats:
    """The whole face, rebuilt from the cells that are neither `occluded` nor holes.

    The result is the reconstruction alone, as in the paper; with `blend`, the cells that were seen keep
    their measured values. So do those of a face with nothing occluded, whose holes alone are filled.
    """
    rebuilt = space.instance(space.project(z_mm, occluded, noise_mm=noise_mm))
    if blend or not occluded.any():
        return np.where(space.central & ~occluded & np.isfinite(z_mm), z_mm, rebuilt)
    return rebuilt
