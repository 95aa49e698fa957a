"""What differs between two scans of one person, beyond the noise that the fit sees in its own residuals.

A camera's bias and an expression that the face space lacks both pass for identity. Each is a covariance of the
identity weights, learnt from real frames, and each scan gets as much of it as its own conditions call for. How much a
camera smooths is left open too, since the frames of one camera cannot show that.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from bareface.core.frames import Floats
from bareface.facespace.fit import Fit, motion_of
from bareface.facespace.space import GRID, FaceSpace
from bareface.match.evidence import SIZE, Evidence

# The fit takes neighbouring cells for less alike than they are, so that it follows fine shape. On real frames and
# simulated ones alike, its weights scatter this many times as much as its posterior says.
OVERCONFIDENCE = 2.2
# A camera whose noise is coarse is biased too. These are of a Kinect v2 at 0.9 m, which counts as 1.
_USUAL_NOISE_MM, _USUAL_REDUNDANCY = 0.85, 10.0
_LEAST_BIAS, _MOST_BIAS = 0.03, 1.2  # no scanner is free of it; more noise than this is only noise
_TURNED = np.array([0.35, 0.3])  # the sines of a yaw and a pitch that each add four times the frontal bias
_USUAL_EXPRESSION = 0.4  # the mean square of the weights of a broad smile
# One direction gains most of what several do between simulated cameras, and costs real frames of one camera little.
_SMOOTHING_MM, _SMOOTHING_SHARE = 3.5, 0.6


def coarseness(fit: Fit) -> float:
    """How large and how broad the scan's noise is: 1 for a Kinect v2, 0.25 for a Kinect v1, under 0.1 for a laser."""
    return min((fit.noise_mm / _USUAL_NOISE_MM * fit.redundancy / _USUAL_REDUNDANCY) ** 2, 100.0)


class Conditions(NamedTuple):
    """How many times a scan carries each of the two covariances."""

    camera: float
    expression: float

    @classmethod
    def of(cls, space: FaceSpace, fit: Fit) -> "Conditions":
        turned = float(((fit.camera_from_face.rotation[2, :2] / _TURNED) ** 2).sum())
        moves = fit.weights[space.identities : space.identities + space.expressions]
        return cls(
            min(_LEAST_BIAS + coarseness(fit), _MOST_BIAS) * (0.25 + turned),
            float(np.mean(moves**2)) / _USUAL_EXPRESSION,
        )


@dataclass(frozen=True, eq=False)
class ErrorModel:
    camera: Floats  # (SIZE, SIZE)
    expression: Floats
    smoothing: Floats | float = 0.0  # every scan carries this one; it follows from the face space

    @classmethod
    def of(cls, space: FaceSpace, camera: Floats, expression: Floats) -> "ErrorModel":
        way = _SMOOTHING_SHARE * _smoothed_weights(space)
        return cls(camera, expression, np.outer(way, way))

    def packed(self) -> dict[str, NDArray[Any]]:
        return {"camera": self.camera.astype(np.float32), "expression": self.expression.astype(np.float32)}

    @classmethod
    def unpack(cls, arrays: Mapping[str, NDArray[Any]], space: FaceSpace) -> "ErrorModel":
        return cls.of(space, arrays["camera"].astype(np.float64), arrays["expression"].astype(np.float64))

    def allowed_for(self, measured: Evidence, conditions: Conditions) -> Evidence:
        """What is left of the evidence of the `measured` surface as evidence of who it is."""
        own = conditions.camera * self.camera + conditions.expression * self.expression
        return measured.blurred(own + self.smoothing)

    def carried(self, source: FaceSpace, target: FaceSpace) -> "ErrorModel":
        """The same errors of the surface, in the modes of another face space."""
        change = source.weights_in(target)[1][:SIZE, :SIZE]
        return ErrorModel.of(target, change @ self.camera @ change.T, change @ self.expression @ change.T)


def _smoothed_weights(space: FaceSpace) -> Floats:
    """The identity weights that a fit gives the mean face once it is smoothed."""
    inside = space.region.astype(np.float32)
    blurred, share = (
        cv2.GaussianBlur(each, (0, 0), _SMOOTHING_MM / GRID.pitch_mm) for each in (space.image(space.mean_mm), inside)
    )
    moved_mm = blurred[space.region] / share[space.region] - space.mean_mm
    steepness = 1 + (space.everywhere.slopes(space.mean_mm) ** 2).sum(axis=0)
    trust = cv2.erode(inside, np.ones((5, 5)))[space.region] / (_USUAL_NOISE_MM * np.sqrt(steepness))
    rows = np.hstack([space.modes_mm, 100 * motion_of(space.everywhere, space.mean_mm).T], dtype=np.float32)
    rows *= trust[:, None]
    return np.linalg.solve(rows.T @ rows + np.eye(rows.shape[1]), rows.T @ (moved_mm * trust))[:SIZE]


def measured_evidence(fit: Fit) -> Evidence:
    """What a fit says of the surface as the camera saw it. Over frames that share their bias, it adds up."""
    return Evidence.of_fit(fit).scaled(1 / OVERCONFIDENCE)
