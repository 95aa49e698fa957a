"""The head that cleaning fits: ICT-FaceKit's, as one skin with no opening but at the chest."""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.spatial import KDTree

from bareface.core.frames import Floats, Ints
from bareface.core.rangeface import Grid
from bareface.facespace.heads import HeadModel
from bareface.geometry.raster import rasterize
from bareface.geometry.remesh import remesh
from bareface.geometry.rigid import turn
from bareface.geometry.spanning import span
from bareface.geometry.surface import compact, length, softened, subdivide, vertex_areas
from bareface.geometry.topology import boundary, cycles, edges_of, neighbour_mean, shells_of
from bareface.simulate.learn import learn_heads
from bareface.simulate.sources import Source

_SKIN_VERTICES = 11248  # ICT-FaceKit's README: the face, head and neck come before the sockets, teeth and eyes
_FRONT = Grid(400, 440, 0.25, 50.0)
_LEAST_OPENNESS = 0.2
_EDGES_MM = (1.7, 7.0)


def learn_template(source: Source) -> HeadModel:
    origin = source.base_mm[source.landmarks[0]]
    points = (source.base_mm - origin).astype(np.float64)
    front = rasterize(*_FRONT.project(points), points[:, 2], source.triangles, _FRONT.shape).clip(-60)
    skin = _seen_skin(points, source.triangles, front)
    vertices, triangles = _evened(*_closed(*compact(points, skin), front))
    used = np.unique(skin)
    tree = KDTree(points[used])
    distance, near = tree.query(vertices, 3)
    weight = 1 / (distance + 0.3) ** 2
    weight = (weight / weight.sum(axis=1, keepdims=True)).astype(np.float32)

    mean = neighbour_mean(len(vertices), edges_of(triangles))

    def carried(offset_mm: Floats) -> Floats:
        return (mean @ (mean @ np.einsum("vkc,vk->vc", offset_mm[used[near]], weight))).astype(np.float32)

    whole = replace(
        source,
        base_mm=(vertices + origin).astype(np.float32),
        triangles=triangles,
        landmarks=KDTree(vertices).query(points[source.landmarks])[1],
        identity_mm=np.array([carried(offset) for offset in source.identity_mm]),
        expression_mm={name: carried(offset) for name, offset in source.expression_mm.items()},
    )
    return learn_heads({"template": whole}, compact=True, whole=True)["template"]


def _front_at(front_mm: Floats, points_mm: Floats) -> Floats:
    return map_coordinates(front_mm, _FRONT.project(points_mm)[::-1], order=1)


def _seen_skin(points_mm: Floats, triangles: Ints, front_mm: Floats) -> Ints:
    """Without the insides of the lids, lips and nostrils, which no scanner reaches."""
    x, y, z = np.abs(points_mm[:, 0]), points_mm[:, 1], points_mm[:, 2]
    slits = (z > -55) & (((np.abs(x - 31) < 16) & (np.abs(y - 31) < 9)) | ((x < 28) & (np.abs(y + 38) < 8)))
    inside = (slits & (z < _front_at(front_mm, points_mm) - 1.2)) | (np.arange(len(z)) >= _SKIN_VERTICES)
    inside |= (length((points_mm - (0, 2, -24)) / (18, 16, 22)) < 1) & (
        _openness(points_mm, triangles) < _LEAST_OPENNESS
    )
    triangles = triangles[~inside[triangles].any(axis=1)]
    piece = shells_of(len(z), triangles)[triangles[:, 0]]
    return triangles[piece == np.bincount(piece).argmax()]


def _openness(points_mm: Floats, triangles: Ints) -> Floats:
    """The share of the directions before and below the face from which each point can be seen."""
    seen = []
    for yaw, up in product(range(-75, 76, 25), range(-80, 21, 20)):
        turned = points_mm @ turn(-yaw, up).T
        front = rasterize(*_FRONT.project(turned), turned[:, 2], triangles, _FRONT.shape).clip(-500)
        seen.append(turned[:, 2] > _front_at(front, turned) - 1)
    return np.mean(seen, axis=0)


def _closed(points_mm: Floats, triangles: Ints, front_mm: Floats) -> tuple[Floats, Ints]:
    """With the eyes, the nostrils and the lips' parting spanned; the eyes take the shape of the eyeballs."""
    edges = edges_of(triangles)
    loops = [np.array(loop) for loop in cycles(boundary(triangles)[:, ::-1]) if points_mm[loop, 1].min() > -100]
    taken = set(map(tuple, np.sort(edges).tolist()))
    centres, spans = span(points_mm, np.tile([0, 0, 1.0], (len(points_mm), 1)), loops, taken)
    rows = np.pad(np.vstack([points_mm, centres]), [(0, 0), (0, 1)], constant_values=1.2)
    rows, spans = remesh(rows, spans, 5, curved=False)
    eyes = (np.arange(len(rows)) >= len(points_mm)) & (rows[:, 1] > 20)
    rows[eyes, 2] = _front_at(front_mm, rows[eyes, :3])
    return compact(rows[:, :3], np.vstack([triangles, spans]))


def _evened(points_mm: Floats, triangles: Ints) -> tuple[Floats, Ints]:
    """The source's own density follows its curvature, but is finer than is worth storing."""
    wanted = (1.15 * np.sqrt(vertex_areas(points_mm, triangles))).clip(*_EDGES_MM)
    rows, triangles = subdivide(np.column_stack([softened(points_mm, triangles, 50, 3), wanted]), triangles)
    rows[:, :3] = softened(rows[:, :3], triangles, 16, 16)
    rows, triangles = compact(*remesh(rows, triangles, 12))
    return softened(rows[:, :3], triangles, 45, 4), triangles
