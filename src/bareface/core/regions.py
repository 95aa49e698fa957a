"""The named regions of the central face."""

from functools import lru_cache

import numpy as np

from bareface.core.frames import Floats, Ints, in_central_face
from bareface.core.rangeface import Grid, Label, RangeFace

# Each cell belongs to the region with the nearest centre: x and y from the nose tip, in millimetres.
REGIONS = {
    "forehead": [(-22, 66), (0, 62), (22, 66)],
    "right_eye": [(-32, 34)],
    "left_eye": [(32, 34)],
    "nose": [(0, 0), (0, 25)],
    "right_cheek": [(-44, -2), (-52, -26)],
    "left_cheek": [(44, -2), (52, -26)],
    "mouth": [(-14, -32), (14, -32)],
    "chin": [(-16, -64), (16, -64)],
}


@lru_cache(maxsize=64)
def _region_of_cell(grid: Grid, nose_y_mm: int) -> Ints:
    """The index into REGIONS of each cell; len(REGIONS) outside the central face."""
    xy = grid.xy_mm - np.array([0, nose_y_mm])
    distance = [np.linalg.norm(xy[..., None, :] - centres, axis=-1).min(axis=-1) for centres in REGIONS.values()]
    return np.where(in_central_face(xy[..., 0], xy[..., 1]), np.argmin(distance, axis=0), len(REGIONS)).ravel()


def visibility_by_region(face: RangeFace, nose_tip_mm: Floats, label: Label = Label.VISIBLE) -> dict[str, float]:
    """The share of each region's cells that carry `label`."""
    region = _region_of_cell(face.grid, round(float(nose_tip_mm[1]) / 4) * 4)
    size = len(REGIONS) + 1
    shares = np.bincount(region, face.labels.ravel() == label, size) / np.bincount(region, minlength=size).clip(1)
    return dict(zip(REGIONS, shares.tolist(), strict=False))
