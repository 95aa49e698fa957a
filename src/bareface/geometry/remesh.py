"""Evening out the triangles of a mesh, after Botsch and Kobbelt, many edges at a time.

A mesh here is rows of x, y, z and the wanted length of edges there, with triangles that all run the same way.
Its boundary stays as it is and rows keep their numbers, so the mesh still fits whatever it was part of.
"""

import numpy as np

from bareface.core.frames import Bools, Floats, Ints
from bareface.geometry.surface import area_vectors, dot, length, midpoints, proper, unit, vertex_normals
from bareface.geometry.topology import adjacency, around, boundary, edge_keys, edges_of, inner_sides, neighbour_mean

_LONG, _SHORT = 4 / 3, 4 / 5  # their thresholds, as shares of the wanted length
_FLAT = 0.85  # the least cosine between two triangles whose shared edge is no feature of the surface


def remesh(rows: Floats, triangles: Ints, rounds: int, *, curved: bool = True) -> tuple[Floats, Ints]:
    """`curved` keeps the shape. Otherwise only the boundary matters, and the rest tends to a soap film."""
    rng, rim = np.random.default_rng(0), boundary(triangles)
    for _ in range(rounds):
        rows, triangles = _split(rows, triangles, curved)
        free = np.ones(len(rows), bool)
        free[rim] = False
        for _ in range(4):
            count = len(triangles)
            triangles = _collapse(rng, rows, triangles, free, curved)
            if len(triangles) > 0.99 * count:
                break
        for _ in range(2):
            triangles = _flip(rows[:, :3], triangles, free, curved)
        _relax(rows[:, :3], triangles, free, curved)
    return rows, triangles


def _stretch(rows: Floats, edges: Ints) -> Floats:
    first, second = (rows.take(end, axis=0) for end in edges.T)
    return 2 * length(first[:, :3] - second[:, :3]) / (first[:, 3] + second[:, 3])


def _split(rows: Floats, triangles: Ints, curved: bool) -> tuple[Floats, Ints]:
    one, other = inner_sides(triangles)
    edges = edges_of(triangles)[one]
    long = _stretch(rows, edges) > _LONG
    middle = np.full(triangles.shape, -1)
    middle.flat[one[long]] = middle.flat[other[long]] = len(rows) + np.arange(long.sum())
    normals = vertex_normals(rows[:, :3], triangles) if curved else np.zeros((len(rows), 3))
    rows, done = np.vstack([rows, midpoints(rows, normals, edges[long])]), []
    while len(triangles):  # each triangle is halved along its longest marked side, up to three times
        whole = middle.max(axis=1) < 0
        done.append(triangles[whole])
        triangles, middle = triangles[~whole], middle[~whole]
        sides = length(rows[triangles, :3] - rows[triangles[:, [1, 2, 0]], :3])
        turned = (np.where(middle < 0, -1, sides).argmax(axis=1)[:, None] + np.arange(3)) % 3
        (a, b, c), (ab, bc, ca) = (np.take_along_axis(each, turned, axis=1).T for each in (triangles, middle))
        none = np.full(len(a), -1)
        triangles = np.concatenate([np.column_stack([a, ab, c]), np.column_stack([ab, b, c])])
        middle = np.concatenate([np.column_stack([none, none, ca]), np.column_stack([none, bc, none])])
    return rows, np.concatenate(done)


def _collapse(rng: np.random.Generator, rows: Floats, triangles: Ints, free: Bools, curved: bool) -> Ints:
    """Merge the ends of short edges that are far enough apart not to disturb each other. It changes `rows`."""
    edges = edges_of(triangles)
    short = edges[(edges[:, 0] < edges[:, 1]) & free[edges[:, 0]] & free[edges[:, 1]]]
    short = short[_stretch(rows, short) < _SHORT]
    if not len(short):
        return triangles
    close = around(triangles, short, len(rows))
    edges = edges_of(close)
    rank, best = rng.permutation(len(short)), np.full(len(rows), len(short))
    np.minimum.at(best, short.ravel(), rank.repeat(2))
    nearby = best.copy()
    np.minimum.at(nearby, edges[:, 0], best[edges[:, 1]])
    short = short[(nearby[short] == rank[:, None]).all(axis=1)]
    linked = adjacency(len(rows), edges)
    short = short[np.ravel(linked[short[:, 0]].multiply(linked[short[:, 1]]).sum(axis=1)) == 2]  # or it would pinch
    middle = midpoints(rows, vertex_normals(rows[:, :3], close) * curved, short)
    moved, owner = rows.copy(), np.full(len(rows), -1)
    moved[short], owner[short] = middle[:, None], np.arange(len(short))[:, None]
    ring = close[(owner[close] >= 0).sum(axis=1) == 1]
    before, after = (unit(area_vectors(each[:, :3], ring)) for each in (rows, moved))
    spoilt = (dot(before, after) < 0.5 * curved - 1e-9) | (
        _stretch(moved, edges_of(ring)).reshape(-1, 3).max(axis=1) > 1.1 * _LONG
    )
    allowed = np.ones(len(short), bool)
    allowed[owner[ring[spoilt]].max(axis=1)] = False
    number = np.arange(len(rows))
    number[short[allowed, 1]], rows[short[allowed, 0]] = short[allowed, 0], middle[allowed]
    return proper(number[triangles])


def _flip(points: Floats, triangles: Ints, free: Bools, curved: bool) -> Ints:
    """Turn edges towards a Delaunay triangulation."""
    one, other = inner_sides(triangles)
    edges, opposite = edges_of(triangles), triangles[:, [2, 0, 1]].ravel()
    (a, b), c, d = edges[one].T, opposite[one], opposite[other]
    sides = unit(points.take(edges[:, 1], axis=0) - points.take(edges[:, 0], axis=0)).reshape(-1, 3, 3)
    obtuse = dot(sides[:, [1, 2, 0]], sides[:, [2, 0, 1]]).ravel()  # minus the cosine of the angle across each side
    gain = obtuse[one] + obtuse[other]
    chosen = np.flatnonzero((gain > 0.02) & (free[c] | free[d]) & (c != d))
    chosen = chosen[np.argsort(-gain[chosen])]
    quads, pairs = np.column_stack([a, b, c, d])[chosen], np.column_stack([one, other])[chosen] // 3
    new = quads[:, [[0, 3, 2], [1, 2, 3]]]
    allowed = ~np.isin(edge_keys(quads[:, 2:]), edge_keys(edges_of(around(triangles, quads[:, 2], len(points)))))
    if curved:
        was, will = (dot(*(unit(area_vectors(points, each[:, k])) for k in (0, 1))) for each in (triangles[pairs], new))
        allowed &= will > np.minimum(was, _FLAT)
    quads, pairs, new = quads[allowed], pairs[allowed], new[allowed]
    best = np.full(len(triangles), len(pairs))
    np.minimum.at(best, pairs.ravel(), np.arange(len(pairs)).repeat(2))
    first = np.flatnonzero((best[pairs] == np.arange(len(pairs))[:, None]).all(axis=1))
    first = first[np.unique(edge_keys(quads[first, 2:]), return_index=True)[1]]
    triangles = triangles.copy()
    triangles[pairs[first]] = new[first]
    return triangles


def _relax(points: Floats, triangles: Ints, free: Bools, curved: bool) -> None:
    """Move vertices towards the middle of their neighbours; if `curved`, only along the surface."""
    mean = neighbour_mean(len(points), edges_of(triangles))
    normals = vertex_normals(points, triangles) * curved
    for _ in range(1 if curved else 6):
        step = mean @ points - points
        points += 0.7 * free[:, None] * (step - normals * dot(step, normals)[:, None])
