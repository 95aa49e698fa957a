"""Choosing the camera through which a mesh or a cloud is analysed."""

import numpy as np

from bareface.core.camera import Intrinsics
from bareface.core.frames import FRONTAL, Floats, Pose
from bareface.core.scan import Scan
from bareface.geometry.crop import CENTRE_IN_FACE_MM
from bareface.geometry.gaps import without_lattice
from bareface.geometry.raster import splat
from bareface.geometry.rigid import look_at
from bareface.geometry.view import MIRROR, VIEW_DISTANCE_MM, View, grey, virtual_view

_FARTHEST_MM = 2200.0  # a camera this far off stands in for parallel rays
_PIXELS, _PITCH_MM = 256, 1.25
_SAMPLE_MM = 4.0
_MOST_SAMPLES = 250_000
_MOST_SORTED = 2_000_000  # points of a cloud; if a face is a thousandth of them, it keeps one every 4 mm
_LONGEST_EDGE_MM = 1000.0  # a triangle with a longer one is a floor or a backdrop, or leads to a stray vertex


def unmirrored(scan: Scan) -> Pose:
    """From the input's axes to those of `surface_samples`."""
    return MIRROR if scan.mirrored else Pose.identity()


def grid_view(scan: Scan) -> View | None:
    """The view of an organised cloud whose pixels turn out to be those of a pinhole camera at its origin."""
    if scan.vertices_mm is None or scan.vertices_mm.ndim != 3:
        return None
    measured = np.flatnonzero(np.abs(scan.vertices_mm[..., 2]) > 0)
    row, col = np.divmod(measured[:: 7 * (len(measured) // _MOST_SORTED + 1)], scan.shape[1])
    if len(row) < 50:
        return None
    points = scan.vertices_mm[row, col]
    view_from_input = Pose(FRONTAL if points[0, 2] < 0 else np.eye(3), np.zeros(3)) @ unmirrored(scan)
    x, y, z = view_from_input.apply(points).T
    lines = [
        np.linalg.lstsq(np.column_stack([way / z, np.ones_like(z)]), pixel, rcond=None)[0]
        for way, pixel in ((x, col), (y, row))
    ]
    (fx, cx), (fy, cy) = np.array(lines).tolist()
    if (
        not (z > 0).all()
        or not 20 < fy < 1e5
        or abs(abs(fx) / fy - 1) > 0.2
        or np.hypot(fx * x / z + cx - col, fy * y / z + cy - row).max() > 1
    ):
        return None
    depth = np.nan_to_num(scan.vertices_mm[..., 2] * view_from_input.rotation[2, 2]).clip(0, 1e9).astype(np.float32)
    closed = without_lattice(depth)
    return View(closed, Intrinsics(fx, fy, cx, cy), view_from_input, grey(scan.picture, scan.shape), closed is depth)


def surface_samples(scan: Scan) -> Floats:
    """(n, 3) points about 4 mm apart on the scan's surface, unmirrored, however finely it was measured.

    Each coordinate lies together in memory, which makes sums and choices over them several times as quick.
    """
    points = scan.points_mm().reshape(-1, 3)
    rng = np.random.default_rng(0)
    if scan.triangles is not None:
        step = len(scan.triangles) // _MOST_SAMPLES + 1
        first, second, third = (points.T.take(each, axis=1) for each in scan.triangles[::step].T)
        edges = np.array([second - first, third - first])
        edges[..., ~(np.abs(edges).max(axis=(0, 1)) < _LONGEST_EDGE_MM)] = 0
        area = (np.linalg.norm(np.cross(edges[0], edges[1], axis=0), axis=0) * step / 2).cumsum()
        count = int(min(1.5 * area[-1] / _SAMPLE_MM**2, _MOST_SAMPLES))
        ends = np.floor(area * (count / (area[-1] or 1)) + 0.5).astype(np.intp)  # of each triangle's samples
        counts, drawn = np.diff(ends, prepend=0), rng.random((2, count))
        u, v = np.minimum(*drawn), np.maximum(*drawn)
        shares, points = (u, v - u, 1 - v), np.zeros((count, 3), order="F")
        for axis in range(3):  # one at a time, to stay in the processor's cache
            for corner, share in zip((first, second, third), shares, strict=True):
                points[:, axis] += corner[axis].repeat(counts) * share
    else:
        points = points[:: len(points) // _MOST_SORTED | 1]
        points = points[np.isfinite(points[:, 2])]
        cell = (points / _SAMPLE_MM).clip(-1e15, 1e15).astype(np.int64) @ np.array([1, 1 << 21, 1 << 42])
        points = points[np.unique(cell, return_index=True)[1]]
        points = points[rng.random(len(points)) * len(points) < _MOST_SAMPLES]
        points = np.asfortranarray(points)
    return (MIRROR.rotation @ points.T).T if scan.mirrored else points


def view_of_face(scan: Scan, samples_mm: Floats, samples_from_face: Pose) -> tuple[View, Pose]:
    """A view of the face, and `view_from_face`.

    A scan taken from one side is seen from that side again, so that what hid the face then hides it now.
    Any other is seen from the front.
    """
    centre = samples_from_face.apply(CENTRE_IN_FACE_MM)
    down, forward = -samples_from_face.rotation[:, 1], samples_from_face.rotation[:, 2]
    near = samples_mm.T.compress(((samples_mm - centre) ** 2).sum(axis=1) < 200**2, axis=1).T

    def seen_from(eye: Floats) -> tuple[float, Pose, Intrinsics]:
        turned, focal = look_at(centre - eye, down), float(np.linalg.norm(centre - eye)) / _PITCH_MM
        pose, camera = (Pose(turned, -turned @ eye), Intrinsics(focal, focal, (_PIXELS - 1) / 2, (_PIXELS - 1) / 2))
        return _hidden_share(pose.apply(near), camera), pose, camera

    toward_origin = centre * (1 - _FARTHEST_MM / max(float(np.linalg.norm(centre)), _FARTHEST_MM))
    eyes = [toward_origin, *(centre + np.array([0, 0, way * _FARTHEST_MM]) for way in (1, -1))]
    sides = [seen_from(eye) for eye in eyes if (eye - centre) @ forward > max(0.4 * np.linalg.norm(eye - centre), 120)]
    hidden, view_from_samples, camera = min(sides, key=lambda side: side[0], default=(1.0, None, None))
    if view_from_samples is None or camera is None or hidden > 0.03:
        _, view_from_samples, camera = seen_from(centre + forward * VIEW_DISTANCE_MM)
    distance = camera.fy * _PITCH_MM
    view = virtual_view(
        scan, view_from_samples @ unmirrored(scan), camera, (_PIXELS, _PIXELS), (distance - 400, distance + 500)
    )
    return view, view_from_samples @ samples_from_face


def _hidden_share(points_mm: Floats, camera: Intrinsics) -> float:
    """The share of the points before the face that lie well behind others."""
    col, row = (np.rint(pixel / 2) for pixel in camera.project(points_mm))
    inside = np.hypot(col - _PIXELS / 4, row - _PIXELS / 4) < 32
    col, row, z = col[inside], row[inside], points_mm[inside, 2]
    front = splat(col, row, z, (_PIXELS // 2, _PIXELS // 2), skin_mm=1)
    return float((z > front[row.astype(int), col.astype(int)] + 15).mean()) if len(z) else 1.0
