"""One person, from the frame in which they were found until they have gone."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bareface.core.frames import Floats, Pose
from bareface.core.scan import Scan
from bareface.geometry.view import View
from bareface.match.evidence import Evidence, log_ratio
from bareface.pipeline.default import Default
from bareface.pipeline.finding import Finder, Sighting
from bareface.pipeline.reconstruction import Reconstruction
from bareface.streams.challenge import Challenge
from bareface.streams.events import FROZEN, Doorkeeper, Standing
from bareface.streams.faces import Examined, Examiner, Followed
from bareface.streams.keyframe import Glimpse, Keyframe
from bareface.streams.memory import SurfaceMemory
from bareface.streams.movements import mistaken_identity
from bareface.streams.naming import Naming, withheld
from bareface.streams.pool import Pool, Reading
from bareface.streams.repeats import Repeats

if TYPE_CHECKING:
    from bareface.gallery.gallery import Gallery

# How far a face can be from where it was heading. The speed allows for a frame rate that is wrong by half.
_REACH_MM, _SPEED_MM_S = 100.0, 2500.0
_NEARER = 0.88  # of the keyframe's distance; a stereo camera's frame is then worth 1.7 times as much
_SHORTEST_S = 0.001  # between two frames, for their places to tell a speed
_EXAMINE_S, _EXAMINE_NAMED_S = 0.3, 0.5  # the longest between examined frames
# Log likelihood ratios of a frame against the pool. Below the first it is held back, and once such frames in a row
# add up to the second they are someone else's.
_DOUBTFUL, _SOMEONE_ELSE = -3.0, -12.0
_EXPLAINED = 3.0  # from this ratio, once movements of the skin are allowed for, it is held back but the same person's
_HELD_S = 1.5  # a face that stays so for longer is at rest, and it was the pool that had moved
_REPEATS_S = 0.3  # so long a name outlasts repeated frames, as a recording at a padded rate has them


@dataclass(frozen=True, eq=False)
class Policy:
    """What all of a tracker's approaches go by."""

    method: Default
    gallery: "Gallery | None"
    fmr: float
    within_mm: float
    challenge: bool

    @cached_property
    def examiner(self) -> Examiner:
        return Examiner(self.method)

    def look(self, scan: Scan, view: View, view_from_face: Pose) -> Sighting:
        assert isinstance(self.method.locate, Finder)
        return self.method.locate.look(scan, view, view_from_face, lenient=True)


class Approach:
    latest: Examined | Followed  # frame

    def __init__(self, number: int, policy: Policy, found: Reconstruction, time_s: float) -> None:
        self.number, self.frames, self.seen_s = number, 0, time_s
        self.doorkeeper = Doorkeeper(policy.within_mm)
        self.pose = found.sighting.view_from_face
        self._policy, self._place_mm, self._velocity = policy, _place_of(found.sighting.view, self.pose), np.zeros(3)
        self._repeats, self._memory = Repeats(), SurfaceMemory.blank(found.space)
        self._naming = None if policy.gallery is None else Naming(policy.gallery, policy.fmr)
        self._challenge = Challenge() if policy.challenge else None
        self._is_repeat, self._is_steady, self._against = False, False, 0.0
        self._held_s: float | None = None  # since when frames have been held back from the pool
        self._arrive(found.sighting.view, self.pose, time_s)
        self.pool = Pool(policy.method.errors, [Reading.of(found)])
        self._stretch = self.pool  # of the frames since the last that did not show the same surface
        self._keep(found, time_s)

    @property
    def distance_mm(self) -> float:
        return float(np.linalg.norm(self.pose.translation_mm))

    @property
    def standing(self) -> Standing:
        answer = None if self._naming is None else self._naming.answer
        if answer is not None and self._is_repeat and (self.frames == 1 or self.seen_s - self._fresh_s > _REPEATS_S):
            answer = withheld(answer, FROZEN)
        return Standing(
            answer=answer,
            distance_mm=self.distance_mm,
            is_repeat=self._is_repeat,
            is_steady=self._is_steady,
            prompt=None if self._challenge is None else self._challenge.prompt,
        )

    def recheck(self, time_s: float) -> None:
        """If this frame may open the door: the last search can be from before a removal."""
        is_due = self.distance_mm <= self._policy.within_mm and not (self._challenge and self._challenge.prompt)
        if self._naming is not None and is_due and "recognised" not in self.doorkeeper.told and not self._is_repeat:
            self._naming.recheck(self.pool, time_s)

    def astray(self, view: View, view_from_face: Pose, time_s: float) -> float:
        """How far a face is from where this one could be by now; over 1 it cannot be this one."""
        passed_s = time_s - self.seen_s
        off_mm = np.linalg.norm(_place_of(view, view_from_face) - self._place_mm - self._velocity * passed_s)
        return float(off_mm / (_REACH_MM + _SPEED_MM_S * passed_s))

    def expected(self, view: View, time_s: float) -> Pose:
        place_mm = view.view_from_input.apply(self._place_mm + self._velocity * (time_s - self.seen_s))
        return Pose(self.pose.rotation, place_mm) if place_mm[2] > _REACH_MM else self.pose

    def is_repeated_in(self, view: View, time_s: float) -> bool:
        """If so, the frame counts as seen, and adds nothing."""
        if self._repeats.has_seen(view):
            self._is_repeat, self._is_steady, self.seen_s, self._velocity = True, False, time_s, np.zeros(3)
            return True
        return False

    def needs_examining(self, glimpse: Glimpse, time_s: float) -> bool:
        """Whether more than a pose can be gained from this frame, or a name would go unchecked."""
        is_named = self._naming is not None and bool(self._naming.answer)
        distance_mm = np.linalg.norm(glimpse.view_from_face.translation_mm)
        if glimpse.has_changed or self._held_s is not None or (is_named and not glimpse.is_same):
            return True
        if self._challenge is not None and self._challenge.prompt and distance_mm < self._policy.within_mm:
            return True
        is_nearer = distance_mm < _NEARER * np.linalg.norm(self.key.found.view_from_face.translation_mm)
        is_hopeful = self._naming is not None and self._naming.is_hopeful and self._is_growing
        return bool(is_hopeful or is_nearer or time_s - self._key_s >= (_EXAMINE_NAMED_S if is_named else _EXAMINE_S))

    def follow(self, scan: Scan, view: View, glimpse: Glimpse, time_s: float) -> None:
        """Take a frame that was not examined."""
        self._arrive(view, glimpse.view_from_face, time_s)
        self._is_steady = glimpse.is_same
        self.latest = Followed(self._examined, self.key, self._memory, scan, view, self.pose, self._policy.look)

    def take(self, found: Reconstruction, glimpse: Glimpse | None, time_s: float) -> bool:
        """Take an examined frame, unless it shows someone else."""
        reading, before = Reading.of(found, 1.0 if glimpse is None else glimpse.fresh), self.pool
        self._is_steady = glimpse is not None and glimpse.is_same and self._held_s is None
        alone = Pool(before.errors, [reading])
        agrees = self._is_steady or self._agrees(alone.template.shape)
        if not self._is_steady and self._naming is not None:
            self._naming.doubt(changed=glimpse is None or glimpse.has_changed)
        if self._against < _SOMEONE_ELSE:
            return False
        self._arrive(found.sighting.view, found.sighting.view_from_face, time_s)
        if self._challenge is not None and not self._against:
            self._challenge.note(found, time_s)
        self._held_s = None if agrees else time_s if self._held_s is None else self._held_s
        if self._held_s is not None and (self._against or time_s - self._held_s < _HELD_S):
            self.latest = Examined(self._policy.examiner, found, SurfaceMemory.blank(found.space))
        else:
            self.pool, self._held_s = before.with_(reading) if agrees else alone, None
            if not self._is_steady:
                self._stretch = alone
            else:
                self._stretch = self.pool if self._stretch is before else self._stretch.with_(reading)
            self._keep(found, time_s, before)
        has_moved = self._challenge is not None and not self._challenge.prompt and not self._against
        if has_moved and self._naming is not None and "recognised" not in self.doorkeeper.told:
            self._naming.excuse(alone.template._replace(shape=self._moved(alone.template.shape)))
        return True

    def _moved(self, frame: Evidence) -> Evidence:
        return frame.blurred(mistaken_identity(self.key.found.space, self.key.found.fit.z_mm))

    def _agrees(self, frame: Evidence) -> bool:
        """Whether a frame can join the pool. If no movement explains why not, it counts against the approach."""
        pooled, against = self.pool.template.shape, self._against
        ratio, self._against = log_ratio(frame, pooled), 0.0
        if ratio < _DOUBTFUL:
            self._against = 0.0 if log_ratio(self._moved(frame), pooled) > _EXPLAINED else against + ratio
        return ratio >= _DOUBTFUL

    def _arrive(self, view: View, view_from_face: Pose, time_s: float) -> None:
        place_mm = _place_of(view, view_from_face)
        if time_s - self.seen_s >= _SHORTEST_S:
            self._velocity = (place_mm - self._place_mm) / (time_s - self.seen_s)
        self.pose, self._place_mm, self.seen_s, self._fresh_s = view_from_face, place_mm, time_s, time_s
        self.frames, self._is_repeat = self.frames + 1, False
        self._repeats.note(view, view_from_face)

    def _keep(self, found: Reconstruction, time_s: float, before: Pool | None = None) -> None:
        self.key, self._key_s = Keyframe(found), time_s
        self._is_growing = before is None or self.pool.strength > 1.01 * before.strength
        self.latest = self._examined = Examined(self._policy.examiner, found, self._memory)
        self._memory = self._memory.noting(found.heights.z_mm, found.cells.visible)
        if self._naming is not None:
            self._naming.update(self.pool, self._stretch, found.advice(), time_s)


def _place_of(view: View, view_from_face: Pose) -> Floats:
    """In the input's axes, since the view of a cloud moves with the face."""
    return view.view_from_input.inverse().apply(view_from_face.translation_mm)
