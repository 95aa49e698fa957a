"""Mending the spots at which a patch folds or crosses the mesh, as it may in a crevice behind an ear or in hair."""

import numpy as np
from scipy.spatial import KDTree

from bareface.cleaning.graft import Graft
from bareface.cleaning.seam import Seam
from bareface.cleaning.stitching import Opening, Stitched, stitch
from bareface.core.frames import Bools, Floats, Ints
from bareface.geometry.crossing import tangled
from bareface.geometry.surface import compact
from bareface.geometry.topology import (
    around,
    boundary,
    distinct,
    edges_of,
    nearest_along,
    rows_where,
    shells_of,
    touching,
)

_REACHES_MM = (1.5, 3.0, 6.0)
_SURROUNDINGS_MM = 15.0


def darned(vertices_mm: Floats, kept: Ints, patch: Stitched, spare: Bools) -> tuple[Bools, Floats, Ints]:
    """Which of the mesh's `spare` vertices go too, and the patch's vertices and triangles."""
    old, points = len(vertices_mm), np.vstack([vertices_mm, patch.vertices_mm])
    close = KDTree(patch.tangles_mm).query(points, distance_upper_bound=_SURROUNDINGS_MM)[0] < np.inf
    about, part = rows_where(kept, touching(kept, close)), touching(patch.triangles, close)
    number, triangles = compact(np.arange(len(points)), np.vstack([about, patch.triangles[part]]))
    free = np.append(spare, np.ones(len(patch.vertices_mm), bool))[number]
    free[around(triangles, boundary(triangles), len(free))] = False
    local, triangles, is_new = _darned(points[number], triangles, np.arange(len(triangles)) >= len(about), free)
    lost = np.zeros(len(points), bool)
    lost[number] = np.bincount(triangles.ravel(), minlength=len(local))[: len(number)] == 0
    renumbered = np.append(number, len(points) + np.arange(len(local) - len(number)))
    points = np.vstack([points, local[len(number) :]])
    added = np.vstack([rows_where(patch.triangles, ~part), renumbered[triangles[is_new]]])
    used = np.bincount(added.ravel(), minlength=len(points)) > 0
    used[:old] = True
    return lost[:old], points[old:][used[old:]], (np.cumsum(used) - 1)[added]


def _darned(points_mm: Floats, triangles: Ints, is_new: Bools, free: Bools) -> tuple[Floats, Ints, Bools]:
    """Each spot is cut out and spanned anew, more widely each time, and that is kept if it is less tangled."""
    bad = tangled(points_mm, triangles, is_new & touching(triangles, free))
    for reach_mm in _REACHES_MM:
        if not bad.any():
            break
        cut, added, caps = _respanned(points_mm, triangles, bad, free, reach_mm)
        points_mm, free = np.vstack([points_mm, added]), np.append(free, np.ones(len(added), bool))
        count, tried = len(free), np.vstack([caps, triangles[~cut]])
        still = tangled(points_mm, tried, np.arange(len(tried)) < len(caps))[: len(caps)]
        spot = shells_of(count, np.vstack([triangles[cut], caps]))
        was, will = (np.bincount(spot[each[:, 0]], minlength=count) for each in (triangles[bad & cut], caps[still]))
        piece = shells_of(count, tried)
        adrift = ~np.isin(piece[caps[:, 0]], [np.bincount(piece).argmax(), *piece[boundary(tried)[:, 0]]])
        will[spot[caps[adrift, 0]]] = len(triangles)  # an island of the scan that hangs on the patch must stay on it
        better = (will < was)[spot]
        stays, taken = ~(cut & better[triangles[:, 0]]), better[caps[:, 0]]
        triangles, bad = np.vstack([triangles[stays], caps[taken]]), np.append(bad[stays], still[taken])
        is_new = np.append(is_new[stays], np.ones(taken.sum(), bool))
    return points_mm, triangles, is_new


def _respanned(
    points_mm: Floats, triangles: Ints, bad: Bools, free: Bools, reach_mm: float
) -> tuple[Bools, Floats, Ints]:
    """The triangles about the bad ones, and the vertices and triangles that span the holes which they would leave."""
    edges, count = distinct(edges_of(triangles)), len(points_mm)
    loose = np.bincount(triangles[bad].ravel(), minlength=count) > 0
    loose = free & (nearest_along(points_mm, edges, loose, reach_mm)[0] < np.inf)
    # What the cut would set free goes with it.
    piece = shells_of(count, triangles[~touching(triangles, loose)])
    loose |= (np.bincount(piece, ~free) == 0)[piece]
    cut = touching(triangles, loose)
    rest = triangles[~cut]
    seam = Seam.of(points_mm, rest, boundary(triangles[cut])[:, ::-1])
    if not len(seam.vertex):
        return cut, *Graft.empty()
    apart = np.zeros(len(seam.vertex), bool)
    added, cap, _ = stitch(
        points_mm, around(rest, seam.vertex, count), Opening(seam, apart, apart), Graft.empty(), closed=True
    )
    return cut, added, cap
