"""A grey picture aligned with the depth: shading times a made-up personal skin pattern."""

import cv2
import numpy as np
from numpy.random import Generator

from bareface.core.camera import Intrinsics
from bareface.core.frames import Bools, Floats, Pose
from bareface.core.rangeface import Grid
from bareface.simulate.heads import Person
from bareface.simulate.shapes import smooth_noise

_SKIN = Grid(160, 128, 1.5, 120.0)


def _albedo(person: Person) -> Floats:
    rng = np.random.default_rng([person.seed, 2])
    x, y = _SKIN.xy_mm[..., 0], _SKIN.xy_mm[..., 1]
    marks = person.neutral_mm[person.model.landmarks]
    eye, mouth = (marks[3] + marks[4]) / 2, (marks[5] + marks[6]) / 2

    def spot(dx: Floats, dy: Floats, width: float, height: float) -> Floats:
        return np.exp(-(((dx / width) ** 2 + (dy / height) ** 2) ** 2))

    aside = np.abs(x) - eye[0]
    brow = spot(
        aside,
        y - eye[1] - rng.uniform(13, 20) + rng.uniform(0, 0.015) * aside**2,
        rng.uniform(17, 25),
        rng.uniform(2.5, 6),
    )
    dark = (
        rng.uniform(0.15, 0.7) * brow
        + 0.7 * spot(aside, y - eye[1], 6, 5)
        + rng.uniform(0.05, 0.35) * spot(x, y - mouth[1], 24, 8)
    )
    mottle = 0.05 * smooth_noise(rng, _SKIN.shape, 14) + 0.03 * smooth_noise(rng, _SKIN.shape, 4)
    return (rng.uniform(0.3, 0.9) * (1 - dark).clip(0.1) * (1 + mottle)).astype(np.float32)


def paint(
    rng: Generator, depth_mm: Floats, camera: Intrinsics, skin: Bools, person: Person | None, view_from_face: Pose
) -> np.ndarray:
    """A uint8 picture of true depths under a random light, with a random pattern on all that is not skin."""
    points = camera.unproject(depth_mm)
    albedo = np.clip(0.5 + 0.2 * smooth_noise(rng, depth_mm.shape, rng.uniform(4, 40)), 0.05, 1)
    if person is not None:
        col, row = _SKIN.project(view_from_face.inverse().apply(points))
        albedo = np.where(
            skin, cv2.remap(_albedo(person), col, row, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), albedo
        )
    normal = np.cross(np.gradient(points, axis=0), np.gradient(points, axis=1))
    light = np.array([*rng.normal(0, 0.35, 2), -1.0])
    lit = (normal @ light / np.linalg.norm(light) / (np.linalg.norm(normal, axis=-1) + 1e-9)).clip(0)
    ambient = rng.uniform(0.2, 0.6)
    grey = cv2.GaussianBlur(albedo * (ambient + (1 - ambient) * lit), (0, 0), 0.6) * rng.uniform(170, 280)
    return (grey + rng.normal(0, 2, grey.shape)).clip(0, 255).astype(np.uint8)
