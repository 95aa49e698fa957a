"""Building blocks for procedural meshes, and smooth random fields."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from bareface.core.frames import Floats, Ints
from bareface.core.rangeface import grid_triangles


class Mesh(NamedTuple):
    vertices_mm: Floats
    triangles: Ints

    def moved(self, rotation: ArrayLike = ((1, 0, 0), (0, 1, 0), (0, 0, 1)), shift_mm: ArrayLike = 0) -> "Mesh":
        return Mesh((self.vertices_mm @ np.transpose(rotation) + shift_mm).astype(np.float32), self.triangles)


def join(meshes: Iterable[Mesh]) -> Mesh:
    parts = list(meshes)
    starts = np.cumsum([0, *(len(part.vertices_mm) for part in parts)])
    return Mesh(
        np.concatenate([part.vertices_mm for part in parts], dtype=np.float32),
        np.concatenate([part.triangles + start for part, start in zip(parts, starts, strict=False)]),
    )


@lru_cache(maxsize=256)
def _full_grid(rows: int, cols: int) -> Ints:
    return grid_triangles(np.ones((rows, cols), dtype=bool))


def sheet(x: ArrayLike, y: ArrayLike, z: ArrayLike) -> Mesh:
    """The surface through a grid of points."""
    points = np.stack(np.broadcast_arrays(x, y, z), axis=-1)
    return Mesh(points.reshape(-1, 3).astype(np.float32), _full_grid(*points.shape[:2]))


def tube(path_mm: Floats | list[Any], radius_mm: ArrayLike, sides: int = 8) -> Mesh:
    """A tube along a path, with rounded ends."""
    path = np.asarray(path_mm, dtype=np.float64)
    radius = np.broadcast_to(radius_mm, len(path))
    along = np.concatenate([path[1:2] - path[:1], path[2:] - path[:-2], path[-1:] - path[-2:-1]])
    along /= np.linalg.norm(along, axis=1, keepdims=True) + 1e-9
    cap = np.array([[1.0], [0.65]])
    path = np.concatenate([path[0] - along[0] * radius[0] * cap, path, path[-1] + along[-1] * radius[-1] * cap[::-1]])
    radius = np.r_[0, 0.75 * radius[0], radius, 0.75 * radius[-1], 0]
    along = along[np.r_[0, 0, : len(along), -1, -1]]
    aside = np.eye(3)[np.abs(along).max(axis=0).argmin()]
    aside = aside - along * (along @ aside)[:, None]
    aside /= np.linalg.norm(aside, axis=1, keepdims=True) + 1e-9
    other = along[:, [1, 2, 0]] * aside[:, [2, 0, 1]] - along[:, [2, 0, 1]] * aside[:, [1, 2, 0]]
    angle = np.linspace(0, 2 * np.pi, sides + 1)[:, None]
    points = path[:, None] + radius[:, None, None] * (aside[:, None] * np.cos(angle) + other[:, None] * np.sin(angle))
    return Mesh(points.reshape(-1, 3).astype(np.float32), _full_grid(len(path), sides + 1))


def lathe(height_mm: ArrayLike, radius_mm: ArrayLike, sides: int = 20) -> Mesh:
    """A profile turned about the y axis."""
    angle, radius = np.linspace(0, 2 * np.pi, sides + 1), np.asarray(radius_mm)[:, None]
    return sheet(radius * np.sin(angle), np.asarray(height_mm)[:, None], radius * np.cos(angle))


def blob(half_size_mm: ArrayLike, squareness: float = 2.0, detail: int = 12) -> Mesh:
    """An ellipsoid at `squareness` 2, tending to a box as it grows."""
    rise = np.linspace(np.pi / 2, -np.pi / 2, detail + 1)
    ball = lathe(np.sin(rise), np.cos(rise), 2 * detail)
    norm = (np.abs(ball.vertices_mm) ** squareness).sum(axis=1, keepdims=True) ** (1 / squareness)
    return Mesh((ball.vertices_mm / norm * half_size_mm).astype(np.float32), ball.triangles)


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], size: float | tuple[float, float]) -> Floats:
    """A field of about unit variance whose features are `size` cells (or rows, columns) across."""
    rows, cols = np.maximum(np.broadcast_to(size, 2), 1)
    coarse = rng.standard_normal((int(shape[0] / rows) + 2, int(shape[1] / cols) + 2), dtype=np.float32)
    return np.asarray(cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC), dtype=np.float32)


def folds(rng: np.random.Generator, shape: tuple[int, ...], size: float) -> Floats:
    """Ridges and valleys as in cloth, from about -1 to 1, slanted at random."""
    field = smooth_noise(
        rng, shape, (size * rng.uniform(1, 4), size) if rng.random() < 0.5 else (size, size * rng.uniform(1, 4))
    )
    slant = np.array([[1, rng.uniform(-0.8, 0.8), 0], [rng.uniform(-0.8, 0.8), 1, 0]], dtype=np.float32)
    slanted = cv2.warpAffine(
        field, slant, (shape[1], shape[0]), flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
    )
    return np.asarray(np.sqrt(slanted**2 + 0.04) - 0.8, dtype=np.float32) * float(rng.choice([-1, 1]))
