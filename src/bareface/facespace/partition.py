"""The mean face cut into the eight regions of Alyüz et al."""

from functools import lru_cache

import numpy as np

from bareface.core.frames import Ints
from bareface.core.regions import REGIONS
from bareface.facespace.meanface import GRID, MeanFace


@lru_cache(maxsize=8)
def partition(face: MeanFace) -> Ints:
    """For each cell of GRID, the index in REGIONS of the region whose centre is nearest."""
    offset = GRID.xy_mm[..., None, :] - face.landmarks_mm[0, :2]
    return np.argmin([np.linalg.norm(offset - centres, axis=-1).min(axis=-1) for centres in REGIONS.values()], 0)
