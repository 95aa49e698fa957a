"""The model's part for cleaning, and the zones of its template head."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from bareface.core.frames import Bools, Floats, Ints
from bareface.core.network import Network
from bareface.facespace.heads import HeadModel
from bareface.geometry.surface import dot, length, ramp, unit, vertex_areas, vertex_normals
from bareface.geometry.topology import edges_of, laplacian, neighbour_mean, solver
from bareface.model.file import Model, load_model
from bareface.model.network import Graph

PART = "cleaning"
MIRROR = np.array([-1.0, 1.0, 1.0])
NECK_MM = np.array([0.0, -105.0, -122.0])  # the point about which the trunk turns
MOST_OF_TRUNK = 0.9  # of `trunk_share`; lower down, chests and clothes differ too much for the template to be of use
_BLUR_MM = 10.0


def trunk_share(points_mm: Floats) -> Floats:
    """How far points move with the trunk: 0 on the head, 1 from the base of the neck down."""
    offset = points_mm - NECK_MM
    return ramp(offset[:, 1] + 0.45 * offset[:, 2], 25, -55) * ramp(length(points_mm - [0, -45, -40]), 65, 120)


@dataclass(frozen=True, eq=False)
class HeadTemplate:
    """One skin, from the crown to the chest, and the network that goes with it."""

    heads: HeadModel
    network: Network

    @cached_property
    def mean_mm(self) -> Floats:
        return self.heads.mean_mm.astype(np.float64)

    @cached_property
    def modes_mm(self) -> Floats:
        """(vertices, modes, 3), for weights drawn from N(0, 1): identity, expression, size, and the trunk's posture."""
        axes = np.eye(3)[:, None]
        trunk = trunk_share(self.mean_mm)[:, None]
        sizes = [0.04 * self.mean_mm, *(0.015 * axes * self.mean_mm)]
        posture = [*(0.15 * trunk * np.cross(axes, self.mean_mm - NECK_MM)), *(8 * trunk * axes)]
        modes = [*self.heads.identity_mm, *(0.35 * self.heads.expression_mm), *sizes, *posture]
        stacked = np.stack(modes, axis=1).reshape(len(trunk), -1)
        mean = neighbour_mean(len(trunk), edges_of(self.heads.triangles)).astype(np.float32)
        # Stored in 8 bits, they would leave the skull rough.
        return (mean @ (mean @ stacked.astype(np.float32))).reshape(len(trunk), -1, 3)

    @cached_property
    def laplacian(self) -> sparse.csr_matrix:
        return laplacian(len(self.mean_mm), edges_of(self.heads.triangles))

    @cached_property
    def areas_mm2(self) -> Floats:
        return vertex_areas(self.mean_mm, self.heads.triangles)

    @cached_property
    def _blur(self) -> Callable[[Floats], Floats]:
        return solver(self.laplacian + sparse.diags(self.areas_mm2 / _BLUR_MM**2))

    def blurred(self, values: Floats) -> Floats:
        """Values (vertices, k) without their detail."""
        return self._blur(values * self.areas_mm2[:, None] / _BLUR_MM**2)

    @cached_property
    def from_folds_mm(self) -> Floats:
        """How far each vertex is from the folds of the eyes, nose, lips and ears."""
        normals = vertex_normals(self.mean_mm, self.heads.triangles)
        folded = dot(normals, unit(self.blurred(normals))) < 0.9
        return KDTree(self.mean_mm[folded]).query(self.mean_mm)[0]

    @cached_property
    def ears(self) -> Bools:
        """With the skin around them, over which another person's may stand."""
        x, y, z = self.mean_mm.T
        return (self.from_folds_mm < 12) & (np.abs(x) > 55) & (y > -40) & (z < -90)

    @cached_property
    def opposite(self) -> Ints:
        """For each vertex, the nearest to its mirror image."""
        return KDTree(self.mean_mm).query(self.mean_mm * MIRROR)[1]

    @cached_property
    def scalp(self) -> Floats:
        """From 0 on the face, ears and neck to 1 behind an average hairline."""
        x, y, z = self.mean_mm.T
        azimuth = np.degrees(np.arctan2(np.abs(x), z + 102))
        hairline = np.interp(azimuth, [0, 35, 62, 80, 88, 116, 130, 180], [92, 90, 52, 30, 44, 44, -15, -35])
        return ramp(y - hairline, -4, 8)


@lru_cache(maxsize=2)
def template_of(model: Model) -> HeadTemplate:
    """A model that was trained without this part, as those of release 0.1 were, borrows the bundled one."""
    part = (model if PART in model.names() else load_model()).part(PART)
    return HeadTemplate(HeadModel.unpack(part), Graph(part["onnx"]))
