"""Range images with parallel rays. Their values may count up or down, from anywhere."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bareface.core.frames import Floats
from bareface.core.scan import Assumption, Scan
from bareface.io.units import sample


def as_depth(values: NDArray[Any], stated: tuple[bool, str] | None) -> tuple[Floats, Assumption]:
    """Positive depth that grows away from the viewer, in the file's unit, and how the values became that.

    `stated` is whether brighter is nearer, and who says so. Zero is a hole unless the file has NaN for those.
    """
    depth = values.astype(np.float64)
    measured = np.isfinite(depth)
    if measured.all():
        measured = depth != 0
    brighter_is_nearer, origin = stated or (_bulges(depth, measured), "the surface's bulge")
    low, high = (depth[measured].min(), depth[measured].max()) if measured.any() else (1.0, 1.0)
    margin = (high - low) or 1.0  # room for restored surface in front of the nearest sample
    if brighter_is_nearer:
        offset = 256.0 if values.dtype == np.uint8 else high + margin
    else:
        offset = 0.0 if low > 0 else margin - low
    depth = np.where(measured, offset + (-depth if brighter_is_nearer else depth), 0)
    return depth, Assumption({"brighter_is_nearer": brighter_is_nearer, "offset": float(offset)}, origin)


def file_values(scan: Scan, depth_mm: Floats) -> Floats:
    """Depth as the scan's file counts it, for any depth image. Holes stay 0."""
    values = depth_mm / scan.mm_per_unit
    if "range_values" not in scan.assumptions:
        return values
    counted = scan.assumptions["range_values"].value
    values = (values - counted["offset"]) * (-1 if counted["brighter_is_nearer"] else 1)
    return np.where(depth_mm > 0, values, 0)


def _bulges(values: Floats, measured: NDArray[np.bool_]) -> bool:
    """Whether the values fall from the middle outwards, as the height of a head does, whatever its tilt."""
    row, col = (sample(index) for index in np.nonzero(measured))
    if not len(row):
        return False
    x, y = (col - col.mean()) / len(values), (row - row.mean()) / len(values)
    terms = np.column_stack([x * x + y * y, x, y, np.ones_like(x)])
    return bool(np.linalg.lstsq(terms, values[row, col].clip(-1e30, 1e30), rcond=None)[0][0] < 0)
