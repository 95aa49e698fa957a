"""What a gallery needs of a face: small, picklable records that a worker process can make and send back."""

import hashlib
from contextlib import suppress
from dataclasses import astuple, dataclass, replace

import numpy as np

from bareface.core.camera import Intrinsics
from bareface.core.errors import InputError, NoFaceError
from bareface.core.frames import Floats
from bareface.core.scan import Scan
from bareface.gallery.storage import measured
from bareface.pipeline.analysis import analyze, analyze_with_rival
from bareface.pipeline.contract import Method
from bareface.pipeline.face import Face

COMPARABLE_DISTANCE = 1.3  # a second face within this many times the nearest's distance might be the one meant


@dataclass(frozen=True, eq=False)
class Probe:
    """Enough of a face to identify or verify it."""

    version: str  # of the method that made `template`
    template: Floats
    advice: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Enrolment(Probe):
    """Enough of a face to enrol it."""

    quality: float = 1.0
    has_rival: bool = False  # another face is about as near
    digest: str = ""  # the same for the same scan, whatever the model
    measured: bytes = b""


def make_probe(given: Scan | Face | Probe, method: Method) -> Probe:
    """The nearest face of a scan. Raises NoFaceError."""
    if isinstance(given, Probe):
        return _made_by(given, method)
    face = given if isinstance(given, Face) else analyze(given, method=method)
    if isinstance(given, Face) and given.version != method.version:
        face = analyze_measured(_encoded(given, given.measured()), method)
    return Probe(method.version, face.template, face.advice)


def make_enrolment(given: Scan | Face | Enrolment, method: Method) -> Enrolment:
    """The nearest face of a scan. Raises NoFaceError."""
    if isinstance(given, Enrolment):
        _made_by(given, method)
        return given
    face, has_rival = (
        (given, False) if isinstance(given, Face) else analyze_with_rival(given, method, COMPARABLE_DISTANCE)
    )
    kept = face.measured()
    data = _encoded(face, kept)
    template = face.template
    if face.version != method.version:
        template = analyze_measured(data, method).template
    elif face.start is not None and not _is_whole(face, kept):
        with suppress(NoFaceError):  # make it as a rebuild will, so that no rebuild moves a score
            template = analyze_measured(data, method).template
    return Enrolment(
        method.version,
        template,
        face.advice,
        quality=face.quality,
        has_rival=has_rival,
        digest=_digest(face.scan),
        measured=data,
    )


def _digest(scan: Scan) -> str:
    """`<samples>-<settings>`"""
    samples = scan.vertices_mm if scan.depth_mm is None else scan.depth_mm
    camera = () if scan.camera is None else np.hstack(astuple(scan.camera))
    settings = np.hstack([camera, scan.mirrored, scan.picture is not None]).round(3).astype("<f4")
    first, second = (hashlib.sha256(np.ascontiguousarray(each, "<f4").data).hexdigest() for each in (samples, settings))
    return f"{first}-{second[:8]}"


def analyze_measured(data: bytes, method: Method) -> Face:
    """Analyse a stored face again. Its old landmarks are used only if it is not found without them."""
    scan, landmarks = measured.decode(data)
    try:
        return analyze(scan, method=method)
    except NoFaceError:
        return analyze(replace(scan, landmarks=landmarks), method=method)


def _encoded(face: Face, kept: Scan) -> bytes:
    return measured.encode(kept, face.view_from_face.apply(face.landmarks_in_face_mm), face.scan.mirrored)


def _is_whole(face: Face, kept: Scan) -> bool:
    """Whether `kept`, once stored, has every sample from which `face` was made: none masked, averaged or rounded.

    The last bit counts: the 8-bit segmenter magnifies it, and the fit may then choose the other strength of expression.
    """
    assert kept.depth_mm is not None and isinstance(kept.camera, Intrinsics)
    if face.given_occluded is not None or not face.view.on_scan_grid:
        return False
    return kept.camera.fy == face.view.camera.fy and np.array_equal(measured.as_stored(kept), kept.depth_mm)


def _made_by(record: Probe, method: Method) -> Probe:
    if record.version != method.version:
        raise InputError(
            f"This face was analysed by version {record.version} but the gallery uses {method.version}; "
            "analyse it with the gallery's `method`."
        )
    return record
