"""Z-buffering of triangles and points, without a Python loop over either."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bareface.core.camera import Camera, Intrinsics
from bareface.core.errors import InputError
from bareface.core.frames import Floats, Ints

_NEAR_MM = 20.0  # triangles that come nearer to a pinhole than this are not drawn
_NUDGE_PX = 7e-4  # keeps the vertices of a regular lattice off the pixel centres, where rounding would leave cracks
_FRAGMENTS_AT_ONCE = 4_000_000
_MOST_LAYERS = 50  # on average over an image. A closed head has 2, and one with hair of many strips about 10


class Fragments(NamedTuple):
    """The pixels that triangles cover, one entry for each pair of pixel and triangle."""

    pixel: Ints  # index into the flattened image
    height: Floats
    span: Ints  # the run of pixels along a row
    triangle: Ints  # of each span


def rasterize(col: Floats, row: Floats, height: Floats, triangles: Ints, shape: tuple[int, int]) -> Floats:
    """The greatest linearly interpolated `height` at each pixel centre, -inf where no triangle lies."""
    image = np.full(shape[0] * shape[1], -np.inf, dtype=np.float32)
    for covered in _covered(col, row, height, triangles, shape):
        np.maximum.at(image, covered.pixel, covered.height)
    return image.reshape(shape)


def topmost(col: Floats, row: Floats, height: Floats, triangles: Ints, shape: tuple[int, int]) -> tuple[Floats, Ints]:
    """As `rasterize`, and the triangle that each pixel shows, or -1."""
    image, shown = np.full(shape[0] * shape[1], -np.inf, dtype=np.float32), np.full(shape[0] * shape[1], -1)
    for covered in _covered(col, row, height, triangles, shape):
        np.maximum.at(image, covered.pixel, covered.height)
        top = np.flatnonzero(covered.height == image[covered.pixel])
        shown[covered.pixel[top]] = covered.triangle[covered.span[top]]
    return image.reshape(shape), shown.reshape(shape)


def _covered(col: Floats, row: Floats, height: Floats, triangles: Ints, shape: tuple[int, int]) -> Iterator[Fragments]:
    corners = np.ascontiguousarray(triangles.T)
    x, y = (np.asarray(values - _NUDGE_PX, dtype=np.float32).take(corners) for values in (col, row))
    first = np.clip(np.ceil(y.min(axis=0)), 0, shape[0])
    lines = np.clip(np.ceil(y.max(axis=0)), 0, shape[0]) - first
    columns = np.clip(np.ceil(x.max(axis=0)), 0, shape[1]) - np.clip(np.ceil(x.min(axis=0)), 0, shape[1])
    drawn = np.flatnonzero((lines > 0) & (columns > 0))
    x, y, first, lines, columns = (values.take(drawn, axis=-1) for values in (x, y, first, lines, columns))
    z = np.asarray(height, dtype=np.float32).take(corners.take(drawn, axis=1))
    area = (x[1] - x[0]) * (y[2] - y[0]) - (x[2] - x[0]) * (y[1] - y[0])
    lines[~(np.abs(area) > 1e-9)] = 0
    _require_few_layers(np.fmin(np.abs(area) / 2, lines * columns) + lines, shape[0] * shape[1])
    load = np.cumsum(lines * columns, dtype=np.float64)
    ends = np.searchsorted(load, np.arange(_FRAGMENTS_AT_ONCE, load[-1] if len(load) else 0, _FRAGMENTS_AT_ONCE))
    for start, end in pairwise([0, *ends, len(load)]):
        chosen = (values[..., start:end] for values in (x, y, z, area, first, lines))
        yield _fragments(shape[1], drawn[start:end], *chosen)


def _require_few_layers(work_px: Floats, pixels: int) -> None:
    """A small file of large triangles can ask for billions of fragments. Each triangle's own few are not counted."""
    if work_px.sum(dtype=np.float64) - 4 * len(work_px) > max(_MOST_LAYERS * pixels, _FRAGMENTS_AT_ONCE):
        raise InputError(
            f"Its triangles lie over one another more than {_MOST_LAYERS} deep, as no scanned surface's do",
            "too_large",
            "remove the duplicates, or remesh it",
        )


def _fragments(
    width: int, triangle: Ints, x: Floats, y: Floats, z: Floats, area: Floats, first: Floats, lines: Floats
) -> Fragments:
    """Split triangles into spans along rows, and spans into pixels."""
    dx, dy, dz = x[1:] - x[0], y[1:] - y[0], z[1:] - z[0]
    owner, step = _expand(lines.astype(np.intp))
    row = first[owner] + step.astype(np.float32)
    xs, ys = x.take(owner, axis=1), y.take(owner, axis=1) - row
    xs_next, ys_next = xs[[1, 2, 0]], ys[[1, 2, 0]]
    with np.errstate(divide="ignore", invalid="ignore"):
        along_x, along_y = (dz[0] * dy[1] - dz[1] * dy[0]) / area, (dz[1] * dx[0] - dz[0] * dx[1]) / area
        # Symmetric in the two ends of an edge, so that neighbouring triangles leave no crack.
        crossing = (xs * ys_next - xs_next * ys) / (ys_next - ys)
    crossing[(ys > 0) == (ys_next > 0)] = np.nan
    left = np.clip(np.ceil(np.fmin.reduce(crossing)), 0, width)
    count = np.fmax(np.clip(np.ceil(np.fmax.reduce(crossing)), 0, width) - left, 0).astype(np.intp)
    slope = along_x[owner]
    start = z[0][owner] + slope * (left - xs[0]) - along_y[owner] * ys[0]
    span, step = _expand(count)
    pixel = (row.astype(np.intp) * width + np.fmax(left, 0).astype(np.intp))[span] + step
    return Fragments(pixel, start[span] + slope[span] * step.astype(np.float32), span, triangle[owner])


def _expand(counts: Ints) -> tuple[Ints, Ints]:
    """For counts (2, 3): owners (0, 0, 1, 1, 1) and steps (0, 1, 0, 1, 2)."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]


def render_depth(vertices_mm: Floats, triangles: Ints, camera: Camera, shape: tuple[int, int]) -> Floats:
    """The depth image of a mesh given in the camera's axes, 0 where it is absent."""
    z = vertices_mm[:, 2]
    if not isinstance(camera, Intrinsics):
        height = rasterize(*camera.project(vertices_mm), -z, triangles, shape)
        return np.where(np.isfinite(height), -height, np.float32(0))
    if (z < _NEAR_MM).any():
        triangles = triangles[(z >= _NEAR_MM)[triangles].all(axis=1)]
        vertices_mm = np.where((z < _NEAR_MM)[:, None], np.float32(_NEAR_MM), vertices_mm)
    return np.abs(1 / rasterize(*camera.project(vertices_mm), 1 / vertices_mm[:, 2], triangles, shape))


def splat(col: Floats, row: Floats, depth_mm: Floats, shape: tuple[int, int], *, skin_mm: float) -> Floats:
    """For each pixel, the mean depth of its points within `skin_mm` of the nearest; 0 where it has none."""
    col, row = np.rint(col), np.rint(row)
    inside = (col >= 0) & (col < shape[1]) & (row >= 0) & (row < shape[0])
    if not inside.all():
        col, row, depth_mm = col[inside], row[inside], depth_mm[inside]
    pixel = row.astype(np.intp) * shape[1] + col.astype(np.intp)
    nearest = np.full(shape[0] * shape[1], np.inf, dtype=depth_mm.dtype)
    np.minimum.at(nearest, pixel, depth_mm)
    front = depth_mm <= nearest[pixel] + skin_mm
    count = np.bincount(pixel, front, len(nearest))
    total = np.bincount(pixel, front * depth_mm, len(nearest))
    return (total / np.maximum(count, 1)).astype(np.float32).reshape(shape)
