"""What a gallery shows of the people who might come to it, and so how high a stranger could score.

The score's own bound on false matches holds for people as varied as the face space. Where they are more alike, the
threshold rises. It is never lowered, and no score is changed.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from bareface.core.frames import Floats
from bareface.match.evidence import ANYONE, IDENTITY, SIZE, WITHIN_POPULATION, Evidence, KeyForm, inverse, log_ratio

_MOST_SAMPLED = 2000  # people; the 96 x 96 covariance gains little from more

# Among few people, it goes by how far each falls short of the best ratio that the probe allows. Less the share that
# the probe's own error takes from anybody, the log of that has a normal lower tail. These are fitted to five
# simulated populations: wide, of 63, 30 and 15 modes, and of siblings.
_OWN_SHARE = 0.25
_USUAL_DEVIATION, _SAMPLING = 0.48, 1.6  # the deviation grows by the second over the number of people
# How far the gallery's nearest pairs usually lie below the usual pair, and the power by which the tail follows that.
_USUAL_REACH, _REACH_POWER = 0.8, 0.55
# A few people show little, and a coarse camera's scans have no room for the doubt that is left. So where even the
# enrolments are coarse the rise is limited: to a share of the information that both sides have to spare, and a little
# more with each further person. Elsewhere a poor probe gets no such allowance, since it can be taken again.
_FINE, _COARSE, _UNLIMITED_NATS = 0.45, 0.75, 25.0  # the limit sets in between these two
_NEEDED_NATS, _SPARED_SHARE = 25.0, 0.4
_FEWEST_PAIRED = 5
_FEW, _NATS_EACH = 10, 0.2
_USUAL_NATS = math.log(1e4)  # those limits are for this threshold, and in proportion for others

# Among many, the ratio is worked out again against the gallery's own mean and covariance.
_MANY, _VERY_MANY = 60, 200  # from the first this may serve, and from the second it serves alone
_PRIOR_PEOPLE = 20  # the weight of a smooth diagonal in that covariance
_UNLEARNT_NATS = 300.0  # over the number of people: what narrow populations gain from the covariance's own error
_TAIL_NATS = 0.4  # for each factor of e in size: a larger search reaches farther into tails that are not quite normal
# So many strangers are taken to be a sibling of the person, or as like them: in a large gallery, someone is.
_KINSHIP, _KIN_SHARE = 0.5, 0.015


@dataclass(frozen=True, eq=False)
class Population:
    keys: Floats  # (people, SIZE)
    precision: Floats  # of the typical enrolment
    coarseness: float  # likewise

    def least_ratio(self, probe: Evidence, form: KeyForm, position: int, person: Evidence, rate: float) -> float:
        """The log ratio that `person`, at `position`, must reach with `probe`, whose `form` this is."""
        bound, people, least = -math.log(rate), len(self.keys), math.inf
        if people < _VERY_MANY:
            least = min(
                self._by_shortfall(form, position, rate), bound * (1 + self._most_rise(probe, person) / _USUAL_NATS)
            )
        if people >= _MANY:
            doubt = _TAIL_NATS * max(math.log(people / _VERY_MANY), 0)
            least = min(least, log_ratio(probe, person) + bound + doubt - self._own_ratio(probe, person))
        return max(least, bound)

    def _most_rise(self, probe: Evidence, person: Evidence) -> float:
        return (
            _UNLIMITED_NATS
            * min(max((_COARSE - self.coarseness) / (_COARSE - _FINE), 0), 1)
            * min((len(self.keys) - 1) / (_FEW - 1), 1)
            + _SPARED_SHARE * max(min(probe.information, person.information) - _NEEDED_NATS, 0)
            + _NATS_EACH * max(len(self.keys) - _FEW, 0)
        )

    def _by_shortfall(self, form: KeyForm, position: int, rate: float) -> float:
        others = np.delete(self.keys, position, axis=0)
        if not len(others):
            return math.inf
        best = form.highest()
        short = np.maximum(best - form.ratios(others), 0.25)
        own = min(_OWN_SHARE * best, 0.7 * float(short.min()))
        usual = float(np.mean((short - own) ** -2.0)) ** -0.5  # the nearest count most: a far group says nothing
        deviation = _USUAL_DEVIATION * (1 + _SAMPLING / max(len(others), _FEW - 1)) * _tail(others, form)
        return best - own - usual * math.exp(NormalDist().inv_cdf(rate) * deviation)

    def _own_ratio(self, probe: Evidence, person: Evidence) -> float:
        """The log likelihood ratio of `person` against someone else like those enrolled, who may be their sibling."""
        mean, covariance, prior = self._spread
        unsure = inverse(person.precision + prior)
        own = unsure @ (person.pull - person.precision @ mean)

        def likelihood(kinship: float) -> float:
            return probe.likelihood(mean + kinship * own, covariance - kinship**2 * (covariance - unsure))

        anyone, sibling = likelihood(0) + _UNLEARNT_NATS / len(self.keys), likelihood(_KINSHIP) + math.log(_KIN_SHARE)
        return likelihood(1) - float(np.logaddexp(anyone, sibling))

    @cached_property
    def _spread(self) -> tuple[Floats, Floats, Floats]:
        """The mean, covariance and precision of the people's true weights, by expectation maximisation."""
        pulls = self.keys[:: math.ceil(len(self.keys) / _MOST_SAMPLED)] @ (self.precision + IDENTITY / ANYONE)
        pull, scatter, count = pulls.mean(axis=0), np.cov(pulls.T), len(pulls)
        mean, covariance = np.zeros(SIZE), WITHIN_POPULATION * IDENTITY
        for _ in range(16):
            unsure = inverse(self.precision + inverse(covariance.copy()))
            mean = mean + unsure @ (pull - self.precision @ mean)
            seen = unsure @ scatter @ unsure + unsure
            smooth = np.convolve(np.pad(seen.diagonal(), 8, "reflect"), np.full(17, 1 / 17), "valid")
            covariance = (count * seen + _PRIOR_PEOPLE * np.diag(smooth)) / (count + _PRIOR_PEOPLE)
        return mean, covariance, inverse(covariance.copy())


def _tail(keys: Floats, form: KeyForm) -> float:
    """How much longer than usual the tail of near pairs is among these people, in what this probe can tell apart."""
    if len(keys) < _FEWEST_PAIRED:
        return 1.0
    products = keys @ form.curvature.astype(np.float32) @ keys.T
    apart = (products.diagonal()[:, None] + products.diagonal() - 2 * products)[np.triu_indices(len(keys), 1)]
    logs = np.log(np.sort(apart).clip(0) + 1e-3)  # rounding can put one face nearer itself than 0
    reach = float(logs[round(0.4 * (len(logs) - 1))] - logs[: max(len(logs) // 12, 2)].mean())
    return min(reach / _USUAL_REACH, 2.0) ** _REACH_POWER  # one person under two names must not shut everybody out
