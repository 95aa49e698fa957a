import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from bareface.geometry.crossing import crossing, tangled
from bareface.geometry.raster import rasterize, topmost
from bareface.geometry.remesh import remesh
from bareface.geometry.spanning import span
from bareface.geometry.surface import Closest, area_vectors, length, subdivide
from bareface.geometry.topology import boundary, cycles, interpolate

BALL = trimesh.creation.icosphere(3, 50)
POINTS, TRIANGLES = np.array(BALL.vertices), np.array(BALL.faces)


@pytest.mark.parametrize("edge_mm", [2.5, 14.0])
def test_remeshing_changes_the_density_but_not_the_shape_or_the_boundary(edge_mm):
    cap = TRIANGLES[(POINTS[:, 1] > -40)[TRIANGLES].all(axis=1)]

    rows, triangles = remesh(np.pad(POINTS, [(0, 0), (0, 1)], constant_values=edge_mm), cap, 8)

    mesh = trimesh.Trimesh(rows[:, :3], triangles, process=False)
    assert np.median(mesh.edges_unique_length) == pytest.approx(edge_mm, rel=0.2)
    assert np.abs(length(rows[triangles, :3]) - 50).max() < 0.1 * edge_mm and mesh.is_winding_consistent
    assert np.array_equal(boundary(triangles), boundary(cap))


@given(st.lists(st.permutations(range(7)).map(lambda order: order[:3]), max_size=12))
def test_the_boundary_is_the_edges_of_one_triangle_however_the_mesh_is_wound_or_pinched(triangles):
    edges = [(t[k], t[(k + 1) % 3]) for t in triangles for k in range(3)]

    found = boundary(np.array(triangles, np.intp).reshape(-1, 3))

    assert set(map(tuple, found.tolist())) == {e for e in edges if edges.count(e) + edges.count(e[::-1]) == 1}


def test_each_pixel_knows_the_triangle_that_it_shows():
    col, row, height = (POINTS + np.array([55, 55, 0])).T

    image, shown = topmost(col, row, height, TRIANGLES, (110, 110))

    rows, cols = np.nonzero(shown >= 0)
    assert np.array_equal(image, rasterize(col, row, height, TRIANGLES, (110, 110))) and len(rows) > 7000
    places = np.column_stack([cols - 55, rows - 55, image[rows, cols]])
    assert length(places - POINTS[TRIANGLES[shown[rows, cols]]].mean(axis=1)).max() < 5


def test_subdividing_follows_the_curve():
    points, triangles = subdivide(POINTS, TRIANGLES)

    assert len(triangles) == 4 * len(TRIANGLES) and np.abs(length(points) - 50).max() < 0.04


def test_a_hollow_outline_is_spanned_without_covering_its_hollow():
    outline = np.array([(0, 0), (3, 0), (3, 1), (1, 1), (1, 3), (0, 3)], float)
    points = np.pad(outline, [(0, 0), (0, 1)])

    centres, triangles = span(points, np.tile([0, 0, 1.0], (6, 1)), [np.arange(6)], set())

    areas = area_vectors(points, triangles)[:, 2]
    assert not len(centres) and areas.min() > 0 and areas.sum() == pytest.approx(5)


def test_crossings_are_found_where_two_balls_meet_and_nowhere_else():
    points, triangles = np.vstack([POINTS, np.add(POINTS, (61, 1, 2))]), np.vstack([TRIANGLES, TRIANGLES + len(POINTS)])
    every = np.ones(len(triangles), bool)

    found = crossing(points, triangles, every)

    assert found.sum() > 60 and np.abs(points[triangles[found], 0] - 30.5).max() < 12
    assert not tangled(POINTS, TRIANGLES, every[: len(TRIANGLES)]).any()


def test_the_closest_place_may_lie_inside_a_triangle():
    centres = POINTS[TRIANGLES].mean(axis=1)

    apart, triangle, _ = Closest(POINTS, TRIANGLES)(centres + 2 * BALL.face_normals)

    assert apart == pytest.approx(2) and np.array_equal(triangle, np.arange(len(TRIANGLES)))


def test_cycles_are_split_where_they_touch():
    bow_tie = np.array([[0, 1], [1, 2], [2, 3], [3, 4], [4, 2], [2, 0], [7, 8]])

    assert sorted(map(sorted, cycles(bow_tie))) == [[0, 1, 2], [2, 3, 4]]


def test_values_are_interpolated_along_a_chain_or_fade_along_it():
    chain, ends = np.column_stack([np.arange(8), np.arange(1, 9)]), np.arange(9) % 8 == 0
    values = np.where(ends, np.arange(9.0), 0)[:, None]

    assert interpolate(chain, values, ends)[:, 0] == pytest.approx(np.arange(9))
    assert interpolate(chain, values, ends, fading=1)[4, 0] < 0.3
