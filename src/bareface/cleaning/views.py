"""A head from ten sides, as the network sees it. Everything is in the face frame."""

from collections.abc import Iterator
from enum import IntEnum

import numpy as np

from bareface.core.frames import Floats, Ints
from bareface.geometry.gaps import close_gaps
from bareface.geometry.raster import rasterize, splat, topmost
from bareface.geometry.rigid import turn
from bareface.geometry.surface import length
from bareface.geometry.topology import touching


class Matter(IntEnum):
    """What a piece of a scan's surface is."""

    SKIN = 0
    HAIR = 1  # of the scalp
    OTHER = 2  # whatever else stays: a beard, clothes, the room
    OBJECT = 3


PIXELS, PITCH_MM = 224, 1.8  # the arm of a pair of glasses is at least a pixel wide
CENTRE_MM = np.array([0.0, 0.0, -75.0])
REACH_MM = 290.0  # anything farther from the centre, such as a wall, would only block the views
_SIDES_DEG = (
    (0, 0),
    (180, -10),
    *((way * yaw, up) for yaw, up in ((40, -35), (55, 25), (105, -5), (140, 40)) for way in (1, -1)),
)
# Rows: the image's right, its up, and the way to the viewer.
VIEW_FROM_FACE = np.array([turn(-yaw, up) for yaw, up in _SIDES_DEG], np.float32)
_MIDDLE = (PIXELS - 1) / 2


def _projections(points_mm: Floats) -> Iterator[tuple[Floats, Floats, Floats]]:
    """For each view: column, row, and height towards the viewer."""
    centred = (points_mm - CENTRE_MM).T.astype(np.float32)
    for rotation in VIEW_FROM_FACE:
        right, up, height = rotation @ centred
        yield _MIDDLE + right / PITCH_MM, _MIDDLE - up / PITCH_MM, height


def heights_mm(points_mm: Floats, triangles: Ints | None) -> Floats:
    """(views, rows, cols): the height towards each viewer of a mesh or a cloud, -inf where there is nothing."""
    if triangles is not None:
        return mesh_views(points_mm, triangles)[0]
    points_mm = points_mm[length(points_mm - CENTRE_MM) < REACH_MM]
    return np.array([drawn(*projected, None, (PIXELS, PIXELS)) for projected in _projections(points_mm)])


def mesh_views(points_mm: Floats, triangles: Ints) -> tuple[Floats, Ints]:
    """`heights_mm` of a mesh, and the triangle at each pixel that shows one."""
    near = np.flatnonzero(touching(triangles, length(points_mm - CENTRE_MM) < REACH_MM))
    triangles = np.asfortranarray(triangles.take(near, axis=0))
    heights, shown = zip(
        *(topmost(*each, triangles, (PIXELS, PIXELS)) for each in _projections(points_mm)), strict=True
    )
    return np.array(heights), np.append(near, -1)[np.array(shown)]


def drawn(col: Floats, row: Floats, height_mm: Floats, triangles: Ints | None, shape: tuple[int, int]) -> Floats:
    """As `rasterize`; the points of a cloud, which must lie within reach, have their gaps closed."""
    if triangles is not None:
        return rasterize(col, row, height_mm, triangles, shape)
    depth = close_gaps(splat(col, row, 2 * REACH_MM - height_mm, shape, skin_mm=3.0))
    return np.where(depth > 0, 2 * REACH_MM - depth, -np.inf).astype(np.float32)


def point_maps(heights: Floats) -> Floats:
    """(views, 5, rows, cols), the network's input: each pixel's x, y and z, its height, and 1 if it shows anything."""
    present = np.isfinite(heights)
    height = np.where(present, heights, 0)
    across = ((np.arange(PIXELS) - _MIDDLE) * PITCH_MM).astype(np.float32)
    in_view = np.stack(np.broadcast_arrays(across, -across[:, None], height), axis=1)
    points = VIEW_FROM_FACE.transpose(0, 2, 1) @ in_view.reshape(len(heights), 3, -1) + CENTRE_MM[:, None].astype(
        np.float32
    )
    return np.concatenate([points.reshape(in_view.shape), height[:, None], present[:, None]], axis=1, dtype=np.float32)
