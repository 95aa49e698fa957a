"""Sources are driven by semaphores, so that no test hangs on the machine's speed."""

import itertools
import threading

import numpy as np
import pytest

from bareface import DepthFrame, InputError, Tracker, read_frames
from bareface.io.live import newest


@pytest.fixture
def frame(depth, lens, monkeypatch):
    monkeypatch.setattr(newest, "_RETRY_S", 0.001)
    monkeypatch.setattr(newest, "_BREAK_S", 600)
    return lambda value, time_s=None: DepthFrame("test", np.full_like(depth, value), lens, mm_per_unit=1, time_s=time_s)


def test_a_slow_consumer_gets_the_newest_frame(frame):
    taken, sent = threading.Event(), threading.Event()

    def fast():
        reused = frame(500, 20.0)
        yield reused
        assert taken.wait(30)
        for number in range(1, 50):
            reused.depth[:] = 500 + number
            yield DepthFrame(**vars(reused) | {"time_s": 20 + number / 30})
        reused.depth[:] = 0
        sent.set()

    scans = read_frames(fast)
    first = next(scans)
    taken.set()
    assert sent.wait(30)
    (last,) = scans

    assert (first.depth_mm.max(), first.time_s) == (500, 0)
    assert (last.depth_mm.min(), last.time_s) == (549, pytest.approx(49 / 30, abs=1e-5))
    assert last.source.endswith("000049")


@pytest.mark.parametrize("loss", ["an error", "silence"])
def test_a_lost_camera_is_reopened_and_time_goes_on(frame, monkeypatch, caplog, loss):
    monkeypatch.setattr(newest, "_SILENCE_S", 0.05)
    openings, closed, taken = itertools.count(), [], threading.Semaphore(0)

    def flaky():
        opening = next(openings)
        if opening in (1, 2):
            raise RuntimeError("not plugged in")
        try:
            yield frame(500 + opening, 1000.0 - opening)
            assert taken.acquire(timeout=30)
            if opening == 0:
                yield from itertools.repeat(None) if loss == "silence" else ()
                raise RuntimeError("unplugged")
        finally:
            closed.append(opening)

    scans = [(taken.release(), scan)[1] for scan in read_frames(flaky)]

    assert [scan.depth_mm.max() for scan in scans] == [500, 503] and closed == [0, 3]
    assert 0 < scans[1].time_s < 30
    assert [message.split()[1:3] for message in caplog.messages] == [["was", "lost"], ["is", "back."]]


@pytest.mark.parametrize("loss", ["an error", "silence", "a call that hangs"])
def test_whoever_stood_before_a_lost_camera_has_gone_before_it_is_back(walk, loss):
    has_come, has_gone, openings = threading.Event(), threading.Event(), itertools.count()

    def camera():
        if next(openings) == 0:
            yield DepthFrame("test", walk.frames[0], walk.camera, mm_per_unit=1)
            assert has_come.wait(30)
            while loss != "an error" and not has_gone.wait(0.01):
                yield from [None] * (loss == "silence")
        if not has_gone.is_set():
            raise RuntimeError("unplugged")

    give_up = threading.Timer(30, has_gone.set)
    give_up.start()
    steps = []
    for tracked in Tracker().track(read_frames(camera)):
        steps.append((tracked.face is not None, [each.event for each in tracked.events]))
        (has_gone if tracked.events else has_come).set()
    give_up.cancel()

    assert steps == [(True, []), (False, ["gone"])]


def test_a_camera_that_never_worked_is_an_error(frame, monkeypatch):
    monkeypatch.setattr(newest, "_SILENCE_S", 0.01)

    with pytest.raises(ZeroDivisionError):
        next(read_frames(lambda: (frame(1 // 0) for _ in "x")))
    with pytest.raises(InputError, match="has sent no frame"):
        next(read_frames(lambda: itertools.repeat(None)))


def test_leaving_the_loop_closes_the_camera(frame):
    closed = []

    def endless():
        try:
            yield frame(500)
            yield from itertools.repeat(None)
        finally:
            closed.append(threading.current_thread())

    for _ in read_frames(endless):
        break

    assert len(closed) == 1 and not closed[0].is_alive()
