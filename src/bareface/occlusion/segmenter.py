"""One look at a face: a network compares the crop with the mean face at the current pose.

It says what each pixel shows and how the pose should move. Its last output, the bare face's depth, only aids its
training: the fit restores better.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np

from bareface.core.frames import Bools, Floats, Pose
from bareface.core.network import Network
from bareface.facespace.fit import Samples
from bareface.facespace.space import FaceSpace
from bareface.geometry.crop import SHAPE, UprightCrop
from bareface.geometry.rigid import kabsch
from bareface.occlusion.dark import dark_occluders, mere_holes

EMPTY = 1000.0  # in the network's input, where there is no surface
FARTHEST_MM = 300.0
FLOW_STRIDE = 4
_SURE = 0.8
_DENSE_MM = 1.7


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Images have the crop's shape."""

    crop: UprightCrop
    faceness: float  # the log odds that this is a face
    crop_from_face: Pose  # corrected
    skin: Floats  # probabilities
    objects: Floats
    hair: Floats
    on_face: Bools  # where the mean face was expected

    @cached_property
    def cover(self) -> Floats:
        return self.objects + self.hair

    @cached_property
    def samples(self) -> Samples:
        """The measured skin."""
        return self._measured(self.skin > _SURE)

    @property
    def cover_samples(self) -> Samples:
        """The measured outside of whatever covers it."""
        return self._measured(self.cover > _SURE)

    def _measured(self, chosen: Bools) -> Samples:
        depth = self.crop.depth_mm
        return Samples(np.where(chosen & (depth > 0), depth, np.float32(np.nan)), self.crop.camera)


def network_input(crop: UprightCrop, crop_from_face: Pose, space: FaceSpace) -> Floats:
    """The measured depth and the mean face's, both relative to the crop's distance."""
    image = np.full((2, *SHAPE), np.float32(EMPTY))
    depth = crop.depth_mm - np.float32(crop.distance_mm)
    np.copyto(image[0], depth.clip(-FARTHEST_MM, FARTHEST_MM), where=crop.depth_mm > 0)
    to_pixel = crop.camera.matrix @ np.column_stack([crop_from_face.rotation, crop_from_face.translation_mm])
    seen_at = to_pixel.astype(np.float32) @ _dense_points(space)
    col, row = np.rint(seen_at[:2] / seen_at[2])
    pixel = row.clip(0, SHAPE[0] - 1) * SHAPE[1] + col.clip(0, SHAPE[1] - 1)
    np.minimum.at(image[1].ravel(), pixel.astype(np.intp), seen_at[2] - np.float32(crop.distance_mm))
    image[1] = cv2.medianBlur(image[1], 3)  # closes the odd pixel that no point fell on
    return image


@lru_cache(maxsize=4)
def _dense_points(space: FaceSpace) -> Floats:
    """(4, n): the mean face, as points about as close as a crop's pixels. They draw faster than a mesh."""
    cells, triangles = space.coarse_mesh
    corners = space.points_mm(space.mean_mm[cells], cells)[triangles]
    shares = np.array([(a, b, 8 - a - b) for a in range(9) for b in range(9 - a)]) / 8
    points = (shares @ corners).reshape(-1, 3)
    points = points[np.argsort(((points / _DENSE_MM - np.rint(points / _DENSE_MM)) ** 2).sum(axis=1))]
    points = points[np.unique(np.rint(points / _DENSE_MM) @ [1 << 24, 1 << 12, 1], return_index=True)[1]]
    return np.vstack([points.T, np.ones(len(points))], dtype=np.float32)


def segment(crop: UprightCrop, crop_from_face: Pose, space: FaceSpace, network: Network) -> Segmentation:
    image = network_input(crop, crop_from_face, space)
    faceness, parts, flow, _ = network(image)
    expected = (image[1] + np.float32(crop.distance_mm)) * (image[1] < EMPTY)
    points = crop.camera.unproject(expected)[::FLOW_STRIDE, ::FLOW_STRIDE].reshape(-1, 3)
    flow = flow.reshape(4, -1)
    weights = (points[:, 2] > 0) / flow[3].astype(np.float64) ** 2 + 1e-12
    moved = kabsch(points, points + flow[:3].T, weights)
    objects, hair = parts[2:] * (crop.watched & ~mere_holes(crop, parts[2] + parts[3] > 0.5, expected > 0))
    objects = np.where(dark_occluders(crop, expected > 0), 1 - hair, objects)
    return Segmentation(crop, float(faceness[0]), moved @ crop_from_face, parts[1], objects, hair, expected > 0)
