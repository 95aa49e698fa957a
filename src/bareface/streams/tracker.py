"""Following the people in a camera's frames, and saying who they are."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bareface.core.errors import InputError, NoFaceError
from bareface.core.frames import Pose
from bareface.core.scan import Scan, require_metric
from bareface.core.threads import one_thread
from bareface.geometry.view import View, camera_view
from bareface.io.sequences import DEFAULT_FPS, frame_step_s
from bareface.locate.search import proposals, same_place
from bareface.match.decision import IDENTIFY_FMR, Identification, check_rate
from bareface.pipeline.contract import Method
from bareface.pipeline.default import require_pooling
from bareface.pipeline.face import Face
from bareface.pipeline.finding import Finder, Sighting
from bareface.pipeline.head import measure_head, not_human
from bareface.pipeline.method import load_method
from bareface.streams.approach import Approach, Policy
from bareface.streams.events import DEFAULT_WITHIN_MM, Event
from bareface.streams.faces import Examined, Followed
from bareface.streams.keyframe import Glimpse
from bareface.streams.lookout import Lookout, Region
from bareface.streams.naming import withheld

if TYPE_CHECKING:
    from bareface.gallery.gallery import Gallery

MOST_PEOPLE = 6  # followed at once; the farthest gives way
_HIDDEN_S = 1.0  # so long a face may be hidden or missed, and still be the same approach
_MOST_LOOKS = 4  # at what a search for further people proposes; the next search is a few frames away
_HEAD_MM = 200.0  # around where a lost face was heading, something must be left of it


@dataclass(frozen=True, eq=False, kw_only=True)
class Tracked:
    """What is known of the nearest person after one frame."""

    approach: int  # counts up with each person who is found
    frames: int = 0  # of this approach, without repeats; 0 if the frame shows no face
    identification: Identification | None = None  # None without a gallery
    distance_mm: float | None = None
    advice: tuple[str, ...] = ()  # what to show the person now
    others: tuple["Tracked", ...] = ()  # everyone else in view, nearest first
    events: tuple[Event, ...] = ()  # about any of them
    refusal: NoFaceError | None = None  # in place of a face: one is in view, but not of a human size or shape
    _frame: Examined | Followed | None = field(default=None, repr=False)

    @cached_property
    def face(self) -> Face | None:
        """None if the frame shows no face. While nothing changes, its shape may be that of a moment ago."""
        return None if self._frame is None else self._frame.face

    @property
    def fresh_face(self) -> Face | None:
        """Fitted to this very frame, which takes as long as `analyze`."""
        return None if self._frame is None else self._frame.fresh

    def to_json(self) -> dict[str, Any]:
        """Of this person alone, without the face."""
        answer = {} if self.identification is None else self.identification.to_json()
        distance_mm = None if self.distance_mm is None else round(self.distance_mm, 1)
        return answer | {
            "approach": self.approach,
            "frames": self.frames,
            "distance_mm": distance_mm,
            "advice": list(self.advice),
        }


class Tracker:
    """Feed it the frames of one camera, in order. Not for use from several threads at once.

    `fmr` is the chance that a stranger is given a name at any time during an approach of up to 30 s. Events are for
    people `within_mm` of the camera. With `challenge`, nobody is named until their face has moved. Frames without a
    time are taken at `fps`. A gallery brings its own `method` and `model`.
    """

    def __init__(
        self,
        gallery: "Gallery | None" = None,
        *,
        fmr: float = IDENTIFY_FMR,
        within_mm: float = DEFAULT_WITHIN_MM,
        challenge: bool = False,
        fps: float = DEFAULT_FPS,
        method: str | Method = "default",
        model: str | Path | None = None,
    ) -> None:
        if not within_mm > 0:
            raise InputError(f"Nobody comes within {within_mm} mm", remedy="give a positive --within-mm")
        method = method if gallery is None else gallery.method
        method = require_pooling(load_method(method, model) if isinstance(method, str) else method)
        self._policy, self._step_s = Policy(method, gallery, check_rate(fmr), within_mm, challenge), frame_step_s(fps)
        self._finder = method.locate if isinstance(method.locate, Finder) else None
        self._lookout, self._approaches, self._count = Lookout(), list[Approach](), 0
        self.time_s, self._source = -self._step_s, ""
        self._refusal: NoFaceError | None = None  # by the last search
        self._units: dict[bool, float] = {}  # as the first face settled them, for whole numbers and for others

    def track(self, scans: Iterable[Scan]) -> Iterator[Tracked]:
        return map(self.update, scans)

    def events(self, scans: Iterable[Scan]) -> Iterator[Event]:
        """The events alone, with those of the people who are there when the frames end."""
        yield from chain.from_iterable(each.events for each in self.track(scans))
        yield from self.reset()

    def reset(self) -> tuple[Event, ...]:
        """Forget everyone, as when the frames have ended. Returns the events of their going."""
        events = tuple(event for each in list(self._approaches) for event in self._end(each))
        self._lookout.forget()
        return events

    @one_thread
    def update(self, scan: Scan) -> Tracked:
        require_metric(scan)
        if scan.unit_candidates and scan.integer_depth in self._units:
            scan = scan.in_unit(self._units[scan.integer_depth], "the size of the head in an earlier frame")
        time_s = self.time_s + self._step_s if scan.time_s is None else scan.time_s
        events = [] if 0 <= time_s - self.time_s <= _HIDDEN_S + self._step_s else list(self.reset())
        self.time_s, self._source = time_s, scan.source
        view = None if self._finder is None or scan.unit_candidates else camera_view(scan)
        seen: list[Approach] = []
        for approach in sorted(self._approaches, key=lambda each: each.distance_mm) if view else ():
            events += self._follow(approach, scan, view, seen)  # type: ignore[arg-type]
        if len(seen) < len(self._approaches):
            self._lookout.forget()
        for sighting in self._search(scan, view, seen):
            lost = [each for each in self._approaches if each not in seen]
            astray = {each: each.astray(sighting.view, sighting.view_from_face, time_s) for each in lost}
            likeliest = min((each for each in lost if astray[each] < 1), key=astray.__getitem__, default=None)
            if likeliest or not self._may_be_clutter(sighting):
                events += self._take(likeliest, sighting, None, seen)
        seen.sort(key=lambda each: each.distance_mm)
        del seen[MOST_PEOPLE:]
        for approach in [each for each in self._approaches if each not in seen]:
            if len(seen) == MOST_PEOPLE or self._has_left(approach, view):
                events += self._end(approach)
        people = [self._report(each, events, len(seen) - 1) for each in seen]
        if people:
            return replace(people[0], others=tuple(people[1:]), events=tuple(events))
        nobody = Identification.without_face(self._refusal.cause if self._refusal else "")
        return Tracked(
            approach=self._count,
            identification=None if self._policy.gallery is None else nobody,
            advice=nobody.advice if self._refusal else (),
            events=tuple(events),
            refusal=self._refusal,
        )

    def _follow(self, approach: Approach, scan: Scan, view: View, seen: list[Approach]) -> list[Event]:
        """Add the approach to `seen` if its face is where it was heading."""

        def is_free(pose: Pose) -> bool:
            return approach.astray(view, pose, self.time_s) < 1 and not _is_among(pose, seen)

        if approach.is_repeated_in(view, self.time_s):
            seen.append(approach)
            return []
        expected = approach.expected(view, self.time_s)
        if (glimpse := approach.key.glimpse(view, expected)) and not is_free(glimpse.view_from_face):
            glimpse = None
        if glimpse and not approach.needs_examining(glimpse, self.time_s):
            approach.follow(scan, view, glimpse, self.time_s)
            seen.append(approach)
            return []
        sighting = self._policy.look(scan, view, glimpse.view_from_face if glimpse else expected)
        is_found = sighting.is_sure and is_free(sighting.view_from_face)
        return self._take(approach, sighting, glimpse, seen) if is_found else []

    def _take(
        self, approach: Approach | None, sighting: Sighting, glimpse: Glimpse | None, seen: list[Approach]
    ) -> list[Event]:
        """Examine a face, and give it to the approach, or to a new one if it is someone else's."""
        if approach and approach.is_repeated_in(sighting.view, self.time_s):
            seen.append(approach)
        elif found := self._policy.examiner.examine(sighting):
            if approach and approach.take(found, glimpse, self.time_s):
                seen.append(approach)
                return []
            newcomer = Approach(self._count + 1, self._policy, found, self.time_s)
            self._count += 1
            self._approaches.append(newcomer)
            seen.append(newcomer)
            return self._end(approach) if approach else []
        return []

    def _search(self, scan: Scan, view: View | None, seen: list[Approach]) -> Iterator[Sighting]:
        """The faces that nobody in `seen` has, which grows meanwhile."""
        if not seen and (view is None or self._lookout.is_blank):
            try:
                [nearest], self._refusal = self._policy.method.locate(scan, 1), None
            except NoFaceError as error:
                self._refusal = error.with_traceback(None) if error.cause == "not_human" else None
                if view is not None:
                    self._lookout.due(view, self.time_s, ())
                return
            if scan.unit_candidates:
                self._units[scan.integer_depth] = nearest.scan.mm_per_unit
            yield nearest
        region = view and self._lookout.due(view, self.time_s, [each.pose for each in seen])
        if self._lookout.searched_s == self.time_s:
            self._refusal = None
        if view and region:
            yield from self._further(scan, view, region, seen)

    def _further(self, scan: Scan, view: View, region: Region, seen: list[Approach]) -> Iterator[Sighting]:
        assert self._finder is not None
        proposed = chain.from_iterable(proposals(region.of(view), self._finder.detector, nearest_only=False))
        for pose in islice((pose for pose, _ in proposed if not _is_among(pose, seen)), _MOST_LOOKS):
            sighting = self._finder.look(scan, view, pose)
            is_body = any(sighting.may_be_body_of(each.pose) for each in seen)
            if sighting.is_sure and not is_body and not _is_among(sighting.view_from_face, seen):
                head = measure_head(self._finder, sighting, quick=True)
                if head is None or head.is_human:
                    yield sighting
                else:
                    self._refusal = not_human(scan, head)

    def _may_be_clutter(self, sighting: Sighting) -> bool:
        """Narrowly sure, with too little skin for the check of its size. A person will show more in a later frame."""
        if self._finder is None or sighting.scan.landmarks or not sighting.is_narrowly_sure:
            return False
        return measure_head(self._finder, sighting, quick=True) is None

    def _has_left(self, approach: Approach, view: View | None) -> bool:
        """For an approach whose face was not found. A blank frame shows nothing, and so not that either."""
        if self.time_s - approach.seen_s > _HIDDEN_S:
            return True
        if view is None or not view.depth_mm.any():
            return False
        place = approach.expected(view, self.time_s).translation_mm
        (col, row), reach = view.camera.project(place), _HEAD_MM * view.camera.fy / place[2]
        rows, cols = (slice(max(int(at - reach), 0), max(int(at + reach), 0)) for at in (row, col))
        around = view.depth_mm[rows, cols]
        return np.count_nonzero((around > 0) & (around < place[2] + _HEAD_MM)) < 0.1 * reach**2

    def _report(self, approach: Approach, events: list[Event], others: int) -> Tracked:
        approach.recheck(self.time_s)
        now = approach.standing
        if fields := approach.doorkeeper.step(now, self.time_s):
            events.append(self._event(approach, fields, others))
        return Tracked(
            approach=approach.number,
            frames=approach.frames,
            identification=withheld(now.answer, now.prompt) if now.answer and now.prompt else now.answer,
            distance_mm=now.distance_mm,
            advice=approach.doorkeeper.advice(now),
            _frame=approach.latest,
        )

    def _end(self, approach: Approach) -> list[Event]:
        self._approaches.remove(approach)
        return [self._event(approach, fields, len(self._approaches)) for fields in approach.doorkeeper.leave()]

    def _event(self, approach: Approach, fields: dict[str, Any], others: int) -> Event:
        return Event(approach=approach.number, time_s=self.time_s, others=others, source=self._source, **fields)


def _is_among(view_from_face: Pose, approaches: list[Approach]) -> bool:
    return any(same_place(view_from_face, each.pose) for each in approaches)
