"""The visible skin of an aligned picture, seen from the front and freed of lighting, as a second opinion."""

import cv2
import numpy as np
from numpy.typing import NDArray

from bareface.core.frames import Bools, Floats
from bareface.facespace.space import GRID

_BLOCKS = np.ravel_multi_index(
    np.indices(GRID.shape) * np.array([4, 3])[:, None, None] // np.array(GRID.shape)[:, None, None], (4, 3)
).ravel()
_MEMBERS = (np.arange(12) == _BLOCKS[:, None]).astype(np.float32)  # (cells, blocks)
_SHIFTS = [down * GRID.cols + right for down in (-1, 0, 1) for right in (-1, 0, 1)]


def skin_pattern(picture: NDArray[np.uint8], col: Floats, row: Floats, visible: Bools, cell_px: float) -> Floats:
    """Local contrast of log brightness at each cell of GRID, flattened; 0 where the skin is not visible.

    Only visible skin enters each neighbourhood, so background, hair and clothes cannot, and a change of
    exposure or a smooth change of light cancels.
    """
    smooth = cv2.GaussianBlur(picture, (0, 0), cell_px / 2.5) if cell_px > 1.5 else picture
    brightness = np.log(cv2.remap(smooth, col, row, cv2.INTER_LINEAR).astype(np.float32) + 8)
    known = cv2.erode(visible.astype(np.float32), np.ones((3, 3)))

    def around(values: Floats, cells: float) -> Floats:
        return cv2.GaussianBlur(values * known, (0, 0), cells) / (cv2.GaussianBlur(known, (0, 0), cells) + 1e-4)

    detail = around(brightness, 0.6) - around(brightness, 2.2)
    contrast = np.sqrt(around(detail**2, 4))  # none where the picture is black or burnt out
    return (detail * known * (contrast > 0.003) / np.hypot(contrast, 0.01)).clip(-2, 2).ravel().astype(np.float32)


def likeness(probe: Floats, enrolled: Floats) -> tuple[float, float]:
    """The correlation of two patterns, whose blocks may slip by a cell, and the share of the grid that both show."""
    slipped = np.array([np.roll(probe, shift) for shift in _SHIFTS])
    shared = (slipped != 0) & (enrolled != 0)
    agreement = (slipped * enrolled) @ _MEMBERS
    energy = ((slipped**2 + enrolled**2) * shared) @ _MEMBERS / 2
    best = agreement.argmax(axis=0), np.arange(_MEMBERS.shape[1])
    return float(agreement[best].sum() / (energy[best].sum() + 1e-6)), float(shared[len(_SHIFTS) // 2].mean())
