"""The papers' preprocessing: the part of a view around a face, smoothed, with its small holes filled."""

import cv2
import numpy as np

from bareface.core.frames import Floats, Pose
from bareface.core.rangeface import Grid, grid_triangles
from bareface.geometry.raster import rasterize
from bareface.geometry.resample import shrink_depth
from bareface.geometry.view import View

_REACH_MM = 140.0  # half the side of a close-up
_PIXEL_MM = 2.0  # finer scans are averaged down towards this
_STEP_MM = 15.0  # neighbours further apart in depth lie on different surfaces


def smooth(depth_mm: Floats, pixel_mm: float, *, smooth_mm: float = 2.0, hole_mm: float = 10.0) -> Floats:
    """Fill holes narrower than `hole_mm`, remove spikes and smooth, never across a step in depth.

    Colombo et al., Figure 4b. Holes are 0.
    """
    size = max(round(hole_mm / pixel_mm) // 2, 1) * 2 + 1
    square = np.ones((size, size), np.uint8)
    measured = (depth_mm > 0).astype(np.float32)
    nearest = cv2.erode(np.where(depth_mm > 0, depth_mm, np.float32(1e9)), square)
    small = (cv2.morphologyEx(measured, cv2.MORPH_CLOSE, square) > measured) & (
        cv2.dilate(depth_mm, square) - nearest < 2 * _STEP_MM
    )
    around = cv2.blur(depth_mm, (size, size)) / np.maximum(cv2.blur(measured, (size, size)), 1e-6)
    filled = np.where(small, around, depth_mm)
    median = cv2.medianBlur(filled, 3)
    filled = np.where((filled > 0) & (np.abs(median - filled) > _STEP_MM / 3), median, filled)
    if smooth_mm > 0:
        sigma = smooth_mm / pixel_mm
        filled = cv2.bilateralFilter(filled, int(2 * sigma + 1) * 2 + 1, _STEP_MM / 2, sigma) * (filled > 0)
    return np.asarray(filled, np.float32)


def window(view: View, centre_mm: Floats, reach_mm: float = _REACH_MM) -> tuple[slice, slice]:
    """The rows and columns within `reach_mm` of a point, at least eight of each where the view has them."""
    col, row = view.camera.project(centre_mm)
    reach = reach_mm * view.camera.fy / centre_mm[2]

    def span(middle: float, size: int) -> slice:
        first = int(np.clip(middle - reach, 0, max(size - 8, 0)))
        return slice(first, int(np.clip(middle + reach, first + 8, size)))

    return span(float(row), view.shape[0]), span(float(col), view.shape[1])


def close_up(view: View, centre_mm: Floats, *, smooth_mm: float = 2.0) -> View:
    """The smoothed view of what lies around `centre_mm`, with pixels of 1 to 2 mm unless the sensor's are larger."""
    rows, cols = window(view, centre_mm)
    depth, pixel_mm = view.depth_mm[rows, cols], float(centre_mm[2]) / view.camera.fy
    step = int(np.clip(_PIXEL_MM / pixel_mm, 1, min(depth.shape)))
    depth = smooth(shrink_depth(depth, step), pixel_mm * step, smooth_mm=smooth_mm)
    return View(depth, view.camera.window(cols.start, rows.start, 1 / step), view.view_from_input)


def orthographic(view: View, view_from_face: Pose, grid: Grid) -> Floats:
    """The z-buffered range image of `view` seen from the front of the face; NaN where it has a hole.

    Colombo et al., section 2.1. z grows out of the face.
    """
    points = view_from_face.inverse().apply(view.points_mm())
    col, row = grid.project(points)
    near = (np.abs(col - grid.cols / 2) < grid.cols / 2 + 2) & (np.abs(row - grid.rows / 2) < grid.rows / 2 + 2)
    triangles = grid_triangles(near & (points[..., 2] > -150))
    depth = view.depth_mm.ravel()[triangles.T]
    triangles = triangles[depth.max(axis=0) - depth.min(axis=0) < _STEP_MM]
    z_mm = rasterize(col.ravel(), row.ravel(), points[..., 2].ravel(), triangles, grid.shape)
    return np.where(np.isfinite(z_mm), z_mm, np.float32(np.nan))
