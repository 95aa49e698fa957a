import json
import math
from dataclasses import dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bareface.core.errors import InputError
from bareface.core.matching import Candidate
from bareface.match.decision import identify, verify


@dataclass
class Fixed:
    """A score of s is reached by one stranger in 10**s."""

    candidates: list
    shows_enough: bool = True

    def rank(self, template, top):
        return sorted(self.candidates, key=lambda each: -each.score)[:top]

    def compare(self, template, person):
        return self.candidates[person]

    def threshold(self, fmr):
        return -math.log10(fmr)

    def can_decide(self, template, threshold):
        return self.shows_enough


@pytest.mark.parametrize(
    ("candidate", "shows_enough", "decision"),
    [
        (Candidate("ann", 4.1), False, "match"),
        (Candidate("ann", 3.9), True, "no_match"),
        (Candidate("ann", 3.9), False, "cannot_decide"),
        (Candidate("ann", 9, limit=3.9), True, "no_match"),
        (Candidate("ann", math.nan), True, "no_match"),
        (Candidate("ann", -math.inf), False, "cannot_decide"),
    ],
)
def test_one_comparison(candidate, shows_enough, decision):
    matcher = Fixed([candidate], shows_enough)
    for answer in verify(matcher, 0, None), identify(matcher, 1, None):
        assert answer.decision == decision and bool(answer.advice) == (decision == "cannot_decide")
        assert json.loads(json.dumps(answer.to_json(), allow_nan=False))["decision"] == decision


@settings(derandomize=True)
@given(st.integers(1, 10**7))
def test_a_search_keeps_its_rate_and_is_never_laxer_than_verify(people):
    matcher = Fixed([Candidate("ann", 1)])
    answer = identify(matcher, people, None)
    assert people * 10**-answer.threshold <= 1.0001e-3
    assert answer.threshold >= verify(matcher, 0, None).threshold
    assert answer.extrapolated == (people > 1000)


@pytest.mark.parametrize(("first", "second", "match"), [(9, 8, None), (9, 6.9, "ann"), (4.5, 3.9, "ann")])
def test_two_people_above_the_threshold_need_a_clear_lead(first, second, match):
    answer = identify(Fixed([Candidate("bo", second), Candidate("ann", first)]), 2, None, top=1)
    assert (answer.match, answer.decision) == (match, "match" if match else "cannot_decide")
    assert [each.name for each in answer.candidates] == ["ann"]


@pytest.mark.parametrize("fmr", [0, 1, -1e-4, math.nan, 1e-320])
def test_impossible_rates_are_refused(fmr):
    with pytest.raises(InputError, match="false match rate"):
        verify(Fixed([Candidate("ann", 9)]), 0, None, fmr=fmr)
