import json
from functools import cache

import numpy as np
import pytest
import trimesh
from PIL import Image

import bareface
from bareface.cleaning.survey import Survey
from bareface.cleaning.template import PART, template_of
from bareface.cleaning.views import Matter
from bareface.geometry.crossing import crossing
from bareface.geometry.raster import render_depth
from bareface.geometry.rigid import turn
from bareface.geometry.surface import Closest, compact, length, ramp, unit
from bareface.geometry.topology import boundary, components, cycles, edges_of, once_each, touching
from bareface.model.file import load_model, save_parts
from bareface.output.turnaround import LEFT
from bareface.simulate.scanned.scene import LabelledMesh, dress
from bareface.simulate.simulator import Part

pytest.importorskip("skimage", reason="fusing a scan needs scikit-image")


@cache
def scene(seed, occluder=None, **own):
    return dress(bareface.load_simulator().person(seed), seed, [occluder] * bool(occluder), **own)


@cache
def fused(seed, occluder=None, uncovered=None, **own):
    dressed = scene(seed, occluder, **own)
    dressed = dressed if uncovered is None else dressed.uncovered(bald=uncovered == "bald")
    scan = dressed.fused(seed, voxel_mm=2.4, bottom_mm=-135)
    return scan._replace(vertices_mm=scan.vertices_mm.astype(float))


def without(scan, dropped):
    kept, triangles = compact(np.arange(len(dropped)), scan.triangles[~touching(scan.triangles, dropped)])
    return LabelledMesh(scan.vertices_mm[kept], triangles, scan.matter[kept])


def cleaned(scan, occluded=None, **options):
    face = bareface.analyze(bareface.Scan.from_points(scan.vertices_mm, scan.triangles), occluded=occluded)
    result = bareface.clean(face, **options)
    stays = np.isin(np.arange(len(scan.vertices_mm)), result.source_vertex)
    assert np.array_equal(result.vertices_mm[: stays.sum()], scan.vertices_mm[stays])
    return result, stays


def error_mm(result, truth):
    return Closest(truth.vertices_mm, truth.triangles)(result.vertices_mm, tries=6)[0]


def is_closed(result):
    mesh = trimesh.Trimesh(result.vertices_mm, result.triangles, process=False)
    return mesh.is_watertight and mesh.is_winding_consistent


def edge_mm(result, chosen):
    ends = result.vertices_mm[edges_of(result.triangles[chosen])]
    return np.median(length(ends[:, 0] - ends[:, 1]))


@pytest.mark.parametrize(("seed", "kind", "within_mm"), [(2, "glasses", 5), (4, "mask", 7), (6, "hat", 14)])
def test_a_fused_occluder_goes_whole_and_a_sound_patch_takes_its_place(seed, kind, within_mm):
    scan, truth = fused(seed, kind), fused(seed, kind, "bare")

    result, _ = cleaned(scan)

    error, new = error_mm(result, truth), result.restored
    assert np.percentile(error, 99.9) < within_mm < 0.7 * error_mm(scan, truth).max()
    assert is_closed(result) and not result.remaining.any()
    assert len(set(components(len(new), edges_of(result.triangles)))) == 1
    assert crossing(result.vertices_mm, result.triangles, result.patched).mean() < 1e-4
    assert edge_mm(result, result.patched) == pytest.approx(edge_mm(result, ~result.patched), rel=0.25)
    assert not result.sigma_mm[~new].any() and (error[new] < 3 * result.sigma_mm[new]).mean() > 0.8


def test_triangles_that_a_file_repeats_do_not_keep_the_cut_open():
    scan = fused(4, "mask")

    result, _ = cleaned(scan._replace(triangles=np.vstack([scan.triangles, scan.triangles[::20, ::-1]])))

    assert result.restored.sum() > 2000 and not len(boundary(once_each(result.triangles)))


def test_a_scalp_that_was_taken_for_the_hat_around_it_keeps_its_place():
    scan = fused(6, "hat", "bare")
    points = scan.vertices_mm.copy()
    below_crown = points[:, 1].max() - points[:, 1]
    points[:, 1] += 3 * ramp(below_crown, 45, 10)  # a skull that the face does not foretell
    hat = ramp(below_crown, 14, 18) * ramp(below_crown, 62, 58)
    points += 12 * hat[:, None] * unit(points - (0, 40, -105))

    result, _ = cleaned(scan._replace(vertices_mm=points), below_crown < 64)

    assert np.percentile(Closest(result.vertices_mm, result.triangles)(points[below_crown < 10])[0], 90) < 1


def test_a_persons_own_hair_beard_and_clothes_stay_and_bald_takes_only_the_hair():
    own = {"hair": "short", "beard": True, "clothes": True}
    scan = fused(8, **own)

    (same, _), (bald, stays) = cleaned(scan), cleaned(scan, bald=True)

    assert np.array_equal(same.triangles, scan.triangles) and not same.remaining.any()
    assert stays[scan.matter == Matter.HAIR].mean() < 0.05 and stays[scan.matter == Matter.OTHER].mean() > 0.95
    assert is_closed(bald) and np.median(error_mm(bald, fused(8, None, "bald", **own))[bald.restored]) < 5


def test_hair_over_the_face_is_trimmed_and_the_rest_of_it_stays():
    vertices, triangles, matter = scene(12, hair="over_face").shells()
    x, y, z = vertices.T
    hiding = (matter == Matter.HAIR) & (np.abs(x) < 40) & (y < 55) & (z > -50)

    result, stays = cleaned(LabelledMesh(vertices, triangles, matter))

    assert hiding.sum() > 50 and not stays[hiding].any()
    assert stays[(matter == Matter.HAIR) & ((z < -100) | (y > 90))].mean() > 0.99
    assert stays[matter == Matter.SKIN].mean() > 0.99 and not result.remaining.any()


def test_a_separate_occluder_goes_whole_and_the_skin_behind_it_stays(simulator):
    bust = simulator.bust(simulator.person(32), 32, ("hand_mouth",))

    _, stays = cleaned(LabelledMesh(bust.vertices_mm @ turn(100, 40, -70), bust.triangles, None))

    assert not stays[bust.is_occluder].any() and stays[~bust.is_occluder].mean() > 0.99


def test_a_mask_removes_exactly_what_it_names_and_the_head_is_put_back():
    scan = fused(6, "hat")
    named = (scan.matter == Matter.OBJECT) | (scan.vertices_mm[:, 1] > 75)

    result, stays = cleaned(scan._replace(triangles=scan.triangles[:, ::-1]), named)

    assert np.array_equal(stays, ~named) and is_closed(result)
    assert result.vertices_mm[:, 1].max() == pytest.approx(fused(6, "hat", "bare").vertices_mm[:, 1].max(), abs=12)


@pytest.mark.parametrize(
    ("gap_mm", "share", "scraps_go"), [(30, 0.8, True), (30, 1, False), (30, 0.2, False), (2, 0.8, False)]
)
def test_a_mask_leaves_no_scrap_in_the_air_and_is_otherwise_exact(gap_mm, share, scraps_go):
    head = fused(6, "hat", "bare")
    nose = head.vertices_mm[head.vertices_mm[:, 2].argmax()]
    balls = [trimesh.creation.icosphere(2, 10).apply_translation(np.add(nose, (x, 0, 10 + gap_mm))) for x in (0, 22)]
    mesh = trimesh.util.concatenate([trimesh.Trimesh(*head[:2], process=False), *balls])
    shell = np.repeat([0, 1, 2], [len(head.vertices_mm), *(len(ball.vertices) for ball in balls)])
    named = (shell == 1) & (mesh.vertices[:, 0] <= nose[0] - 9.9 + 20 * share)

    _, stays = cleaned(LabelledMesh(mesh.vertices, mesh.faces, None), named)

    assert np.array_equal(stays, shell == 0 if scraps_go else ~named)


def test_a_mask_that_names_everything_is_said_to_be_the_cause():
    scan = fused(6, "hat", "bare")

    with pytest.raises(bareface.NoFaceError, match="The mask leaves too little"):
        cleaned(scan, np.ones(len(scan.matter), bool))


def test_holes_are_filled_wherever_they_are_and_the_rim_stays_open():
    whole = fused(6, "hat", "bare")
    points = whole.vertices_mm
    nose, crown = length(points) < 24, length(points - points[points[:, 1].argmax()]) < 45
    scan = without(whole, nose | crown | (points[:, 1] < -120))

    result, stays = cleaned(scan)

    (rim,) = (loop for loop in cycles(boundary(result.triangles)) if len(loop) > 5)
    assert stays.all() and result.vertices_mm[rim, 1].max() < -110
    assert error_mm(result, whole).max() < 7 and result.vertices_mm[:, 2].max() > points[:, 2].max() - 7


def test_an_occluder_across_the_rim_leaves_no_shards_beyond_it():
    whole = fused(505, "mask")

    result, _ = cleaned(without(whole, whole.vertices_mm[:, 2] < -120))

    assert result.restored.sum() > 2000 and result.vertices_mm[:, 2].min() > -132
    assert len(set(components(len(result.restored), edges_of(result.triangles)))) == 1


def test_a_cloud_stays_a_cloud():
    scan, truth = fused(4, "mask"), fused(4, "mask", "bare")

    result, _ = cleaned(scan._replace(triangles=None))

    assert result.triangles is None and result.restored.sum() > 500
    assert np.percentile(error_mm(result, truth), 99.5) < 7


def test_the_shadow_of_a_hand_in_a_depth_frame_is_filled(simulator):
    options = {"angles_deg": (0, 0, 0), "expression": 0, "scene": False, "distance_mm": 600}
    capture = simulator.capture(simulator.person(3), 3, occluders=["hand_mouth"], **options)

    result = bareface.clean(bareface.analyze(capture.scan))

    parts = capture.parts.ravel()
    assert (parts[result.source_vertex[~result.restored]] == Part.OBJECT).sum() < 0.01 * (parts == Part.OBJECT).sum()
    behind = capture.scan.camera.unproject(capture.bare_mm)[capture.occluded & capture.central]
    assert np.percentile(Closest(result.vertices_mm, result.triangles)(behind)[0], 90) < 9


def test_shadows_are_filled_though_they_run_to_the_outline_or_part_the_chest_from_the_face(simulator):
    def open_share(seed, kind, where):
        capture = simulator.capture(simulator.person(seed), seed, occluders=[kind])
        result, scan = bareface.clean(bareface.analyze(capture.scan)), capture.scan
        return (render_depth(result.vertices_mm, result.triangles, scan.camera, scan.shape)[where(capture)] == 0).mean()

    def before_neck(capture):
        neck = capture.view_from_face.apply(np.array([[x, -105.0, -75] for x in range(-20, 21, 4)]))
        return tuple(np.rint(capture.scan.camera.project(neck)[::-1]).astype(int))

    assert open_share(9_100_002, "glasses", lambda capture: capture.occluded & capture.central) < 0.1
    assert open_share(9_100_001, "hand_mouth", before_neck) < 0.1


@pytest.mark.parametrize("ahead_mm", [280, 400, 560])
def test_a_hand_held_out_far_before_the_face_goes(simulator, ahead_mm):
    capture = simulator.capture(
        simulator.person(4), 4, occluders=["hand_mouth"], angles_deg=(0, 0, 0), distance_mm=1100
    )
    hand = (capture.parts == Part.OBJECT) & (capture.scan.depth_mm > 0)
    scan = bareface.Scan.from_depth(capture.scan.depth_mm - ahead_mm * hand, capture.scan.camera)

    result = bareface.clean(bareface.analyze(scan))

    assert hand.ravel()[result.source_vertex[~result.restored]].sum() < 0.02 * hand.sum() and not result.remaining.any()


def test_a_desk_does_not_go_with_the_hand_that_is_joined_to_it(simulator):
    capture = simulator.capture(
        simulator.person(4), 4, occluders=["hand_mouth"], angles_deg=(0, 0, 0), distance_mm=1100
    )
    hand, depth = (capture.parts == Part.OBJECT) & (capture.scan.depth_mm > 0), capture.scan.depth_mm.copy()
    depth[hand] -= 300
    rows, cols = np.nonzero(hand)
    row, col, desk = int(np.median(rows)), int(np.median(cols)), np.s_[rows.max() + 90 :]
    depth[row:, col - 8 : col + 8] = depth[desk] = np.median(depth[hand])  # an upright board, and an arm down to it

    result = bareface.clean(bareface.analyze(bareface.Scan.from_depth(depth, capture.scan.camera)))

    stays = np.isin(np.arange(depth.size), result.source_vertex).reshape(depth.shape)
    assert stays[desk].size > 20_000 and stays[desk].mean() > 0.99 and stays[hand].mean() < 0.5


def test_a_hand_beside_a_face_that_it_does_not_cover_goes_too(simulator):
    capture = simulator.capture(simulator.person(9_000_101), 9_000_101, occluders=["hand"])

    result = bareface.clean(bareface.analyze(capture.scan))

    hand = capture.parts.ravel() == Part.OBJECT
    assert capture.covered < 0.02 and hand[result.source_vertex[~result.restored]].sum() < 0.05 * hand.sum()


def test_what_is_left_is_reported_marked_and_still_written(command, tmp_path, monkeypatch):
    monkeypatch.setattr(Survey, "cutting", lambda self, *_, **__: self)
    trimesh.Trimesh(*fused(6, "hat")[:2], process=False).export(tmp_path / "a.ply")

    command("restore", tmp_path / "a.ply", "-o", tmp_path / "out", "--clean", status=1)

    report = json.loads((tmp_path / "out/a.json").read_text())
    assert report["status"] == "incomplete" and report["cleaning"]["remaining"][0]["where"] == "on top"
    vertices = trimesh.load(tmp_path / "out/a.clean.ply", process=False).metadata["_ply_raw"]["vertex"]["data"]
    assert vertices["remaining"][vertices["y"] > 120].mean() > 0.9 and "sigma" in vertices.dtype.names
    red, green, blue = np.asarray(Image.open(tmp_path / "out/a.preview.png"), float).transpose(2, 0, 1)
    assert ((np.abs(green - red * LEFT[1] / LEFT[0]) < 3) & (blue > green) & (red > 80)).sum() > 5000


def test_a_model_without_the_part_borrows_the_bundled_one(tmp_path):
    save_parts(tmp_path / "old.npz", {"space": load_model().part("space")})

    borrowed = template_of(load_model(tmp_path / "old.npz"))

    assert np.array_equal(borrowed.network.onnx, load_model().part(PART)["onnx"])
