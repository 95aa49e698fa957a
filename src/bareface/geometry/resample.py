"""Resizing depth without mixing surfaces that lie at different distances."""

import cv2
import numpy as np

from bareface.core.frames import Floats

_SAME_SURFACE_MM = 8.0


def shrink_depth(depth_mm: Floats, factor: int) -> Floats:
    """Average `factor` x `factor` blocks over the surface that holds each block's middle; holes are 0."""
    if factor == 1:
        return depth_mm
    size = depth_mm.shape[1] // factor, depth_mm.shape[0] // factor
    depth_mm = np.ascontiguousarray(depth_mm[: size[1] * factor, : size[0] * factor], dtype=np.float32)
    middle = cv2.medianBlur(depth_mm, 3)[factor // 2 :: factor, factor // 2 :: factor]
    spread = cv2.resize(middle, depth_mm.shape[::-1], interpolation=cv2.INTER_NEAREST)
    same = cv2.threshold(cv2.absdiff(depth_mm, spread), _SAME_SURFACE_MM, 1, cv2.THRESH_BINARY_INV)[1]
    share = cv2.resize(same, size, interpolation=cv2.INTER_AREA)
    total = cv2.resize(same * depth_mm, size, interpolation=cv2.INTER_AREA)
    return np.asarray(total / np.maximum(share, 1e-6), dtype=np.float32)


def within_surfaces(nearest_mm: Floats, linear_mm: Floats) -> Floats:
    """Of two resamplings of one depth image, the linear one wherever it did not reach across an edge or a hole."""
    return np.where(np.abs(linear_mm - nearest_mm) < _SAME_SURFACE_MM / 2, linear_mm, nearest_mm)
