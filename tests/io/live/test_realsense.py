"""Through the SDK's software device and its playback; no real camera is touched."""

import gc
import itertools
import json
import threading
from contextlib import ExitStack, closing, contextmanager

import numpy as np
import pytest

from bareface import InputError, read_frames
from bareface.io.live import newest

rs = pytest.importorskip("pyrealsense2", reason="the realsense extra is not installed")
realsense = pytest.importorskip("bareface.io.live.realsense")


@contextmanager
def software_camera(frames_mm, lens, serial="123"):
    """A D405, in tenths of a millimetre, that sends `frames_mm` round and round in its default mode."""
    device = rs.software_device()
    device.register_info(rs.camera_info.serial_number, serial)
    sensor = device.add_sensor("Stereo Module")
    sensor.add_read_only_option(rs.option.depth_units, 1e-4)
    rows, cols = frames_mm[0].shape
    for uid, fps in enumerate([6, 30]):
        stated, video = rs.intrinsics(), rs.video_stream()
        stated.width, stated.height, stated.model = cols, rows, rs.distortion.brown_conrady
        stated.fx, stated.fy, stated.ppx, stated.ppy = lens.fx, lens.fy, lens.cx, lens.cy
        video.type, video.fmt, video.bpp, video.uid, video.fps = rs.stream.depth, rs.format.z16, 2, uid, fps
        video.width, video.height, video.intrinsics = cols, rows, stated
        sensor.add_video_stream(video, fps == 30)
    stopping = threading.Event()

    def send():
        for number, depth in enumerate(itertools.cycle(frames_mm)):
            if stopping.wait(0.02):
                return
            for profile in sensor.get_active_streams():
                frame = rs.software_video_frame()
                frame.pixels, frame.stride, frame.bpp = (depth * 10).astype(np.uint16), 2 * cols, 2
                frame.frame_number, frame.timestamp, frame.depth_units = number, 200.0 * number, 1e-4
                frame.domain, frame.profile = rs.timestamp_domain.hardware_clock, profile.as_video_stream_profile()
                sensor.on_video_frame(frame)

    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield device
    finally:
        stopping.set()
        sender.join()


@pytest.fixture
def plugged(monkeypatch, tmp_path):
    """The connected devices. The SDK lists no software device itself, and each one leaves a report in the home."""
    devices = []
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(realsense, "_devices", lambda: list(devices))
    yield devices
    devices.clear()
    gc.collect()


def first(source, **options):
    with closing(read_frames(source, **options)) as scans:
        return next(scans)


def test_frames_come_in_millimetres_with_the_cameras_own_lens(plugged, depth, lens):
    with software_camera([depth], lens) as device:
        plugged.append(device)

        scan, slow = first("realsense:"), first("realsense:123", stream="@6")

        assert not device.query_sensors()[0].get_active_streams()
    np.testing.assert_allclose(scan.depth_mm, depth, atol=1e-3)
    assert (scan.camera, scan.mm_per_unit, scan.time_s) == (lens, 0.1, 0)
    assert [each.assumptions["stream"].value for each in (scan, slow)] == ["64x48@30", "64x48@6"]


def test_a_camera_is_never_guessed(plugged, depth, lens):
    with pytest.raises(InputError, match="no RealSense camera is connected"):
        first("realsense:")
    with software_camera([depth], lens) as one, software_camera([depth + 50], lens, "456") as other:
        plugged += [one, other]

        for name in "realsense:", "realsense:789":
            with pytest.raises(InputError, match="Choose realsense:123 or realsense:456"):
                first(name)
        assert first("realsense:456").depth_mm.max() == pytest.approx(depth.max() + 50)


def test_an_unplugged_camera_is_waited_for_and_no_other_takes_its_place(plugged, depth, lens, monkeypatch):
    monkeypatch.setattr(newest, "_RETRY_S", 0.01)
    with ExitStack() as stack:
        with software_camera([depth * 0 + 500], lens) as device:
            plugged.append(device)
            scans = stack.enter_context(closing(read_frames("realsense:")))
            next(scans)
            plugged[:] = [stack.enter_context(software_camera([depth * 0 + 600], lens, "456"))]
        plugged.append(stack.enter_context(software_camera([depth * 0 + 700], lens)))
        monkeypatch.setattr(newest, "_SILENCE_S", 0.5)

        assert next(value for scan in scans if (value := round(scan.depth_mm.max())) not in (0, 500)) == 700


def test_what_the_sdk_records_is_read_alike_as_a_file_and_played_back(plugged, recorder, depth, lens, tmp_path):
    path = tmp_path / ("a.db3" if hasattr(rs.context, "convert_bag_to_db3") else "a.bag")
    with software_camera([depth], lens) as device:
        plugged.append(rs.recorder(str(path), device))
        with closing(read_frames("realsense:")) as scans:
            live, *_ = itertools.islice(scans, 3)
        plugged.clear()
        gc.collect()  # which finishes the file
    plugged.append(realsense._context().load_device(str(path)))

    for scan in first(path), first("realsense:"):
        assert np.array_equal(scan.depth_mm, live.depth_mm) and (scan.camera, scan.mm_per_unit) == (lens, 0.1)


def test_enroll_and_track_take_a_camera(plugged, walk, command, monkeypatch, tmp_path):
    from bareface.cli.tally import Tally

    add = Tally.add
    monkeypatch.setattr("bareface.streams.enrolling._LONGEST_S", 0.5)

    def until_matched(tally, record, describe):
        add(tally, record, describe)
        if record.get("match") or tally.outcomes.total() > 20:
            raise KeyboardInterrupt

    with software_camera(walk.frames, walk.camera) as device:
        plugged.append(device)
        enrolled = command("enroll", tmp_path / "people.db", "realsense:", "--name", "ann", "--json")
        monkeypatch.setattr(Tally, "add", until_matched)
        tracked = command("track", "realsense:123", "--gallery", tmp_path / "people.db", "--json", status=130)

        assert not device.query_sensors()[0].get_active_streams()
    assert 1 <= len(enrolled.stdout.splitlines()) <= 3
    assert "turn your head" in enrolled.stderr
    assert json.loads(tracked.stdout.splitlines()[-1])["match"] == "ann"
    assert "Only track and enroll" in command("restore", "realsense:", "-o", tmp_path, status=2).stderr
