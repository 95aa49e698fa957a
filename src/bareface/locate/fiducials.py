"""Normalisation from marked points, as Colombo et al. (section 3.1) and Alyüz et al. do it."""

from collections.abc import Mapping

import numpy as np

from bareface.core.errors import InputError
from bareface.core.frames import Floats, Pose
from bareface.facespace.meanface import MeanFace
from bareface.geometry.icp import Poses, icp
from bareface.geometry.rigid import kabsch, turn
from bareface.geometry.view import View

FIDUCIALS = ("nose_tip", "right_eye_outer", "left_eye_outer")


def standard_position(marks_mm: Mapping[str, Floats]) -> Pose:
    """`marks_from_face` by the 45-degree rule of section 3.1.

    The outer eye corners lie along x, their plane with the nose tip leans 45 degrees from z = 0,
    and the nose tip is the origin.
    """
    nose, right, left = (np.asarray(marks_mm[name], np.float64) for name in FIDUCIALS)
    _require_a_triangle(np.array([nose, right, left]))
    x = (left - right) / np.linalg.norm(left - right)
    up = right - nose - x * ((right - nose) @ x)
    up /= np.linalg.norm(up)
    return Pose(np.stack([x, up, np.cross(x, up)], axis=1) @ turn(pitch_deg=45), nose)


def procrustes(marks_mm: Mapping[str, Floats], face: MeanFace) -> Pose:
    """`marks_from_face` by rigid Procrustes analysis of three or more marks (section 3.2, second step)."""
    names = [name for name in face.marks if name in marks_mm]
    marks = np.array([marks_mm[name] for name in names], np.float64)
    _require_a_triangle(marks)
    return kabsch(np.array([face.marks[name] for name in names]), marks)


def register(view: View, view_from_face: Pose, face: MeanFace, *, reach_mm: float = 8.0) -> Pose:
    """Refine a rough pose by ICP to the mean face (section 3.1; section 3.2, third step)."""
    reaches_mm = reach_mm * np.array([2, 1.5, 1.25, 1, 1, 1, 1, 1])
    return icp(view, face.patch, Poses.of([view_from_face]), reaches_mm.tolist()).pose(0)


def _require_a_triangle(marks_mm: Floats) -> None:
    if len(marks_mm) < 3 or np.linalg.svd(marks_mm - marks_mm.mean(axis=0), compute_uv=False)[1] < 1:
        raise InputError(
            "The landmarks lie on one line, so they give no pose; mark three separate points, in millimetres."
        )
