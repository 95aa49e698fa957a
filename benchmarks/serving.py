"""A server on loopback, and simulated frames to send it, for the benchmarks that need one."""

import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import cache

import click
import httpx
import numpy as np

from bareface.io.read import read_scan_bytes
from bareface.output.encoding import encode_png
from bareface.simulate.loading import load_simulator

COMMAND = [sys.executable, "-m", "bareface"]


@cache
def frame(person, take, sensor="time_of_flight", cover=()):
    """A whole scene, as a depth PNG in millimetres and the text of its intrinsics."""
    simulator = load_simulator()
    settings = {"sensor": sensor, "occluders": cover, "angles_deg": (5, 0, 0), "expression": 0}
    distance_mm = None if sensor == "laser" else 650
    scan = simulator.capture(simulator.person(person), 100 * person + take, distance_mm=distance_mm, **settings).scan
    camera = scan.camera
    return encode_png(np.rint(scan.depth_mm).astype(np.uint16)), f"{camera.fx} {camera.fy} {camera.cx} {camera.cy}"


def read(png, intrinsics):
    return read_scan_bytes(png, "frame.png", intrinsics=intrinsics.encode(), mm_per_unit=1.0)


def upload(png, intrinsics, **fields):
    return {
        "files": {"scan": ("frame.png", png)},
        "data": {"intrinsics": intrinsics, "mm_per_unit": 1} | fields,
    }


@contextmanager
def serving(gallery, audit_log, *options):
    words = ["serve", gallery, "--port", "0", "--audit-log", audit_log, "--matches-per-minute", "1000000"]
    with subprocess.Popen([*COMMAND, *words, *options], stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            if not line.startswith("Serving"):
                raise click.ClickException(line)
            threading.Thread(target=process.stderr.read, daemon=True).start()
            url = re.search(r"http[^;]+", line)[0]
            limits = httpx.Limits(max_connections=None, max_keepalive_connections=None, keepalive_expiry=2)
            with httpx.Client(base_url=url, timeout=300, trust_env=False, limits=limits) as client:
                yield process, client
        finally:
            process.kill()
