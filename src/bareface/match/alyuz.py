"""Regional volumetric difference and its fusion (Alyüz et al.; Colombo et al., section 3.2, last steps)."""

from collections.abc import Callable

import numpy as np

from bareface.core.errors import InputError
from bareface.core.frames import Floats, Ints

# Each turns (people, regions) distances, scaled to a mean of 1 in each region, into one distance a person.
FUSIONS: dict[str, Callable[[Floats], Floats]] = {
    "sum": lambda distances: distances.mean(axis=1),
    "product": lambda distances: np.exp(np.log(distances + 1e-3).mean(axis=1)),
    "borda": lambda distances: distances.argsort(axis=0).argsort(axis=0).mean(axis=1) / len(distances),
}


def volumetric_difference(first_mm: Floats, second_mm: Floats, region: Ints, *, farthest_mm: float = 2.0) -> Floats:
    """(..., regions): the volume between two registered surfaces, over the area that both measured.

    No one point counts for more than `farthest_mm`.
    """
    gap = np.abs(first_mm - second_mm).clip(max=farthest_mm)
    member = np.eye(region.max() + 1, dtype=np.float32)[region]
    area = np.isfinite(gap) @ member
    return np.where(area > 0, np.nan_to_num(gap) @ member / np.maximum(area, 1), np.nan)


def regional_neighbours(
    heights_mm: Floats, people: Ints, *, region: Ints, fusion: str = "product", farthest_mm: float = 2.0
) -> Callable[[Floats], Floats]:
    """One nearest-neighbour classifier for each region, fused. Regions that are NaN in a probe are left out."""
    if fusion not in FUSIONS:
        raise InputError(f"There is no fusion rule {fusion!r}; choose one of {', '.join(FUSIONS)}.")

    def score_one(probe: Floats) -> Floats:
        nearest = np.full((people.max() + 1, region.max() + 1), np.nan)
        np.fmin.at(nearest, people, volumetric_difference(heights_mm, probe, region, farthest_mm=farthest_mm))
        nearest = nearest[:, np.isfinite(nearest).any(axis=0)]
        if not nearest.size:
            return np.full(len(nearest), -1.0)
        scaled = nearest / np.maximum(np.nanmean(nearest, axis=0), 1e-6)
        return -FUSIONS[fusion](np.nan_to_num(scaled, nan=1.0))

    return lambda probes: np.array([score_one(probe) for probe in probes])
