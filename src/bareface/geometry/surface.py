"""Measures of a triangle mesh, and coarser and finer copies of it."""

import numpy as np
from scipy.spatial import KDTree

from bareface.core.frames import Bools, Floats, Ints
from bareface.geometry.topology import boundary, edge_keys, edges_of, neighbour_mean, rows_where


def dot(first: Floats, second: Floats) -> Floats:
    """Row by row."""
    return np.einsum("...i,...i->...", first, second)


def length(vectors: Floats) -> Floats:
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: Floats) -> Floats:
    """Zero stays zero."""
    return vectors / np.maximum(length(vectors), 1e-20)[..., None]


def ramp(values: Floats, start: float, end: float) -> Floats:
    """From 0 at `start` smoothly to 1 at `end`."""
    share = ((values - start) / (end - start)).clip(0, 1)
    return share * share * (3 - 2 * share)


def area_vectors(vertices_mm: Floats, triangles: Ints) -> Floats:
    """Each triangle's normal, as long as its area."""
    first, second, third = (vertices_mm.take(corner, axis=0) for corner in triangles.T)
    return np.cross(second - first, third - first) / 2


def sums(index: Ints, values: Floats, count: int) -> Floats:
    """For each of `count` places, the sum of the rows of `values` (n, k) that `index` sends there."""
    return np.column_stack([np.bincount(index, column, count) for column in values.T])


def vertex_normals(vertices_mm: Floats, triangles: Ints) -> Floats:
    return unit(sums(triangles.ravel(), area_vectors(vertices_mm, triangles).repeat(3, axis=0), len(vertices_mm)))


def vertex_areas(vertices_mm: Floats, triangles: Ints) -> Floats:
    thirds = length(area_vectors(vertices_mm, triangles)) / 3
    return np.bincount(triangles.ravel(), thirds.repeat(3), len(vertices_mm)).astype(np.float64)


def barycentric(corners: Floats, points: Floats) -> Floats:
    """(n, 3): the shares of each triangle's corners (n, 3, 2 or 3) in a place on it at or near its point."""
    u, v, w = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0], points - corners[:, 0]
    uu, uv, vv, wu, wv = dot(u, u), dot(u, v), dot(v, v), dot(w, u), dot(w, v)
    size = np.maximum(uu * vv - uv * uv, 1e-18)
    second, third = (vv * wu - uv * wv) / size, (uu * wv - uv * wu) / size
    shares = np.column_stack([1 - second - third, second, third]).clip(0)
    return shares / shares.sum(axis=1, keepdims=True)


class Closest:
    """Finds the place on a mesh that is nearest to each of many points, among a few triangles about it."""

    def __init__(self, vertices_mm: Floats, triangles: Ints) -> None:
        self._vertices_mm, self._triangles = vertices_mm, triangles
        centres = np.mean([vertices_mm.take(corner, axis=0) for corner in triangles.T], axis=0)
        self._tree = KDTree(centres, balanced_tree=False, compact_nodes=False)

    def __call__(self, points_mm: Floats, tries: int = 3) -> tuple[Floats, Ints, Floats]:
        """The distance, the triangle, and the shares of its corners."""
        count = len(points_mm)
        apart, triangle, shares = np.full(count, np.inf), np.zeros(count, np.intp), np.zeros((count, 3))
        for candidate in self._tree.query(points_mm, range(1, min(tries, self._tree.n) + 1), eps=0.1)[1].T:
            corners = self._vertices_mm[self._triangles[candidate]]
            inside = barycentric(corners, points_mm)
            distance = length(np.einsum("nk,nkc->nc", inside, corners) - points_mm)
            better = distance < apart
            apart[better], triangle[better], shares[better] = distance[better], candidate[better], inside[better]
        return apart, triangle, shares

    def place(self, points_mm: Floats) -> Floats:
        _, triangle, shares = self(points_mm, 2)
        return np.einsum("nk,nkc->nc", shares, self._vertices_mm[self._triangles[triangle]])

    def within(self, points_mm: Floats, limit_mm: float) -> Bools:
        """Whether the middle of a triangle is that close, which is quick to tell."""
        return self._tree.query(points_mm, distance_upper_bound=limit_mm)[0] < np.inf


def proper(triangles: Ints) -> Ints:
    """The triangles that have three different corners."""
    first, second, third = triangles.T
    return rows_where(triangles, (first != second) & (second != third) & (third != first))


def coarsen(points_mm: Floats, cell_mm: float, group: Ints | Bools | int = 0) -> tuple[Floats, Ints]:
    """The mean of each `group`'s points in each cube of a lattice, and the row of each point's mean.

    This is Rossignac and Borrel's vertex clustering: `proper(rows[triangles])` is the coarser mesh.
    """
    cell = np.floor(points_mm / cell_mm).clip(-2047, 2047).astype(np.int64) + 2048
    _, rows, counts = np.unique(
        cell @ [1, 1 << 12, 1 << 24] + (np.asarray(group, np.int64) << 36), return_inverse=True, return_counts=True
    )
    return sums(rows, points_mm, len(counts)) / counts[:, None], rows


def midpoints(values: Floats, normals: Floats, edges: Ints) -> Floats:
    """The middle of each edge. The first three columns are a place, which bulges to follow the `normals`.

    The curve is the edge of Vlachos and others' PN triangle.
    """
    first, second = edges.T
    middle, along = (values[first] + values[second]) / 2, values[second, :3] - values[first, :3]
    for end, way in ((first, -1 / 8), (second, 1 / 8)):
        middle[:, :3] += way * dot(along, normals[end])[:, None] * normals[end]
    return middle


def subdivide(values: Floats, triangles: Ints) -> tuple[Floats, Ints]:
    """Four triangles for each one. `values` (n, 3 or more) starts with the place; old rows keep their number."""
    edges = edges_of(triangles)
    _, first, side = np.unique(edge_keys(edges), return_index=True, return_inverse=True)
    added = midpoints(values, vertex_normals(values[:, :3], triangles), edges[first])
    corners = np.hstack([triangles, len(values) + side.reshape(-1, 3)])
    return np.vstack([values, added]), corners[:, [0, 3, 5, 1, 4, 3, 2, 5, 4, 3, 4, 5]].reshape(-1, 3)


def softened(vertices_mm: Floats, triangles: Ints, sharpest_deg: float, rounds: int) -> Floats:
    """With the creases rounded off at which the surface turns by more than `sharpest_deg`, and nothing else moved."""
    mean, points = neighbour_mean(len(vertices_mm), edges_of(triangles)), vertices_mm.copy()
    inner = np.ones(len(points), bool)
    inner[boundary(triangles)] = False
    for _ in range(rounds):
        facing, normals = unit(area_vectors(points, triangles)), vertex_normals(points, triangles)
        agreement = np.ones(len(points))
        np.minimum.at(agreement, triangles.ravel(), dot(facing[:, None], normals[triangles]).ravel())
        sharp = (2 * np.degrees(np.arccos(agreement.clip(-1, 1))) / sharpest_deg - 1).clip(0, 1)
        points += (0.5 * np.maximum(sharp, mean @ sharp) * inner)[:, None] * (mean @ points - points)
    return points


def compact(values: np.ndarray, triangles: Ints) -> tuple[np.ndarray, Ints]:
    """Without the rows that no triangle uses."""
    used = np.zeros(len(values), bool)
    used[triangles] = True
    return values[used], (np.cumsum(used) - 1)[triangles]
