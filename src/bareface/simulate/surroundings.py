"""What a scene holds besides heads: bodies, clothes, walls and clutter."""

import numpy as np
from numpy.random import Generator

from bareface.core.camera import Intrinsics
from bareface.core.frames import Floats
from bareface.geometry.rigid import turn
from bareface.simulate.fitting import AXIS_Z_MM
from bareface.simulate.held import hand_mesh, random_mesh
from bareface.simulate.shapes import Mesh, blob, folds, join, sheet, tube

NECK_MM = np.array([0, -110, AXIS_Z_MM - 10])  # the point about which a head turns on its body


def body(rng: Generator) -> Mesh:
    """Neck, collar, shoulders and arms, in the frame of a face that looks straight ahead."""
    wide, deep, drop = rng.uniform(160, 235), rng.uniform(85, 140), rng.uniform(-25, 25)
    height = np.array([-60, -105, -120, -135, -150, -170, -200, -250, -320, -400, -500, -650]) + np.r_[0, [drop] * 11]
    collar = rng.choice([1, rng.uniform(1, 1.45)])
    half_width = np.r_[42, 48 * collar, 56 * collar, 85, wide * np.array([0.68, 0.92, 1.02, 1, 0.9, 0.85, 0.85, 0.9])]
    half_depth = np.r_[42, 48 * collar, 54 * collar, 60, deep * np.r_[0.64, 0.74, 0.86, 1, rng.uniform(0.9, 1.25, 4)]]
    angle = np.linspace(0, 2 * np.pi, 29)
    torso = sheet(
        half_width[:, None] * np.sin(angle), height[:, None], half_depth[:, None] * np.cos(angle) + NECK_MM[2]
    )
    arms = [
        tube(
            [
                [side * (wide - 25), drop - 215, NECK_MM[2]],
                [side * (wide + rng.uniform(0, 90)), -470, rng.uniform(-150, 40)],
            ],
            rng.uniform(42, 58),
            10,
        )
        for side in (-1, 1)
    ]
    return join([torso, *arms])


def chair(rng: Generator) -> Mesh:
    """A backrest, headrest or pillow, in the body's frame."""
    place = (rng.normal(0, 90), rng.uniform(-260, 0), rng.uniform(-400, -270))
    return blob((rng.uniform(110, 260), rng.uniform(110, 300), 45), rng.uniform(2.5, 6), 8).moved(shift_mm=place)


def creases_mm(rng: Generator, shape: tuple[int, int], mm_per_pixel: float) -> Floats:
    """Relief to add to the depth of clothes."""
    large, small = (folds(rng, shape, size / mm_per_pixel) for size in (rng.uniform(25, 70), rng.uniform(8, 22)))
    return large * np.float32(rng.uniform(0, 13)) + small * np.float32(rng.uniform(0, 3))


def clutter(rng: Generator) -> Mesh:
    """One object about the origin: a ball the size of a head, a box, a hand, crumpled cloth, a board or a lump."""
    kind = rng.integers(6)
    if kind == 0:
        mesh = blob(rng.uniform(65, 125) * rng.uniform(0.85, 1.15, 3))
    elif kind == 1:
        mesh = blob(rng.uniform(30, 220, 3), rng.choice([4, 16]))
    elif kind == 2:
        mesh = hand_mesh(rng, rng.random(5) * rng.random())
    elif kind in (3, 4):
        x, y = (np.linspace(-1, 1, 36) * rng.uniform(70, 220), np.linspace(-1, 1, 36)[:, None] * rng.uniform(90, 220))
        relief = rng.uniform(5, 28) * folds(rng, (36, 36), rng.uniform(3, 9)) - rng.uniform(0, 0.004) * (x**2 + y**2)
        mesh = sheet(x, y, relief if kind == 3 else rng.normal(0, 0.002) * x**2)
    else:
        mesh = random_mesh(rng).moved(np.eye(3) * rng.uniform(1, 2.5))
    return mesh.moved(turn(rng.normal(0, 25) + 180, rng.normal(0, 25), rng.uniform(0, 360)))


def wall_mm(rng: Generator, camera: Intrinsics, shape: tuple[int, int], behind_mm: Floats) -> Floats:
    """The depth of a plane that passes some way behind a point."""
    normal = turn(rng.normal(0, 18), rng.normal(0, 8))[2].astype(np.float32)
    offset = normal @ behind_mm + np.exp(rng.uniform(np.log(230), np.log(2200)))
    x, y = (np.arange(shape[1]) - camera.cx) / camera.fx, (np.arange(shape[0]) - camera.cy) / camera.fy
    facing = (normal[0] * x).astype(np.float32) + (normal[1] * y + normal[2]).astype(np.float32)[:, None]
    depth = np.float32(offset) / np.maximum(facing, 1e-3)
    return depth * ((depth > 0) & (depth < 4500))
