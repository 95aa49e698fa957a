"""Which nodes go: objects, hair that hides the face, and with `bald` all hair."""

from typing import NamedTuple

import numpy as np

from bareface.cleaning.anatomy import in_body
from bareface.cleaning.head import Clues, Head
from bareface.cleaning.sketch import Opinion, Sketch
from bareface.cleaning.template import trunk_share
from bareface.cleaning.views import CENTRE_MM, REACH_MM, Matter
from bareface.core.frames import Bools, Floats, Ints
from bareface.geometry.surface import dot, length, unit

_SURE = 0.85
_LEAST_SURE_MM2 = 60.0  # of an object; a pair of wire frames has about a thousand
_LEAST_SURE_SHARE = 0.3
_LARGEST_CRUMB_MM2, _CRUMB_REACH_MM = 1500.0, 25.0
_MARGIN_MM = 2.5  # a scanner rounds the corner between an occluder and the skin over about this much
_WORTH_OF_COVER = 0.04  # the errors of those guesses are alike over a whole hat or head of hair
_CLOSING_MM = 3.5
_CLEAR_OF_SKIN_MM = 1.3
NOISY_MM = 0.5  # above this, a scan's fine relief is its noise
ODDS_ON_EAR = 0.25  # the network is apt to take the rim of an ear for more of the thing that touches it
_BUMP_MM = 0.3
_WEB_MM = 1.8  # among the folds of the face the head fits less well, so only this much counts there
_LEAST_ISLAND_MM2 = 120.0
_BROW_MM = 60.0  # above this, a head is all skull
_PARALLEL = 0.988  # the cosine of 9 degrees; a hat leaves the skull more steeply
_LEAST_HIDDEN_MM2 = 500.0  # of the face, under hair that is worth trimming


class Lie(NamedTuple):
    """How each node lies on the head."""

    foot: Ints  # the head's vertex under it
    height_mm: Floats
    sigma_mm: Floats  # of the head there
    agreement: Floats  # the cosine between its normal and the head's; 1 in a cloud
    plain: Bools  # the head has no folds there
    noise_mm: float  # of the scan
    ear: Bools  # ears differ too much for a height over them to mean anything

    @property
    def on_ear(self) -> Bools:
        return self.ear & ~self.plain & (self.height_mm < 8)

    @classmethod
    def of(cls, sketch: Sketch, head: Head, noise_mm: float) -> "Lie":
        near = length(sketch.points_mm - CENTRE_MM) < REACH_MM
        foot, height = np.zeros(len(near), np.intp), np.full(len(near), REACH_MM)
        foot[near], height[near] = head.feet(sketch.points_mm[near])
        agreement = np.ones(len(near)) if sketch.triangles is None else dot(sketch.normals, head.normals[foot])
        return cls(
            foot,
            height,
            head.sigma_mm[foot],
            agreement,
            head.template.from_folds_mm[foot] > 7,
            noise_mm,
            head.template.ears[foot] & (height < 22),
        )


def objects(sketch: Sketch, opinion: Opinion, height_mm: Floats, *, beside: Bools) -> Bools:
    """The pieces that the network is sure of and that stand off the head, whole, with smaller ones near them.

    `beside` are nodes that are known to be an object already.
    """
    chance = sketch.smoothed(opinion.of(Matter.OBJECT), 1)
    likely, raised = (chance > 0.5) & ~beside, opinion.seen & (height_mm > _CLEAR_OF_SKIN_MM)
    piece = sketch.pieces(likely)
    sure, whole = sketch.area_of(piece, raised & (chance > _SURE)), sketch.area_of(piece, opinion.seen)
    found = likely & (sure > np.maximum(_LEAST_SURE_MM2, _LEAST_SURE_SHARE * whole))
    # Thin things, such as the arms of glasses, are seen in pieces, with doubt between them.
    possible = (chance > 0.2) & (chance > opinion.of(Matter.HAIR)) & (chance > opinion.of(Matter.OTHER)) & ~beside
    piece = sketch.pieces(possible | likely)
    crumbs = likely & (whole < _LARGEST_CRUMB_MM2) & (sketch.area_of(piece, raised & likely) > 8)
    crumbs &= sketch.area_of(piece, trunk_share(sketch.points_mm) + opinion.of(Matter.OTHER)) < 0.2 * sketch.area_of(
        piece, 1.0
    )
    # Skin that was measured behind a shell of its own is not given up as easily.
    plain = crumbs & (sketch.area_of(piece, (chance > 0.7) & (height_mm > 2.5) & opinion.seen) > 0.3 * whole)
    found |= plain & (sketch.area_of(piece, sketch.close_to(beside, _CRUMB_REACH_MM, among=plain)) > 0)
    for _ in range(3):
        found |= crumbs & (sketch.area_of(piece, sketch.close_to(found, _CRUMB_REACH_MM, among=crumbs)) > 0)
    return sketch.distance_mm(found, 40, possible & (height_mm > 0.5 * _CLEAR_OF_SKIN_MM)) < np.inf


def sheltered_skin(sketch: Sketch, opinion: Opinion, lie: Lie) -> Bools:
    """Skin that was measured but is in no view, as under a loose hat: it goes on smoothly from skin that is."""
    fits = (np.abs(lie.height_mm) < 1 + 3 * lie.sigma_mm) & (lie.agreement > 0.9)
    skin, unseen = opinion.seen & (opinion.of(Matter.SKIN) > 0.7), fits & ~opinion.seen
    # A few pixels at the edge of a view may land on it, with the opinion of what lies in front.
    glimpsed = fits & opinion.seen & (sketch.smoothed(unseen.astype(np.float64), 6) > 0.05)
    piece = sketch.pieces(unseen | glimpsed)
    reached = sketch.distance_mm(skin, 8, fits) < np.inf
    return (
        (unseen | glimpsed) & (sketch.area_of(piece, reached) > 0) & (sketch.area_of(piece, unseen) > _LEAST_ISLAND_MM2)
    )


def scars(sketch: Sketch, opinion: Opinion, lie: Lie, *, beside: Bools) -> Bools:
    """Bumps and webs on the skin close behind an object, where the scanner could hardly see."""
    if not beside.any() or lie.noise_mm > NOISY_MM:
        return np.zeros(len(beside), bool)
    height = lie.height_mm
    skin = (opinion.of(Matter.SKIN) + opinion.of(Matter.OBJECT) > 0.8) & (np.abs(height) < 8) & ~beside & ~lie.ear
    around = sketch.smoothed(height * skin, 10) / sketch.smoothed(skin * 1.0, 10).clip(1e-6)
    odd = (height > np.maximum(around, 0) + _BUMP_MM) | (height > _CLEAR_OF_SKIN_MM)
    source = beside & (height > 3)
    webs = sketch.close_to(source, 14, among=skin & (height > _WEB_MM))
    return webs | sketch.close_to(source, 20, among=skin & odd & lie.plain)


def hair(sketch: Sketch, opinion: Opinion) -> Bools:
    return sketch.smoothed(opinion.chances, 2).argmax(axis=1) == Matter.HAIR


def clues_of(sketch: Sketch, opinion: Opinion, covered: Bools) -> Clues:
    """Skin lies on the head; of everything else, the network's guess of its height counts for what it is worth."""
    skin = (opinion.of(Matter.SKIN) > 0.7) & ~covered
    above, error = opinion.above_mm.T
    clues = Clues(
        sketch.points_mm,
        sketch.normals * skin[:, None],
        sketch.areas_mm2 * np.where(skin, 1, _WORTH_OF_COVER),
        above.clip(0.5) * ~skin,
        np.where(skin, 0, 2 * error),
    )
    return clues[opinion.seen & (skin | (above < 35))]


def skin_clues(sketch: Sketch, skin: Bools) -> Clues:
    none = np.zeros(len(skin))
    return Clues(sketch.points_mm, sketch.normals, sketch.areas_mm2, none, none)[skin]


def snug(sketch: Sketch, opinion: Opinion, lie: Lie, head: Head, gone: Bools, within_mm: Floats | float) -> Bools:
    """What goes but lies along the skull, as a tight cap does, or a scalp that shows and was taken for the hat."""
    close = gone & opinion.seen & (opinion.of(Matter.HAIR) < 0.5) & (lie.height_mm < 12) & lie.plain & ~lie.ear
    close &= head.template.scalp[lie.foot] + (head.template.mean_mm[lie.foot, 1] > _BROW_MM) > 0.5
    if sketch.triangles is None or sketch.areas_mm2[close].sum() < _LEAST_ISLAND_MM2:
        return np.zeros(len(gone), bool)
    points, height = sketch.points_mm[close], np.full(len(gone), np.inf)
    height[close] = head.feet(points)[1]
    close[close] = dot(unit(sketch.smoothed(sketch.normals, 2)[close]), unit(head.at(points, head.normals))) > _PARALLEL
    close &= height < within_mm
    return close & (sketch.area_of(sketch.pieces(close), close) > _LEAST_ISLAND_MM2)


def over_face(points_mm: Floats, head: Head, *, margin_mm: float = 0.0) -> Bools:
    """Within an arch, seen from the front, from above the brows down past the cheeks."""
    marks = head.vertices_mm[head.template.heads.landmarks]
    scale = float(np.linalg.norm(marks[1] - marks[4]) / 89)  # the outer corners of the average eyes
    x, y, z = (
        head.face_from_head.inverse().apply(points_mm - marks[1:5].mean(axis=0) + head.face_from_head.translation_mm)
        / scale
    ).T
    return (
        (np.abs(x / (54 + margin_mm)) ** 3 + (y / (34 + margin_mm)).clip(0) ** 3 < 1)
        & (z > -28 - margin_mm)
        & (y > -130 - 10 * margin_mm)
    )


def in_trim(points_mm: Floats, head: Head) -> Bools:
    """Where hair is cut back once it hides the face."""
    return over_face(points_mm, head, margin_mm=9)


def fringe(sketch: Sketch, opinion: Opinion, lie: Lie, head: Head, hair: Bools) -> Bools:
    """The hair, if enough of it hides the face to be trimmed, with whatever hangs from it that is not skin or beard."""
    hair = hair & (lie.height_mm > 1)
    if sketch.areas_mm2[hair & opinion.seen & over_face(sketch.points_mm, head)].sum() < _LEAST_HIDDEN_MM2:
        return np.zeros(len(hair), bool)
    hanging = (lie.height_mm > 4) & (opinion.of(Matter.OTHER) < 0.6)
    return sketch.distance_mm(hair, 80, hanging) < np.inf


def grown(sketch: Sketch, gone: Bools, lie: Lie, spared: Bools, unseen: Bools) -> Bools:
    """With the foot of what goes, which stands clear of the skin, and a margin; and with a smooth outline."""
    tilted = lie.plain & (lie.agreement < 0.9) & (lie.height_mm > 0) & (lie.noise_mm < NOISY_MM)
    raised = ((lie.height_mm > max(_CLEAR_OF_SKIN_MM, 2.5 * lie.noise_mm)) | tilted) & ~spared
    gone = np.isfinite(sketch.distance_mm(gone, 60, unseen & (lie.height_mm > 3) & ~lie.ear))
    gone = np.isfinite(sketch.distance_mm(gone, 9, raised))
    gone = np.isfinite(
        sketch.distance_mm(gone, max(_MARGIN_MM, 1.05 * float(np.median(sketch.areas_mm2[gone])) ** 0.5))
    )
    # Tongues and specks of surface within the gap are what the scanner saw worst.
    wider = sketch.distance_mm(gone, _CLOSING_MM) < np.inf
    gone |= wider & (sketch.distance_mm(~wider, _CLOSING_MM + 1) == np.inf)
    return gone | (sketch.smoothed(gone.astype(np.float64), 4) > 0.45)


def leftovers(sketch: Sketch, left: Bools, gone: Bools) -> Bools:
    """Of what a second look objects to, the small pieces next to what went."""
    if not left.any():
        return left
    piece = sketch.pieces(left)
    small = left & (trunk_share(sketch.points_mm) < 0.2) & (sketch.area_of(piece, left) < 3 * _LARGEST_CRUMB_MM2)
    return small & (sketch.area_of(piece, sketch.close_to(gone, _CRUMB_REACH_MM, among=small)) > 0)


def offcuts(sketch: Sketch, gone: Bools, opinion: Opinion, lie: Lie) -> Bools:
    """The pieces that the cut sets free, other than the person's own."""
    piece = sketch.pieces(~gone)
    area = sketch.area_of(piece, ~gone)
    loose = ~gone & (area < _LARGEST_CRUMB_MM2) & (sketch.area_of(piece, lie.height_mm < 2) <= 0.2 * area)
    freed = (
        np.bincount(piece, (sketch.mean @ gone > 0) | sketch.close_to(gone, _CRUMB_REACH_MM, among=loose))[piece] > 0
    )
    on_head = sketch.area_of(
        piece,
        opinion.seen & (np.abs(lie.height_mm) < 3 + lie.sigma_mm) & (lie.agreement > 0.6) | in_body(sketch.points_mm),
    )
    own = sketch.area_of(piece, opinion.seen * (1 - opinion.of(Matter.OBJECT)))
    stays = (area > _LEAST_ISLAND_MM2) & ((on_head > 0.7 * area) | (own > 4000) | (area > 20_000)) | (
        area == area.max()
    )
    return freed & ~gone & ~stays
