"""A face seen from the front, as heights on a regular grid in the face frame."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bareface.core.frames import Bools, Floats, Ints


class Label(IntEnum):
    """What a scan shows of one piece of the face."""

    OUTSIDE = 0  # not part of the face
    VISIBLE = 1  # the face was measured
    OCCLUDED = 2  # something hides it, whether or not that thing returned a depth
    MISSING = 3  # nothing was measured: a hole, a shadow, or a side turned away


@dataclass(frozen=True)
class Grid:
    """Cell centres in the face frame, as in a photograph: row 0 is the top, column 0 the subject's right."""

    rows: int
    cols: int
    pitch_mm: float
    top_mm: float  # y of row 0; the columns are centred on x = 0

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.cols

    @cached_property
    def xy_mm(self) -> Floats:
        """(rows, cols, 2)"""
        rows, cols = np.indices(self.shape, dtype=np.float32)
        return np.stack([(cols - (self.cols - 1) / 2) * self.pitch_mm, self.top_mm - rows * self.pitch_mm], axis=-1)

    def project(self, points_mm: Floats) -> tuple[Floats, Floats]:
        """Column and row of points (..., 2 or 3) in the face frame."""
        return points_mm[..., 0] / self.pitch_mm + (self.cols - 1) / 2, (
            self.top_mm - points_mm[..., 1]
        ) / self.pitch_mm

    def points_mm(self, z_mm: Floats) -> Floats:
        """(rows, cols, 3)"""
        return np.concatenate([self.xy_mm, z_mm[..., None]], axis=-1)


@dataclass(frozen=True, eq=False)
class RangeFace:
    """A pose-normalised face. Every array is (rows, cols), and z grows out of the face."""

    grid: Grid
    z_mm: Floats  # measured where visible, restored elsewhere; NaN outside and where nothing was restored
    labels: NDArray[np.uint8]  # of Label
    sigma_mm: Floats | None = None  # standard deviation of z, for methods that estimate it


def grid_triangles(present: Bools) -> Ints:
    """Two triangles for each square of present cells, as indices of the flattened grid.

    They run counter-clockwise when the grid is drawn with row 0 on top.
    """
    cols = present.shape[1]
    row, col = np.nonzero(present[:-1, :-1] & present[1:, :-1] & present[:-1, 1:] & present[1:, 1:])
    corner = (row * cols + col)[:, None]
    return np.concatenate([corner + np.array([0, cols, 1]), corner + np.array([1, cols, cols + 1])])
