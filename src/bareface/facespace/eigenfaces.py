"""Eigenfaces and gappy PCA (Colombo et al., equations 1 and 4 to 6)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bareface.core.errors import InputError
from bareface.core.frames import Bools, Floats
from bareface.facespace.components import principal_components
from bareface.facespace.meanface import MeanFace, fill_holes


@dataclass(frozen=True, eq=False)
class Eigenfaces(MeanFace):
    # (n, rows, cols), orthonormal over `central`. Outside it they hold what the training faces did there,
    # so that a restored face can be continued past the mask.
    basis: Floats
    sigmas_mm: Floats  # (n,) the standard deviation of each coefficient
    # Added to the diagonal of equation 6, which large gaps make singular. It damps the combinations of
    # eigenfaces of which less than this share is visible; 0 solves the equation exactly.
    ridge: float = 0.01

    @cached_property
    def _rows(self) -> Floats:
        return np.ascontiguousarray(self.basis[:, self.central].T, dtype=np.float64)

    @cached_property
    def _gram(self) -> Floats:
        return self._rows.T @ self._rows + self.ridge * np.eye(len(self.basis))

    def project(self, z_mm: Floats, gaps: Bools | None = None, *, noise_mm: float = 0.0) -> Floats:
        """The coefficients that fit `z_mm` best outside `gaps` and its holes: equation 6, or 8.

        The gappy products of equation 4 are the plain ones less those over the gaps. A positive `noise_mm`
        departs from the paper: it makes this the most probable face, given noise of that size.
        """
        offset = (z_mm - self.mean_mm)[self.central]
        left_out = np.isnan(offset) if gaps is None else np.isnan(offset) | gaps[self.central]
        offset[left_out] = 0
        rows = self._rows[left_out]
        products = self._gram - rows.T @ rows
        if noise_mm:
            products += np.diag((noise_mm / self.sigmas_mm) ** 2)
        return np.linalg.solve(products, offset @ self._rows)

    def instance(self, coefficients: Floats) -> Floats:
        """The right side of equation 1."""
        flat = coefficients.astype(np.float32) @ self.basis.reshape(len(self.basis), -1)
        return self.mean_mm + flat.reshape(self.mean_mm.shape)

    def error(self, z_mm: Floats, gaps: Bools | None = None, *, noise_mm: float = 0.0) -> Floats:
        """The vector e of equation 1: positive where the scan lies in front of its reconstruction."""
        return z_mm - self.instance(self.project(z_mm, gaps, noise_mm=noise_mm))

    def dffs(self, z_mm: Floats, gaps: Bools | None = None) -> float:
        """The distance from feature space, the gappy norm of e (section 2.1 and equation 5)."""
        counted = self.central if gaps is None else self.central & ~gaps
        return float(np.sqrt(np.nansum(self.error(z_mm, gaps)[counted] ** 2)))


def fit_eigenfaces(faces_mm: Sequence[Floats], frame: MeanFace, *, variance: float = 0.99) -> Eigenfaces:
    """The eigenfaces that keep `variance` of unoccluded range images that were registered to `frame`."""
    faces = np.array([fill_holes(face) for face in faces_mm], np.float64).reshape(-1, *frame.mean_mm.shape)
    faces = np.where(np.isnan(faces), frame.mean_mm, faces)
    if len(faces) < 2 or not np.ptp(faces[:, frame.central], axis=0).any():
        raise InputError(f"Eigenfaces need at least 2 different faces, not {len(faces)}; give more scans.")
    mean = faces.mean(axis=0)
    modes, weights = principal_components((faces - mean)[:, frame.central], len(faces))
    variances = (modes**2).sum(axis=1)
    count = np.searchsorted(np.cumsum(variances), variance * variances.sum()) + 1
    sigmas = np.sqrt(variances[:count])
    basis = np.tensordot((weights[:, :count] / sigmas).T, faces - mean, axes=1) / len(faces)
    return Eigenfaces(mean.astype(np.float32), frame.landmarks_mm, frame.central, basis.astype(np.float32), sigmas)
