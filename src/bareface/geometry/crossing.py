"""Where a mesh passes through itself or folds back."""

import numpy as np
from scipy.spatial import KDTree

from bareface.core.frames import Bools, Floats, Ints
from bareface.geometry.surface import area_vectors, dot, length, unit
from bareface.geometry.topology import edges_of, inner_sides, neighbour_mean, rows_where, touching

_NEIGHBOURS = 14  # triangles of about one size can only cross one of their nearest
_SURROUNDINGS = 12  # in edges
_FOLDED = -0.35  # the cosine between two triangles at which their edge is a fold: 110 degrees


def untangled(points_mm: Floats, triangles: Ints, free: Bools) -> tuple[Floats, Bools]:
    """Draw the surface tight, ever more widely, wherever it folds or crosses itself. It changes `points_mm`.

    It also returns which triangles are still `tangled`.
    """
    left = tangled(points_mm, triangles, touching(triangles, free))
    if not left.any():
        return points_mm, left
    # Only what lies about the tangles takes part from here on.
    spots = KDTree(points_mm[np.unique(triangles[left])])
    reach = _SURROUNDINGS * np.median(length(points_mm[triangles[left, 0]] - points_mm[triangles[left, 1]]).clip(0.3))
    close = spots.query(points_mm, distance_upper_bound=reach)[0] < np.inf
    part, free = touching(triangles, close), free & close
    triangles = rows_where(triangles, part)
    mean = neighbour_mean(len(points_mm), edges_of(triangles))
    for attempt in range(6):
        loose = np.zeros(len(free), bool)
        loose[triangles[left[part]]] = True
        for _ in range(attempt // 2):
            loose |= mean @ loose > 0
        moved = np.flatnonzero(loose & free)
        if not len(moved):
            break
        rows = mean[moved]
        for _ in range(4 + 4 * attempt):
            points_mm[moved] = 0.3 * points_mm[moved] + 0.7 * (rows @ points_mm)
        left[part] = tangled(points_mm, triangles, touching(triangles, loose & free))
    return points_mm, left


def tangled(vertices_mm: Floats, triangles: Ints, among: Bools) -> Bools:
    """For each triangle `among` those, whether it crosses any other, or folds back over a neighbour."""
    found, normals = crossing(vertices_mm, triangles, among), unit(area_vectors(vertices_mm, triangles))
    one, other = (side // 3 for side in inner_sides(triangles))
    folded = dot(normals[one], normals[other]) < _FOLDED
    found[one[folded]] = found[other[folded]] = True
    return found & among


def crossing(vertices_mm: Floats, triangles: Ints, among: Bools) -> Bools:
    """For each triangle `among` those, whether it crosses any other."""
    found, chosen = np.zeros(len(triangles), bool), np.flatnonzero(among)
    if not len(chosen) or len(triangles) < 2:
        return found
    normals, corners = unit(area_vectors(vertices_mm, triangles)), vertices_mm[triangles]
    centres = corners.mean(axis=1)
    near = KDTree(centres, balanced_tree=False).query(centres[chosen], range(2, min(_NEIGHBOURS, len(centres)) + 1))[1]
    one, other = chosen.repeat(near.shape[1]), near.ravel()
    unlike = dot(normals[one], normals[other]) < 0.95  # most pairs lie side by side in nearly one plane
    one, other = one[unlike], other[unlike]
    apart = ~(triangles[one, :, None] == triangles[other, None]).any(axis=(1, 2))
    one, other = one[apart], other[apart]
    found[
        one[
            _pierces(corners[one], corners[other], normals[other])
            | _pierces(corners[other], corners[one], normals[one])
        ]
    ] = True
    return found


def _pierces(corners: Floats, targets: Floats, normals: Floats) -> Bools:
    """Whether a side of each triangle (n, 3, 3) passes through its target."""
    heights = dot(corners - targets[:, :1], normals[:, None])
    pair, side = np.nonzero(heights * np.roll(heights, -1, axis=1) < 0)
    start, end = heights[pair, side, None], heights[pair, (side + 1) % 3, None]
    rays = (
        targets[pair] - ((corners[pair, side] * end - corners[pair, (side + 1) % 3] * start) / (end - start))[:, None]
    )
    inside = (dot(np.cross(rays, np.roll(rays, -1, axis=1)), normals[pair, None]) > 0).all(axis=1)
    return np.bincount(pair[inside], minlength=len(corners)) > 0
