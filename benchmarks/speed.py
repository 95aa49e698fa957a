"""Time every feature through every interface, beside the peers. Needs the bench extra.

    python benchmarks/speed.py [SECTION...] [--set FOLDER]...

Run it under `taskset -c 0` for one core. `--set` times `analyze` on the occluded probes of a set in the layout
of `bareface simulate`, in place of freshly simulated ones. Peak memory is what Python and NumPy allocate during
one call; for commands it is the whole process.
"""

import json
import subprocess
import sys
import tempfile
import time
import tracemalloc
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import click
import cv2
import numpy as np
import psutil
import trimesh
from peers import Peers
from pypcd4 import PointCloud
from serving import serving

import bareface
from bareface.core.rangeface import Label
from bareface.geometry.rigid import rotation
from bareface.io.read import read_scan
from bareface.output.files import face_files
from bareface.output.preview import preview
from bareface.pipeline.method import METHODS
from bareface.simulate.sets import SimulatedSet
from bareface.simulate.walks import Walk, film
from bareface.train.facespace import range_image

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from database_files import encode_abs, encode_bnt

FIRST = 8 * 10**9  # people that nothing was trained or tuned on
SIMULATOR = bareface.load_simulator()


def row(name, times, peak_mb, note=""):
    median, slow = 1000 * np.percentile(times, [50, 95])
    print(f"| {name} | {median:.1f} | {slow:.1f} | {'' if peak_mb is None else round(peak_mb)} | {note} |", flush=True)
    return median


def timed(name, function, items, judge=None, memory=True):
    """One row. `judge` words the accuracy from the results, which are None where there was no face."""

    def call(item):
        with suppress(bareface.NoFaceError):
            return function(item)

    call(items[0])
    times, results = [], []
    for item in items:
        started = time.perf_counter()
        result = call(item)
        times.append(time.perf_counter() - started)
        results.append(result if judge else None)
    peak = None
    if memory:
        tracemalloc.start()
        call(items[0])
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
    return row(name, times, peak, judge(results) if judge else "")


def process(name, *words, repeats=5, scans=1):
    times, peak = [], 0
    for _ in range(repeats):
        started = time.perf_counter()
        words_now = [str(word).replace("{}", str(time.time_ns())) for word in words]
        child = psutil.Popen([sys.executable, *words_now], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while child.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, child.memory_info().rss / 1e6)
            time.sleep(0.004)
        times.append((time.perf_counter() - started) / scans)
        if child.returncode > 1:
            raise click.ClickException(f"{name} failed")
    return row(name, times, peak)


@cache
def simulated(scratch, sensor, people=25):
    made = SimulatedSet(scratch / f"{sensor}-{people}", seed=FIRST // 10**6, sensor=sensor)
    made.finish([entry for index in range(people) for entry in made.write_person(index)], own_scans=False)
    return made.folder


def probes(folder, most=150):
    index = json.loads((folder / "truth/index.json").read_text())
    entries = [each for each in index["scans"] if each["occluder"] != "none"][:most]
    read = partial(read_scan, intrinsics=folder / "intrinsics.json", mm_per_unit=index["mm_per_unit"])
    return [read(folder / each["file"]) for each in entries], [
        np.array(list(each["landmarks"].values())) for each in entries
    ]


def found(truth):
    def judge(results):
        right = [
            each is not None and np.linalg.norm(each - true, axis=1).mean() < 12
            for each, true in zip(results, truth, strict=True)
        ]
        return f"found {np.mean(right):.2f}"

    return judge


def landmarks(scan, method="default"):
    face = bareface.analyze(scan, method=method)
    _ = face.occluded_fraction, face.quality, face.range_face, face.template
    return np.array(list(face.landmarks.values()))


def analysis(scratch, sets):
    peers = Peers(bareface.load_method().space)
    for folder in sets or [simulated(scratch, sensor) for sensor in ("laser", "structured_light")]:
        scans, truth = probes(folder)
        ours = timed(f"`analyze`, {folder.name}", landmarks, scans, found(truth))
        theirs = timed(
            f"Open3D's pose, {folder.name}",
            lambda scan: peers.open3d_pose(scan).apply(peers.space.landmarks_mm),
            scans,
            found(truth),
            memory=False,
        )
        print(f"| | | | | {theirs / ours:.1f} times as fast |")


def methods(scratch, sets):
    scans, truth = probes(simulated(scratch, "laser"), 40)
    for method in METHODS[1:]:
        timed(f"`analyze`, {method}, laser", partial(landmarks, method=method), scans, found(truth))
    space, peers, cases = bareface.load_method().space, Peers(bareface.load_method().space), []
    for seed, scan in enumerate(scans[:20]):
        person = SIMULATOR.person(FIRST + seed)
        cases.append(
            (
                range_image(person.neutral_mm, person.model.triangles),
                bareface.analyze(scan).range_face.labels == Label.OCCLUDED,
            )
        )

    def error(results):
        errors = [
            np.abs(result - z_mm)[hidden & space.region] for result, (z_mm, hidden) in zip(results, cases, strict=True)
        ]
        return f"hidden {np.concatenate(errors).mean():.1f} mm, without noise"

    timed("scikit-image's inpainting alone", lambda case: peers.skimage_restore(*case), cases, error)
    timed("NumPy's gappy solve alone", lambda case: peers.numpy_restore(*case), cases, error)


def tracking(scratch, sets):
    """`door.py cost` has the tracker's mean cost over whole streams."""
    peers, tracker = Peers(bareface.load_method().space), bareface.Tracker()
    standing = {"occluders": ["hand_mouth"], "to_mm": 800, "walk_s": 0, "stand_s": 2.6, "looking_deg": 6}
    walks = [Walk(SIMULATOR.person(FIRST + seed), seed, **standing) for seed in range(4)]
    frames = [(w, scan) for w in walks for scan in film(SIMULATOR, [w], seed=w.seed, sensor="structured_light")]
    scans = [scan for _, scan in frames]
    judge = found([np.array(list(walk.landmarks(scan.time_s).values())) for walk, scan in frames])

    def tracked(scan):
        face = tracker.update(scan).face
        return face and np.array(list(face.landmarks.values()))

    timed("`analyze`, each frame of a video", landmarks, scans, judge)
    timed("`Tracker.update`, with its `face` read", tracked, scans, judge)
    steps = [(scan, walk.view_from_face(max(scan.time_s - 1 / 15, 0))) for walk, scan in frames]
    for name, follow in ("Open3D", peers.open3d_track), ("small_gicp", peers.small_gicp_track):
        timed(
            f"{name}'s ICP from the true last pose",
            lambda step, f=follow: f(*step).apply(peers.space.landmarks_mm),
            steps,
            judge,
            memory=False,
        )


def big_mesh(splits):
    bust = SIMULATOR.bust(SIMULATOR.person(FIRST), 1, ["hand"])
    vertices, triangles = bust.vertices_mm @ rotation([1, 2, 0.5]), bust.triangles
    for _ in range(splits):
        vertices, triangles = trimesh.remesh.subdivide(vertices, triangles)
    return trimesh.Trimesh(vertices, triangles, process=False)


def files(scratch, sets):
    scan = SIMULATOR.capture(SIMULATOR.person(FIRST), 1, occluders=["hand"]).scan
    for size, scale in ("640 x 480", 1), ("3840 x 2880", 6):
        depth = cv2.resize(scan.depth_mm, None, fx=scale, fy=scale, interpolation=cv2.INTER_NEAREST)
        read = partial(read_scan, intrinsics=scan.camera.window(0, 0, scale), mm_per_unit=1.0)
        for suffix in "png", "tiff", "pgm", "npy":
            path = scratch / f"frame.{suffix}"
            np.save(path, depth) if suffix == "npy" else cv2.imwrite(str(path), depth.astype(np.uint16))
            timed(f"read {suffix}, {size}", read, [path] * 5)
        timed(f"`analyze`, {size}", bareface.analyze, [read(path)] * 5)
        faces = [bareface.analyze(read(path)) for _ in range(6)]
        timed(f"all outputs, {size}", lambda _, left=faces: face_files(left.pop()), [0] * 4)
    empty = [SIMULATOR.capture(None, FIRST + seed).scan for seed in range(30)]
    timed("`analyze`, 640 x 480, with nobody there", bareface.analyze, empty)
    timed("the preview alone", preview, [bareface.analyze(scan)] * 9)
    points = scan.points_mm()
    (scratch / "scan.bnt").write_bytes(encode_bnt(points))
    (scratch / "scan.abs").write_bytes(encode_abs(points))
    PointCloud.from_xyz_points(points[scan.depth_mm > 0]).save(scratch / "scan.pcd")
    np.savetxt(scratch / "scan.xyz", points[scan.depth_mm > 0], fmt="%.2f")
    read = partial(read_scan, mm_per_unit=1.0)
    for suffix in "bnt", "abs", "pcd", "xyz":
        timed(f"read {suffix}, 640 x 480", read, [scratch / f"scan.{suffix}"] * 3)
    for mesh in map(big_mesh, (0, 3, 4)):
        size = f"{len(mesh.vertices):,} vertices"
        for suffix in ("ply",) if len(mesh.vertices) > 10**6 else ("obj", "stl", "glb", "ply"):
            mesh.export(path := scratch / f"bust.{suffix}")
            timed(f"read {suffix}, {size}", read, [path] * 2)
        timed(f"`analyze`, any orientation, {size}", bareface.analyze, [read(path)] * 3)


def interfaces(scratch, sets):
    folder, location = simulated(scratch, "structured_light"), scratch / "people.db"
    camera = folder / "intrinsics.json"
    enrolments, paths = sorted(folder.glob("gallery/*/*.png")), sorted(folder.glob("probes/*.png"))
    read = partial(read_scan, intrinsics=camera)
    timed(
        "Python: simulate a frame",
        lambda seed: SIMULATOR.capture(SIMULATOR.person(seed), seed, occluders=["hand"]),
        range(20),
    )
    with bareface.Gallery(location) as gallery:

        def enroll(path):
            with suppress(bareface.RefusedError):
                gallery.enroll(path.parent.name, read(path))

        def first(results):
            firsts = [each.candidates[0].name if each.candidates else "" for each in results]
            return f"rank-1 {np.mean(np.array(firsts) == [path.stem[:4] for path in paths]):.2f}"

        timed("Python: read and analyze", lambda path: bareface.analyze(read(path)), paths)
        timed("Python: read and enroll", enroll, enrolments)
        timed("Python: read and identify, 25 people", lambda path: gallery.identify(read(path)), paths, first)
        timed("Python: read and verify", lambda path: gallery.verify("p000", read(path)), paths)
    with serving(location, scratch / "audit.log") as (_, client):

        def post(route, path, **fields):
            client.post(
                f"/v1/{route}",
                files={"scan": (path.name, path.read_bytes()), "intrinsics": ("camera.json", camera.read_bytes())},
                data=fields,
            ).raise_for_status()

        timed("HTTP: restore", partial(post, "restore"), paths, memory=False)
        timed("HTTP: identify", partial(post, "identify"), paths, memory=False)
        timed("HTTP: verify", partial(post, "verify", name="p000"), paths, memory=False)
        timed("HTTP: enroll", partial(post, "enroll", name="extra", force=True), enrolments[:20], memory=False)
    command, flags = ("-m", "bareface"), ("--intrinsics", camera)
    process('`python -c "import open3d"`', "-c", "import open3d")
    process("`bareface --help`", *command, "--help")
    process("`bareface restore`, one scan", *command, "restore", paths[0], "-o", scratch / "{}", *flags)
    for name, words, count in (
        ("restore", [folder / "probes", "-o", scratch / "{}"], len(paths)),
        ("enroll", [scratch / "{}.db", folder / "gallery"], len(enrolments)),
        ("identify", [location, folder / "probes"], len(paths)),
        ("verify", [location, "p000", folder / "probes"], len(paths)),
    ):
        process(
            f"`bareface {name}`, each of {count} scans, start included",
            *command,
            name,
            *words,
            *flags,
            repeats=2,
            scans=count,
        )
    process("`bareface simulate`, each of 60 scans", *command, "simulate", "-o", scratch / "{}", repeats=1, scans=60)
    process(
        "`bareface evaluate`, 150 scans, every method", *command, "evaluate", folder, "-o", scratch / "{}", repeats=1
    )


SECTIONS = {section.__name__: section for section in (analysis, tracking, methods, files, interfaces)}


@click.command(help=__doc__)
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)))
@click.option("--set", "sets", multiple=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(sections, sets):
    print("| Work | Median, ms | 95th percentile, ms | Peak, MB | Accuracy |\n|---|---:|---:|---:|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in sections or SECTIONS:
            SECTIONS[name](Path(scratch), sets)


if __name__ == "__main__":
    main()
