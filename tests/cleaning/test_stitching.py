import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from bareface.cleaning.darning import darned
from bareface.cleaning.graft import Graft, trimmed
from bareface.cleaning.seam import Seam
from bareface.cleaning.stitching import Opening, Stitched, stitch
from bareface.geometry.crossing import tangled
from bareface.geometry.rigid import turn
from bareface.geometry.surface import length
from bareface.geometry.topology import around, touching
from bareface.simulate.scanned.forms import waves

BALL = trimesh.creation.icosphere(4, 50)
POINTS, TRIANGLES = np.array(BALL.vertices), np.array(BALL.faces)


def seam_of(triangles):
    return Seam.of(POINTS, triangles)


def mended(removed, graft):
    kept = TRIANGLES[~touching(TRIANGLES, removed)]
    seam = seam_of(kept)
    opening = Opening(seam, np.zeros(len(seam.loop), bool), np.ones(len(seam.loop), bool))
    vertices, added, _ = stitch(POINTS, around(kept, seam.vertex, len(POINTS)), opening, graft, closed=True)
    return trimesh.Trimesh(np.vstack([POINTS, vertices]), np.vstack([kept, added]), process=False)


@settings(max_examples=8)
@given(st.integers(0, 999), st.sampled_from([6, 15, 60]), st.booleans())
def test_a_closed_mesh_stays_closed_whatever_is_cut_and_grafted(seed, size_mm, fitting):
    other = POINTS @ turn(20, 30, 40)
    removed, bare = (waves(np.random.default_rng(seed), points, size_mm) for points in (POINTS, other))
    level = np.percentile(removed, 70)

    mesh = mended(
        removed > level, trimmed(Graft(other, TRIANGLES), bare > level + 0.3 if fitting else other[:, 0] > 30)
    )

    assert mesh.is_watertight and mesh.is_winding_consistent


def test_a_band_cut_all_round_is_joined_to_both_sides():
    other = POINTS @ turn(20, 30, 40)

    mesh = mended(np.abs(POINTS[:, 1]) < 15, trimmed(Graft(other, TRIANGLES), np.abs(other[:, 1]) < 13))

    assert mesh.is_watertight and mesh.euler_number == 2
    assert np.abs(length(mesh.vertices) - 50).max() < 0.5 and mesh.face_adjacency_angles.max() < 0.5


@pytest.mark.parametrize("apart_deg", [13, 17, 21, 25])
def test_holes_side_by_side_are_not_joined_across_what_lies_between(apart_deg):
    centres = [POINTS[0] @ turn(step * apart_deg, 3 * step) for step in range(8)]

    mesh = mended(np.any([length(POINTS - centre) < 2.5 for centre in centres], axis=0), Graft.empty())

    assert mesh.is_watertight and mesh.euler_number == 2 and mesh.face_adjacency_angles.max() < 0.5


@pytest.mark.parametrize("may_spare", [True, False])
def test_a_tangled_patch_is_darned_and_only_spare_vertices_go(may_spare):
    removed = length(POINTS - POINTS[0]) < 20
    kept = TRIANGLES[~touching(TRIANGLES, removed)]
    whole = mended(removed, Graft.empty())
    points, added = np.array(whole.vertices), np.array(whole.faces[len(kept) :])
    by_seam = len(POINTS) + length(points[len(POINTS) :] - points[seam_of(kept).vertex[0]]).argsort()[:3]
    points[by_seam] += np.random.default_rng(0).normal(0, 3, (3, 3))
    bad = tangled(points, whole.faces, np.arange(len(whole.faces)) >= len(kept))
    patch = Stitched(points[len(POINTS) :], added, points[whole.faces[bad]].mean(axis=1))

    lost, vertices, added = darned(POINTS, kept, patch, np.full(len(POINTS), may_spare))

    mesh = trimesh.Trimesh(
        np.vstack([POINTS, vertices]), np.vstack([kept[~touching(kept, lost)], added]), process=False
    )
    assert bad.sum() > 2 and not tangled(mesh.vertices, mesh.faces, np.ones(len(mesh.faces), bool)).any()
    assert mesh.is_watertight and mesh.is_winding_consistent and lost.any() == may_spare


@pytest.mark.parametrize(("below_mm", "is_hole"), [(35, True), (-35, False)])
def test_a_hole_is_told_from_the_edge_of_a_sheet(below_mm, is_hole):
    assert (seam_of(TRIANGLES[~touching(TRIANGLES, POINTS[:, 0] > below_mm)]).enclosed() == is_hole).all()
