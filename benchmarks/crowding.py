"""What one token can do to a service, for `service.py fairness`. Each load runs in a process of its own."""

import io
import multiprocessing
import socket
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import click
import httpx
import numpy as np
import trimesh
from serving import frame, read, serving, upload

import bareface
from bareface.core.rangeface import grid_triangles

TRICKLE = None  # in place of a file: uploads that never end


def _npz(points):
    np.savez_compressed(file := io.BytesIO(), points=points)
    return "cloud.npz", file.getvalue()


def _ply(vertices, triangles):
    return "mesh.ply", trimesh.Trimesh(vertices, triangles, process=False).export(file_type="ply")


def loads(frame):
    """By name: the file that is sent again and again, and by how many clients at once."""
    simulator, random = bareface.load_simulator(), np.random.default_rng(0)
    points = simulator.capture(simulator.person(9), 9, sensor="laser").scan.points_mm()[::3, ::3]
    stray = np.vstack([np.nan_to_num(points.reshape(-1, 3), nan=0), [1e5, 0, 0]])
    tiles = random.uniform(-100, 100, (1000, 3)).astype(np.float32)
    return {
        "a stray vertex 100 m away": (_ply(stray, grid_triangles(np.isfinite(points[..., 2]))), 4),
        "100,000 overlapping triangles": (_ply(tiles, random.integers(0, 1000, (100_000, 3))), 4),
        "an NPZ of 30 million points": (_npz(np.tile(tiles, (30_000, 1))), 4),
        "an NPZ just within the limit": (_npz(np.tile(tiles, (5_900, 1))), 4),
        "uploads of 60 MB": (("noise.png", random.bytes(60_000_000)), 4),
        "34 uploads that trickle": (TRICKLE, 34),
        "good frames from 40 clients": (("frame.png", frame), 40),
    }


@contextmanager
def crowding(url, token, file, clients, fields):
    """Keeps the load on during the block. Gives a Counter, which afterwards holds the status codes that it got."""
    context = multiprocessing.get_context("spawn")
    started, stop, results, codes = context.Event(), context.Event(), context.SimpleQueue(), Counter()
    process = context.Process(target=_crowd, args=(url, token, file, clients, fields, started, stop, results))
    process.start()
    started.wait()
    time.sleep(1)
    try:
        yield codes
    finally:
        stop.set()
        codes.update(results.get())
        process.join()


def _crowd(url, token, file, clients, fields, started, stop, results):
    """Requests are encoded once and sent on bare sockets, so that the load's own side takes little of the machine."""
    request = httpx.Request("POST", f"{url}/v1/identify", files={"scan": file or ("a.png", bytes(10**6))}, data=fields)
    headers = {**request.headers, "authorization": f"Bearer {token}"}
    head = "".join(
        ["POST /v1/identify HTTP/1.1\r\n", *(f"{key}: {value}\r\n" for key, value in headers.items()), "\r\n"]
    )
    body, codes = request.read(), []

    def send():
        while not stop.is_set():
            with socket.create_connection((request.url.host, request.url.port)) as connection, suppress(OSError):
                connection.sendall(head.encode() + (body[:200] if file is TRICKLE else b""))
                codes.append(_trickle(connection, stop) if file is TRICKLE else _whole(connection, body))
            if codes[-1:] == ["503"]:
                stop.wait(0.1)

    with ThreadPoolExecutor(clients) as pool:
        for _ in range(clients):
            pool.submit(send)
        started.set()
    results.put(Counter(filter(None, codes)))


def _whole(connection, body):
    connection.sendall(body)
    return connection.recv(4096)[9:12].decode()


def _trickle(connection, stop):
    connection.settimeout(0.5)
    while not stop.is_set():
        connection.sendall(b"0")
        with suppress(TimeoutError):
            return connection.recv(4096)[9:12].decode()


@click.command()
@click.option("--requests", default=200, help="From the door, under each load and as many beside it without.")
@click.option("--scan", "scans", multiple=True, type=Path, help="Make a load of this file, in place of the usual ones.")
@click.pass_obj
def fairness(scratch, requests, scans):
    """How long one door waits for `identify` while another token does its worst."""
    hog, door, (png, intrinsics), wrong = "h" * 16, "d" * 16, frame(1, 1), 0
    with bareface.Gallery(scratch / "people.db") as gallery:
        gallery.enroll("ann", read(*frame(1, 0)))
    with serving(scratch / "people.db", scratch / "audit", "--match-token", hog, "--match-token", door) as (_, client):
        asked = upload(png, intrinsics)
        request = client.build_request("POST", "/v1/identify", **asked, headers={"authorization": f"Bearer {door}"})

        def waits_ms(count):
            nonlocal wrong
            for _ in range(count):
                time.sleep(0.05)
                started = time.perf_counter()
                wrong += client.send(request).json().get("match") != "ann"
                yield 1000 * (time.perf_counter() - started)

        for name, load in ({str(p): ((p.name, p.read_bytes()), 4) for p in scans} or loads(png)).items():
            usual = list(waits_ms(requests // 2))
            fields = asked["data"] if load[0] and load[0][1] is png else {}
            with crowding(str(client.base_url), hog, *load, fields) as codes:
                crowded, health = list(waits_ms(requests)), client.get("/healthz").status_code
            usual, crowded = np.percentile([usual + list(waits_ms(requests - len(usual))), crowded], 95, axis=1)
            print(f"{name}: 95th percentile {crowded:.0f} ms, {crowded / usual:.1f} times the usual {usual:.0f} ms")
            print(f"    /healthz {health}; the load got {dict(codes)}", flush=True)
    print(f"The door got {wrong} wrong answers or errors.")
    sys.exit(bool(wrong))
