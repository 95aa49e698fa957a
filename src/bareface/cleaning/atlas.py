"""A texture of its own for a patch."""

from typing import NamedTuple

import numpy as np

from bareface.core.frames import Floats, Ints
from bareface.geometry.raster import topmost
from bareface.geometry.surface import barycentric, vertex_normals
from bareface.geometry.topology import components, edges_of, inner_sides, neighbour_mean

_GUTTER = 4  # texels around each chart, so that a viewer's filtering does not mix two
_MOST_TEXELS = 1_500_000


class Atlas(NamedTuple):
    uv: Floats  # (m, 3, 2), with v upward
    triangle: Ints  # for each texel that is used
    shares: Floats  # (texels, 3), of that triangle's corners
    texel: Ints  # (rows, cols): the nearest that is used


def atlas_of(vertices_mm: Floats, triangles: Ints, texel_mm: float) -> Atlas:
    """Each piece that faces one of six ways is laid flat as it is seen from there, and the pieces put on shelves."""
    from scipy.ndimage import distance_transform_edt  # slow to import, and only a textured scan needs it

    normals, mean = vertex_normals(vertices_mm, triangles), neighbour_mean(len(vertices_mm), edges_of(triangles))
    for _ in range(4):
        normals = mean @ normals
    facing = normals[triangles].sum(axis=1)
    way = np.hstack([facing, -facing]).argmax(axis=1)
    pairs = np.column_stack(inner_sides(triangles)) // 3
    chart = components(len(triangles), pairs[way[pairs[:, 0]] == way[pairs[:, 1]]])
    flat = np.take_along_axis(vertices_mm[triangles], ((way[:, None] + [1, 2]) % 3)[:, None], axis=2)
    low, high = np.full((chart.max() + 1, 2), np.inf), np.full((chart.max() + 1, 2), -np.inf)
    np.minimum.at(low, chart, flat.min(axis=1))
    np.maximum.at(high, chart, flat.max(axis=1))
    texel_mm = max(texel_mm, float(np.sqrt((high - low).prod(axis=1).sum() / _MOST_TEXELS)))
    corners, (cols, rows) = _shelved(np.ceil((high - low) / texel_mm).astype(int) + 2 * _GUTTER)
    places = (flat - low[chart, None]) / texel_mm + corners[chart, None] + _GUTTER
    number = np.arange(places[..., 0].size)
    across, down = places.reshape(-1, 2).T
    _, drawn = topmost(across, down, number // 3 * 1.0, number.reshape(-1, 3), (rows, cols))
    col, row = np.rint(places.mean(axis=1)).astype(int).T
    drawn[row, col] = np.where(
        drawn[row, col] < 0, np.arange(len(places)), drawn[row, col]
    )  # a chart smaller than a texel
    row, col = np.nonzero(drawn >= 0)
    triangle = drawn[row, col]
    nearest = distance_transform_edt(drawn < 0, return_distances=False, return_indices=True)
    texel = (np.cumsum(drawn >= 0) - 1).reshape(rows, cols)[tuple(nearest)]
    uv = (places + 0.5) / (cols, -rows) + (0, 1)
    return Atlas(uv, triangle, barycentric(places[triangle], np.column_stack([col, row])), texel)


def _shelved(sizes: Ints) -> tuple[Ints, tuple[int, int]]:
    """A corner for each rectangle, tallest first, and the width and height that hold them."""
    width = max(int(sizes[:, 0].max()), int(np.sqrt(1.15 * sizes.prod(axis=1).sum())))
    corners, left, top, bottom = np.zeros_like(sizes), 0, 0, 0
    for index in np.argsort(-sizes[:, 1], kind="stable"):
        if left + sizes[index, 0] > width:
            left, top = 0, bottom
        corners[index] = left, top
        left, bottom = left + sizes[index, 0], max(bottom, top + sizes[index, 1])
    return corners, (width, int(bottom))
