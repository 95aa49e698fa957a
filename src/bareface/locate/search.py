"""Where faces may be in any scan: upright or toppled in a frame, or in any orientation in a mesh or cloud."""

from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from bareface.core.frames import FRONTAL, Floats, Pose
from bareface.core.network import Network
from bareface.core.scan import Scan
from bareface.geometry.crop import CENTRE_IN_FACE_MM
from bareface.geometry.rigid import angle_deg, look_at
from bareface.geometry.view import View, camera_view
from bareface.locate.detector import RANGE_MM, Detection, Plan, detect, detect_toppled, plan_of_points, plan_of_view
from bareface.locate.relief import Part, Relief
from bareface.locate.viewpoint import grid_view, surface_samples, unmirrored, view_of_face

_NEAR_MM = 1330.0
_SLICE_MM = 300.0  # deeper than a head
_BEFORE_MM = 60.0  # what is kept in front of the nearest sample of a part
_FARTHEST_MM = 10_000.0  # from the middle of a cloud; stray points beyond would cost the rest their precision
_STRAY_MM = 300.0  # beyond the box of 99% of the surface. A head that stands out of that box stays within this
_MOST_SEARCHED = 12_000_000  # pixels of plans, about 1.5 s: every side of a scene of 2.7 m, the likeliest of a larger
_MOST_PROPOSALS = 24
_MOST_ORIENTATIONS = 8  # proposals for a mesh or cloud, each of which has to be rendered
_PLAIN_VOTES = 14.0  # about a quarter of a face
# Along the axes first, then from the corners, which halves the angle that is left.
_SIDES = [
    look_at(np.array(way), down=(0, 1, 0) if way[0] or way[2] else (0, 0, 1))
    for count in (1, 3, 2)
    for way in product((-1, 0, 1), repeat=3)
    if np.count_nonzero(way) == count
]


class Proposal(NamedTuple):
    input_from_face: Pose
    render: Callable[[], tuple[View, Pose]]  # the view, and `view_from_face`


def proposals(scan: Scan, network: Network, *, nearest_only: bool) -> Iterator[list[Proposal]]:
    """Rounds of proposals, each best first. The usual cases come first; later rounds are computed only if asked for."""
    view = camera_view(scan) or grid_view(scan)
    if view:
        return _in_view(view, network, nearest_only)
    rounds = _in_points(scan, network)
    return rounds if nearest_only else iter([[each for round_ in rounds for each in round_][:_MOST_PROPOSALS]])


def _in_view(view: View, network: Network, nearest_only: bool) -> Iterator[list[Proposal]]:
    def proposal(pose: Pose) -> Proposal:
        return Proposal(view.view_from_input.inverse() @ pose, lambda: (view, pose))

    relief, searched = Relief.of(view), list[tuple[Plan, list[int]]]()

    def upright(parts: Iterable[Part]) -> list[Detection]:
        found = []
        for plan in (_plan_of_part(view, part) for part in parts):
            scanned = detect(plan, network)
            found += scanned.found
            searched.append((plan, scanned.turns))
        return found

    near = relief.parts(RANGE_MM[0], _NEAR_MM)
    found = upright(near)
    if nearest_only:  # most of a scene's area is far away, and most faces are not
        yield [proposal(pose) for pose, _ in _distinct(found, _MOST_PROPOSALS) if _is_near(pose)]
        found = [each for each in found if not _is_near(each.view_from_face)]
    found += upright(_beyond(relief, RANGE_MM[1]))
    # In a plan, something near can hide a face that the camera sees past it.
    for part in near:
        cuts_mm = np.arange(part.nearest_mm + _SLICE_MM, part.farthest_mm - _SLICE_MM, _SLICE_MM)
        found += upright(part._replace(nearest_mm=cut_mm + _BEFORE_MM) for cut_mm in cuts_mm)
    yield [proposal(pose) for pose, _ in _distinct(found, _MOST_PROPOSALS)]
    toppled = [each for plan, turns in searched for each in detect_toppled(plan, network, turns)]
    yield [proposal(pose) for pose, _ in _distinct(toppled, _MOST_PROPOSALS)]


def _is_near(view_from_face: Pose) -> bool:
    return bool(np.linalg.norm(view_from_face.translation_mm) < _NEAR_MM)


def _beyond(relief: Relief, farthest_mm: float) -> list[Part]:
    return relief.parts(_NEAR_MM - _BEFORE_MM, farthest_mm)


def _plan_of_part(view: View, part: Part) -> Plan:
    camera = view.camera.window(part.cols.start, part.rows.start)
    window = View(view.depth_mm[part.rows, part.cols], camera, view.view_from_input)
    return plan_of_view(window, part.nearest_mm - _BEFORE_MM, min(part.farthest_mm, RANGE_MM[1]))


def beyond_first_round(view: View, network: Network, farthest_mm: float) -> list[Pose]:
    """`view_from_face` of the upright faces that the first round for the nearest face leaves out, up to a distance."""
    parts = _beyond(Relief.of(view), farthest_mm + _BEFORE_MM) if farthest_mm > _NEAR_MM else []
    return [pose for part in parts for pose, _ in detect(_plan_of_part(view, part), network).found]


def _in_points(scan: Scan, network: Network) -> Iterator[list[Proposal]]:
    points = surface_samples(scan)
    if not len(points):
        return
    centre = np.array([_median(each) for each in points.T])
    low, high = np.percentile(points[:: len(points) // 5000 + 1] - centre, [0.5, 99.5], axis=0)
    low, high = np.maximum(low - _STRAY_MM, -_FARTHEST_MM), np.minimum(high + _STRAY_MM, _FARTHEST_MM)
    centred = points - centre
    centred = centred.T.astype(np.float32).compress(((centred > low) & (centred < high)).all(axis=1), axis=1)
    standoff = float(np.abs(centred).max(initial=0)) * 2 + 100
    searched = 0

    def from_side(turned: Floats, toppled: bool) -> list[Detection]:
        nonlocal searched
        if searched > _MOST_SEARCHED:
            return []
        x, y, z = turned.astype(np.float32) @ centred
        plan, side_from_scan = (
            plan_of_points(x, y, z + np.float32(standoff)),
            Pose(turned, [0, 0, standoff] - turned @ centre),
        )
        found, turns = detect(plan, network, most=6)
        found += detect_toppled(plan, network, turns if toppled else [], most=6)
        searched += plan.depth_mm.size * (1 + toppled * len(turns))
        return [Detection(side_from_scan.inverse() @ each.view_from_face, each.votes) for each in found]

    def proposal(found: Detection) -> Proposal:
        pose = found.view_from_face
        return Proposal(unmirrored(scan) @ pose, lambda: view_of_face(scan, points, pose))

    # A face that is plain from one side is tried at once. The rest wait until every side has been looked from.
    doubtful = []
    for turned, toppled in [(FRONTAL, False), (np.eye(3), False), *((side, True) for side in _SIDES)]:
        found = from_side(turned, toppled)
        doubtful += [each for each in found if each.votes < _PLAIN_VOTES]
        yield [proposal(each) for each in _distinct([each for each in found if each.votes >= _PLAIN_VOTES], 2)]
    yield [proposal(each) for each in _distinct(doubtful)]


def _median(values: Floats) -> float:
    """NumPy's own takes several times as long, as it partitions at more than one place."""
    parted = np.partition(values, len(values) // 2)
    return float(parted[: (len(values) + 1) // 2].max() + parted[len(values) // 2]) / 2


def _distinct(found: list[Detection], most: int = _MOST_ORIENTATIONS) -> list[Detection]:
    """The best supported of each group of detections that agree."""
    kept: list[Detection] = []
    for each in sorted(found, key=lambda each: -each.votes):
        pose = each.view_from_face
        if not any(same_place(pose, other) and angle_deg(pose.rotation, other.rotation) < 50 for other, _ in kept):
            kept.append(each)
        if len(kept) == most:
            break
    return kept


def same_place(first: Pose, second: Pose) -> bool:
    """Whether two poses, in one frame, are too close to belong to two heads."""
    return bool(np.linalg.norm(first.apply(CENTRE_IN_FACE_MM) - second.apply(CENTRE_IN_FACE_MM)) < 90)


def at_pose(scan: Scan, input_from_face: Pose) -> tuple[View, Pose]:
    """The view of a face whose pose is known, and `view_from_face`."""
    view = camera_view(scan) or grid_view(scan)
    if view is None:
        return view_of_face(scan, surface_samples(scan), unmirrored(scan) @ input_from_face)
    return view, view.view_from_input @ input_from_face
