"""What belongs to a person besides the skin: hair, a beard, a trunk and clothes."""

import numpy as np
from numpy.random import Generator

from bareface.cleaning.template import NECK_MM, trunk_share
from bareface.core.frames import Floats
from bareface.geometry.rigid import turn
from bareface.geometry.surface import compact, ramp, unit
from bareface.geometry.topology import boundary, cycles
from bareface.simulate import surroundings
from bareface.simulate.scanned.forms import CENTRE_MM, Skull, directions, spread, through, waves
from bareface.simulate.shapes import Mesh, blob, join, smooth_noise, tube

_AZIMUTH = np.linspace(-180, 180, 145)


def short_hair(rng: Generator, skull: Skull) -> Mesh:
    """From a crop to a mop, growing out of the scalp behind a hairline; sometimes tied up."""
    ways = directions(np.linspace(0, 140, 57)[:, None], _AZIMUTH)
    over_ears = rng.random() < 0.25
    radius = skull.radius_mm(ways, over_ears=over_ears)
    scalp = CENTRE_MM + ways * radius[..., None]
    front, burn, nape = rng.uniform(72, 116), rng.uniform(-8, 40), rng.uniform(-60, -5)
    ear = rng.uniform(-20, 30) if over_ears else rng.uniform(40, 54)
    heights = [front, front + rng.uniform(-6, 16), rng.uniform(62, 100), 52, burn, burn, ear, ear, nape + 15, nape]
    line = np.interp(np.abs(_AZIMUTH), [0, 25, 45, 62, 76, 84, 92, 112, 135, 180], heights)
    inside = scalp[..., 1] - line + rng.uniform(0, 5) * waves(rng, scalp, spread(rng, 10, 50))
    if rng.random() < 0.1:  # bald on top
        inside = np.minimum(inside, rng.uniform(80, 115) - scalp[..., 1])
    top = spread(rng, 5, 36)
    thickness = top * (1 - rng.uniform(0, 0.85) * ramp(scalp[..., 1], 135, rng.uniform(-20, 40)))
    thickness += rng.choice([0, rng.uniform(0, 22)]) * ramp(ways[..., 2], 0.1, 0.7) * ramp(ways[..., 1], 0.3, 0.7)
    thickness *= np.exp(rng.uniform(0.03, 0.3) * waves(rng, scalp, spread(rng, 35, 110)))
    if rng.random() < 0.3:  # a parting
        thickness *= 1 - 0.6 * np.exp(-(((scalp[..., 0] - rng.normal(0, 25)) / rng.uniform(4, 12)) ** 2)) * (
            ways[..., 2] > -0.3
        )
    thickness += _locks(rng, scalp) * np.minimum(thickness / 8, 1.5)
    grown = np.where(
        inside > 0,
        thickness.clip(1) * ramp(inside, 0, spread(rng, 0.5 * top + 2, 2 * top + 25)) ** 0.6,
        inside.clip(-8),
    )
    points = CENTRE_MM + ways * (radius + grown)[..., None]
    hair = through(points)
    parts = [Mesh(*compact(hair.vertices_mm, hair.triangles[(inside.ravel() > -3)[hair.triangles].any(axis=1)]))]
    if rng.random() < 0.2:
        root = points[rng.integers(6, 42), rng.integers(6)]
        if rng.random() < 0.5:
            tied = blob(rng.uniform(24, 45, 3), 2, 20).moved(shift_mm=root + 15 * unit(root - CENTRE_MM))
        else:
            fall = np.linspace(0, 1, 30)[:, None]
            path = (
                root
                + fall**0.4 * [rng.normal(0, 15), 0, -200 - rng.uniform(15, 50) - root[2]]
                - fall**1.5 * [0, rng.uniform(90, 260), 0]
            )
            tied = tube(path, rng.uniform(14, 28) * (1 - 0.6 * fall[:, 0] ** 2), 24)
        parts.append(roughened(rng, tied, 2.0))
    return join(parts)


def _locks(rng: Generator, scalp_mm: Floats) -> Floats:
    """Tufts, curls, and strands combed down or back, in millimetres."""
    shape = scalp_mm.shape[:2]
    tufts = spread(rng, 0.2, 3) * waves(rng, scalp_mm, spread(rng, 7, 30), 24)
    down = (
        smooth_noise(rng, shape, (rng.uniform(5, 20), rng.uniform(1, 4)))
        * np.linspace(0, 5, shape[0]).clip(0, 1)[:, None]
    )
    back = waves(rng, scalp_mm @ turn(*rng.normal(0, 30, 3)), (rng.uniform(5, 14), 30, 70), 24)
    return tufts + rng.uniform(0, 2) * (down if rng.random() < 0.5 else back)


def roughened(rng: Generator, mesh: Mesh, most_mm: float) -> Mesh:
    points = mesh.vertices_mm
    relief = waves(rng, points, (rng.uniform(6, 20), rng.uniform(12, 70), rng.uniform(6, 20)), 16) + waves(
        rng, points, 45
    )
    moved = points + unit(points - CENTRE_MM) * (rng.uniform(0.1, most_mm) * relief)[:, None]
    return Mesh(moved.astype(np.float32), mesh.triangles)


def beard(rng: Generator, head: Mesh, mouth_y_mm: float) -> Mesh:
    """A full beard, a goatee or a moustache, which leaves the lips free."""
    points = head.vertices_mm
    x, y, z = points.T
    below = mouth_y_mm - y
    grown = ramp(below + rng.uniform(0.1, 0.6) * (np.abs(x) - 25).clip(0) * (x**2 > 0), -22, rng.uniform(-14, 0))
    grown *= ramp(z, -110, -80) * ramp(y, -118, -92) * ramp(np.hypot(x / 27, (below - 3) / 8), 0.8, 1.5)
    style = rng.random()
    if style < 0.35:
        grown *= ramp(np.abs(x), 42, 28) * (ramp(below, 8, 0) if style < 0.12 else 1)
    thickness = (
        spread(rng, 3, 18) * (1 + 0.15 * waves(rng, points, spread(rng, 6, 25))) * (0.45 + 0.55 * ramp(below, -5, 25))
    )
    moved = points + unit(points - [0, -15, -85]) * (grown * thickness - 1)[:, None]
    chin = grown * ramp(below, 15, 50) * ramp(np.abs(x), 60, 10) * ramp(z, -90, -40)
    moved += rng.choice([0, rng.uniform(0, 50)]) * chin[:, None] * np.array([0, -1, 0.2])
    return Mesh(*compact(moved.astype(np.float32), head.triangles[(grown > 0.02)[head.triangles].any(axis=1)]))


def trunk(head: Mesh) -> Mesh:
    """The head with its rims below the neck drawn down and shut, so that nothing looks into it."""
    parts, fall = [head], np.linspace(0, 1, 16)[:, None, None]
    for rim in cycles(boundary(head.triangles)):
        edge = head.vertices_mm[[*rim, rim[0]]]
        if edge[:, 1].max() < NECK_MM[1] + 10:
            rows = edge + 28 * np.tanh(5 * fall) * unit((edge - NECK_MM) * [1, 0, 1]) - fall * [0, 260, 0]
            rows[-1] = rows[-1].mean(axis=0)
            parts.append(through(rows))
    return join(parts)


def clothes(rng: Generator, torso: Mesh) -> Mesh:
    """A top with a neckline over `torso` or over a tailor's form, and often a collar or a hood let down."""
    if rng.random() < 0.25:
        return surroundings.body(rng)
    points = torso.vertices_mm
    offset = points - NECK_MM
    neckline = rng.uniform(-112, -92) - rng.uniform(15, 70) * ramp(offset[:, 2], -30, 70)
    inside = neckline - points[:, 1] + 0.25 * (np.abs(points[:, 0]) - 60).clip(0)
    creases = rng.uniform(0, 4) * np.abs(waves(rng, points @ turn(*rng.normal(0, 40, 3)), (25, 70, 50)))
    gap = (spread(rng, 4, 22) + creases) * ramp(inside, -3, rng.uniform(3, 25)) - 1
    moved = points + unit(points - [0, -290, -135]) * gap[:, None]
    parts = [Mesh(*compact(moved.astype(np.float32), torso.triangles[(inside > -3)[torso.triangles].all(axis=1)]))]
    style = rng.random()
    if style < 0.55:
        opening = rng.choice([0, rng.uniform(5, 35)], p=[0.3, 0.7])
        around = np.radians(np.linspace(opening, 360 - opening, 60))
        tall, flare = rng.uniform(12, 42), rng.uniform(2, 22)
        rise, out = np.array([[0, 0.5, 1, 1.05, 0.95, 0.5, -0.3], [0, 0, 0, 0.2, 0.4, 0.7, 1.1]])[..., None]
        radius = rng.uniform(58, 74) + flare * out
        height = rng.uniform(-138, -120) - rng.uniform(12, 30) * np.cos(around) + tall * rise
        ring = np.stack(
            np.broadcast_arrays(radius * np.sin(around), height, NECK_MM[2] + 1.05 * radius * np.cos(around)), -1
        )
        parts.append(roughened(rng, through(ring), 1.5))
    elif style < 0.68:
        around = np.radians(np.linspace(35, 325, 40))
        path = np.column_stack([88 * np.sin(around), -140 - 28 * np.cos(around), NECK_MM[2] - 10 + 95 * np.cos(around)])
        parts.append(roughened(rng, tube(path, rng.uniform(16, 34) * (0.75 - 0.4 * np.cos(around)), 16), 4))
    return join(parts)


def turned_at_neck(points_mm: Floats, angles_deg: Floats, shift_mm: Floats) -> Floats:
    """The points with the trunk turned and moved under a head that stays still."""
    offset = points_mm - NECK_MM
    return (points_mm + trunk_share(points_mm)[:, None] * (offset @ turn(*angles_deg).T - offset + shift_mm)).astype(
        np.float32
    )
