"""Fitting pose, identity and expression together to the visible part of a face, by Gauss-Newton under a prior."""

from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np
from scipy.linalg import blas, lapack

from bareface.core.camera import Intrinsics
from bareface.core.frames import Bools, Floats, Ints, Pose
from bareface.facespace.space import GRID, FaceSpace
from bareface.geometry.rigid import rotation

POSE_TERMS = 6
_POSE_PRECISION = np.array([np.radians(6.0)] * 3 + [6.0] * 3) ** -2  # how far the first pose is trusted
_STEEPEST_COSINE = 0.22  # a surface seen more obliquely is not used
_OUTLIER_SIGMAS = 4.0
_SHARED = 0.4  # of the redundancy that residuals show; the rest is shape that the modes lack, counted already
_EXPRESSION_STRENGTHS = (0.2, 0.9)


@dataclass(frozen=True, eq=False)
class Samples:
    """A depth image in which only what is known to be the face counts."""

    depth_mm: Floats  # NaN elsewhere
    camera: Intrinsics


@dataclass(frozen=True, eq=False)
class Level:
    """How much of the face space one round of fitting uses."""

    cells: Ints
    terms: Ints  # which of the space's modes, in the order in which they are solved for
    modes_mm: Floats  # (cells, terms)
    cell_share: float  # of the space's cells


@lru_cache(maxsize=16)
def level(space: FaceSpace, *, coarse: bool, identities: int | None = None, expressions: int | None = None) -> Level:
    """The strongest identity modes come last, so that the end of the Cholesky factor is their marginal.

    It takes every fourth cell if `coarse`, and otherwise every second: neighbours share too much to add more.
    """
    others = np.arange(space.identities, space.modes_mm.shape[1])[:expressions]
    terms = np.concatenate([others, np.arange(space.identities)[:identities][::-1]])
    cells = space.coarse_mesh[0] if coarse else np.flatnonzero(np.indices(GRID.shape).sum(axis=0)[space.region] % 2)
    return Level(
        cells, terms, np.ascontiguousarray(space.modes_mm[np.ix_(cells, terms)]), len(cells) / len(space.cells)
    )


@dataclass(frozen=True, eq=False)
class Fit:
    camera_from_face: Pose
    weights: Floats  # of every mode of the space
    z_mm: Floats  # the fitted surface at every cell
    drift: Floats  # the turn (radians) and shift of the face since the pose that the fit began with
    noise_mm: float = 3.0  # of one cell, along the normal
    redundancy: float = 6.0  # how many neighbouring cells share their error
    expression: float = 1.0  # the standard deviation of the expression's weights
    factor: Floats | None = None  # lower Cholesky factor of the posterior precision of the last level's unknowns

    @classmethod
    def mean(cls, space: FaceSpace, camera_from_face: Pose) -> "Fit":
        return cls(
            camera_from_face, np.zeros(space.modes_mm.shape[1], dtype=np.float32), space.mean_mm, np.zeros(POSE_TERMS)
        )


@dataclass(frozen=True, eq=False)
class Residuals:
    """How far the measurements lie in front of the fitted surface, at some of its cells."""

    z_mm: Floats  # along the face's z; 0 where not `seen`
    seen: Bools
    steepness: Floats  # 1 + the squared slope
    col: Floats  # where each cell lies in the image
    row: Floats


def fit_face(space: FaceSpace, camera_from_face: Pose, samples: Samples) -> Fit:
    """From a pose that is right to a few degrees: few modes on few cells first, and at last all on many."""
    fit = Fit.mean(space, camera_from_face)
    for _ in range(2):
        fit = refine(space, fit, samples, level(space, coarse=True, identities=30, expressions=12))
    fit = with_noise(space, fit, residuals(space, fit, samples))
    fit = refine(space, fit, samples, level(space, coarse=True), choose_expression=True)
    fit = with_noise(space, fit, residuals(space, fit, samples))
    return refine(space, fit, samples, level(space, coarse=False))


def residuals(space: FaceSpace, fit: Fit, samples: Samples, cells: Ints | slice = np.s_[:]) -> Residuals:
    slope_x, slope_y = space.slopes(fit.z_mm, cells)
    (x, y), z = space.xy_mm[:, cells], fit.z_mm[cells]
    pose = fit.camera_from_face
    seen_at = pose.rotation.astype(np.float32) @ np.array([x, y, z]) + pose.translation_mm.astype(np.float32)[:, None]
    col, row = samples.camera.project(seen_at.T)
    measured = cv2.remap(samples.depth_mm, col[None], row[None], cv2.INTER_LINEAR, borderValue=(np.nan,))[0]
    eye_x, eye_y, eye_z = (-pose.translation_mm @ pose.rotation).tolist()
    facing = ((eye_z - z) - slope_x * (eye_x - x) - slope_y * (eye_y - y)) / seen_at[2]
    steepness = 1 + slope_x * slope_x + slope_y * slope_y
    ahead = (seen_at[2] - measured) * facing
    seen = np.isfinite(ahead) & (facing > _STEEPEST_COSINE * np.sqrt(steepness))
    return Residuals(np.where(seen, ahead, np.float32(0)), seen, steepness, col, row)


def motion_of(space: FaceSpace, z_mm: Floats, cells: Ints | slice = np.s_[:]) -> Floats:
    """(6, cells): how z changes with a small turn and shift of the face."""
    slope_x, slope_y = space.slopes(z_mm, cells)
    (x, y), z = space.xy_mm[:, cells], z_mm[cells]
    return np.array([y + z * slope_y, -x - z * slope_x, y * slope_x - x * slope_y, -slope_x, -slope_y, np.ones_like(z)])


def refine(
    space: FaceSpace, fit: Fit, samples: Samples, at: Level, *, steps: int = 1, choose_expression: bool = False
) -> Fit:
    """Take `steps` steps with one linearisation. `choose_expression` first picks its likeliest strength."""
    factor = None
    for _ in range(steps):
        found = residuals(space, fit, samples, at.cells)
        if factor is None:
            precision, motion = _precision(space, fit, found, at), motion_of(space, fit.z_mm, at.cells)
            limit = np.abs(found.z_mm) + 2 * fit.noise_mm
        pull = precision * found.z_mm.clip(-limit, limit)
        gradient = np.concatenate([motion @ pull, blas.sgemv(1, at.modes_mm.T, pull)]).astype(np.float64)
        if factor is None:
            curvature = gram(motion, at.modes_mm, precision)
            strengths = _EXPRESSION_STRENGTHS if choose_expression else (fit.expression,)
            options = [_posterior(space, fit, at, curvature, gradient, strength) for strength in strengths]
            _, strength, factor = max(options, key=lambda option: option[0])
            fit = replace(fit, expression=strength, factor=factor)
        gradient -= _prior(space, at, fit.expression) * _unknowns(fit, at)
        fit = moved(space, fit, at, lapack.dpotrs(factor, gradient, lower=1)[0])
    return fit


def gram(motion: Floats, modes_mm: Floats, precision: Floats) -> Floats:
    """The lower triangle of Jᵀ W J, from the cells that have any weight."""
    used = np.flatnonzero(precision)
    if not len(used):
        return np.zeros((POSE_TERMS + modes_mm.shape[1],) * 2, order="F")
    rows = np.concatenate([motion.T[used], modes_mm.take(used, axis=0)], axis=1)
    rows *= np.sqrt(precision[used])[:, None]
    return blas.ssyrk(1, rows.T, lower=1).astype(np.float64)


def moved(space: FaceSpace, fit: Fit, at: Level, step: Floats) -> Fit:
    weights = fit.weights.copy()
    weights[at.terms] += step[POSE_TERMS:]
    pose = fit.camera_from_face @ Pose(rotation(step[:3]), step[3:POSE_TERMS])
    return replace(
        fit, camera_from_face=pose, weights=weights, z_mm=space.surface_mm(weights), drift=fit.drift + step[:POSE_TERMS]
    )


def _precision(space: FaceSpace, fit: Fit, found: Residuals, at: Level) -> Floats:
    """The weight of each cell: less where it is noisy, and falling to nothing for outliers."""
    variance = fit.noise_mm**2 * found.steepness + space.unexplained_mm[at.cells] ** 2
    outlying = 1 + found.z_mm**2 / (_OUTLIER_SIGMAS**2 * variance)
    return found.seen / (variance * outlying**2 * max(_SHARED * fit.redundancy * at.cell_share, 1))


def _unknowns(fit: Fit, at: Level) -> Floats:
    return np.concatenate([fit.drift, fit.weights[at.terms]])


def _prior(space: FaceSpace, at: Level, expression: float) -> Floats:
    moves = (at.terms >= space.identities) & (at.terms < space.identities + space.expressions)
    return np.concatenate([_POSE_PRECISION, np.where(moves, expression**-2, 1.0)])


def _posterior(
    space: FaceSpace, fit: Fit, at: Level, curvature: Floats, gradient: Floats, expression: float
) -> tuple[float, float, Floats]:
    """The log evidence for this strength of expression, up to a constant; that strength; the Cholesky factor."""
    prior, now = _prior(space, at, expression), _unknowns(fit, at)
    total = curvature.copy(order="F")
    np.einsum("ii->i", total)[:] += prior + 1e-5 * curvature.diagonal()  # the Gram matrix has float32's rounding
    factor = lapack.dpotrf(total, lower=1, overwrite_a=1)[0]
    gain = blas.dtrsv(factor, gradient - prior * now, lower=1)
    return (
        (gain @ gain - prior @ now**2 + np.log(prior).sum()) / 2 - np.log(factor.diagonal()).sum(),
        expression,
        factor,
    )


def with_noise(space: FaceSpace, fit: Fit, found: Residuals) -> Fit:
    """Estimate the noise, and how far it is shared between neighbours, from the residuals of every cell."""
    if found.seen.sum() < 30:
        return fit
    normal = found.z_mm / np.sqrt(found.steepness)
    sizes = np.abs(normal[found.seen])
    spread = max(1.48 * float(np.partition(sizes, len(sizes) // 2)[len(sizes) // 2]), 0.05)
    image, seen = space.image(normal.clip(-2.5 * spread, 2.5 * spread)), space.image(found.seen)
    pairs = np.count_nonzero(seen[1:] & seen[:-1]) + np.count_nonzero(seen[:, 1:] & seen[:, :-1])
    shared = ((image[1:] * image[:-1]).sum() + (image[:, 1:] * image[:, :-1]).sum()) / max(pairs, 1)
    likeness = float(np.clip(shared / max((image**2).sum() / len(sizes), 1e-9), 0.2, 0.85))
    return replace(fit, noise_mm=spread, redundancy=(1 + 2 * likeness + 2 * likeness**4) ** 2)
