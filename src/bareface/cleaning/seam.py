"""The edge of a mesh: which of its openings are holes, and which the rim at which the scan ends."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bareface.core.frames import Bools, Floats, Ints
from bareface.geometry.spanning import opening_vector
from bareface.geometry.surface import dot, length, sums, unit, vertex_normals
from bareface.geometry.topology import around, boundary, cycles, edges_of

_JAW_MM = -60.0  # an opening that stays above this does not come down to the neck


@dataclass(frozen=True, eq=False)
class Seam:
    """The corners of a mesh's openings, loop after loop, running as the triangles that would fill them do."""

    vertex: Ints
    loop: Ints
    points_mm: Floats
    normals: Floats
    spacing_mm: Floats  # of the mesh there

    @classmethod
    def of(cls, vertices_mm: Floats, triangles: Ints, edges: Ints | None = None) -> "Seam":
        """Along the whole boundary of the mesh, or these `edges` of it."""
        loops = cycles((boundary(triangles) if edges is None else edges)[:, ::-1])
        vertex = np.array([index for loop in loops for index in loop], np.intp)
        used, local = np.unique(around(triangles, vertex, len(vertices_mm)), return_inverse=True)
        points, local, corner = vertices_mm[used], local.reshape(-1, 3), np.searchsorted(used, vertex)
        edges = edges_of(local)
        sides = length(points[edges[:, 0]] - points[edges[:, 1]])
        totals = sums(edges.ravel(), np.column_stack([sides, np.ones(len(sides))]).repeat(2, axis=0), len(used))[corner]
        number = np.arange(len(loops)).repeat([len(loop) for loop in loops])
        return cls(vertex, number, points[corner], vertex_normals(points, local)[corner], totals[:, 0] / totals[:, 1])

    def __getitem__(self, chosen: Bools) -> "Seam":
        """Whole loops only."""
        return Seam(
            self.vertex[chosen],
            self.loop[chosen],
            self.points_mm[chosen],
            self.normals[chosen],
            self.spacing_mm[chosen],
        )

    @cached_property
    def loops(self) -> list[Ints]:
        """The corners of each."""
        return np.split(np.arange(len(self.loop)), np.flatnonzero(np.diff(self.loop)) + 1) if len(self.loop) else []

    @cached_property
    def after(self) -> Ints:
        after = np.arange(1, len(self.loop) + 1)
        for corners in self.loops:
            after[corners[-1]] = corners[0]
        return after

    @cached_property
    def edges(self) -> Ints:
        """From each corner to the next, as vertices."""
        return np.column_stack([self.vertex, self.vertex[self.after]])

    def smoothed(self, values: Floats, rounds: int) -> Floats:
        before = np.argsort(self.after)
        for _ in range(rounds):
            values = (values[before] + values + values[self.after]) / 3
        return values

    @cached_property
    def onward(self) -> Floats:
        """The direction in which the surface would go on, into the opening."""
        along = self.points_mm[self.after] - self.points_mm[np.argsort(self.after)]
        return unit(self.smoothed(np.cross(self.normals, along), 4))

    def by_loop(self, values: Floats | Bools) -> Floats:
        """For each corner, the mean over its loop."""
        return np.bincount(self.loop, values)[self.loop] / np.bincount(self.loop)[self.loop]

    @cached_property
    def radius_mm(self) -> Floats:
        """For each corner, the mean distance of its loop from the loop's middle."""
        return self.by_loop(length(self.points_mm - np.column_stack([self.by_loop(axis) for axis in self.points_mm.T])))

    def enclosed(self) -> Bools:
        """For each corner, whether its opening is a hole in the surface, in the face frame."""
        holes = np.zeros(len(self.loop), bool)
        for corners in self.loops:
            ring = self.points_mm[corners]
            # The top of a head may be missing down to its widest, where the surface stands square to the opening.
            least = (
                -0.25
                if ring[:, 1].min() > _JAW_MM and opening_vector(ring)[2] > -0.7 * length(opening_vector(ring))
                else 0.25
            )
            holes[corners] = surrounding(ring, self.normals[corners]) > least
        return holes


def surrounding(ring_mm: Floats, normals: Floats) -> float:
    """1 for a hole in a plane, 0 for the end of a tube, and -1 for the edge of a sheet."""
    sides = length(ring_mm - np.roll(ring_mm, 1, axis=0))
    return float(dot(sides @ normals, unit(opening_vector(ring_mm))) / max(sides.sum(), 1e-9))
