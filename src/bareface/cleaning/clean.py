"""A whole scan with what covers the head removed, and the head patched in."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bareface.cleaning.checking import remaining
from bareface.cleaning.choosing import leftovers
from bareface.cleaning.meshing import grid_mesh
from bareface.cleaning.patching import Patch, patch_cloud, patch_mesh
from bareface.cleaning.survey import survey
from bareface.cleaning.template import HeadTemplate, template_of
from bareface.core.frames import Bools, Floats, Ints
from bareface.core.scan import Scan
from bareface.core.threads import one_thread
from bareface.geometry.surface import proper
from bareface.geometry.topology import once_each, rows_where, touching
from bareface.geometry.weld import first_equal
from bareface.model.file import load_model
from bareface.pipeline.face import Face


class CleanScan(NamedTuple):
    """Millimetres in the input's axes. What was kept comes first, unchanged and in its old order."""

    vertices_mm: Floats  # (n, 3)
    triangles: Ints | None  # (m, 3); None for a cloud
    source_vertex: Ints  # (n,) the index among the scan's flattened points, or -1 for an invented vertex
    patched: Bools  # (m,) True for an invented triangle
    sigma_mm: Floats  # (n,) the standard deviation of an invented vertex along its normal; 0 for a measured one
    remaining: Bools  # (n,) True where something that is not a head is left
    hair: Bools  # (n,) True on the hair of the scalp, measured or invented
    twins_mm: Floats  # (n, 3) for a vertex invented on the head, the same place on its other side; NaN for others

    @property
    def restored(self) -> Bools:
        return self.source_vertex < 0


@one_thread
def clean(face: Face | Sequence[Face], *, bald: bool = False, model: str | Path | None = None) -> CleanScan:
    """Remove what covers a head, or several heads of one scan, and fill the gap from a head fitted to the rest.

    `bald` takes the hair too. A depth image or an organised cloud becomes a mesh first. If the face was analysed
    with a mask of the user's own, exactly that is removed, with any scrap of it that would hang in the air, and
    `remaining` is not looked for.
    """
    faces = [face] if isinstance(face, Face) else face
    template, scan = template_of(load_model(model)), as_mesh(faces[0].scan)
    for one in faces:
        scan = _cleaned(scan, one, template, bald)
    return scan


def as_mesh(scan: Scan) -> CleanScan:
    """The measured points of a scan, with nothing cleaned yet."""
    points, triangles = scan.points_mm().astype(np.float64), scan.triangles
    if triangles is None and len(scan.shape) == 2:
        triangles = grid_mesh(points)
    points, count = points.reshape(-1, 3), int(np.prod(scan.shape))
    patched = np.zeros(0 if triangles is None else len(triangles), bool)
    whole = CleanScan(
        points,
        triangles,
        np.arange(count),
        patched,
        np.zeros(count),
        np.zeros(count, bool),
        np.zeros(count, bool),
        np.full((count, 3), np.nan),
    )
    return _edited(whole, ~np.isfinite(points[:, 0]), Patch.empty())


def _edited(scan: CleanScan, removed: Bools, added: Patch) -> CleanScan:
    count = len(added.vertices_mm)
    if not (count or len(added.triangles) or removed.any()):
        return scan
    kept = np.append(~removed, np.ones(count, bool))
    triangles, patched = scan.triangles, scan.patched
    if triangles is not None:
        triangles = np.concatenate([triangles, added.triangles])
        whole = ~touching(triangles, ~kept)
        triangles, patched = (
            (np.cumsum(kept, dtype=np.intp) - 1)[rows_where(triangles, whole)],
            np.append(patched, np.ones(len(added.triangles), bool))[whole],
        )

    def joined(old: np.ndarray, new: np.ndarray) -> np.ndarray:
        return np.concatenate([rows_where(old, ~removed), new])

    return CleanScan(
        joined(scan.vertices_mm, added.vertices_mm),
        triangles,
        joined(scan.source_vertex, np.full(count, -1)),
        patched,
        joined(scan.sigma_mm, added.sigma_mm),
        joined(scan.remaining, np.zeros(count, bool)),
        joined(scan.hair, added.hair),
        joined(scan.twins_mm, added.twins_mm),
    )


def _cleaned(scan: CleanScan, face: Face, template: HeadTemplate, bald: bool) -> CleanScan:
    """Cut, patch and look again; what is seen only then is cut too, once."""
    same = np.arange(len(scan.vertices_mm)) if scan.triangles is None else first_equal(scan.vertices_mm)
    points = face.pose.inverse().apply(scan.vertices_mm)
    triangles = None if scan.triangles is None else once_each(proper(same[scan.triangles]))
    given = None
    if face.given_occluded is not None:
        given = np.bincount(same, face.given_occluded.ravel()[scan.source_vertex] & ~scan.restored, len(same)) > 0
    found = survey(template, face, points, triangles, given=given, bald=bald)
    mend = patch_cloud if triangles is None else patch_mesh
    removed, patch = mend(found)
    left = remaining(found, patch) if given is None else np.zeros(len(found.gone), bool)
    if (crumbs := leftovers(found.sketch, left, found.gone)).any():
        found = found.cutting(crumbs)
        removed, patch = mend(found)
        left = remaining(found, patch)
    node = found.node[same]
    placed = patch._replace(vertices_mm=face.pose.apply(patch.vertices_mm), twins_mm=face.pose.apply(patch.twins_mm))
    return _edited(
        scan._replace(remaining=scan.remaining | left[node], hair=scan.hair | (found.hair & (not bald))[node]),
        removed[same],
        placed,
    )
