"""Units, axes and the names of the parts of a face.

Lengths are millimetres. There are three frames:

input  The scan's own axes. For a depth image: x right, y down, z away from the camera.
view   An unmirrored pinhole camera that sees the face: x right, y down, z away, centre at the origin.
face   x to the subject's left, y up, z out of the face, origin at the mean face's nose tip.
       Whatever lies in front of the face has larger z.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

LANDMARKS = (
    "nose_tip",
    "right_eye_outer",
    "right_eye_inner",
    "left_eye_inner",
    "left_eye_outer",
    "mouth_right",
    "mouth_left",
)
MIRRORED_LANDMARKS = (0, 4, 3, 2, 1, 6, 5)  # the order of LANDMARKS with left and right exchanged

CENTRAL_FACE_MM = (116.0, 144.0)  # width and height of the ellipse around the nose tip
OCCLUDED_FROM = 0.025  # the hidden share of the central face from which it counts as occluded


def in_central_face(x_mm: Floats, y_mm: Floats) -> Bools:
    """Whether offsets from the nose tip, seen from the front, lie in the central face."""
    return (2 * x_mm / CENTRAL_FACE_MM[0]) ** 2 + (2 * y_mm / CENTRAL_FACE_MM[1]) ** 2 <= 1


@dataclass(frozen=True, eq=False)
class Pose:
    """`rotation @ point + translation_mm`. Name instances after both frames: `view_from_face`.

    `rotation` is orthogonal; it includes a reflection when exactly one of the frames is mirrored.
    """

    rotation: Floats  # (3, 3)
    translation_mm: Floats  # (3,)

    @classmethod
    def identity(cls) -> "Pose":
        return cls(np.eye(3), np.zeros(3))

    def apply(self, points_mm: Floats) -> Floats:
        """Move points of shape (..., 3); float32 stays float32."""
        kind = np.result_type(points_mm, np.float32)
        moved = points_mm.reshape(-1, 3) @ self.rotation.T.astype(kind)
        moved += self.translation_mm.astype(kind)
        return moved.reshape(points_mm.shape)

    def inverse(self) -> "Pose":
        return Pose(self.rotation.T, -self.rotation.T @ self.translation_mm)

    def __matmul__(self, other: "Pose") -> "Pose":
        """`a_from_b @ b_from_c` is `a_from_c`."""
        return Pose(self.rotation @ other.rotation, self.rotation @ other.translation_mm + self.translation_mm)


FRONTAL = np.diag([1.0, -1.0, -1.0])  # rotation of view_from_face for an upright face that looks at the camera
