"""How far a scan can be trusted to recognise someone, and what would make it better."""

import math
from collections.abc import Mapping

_GOOD_NATS = 30.0
_MOST_TURN_DEG = 35.0
_COARSE_MM, _NOISY_MM = 3.2, 4.5
_SPOKEN = {"nose": "nose", "right_eye": "eyes", "left_eye": "eyes", "forehead": "forehead", "mouth": "mouth"}


def quality(information_nats: float, faceness: float) -> float:
    """From 0 to 1: how much of an identity the scan reveals, less if it is doubtful that it shows a face."""
    return (1 - math.exp(-max(information_nats, 0) / _GOOD_NATS)) / (1 + math.exp(min(2 - faceness, 50)))


def advice(
    occluded: Mapping[str, float], *, turn_deg: float, error_mm: float, pitch_mm: float, missing: float
) -> tuple[str, ...]:
    """`occluded` is the hidden share of each region, and `missing` the unmeasured share of the face.

    `error_mm` is the white noise that would blur as much as the scan's own does.
    """
    said = [f"uncover the {name}" for region, name in _SPOKEN.items() if occluded[region] > 0.35]
    if turn_deg > _MOST_TURN_DEG:
        said.append("look toward the camera")
    if error_mm > _NOISY_MM or pitch_mm > _COARSE_MM:
        said.append("move closer")
    if missing > 0.4 and turn_deg <= _MOST_TURN_DEG:
        said.append("keep the whole face inside the camera's field and range")
    return tuple(dict.fromkeys(said))
