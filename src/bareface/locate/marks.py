"""A pose from a user's own landmarks."""

import numpy as np

from bareface.core.errors import InputError
from bareface.core.frames import Floats, Pose
from bareface.core.scan import Scan
from bareface.facespace.meanface import with_centres
from bareface.geometry.rigid import kabsch
from bareface.locate.viewpoint import unmirrored

_MOST_MISFIT_MM = 18.0


def pose_of_marks(scan: Scan, mean_landmarks_mm: Floats) -> Pose | None:
    """`input_from_face`; None if the scan's landmarks are too few, or too nearly in line, to fix it."""
    known = with_centres(mean_landmarks_mm.astype(np.float64))
    if not all(np.shape(point) == (3,) and np.isfinite(point).all() for point in scan.landmarks.values()):
        raise InputError("Each landmark must be three finite numbers; leave out those that are not known.")
    names = [name for name in scan.landmarks if name in known]
    model = np.array([known[name] for name in names])
    if len(names) < 3 or np.linalg.svd(model - model.mean(axis=0), compute_uv=False)[1] < 10:
        return None
    given = unmirrored(scan).apply(np.array([scan.landmarks[name] for name in names], dtype=np.float64))
    pose = kabsch(model, given)
    misfit = float(np.linalg.norm(pose.apply(model) - given, axis=1).mean())
    if misfit > _MOST_MISFIT_MM:
        raise InputError(
            f"The landmarks lie {misfit:.0f} mm on average from those of a face; give them in millimetres, "
            "in the scan's axes, with the subject's own left and right."
        )
    return unmirrored(scan) @ pose
