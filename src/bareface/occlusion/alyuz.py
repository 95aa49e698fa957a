"""Occlusion as bad registration (Alyüz et al., as Colombo et al. give it in section 3.2, seventh step)."""

import numpy as np

from bareface.core.frames import Bools, Floats, Ints

_FARTHEST_MM = 10.0  # no one point counts for more than this
_LEAST_MEASURED = 0.3


def badly_registered(heights_mm: Floats, region: Ints, *, worst_mm: float = 3.0) -> Bools:
    """For each region, whether its mean distance from the mean face's exceeds `worst_mm`, or little was measured."""
    measured = np.bincount(region, np.isfinite(heights_mm))
    total = np.bincount(region, np.nan_to_num(np.abs(heights_mm)).clip(max=_FARTHEST_MM))
    return (total > worst_mm * measured) | (measured < _LEAST_MEASURED * np.bincount(region))
