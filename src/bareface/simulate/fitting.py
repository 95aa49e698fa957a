"""Putting things on a head: draping cloth over it, and holding objects in front of it."""

from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike

from bareface.core.frames import Floats
from bareface.geometry.raster import rasterize
from bareface.simulate.shapes import Mesh, sheet

AXIS_Z_MM = -105.0  # the head's vertical axis
_TOP_MM, _STEP_MM, _STEP_DEG = 200.0, 4.0, 3.0
_SHAPE = (100, 121)


class Dummy:
    """A head in the face frame, as the radius around its vertical axis at each height and azimuth."""

    def __init__(self, head: Mesh) -> None:
        self.head = head

    @cached_property
    def radius_mm(self) -> Floats:
        x, y, z = (self.head.vertices_mm - np.array([0, 0, AXIS_Z_MM], np.float32)).T
        col = (np.degrees(np.arctan2(x, z)) + 180) / _STEP_DEG
        cols = col[np.ascontiguousarray(self.head.triangles.T)]
        triangles = self.head.triangles[cols.max(axis=0) - cols.min(axis=0) < 40]
        radius = rasterize(col, (_TOP_MM - y) / _STEP_MM, np.hypot(x, z), triangles, _SHAPE).clip(0)
        height = _TOP_MM - _STEP_MM * np.arange(_SHAPE[0], dtype=np.float32)[:, None]
        # A skull and neck stand in wherever the head's own mesh has none.
        skull = np.where(
            height < 50, np.clip(68 + 0.15 * height, 48, 68), 68 * np.sqrt(np.clip(1 - ((height - 50) / 80) ** 2, 0, 1))
        )
        radius = np.where(radius > 0, np.minimum(radius, np.where(height < -95, 80, np.inf)), skull * (height < 112))
        return radius.astype(np.float32)

    @cached_property
    def _front_mm(self) -> Floats:
        front = np.full((60, 50), -90, dtype=np.float32)
        np.maximum.at(front, self._cell(self.head.vertices_mm), self.head.vertices_mm[:, 2])
        return front

    @staticmethod
    def _cell(points_mm: Floats) -> tuple[np.ndarray, np.ndarray]:
        return (points_mm[:, 1] / 6 + 30).astype(int).clip(0, 59), (points_mm[:, 0] / 6 + 25).astype(int).clip(0, 49)

    def hold(self, mesh: Mesh, gap_mm: float) -> Mesh:
        """Slide `mesh` along z until it is `gap_mm` clear of the head."""
        clear = (mesh.vertices_mm[:, 2] - self._front_mm[self._cell(mesh.vertices_mm)]).min()
        return mesh.moved(shift_mm=(0, 0, gap_mm - clear))

    def drape(
        self, azimuth_deg: ArrayLike, height_mm: ArrayLike, gap_mm: Floats | float, *, taut: float, hanging: float = 0
    ) -> Mesh:
        """Cloth through a grid of places on the head, `gap_mm` above it.

        `taut` is the width in cells of the hollows that it bridges. Below anything that sticks out it
        falls straight down at `hanging` 1, and follows the head at 0.
        """
        radius = self.radius_mm
        if hanging:
            sag = np.arange(_SHAPE[0], dtype=np.float32)[:, None] * np.float32(_STEP_MM * (1 / hanging - 1))
            radius = np.maximum.accumulate(radius + sag, axis=0) - sag
        cloth = radius
        for _ in range(6):
            cloth = np.maximum(radius, cv2.GaussianBlur(cloth, (0, 0), taut))
        soft = cv2.GaussianBlur(cloth, (0, 0), max(0.6 * taut, 0.5))
        cloth = soft + cv2.GaussianBlur(cv2.dilate(np.maximum(cloth - soft, 0), np.ones((5, 5))), (0, 0), 1.5)
        below_crown = self.crown_mm - (_TOP_MM - _STEP_MM * np.arange(_SHAPE[0], dtype=np.float32)[:, None])
        cloth = np.minimum(cloth, np.sqrt(260 * below_crown.clip(0)))
        azimuth, height = (np.array(values, dtype=np.float32) for values in np.broadcast_arrays(azimuth_deg, height_mm))
        under = cv2.remap(
            cloth,
            (azimuth + 180) / _STEP_DEG,
            (_TOP_MM - height) / _STEP_MM,
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_REPLICATE,
        )
        crown = np.clip(1 - under / 60, 0, 1) * (height > 50)  # where the cloth lies on top, the gap is upward
        reach, angle = under + gap_mm * (1 - crown), np.radians(azimuth)
        return sheet(reach * np.sin(angle), height + gap_mm * crown, reach * np.cos(angle) + AXIS_Z_MM)

    @cached_property
    def crown_mm(self) -> float:
        """The height of the top of the head."""
        return _TOP_MM - _STEP_MM * float(np.argmax(self.radius_mm.max(axis=1) > 0) - 1)
