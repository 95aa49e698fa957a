"""Occlusion as a perturbation in face space (Colombo et al., sections 2.1 and 2.2).

The paper's z grows away from the sensor and ours out of the face, so its m - x is our x - m.
"""

from typing import NamedTuple

import cv2
import numpy as np

from bareface.core.frames import Bools, Floats
from bareface.facespace.eigenfaces import Eigenfaces
from bareface.facespace.meanface import MeanFace


class Masks(NamedTuple):
    """Each is (rows, cols), and false outside the fixed mask."""

    prominent: Bools  # B
    holes: Bools  # H
    occluded: Bools  # measured points that are not face, after morphology

    @property
    def gaps(self) -> Bools:
        """M of equation 7."""
        return self.occluded | self.holes


def preliminary_mask(z_mm: Floats, space: Eigenfaces, *, tau_mm: float = 1.9) -> Bools:
    """Equation 2: the plain reconstruction error, thresholded. Large occluders distort it."""
    return space.central & (space.error(z_mm) > tau_mm)


def prominent_mask(z_mm: Floats, face: MeanFace, *, nu_mm: float = 15.0) -> Bools:
    """B of equation 3: what lies far in front of the mean face."""
    return face.central & (z_mm - face.mean_mm > nu_mm)


def clean(occluded: Bools, *, smallest: int = 3, grow: int = 0) -> Bools:
    """The morphology that ends section 2.2: drop regions of under `smallest` cells, then close the rest."""
    _, region, statistics, _ = cv2.connectedComponentsWithStats(occluded.view(np.uint8))
    kept = occluded & (statistics[:, cv2.CC_STAT_AREA] >= smallest)[region.astype(np.intp)]
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    closed = cv2.morphologyEx(kept.view(np.uint8), cv2.MORPH_CLOSE, cross)
    return np.asarray(cv2.dilate(closed, cross, iterations=grow) > 0)


def detect_occlusion(
    z_mm: Floats,
    space: Eigenfaces,
    *,
    tau_mm: float = 1.9,
    nu_mm: float = 15.0,
    noise_mm: float = 0.0,
    smallest: int = 3,
    grow: int = 0,
) -> Masks:
    """Equations 3 to 7: fit the face outside B and H, and mark what lies over `tau_mm` in front of it."""
    prominent, holes = prominent_mask(z_mm, space, nu_mm=nu_mm), space.central & np.isnan(z_mm)
    raised = space.central & (space.error(z_mm, prominent, noise_mm=noise_mm) > tau_mm)
    occluded = clean(raised | prominent, smallest=smallest, grow=grow)
    return Masks(prominent, holes, occluded & space.central & ~holes)


def exact_mask(z_mm: Floats, bare_mm: Floats, face: MeanFace, *, tolerance_mm: float = 0.5) -> Bools:
    """The "exact" mask of section 3.1.3: where the occluded face lies in front of the original one."""
    reference = np.where(np.isnan(bare_mm), face.mean_mm + 15, bare_mm)
    return face.central & (z_mm - reference > tolerance_mm)
