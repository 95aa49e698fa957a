"""The network's opinion, held against what the face's own analysis saw from the front."""

import numpy as np

from bareface.cleaning.anatomy import at_head
from bareface.cleaning.sketch import Opinion, Sketch, consult
from bareface.cleaning.views import Matter
from bareface.core.frames import Bools, in_central_face
from bareface.core.network import Network
from bareface.geometry.surface import length, unit
from bareface.pipeline.face import Face

_IN_VIEW_MM = 4.0  # a point farther than this behind what the face's view shows is hidden
_ODDS = 6.0  # by which the analysis, having seen an object, makes one likelier
_AHEAD_MM, _ASIDE_MM, _CHEEKS_MM = 60.0, 130.0, -65.0  # from the tip of the nose
_NEAR_MM = 25.0
_LEAST_HAT_MM2 = 5000.0
_LEAST_AGREED_MM2 = 2000.0  # of an object that covers too little of the face to count; real streaks reach 1,200


def opinion_on(network: Network, face: Face, sketch: Sketch, *, as_scanned: bool = False) -> Opinion:
    """What the network takes for an object counts as one only if it is at the head, or in front of it.

    On the frame of a depth camera, the analysis must have seen it too: the network would take the streaks at a
    frame's outlines for things. A hat is the exception, as it need hide no face.
    """
    opinion, marked, points = consult(network, sketch), marked_by(face, sketch), sketch.points_mm
    # Later, the marks would fall on the skin that lay close behind what is gone.
    opinion = _with_analysis(opinion.with_odds(marked, _ODDS if as_scanned else 1), face, sketch, marked)
    chances = opinion.chances
    possible = chances[:, Matter.OBJECT] > 0.2
    piece = sketch.pieces(possible)
    if is_frame(face):
        facing = np.abs(sketch.normals @ face.view_from_face.inverse().translation_mm) / face.distance_mm
        hat = sketch.area_of(piece, (chances[:, Matter.OBJECT] > 0.9) * (points[:, 1] > 50) * facing) > _LEAST_HAT_MM2
        agreed = (chances[:, Matter.OBJECT] > 0.6) & _seen_as_object(face, sketch)
        borne_out = marked | ((hat | (sketch.area_of(piece, agreed * facing) > _LEAST_AGREED_MM2)) & at_head(points))
    else:
        borne_out = marked | at_head(points)
    borne_out = possible & (sketch.area_of(piece, borne_out) > 0)
    borne_out |= sketch.close_to(borne_out, _NEAR_MM, among=possible & ~borne_out)  # as a sleeve is to a hand
    doubted = possible & (sketch.area_of(piece, borne_out) == 0)
    chances[doubted, Matter.OTHER] += chances[doubted, Matter.OBJECT]
    chances[doubted, Matter.OBJECT] = 0
    return opinion._replace(chances=chances)


def _with_analysis(opinion: Opinion, face: Face, sketch: Sketch, marked: Bools) -> Opinion:
    """The analysis decides what the views do not reach, and the face of a frame, whose noise it knows better."""
    points = sketch.points_mm
    ahead = points @ unit(face.view_from_face.inverse().translation_mm)
    # Only about the line of sight, or a desk would go with the arm that rests on it.
    far_ahead = ~opinion.seen & (ahead > _AHEAD_MM) & (length(points) < np.hypot(ahead, _ASIDE_MM))
    foreign = sketch.distance_mm(marked & far_ahead, np.inf, far_ahead) < np.inf
    if is_frame(face):
        (hidden,) = face.at_points(face.view_from_face.apply(points), face.occluded_in_view | face.objects_in_view)
        central = in_central_face(points[:, 0], points[:, 1]) & (points[:, 2] > _CHEEKS_MM)
        clear = central & (hidden == 0) & (opinion.of(Matter.OBJECT) > opinion.of(Matter.SKIN))
        opinion = opinion.with_skin(clear & (sketch.mean @ hidden == 0))
    return opinion.with_object(foreign)


def is_frame(face: Face) -> bool:
    return len(face.scan.shape) == 2


def marked_by(face: Face, sketch: Sketch) -> Bools:
    """The nodes that the analysis of a covered face took for an object."""
    return _seen_as_object(face, sketch) & face.is_occluded


def _seen_as_object(face: Face, sketch: Sketch) -> Bools:
    in_view = face.view_from_face.apply(sketch.points_mm)
    shown, foreign = face.at_points(in_view, face.view.depth_mm, face.objects_in_view)
    return (foreign > 0) & (np.abs(in_view[:, 2] - shown) < _IN_VIEW_MM)
