"""The piece of the fitted head that a scan lacks, at the scan's density. Everything is in the face frame."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from bareface.cleaning.head import Head
from bareface.cleaning.seam import Seam
from bareface.cleaning.template import MOST_OF_TRUNK, trunk_share
from bareface.core.frames import Bools, Floats, Ints
from bareface.geometry.crossing import untangled
from bareface.geometry.remesh import remesh
from bareface.geometry.surface import (
    Closest,
    coarsen,
    compact,
    dot,
    length,
    ramp,
    softened,
    subdivide,
    sums,
    unit,
    vertex_areas,
    vertex_normals,
)
from bareface.geometry.topology import adjacency, boundary, components, edges_of, neighbour_mean, shells_of, touching

_FINEST_REMESHED_MM = 1.4  # finer grafts are subdivided from this, which is far quicker
_EDGES_MM = (0.3, 9.0)
_STEEPEST = 0.83  # the sine of the slope from a seam that lies off the head, as one in hair does, to the graft
_LAYINGS = 4
_RELIEF_MM = 4.0  # the most by which the other side's fine relief may move the graft


class Graft(NamedTuple):
    vertices_mm: Floats
    triangles: Ints

    @classmethod
    def empty(cls) -> "Graft":
        return cls(np.zeros((0, 3)), np.zeros((0, 3), np.intp))


@dataclass(frozen=True, eq=False)
class Gap:
    """What is left of the scan's outside, and its edge."""

    seam: Seam
    kept_mm: Floats  # points on the surface but not on the seam; all of those close to it
    kept_normals: Floats
    is_open: Bools  # for each corner of the seam, whether its loop is in part the scan's rim
    hidden: Callable[[Floats, Floats], Bools]  # whether the occluder hid these points with these normals
    bottom_mm: float  # of the scan

    @cached_property
    def trees(self) -> tuple[KDTree, KDTree]:
        return KDTree(self.seam.points_mm), KDTree(self.kept_mm, balanced_tree=False)

    def nearest(self, points_mm: Floats) -> list[tuple[Floats, Ints]]:
        """The distance to the seam and its nearest corner, and the same for what is kept.

        Searches from far off are slow, so there one answer serves each few millimetres.
        """
        close = self.trees[0].query(points_mm, distance_upper_bound=10)[0] < np.inf
        cells, cell = coarsen(points_mm[~close], 4.0)
        row = np.cumsum(close) - 1
        row[~close] = close.sum() + cell
        found = (tree.query(np.vstack([points_mm[close], cells])) for tree in self.trees)
        return [(distance[row], index[row]) for distance, index in found]


def graft_of(head: Head, gap: Gap, scan_mm: Floats, skin: Ints) -> Graft:
    """`skin` are the triangles of the scan that may be mirrored."""
    rough = _bare(gap, head.vertices_mm, head.triangles, strict=False)
    rough &= trunk_share(head.template.mean_mm) < MOST_OF_TRUNK
    linked = adjacency(len(rough), edges_of(head.triangles))
    points, triangles = compact(head.vertices_mm, head.triangles[(linked @ rough > 0)[head.triangles].any(axis=1)])
    if not len(triangles):
        return Graft.empty()
    near = gap.trees[0].query(points, range(1, min(32, len(gap.seam.vertex)) + 1), eps=1)[1]
    # Sizes go with those of the seam close by, but one odd stretch of it does not decide them.
    spacing = gap.seam.spacing_mm[near].mean(axis=1)
    points, triangles = at_density(points, triangles, np.sqrt(spacing * np.median(spacing)))
    points = _mirroring(head, points, triangles, scan_mm, skin)
    normals = vertex_normals(points, triangles)
    points = points + normals * _seam_misses(gap.seam, points, normals)[:, None]
    return trimmed(Graft(points, triangles), _bare(gap, points, triangles, strict=True))


def _bare(gap: Gap, points_mm: Floats, triangles: Ints, *, strict: bool) -> Bools:
    """Where the nearest of the scan is its edge (Turk and Levoy's test); if `strict`, with room for a band."""
    seam, normals, edges = gap.seam, vertex_normals(points_mm, triangles), edges_of(triangles)
    (apart, corner), (from_kept, nearest) = gap.nearest(points_mm)
    spacing, alike = seam.spacing_mm[corner], dot(gap.kept_normals[nearest], normals)
    over = np.abs(dot(unit(points_mm - gap.kept_mm[nearest]), normals)) * from_kept
    aside = (from_kept**2 - over**2).clip(0) ** 0.5
    # The nearest of the scan may lie off to one side, where it curls away before it ends, or be the far side of a nose.
    slack = 0.4 * (aside - np.maximum(0.7 * over, 2 + 2 * spacing)).clip(0) + 12 * ((alike < 0) & (from_kept > 4))
    bare = apart <= from_kept + slack
    anchored = ~bare & (alike > 0.3) & (over < 50) & (aside < 3 + 2 * spacing)
    if strict:
        way = unit(points_mm - seam.points_mm[corner])
        onward = dot(way, seam.onward[corner])
        bare &= (apart > 0.8 * spacing) & ((onward > 0) | (apart > 15))
        bare &= (np.abs(dot(way, normals)) < _STEEPEST) | ((apart > 3) & (onward > 0.6)) | (apart > 45)
        anchored |= apart < spacing
    anchored[boundary(triangles)] = True
    piece = components(len(bare), edges[~(bare[edges[:, 0]] | bare[edges[:, 1]])])
    bare |= (np.bincount(piece, anchored) == 0)[piece]  # a pocket that nothing of the scan accounts for
    bare &= points_mm[:, 1] > gap.bottom_mm
    if gap.is_open.any():  # where the scan ends anyway, only what the occluder hid is added
        piece = components(len(bare), edges[bare[edges[:, 0]] & bare[edges[:, 1]]])
        doubtful = bare & (np.bincount(piece, bare & gap.is_open[corner]) > 0.1 * np.bincount(piece))[piece]
        bare[doubtful] = gap.hidden(points_mm[doubtful], normals[doubtful])
    return bare


def at_density(points_mm: Floats, triangles: Ints, edges_mm: Floats) -> tuple[Floats, Ints]:
    """The same surface, with edges of about these lengths at its points."""
    wanted = edges_mm.clip(*_EDGES_MM)
    halvings = max(int(np.ceil(np.log2(_FINEST_REMESHED_MM / np.median(wanted)))), 0)
    rows = np.column_stack([points_mm, wanted * 2**halvings])
    while np.median(np.sqrt(vertex_areas(rows[:, :3], triangles)) / rows[:, 3]) > 1.7:
        rows, triangles = subdivide(rows, triangles)
    rows, triangles = compact(*remesh(rows, triangles, 8 if np.median(rows[:, 3]) > 2.5 else 3))
    # Shut eyes and thin lips crumple the template.
    rows, mean = softened(rows[:, :3], triangles, 45, 5), neighbour_mean(len(rows), edges_of(triangles))
    creased = mean @ (mean @ (length(mean @ vertex_normals(rows, triangles)) < 0.93)) > 0
    rows, _ = untangled(rows, triangles[touching(triangles, creased)], creased)
    for _ in range(halvings):
        rows, triangles = subdivide(rows, triangles)
    return rows, triangles


def _mirroring(head: Head, points_mm: Floats, triangles: Ints, scan_mm: Floats, skin: Ints) -> Floats:
    """Laid onto the mirror image of the scan's `skin`, wherever that is close by."""
    twins, mean = head.reflected(points_mm), neighbour_mean(len(points_mm), edges_of(triangles))
    skin = skin[touching(skin, ((scan_mm > twins.min(axis=0) - 15) & (scan_mm < twins.max(axis=0) + 15)).all(axis=1))]
    if not len(skin):
        return points_mm
    closest, spacing = Closest(scan_mm, skin), float(np.median(vertex_areas(points_mm, triangles))) ** 0.5
    near = np.flatnonzero(closest.within(twins, 15))
    twins[near] = head.twins_mm(points_mm[near])
    near = near[closest.within(twins[near], _RELIEF_MM + 2 * spacing)]
    edge, trust = KDTree(scan_mm[boundary(skin)[:, 0]]), np.zeros(len(twins))
    miss = closest.place(twins[near]) - twins[near]
    found = (length(miss) < _RELIEF_MM) & (edge.query(twins[near] + miss, distance_upper_bound=spacing)[0] == np.inf)
    trust[near] = found
    # Only the detail is taken: in the large the graft must stay where it meets the seam.
    totals = sums(
        head.feet(points_mm[near])[0],
        np.column_stack([miss, np.ones(len(miss))]) * found[:, None],
        len(head.vertices_mm),
    )
    totals = head.template.blurred(totals / totals[:, 3:].clip(1))
    twins[near] += head.at(points_mm[near], totals[:, :3] / totals[:, 3:].clip(1e-3))
    for _ in range(int(np.clip((3 / spacing) ** 2, 2, 20))):
        trust = np.minimum(trust, mean @ trust)
    shift, moving = np.zeros_like(twins), np.flatnonzero(trust > 0.05)
    start, rows, share = head.mirrored(points_mm), mean[moving], ramp(trust[moving], 0.05, 0.9)[:, None]
    # Relaxing between the projections irons out the template's own creases, such as the lids of an open eye.
    for _ in range(_LAYINGS):
        for _ in range(2):
            shift[moving] += 0.6 * share * (rows @ (start + shift) - (start + shift)[moving])
        shift[moving] = share * (closest.place(twins[moving] + shift[moving]) - twins[moving])
    return points_mm + head.mirrored(shift)


def _seam_misses(seam: Seam, points_mm: Floats, normals: Floats) -> Floats:
    """How far to raise each point so that the last fraction of a millimetre to the seam fades out smoothly."""
    apart, foot = KDTree(points_mm, balanced_tree=False, compact_nodes=False).query(seam.points_mm)
    miss = dot(seam.points_mm - points_mm[foot], normals[foot])
    miss *= ramp(np.abs(miss), 3, 1.5) * (apart < 3 + seam.spacing_mm)
    reach = max(3.0, 1.5 * float(np.median(seam.spacing_mm)))
    distance, near = KDTree(seam.points_mm).query(points_mm, range(1, 9), distance_upper_bound=3 * reach)
    weight = 1 / (distance + 0.5) ** 2
    blend = (weight * np.append(seam.smoothed(miss, 2), 0)[near]).sum(axis=1) / weight.sum(axis=1).clip(1e-9)
    return blend * np.exp(-0.5 * (distance[:, 0] / reach) ** 2)


def trimmed(graft: Graft, wanted: Bools) -> Graft:
    """The triangles on these vertices, without crumbs or pieces that hang on by a corner."""
    triangles, count = graft.triangles[wanted[graft.triangles].all(axis=1)], len(wanted)
    while (pinched := np.bincount(boundary(triangles)[:, 0], minlength=count) > 1).any():
        triangles = triangles[~touching(triangles, pinched)]
    piece = shells_of(count, triangles)
    large = (np.bincount(piece, vertex_areas(graft.vertices_mm, triangles)) > 50) & (np.bincount(piece) > 6)
    return Graft(*compact(graft.vertices_mm, triangles[large[piece[triangles[:, 0]]]]))
