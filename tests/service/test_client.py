import json
import socket
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

import bareface
from bareface.io.read import read_scan_bytes
from bareface.simulate.sets import camera_json, depth_png

client = pytest.importorskip("bareface.service.client", reason="the client extra is not installed")

TOKEN = "match-token-of-the-client"
LENS = bareface.Intrinsics(424.5, 423.25, 30.5, 22.0, (0.1, -0.05, 0.001, 0.002, 0.01))


@pytest.mark.parametrize("kind", ["whole", "tenths", "float", "mirrored", "cloud"])
@pytest.mark.parametrize("packed", [True, False])
def test_the_service_reads_the_scan_that_was_sent(kind, packed):
    depth = np.random.default_rng(0).integers(500, 900, (48, 64)).astype(np.float32)
    whole = bareface.Scan.from_depth(depth, LENS, integer_depth=True)
    scan = {
        "whole": whole,
        "tenths": replace(whole, depth_mm=depth + np.float32(0.3), mm_per_unit=0.1),
        "float": bareface.Scan.from_depth(depth + 0.37, LENS, mm_per_unit=1000.0),
        "mirrored": replace(whole, mirrored=True),
        "cloud": bareface.Scan.from_points(whole.points_mm().reshape(-1, 3)),
    }[kind]

    fields, data = client.encoded(scan, packed=packed)
    intrinsics = fields["intrinsics"] and fields["intrinsics"].encode()
    given = {"intrinsics": intrinsics, "mm_per_unit": fields["mm_per_unit"], "mirrored": fields["mirrored"]}
    read = read_scan_bytes(data, fields["source"], **given)

    np.testing.assert_allclose(read.points_mm(), scan.points_mm(), atol=1e-3)
    assert (read.mirrored, read.camera, read.integer_depth) == (scan.mirrored, scan.camera, scan.integer_depth)


@pytest.mark.parametrize(
    ("url", "told"),
    [("localhost:8000", "URL"), ("http://[", "URL"), ("http://a:b@localhost", "URL"), ("http://door.test", "clear")],
)
def test_an_address_that_is_unusable_or_unsafe_is_refused_before_any_connection(url, told):
    with pytest.raises(bareface.InputError, match=told):
        client.Client(url)


def test_the_command_is_a_door_and_with_a_camera_outlasts_a_restart(
    serving, command, videos, ann, tmp_path, monkeypatch
):
    (folder := tmp_path / "walk").mkdir()
    for number, scan in enumerate(videos.masked):
        (folder / f"{number}.png").write_bytes(depth_png(scan.depth_mm))
    (folder / "camera.json").write_bytes(camera_json(scan.camera, scan.shape, 1.0))
    monkeypatch.setattr("bareface.cli.track._RETRY_S", 0)

    with serving("--match-token", TOKEN) as (process, url):
        assert "BAREFACE_TOKEN" in command("track", folder, "--server", url, status=2).stderr
        monkeypatch.setenv("BAREFACE_TOKEN", TOKEN)
        events = list(map(json.loads, command("track", folder, "--server", url, "--json").stdout.splitlines()))
        assert "`fmr`" in command("track", folder, "--server", url, "--fmr", 0.1, status=2).stderr

        def camera(*_, **__):
            yield from videos.masked
            process.terminate()
            assert process.wait(30) == 0 and "Traceback" not in process.stderr.read()
            yield from islice(videos.masked, 2)
            with serving("--match-token", TOKEN, "--port", url.rpartition(":")[2]):
                yield from videos.masked

        monkeypatch.setattr("bareface.io.sequences.read_frames", camera)
        monkeypatch.setattr(client.Client, "reset", lambda _: [])  # the second server has gone by then
        live = command("track", "realsense:", "--server", url)

    assert [(each["event"], each["name"]) for each in events] == [("recognised", "ann"), ("gone", None)]
    assert events[0]["source"].startswith(str(folder))
    assert [line.rpartition(", ")[2] for line in live.stdout.splitlines()] == [
        "recognised ann",
        "gone",
        "recognised ann",
    ]
    assert live.stderr.count("Trying again") == live.stderr.count("is back") == 1


def test_a_door_waits_for_a_service_that_starts_after_it_but_files_do_not(
    serving, command, videos, ann, tmp_path, monkeypatch
):
    monkeypatch.setattr("bareface.cli.track._RETRY_S", 0)
    monkeypatch.setattr(client.Client, "reset", lambda _: [])  # the server has gone by then
    (tmp_path / "a.png").write_bytes(depth_png(videos.masked[0].depth_mm))
    with socket.socket() as held:  # bound but not listening, so that nobody else has the port
        held.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{(port := held.getsockname()[1])}"

        def camera(*_, **__):
            yield from islice(videos.masked, 2)
            held.close()
            with serving("--port", str(port)):
                yield from videos.masked

        assert "cannot be reached" in command("track", tmp_path / "a.png", "--server", url, status=2).stderr
        monkeypatch.setattr("bareface.io.sequences.read_frames", camera)
        live = command("track", "realsense:", "--server", url)

    assert live.stdout.endswith("recognised ann\n") and live.stderr.count("Trying again") == 1
