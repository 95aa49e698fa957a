"""Looking a scan over: what each part of it is, the head under it all, and what is to go."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bareface.cleaning import choosing
from bareface.cleaning.anatomy import HEAD_CENTRE_MM, in_body
from bareface.cleaning.choosing import Lie
from bareface.cleaning.front import is_frame, opinion_on
from bareface.cleaning.head import Head, bent_to_skin, fit_head
from bareface.cleaning.shells import foreign_shells, scraps
from bareface.cleaning.sketch import Opinion, Sketch
from bareface.cleaning.template import HeadTemplate
from bareface.cleaning.views import Matter
from bareface.core.frames import Bools, Floats, Ints
from bareface.geometry.surface import dot, length
from bareface.geometry.topology import shells_of
from bareface.pipeline.face import Face

_WORTH_REFITTING_MM2 = 1500.0
_LEAST_FACE_MM2 = 500.0  # with less skin than this left, it is likelier that the face was taken for an object


@dataclass(frozen=True, eq=False)
class Survey:
    """In the face frame. A mesh is welded, and its triangles run counter-clockwise seen from outside."""

    face: Face
    points_mm: Floats
    triangles: Ints | None
    inside_out: bool  # the scan's own triangles run the other way
    node: Ints  # of each point
    sketch: Sketch
    shell: Ints  # of each node
    opinion: Opinion
    head: Head  # fitted, not yet bent
    lie: Lie
    gone: Bools  # for each node
    given: Bools | None  # for each point
    bald: bool

    @cached_property
    def hair(self) -> Bools:
        return choosing.hair(self.sketch, self.opinion)

    def cutting(self, nodes: Bools, within: Bools | bool = True) -> "Survey":
        """With these nodes gone too, and their foot, margin and offcuts."""
        if not nodes.any():
            return self
        spared = self.opinion.of(Matter.OTHER) + self.opinion.of(Matter.HAIR) * (not self.bald) > 0.6
        spared |= self.lie.ear & (self.opinion.of(Matter.SKIN) > 0.7)
        unseen = ~self.opinion.seen & ~in_body(self.sketch.points_mm)
        gone = self.gone | (choosing.grown(self.sketch, nodes, self.lie, spared, unseen) & within)
        return replace(self, gone=gone | choosing.offcuts(self.sketch, gone, self.opinion, self.lie))


def survey(
    template: HeadTemplate, face: Face, points_mm: Floats, triangles: Ints | None, *, given: Bools | None, bald: bool
) -> Survey:
    """`given` are the points that the user names; then nothing else goes but their scraps, and the hair if `bald`."""
    shells: Ints = np.zeros(len(points_mm), np.intp)
    if triangles is not None:
        shells = shells_of(len(points_mm), triangles)
    sketch, node = Sketch.of(points_mm, triangles, shells)
    shell, gone = np.zeros(len(sketch.points_mm), np.intp), np.zeros(len(sketch.points_mm), bool)
    shell[node] = shells
    opinion = opinion_on(template.network, face, sketch, as_scanned=True)
    skin = (
        opinion.seen
        & (opinion.of(Matter.SKIN) > 0.5)
        & (length(sketch.points_mm - HEAD_CENTRE_MM) < 125)
        & (sketch.points_mm[:, 1] > -70)
    )
    unsure = sketch.areas_mm2[skin].sum() < _LEAST_FACE_MM2
    if given is not None:
        gone[node[given]] = True
        if not is_frame(face):  # there, anything in front of the face hangs in the air
            loose = scraps(sketch, shell, opinion, gone)
            gone, given = gone | loose, given | loose[node]
    elif triangles is not None and not unsure:
        gone = foreign_shells(sketch, shell, opinion, Head.average(template), bald=bald)
        if gone.any():
            # What is left of an object was plainer beside the rest; but where two shells meet, opinions run together.
            plain = opinion.seen & ~gone & (opinion.of(Matter.OBJECT) > 0.7)
            plain &= ~sketch.close_to(gone, 6, among=plain)
            sketch, earlier = sketch.without(gone), opinion.chances
            opinion = opinion_on(template.network, face, sketch)
            plain &= opinion.of(Matter.OBJECT) > 0.1
            opinion = opinion._replace(chances=np.where(plain[:, None], earlier, opinion.chances))
    inside_out = bool(dot(sketch.normals[skin], sketch.points_mm[skin] - HEAD_CENTRE_MM) @ sketch.areas_mm2[skin] < 0)
    if inside_out:
        assert triangles is not None and sketch.triangles is not None
        triangles, sketch = triangles[:, ::-1], Sketch(sketch.points_mm, sketch.triangles[:, ::-1])
    head, lie = _fitted(template, face, sketch, opinion, gone, bald)
    sheltered = choosing.sheltered_skin(sketch, opinion, lie) & ~gone
    opinion = opinion.with_skin(sheltered)
    if sketch.areas_mm2[sheltered].sum() > _WORTH_REFITTING_MM2:
        head, lie = _fitted(template, face, sketch, opinion, gone, bald)
    opinion = opinion.with_odds(lie.on_ear, choosing.ODDS_ON_EAR)
    found = Survey(face, points_mm, triangles, inside_out, node, sketch, shell, opinion, head, lie, gone, given, bald)
    cut = found.hair & bald
    if given is not None:
        return found.cutting(cut)
    if unsure:
        return found
    cut |= choosing.objects(sketch, opinion, lie.height_mm, beside=gone)
    cut |= choosing.scars(sketch, opinion, lie, beside=cut)
    arch = choosing.in_trim(sketch.points_mm, head)
    return found.cutting(cut).cutting(
        choosing.fringe(sketch, opinion, lie, head, found.hair & ~cut) & arch, within=arch
    )


def _fitted(
    template: HeadTemplate, face: Face, sketch: Sketch, opinion: Opinion, gone: Bools, bald: bool
) -> tuple[Head, Lie]:
    """The head, and how the nodes lie on it once it is bent to the skin that is well clear of anything that may go."""
    suspect = opinion.of(Matter.OBJECT) + opinion.of(Matter.HAIR) * bald > 0.4
    apart = sketch.distance_mm(gone | suspect, 7)
    head = fit_head(template, choosing.clues_of(sketch, opinion, apart < 3), face.landmarks_in_face_mm)
    sure = choosing.skin_clues(sketch, opinion.seen & (opinion.of(Matter.SKIN) > 0.7) & (apart == np.inf))
    return head, Lie.of(sketch, bent_to_skin(head, sure, rounds=1), face.noise_mm or 0.0)
