"""Fitting the face space to a user's own scans."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bareface.core.errors import InputError
from bareface.core.rangeface import Label
from bareface.facespace.components import principal_components
from bareface.facespace.space import FaceSpace
from bareface.pipeline.face import Face

FEWEST_SCANS = 10
_PRIOR_FACES = 150  # how many of the user's scans the space that it starts from counts as
_LEAST_VISIBLE = 0.7


def adapt_space(space: FaceSpace, faces: Iterable[Face]) -> FaceSpace:
    """Blend the mean and the identity modes with those of these faces, at rest. Covered faces are left out."""
    clear = (
        face
        for face in faces
        if (face.range_face.labels[space.region] == Label.VISIBLE).mean() > _LEAST_VISIBLE and not face.is_occluded
    )
    shapes = np.array([face.neutral().range_face.z_mm[space.region] for face in clear], dtype=np.float32)
    if len(shapes) < FEWEST_SCANS:
        raise InputError(f"Only {len(shapes)} scans show a whole bare face; give at least {FEWEST_SCANS}.")
    share = len(shapes) / (len(shapes) + _PRIOR_FACES)
    shift, old = shapes.mean(axis=0) - space.mean_mm, space.modes_mm[:, : space.identities]
    # Rows whose sum of squares is the covariance of the mixture of both populations.
    rows = np.vstack(
        [
            old.T * (1 - share) ** 0.5,
            (shapes - shapes.mean(axis=0)) * (share / len(shapes)) ** 0.5,
            shift * (share * (1 - share)) ** 0.5,
        ]
    )
    modes = principal_components(rows * len(rows) ** 0.5, space.identities)[0].T
    in_old = np.linalg.lstsq(old, np.column_stack([modes, share * shift]), rcond=None)[0]
    marks = space.landmark_modes_mm[..., : space.identities] @ in_old
    return replace(
        space,
        population_means=space.population_means[:0],  # they are in the old modes
        population_covariances=space.population_covariances[:0],
        mean_mm=space.mean_mm + share * shift,
        modes_mm=np.hstack([modes, space.modes_mm[:, space.identities :]]),
        landmarks_mm=space.landmarks_mm + marks[..., -1],
        landmark_modes_mm=np.concatenate([marks[..., :-1], space.landmark_modes_mm[..., space.identities :]], axis=-1),
    )
