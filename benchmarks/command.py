"""The cost of the command: its start, `restore` on a folder beside `analyze` alone, and a second worker.

python benchmarks/command.py [--people 100] [--sensor structured_light]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from os import environ
from pathlib import Path

from bareface.batch import ONE_THREAD


def seconds(*words, repeats=1):
    """The median wall time of a cold Python process."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        done = subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True)
        times.append(time.perf_counter() - started)
        if done.returncode > 1:
            raise SystemExit(done.stderr)
    return statistics.median(times)


def analyze_seconds(paths, intrinsics):
    """The mean time of `analyze` alone, with the model loaded."""
    import bareface

    times = []
    for path in [paths[0], *paths]:
        scan = bareface.read_scan(path, intrinsics=intrinsics)
        started = time.perf_counter()
        try:
            bareface.analyze(scan)
        except bareface.NoFaceError:
            continue
        times.append(time.perf_counter() - started)
    return statistics.mean(times[1:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=100, help="four scans each")
    parser.add_argument("--sensor", default="structured_light")
    args = parser.parse_args()
    environ.update(ONE_THREAD)
    command = "-m", "bareface"
    print(f"--help                   {1000 * seconds(*command, '--help', repeats=9):7.0f} ms")
    if find_spec("open3d"):
        print(f"import open3d            {1000 * seconds('-c', 'import open3d', repeats=5):7.0f} ms")
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "set")
        seconds(
            *command,
            "simulate",
            "-o",
            data,
            "--people",
            args.people,
            "--sensor",
            args.sensor,
            "--enrolments",
            0,
            "-j",
            0,
        )
        paths, intrinsics = sorted((data / "probes").iterdir()), data / "intrinsics.json"
        restore = *command, "restore", "--intrinsics", intrinsics
        cold = seconds(*restore, paths[0], "-o", Path(scratch, "one"), repeats=5)
        one, two = (seconds(*restore, data / "probes", "-o", Path(scratch, str(jobs)), "-j", jobs) for jobs in (1, 2))
        alone, each = analyze_seconds(paths, intrinsics), (one - cold) / (len(paths) - 1)
    print(f"restore, one scan, cold  {1000 * cold:7.0f} ms")
    print(f"analyze                  {1000 * alone:7.1f} ms a scan")
    print(f"restore, a folder        {1000 * each:7.1f} ms a scan, {each / alone:.2f} times analyze")
    print(f"two workers              {one / two:7.2f} times as fast on {len(paths)} scans, start included")


if __name__ == "__main__":
    main()
