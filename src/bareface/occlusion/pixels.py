"""Carrying the occlusion from the crop to the view's own pixels, with edges as sharp as the depth shows them."""

from typing import NamedTuple

import cv2
import numpy as np

from bareface.core.frames import Bools, Floats
from bareface.geometry.view import View
from bareface.occlusion.segmenter import Segmentation

_MARGIN = np.ones((5, 5), dtype=np.uint8)  # around the restored face, whose outline is only an estimate
_EDGE_ODDS = 3.0  # the most that depth adds to the log odds of a pixel


class Cover(NamedTuple):
    """Of the view's shape."""

    occluded: Bools  # something hides the face
    objects: Bools  # a foreign object shows, in front of the face or near it


def cover_in_view(view: View, seen: Segmentation, surface_mm: Floats, noise_mm: float) -> Cover:
    """`surface_mm` is the restored face as the crop sees it.

    Along an occluder's edge a pixel belongs to it if it lies more than half way from the face to the occluder.
    """
    crop = seen.crop
    surface = np.where(surface_mm > 0, surface_mm, cv2.dilate(surface_mm, _MARGIN))
    odds = np.log((seen.cover + 1e-3) / (1.001 - seen.cover))
    sure = ((odds > 0) & (crop.depth_mm > 0) & (surface > 0)).astype(np.float32)
    count = cv2.blur(sure, (5, 5))
    gap = cv2.blur(sure * (surface - crop.depth_mm).clip(0, 16), (5, 5)) / np.maximum(count, 1e-3)
    trust = np.clip(gap / (3 * noise_mm + 0.6) - 0.6, 0, 1) * np.float32(_EDGE_ODDS)
    layers = cv2.merge([np.where(surface > 0, odds, -30), (surface - gap / 2) * crop.stretch, trust, seen.objects])
    x, y, width, height = cv2.boundingRect((seen.cover > 0.02).view(np.uint8))
    box = np.array([[(col, row) for col in (x - 1, x + width) for row in (y - 1, y + height)]], dtype=np.float64)
    corners = cv2.perspectiveTransform(box, crop.view_pixel)[0]
    (left, top), (right, bottom) = (
        np.clip(bound, 0, view.shape[::-1]).astype(int) for bound in (corners.min(axis=0), corners.max(axis=0))
    )
    cover = Cover(np.zeros(view.shape, dtype=bool), np.zeros(view.shape, dtype=bool))
    if right > left and bottom > top:
        window = np.s_[top:bottom, left:right]
        to_window = np.array([[1, 0, -left], [0, 1, -top], [0, 0, 1]]) @ crop.view_pixel
        odds, halfway, trust, objects = cv2.split(cv2.warpPerspective(layers, to_window, (right - left, bottom - top)))
        depth = view.depth_mm[window]
        cover.occluded[window] = odds + trust * np.clip(halfway - depth, -1, 1) * (depth > 0) > 0
        cover.objects[window] = objects > 0.5
    return cover
