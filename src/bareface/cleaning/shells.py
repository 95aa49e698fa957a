"""Occluders that are pieces of a mesh of their own."""

import numpy as np

from bareface.cleaning.anatomy import in_background, in_body
from bareface.cleaning.head import Head
from bareface.cleaning.sketch import Opinion, Sketch
from bareface.cleaning.views import Matter
from bareface.core.frames import Bools, Floats, Ints

_LEAST_EVIDENCE_MM2 = 12.0
_LARGEST_STRAP_MM2 = 5000.0
_LARGEST_SCRAP_MM2 = 6000.0  # about the skin of a large finger
_TOUCH_MM = 8.0


def main_shell(sketch: Sketch, shell: Ints, opinion: Opinion) -> int:
    """The one with most of the head's skin."""
    return int(
        np.bincount(
            shell, sketch.areas_mm2 * opinion.seen * opinion.of(Matter.SKIN) * (sketch.points_mm[:, 1] > -90)
        ).argmax()
    )


def foreign_shells(sketch: Sketch, shell: Ints, opinion: Opinion, head: Head, *, bald: bool) -> Bools:
    """For each node, whether its shell is seen to be foreign, or belongs to one that is, as a forearm to a hand."""

    def area(counted: Bools | Floats | float) -> np.ndarray:
        return np.bincount(shell, sketch.areas_mm2 * counted)

    whole, points = area(1.0), sketch.points_mm
    skin, hair, other, foreign = (area(opinion.seen * opinion.of(matter)) for matter in Matter)
    foreign, own = foreign + hair * bald, skin + other + hair * (not bald)
    held_out = area(opinion.seen * opinion.of(Matter.OBJECT) * (points[:, 2] > 0))[shell] > 0.3 * whole[shell]
    afar = in_background(points)  # as the arm of a hand that is held out may be
    person = (area(in_body(points) & ~(afar & held_out)) > 0.4 * whole) | (area(afar & ~held_out) > 0.15 * whole)
    person |= whole == 0
    person[main_shell(sketch, shell, opinion)] = True
    seen = ~person & (foreign > np.maximum(np.minimum(_LEAST_EVIDENCE_MM2, 0.3 * whole), own))
    if not seen.any():
        return seen[shell]
    inner = ~person[shell] & ~seen[shell]
    inner[inner] = head.feet(points[inner])[1] < 0
    possible = seen | ~(person | (own > np.maximum(3 * foreign, 0.1 * whole)) | (area(inner) > 0.5 * whole))
    # A strap may lie so close on the skin that it is taken for it. Eyes and teeth are in the face.
    outer = area((np.abs(points[:, 0]) > 55) | (points[:, 2] < -95)) > 0.5 * whole
    possible |= ~person & outer & (whole < _LARGEST_STRAP_MM2) & (hair < 0.9 * (own + foreign) + 1e-9)
    return _with_touching(sketch, shell, seen[shell], among=possible[shell])


def scraps(sketch: Sketch, shell: Ints, opinion: Opinion, named: Bools) -> Bools:
    """What would hang in the air once a mask tears most of a shell away: its rest, and small shells that it held."""
    whole, rest = sketch.area_of(shell, 1.0), ~named & (sketch.areas_mm2 > 0)
    loose = rest & (shell != main_shell(sketch, shell, opinion)) & (sketch.area_of(shell, rest) < _LARGEST_SCRAP_MM2)
    torn = loose & (sketch.area_of(shell, named) > 0.5 * whole)
    if not torn.any():
        return torn
    loose &= ~_with_touching(sketch, shell, rest & ~loose, among=loose)
    return np.isin(shell, shell[loose & _with_touching(sketch, shell, named | (torn & loose), among=loose)])


def _with_touching(sketch: Sketch, shell: Ints, nodes: Bools, *, among: Bools) -> Bools:
    """These nodes, and those of the shells that touch them, or touch one that does."""
    while (touching := sketch.close_to(nodes, _TOUCH_MM, among=among & ~nodes)).any():
        nodes = nodes | (among & np.isin(shell, shell[touching]))
    return nodes
