"""Cutting out what a survey found, and filling that gap and the scan's own holes. All is in the face frame."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from bareface.cleaning import choosing
from bareface.cleaning.anatomy import HEAD_CENTRE_MM, in_background
from bareface.cleaning.darning import darned
from bareface.cleaning.front import is_frame
from bareface.cleaning.graft import Gap, Graft, at_density, graft_of
from bareface.cleaning.head import Head, bent_to_skin, lifted
from bareface.cleaning.seam import Seam
from bareface.cleaning.shells import main_shell
from bareface.cleaning.stitching import Opening, Stitched, stitch
from bareface.cleaning.survey import Survey
from bareface.cleaning.template import MOST_OF_TRUNK, trunk_share
from bareface.cleaning.views import Matter
from bareface.core.frames import Bools, Floats, Ints, in_central_face
from bareface.geometry.surface import compact, dot, ramp, unit
from bareface.geometry.topology import (
    around,
    boundary,
    edge_keys,
    rows_where,
    shells_of,
    touching,
)

_SLIT_MM = 12.0
_BRINK_MM = 15.0
_WELL_WITHIN = 0.9  # of the central face, whose edge may be the outline of a turned head
_SMALL_HOLE_MM = 4.0  # the radius of a hole below which no head is needed to fill it
_LEAST_HAIR_MM2, _LEAST_CHEST_MM2 = 150.0, 2000.0


class Patch(NamedTuple):
    vertices_mm: Floats  # new ones
    triangles: Ints  # of the mesh's vertices followed by the new ones
    sigma_mm: Floats
    hair: Bools
    twins_mm: Floats

    @classmethod
    def empty(cls) -> "Patch":
        return cls(np.zeros((0, 3)), np.zeros((0, 3), np.intp), np.zeros(0), np.zeros(0, bool), np.zeros((0, 3)))


def patch_mesh(found: Survey) -> tuple[Bools, Patch]:
    """Which vertices go, and what comes in their place."""
    assert found.triangles is not None
    removed, kept = _cut(found)
    opening, closed, in_sheet = _opening(found, removed, kept)
    seam, head, graft = opening.seam, found.head, Graft.empty()
    vertices, added = graft
    if opening.on_head.any():
        head, graft = _grafted(found, removed, opening)
    if len(seam.vertex):
        vertices, added, tangles = stitch(
            found.points_mm, around(kept, seam.vertex, len(removed)), opening, graft, closed=closed
        )
        if len(tangles):
            # Of the scan itself, only the brink of a cut may be given up, and none if the user has said what goes.
            spare = (found.sketch.distance_mm(found.gone, _BRINK_MM) < np.inf) & (found.given is None)
            lost, vertices, added = darned(found.points_mm, kept, Stitched(vertices, added, tangles), spare[found.node])
            removed = removed | lost
    hem, hemmed = _hem(found, removed, in_sheet, len(removed) + len(vertices))
    edge, added = np.concatenate([seam.vertex, in_sheet]), np.vstack([added, hemmed])
    added = added[:, ::-1] if found.inside_out else added
    return removed, _described(
        head, np.vstack([vertices, hem]), added, found.points_mm[edge], found.hair[found.node[edge]]
    )


def _opening(found: Survey, removed: Bools, kept: Ints) -> tuple[Opening, bool, Ints]:
    """What there is to close, whether the head was closed, and the vertices along cuts in open sheets of hair."""
    assert found.triangles is not None
    points, before = found.points_mm, Seam.of(found.points_mm, found.triangles)
    rim = ~_holes(found, before)
    seam = Seam.of(points, kept) if removed.any() else before
    keys, node = edge_keys(seam.edges), found.node[seam.vertex]
    is_cut = ~np.isin(keys, edge_keys(before.edges))
    was_cut, on_head = seam.by_loop(is_cut) > 0, _skin_shells(found)[found.shell[node]]
    # A slit that is no hole, as faulty meshes have, does not keep a cut open.
    wide = rim & (before.radius_mm > _SLIT_MM)
    is_rim = np.where(was_cut & on_head, *(np.isin(keys, edge_keys(before.edges[each])) for each in (wide, rim)))
    if is_frame(found.face) and found.face.is_occluded:  # the shadow of an occluder may run on to the outline
        x, y, z = seam.points_mm.T
        is_rim &= ~(on_head & in_central_face(x / _WELL_WITHIN, y / _WELL_WITHIN) & (z > -60))
    is_open = np.isin(found.shell[node], found.shell[found.node[before.vertex[wide]]])
    in_sheet = is_cut & ~on_head & is_open & (seam.by_loop(found.hair[node]) > 0.5)
    on_head &= was_cut | (seam.radius_mm > _SMALL_HOLE_MM)
    enclosed = seam.by_loop(is_rim | in_sheet) == 0
    # The rim takes part in any graft, so that this stops where the scan does.
    chosen = enclosed | (on_head & (removed.any() or found.face.is_occluded or (on_head & enclosed).any()))
    return Opening(seam[chosen], is_rim[chosen], on_head[chosen]), not is_open[on_head].any(), seam.vertex[in_sheet]


def _hem(found: Survey, removed: Bools, edge: Ints, first: int) -> tuple[Floats, Ints]:
    """What lies outside the trim of the triangles cut from a sheet of hair. New vertices count from `first`."""
    assert found.triangles is not None
    if found.given is not None or found.bald or not len(edge):
        return Graft.empty()
    cut = around(found.triangles, edge, len(removed))
    cut = cut[touching(cut, removed)]
    gone = removed[cut]
    odd = (gone != (gone.sum(axis=1) == 2)[:, None]).argmax(axis=1)  # the corner that is alone on its side
    a, b, c = np.take_along_axis(cut, (odd[:, None] + np.arange(3)) % 3, axis=1).T
    sides = np.concatenate([np.column_stack([a, b]), np.column_stack([a, c])])
    sides, number = np.unique(np.where(removed[sides[:, :1]], sides[:, ::-1], sides), axis=0, return_inverse=True)
    steps = np.linspace(0.05, 0.95, 19)[:, None, None]
    along = (1 - steps) * found.points_mm[sides[:, 0]] + steps * found.points_mm[sides[:, 1]]
    last = choosing.in_trim(along.reshape(-1, 3), found.head).reshape(along.shape[:2]).argmax(axis=0)
    ab, ac = first + number.reshape(2, -1)
    tips, halves, others = (np.column_stack(corners) for corners in ((a, ab, ac), (ab, b, c), (ab, c, ac)))
    return along[last, np.arange(len(sides))], np.vstack([tips[~removed[a]], halves[removed[a]], others[removed[a]]])


def _chosen(found: Survey) -> Bools:
    """A node goes if the user names any of its points, but of those only the named go."""
    if found.given is None:
        return found.gone[found.node]
    return found.given | (found.gone & (np.bincount(found.node, found.given) == 0))[found.node]


def _cut(found: Survey) -> tuple[Bools, Ints]:
    """The vertices that go, and the triangles that stay."""
    assert found.triangles is not None
    triangles, removed = found.triangles, _chosen(found)
    kept = rows_where(triangles, ~touching(triangles, removed))
    if found.given is not None or not removed.any():
        return removed, kept
    # A seam of single spikes, or one that touches itself, would take thin triangles to close.
    touched = np.zeros(len(removed), bool)
    touched[around(triangles, np.flatnonzero(removed), len(removed))] = True
    for _ in range(4):
        close = around(kept, np.flatnonzero(touched & ~removed), len(removed))
        fan = np.bincount(close.ravel(), minlength=len(removed))
        pinched = np.bincount(boundary(close).ravel(), minlength=len(removed)) > 2
        piece = shells_of(len(removed), close)
        speck = (np.bincount(piece, ~touched) < 4)[piece]
        more = (touched & ~removed & ((fan < 2) | pinched)) | (speck & (fan > 0))
        if not more.any():
            break
        removed = removed | more
        touched[close[touching(close, more)]] = True
        kept = rows_where(kept, ~touching(kept, more))
    return removed | (touched & (np.bincount(kept.ravel(), minlength=len(removed)) == 0)), kept


def _skin_shells(found: Survey) -> Bools:
    """Those that make up the head's outside; a depth frame may have it in several."""
    areas, opinion = found.sketch.areas_mm2 * ~found.gone, found.opinion
    skin = np.bincount(found.shell, areas * opinion.seen * opinion.of(Matter.SKIN)) > 0.5 * np.bincount(
        found.shell, areas
    )
    if is_frame(found.face):  # a hand at the chin parts the chest from the face
        at_neck = (np.abs(found.lie.height_mm) < 20) & (found.sketch.points_mm[:, 1] < -90)
        skin |= np.bincount(found.shell, areas * at_neck) > _LEAST_CHEST_MM2
    skin[main_shell(found.sketch, found.shell, opinion)] = True
    return skin


def _holes(found: Survey, seam: Seam) -> Bools:
    """For each corner of the scan as it came, whether its opening is to be filled."""
    if not len(seam.vertex):
        return np.zeros(0, bool)
    node = found.node[seam.vertex]
    # A pinhole may be too crumpled to tell by its shape, but it cannot be the rim of a large surface.
    pinhole = (seam.radius_mm < _SMALL_HOLE_MM) & (found.sketch.area_of(found.shell, 1.0)[node] > 2000)
    holes = (seam.enclosed() | pinhole) & (seam.by_loop(in_background(seam.points_mm)) == 0)
    height = np.zeros(len(node))
    height[holes] = found.head.feet(seam.points_mm[holes])[1]
    seen, main = (
        seam.by_loop(found.opinion.seen[node]) > 0.3,
        found.shell[node] == main_shell(found.sketch, found.shell, found.opinion),
    )
    return holes & (seen | (main & (seam.by_loop(height) > -3)))


def _grafted(found: Survey, removed: Bools, opening: Opening) -> tuple[Head, Graft]:
    seam, is_rim, on_head = opening
    sketch, opinion, node = found.sketch, found.opinion, found.node
    at_seam = np.zeros(len(found.gone), bool)
    at_seam[node[seam.vertex[on_head]]] = True
    stays = (np.bincount(node, ~removed) > 0) & _skin_shells(found)[found.shell] & (sketch.areas_mm2 > 0)
    from_seam = sketch.distance_mm(at_seam, 10, stays)
    head, skin = _shaped(found, stays, from_seam < np.inf)
    close = (from_seam < 6)[node] & ~removed
    close[seam.vertex[on_head]] = False
    far = stays & opinion.seen & (from_seam >= 6)
    if not (close.any() or far.any()):
        return head, Graft.empty()
    kept, normals = (
        np.vstack([found.points_mm[close], sketch.points_mm[far]]),
        np.vstack([sketch.normals[node[close]], sketch.normals[far]]),
    )
    gap = Gap(
        seam[on_head],
        kept,
        normals,
        (seam.by_loop(is_rim) > 0)[on_head],
        partial(_hidden, found),
        found.points_mm[:, 1].min() + 2,
    )
    mirrored = skin & (from_seam > 3)  # and not close behind the occluder, where it was hardly seen either
    mirrored &= ~sketch.close_to(found.gone & (found.lie.height_mm > 3), 9, among=mirrored)
    assert found.triangles is not None
    mirrored &= found.lie.noise_mm < choosing.NOISY_MM
    sound = rows_where(found.triangles, ~touching(found.triangles, ~mirrored[node] | removed))
    return head, graft_of(head, gap, found.points_mm, sound)


def _shaped(found: Survey, stays: Bools, by_seam: Bools) -> tuple[Head, Bools]:
    """The head bent to the skin that stays and lifted to the hair and cloth at the seam, and the nodes of that skin."""
    sketch, opinion, template = found.sketch, found.opinion, found.head.template
    matter = opinion.chances[:, : Matter.OBJECT].argmax(axis=1)
    matter[(matter == Matter.HAIR) & found.bald] = Matter.SKIN
    skin = stays & opinion.seen & (matter == Matter.SKIN)
    snug = partial(choosing.snug, sketch, opinion, found.lie, gone=found.gone)
    tight = snug(found.head, within_mm=2 + 2 * found.lie.sigma_mm)
    if tight.any():
        tight = snug(bent_to_skin(found.head, choosing.skin_clues(sketch, skin | tight), rounds=2), within_mm=1.5)
    head = bent_to_skin(found.head, choosing.skin_clues(sketch, skin | tight))
    below_mouth = ramp(template.mean_mm[:, 1] - 0.4 * np.abs(template.mean_mm[:, 0]), -36, -48)
    for cover, zone, reach_mm in ((Matter.HAIR, template.scalp, 300), (Matter.OTHER, below_mouth, 25)):
        points = sketch.points_mm[stays & opinion.seen & by_seam & (matter == cover)]
        if len(points):
            head = lifted(head, sketch.points_mm[skin & by_seam], points, zone, reach_mm)
    return replace(
        head, has_hair=bool(sketch.areas_mm2[stays & by_seam & (matter == Matter.HAIR)].sum() > _LEAST_HAIR_MM2)
    ), skin


def _hidden(found: Survey, points_mm: Floats, normals: Floats) -> Bools:
    """Whether what is gone stood between these points and the scanner."""
    face, gone = found.face, found.sketch.points_mm[found.gone]
    in_view = face.view_from_face.apply(points_mm)
    (hidden,) = face.at_points(in_view, face.occluded_in_view)
    hidden = hidden > 0
    if len(gone):
        hidden |= np.isfinite(
            KDTree(unit(face.view_from_face.apply(gone))).query(
                unit(in_view), distance_upper_bound=6 / face.distance_mm
            )[0]
        )
    hidden &= dot(normals @ face.view_from_face.rotation.T, unit(in_view)) < -0.2
    # Of an ear, only slivers face the scanner.
    hidden[hidden] = ~found.head.template.ears[found.head.feet(points_mm[hidden])[0]]
    if len(gone) and len(face.scan.shape) == 1:  # it may have been scanned from any side
        hidden |= np.isfinite(
            KDTree(unit(gone - HEAD_CENTRE_MM)).query(unit(points_mm - HEAD_CENTRE_MM), distance_upper_bound=0.04)[0]
        )
    return hidden & (trunk_share(points_mm) < MOST_OF_TRUNK)


def _described(head: Head, vertices_mm: Floats, triangles: Ints, measured_mm: Floats, hair: Bools) -> Patch:
    if not len(vertices_mm):
        return Patch.empty()._replace(triangles=triangles)
    apart, nearest = KDTree(measured_mm, balanced_tree=False).query(vertices_mm, eps=0.3)
    foot, height = head.feet(vertices_mm)
    sigma = (
        0.2
        + np.hypot(1.2, 1.7 * head.sigma_mm[foot]) * (1 - np.exp(-apart / 10))
        + 0.3 * np.minimum(np.abs(height), apart)
    )
    by_seam = hair[nearest] & ((height > 2) | ~choosing.over_face(vertices_mm, head, margin_mm=12))
    hair = np.where(apart < 12, by_seam, head.template.scalp[foot] > 0.5) & head.has_hair
    return Patch(
        vertices_mm,
        triangles,
        sigma,
        hair,
        np.where(np.abs(height)[:, None] < 4, head.twins_mm(vertices_mm, foot), np.nan),
    )


def patch_cloud(found: Survey) -> tuple[Bools, Patch]:
    """Which points go, and points of the head where what went, or the cover of the face, has left none."""
    removed = _chosen(found)
    if removed.all() or not (removed.any() or found.face.is_occluded):
        return removed, Patch.empty()
    stays = np.bincount(found.node, ~removed) > 0
    head, _ = _shaped(found, stays, found.sketch.close_to(~stays, 10, among=stays))
    near = ~removed & (found.lie.height_mm < 60)[found.node]
    kept = found.points_mm[near]
    tree = KDTree(kept, balanced_tree=False)
    spacing = float(np.median(tree.query(kept[:: len(kept) // 2000 + 1], [7])[0])) * 0.7  # as on a square lattice
    hidden = _hidden(found, head.vertices_mm, head.normals) & (head.vertices_mm[:, 1] > found.points_mm[:, 1].min())
    points, triangles = compact(head.vertices_mm, head.triangles[hidden[head.triangles].all(axis=1)])
    if not len(triangles):
        return removed, Patch.empty()
    points, _ = at_density(points, triangles, np.full(len(points), 1.07 * spacing))
    points = points[tree.query(points, distance_upper_bound=max(1.2 * spacing, 1.0))[0] == np.inf]
    return removed, _described(head, points, np.zeros((0, 3), np.intp), kept, found.hair[found.node[near]])
