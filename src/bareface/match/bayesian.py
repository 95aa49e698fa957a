"""The default matcher: the likelihood ratio of one person against two, calibrated to false match rates."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np

from bareface.core.frames import Floats
from bareface.core.matching import Candidate, Enrolled
from bareface.match.evidence import SIZE, TEMPLATE_SIZE, Evidence, log_ratio, ratio_by_key
from bareface.match.picture import likeness

_SHORTLIST = 32  # people scored in full, at the least
_KEYS_AT_ONCE = 2048
_REMEMBERED = 200  # people whose evidence is kept between searches, at 150 kB each


@dataclass(frozen=True)
class Calibration:
    """score = gain * log ratio + offset, which different people reach at most 10 ** -(score / 10) of the time."""

    gain: float = 0.78 * 10 / math.log(10)  # decibels, less what it takes for lookalikes to keep to the rate
    offset: float = 0.0
    picture_gain: float = 230.0  # score for each unit of correlation, when the whole grid shows
    picture_neutral: float = 0.5  # the correlation that speaks neither for nor against
    picture_grants: bool = False  # only pictures calibrated on site may grant a match

    def updated(self, values: Mapping[str, Any]) -> "Calibration":
        known = {field.name for field in fields(self)}
        return replace(self, **{name: np.asarray(value).item() for name, value in values.items() if name in known})

    def picture_score(self, pattern: Floats, enrolled: Sequence[Floats]) -> float:
        if not len(pattern) or not enrolled:
            return 0.0
        correlation, share = max(likeness(pattern, each) for each in enrolled)
        return self.picture_gain * math.sqrt(share) * (correlation - self.picture_neutral)


def threshold_of(fmr: float) -> float:
    return -10 * math.log10(fmr)


def patterns_of(templates: Sequence[Floats]) -> list[Floats]:
    return [each[TEMPLATE_SIZE:] for each in templates if len(each) > TEMPLATE_SIZE]


def pooled(templates: Sequence[Floats]) -> Evidence:
    return reduce(add, map(Evidence.of_template, templates))


def person_key(templates: Sequence[Floats]) -> Floats:
    return pooled(templates).likeliest().astype(np.float32)


class BayesianMatcher:
    def __init__(self, enrolled: Enrolled, calibration: Calibration) -> None:
        self._enrolled, self._calibration = enrolled, calibration.updated(enrolled.calibration)
        self._recent: dict[int, tuple[Evidence | None, list[Floats]]] = {}

    def rank(self, template: Floats, top: int) -> list[Candidate]:
        people = self._shortlist(Evidence.of_template(template), max(top, _SHORTLIST))
        candidates = self._candidates(template, people)
        return sorted((each for each in candidates if each.score > -np.inf), key=lambda each: -each.score)[:top]

    def compare(self, template: Floats, person: int) -> Candidate:
        return self._candidates(template, [person])[0]

    def threshold(self, fmr: float) -> float:
        return threshold_of(fmr)

    def can_decide(self, template: Floats, threshold: float) -> bool:
        return (
            0.6 * self._calibration.gain * Evidence.of_template(template).information + self._calibration.offset
            > threshold
        )

    def _shortlist(self, probe: Evidence, count: int) -> list[int]:
        """The people who would score best if each had been seen as well as the typical one."""
        keys = self._enrolled.keys
        if len(keys) <= count:
            return list(range(len(keys)))
        curvature, slope = (each.astype(np.float32) for each in ratio_by_key(probe, self._typical_precision))
        chunks = (keys[start : start + _KEYS_AT_ONCE] for start in range(0, len(keys), _KEYS_AT_ONCE))
        cost = np.concatenate([np.einsum("ij,ij->i", chunk @ curvature, chunk) / 2 - chunk @ slope for chunk in chunks])
        return np.argpartition(cost, count)[:count].tolist()

    @cached_property
    def _typical_precision(self) -> Floats:
        some = self._read(np.unique(np.linspace(0, len(self._enrolled.keys) - 1, 12).astype(int)).tolist())
        return sum((evidence.precision for evidence, _ in some if evidence), np.zeros((SIZE, SIZE))) / len(some)

    def _candidates(self, template: Floats, people: Sequence[int]) -> list[Candidate]:
        probe, settings, candidates = Evidence.of_template(template), self._calibration, []
        for person, (evidence, patterns) in zip(people, self._read(people), strict=True):
            depth = settings.gain * log_ratio(probe, evidence) + settings.offset if evidence else -np.inf
            score = depth + settings.picture_score(template[TEMPLATE_SIZE:], patterns)
            candidates.append(
                Candidate(self._enrolled.names[person], score, score if settings.picture_grants else depth)
            )
        return candidates

    def _read(self, people: Sequence[int]) -> list[tuple[Evidence | None, list[Floats]]]:
        """Each person's pooled evidence and skin patterns."""
        known = dict(self._recent)  # a copy, as other threads search too
        wanted = [person for person in people if person not in known]
        for person, templates in zip(wanted, self._enrolled.templates(wanted) if wanted else (), strict=True):
            known[person] = pooled(templates) if templates else None, patterns_of(templates)
        self._recent = dict(list(known.items())[-_REMEMBERED:])
        return [known[person] for person in people]
