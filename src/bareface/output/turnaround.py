"""A scan before and after cleaning, from the front, both sides and the back."""

import cv2
import numpy as np

from bareface.cleaning.clean import CleanScan
from bareface.cleaning.views import CENTRE_MM, REACH_MM, drawn
from bareface.core.frames import Pose
from bareface.geometry.rigid import turn
from bareface.geometry.surface import coarsen, length, proper
from bareface.geometry.topology import rows_where, touching
from bareface.output import shading
from bareface.output.shading import BACKGROUND, CLAY, INVENTED, OCCLUDER, Image

LEFT = (255, 70, 110)
_SIDES_DEG = {"front": 0, "left side": 90, "right side": -90, "back": 180}
_WIDTH_MM = 350.0
_KEPT, _REMOVED, _ADDED, _LEFT = range(4)


def turnaround(before: CleanScan, after: CleanScan, input_from_face: Pose, width: int) -> Image:
    """Two captioned rows of four panels, which are `width` pixels across together."""
    size = width // len(_SIDES_DEG)
    shape, pitch_mm, new = (size * 9 // 8, size), _WIDTH_MM / size, after.restored
    row = np.concatenate(
        [
            np.searchsorted(before.source_vertex, after.source_vertex[~new]),
            len(before.vertices_mm) + np.arange(new.sum()),
        ]
    )
    points = input_from_face.inverse().apply(np.vstack([before.vertices_mm, after.vertices_mm[new]])) - CENTRE_MM
    kind = np.full(len(points), _REMOVED)
    kind[row] = np.where(new, _ADDED, np.where(after.remaining, _LEFT, _KEPT))
    near = length(points) < REACH_MM
    layers: list[tuple[np.ndarray, np.ndarray | None]]
    if before.triangles is None or after.triangles is None:
        layers = [(points[near & (kind == each)], None) for each in range(4)]
    else:
        points, node = coarsen(points, 1.3 * pitch_mm)
        old, added = before.triangles, row[after.triangles[after.patched]]
        gone, left, shown = (touching(old, flag) for flag in (kind == _REMOVED, kind == _LEFT, near))
        chosen = [rows_where(old, shown & each) for each in (~gone & ~left, gone, left & ~gone)]
        chosen.insert(_ADDED, added)
        layers = [(points, proper(node[triangles])) for triangles in chosen]
    rows: list[list[Image]] = [[], []]
    for yaw in _SIDES_DEG.values():
        heights = []
        for places, triangles in layers:
            x, y, z = turn(-yaw) @ places.T
            heights.append(drawn(shape[1] / 2 + x / pitch_mm, shape[0] / 2 - y / pitch_mm, z, triangles, shape))
        rows[0].append(_panel([heights[_KEPT], heights[_LEFT], heights[_REMOVED]], [CLAY, CLAY, OCCLUDER], pitch_mm))
        rows[1].append(_panel([heights[_KEPT], heights[_LEFT], heights[_ADDED]], [CLAY, LEFT, INVENTED], pitch_mm))
    keys = [[("removed", OCCLUDER)], [("invented", INVENTED), *[("not a head", LEFT)] * bool(after.remaining.any())]]
    strips = [
        _captioned(np.hstack(panels), when, key)
        for panels, when, key in zip(rows, ("before", "after"), keys, strict=True)
    ]
    return np.asarray(
        cv2.copyMakeBorder(np.vstack(strips), 0, 0, 0, width % len(_SIDES_DEG), cv2.BORDER_REPLICATE), np.uint8
    )


def _panel(heights_mm: list[np.ndarray], colours: list[shading.Colour], pitch_mm: float) -> Image:
    top = np.max(heights_mm, axis=0)
    present = np.isfinite(top)
    index = ((np.argmax(heights_mm, axis=0) + 1) * present).astype(np.uint8)
    brightness = shading.shade(np.where(present, top, shading.smoothed(top, present, 1.0)), pitch_mm)
    return shading.lit(shading.colours(index, [BACKGROUND, *colours]), brightness, present)


def _captioned(panels: Image, when: str, key: list[tuple[str, shading.Colour]]) -> Image:
    width = panels.shape[1] / len(_SIDES_DEG)
    size = width / 16
    strip = shading.blank(round(3.2 * size), panels.shape[1])
    for index, side in enumerate(_SIDES_DEG):
        shading.write(strip, f"{when}: {side}", (index + 0.5) * width, 1.2 * size, size)
    for index, (text, colour) in enumerate(key):
        shading.write(strip, text, (index + 0.5) * width, 2.5 * size, 0.85 * size, colour)
    return np.vstack([panels, strip])
