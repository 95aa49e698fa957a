"""The default matcher: the likelihood ratio of one person against two, in decibels."""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress

import numpy as np

from bareface.core.frames import Floats
from bareface.core.matching import Candidate, Enrolled, Matcher
from bareface.match.evidence import SIZE, KeyForm, log_ratio
from bareface.match.population import Population
from bareface.match.score import DECIBELS, Calibration, picture_likeness, threshold_of
from bareface.match.screen import Screen, highest
from bareface.match.template import Pooled, Template

_ALL_UP_TO = 24  # people, of whom everyone is scored in full
_SCREENED = 3000  # in a larger gallery, so many pass the screen and are ranked by their keys
# Then these are scored in full: at least so many of the best, and the best by the direction of their keys alone,
# which finds those whose enrolment showed less than the typical one.
_BY_KEY, _BY_DIRECTION = 6, 3
# So are up to so many more, who would lead if their key were wrong by so many deviations of those errors.
_DOUBTFUL, _DEVIATIONS = 60, 4.0
_TYPICAL_OF = 8  # people
# On simulated people, nine in ten genuine scores reach this share of the probe's information. A probe for which
# that is below the threshold could not be expected to match even its owner.
_USUALLY_REACHED = 0.6
_REMEMBERED = 200  # people whose evidence is kept between searches, at 75 kB each


def person_key(templates: Sequence[Floats]) -> Floats:
    return Pooled.of(templates).shape.likeliest().astype(np.float32)


class _Probe:
    """A template, and what the steps of one search work out from it."""

    def __init__(self, flat: Floats, calibration: Calibration) -> None:
        self.flat, self.template = flat.copy(), calibration.on_site(Template.unpack(flat))
        self.form: KeyForm | None = None


class BayesianMatcher:
    def __init__(self, enrolled: Enrolled, calibration: Calibration) -> None:
        self._enrolled, self._calibration = enrolled, calibration.updated(enrolled.calibration)
        self._recent: dict[int, Pooled | None] = {}
        self._last: _Probe | None = None

    def rank(self, template: Floats, top: int) -> list[Candidate]:
        probe, people = self._probe(template), len(self._enrolled.keys)
        candidates = (
            self._search(probe, top) if people > max(_ALL_UP_TO, top) else self._candidates(probe, range(people))
        )
        return sorted((each for each in candidates if each.score > -np.inf), key=lambda each: -each.score)[:top]

    def compare(self, template: Floats, person: int) -> Candidate:
        return self._candidates(self._probe(template), [person])[0]

    def threshold(self, fmr: float) -> float:
        return threshold_of(fmr)

    def threshold_for(self, template: Floats, candidate: Candidate, fmr: float) -> float:
        probe, position = self._probe(template), candidate.position
        [person] = self._read([position])
        if person is None:
            return threshold_of(fmr)
        least = self._population.least_ratio(probe.template.shape, self._form(probe), position, person.shape, fmr)
        return max(threshold_of(fmr), DECIBELS * least + self._calibration.offset)

    def can_decide(self, template: Floats, threshold: float) -> bool:
        expected = _USUALLY_REACHED * self._probe(template).template.shape.information
        return DECIBELS * expected + self._calibration.offset > threshold

    def hand_over(self, later: Matcher) -> None:
        if isinstance(later, BayesianMatcher) and (known := self._recent):
            people = list(known)
            same = (self._enrolled.keys[people] == later._enrolled.keys[people]).all(axis=1)  # a scan moves a key
            later._recent = {person: known[person] for person in compress(people, same) if known[person]}

    def _probe(self, flat: Floats) -> _Probe:
        probe = self._last  # read once, as other threads search too
        if probe is None or not np.array_equal(probe.flat, flat):
            probe = self._last = _Probe(flat, self._calibration)
        return probe

    def _form(self, probe: _Probe) -> KeyForm:
        probe.form = probe.form or KeyForm.of(probe.template.shape, self._population.precision)
        return probe.form

    def _search(self, probe: _Probe, top: int) -> list[Candidate]:
        """A key gives the exact score of someone enrolled as the typical person was, and a guess at any other's."""
        first = max(top + 1, _BY_KEY)
        people, ratios, aims = self._screen.best(self._form(probe), max(_SCREENED, 4 * top))
        guesses = DECIBELS * ratios
        sure = np.union1d(highest(guesses, first), highest(aims, _BY_DIRECTION))
        candidates = self._candidates(probe, people[sure].tolist())
        scores = np.array([each.score for each in candidates])
        least = -np.inf
        if np.isfinite(scores).all():  # else someone has just been removed
            errors = scores - guesses[sure]
            least = min(scores.max() - _DEVIATIONS * errors.std(), np.sort(scores)[-top]) - errors.mean()
        doubtful = np.setdiff1d(highest(guesses, first + _DOUBTFUL), sure, assume_unique=True)
        return candidates + self._candidates(probe, people[doubtful[guesses[doubtful] > least]].tolist())

    @cached_property
    def _screen(self) -> Screen:
        return Screen(self._enrolled.keys)

    @cached_property
    def _population(self) -> Population:
        keys = self._enrolled.keys
        some = self._read(np.unique(np.linspace(0, len(keys) - 1, _TYPICAL_OF).astype(int)).tolist())
        precisions = [each.shape.precision for each in some if each] or [np.zeros((SIZE, SIZE))]
        coarseness = float(np.median([value for each in some if each for value in each.coarseness] or 0))
        return Population(keys, np.mean(precisions, axis=0), coarseness)

    def _candidates(self, probe: _Probe, people: Sequence[int]) -> list[Candidate]:
        candidates = []
        for position, person in zip(people, self._read(people), strict=True):
            scores = (-np.inf, -np.inf)
            if person is not None:
                ratio = log_ratio(probe.template.shape, person.shape)
                scores = self._calibration.scores(ratio, *picture_likeness(probe.template, person))
            candidates.append(Candidate(self._enrolled.names[position], float(scores[0]), float(scores[1]), position))
        return candidates

    def _read(self, people: Sequence[int]) -> list[Pooled | None]:
        known = dict(self._recent)  # a copy, as other threads search too
        wanted = [person for person in people if person not in known]
        for person, templates in zip(wanted, self._enrolled.templates(wanted) if wanted else (), strict=True):
            known[person] = Pooled.of(templates) if templates else None
        self._recent = dict(list(known.items())[-_REMEMBERED:])
        return [known[person] for person in people]
