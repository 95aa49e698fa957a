"""The template fitted to a scan's skin, and then bent to pass through it. Everything is in the face frame."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from bareface.cleaning.template import MIRROR, HeadTemplate, trunk_share
from bareface.core.frames import Bools, Floats, Ints, Pose
from bareface.geometry.rigid import rotation
from bareface.geometry.surface import dot, length, sums, unit, vertex_normals
from bareface.geometry.topology import solver

_SAMPLES = 3000
_INDEPENDENT_MM2 = 600.0  # the model's misfit is alike over about this much skin, so that counts as one measurement
_WORTH_OF_FEATURES = 6.0  # lips, lids and ears are small, but a graft must line up with them
_SKIN_MM = 1.3  # the size of that misfit
_LANDMARK_MM = 5.0  # hidden ones are only estimates
_POSE_SIGMA = np.array([0.08, 0.1, 0.08, 6, 6, 6])  # radians and millimetres, of the face's own pose
_ROUNDS = 9
_ALIGNED = 0.93  # the cosine between two normals above which no other vertex would suit much better


@dataclass(frozen=True, eq=False)
class Head:
    template: HeadTemplate
    vertices_mm: Floats
    sigma_mm: Floats  # for each vertex, along its normal, were nothing measured close by
    face_from_head: Pose  # the head's own frame has its plane of symmetry at x = 0
    has_hair: bool = False

    @classmethod
    def average(cls, template: HeadTemplate) -> "Head":
        return cls(template, template.mean_mm, np.zeros(len(template.mean_mm)), Pose.identity())

    @property
    def triangles(self) -> Ints:
        return self.template.heads.triangles

    @cached_property
    def normals(self) -> Floats:
        return vertex_normals(self.vertices_mm, self.triangles)

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.vertices_mm, leafsize=24, balanced_tree=False)

    def feet(self, points_mm: Floats, normals: Floats | None = None) -> tuple[Ints, Floats]:
        """The vertex under each point, and the point's height over the head, negative inside it.

        With `normals`, it is one that faces the same way if that is nearly as near, as on the right side of an ear.
        """
        foot = self.tree.query(points_mm, eps=0.2)[1]
        if normals is not None:
            askew = np.flatnonzero((dot(self.normals.take(foot, axis=0), normals) < _ALIGNED) & normals.any(axis=1))
            distance, near = self.tree.query(points_mm[askew], 6, eps=0.2)
            cost = distance + 4 * (1 - dot(self.normals[near], normals[askew, None]))
            foot[askew] = near[np.arange(len(near)), cost.argmin(axis=1)]
        offset = points_mm - self.vertices_mm.take(foot, axis=0)
        height = dot(offset, self.normals.take(foot, axis=0))
        # Beside the rim, or a sharp edge, the tangent plane says little.
        return foot, np.copysign(np.maximum(np.abs(height), length(offset) - 5), height)

    def mirrored(self, vectors: Floats) -> Floats:
        turned = self.face_from_head.rotation
        return (vectors @ turned * MIRROR) @ turned.T

    def reflected(self, points_mm: Floats) -> Floats:
        """In the head's plane of symmetry."""
        origin = self.face_from_head.translation_mm
        return origin + self.mirrored(points_mm - origin)

    @cached_property
    def _asymmetry_mm(self) -> Floats:
        """For each vertex, the way from its mirror image to the same place on the other side."""
        mean, opposite = self.template.mean_mm, self.template.opposite
        twins = self.vertices_mm[opposite] + (mean * MIRROR - mean[opposite]) @ self.face_from_head.rotation.T
        return self.template.blurred(twins - self.mirrored(self.vertices_mm))

    def at(self, points_mm: Floats, values: Floats) -> Floats:
        """Values (vertices, k) at points on the head."""
        distance, near = self.tree.query(points_mm, 4, eps=0.2)
        weight = 1 / (distance + 0.3) ** 2
        return np.einsum("nk,nkc->nc", weight / weight.sum(axis=1, keepdims=True), values[near])

    def twins_mm(self, points_mm: Floats, foot: Ints | None = None) -> Floats:
        """For points on the head, the same places on its other side; roughly but quickly from their `feet`."""
        offset = self.at(points_mm, self._asymmetry_mm) if foot is None else self._asymmetry_mm[foot]
        return self.mirrored(points_mm) + offset


@dataclass(frozen=True, eq=False)
class Clues:
    """Points that lie a known height over the bare head; on skin it is 0."""

    points_mm: Floats
    normals: Floats  # outward, or zero
    areas_mm2: Floats
    above_mm: Floats
    error_mm: Floats

    def __getitem__(self, chosen: Bools | Ints) -> "Clues":
        return Clues(*(values[chosen] for values in vars(self).values()))


def fit_head(template: HeadTemplate, clues: Clues, landmarks_mm: Floats) -> Head:
    """The likeliest head by iterated closest points: Gauss-Newton steps on its pose and its weights together."""
    featured = clues.above_mm == 0
    featured[featured] = template.from_folds_mm[Head.average(template).feet(clues.points_mm[featured])[0]] < 5
    share = (clues.areas_mm2 * np.where(featured, _WORTH_OF_FEATURES, 1)).cumsum()
    clues = clues[np.searchsorted(share, (np.arange(_SAMPLES) + 0.5) / _SAMPLES * share[-1])] if len(share) else clues
    worth = (share[-1] if len(share) else 0) / _SAMPLES / _INDEPENDENT_MM2
    modes, marks = template.modes_mm, template.heads.landmarks
    prior = np.concatenate([_POSE_SIGMA**-2, np.ones(modes.shape[1])])
    head, state = Head.average(template), np.zeros(len(prior))

    def slopes(vertices: Ints, directions: Floats) -> Floats:
        """How far each vertex moves in its direction with each number of the state."""
        shaped = np.einsum(
            "nmc,nc->nm", modes[vertices], (directions @ head.face_from_head.rotation).astype(np.float32)
        )
        return np.hstack([np.cross(head.vertices_mm[vertices], directions), directions, shaped])

    for step in range(_ROUNDS):
        foot, height = head.feet(clues.points_mm, clues.normals)
        miss = height - clues.above_mm
        error = np.hypot(_SKIN_MM + 3 * trunk_share(template.mean_mm[foot]), clues.error_mm)
        # Cauchy's weights, wide at first. The head cannot come through what lies on it, so those never count less.
        weight = worth / error**2 / (1 + (miss / (error * (1.5 + 8 * 0.5**step))) ** 2)
        weight = np.where((height < 0) & (clues.above_mm > 0), np.maximum(weight, worth / 4**2), weight)
        weight *= dot(clues.normals, head.normals[foot]) > -0.2
        rows = np.vstack(
            [slopes(foot, head.normals[foot]), slopes(marks.repeat(3), np.tile(np.eye(3), (len(marks), 1)))]
        )
        miss = np.concatenate([miss, (landmarks_mm - head.vertices_mm[marks]).ravel()])
        weight = np.concatenate([weight, np.full(3 * len(marks), _LANDMARK_MM**-2)])
        precision = (rows.T * weight) @ rows + np.diag(prior)
        state += np.linalg.solve(precision, rows.T @ (weight * miss) - prior * state)
        pose = Pose(rotation(state[:3]), state[3:6].copy())
        shape = template.mean_mm + state[6:].astype(np.float32) @ modes
        head = Head(template, pose.apply(shape), head.sigma_mm, pose)
    rows = slopes(np.arange(len(modes)), head.normals)
    return replace(head, sigma_mm=np.sqrt(dot(rows @ np.linalg.inv(precision), rows)))


def _stiffness(template: HeadTemplate, plate_mm2: float, reach_mm: float | Floats) -> sparse.csr_matrix:
    """The energy of a sheet that resists stretching and bending, and lies flat again within about `reach_mm`."""
    bends = template.laplacian @ sparse.diags(plate_mm2 / template.areas_mm2) @ template.laplacian
    return template.laplacian + bends + sparse.diags(template.areas_mm2 / reach_mm**2)


def bent_to_skin(head: Head, skin: Clues, rounds: int = 3) -> Head:
    """Through the measured skin. Where one side is hidden, it departs from the model as the other side does."""
    template, count = head.template, len(head.vertices_mm)

    def misses(now: Head) -> tuple[Floats, Floats]:
        foot, height = now.feet(skin.points_mm, skin.normals)
        weight = skin.areas_mm2 / (1 + (height / 4) ** 2) ** 2 * (dot(skin.normals, now.normals[foot]) > -0.2)
        totals = sums(foot, np.column_stack([weight, weight * height]), count)
        return totals[:, 0], now.normals * (totals[:, 1] / totals[:, 0].clip(1e-9))[:, None]

    covered, miss = misses(head)
    pull = 0.5 * np.minimum(covered, template.areas_mm2)
    solve = solver(_stiffness(template, 12.0, 35.0) + sparse.diags(pull))
    shift = solve(pull[:, None] * miss)
    one_sided = solve(pull)[template.opposite].clip(0, 1) * (1 - trunk_share(template.mean_mm))
    guide = head.mirrored(shift[template.opposite]) * one_sided[:, None]
    shift = guide + solve(pull[:, None] * (miss - guide))
    for _ in range(rounds - 1):
        shift += solve(pull[:, None] * misses(replace(head, vertices_mm=head.vertices_mm + shift))[1])
    return replace(head, vertices_mm=head.vertices_mm + shift)


def lifted(head: Head, skin_mm: Floats, cover_mm: Floats, zone: Floats, reach_mm: float) -> Head:
    """Raised within `zone` to the points of hair or cloth around a gap, so that those go on across it."""
    template, count = head.template, len(head.vertices_mm)
    foot, height = head.feet(cover_mm)
    useful = (zone[foot] > 0.5) & (height > -15) & (height < 45)
    if not useful.any():
        return head
    totals = sums(foot[useful], np.column_stack([np.ones(useful.sum()), height[useful]]), count)
    held = totals[:, 0] > 0
    pull = template.areas_mm2 * (0.3 * held + 0.3 * (~held & (np.bincount(head.feet(skin_mm)[0], minlength=count) > 0)))
    reach = reach_mm * zone**2 + 1.5
    lift = solver(_stiffness(template, 12.0, reach) + sparse.diags(pull))(pull * totals[:, 1] / totals[:, 0].clip(1))
    # Along smooth normals, or the patch would cross itself over a hollow.
    outward = unit(template.blurred(head.normals))
    return replace(
        head, vertices_mm=head.vertices_mm + outward * lift[:, None], sigma_mm=np.hypot(head.sigma_mm, 0.6 * lift)
    )
