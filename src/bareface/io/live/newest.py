"""The newest frame of a camera, for a consumer that may be slower, from a camera that may be unplugged."""

import logging
import threading
import time
from collections.abc import Callable, Generator, Iterable
from dataclasses import replace
from itertools import count
from typing import TypeAlias

import numpy as np

from bareface.core.errors import InputError
from bareface.io.frames import DepthFrame

# A generator function: it opens its camera, yields each frame, and closes the camera in a `finally`. It yields None
# whenever it has waited a moment in vain, raises if the camera is lost, and returns only if there will be no more.
FrameSource: TypeAlias = Callable[[], Iterable[DepthFrame | None]]

_SILENCE_S = 5.0  # a camera that sends nothing for this long is lost; the RealSense SDK's own patience is the same
_RETRY_S = 1.0  # between tries to open it again; a USB camera takes longer than this to appear
_BREAK_S = 1.2  # without a frame; a little longer than a tracker waits for a hidden face
_WAKE_S = 0.25  # Windows delivers Ctrl-C only between waits

_log = logging.getLogger("bareface")


def newest_frames(source: FrameSource, name: str) -> Generator[tuple[int, DepthFrame], None, None]:
    """Frames with their numbers, whose gaps are those that were dropped. Their times never go back.

    A failure before the first frame is raised. After it, the source is opened again until it works.
    Each break brings one frame without depth, so that whoever follows people need not wait to learn that they are gone.
    """
    pump = _Pump(source, name)
    pump.start()
    try:
        while (taken := pump.take()) is not None:
            yield taken
    finally:
        pump.stopping.set()
        pump.join(_SILENCE_S)


class _Pump(threading.Thread):
    """Reads the source as fast as it sends, and holds one frame."""

    def __init__(self, source: FrameSource, name: str) -> None:
        super().__init__(name=name, daemon=True)
        self.stopping = threading.Event()
        self._source = source
        self._changed = threading.Condition()
        self._held: tuple[int, DepthFrame] | None = None
        self._before_break: DepthFrame | None = None  # the latest, until a break after it has been told
        self._ended = False
        self._error: Exception | None = None
        self._numbers = count()
        self._last_s: float | None = None  # the time of the latest frame, on this machine's clock
        self._lost = False

    def take(self) -> tuple[int, DepthFrame] | None:
        since = time.monotonic()
        with self._changed:
            while self._held is None and not self._ended:
                if (last := self._before_break) and (waited_s := time.monotonic() - since) >= _BREAK_S:
                    self._before_break, time_s = None, (last.time_s or 0.0) + waited_s
                    blank = replace(last, depth=np.zeros_like(last.depth), picture=None, time_s=time_s)
                    return next(self._numbers), blank
                self._changed.wait(_WAKE_S)
            taken, self._held = self._held, None
        if self._error is not None:
            raise self._error
        return taken

    def run(self) -> None:
        try:
            while not self._tried() and not self.stopping.wait(_RETRY_S):
                pass
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify()

    def _tried(self) -> bool:
        """Read from one opening of the source, and say whether that was the last."""
        try:
            self._read()
        except Exception as error:  # each maker's SDK has errors of its own
            if self._last_s is None:
                self._error = error
                return True
            if not self._lost:
                _log.warning("%s was lost (%s); opening it again.", self.name, error)
            self._lost = True
            return False
        return True

    def _read(self) -> None:
        frames = iter(self._source())
        heard, offset_s = time.monotonic(), None
        try:
            for frame in frames:
                now = time.monotonic()
                if self.stopping.is_set():
                    return
                if frame is None:
                    if now - heard > _SILENCE_S:
                        raise InputError(f"it has sent no frame for {_SILENCE_S:g} s. Check its cable.")
                    continue
                heard, own_s, last_s = now, frame.time_s, self._last_s or 0.0
                # The camera's clock is steadier than ours, but starts anew with the camera, and may be set.
                if own_s is not None and (offset_s is None or own_s + offset_s <= last_s):
                    offset_s = max(now, last_s) - own_s
                self._last_s = max(now, last_s) if own_s is None or offset_s is None else own_s + offset_s
                self._hold(replace(frame, depth=np.array(frame.depth), time_s=self._last_s))  # SDKs reuse buffers
        finally:
            getattr(frames, "close", lambda: None)()

    def _hold(self, frame: DepthFrame) -> None:
        if self._lost:
            _log.warning("%s is back.", self.name)
            self._lost = False
        with self._changed:
            self._held, self._before_break = (next(self._numbers), frame), frame
            self._changed.notify()
