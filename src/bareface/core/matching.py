"""What a method and a gallery need to know of each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from bareface.core.frames import Floats


@dataclass(frozen=True)
class Candidate:
    """An enrolled person compared with a probe. A higher score is more alike."""

    name: str
    score: float
    # The most that this comparison can vouch for, on the scale of `score`: a match needs both to reach the
    # threshold. It is lower than `score` when part of the score, such as an uncalibrated picture's, may not grant.
    limit: float = float("inf")
    position: int = field(default=-1, compare=False, repr=False)  # in `Enrolled.names`, if its matcher needs that


class Enrolled(Protocol):
    """A read-only snapshot of the people in a gallery. A template is a flat float32 array."""

    @property
    def names(self) -> Sequence[str]: ...

    @property
    def keys(self) -> Floats:
        """(people, key size): each person's `Method.key`, held in memory for the first pass of a search."""

    @property
    def calibration(self) -> Mapping[str, Any]:
        """What `bareface calibrate` stored for this gallery and model; empty if it has not run."""

    def templates(self, people: Sequence[int]) -> list[list[Floats]]:
        """The templates of each of these people, read on demand. Someone just removed has none."""


class Matcher(Protocol):
    """Compares templates with one snapshot of a gallery."""

    def rank(self, template: Floats, top: int) -> list[Candidate]:
        """The `top` most alike people, best first."""

    def compare(self, template: Floats, person: int) -> Candidate:
        """The candidate that `rank` would give for `names[person]`."""

    def threshold(self, fmr: float) -> float:
        """The score that one comparison of different people reaches at the rate `fmr`."""

    def can_decide(self, template: Floats, threshold: float) -> bool:
        """Whether this scan shows enough for a score below `threshold` to mean another person."""


class AdaptiveMatcher(Matcher, Protocol):
    """A matcher whose `threshold` is only the least that it asks."""

    def threshold_for(self, template: Floats, candidate: Candidate, fmr: float) -> float:
        """What `candidate` must reach, given how this probe scores against the rest of the gallery."""


class LastingMatcher(Matcher, Protocol):
    """A matcher whose reading of templates need not be repeated after an enrolment."""

    def hand_over(self, later: Matcher) -> None:
        """`later` is for the same people in the same places, who may have gained scans, and perhaps for more."""
