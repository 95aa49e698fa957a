"""Nearest neighbour over regional LBP histograms (Zohra and Gavrilova, sections 3.4 and 5)."""

from collections.abc import Callable

import numpy as np

from bareface.core.frames import Floats, Ints


def city_block_neighbour(histograms: Floats, people: Ints) -> Callable[[Floats], Floats]:
    """Score probes by the city-block distance to each person's nearest image, over their bins that are not NaN.

    The distance is divided by the pixels compared, so a score runs from -2 to 0 however many regions remain.
    """

    def score_one(probe: Floats) -> Floats:
        kept = np.isfinite(probe)
        scores = np.full(people.max() + 1, -2.0)
        if kept.any():
            distances = np.abs(histograms - np.nan_to_num(probe)) @ kept.astype(np.float32)
            np.maximum.at(scores, people, -distances / probe[kept].sum())
        return scores

    return lambda probes: np.array([score_one(probe) for probe in probes])


def fuse_quality(scores: Floats, occluded_share: Floats, weight: float) -> Floats:
    """Section 5's proposal: the weighted sum of (probes, people) scores and a quality of 1 less the occluded share."""
    return (1 - weight) * scores + weight * (1 - occluded_share[:, None])
