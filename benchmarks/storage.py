"""What a gallery's storage costs: opening a large one, enrolling, and rebuilding by the same model.

    python benchmarks/storage.py opening --people 1000000 [--location postgresql://...]
    python benchmarks/storage.py enrolling
    python benchmarks/storage.py rebuilding

With BAREFACE_KEY set, the galleries are encrypted. People are rendered.
"""

import multiprocessing
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import numpy as np
import psutil

import bareface
from bareface.gallery.records import analyze_measured, make_enrolment, make_probe
from bareface.simulate.sets import depth_png

SENSORS = ("laser", "structured_light", "time_of_flight", "stereo")
PEOPLE_AT_ONCE = 1024


@click.group(help=__doc__)
def main():
    pass


def open_once(location):
    """Run in a fresh process, so that the time and the memory are those of a server."""
    bareface.load_method()
    gallery, process = bareface.Gallery(location), psutil.Process()
    before, started, cpu = process.memory_info().rss, time.perf_counter(), time.process_time()
    people = len(gallery.refresh().names)
    wall_s, cpu_s = time.perf_counter() - started, time.process_time() - cpu
    return f"{people} people: {wall_s:.2f} s, {cpu_s:.2f} s of CPU, {(process.memory_info().rss - before) / 1e6:.0f} MB"


@main.command()
@click.option("--people", default=1_000_000)
@click.option("--width", default=96, help="Numbers in a search key.")
@click.option("--location", help="An empty database, in place of a temporary file.")
def opening(people, width, location):
    """The gallery holds names and search keys alone, which are all that opening reads."""
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder, bareface.Gallery(location := location or f"{folder}/g.db") as gallery:
        for start in range(0, people, PEOPLE_AT_ONCE):
            keys = random.random((min(PEOPLE_AT_ONCE, people - start), width), np.float32)
            with gallery.create()._database.writing() as tables:
                tables.set_keys(tables.latest(), {at: (f"Person {at}", key) for at, key in enumerate(keys, start + 1)})
        for _ in range(3):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                print(fresh.submit(open_once, location).result())


@main.command()
@click.option("--people", default=100)
def enrolling(people):
    """Each file is read and analysed, and then read and enrolled with every check. Times are medians."""
    simulator = bareface.load_simulator()
    for sensor in SENSORS:
        spent, refused = defaultdict(list), 0
        with (
            tempfile.TemporaryDirectory() as folder,
            bareface.Gallery(f"{folder}/g.db") as gallery,
            bareface.Gallery(f"{folder}/forced.db") as forced,
        ):
            empty, file = gallery.create().path.stat().st_size, Path(folder, "frame.png")
            for seed in range(people):
                scan = simulator.capture(simulator.person(seed), seed, sensor=sensor).scan
                unit = 0.1 if sensor == "laser" else 1.0
                file.write_bytes(depth_png(scan.depth_mm / unit))
                works = {
                    "analyze": bareface.analyze,
                    "enroll": partial(gallery.enroll, str(seed)),
                    "force": partial(forced.enroll, str(seed), force=True),
                }
                try:
                    for name, work in list(works.items())[:: 1 if seed % 2 else -1]:
                        started = time.perf_counter(), time.process_time()
                        work(bareface.read_scan(file, intrinsics=scan.camera, mm_per_unit=unit))
                        spent[name].append((time.perf_counter() - started[0], time.process_time() - started[1]))
                except (bareface.NoFaceError, bareface.RefusedError):
                    refused += 1
            each_kb = (gallery.path.stat().st_size - empty) / len(gallery.names()) / 1000
        analyze, enroll, force = (1000 * np.median(spent[name], axis=0) for name in works)
        print(
            f"{sensor}: {enroll[1]:.1f} ms of CPU against {analyze[1]:.1f}, {enroll[1] / analyze[1]:.2f} times "
            f"({enroll[0] / analyze[0]:.2f} by the clock, {force[1] / analyze[1]:.2f} without the search); "
            f"{each_kb:.0f} kB a scan; {refused} refused"
        )


@main.command()
@click.option("--people", default=40, help="For each kind of scan.")
def rebuilding(people):
    """How far a genuine score moves when its template is made again from the stored face."""
    simulator, method = bareface.load_simulator(), bareface.load_method()
    for kind in *SENSORS, "mirrored", "cloud", "mesh":
        moves = []
        with tempfile.TemporaryDirectory() as folder, bareface.Gallery(f"{folder}/g.db") as gallery:
            for seed in range(people):
                person, cover = simulator.person(seed), [(), (), ["mask"], ["hand"]][seed % 4]
                settings = {"sensor": kind if kind in SENSORS else SENSORS[seed // 4 % 4], "picture": seed % 3 == 0}
                scan = simulator.capture(person, seed, occluders=cover, **settings).scan
                if kind == "mirrored":
                    camera = replace(scan.camera, cx=scan.shape[1] - 1 - scan.camera.cx)
                    scan = bareface.Scan.from_depth(scan.depth_mm[:, ::-1], camera, mirrored=True)
                elif kind == "cloud":
                    scan = bareface.Scan.from_points(scan.points_mm()[scan.depth_mm > 0])
                elif kind == "mesh":
                    bust = simulator.bust(person, seed, cover)
                    scan = bareface.Scan.from_points(bust.vertices_mm, bust.triangles)
                with suppress(bareface.NoFaceError):
                    probe = make_probe(simulator.capture(person, seed + people, **settings).scan, method)
                    first = make_enrolment(scan, method)
                    again = replace(first, template=analyze_measured(first.measured, method).template)
                    names = [
                        gallery.enroll(f"{seed}-{n}", each, force=True).name for n, each in enumerate([first, again])
                    ]
                    moves.append(abs(gallery.verify(names[0], probe).score - gallery.verify(names[1], probe).score))
        print(f"{kind}: {len(moves)} scans, median {np.median(moves):.3f}, most {max(moves):.2f}")


if __name__ == "__main__":
    main()
