"""Joining a graft to a mesh, and closing what is left.

Bridges between edges that face each other divide the gap into small cells, whatever its shape. Each cell is
spanned with triangles, so the result is closed by construction; they are then evened out and faired.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from bareface.cleaning.graft import Graft
from bareface.cleaning.seam import Seam, surrounding
from bareface.core.frames import Bools, Floats, Ints
from bareface.geometry.crossing import untangled
from bareface.geometry.remesh import remesh
from bareface.geometry.spanning import span
from bareface.geometry.surface import compact, dot, length, vertex_areas, vertex_normals
from bareface.geometry.topology import (
    around,
    boundary,
    components,
    edge_keys,
    edges_of,
    laplacian,
    neighbour_mean,
    shells_of,
    solver,
    touching,
)

_PIERS_MM = 4.0  # between the corners that may carry a bridge
_MOST_PIERS = 2500
_LONGEST_BRIDGE_MM = 60.0
_LARGEST_CELL_AT_RIM_MM = 150.0  # its perimeter
_NECK_MM = -100.0
_ROUNDING_MM = 7.0  # how far the slope at a seam carries into a cap
_FAIRED_RINGS = 3


class Opening(NamedTuple):
    """The seam to close, with two facts for each corner."""

    seam: Seam
    is_rim: Bools  # the edge to the next corner is where the scan ends, and must stay open
    on_head: Bools  # its loop may be joined to others


class Stitched(NamedTuple):
    vertices_mm: Floats  # new ones
    triangles: Ints  # of the mesh's vertices followed by the new ones
    tangles_mm: Floats  # the places at which they still fold or cross


def stitch(vertices_mm: Floats, beside: Ints, opening: Opening, graft: Graft, *, closed: bool) -> Stitched:
    """`beside` are the mesh's triangles at the seam. If it was `closed`, a free edge of the graft is capped too."""
    used, beside = np.unique(beside, return_inverse=True)
    beside, old, own = beside.reshape(-1, 3), len(used), opening.seam
    points, grafted = np.vstack([vertices_mm[used], graft.vertices_mm]), graft.triangles + old
    edge = Seam.of(points, grafted)
    seam = Seam(
        np.concatenate([np.searchsorted(used, own.vertex), edge.vertex]),
        np.concatenate([own.loop, edge.loop + own.loop.max() + 1]),
        *(np.concatenate([getattr(own, name), getattr(edge, name)]) for name in ("points_mm", "normals", "spacing_mm")),
    )
    is_rim, on_head = (np.pad(facts, (0, len(edge.vertex)), constant_values=k) for k, facts in enumerate(opening[1:]))
    bridges = _bridges(seam, is_rim, on_head, seam.vertex >= old)
    keys, first = np.unique(edge_keys(seam.vertex[bridges]), return_index=True)
    bridges = bridges[first[~np.isin(keys, edge_keys(edges_of(beside)))]]  # no edge may get a third triangle
    piece = components(len(points), np.vstack([edges_of(grafted), seam.vertex[bridges]]))
    held = np.isin(piece, piece[:old])
    grafted = grafted[held[grafted[:, 0]]]
    # A graft may have an edge that stays free only where the scan is open: at its rim, or below the neck.
    at_rim = np.isin(piece, piece[seam.vertex[seam.by_loop(is_rim) > 0]]) | (points[:, 1] < _NECK_MM)
    cells = [
        seam.vertex[corners]
        for corners, crossing in _cells(seam.after, bridges)
        if held[seam.vertex[corners[0]]]
        and _wanted(seam, corners, is_rim[corners] & ~crossing, old, closed or not at_rim[seam.vertex[corners]].any())
    ]
    normals, spacing = np.zeros_like(points), np.zeros(len(points))
    normals[seam.vertex], spacing[seam.vertex] = seam.smoothed(seam.normals, 2), seam.smoothed(seam.spacing_mm, 8)
    edges = np.vstack([edges_of(beside), edges_of(around(grafted, edge.vertex, len(points))), seam.vertex[bridges]])
    centres, band = span(points, normals, cells, set(map(tuple, np.sort(edges).tolist())))
    rows = np.column_stack(
        [np.vstack([points, centres]), np.append(spacing, np.full(len(centres), np.median(own.spacing_mm)))]
    )
    count = len(points)
    points, band = _evened(rows, band)
    loose = np.isin(edge.vertex, band, invert=True)  # where the graft is the new rim
    points[edge.vertex[loose]] = edge.smoothed(edge.points_mm, 2)[loose]
    points, tangles = _faired(points, beside, grafted, band, old, count)
    triangles = np.vstack([grafted, band])
    piece = shells_of(len(points), triangles)  # at a rim, the cells beside a bridge may all stay open
    triangles = triangles[np.isin(piece, piece[:old])[triangles[:, 0]]]
    new = np.bincount(triangles.ravel(), minlength=len(points))[old:] > 0
    return Stitched(
        points[old:][new], np.concatenate([used, len(vertices_mm) + np.cumsum(new) - 1])[triangles], tangles
    )


def _bridges(seam: Seam, is_rim: Bools, on_head: Bools, is_graft: Bools) -> Ints:
    """Pairs of corners that face each other across the gap, each the other's nearest."""
    sides = length(seam.points_mm[seam.after] - seam.points_mm)
    eligible = on_head & ~is_rim
    if is_graft.any():
        beside_graft = KDTree(seam.points_mm[is_graft]).query(seam.points_mm, distance_upper_bound=30)[0]
        eligible |= on_head & (beside_graft < 3 + 4 * seam.spacing_mm)
    along = np.cumsum(sides * eligible)
    step = max(_PIERS_MM, 2.5 * float(np.median(seam.spacing_mm)), along[-1] / _MOST_PIERS)
    piers = np.flatnonzero(eligible & (np.diff(along // step, prepend=0) > 0))
    if len(piers) < 2:
        return np.zeros((0, 2), np.intp)
    places, onward, normals = (each[piers].astype(np.float32) for each in (seam.points_mm, seam.onward, seam.normals))
    apart = cdist(places, places)
    facing = (onward @ places.T - dot(onward, places)[:, None]) / (apart + 1e-9)
    allowed = (facing > 0.15) & (facing.T > 0.15) & (normals @ normals.T > -0.2) & (apart < _LONGEST_BRIDGE_MM)
    allowed &= (apart > 0) & ~np.outer(is_rim[piers], is_rim[piers]) & ~np.outer(is_graft[piers], is_graft[piers])
    # Within one loop, only across a slit.
    loop, way = seam.loop[piers], np.cumsum(sides)[piers]
    way, perimeter = np.abs(way - way[:, None]), np.bincount(seam.loop, sides)[loop]
    allowed &= (loop != loop[:, None]) | ((np.minimum(way, perimeter - way) > 4 * apart + 10) & (apart < 20))
    cost = np.where(allowed, apart * (2.2 - facing.clip(0) * facing.T.clip(0)), np.inf)
    best = cost.argmin(axis=1)
    first = np.flatnonzero((best[best] == np.arange(len(best))) & (best > np.arange(len(best))) & allowed.any(axis=1))
    bridges = piers[np.column_stack([first, best[first]])]
    return bridges[is_graft[bridges].any(axis=1) | _over_gap(seam, bridges)]


def _over_gap(seam: Seam, bridges: Ints) -> Bools:
    """The far sides of two holes face each other too, but across the surface between them."""
    shares = np.linspace(0.1, 0.9, 17)[:, None, None]
    along = (1 - shares) * seam.points_mm[bridges[:, 0]] + shares * seam.points_mm[bridges[:, 1]]
    corner = KDTree(seam.points_mm).query(along)[1]
    return (dot(along - seam.points_mm[corner], seam.onward[corner]) > -0.1 * seam.spacing_mm[corner]).all(axis=0)


def _cells(after: Ints, bridges: Ints) -> list[tuple[Ints, Bools]]:
    """The corners around each cell, and whether the way on from each is a bridge."""
    other, onward = dict(np.vstack([bridges, bridges[:, ::-1]]).tolist()), after.tolist()
    walked, cells = np.zeros(len(after), bool), []
    for start in range(len(after)):
        corner, steps = start, []
        while not walked[corner]:
            walked[corner] = True
            steps.append((corner, False))
            corner = onward[corner]
            if corner in other:
                steps.append((corner, True))
                corner = other[corner]
        if steps:
            corners, crossing = np.array(steps).T
            cells.append((corners, crossing > 0))
    return cells


def _wanted(seam: Seam, corners: Ints, is_rim: Bools, old: int, closed: bool) -> bool:
    ring = seam.points_mm[corners]
    small = length(ring - np.roll(ring, 1, axis=0)).sum() < _LARGEST_CELL_AT_RIM_MM
    if is_rim.any():
        return bool(small and not is_rim.all() and surrounding(ring, seam.normals[corners]) > 0)
    return (
        closed or small or (seam.vertex[corners] < old).mean() > 0.25 or surrounding(ring, seam.normals[corners]) > 0.25
    )


def _evened(rows: Floats, band: Ints) -> tuple[Floats, Ints]:
    """The band with vertices of its own, as dense as the mesh around it."""
    if not len(band):
        return rows[:, :3], band
    used, local = np.unique(band, return_inverse=True)
    part, local = rows[used], local.reshape(-1, 3)
    edges = edges_of(local)
    longest = (length(part[edges[:, 0], :3] - part[edges[:, 1], :3]) / part[edges, 3].mean(axis=1).clip(0.1)).max()
    part, even = remesh(part, local, int(np.log2(longest + 1)) + 3, curved=False)
    number = np.append(used, len(rows) + np.arange(len(part) - len(used)))
    rows[used] = part[: len(used)]
    return np.vstack([rows, part[len(used) :]])[:, :3], number[even]


def _faired(points_mm: Floats, beside: Ints, grafted: Ints, band: Ints, old: int, count: int) -> tuple[Floats, Floats]:
    """Move the band, and the graft close to it, until the surface runs across both seams without a crease.

    The first `old` points are the mesh's; the graft's end at `count`.
    """
    free = np.zeros(len(points_mm), bool)
    free[band] = True
    for _ in range(_FAIRED_RINGS):
        free[grafted[touching(grafted, free)]] = True
    close = grafted[touching(grafted, free)]
    triangles = np.vstack([beside, around(grafted, close.ravel(), len(free)), band])
    free[:old] = False
    free[boundary(np.vstack([beside, grafted, band]))] = False
    if not free.any():
        return points_mm, np.zeros((0, 3))
    number, triangles = compact(np.arange(len(free)), triangles)
    points, free, edges = points_mm[number], free[number], edges_of(triangles)
    in_band = np.isin(number, band)
    mean, steps = neighbour_mean(len(points), edges), laplacian(len(points), edges)
    for _ in range(3):
        normals = vertex_normals(points, triangles)
        slide = mean @ points - points
        points += 0.6 * (free & in_band)[:, None] * (slide - normals * dot(slide, normals)[:, None])
    normals = mean @ vertex_normals(points, triangles)
    judged = free | (mean @ free > 0)
    # The graft keeps its own curvature; the band, and the mesh's edge, should have that of their surroundings.
    bend = dot(steps @ points, normals) * judged
    usual = np.column_stack([bend, judged])
    for _ in range(12):
        usual = mean @ usual
    bend = ((bend - usual[:, 0] / usual[:, 1].clip(1e-9)) * in_band)[judged]
    rows = steps[judged][:, free]
    tension = float(np.median(vertex_areas(points, triangles)[free])) / _ROUNDING_MM**2 + 0.02
    rise = solver(rows.T @ rows + 3 * tension * steps[free][:, free] + 1e-6 * sparse.identity(free.sum()))(
        -rows.T @ bend
    )
    points[free] += normals[free] * rise[:, None]
    points_mm = points_mm.copy()
    points_mm[number], left = untangled(points, triangles, free)
    return points_mm, points[triangles[left]].mean(axis=1)
