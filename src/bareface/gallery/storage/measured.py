"""The measured face of an enrolment as bytes: a NumPy archive of numbers and PNG images.

camera     fx, fy, cx, cy; fx is negative if the frame was mirrored
landmarks  (7, 3) millimetres in the camera's frame, in the order of LANDMARKS
mirrored   whether the scan was given as mirrored; `camera` already allows for it
depth      a 16-bit PNG; depth in millimetres is `offset_mm + step_mm * value`, and 0 is a hole

and, if there were any:

picture    an 8-bit PNG, grey or colour
start      (3, 4) rotation and translation; see `Face.start`
marked     the names of the user's own landmarks, and `marks`, their places in the camera's frame
"""

import io
import zipfile
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from bareface.core.camera import Intrinsics
from bareface.core.errors import InputError
from bareface.core.frames import LANDMARKS, Floats, Pose
from bareface.core.scan import Scan

STEP_MM = 0.0125  # 16 bits then span 0.8 m; whatever is half that far in front of the face becomes a hole


def encode(scan: Scan, landmarks_mm: Floats, mirrored: bool) -> bytes:
    depth, camera = scan.depth_mm, scan.camera
    assert depth is not None and isinstance(camera, Intrinsics)
    offset_mm, step_mm, steps = _in_steps(depth, scan.mm_per_unit)
    arrays: dict[str, Any] = {
        "camera": [camera.fx, camera.fy, camera.cx, camera.cy],
        "landmarks": landmarks_mm,
        "mirrored": mirrored,
        "offset_mm": offset_mm,
        "step_mm": step_mm,
        "depth": _png(steps),
    }
    if scan.picture is not None:
        arrays["picture"] = _png(scan.picture)
    if scan.start is not None:
        arrays["start"] = np.column_stack([scan.start.rotation, scan.start.translation_mm])
    if scan.landmarks:
        arrays |= {"marked": list(scan.landmarks), "marks": list(scan.landmarks.values())}
    archive = io.BytesIO()
    np.savez(archive, **arrays)
    return archive.getvalue()


def decode(data: bytes) -> tuple[Scan, dict[str, Floats]]:
    """The measured face, and where its landmarks were found at enrolment."""
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            depth = _in_mm(arrays["offset_mm"], arrays["step_mm"], _pixels(arrays["depth"]))
            picture = _pixels(arrays["picture"]) if "picture" in arrays else None
            start = Pose(arrays["start"][:, :3], arrays["start"][:, 3]) if "start" in arrays else None
            marks = dict(zip(arrays["marked"].tolist(), arrays["marks"], strict=True)) if "marks" in arrays else {}
            camera = Intrinsics(*arrays["camera"].tolist())
            scan = Scan.from_depth(depth, camera, picture=picture, start=start, landmarks=marks)
            return scan, dict(zip(LANDMARKS, arrays["landmarks"], strict=True))
    except (ValueError, TypeError, KeyError, EOFError, zipfile.BadZipFile, cv2.error) as error:
        raise InputError(f"A stored face is damaged ({error}); enrol that person again.") from None


def as_stored(scan: Scan) -> Floats:
    """The depth that `decode` will give back."""
    assert scan.depth_mm is not None
    return _in_mm(*_in_steps(scan.depth_mm, scan.mm_per_unit))


def _in_mm(offset_mm: float, step_mm: float, steps: NDArray[np.uint16]) -> Floats:
    """In single precision, as when a file is read, so that a camera's depths come back to the last bit."""
    return (np.float32(offset_mm) + np.float32(step_mm) * steps) * (steps > 0)


def _in_steps(depth_mm: Floats, unit_mm: float) -> tuple[float, float, NDArray[np.uint16]]:
    """The offset, the step and the values. Whole numbers of the camera's unit stay so: exact, and far smaller."""
    units = depth_mm / np.float32(unit_mm)
    whole = np.rint(units)
    if whole.max() <= 0xFFFF and np.abs(units - whole).max() * unit_mm < STEP_MM / 20:
        return 0.0, unit_mm, whole.astype(np.uint16)
    offset_mm = max(float(np.ceil(depth_mm.max() - STEP_MM * 0xFFFF)), 0.0)
    steps = np.rint((depth_mm.astype(np.float64) - offset_mm) / STEP_MM)
    return offset_mm, STEP_MM, steps.clip(0, 0xFFFF).astype(np.uint16)


def _png(image: NDArray[Any]) -> NDArray[np.uint8]:
    return cv2.imencode(".png", image)[1]  # the default is a third of the time of level 4, for an eighth more bytes


def _pixels(png: NDArray[np.uint8]) -> NDArray[Any]:
    return np.asarray(cv2.imdecode(png, cv2.IMREAD_UNCHANGED))
