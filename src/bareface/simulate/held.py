"""Things that are held in front of a face: each function builds one and puts it there."""

import numpy as np
from numpy.random import Generator

from bareface.geometry.rigid import turn
from bareface.simulate.fitting import Dummy
from bareface.simulate.shapes import Mesh, blob, folds, join, lathe, sheet, smooth_noise, tube


def place(
    rng: Generator, dummy: Dummy, mesh: Mesh, at_mm: tuple[float, float] | None = None, touching: float = 0.35
) -> Mesh:
    x, y = at_mm or (rng.uniform(-60, 60), rng.uniform(-75, 65))
    gap = rng.uniform(-2, 4) if rng.random() < touching else np.exp(rng.uniform(np.log(4), np.log(120)))
    return dummy.hold(mesh.moved(shift_mm=(x, y, 0)), gap)


def _tilted(rng: Generator, mesh: Mesh, tilt_deg: float, roll_deg: float = 180) -> Mesh:
    return mesh.moved(turn(rng.normal(0, tilt_deg), rng.normal(0, tilt_deg), rng.uniform(-roll_deg, roll_deg)))


def hand_mesh(rng: Generator, curls: np.ndarray) -> Mesh:
    """A hand and forearm: fingers along +y, knuckles at the origin, palm toward -z. `curls`: thumb first, 0 to 1."""
    thick, spread = rng.uniform(0.85, 1.2), rng.choice([0, rng.uniform(0, 14)])
    parts = [blob((42, 52, 14 * thick), 3, 8).moved(shift_mm=(0, -42, 0))]
    parts.append(
        tube(
            [[0, -85, -3], [0, -115, -3], [rng.normal(0, 40), -330, rng.uniform(-70, 120)]],
            [26, rng.uniform(24, 40), 44],
            10,
        )
    )
    roots = [(-34, -62, -6), (-29, -2, 1), (-10, 2, 2), (9.5, -1, 1), (28, -9, 0)]
    headings = np.radians([-rng.uniform(15, 65), -1.3 * spread, -0.3 * spread, 0.7 * spread, 1.8 * spread])
    for root, heading, length, radius, curl in zip(
        roots, headings, (82, 84, 93, 86, 68), (13, 10.3, 10.3, 9.8, 9), curls, strict=True
    ):
        bend = np.cumsum([1.2, 1.6, 0.9]) * curl
        steps = np.column_stack([np.sin(heading) * np.cos(bend), np.cos(heading) * np.cos(bend), -np.sin(bend)])
        path = np.cumsum([root, *(steps * np.array([[0.47], [0.3], [0.2]]) * length)], axis=0)
        parts.append(tube(path, radius * thick * np.array([1.15, 1, 0.9, 0.78])))
    return join(parts).moved(np.diag([rng.choice([-1, 1]), 1, 1]) * rng.uniform(0.85, 1.15))


def hand(rng: Generator, dummy: Dummy) -> Mesh:
    """One open hand, flat or cupped around the face, or sometimes two."""
    hands = []
    for _ in range(1 if rng.random() < 0.88 else 2):
        mesh = hand_mesh(rng, (rng.uniform(-0.03, 0.22) + rng.normal(0, 0.03, 5)))
        mesh = _tilted(rng, mesh.moved(turn(rng.choice([0, 180], p=[0.8, 0.2]))), 12, 115)
        x, y = rng.uniform(-60, 60), rng.uniform(-80, 60)
        points = mesh.vertices_mm
        points[:, 2] -= rng.choice([0, rng.uniform(0, 0.008)]) * (points[:, 0] + x).clip(-85, 85) ** 2
        hands.append(place(rng, dummy, mesh, (x, y), touching=0.5))
    return join(hands)


def hand_over(rng: Generator, dummy: Dummy, *, eye: bool) -> Mesh:
    """A hand laid across the mouth, or raised over one eye."""
    side = rng.choice([-1, 1])
    roll, at = (side * rng.uniform(5, 35), (side * 38, 42)) if eye else (side * rng.uniform(55, 90), (0, -48))
    mesh = hand_mesh(rng, rng.uniform(0.03, 0.18) + rng.normal(0, 0.02, 5)).moved(turn(0, 0, roll))
    return place(rng, dummy, mesh, tuple(rng.normal(at, 6)), touching=0.9)


def fingers(rng: Generator, dummy: Dummy) -> Mesh:
    """A fist, or a hand with some fingers stretched out."""
    curls = np.where(rng.random(5) < [0.4, 0.75, 0.4, 0.2, 0.2], rng.uniform(0, 0.2, 5), rng.uniform(0.6, 1, 5))
    mesh = hand_mesh(rng, curls).moved(turn(rng.uniform(0, 360)), (0, -rng.uniform(0, 60), 0))
    return place(rng, dummy, _tilted(rng, mesh, 12, 100), touching=0.5)


def _gripped(rng: Generator, mesh: Mesh, grip_mm: tuple[float, float, float]) -> Mesh:
    """Half of the time, with the hand that holds it."""
    if rng.random() < 0.5:
        return mesh
    return join([mesh, _tilted(rng, hand_mesh(rng, rng.uniform(0.25, 0.55, 5)), 10, 90).moved(shift_mm=grip_mm)])


def cup(rng: Generator, dummy: Dummy) -> Mesh:
    tall, top = rng.uniform(70, 170), rng.uniform(28, 48)
    base = top * rng.uniform(0.6, 1.1)
    wall = np.linspace(0, 1, 8)
    parts = [
        lathe(np.r_[-tall, tall * (wall - 1), 0, -tall + 5], np.r_[0, base + (top - base) * wall, top - 4, base - 4])
    ]
    if rng.random() < 0.5:
        arc = np.linspace(-1.6, 1.6, 7)
        parts.append(tube(np.column_stack([top + 28 * np.cos(arc) - 3, 28 * np.sin(arc) - tall / 2, 0 * arc]), 5))
    mesh = _gripped(rng, join(parts).moved(turn(rng.uniform(0, 360))), (0, -tall / 2, top + 12))
    return place(
        rng,
        dummy,
        mesh.moved(turn(0, rng.uniform(-70, 10), rng.normal(0, 15))),
        (rng.normal(0, 25), rng.uniform(-50, 35)),
    )


def phone(rng: Generator, dummy: Dummy) -> Mesh:
    size = (rng.uniform(25, 42), rng.uniform(55, 82), rng.uniform(3.5, 8))
    return place(rng, dummy, _tilted(rng, _gripped(rng, blob(size, 12), (0, -35, 20)), 18, 100))


def scissors(rng: Generator, dummy: Dummy) -> Mesh:
    ring, parts = np.linspace(0, 2 * np.pi, 11), []
    for angle in np.array([-1, 1]) * rng.uniform(3, 28):
        blade = blob((rng.uniform(5, 8), 70, 1.5), 2.5, 6).moved(shift_mm=(0, 30, 0))
        loop = tube(np.column_stack([13 * np.cos(ring), 20 * np.sin(ring) - 58, 0 * ring]), 4, 5)
        parts.append(join([blade, loop]).moved(turn(0, 0, angle)))
    return place(rng, dummy, _tilted(rng, join(parts), 15), (rng.normal(0, 25), rng.normal(0, 35)))


def newspaper(rng: Generator, dummy: Dummy, *, half: bool = False) -> Mesh:
    """A sheet, a folded paper or a book, with an edge or corner across the face, or over its left or right `half`."""
    x = np.linspace(-0.5, 0.5, 21) * rng.uniform(120, 380)
    y = np.linspace(0, -1, 17)[:, None] * rng.uniform(130, 300)
    z = rng.choice([0, rng.normal(0, 0.3)]) * np.abs(x) + rng.normal(0, 0.0008) * x**2 + rng.normal(0, 0.0004) * y**2
    paper = sheet(x, y, z + rng.choice([0, rng.uniform(0, 4)]) * folds(rng, z.shape, 4))
    reach = (rng.uniform(-1, 1) * (x[-1] - 10) * rng.random() ** 0.5, rng.uniform(-55, 22), 0)
    roll = rng.choice([0, 90, -90, 180], p=[0.45, 0.23, 0.23, 0.09]) + rng.normal(0, 16)
    if half:
        reach, roll = (0, rng.normal(0, 5), 0), rng.choice([-90, 90]) + rng.normal(0, 5)
    paper = paper.moved(turn(*rng.normal(0, 12, 2)), reach).moved(turn(0, 0, roll))
    return place(rng, dummy, paper, (0, 0), touching=0.25)


def random_mesh(rng: Generator) -> Mesh:
    """Lumps, boxes and rods of no particular kind."""
    parts = []
    for _ in range(rng.integers(1, 4)):
        if rng.random() < 0.35:
            path = np.linspace(-1, 1, 9)[:, None] * [0, rng.uniform(50, 150), 0] + smooth_noise(
                rng, (9, 3), (4, 1)
            ) * rng.uniform(0, 14)
            part = tube(path, np.exp(rng.uniform(np.log(2), np.log(24))) * rng.uniform(0.8, 1.2, 9))
        else:
            part = blob(np.exp(rng.uniform(np.log(8), np.log(75), 3)), rng.choice([1.3, 2, 2, 4, 14]))
            waves = np.sin(part.vertices_mm @ rng.normal(0, 0.06, (3, 5)) + rng.uniform(0, 7, 5)).sum(
                axis=1, keepdims=True
            )
            part = Mesh(part.vertices_mm * (1 + rng.choice([0, rng.uniform(0, 0.14)]) * waves), part.triangles)
        parts.append(_tilted(rng, part, 40).moved(shift_mm=rng.normal(0, 22, 3)))
    return join(parts)


def shape(rng: Generator, dummy: Dummy) -> Mesh:
    return place(rng, dummy, random_mesh(rng))


def modelled(rng: Generator, dummy: Dummy, mesh: Mesh) -> Mesh:
    """Someone's own mesh, with its broad side more or less toward the camera."""
    centred = mesh.vertices_mm - mesh.vertices_mm.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1].T[::-1] * rng.choice([-1, 1], (3, 1))
    return place(rng, dummy, _tilted(rng, Mesh(centred, mesh.triangles).moved(axes * rng.uniform(0.85, 1.15)), 25))
