"""Speed and endurance of `bareface serve`, on loopback, with simulated people. Needs the dev extra.

    python benchmarks/service.py overhead | load | fairness | kills | full-disk FOLDER | sizes | batch

`--gallery postgresql://...` runs `load` or `kills` on a database that holds no gallery yet.
The exit status is 1 if a check of correctness fails; timings are only printed.
"""

import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import click
import numpy as np
from crowding import fairness
from endurance import full_disk, kills, load
from serving import COMMAND, frame, read, serving, upload

import bareface


@click.group(help=__doc__, commands=[load, fairness, kills, full_disk])
@click.pass_context
def main(ctx):
    ctx.obj = Path(ctx.with_resource(tempfile.TemporaryDirectory()))


@main.command()
@click.option("--scans", default=200)
@click.pass_obj
def overhead(scratch, scans):
    """What HTTP adds to reading and analysing a scan. Set OPENBLAS_NUM_THREADS=1, as the command does."""
    with serving(scratch / "people.db", scratch / "audit") as (_, client):
        for sensor in "laser", "structured_light":
            times = []
            for number in range(scans + 5):
                scan = frame(number % 5, 0, sensor, ("hand",))
                request = client.build_request("POST", "/v1/restore", **upload(*scan))
                request.read()
                started = time.perf_counter()
                with suppress(bareface.NoFaceError):
                    bareface.analyze(read(*scan))
                between = time.perf_counter()
                client.send(request).raise_for_status()
                times.append((between - started, time.perf_counter() - between))
            python, http = 1000 * np.array(times[5:]).T
            print(
                f"{sensor}: Python {np.median(python):.1f} ms, HTTP {np.median(http):.1f} ms, "
                f"median difference {np.median(http - python):.1f} ms"
            )


@main.command()
@click.option("--people", default=10)
@click.pass_obj
def sizes(scratch, people):
    """The bytes that one enrolment adds to a SQLite gallery."""
    for sensor in "laser", "structured_light", "time_of_flight", "stereo":
        with bareface.Gallery(scratch / sensor) as gallery:
            empty = gallery.create().path.stat().st_size
            for person in range(people):
                gallery.enroll(str(person), read(*frame(person, 0, sensor)), force=True)
            each_kb = (gallery.path.stat().st_size - empty) / people / 1000
            print(f"{sensor}: {each_kb:.0f} KB a scan on disk; a key of {gallery.refresh().keys[0].nbytes} bytes")


@main.command()
@click.option("--scans", default=1000)
@click.pass_obj
def batch(scratch, scans):
    """`bareface restore` on a folder with one worker and with two."""
    (scratch / "scans").mkdir()
    for number in range(scans):
        png, intrinsics = frame(number % 10, 0, "structured_light", ("hand",))
        (scratch / f"scans/{number}.png").write_bytes(png)
    (scratch / "camera.txt").write_text(intrinsics)
    seconds = []
    for jobs in "1", "2":
        words = ["restore", "scans", "-o", jobs, "--intrinsics", "camera.txt", "--mm-per-unit", "1", "-j", jobs]
        started = time.perf_counter()
        done = subprocess.run([*COMMAND, *words], cwd=scratch, capture_output=True, text=True)
        seconds.append(time.perf_counter() - started)
        if done.returncode > 1:
            raise click.ClickException(done.stderr[-400:])
    print(f"one worker {seconds[0]:.1f} s, two {seconds[1]:.1f} s: {seconds[0] / seconds[1]:.2f} times faster")


if __name__ == "__main__":
    main()
