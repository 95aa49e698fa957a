"""The `.mkv` of Azure Kinect's recorder and of Orbbec's port of it: 16-bit video, with the calibration attached."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import av

from bareface.core.errors import InputError
from bareface.io.cameras.intrinsics import read_calibration
from bareface.io.frames import DepthFrame
from bareface.io.limits import require_grid
from bareface.io.recordings.table import Decoder
from bareface.io.source import choose_stream, naming

_INFRARED = "IR"  # the track that the depth camera takes itself, so that it needs no aligning
_SAME_CAPTURE_S = 0.005  # a sixth of a frame at the highest rate
_SHORT_BY_S = 1.0  # several frames at the lowest rate, five a second


def read_matroska(path: Path, stream: str | None, pictures: bool) -> Iterator[Decoder]:
    # With an open file and a fixed format, FFmpeg takes no name for an address and no content for a playlist.
    with path.open("rb") as file, av.open(file, mode="r", format="matroska") as container:
        tracks = {
            track.metadata.get("title", str(track.index)): track
            for track in container.streams.video
            if track.codec_context and (track.codec_context.pix_fmt or "").startswith("gray16")
        }
        infrared = tracks.pop(_INFRARED, None)
        if not tracks:
            raise InputError("it has no track of 16-bit depth. Record it again, with the depth camera on.")
        name = choose_stream(stream, list(tracks))
        track = tracks[name]
        require_grid(track.codec_context.height, track.codec_context.width)
        attached = [each.data for each in container.streams.attachments if each.name == "calibration.json"]
        with naming("its calibration.json"):
            camera = read_calibration(attached[0]) if attached else None
        is_k4a = any(key.startswith("K4A_") for key in (*track.metadata, *container.metadata))

        def decode(depth: Any, picture: Any) -> DepthFrame:
            in_step = picture is not None and abs(picture.time - depth.time) < _SAME_CAPTURE_S
            return DepthFrame(
                "Azure Kinect or Orbbec recording" if is_k4a else "Matroska video",
                depth.to_ndarray(),
                camera,
                mm_per_unit=1.0 if is_k4a else None,
                stream=name,
                picture=picture.to_ndarray() if in_step else None,
                time_s=depth.time,
            )

        # A capture's picture may be stored before or after its depth, so a frame waits until the next one comes.
        frame: Any
        depth = picture = None
        last_s = 0.0
        for packet in container.demux([track, infrared] if pictures and infrared else [track]):
            for frame in packet.decode():
                if depth is not None and (packet.stream is track or frame.time - depth.time >= _SAME_CAPTURE_S):
                    yield partial(decode, depth, picture)
                    depth = None
                if packet.stream is track:
                    depth, last_s = frame, frame.time
                else:
                    picture = frame
        if depth is not None:
            yield partial(decode, depth, picture)
        if (stated_s := (container.duration or 0) / av.time_base) > last_s + _SHORT_BY_S:
            raise InputError(f"it is cut off: its depth ends after {last_s:.1f} s of {stated_s:.1f}. Copy it again.")
