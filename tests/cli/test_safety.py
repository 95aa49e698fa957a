"""What `restore` may and may not replace."""

import json
import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import trimesh
from click.testing import CliRunner

from bareface.cli import app
from bareface.output.provenance import report_bytes


def reports(desk, folder):
    return {name for name in desk.tree(folder) if name.endswith(".json")}


def test_equal_names_do_not_clash(desk):
    desk.put("a/x.png"), desk.put("b/x.png"), desk.put("b/x.npy")

    desk.run("restore", "a/x.png", "b", "b/x.png", "-o", "out")

    assert reports(desk, "out") == {"a/x.json", "b/x.png.json", "b/x.npy.json"}


@pytest.mark.parametrize("out", ["in", "in/results"])
@pytest.mark.parametrize("flags", [[], ["--clean", "--normalised"]])
def test_results_in_the_input_folder_are_not_scans_next_time(desk, out, flags):
    desk.put("in/a.png"), desk.put("in/b.npy")
    inputs = desk.tree()

    desk.run("restore", "in", "-o", out, *flags)
    once = desk.tree()
    done = desk.run("restore", "in", "-o", out, *flags)

    assert inputs.items() < once.items() and desk.tree() == once
    assert done.stderr.startswith("2 scans: 2 ok")


@pytest.mark.parametrize("out", ["in", "in/results"])
def test_restored_surface_is_not_enrolled_with_its_scans(desk, out):
    desk.put("in/a.png"), desk.put("in/b.npy")
    desk.run("restore", "in", "-o", out, "--clean", "--normalised")

    done = desk.run("enroll", "g.db", "in", "--name", "ann", "--json")

    assert [Path(json.loads(line)["source"]).name for line in done.stdout.splitlines()] == ["a.png", "b.npy"]


def test_a_folder_of_results_alone_is_read(desk):
    desk.run("restore", desk.put("in/a.png"), "-o", "out")

    done = desk.run("info", "in", "out", "--intrinsics", "in/camera.json")

    assert done.stderr.startswith("3 scans: 3 ok")


def test_landmarks_come_from_the_scans_own_report_and_not_a_namesakes(desk, covered):
    desk.put("ann/1.png"), desk.put("bo/1.png", np.roll(covered.scan.depth_mm, 40, axis=1))
    for name in "ann", "bo":
        desk.run("restore", f"{name}/1.png", "-o", "out")

    for name, own in ("ann", "1.json"), ("bo", "1.png.json"):
        report = json.loads(desk.run("info", f"{name}/1.png", "--landmarks", "out", "--json").stdout)
        assert report["assumptions"]["landmarks"]["origin"].endswith(own)


@pytest.mark.parametrize("theirs", ["a.json", "a.ply", "a.mask.png", "a.depth.npy"])
def test_other_files_are_never_replaced(desk, theirs):
    Path("out").mkdir()
    Path("out", theirs).write_text("mine")

    desk.run("restore", desk.put("a.png"), "-o", "out")

    assert Path("out", theirs).read_text() == "mine" and desk.report("out/a.png.json")["status"] == "ok"


def test_an_output_used_as_an_input_is_kept(desk):
    desk.run("restore", desk.put("a.png"), "-o", "out")
    before = desk.tree("out")

    desk.run("restore", "a.png", "-o", "out", "--mask", "out/a.mask.png")

    assert before.items() < desk.tree("out").items()


def test_a_failure_never_replaces_a_success(desk):
    desk.run("restore", desk.put("a.npy"), "-o", "out", "--normalised")
    before = desk.tree("out")
    Path("notes.txt").write_text("not a camera")

    unreadable = desk.run("restore", "a.npy", "-o", "out", "--intrinsics", "notes.txt", status=2)
    faceless = desk.run("restore", desk.put("a.npy", desk.wall), "-o", "out", "--json", status=1)

    assert desk.tree("out") == before and json.loads(faceless.stdout)["status"] == "no_face"
    assert "1 with the results of an earlier run left in place" in unreadable.stderr


def test_a_success_replaces_a_failure(desk):
    desk.run("restore", desk.put("a.png", desk.wall), "-o", "out", status=1)

    desk.run("restore", desk.put("a.png"), "-o", "out")

    assert reports(desk, "out") == {"a.json"} and desk.report("out/a.json")["status"] == "ok"


def test_another_scan_of_the_same_name_gets_its_own_outputs_and_keeps_them(desk, covered, monkeypatch, tmp_path):
    desk.put("ann/1.png"), desk.put("bo/1.png", covered.scan.depth_mm[:, ::-1])

    def restore(person):
        monkeypatch.chdir(tmp_path / person)
        return desk.run("restore", "1.png", "-o", "../out").stderr

    restore("ann")
    anns = desk.tree("out")
    assert "1 under another name" in restore("bo")
    both = desk.tree("out")
    restore("bo"), restore("ann")

    assert anns.items() < both.items() and desk.tree("out") == both
    assert reports(desk, "out") == {"1.json", "1.png.json"}


def test_a_scan_that_was_moved_still_owns_its_outputs(desk):
    desk.run("restore", desk.put("in/a.png"), "-o", "out")
    Path("in").rename("moved")

    desk.run("restore", "moved", "-o", "out")

    assert reports(desk, "out") == {"a.json"} and desk.report("out/a.json")["source"] == str(Path("moved/a.png"))


def edit(name):
    """One byte, in place: the file keeps its size and its mark."""
    data = bytearray(Path(name).read_bytes())
    at = data.index(b"nose_tip") + 13 if name.endswith(".json") else -20
    data[at] = ord("7") if data[at] != ord("7") else ord("8")
    Path(name).write_bytes(data)


@pytest.mark.parametrize("name", ["a.json", "a.ply", "a.depth.npy", "a.normalised.png"])
def test_an_edited_output_is_neither_replaced_nor_removed(desk, name):
    desk.run("restore", desk.put("a.npy"), "-o", "out", "--normalised")
    edit(f"out/{name}")
    before = desk.tree("out")

    desk.run("restore", "a.npy", "-o", "out"), desk.run("restore", "a.npy", "-o", "out", "--neutral")

    assert before.items() < desk.tree("out").items() and reports(desk, "out") == {"a.json", "a.npy.json"}


def test_resume_takes_a_scan_with_an_edited_mesh_for_done(desk):
    desk.run("restore", desk.put("a.png").name, "-o", "out")
    edit("out/a.ply")
    before = desk.tree("out")

    assert "1 done earlier" in desk.run("restore", "a.png", "-o", "out", "--resume").stderr
    assert desk.tree("out") == before


@pytest.mark.parametrize("given", ["out", "out/a.json"])
def test_landmarks_that_are_given_back_are_kept_and_read_again(desk, given):
    desk.run("restore", desk.put("a.png"), "-o", "out")
    command = "restore", "a.png", "-o", "out", "--landmarks", given, "--resume", "--json"
    before = desk.tree("out")

    first = json.loads(desk.run(*command).stdout)
    assert before.items() < desk.tree("out").items()
    corrected = desk.report("out/a.json")
    corrected["landmarks"]["nose_tip"][0] += 2
    Path("out/a.json").write_text(json.dumps(corrected))
    second = json.loads(desk.run(*command).stdout)

    assert second["fingerprint"] != first["fingerprint"] and second["files"] == first["files"]
    assert desk.report("out/a.json") == corrected


@pytest.mark.parametrize("change", ["nothing", "times", "camera.json", "a new sidecar", "picture", "mask"])
def test_resume_notices_any_change_to_what_is_read(desk, covered, change):
    desk.put("in/a.png")
    for folder, level in ("pictures", 90), ("masks", 0):
        Path(folder).mkdir()
        cv2.imwrite(f"{folder}/a.png", np.full(covered.scan.shape, level, np.uint8))
    command = "restore", "in", "-o", "out", "--color", "pictures", "--mask", "masks", "--resume"
    desk.run(*command)
    other = json.dumps(desk.report("in/camera.json") | {"depth_scale": 10_100})

    if change == "times":
        shutil.copytree("in", "copy", copy_function=shutil.copyfile)
        shutil.rmtree("in"), Path("copy").rename("in")
    elif change in ("camera.json", "a new sidecar"):
        Path("in", "a.json" if change == "a new sidecar" else change).write_text(other)
    elif change != "nothing":
        cv2.imwrite(f"{change}s/a.png", covered.occluded * np.uint8(255))

    assert ("done earlier" in desk.run(*command).stderr) == (change in ("nothing", "times"))
    assert reports(desk, "out") == {"a.json"}


def test_resume_notices_the_texture_of_a_cleaned_mesh(desk, simulator):
    bust = simulator.bust(simulator.person(11), 1)
    lines = ["mtllib a.mtl", "usemtl skin", *(f"v {x} {y} {z}\nvt 0.5 0.5" for x, y, z in bust.vertices_mm)]
    Path("a.obj").write_text("\n".join(lines + [f"f {a}/{a} {b}/{b} {c}/{c}" for a, b, c in bust.triangles + 1]))
    Path("a.mtl").write_text("newmtl skin\nmap_Kd skin.png\n")

    def resumed(level):
        if level is not None:
            cv2.imwrite("skin.png", np.full((8, 8, 3), level, np.uint8))
        words = ["restore", "a.obj", "-o", "out", "--clean", "--mm-per-unit", "1", "--resume"]
        return "done earlier" in CliRunner().invoke(app, words).stderr

    assert [resumed(level) for level in (None, 90, 90, 200)] == [False, False, True, False]


@pytest.mark.parametrize(
    ("options", "changed"), [([], "POSITION"), ([], "indices"), (["--clean", "--mask", "none.npy"], "COLOR_0")]
)
def test_resume_notices_the_buffers_of_a_gltf(desk, simulator, options, changed):
    bust = simulator.bust(simulator.person(11), 1)
    colours = np.full((len(bust.vertices_mm), 4), 200, np.uint8)
    mesh = trimesh.Trimesh(bust.vertices_mm, bust.triangles, vertex_colors=colours, process=False)
    for name, data in trimesh.exchange.gltf.export_gltf(mesh, merge_buffers=False).items():
        Path(name).write_bytes(data)
    np.save("none.npy", np.zeros(len(colours), bool))
    document = desk.report("model.gltf")
    [primitive] = document["meshes"][0]["primitives"]
    view = document["accessors"][(primitive | primitive["attributes"])[changed]]["bufferView"]
    buffer = Path(document["buffers"][document["bufferViews"][view]["buffer"]]["uri"])

    def resumed():
        words = ["restore", "model.gltf", "-o", "out", "--mm-per-unit", "1", "--resume", *options]
        return "done earlier" in desk.run(*words).stderr

    assert [resumed(), resumed()] == [False, True]
    buffer.write_bytes(bytes([(data := buffer.read_bytes())[0] ^ 1]) + data[1:])
    assert [resumed(), resumed()] == [False, True]


@pytest.mark.parametrize("case", ["untouched", "edited file", "edited report", "another scan", "failure"])
def test_outputs_of_the_first_release_are_replaced_only_if_they_are_own_and_unedited(desk, case):
    desk.run("restore", desk.put("a.png"), "-o", "out")
    report = {key: value for key, value in desk.report("out/a.json").items() if key != "checksums"}
    Path("out/a.json").write_bytes(report_bytes(report))
    for path in Path("out").iterdir():
        later = (case, path.name) in [("edited file", "a.ply"), ("edited report", "a.json")]
        os.utime(path, (1000 + 60 * later,) * 2)
    before = desk.tree("out")
    scan = desk.put("other/a.png") if case == "another scan" else desk.put("a.png", *[desk.wall] * (case == "failure"))

    desk.run("restore", scan, "-o", "out", status=int(case == "failure"))

    assert (before.items() <= desk.tree("out").items()) == (case != "untouched")
    assert len(reports(desk, "out")) == 1 + (case not in ("untouched", "failure"))


def test_files_whose_report_is_gone_are_kept_unless_they_come_out_the_same(desk):
    desk.run("restore", desk.put("a.png"), "-o", "out")
    Path("out/a.json").unlink()
    edit("out/a.ply")
    before = desk.tree("out")

    desk.run("restore", "a.png", "-o", "out")

    assert before.items() < desk.tree("out").items() and reports(desk, "out") == {"a.png.json"}


def test_the_results_of_a_scan_that_is_gone_are_kept(desk):
    desk.run("restore", desk.put("a.png"), "-o", "out")
    before = desk.tree("out")
    Path("a.png").unlink()

    desk.run("restore", "a.png", "-o", "out", status=2)

    assert desk.tree("out") == before


def test_resume_redoes_only_what_is_missing_or_changed(desk):
    for name in "abcd":
        desk.put(f"in/{name}.png")
    desk.run("restore", "in", "-o", "out")
    whole = desk.tree("out")
    Path("out/a.json").unlink()
    Path("out/b.ply").unlink()
    os.utime("out/d.ply", (1, 1))

    done = desk.run("restore", "in", "-o", "out", "--resume", "--json")

    assert "2 done earlier" in done.stderr and len(done.stdout.splitlines()) == 4
    assert desk.tree("out") == whole and Path("out/d.ply").stat().st_mtime == 1
    desk.put("in/c.png", desk.wall)
    assert "3 done earlier" in desk.run("restore", "in", "-o", "out", "--resume", status=1).stderr
    assert "done earlier" not in desk.run("restore", "in", "-o", "out", "--resume", "--neutral", status=1).stderr


@pytest.mark.parametrize("moves", range(5))
@pytest.mark.parametrize("earlier", [False, True])
def test_an_interruption_at_any_file_is_resumed(desk, monkeypatch, moves, earlier):
    desk.run("restore", desk.put("in/a.npy").parent.name, "-o", "whole")
    inputs = desk.tree("in")
    if earlier:
        desk.run("restore", "in", "-o", "in", "--neutral", "--normalised")
    move, count = Path.replace, iter(range(9))

    def interrupted(*paths):
        if next(count) == moves:
            raise KeyboardInterrupt
        move(*paths)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", interrupted)
        desk.run("restore", "in", "-o", "in", status=130)
    desk.run("restore", "in", "-o", "in", "--resume")

    assert desk.tree("in") == inputs | desk.tree("whole")
