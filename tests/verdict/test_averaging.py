"""From accounts and their support to one estimate and one answer."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.altering import search_of

EFFECT = "asymmetry:group[b]"


def asymmetric(name, log_odds, mean, sd=0.03):
    return name, log_odds, {"asymmetry": (mean, sd)}


def test_the_choice_of_controls_is_inside_the_interval():
    search = search_of(asymmetric("a+x", 0, 0.1, 0.01), asymmetric("a+y", np.log(0.25), 0.4, 0.01), ("s", -99, {}))
    # The lower bound is the 3.125% point of the first, and the upper the 87.5% point of the second.
    assert search.average("asymmetry").estimate[:3] == pytest.approx((0.16, 0.1 - 0.0186, 0.4 + 0.0115), abs=3e-4)
    assert search.confusions("asymmetry") == ["x", "y"]


@pytest.mark.parametrize(("share", "answer"), [(0.024, "asymmetry"), (0.026, "cannot tell")])
def test_a_claim_needs_nearly_all_the_support(share, answer):
    search = search_of(asymmetric("a", np.log(1 - share), 0.3), ("s+x", np.log(share), {}))
    average = search.average("asymmetry")
    assert search.answer("asymmetry") == answer and (average.estimate.lower == 0) == (answer != "asymmetry")
    assert average.estimate.mean == pytest.approx(0.3 * (1 - share))


def test_a_preference_for_simplicity_does_not_narrow_the_interval():
    search = search_of(asymmetric("a", -30, 0.0, 0.1), ("s", 0, {}))
    assert search.average("asymmetry").estimate.upper > 0.19 and search.answer("asymmetry") == "cannot tell"


@pytest.mark.parametrize(("lead", "answer"), [(4, "cannot tell"), (8, "explained")])
def test_a_narrow_win_does_not_explain_what_every_asymmetric_account_shows(lead, answer):
    assert search_of(asymmetric("a+x", 0, 0.3), ("s+y", lead, {})).answer("asymmetry") == answer


@pytest.mark.parametrize(("mean", "sd", "answer"), [(0.03, 0.005, "none"), (0.04, 0.015, "cannot tell")])
def test_a_tiny_asymmetry_is_not_claimed_however_sure(mean, sd, answer):
    assert search_of(asymmetric("a", 0, mean, sd), ("s", -20, {})).answer("asymmetry") == answer


def test_explanations_come_in_order_of_need_and_lookalikes_are_named():
    rivals = ("s+x+y", 0, {}), ("s+y", -5, {}), ("s+x", -50, {}), ("s+y+z", -1, {})
    search = search_of(asymmetric("a", -60, 0.3), *rivals)
    assert (search.explanations(), search.lookalikes()) == (["y", "x"], {"x": "z"})


def test_a_mechanism_that_the_choices_do_not_show_is_not_named():
    search = search_of(asymmetric("a", -9, 0.0), ("s+x+y", 0, {}), ("s+y", -0.2, {}), ("s+x", -9, {}))
    assert search.explanations() == ["y"]


@pytest.mark.parametrize(("z", "sign"), [(2.5, 0), (3.2, 1)])
def test_an_effect_must_also_beat_the_same_accounts_without_it(z, sign):
    search = search_of(("a", 0, {"asymmetry": (0.3, 0.02), EFFECT: (0.05 * z, 0.05)}), ("s", -99, {}))
    average = search.average(EFFECT)
    assert (average.if_present.sign, average.estimate.sign) == (1, sign)
    assert average.chance_of_none == pytest.approx(1 / (1 + np.exp(z**2 / 2) / np.sqrt(50)), rel=0.03)


@given(st.lists(st.tuples(st.floats(-900, 0), st.floats(-0.5, 0.5), st.floats(0.001, 0.2)), min_size=1, max_size=4),
       st.floats(-900, 0))  # fmt: skip
def test_signs_are_treated_alike_and_an_answer_fits_its_interval(accounts, equal_rates):
    def searched(sign):
        own = [asymmetric(f"a+{place}", odds, sign * mean, sd) for place, (odds, mean, sd) in enumerate(accounts)]
        return search_of(*own, ("s+x", equal_rates, {}))

    estimate, mirrored = (searched(sign).average("asymmetry").estimate for sign in (1, -1))
    assert estimate.mean == pytest.approx(-mirrored.mean, abs=1e-9) and estimate.lower <= estimate.upper
    answer = searched(1).answer("asymmetry")
    assert answer != "asymmetry" or estimate.lower * estimate.upper > 0
    assert answer != "none" or max(-estimate.lower, estimate.upper) <= 0.05
