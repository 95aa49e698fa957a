"""The frames of a recording, a camera or a folder, one `Scan` at a time."""

import os
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from bareface.core.camera import Camera
from bareface.core.errors import InputError
from bareface.core.scan import Scan
from bareface.io.companions.attach import add_companions, wants_own
from bareface.io.folders import Listing, ScanFile, companion, find_scans
from bareface.io.frames import DepthFrame, scan_of_frame
from bareface.io.live.newest import FrameSource, newest_frames
from bareface.io.options import ScanOptions
from bareface.io.read import read_scan, settle_unit
from bareface.io.recordings.table import Decoder, decoders, frame_path, is_recording
from bareface.io.source import File, PathLike, naming, needing, stem_of

DEFAULT_FPS, LEAST_FPS, MOST_FPS = 15.0, 0.01, 1000.0
_REALSENSE = "realsense:"
_BETWEEN_RECORDINGS_S = 60.0  # longer than any approach, so that nothing is carried from one into the next

Landmarks = File | Mapping[str, Any] | None
Color = File | bool | None


def read_frames(
    source: PathLike | Sequence[PathLike] | Listing | FrameSource,
    *,
    fps: float = DEFAULT_FPS,
    on_error: Callable[[str, InputError], None] | None = None,
    intrinsics: Camera | File | None = None,
    camera: str | None = None,
    mm_per_unit: float | None = None,
    mirrored: bool | None = None,
    encoding: str | None = None,
    stream: str | None = None,
    landmarks: Landmarks = None,
    color: Color = None,
    mm_per_pixel: float | None = None,
) -> Generator[Scan, None, None]:
    """The scans of a recording, of a folder of frames, of a list of these, of `realsense:`, or of a source of your own.

    Each has its `time_s`, counted from the first. Files, which have no time, are taken at `fps` in the natural order of
    their names. A camera's frames are dropped while you are busy, and it is reopened if it is unplugged; a break of
    over a second gives one scan without depth. Close the generator to release the camera. If nothing states the unit,
    the first face settles it for the rest.

    What cannot be read raises `InputError`, unless there is `on_error`, which is given its name and the error.
    The other keywords are those of `read_scan`.
    """
    step_s = frame_step_s(fps)
    options = ScanOptions(
        intrinsics=intrinsics,
        camera=camera,
        mm_per_unit=mm_per_unit,
        mm_per_pixel=mm_per_pixel,
        mirrored=mirrored,
        encoding=encoding,
        stream=stream,
    )
    if callable(source):
        named = Path(getattr(source, "__name__", "camera"))
        files = _frames(ScanFile(named, named), _live(source, str(named)), options)
    else:
        if not isinstance(source, Listing):
            paths = [source] if isinstance(source, str | os.PathLike) else source
            source = find_scans(paths, range_images=mm_per_pixel is not None).required(paths)
        files = expanded(source.scans, options, color)
    return _timed(files, lambda file: read_listed(file, options, landmarks, color), step_s, on_error)


def frame_step_s(fps: float) -> float:
    if not LEAST_FPS <= fps <= MOST_FPS:
        remedy = f"give --fps from {LEAST_FPS:g} to {MOST_FPS:g}"
        raise InputError(f"{fps} frames a second are not possible", remedy=remedy)
    return 1 / fps


def is_camera(path: Path) -> bool:
    return str(path).startswith(_REALSENSE)


def expanded(files: Iterable[ScanFile], options: ScanOptions, color: Color) -> Generator[ScanFile, None, None]:
    """`files`, with each recording or camera replaced by its frames, as if it were a folder of them.

    A frame holds its scan or its error. An error of the whole recording comes under the recording's own name.
    """
    for file in files:
        if is_camera(file.path):
            yield from _frames(file, _realsense(file.path, options.stream), options)
        elif is_recording(file.path):
            yield from _frames(file, _recorded(file.path, options.stream, wants_own(color)), options)
        else:
            yield file


def read_listed(file: ScanFile, options: ScanOptions, landmarks: Landmarks, color: Color) -> Scan:
    """The scan of a listed file or frame, with its companions. A file's unit is left open if nothing states it."""
    if isinstance(file.frame, InputError):
        raise file.frame
    landmarks, color = companion(landmarks, file, "landmarks"), companion(color, file, "color")
    if file.frame is None:
        return read_scan(file.path, **vars(options), landmarks=landmarks, color=color, find_unit=False)
    return add_companions(file.frame, landmarks, color)


def _recorded(path: Path, stream: str | None, pictures: bool) -> Generator[tuple[int, Decoder], None, None]:
    yield from enumerate(decoders(path, stream, pictures))


def _live(source: FrameSource, name: str) -> Generator[tuple[int, Decoder], None, None]:
    with closing(newest_frames(source, name)) as frames:
        for number, frame in frames:
            yield number, lambda frame=frame: frame  # type: ignore[misc]


def _realsense(path: Path, mode: str | None) -> Generator[tuple[int, Decoder], None, None]:
    with needing("realsense"):
        from bareface.io.live.realsense import RealSense
    yield from _live(RealSense(str(path).removeprefix(_REALSENSE), mode), str(path))


def _frames(
    whole: ScanFile, numbered: Generator[tuple[int, Decoder], None, None], options: ScanOptions
) -> Generator[ScanFile, None, None]:
    folder = whole.relative if whole.path.is_dir() else whole.relative.with_name(stem_of(whole.relative))
    units, start_s, worked = _Units(), None, False
    try:
        with closing(numbered):
            for number, decode in numbered:
                file = ScanFile(path := frame_path(whole.path, number), folder / path.name, recording=whole)
                frame: DepthFrame | None = None
                try:
                    with naming(path):
                        frame = decode()
                    start_s = frame.time_s if start_s is None else start_s
                    if frame.time_s is not None and start_s is not None:
                        frame = replace(frame, time_s=frame.time_s - start_s)
                    scan = scan_of_frame(frame, options, str(path if worked else whole.path), whole.path)
                    worked = True
                    yield file._replace(frame=units.settled(replace(scan, source=str(path))))
                except InputError as error:
                    if frame is not None and not worked:  # its camera or the options are at fault, as in every frame
                        yield whole._replace(frame=error)
                        return
                    yield file._replace(frame=error)
    except InputError as error:
        yield whole._replace(frame=error.about(whole.path))


class _Units:
    """The unit that the first face settled, for each kind of frame in a stream."""

    def __init__(self) -> None:
        self._found: dict[object, tuple[float, str]] = {}

    def settled(self, scan: Scan) -> Scan:
        if not scan.unit_candidates:
            return scan
        kind = scan.assumptions["format"].value, scan.integer_depth
        if kind in self._found:
            return scan.in_unit(*self._found[kind])
        with naming(scan.source):
            scan = settle_unit(scan)
        if not scan.unit_candidates:
            self._found[kind] = scan.mm_per_unit, f"the size of the head in {scan.source}"
        return scan


def _timed(
    files: Generator[ScanFile, None, None],
    read: Callable[[ScanFile], Scan],
    step_s: float,
    on_error: Callable[[str, InputError], None] | None,
) -> Generator[Scan, None, None]:
    """One clock for them all, which starts at 0 and always goes forward."""
    units, last_s, offset_s = _Units(), -step_s, 0.0
    before: ScanFile | None = None
    with closing(files):
        for file in files:
            if before is not None and file.recording is not before.recording:
                last_s += _BETWEEN_RECORDINGS_S - step_s
                offset_s = last_s + step_s
            before, previous_s = file, last_s
            last_s += step_s
            try:
                scan = read(file) if file.recording else units.settled(read(file))
            except InputError as error:
                if on_error is None:
                    raise
                on_error(str(file.path), error)
                last_s = previous_s if file.recording else last_s
                continue
            if scan.time_s is not None:
                if scan.time_s + offset_s <= previous_s:  # the recording's clock stood still, or was set back
                    offset_s = last_s - scan.time_s
                last_s = scan.time_s + offset_s
            yield replace(scan, time_s=round(last_s, 6))
