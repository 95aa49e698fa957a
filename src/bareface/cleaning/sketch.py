"""A scan at the coarseness at which it is judged, whatever its own, and what the network makes of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.special import softmax

from bareface.cleaning import views
from bareface.cleaning.anatomy import in_body
from bareface.cleaning.views import Matter
from bareface.core.frames import Bools, Floats, Ints
from bareface.core.network import Network
from bareface.geometry.surface import coarsen, length, proper, sums, vertex_areas, vertex_normals
from bareface.geometry.topology import components, distinct, edges_of, nearest_along, neighbour_mean, touching

CELL_MM = 2.0
_NEIGHBOURS = 6
_SMALL_MM2 = 8.0  # a node of less area may fall between the pixels, so its neighbours vote with it


@dataclass(frozen=True, eq=False)
class Sketch:
    """In the face frame. Its points are called nodes."""

    points_mm: Floats
    triangles: Ints | None

    @classmethod
    def of(cls, points_mm: Floats, triangles: Ints | None, group: Ints | Bools | int = 0) -> tuple["Sketch", Ints]:
        """The sketch of a mesh or a cloud, and each point's node. Points of different groups are never merged."""
        nodes, rows = coarsen(points_mm, CELL_MM, group)
        return cls(nodes, None if triangles is None else proper(rows[triangles])), rows

    @cached_property
    def edges(self) -> Ints:
        if self.triangles is not None:
            return distinct(edges_of(self.triangles))
        return distinct(
            np.column_stack([np.arange(len(self.points_mm)).repeat(self._near[1].shape[1]), self._near[1].ravel()])
        )

    @cached_property
    def _near(self) -> tuple[Floats, Ints]:
        return KDTree(self.points_mm).query(self.points_mm, range(2, min(_NEIGHBOURS + 1, len(self.points_mm)) + 1))

    @cached_property
    def areas_mm2(self) -> Floats:
        if self.triangles is None:
            return (np.pi * self._near[0][:, -1] ** 2 / _NEIGHBOURS).clip(0, 50)
        return vertex_areas(self.points_mm, self.triangles)

    @cached_property
    def normals(self) -> Floats:
        """Zero for a cloud."""
        return (
            np.zeros_like(self.points_mm) if self.triangles is None else vertex_normals(self.points_mm, self.triangles)
        )

    @cached_property
    def mean(self) -> sparse.csr_matrix:
        return neighbour_mean(len(self.points_mm), self.edges)

    def smoothed(self, values: Floats, rounds: int) -> Floats:
        """Over about a node a round; less where nodes are farther apart than a cell."""
        share = (0.7 * CELL_MM**2 / self.areas_mm2.clip(CELL_MM**2)).reshape(-1, *[1] * (values.ndim - 1))
        for _ in range(rounds):
            values = values + share * (self.mean @ values - values)
        return values

    def distance_mm(self, sources: Bools, limit_mm: float, through: Bools | None = None) -> Floats:
        """Along the surface, and only `through` those nodes; infinite beyond the limit."""
        edges = self.edges if through is None else self.edges[(through | sources)[self.edges].all(axis=1)]
        return nearest_along(self.points_mm, edges, sources, limit_mm)[0]

    def close_to(self, sources: Bools, limit_mm: float, *, among: Bools) -> Bools:
        """Through the air."""
        close = np.zeros(len(among), bool)
        if sources.any() and among.any():
            tree = KDTree(self.points_mm[sources], balanced_tree=False, compact_nodes=False)
            close[among] = tree.query(self.points_mm[among], distance_upper_bound=limit_mm)[0] < np.inf
        return close

    def pieces(self, chosen: Bools) -> Ints:
        """A number for each connected piece of the chosen nodes, and one of its own for every other node."""
        return components(len(chosen), self.edges[chosen[self.edges[:, 0]] & chosen[self.edges[:, 1]]])

    def area_of(self, pieces: Ints, counted: Bools | Floats | float) -> Floats:
        """For each node, the counted area of its piece."""
        return np.bincount(pieces, self.areas_mm2 * counted).astype(np.float64, copy=False)[pieces]

    def without(self, gone: Bools) -> "Sketch":
        """The same nodes, less the triangles at these."""
        assert self.triangles is not None
        return Sketch(self.points_mm, self.triangles[~touching(self.triangles, gone)])


class Opinion(NamedTuple):
    """For each node."""

    chances: Floats  # (n, 4), by `Matter`
    seen: Bools  # from outside; the chances of the others are those of the nearest that is
    above_mm: Floats  # (n, 2): the distance from the bare head, and the expected error of that

    def of(self, matter: Matter) -> Floats:
        return self.chances[:, matter]

    def with_odds(self, nodes: Bools, factor: float) -> "Opinion":
        """With an object that much likelier at these nodes."""
        chances = self.chances.copy()
        chances[nodes, Matter.OBJECT] *= factor
        return self._replace(chances=chances / chances.sum(axis=1, keepdims=True))

    def with_skin(self, nodes: Bools) -> "Opinion":
        return self._with(nodes, Matter.SKIN, [0.0, 1.0])

    def with_object(self, nodes: Bools) -> "Opinion":
        return self._with(nodes, Matter.OBJECT, [views.REACH_MM, views.REACH_MM])

    def _with(self, nodes: Bools, matter: Matter, above_mm: list[float]) -> "Opinion":
        chances = np.where(nodes[:, None], np.eye(len(Matter))[matter], self.chances)
        return Opinion(chances, self.seen | nodes, np.where(nodes[:, None], above_mm, self.above_mm))


def consult(network: Network, sketch: Sketch) -> Opinion:
    """Each pixel of each view votes at the node that it shows. Unseen nodes of the body or room are `OTHER`."""
    count = len(sketch.points_mm)
    if sketch.triangles is None:
        heights = views.heights_mm(sketch.points_mm, None)
    else:
        heights, shown = views.mesh_views(sketch.points_mm, sketch.triangles)
    maps = views.point_maps(heights)
    logits, above = network(maps)
    view, row, col = np.nonzero(np.abs(heights) < views.REACH_MM)
    places = maps[view, :3, row, col]
    if sketch.triangles is None:
        apart, node = KDTree(sketch.points_mm, balanced_tree=False, compact_nodes=False).query(places, eps=0.7)
        counts = apart < 4 * CELL_MM
    else:
        corners = sketch.triangles.take(shown[view, row, col], axis=0)
        nearest = length(sketch.points_mm.astype(np.float32).take(corners, axis=0) - places[:, None]).argmin(axis=1)
        node, counts = corners[np.arange(len(corners)), nearest], np.ones(len(corners), bool)
    chances = softmax(logits[view, :, row, col].T.copy(), axis=0).T
    totals = sums(node, np.column_stack([chances, above[view, :, row // 4, col // 4], counts]) * counts[:, None], count)
    totals = totals + 0.5 * (sketch.mean @ totals) * (sketch.areas_mm2 < _SMALL_MM2)[:, None]
    seen = totals[:, -1] > 0.05
    means = totals[:, :-1] / totals[:, -1:].clip(1e-9)
    means[~seen] = [*np.eye(len(Matter))[Matter.OTHER], 0, np.inf]
    _, source = nearest_along(sketch.points_mm, sketch.edges, seen | in_body(sketch.points_mm))
    chances = means[np.where(source < 0, np.arange(count), source), : len(Matter)]
    return Opinion(chances, seen, means[:, len(Matter) :])
