from dataclasses import replace

import numpy as np
import pytest

import hbelief as hb
from hbelief.report.wording import side_by_side
from tests.studies import study


def altered(result, learner, group, **variables):
    """The result with some of one learner's saved variables changed."""
    tree = result.posterior[learner].copy(deep=True)
    for name, change in variables.items():
        tree[group][name] = change(tree[group][name])
    fits = {**result.posterior_fits, learner: replace(result.posterior_fits[learner], tree=tree)}
    return replace(result, posterior_fits=fits)


def with_rw_behind_by(result, mean):
    """Differences of mean ± 1 over 12 subjects have a standard error of √12."""
    best = result.posterior["asymmetric"]["loo"]["elpd"]
    return altered(result, "rw", "loo", elpd=lambda _: best - mean - np.resize([1, -1], 12))


def test_optimists_are_called_optimists(result):
    assert (result.verdict.winner, result.verdict.asymmetry) == ("asymmetric", 1)
    assert "more from good news than from bad" in result.verdict.headline
    assert "does not rule those out" in str(result.verdict)


@pytest.mark.parametrize(("alpha_pos", "alpha_neg", "sign"), [(0.3, 0.3, 0), (0.1, 0.5, -1)])
def test_others_are_not(alpha_pos, alpha_neg, sign):
    frame = study(means={"alpha_pos": alpha_pos, "alpha_neg": alpha_neg, "beta": 6})
    verdict = hb.fit(frame, "asymmetric", progress=False).verdict
    assert verdict.asymmetry == sign
    assert ("more from bad news" if sign else "Cannot tell") in verdict.headline


@pytest.mark.parametrize(("lead_in_dse", "winner"), [(1.99, None), (2.01, "asymmetric")])
def test_a_winner_leads_by_more_than_two_standard_errors(result, lead_in_dse, winner):
    assert with_rw_behind_by(result, lead_in_dse / np.sqrt(12)).verdict.winner == winner


def test_an_unsettled_pareto_k_names_no_winner(result):
    unsettled = altered(result, "rw", "loo", pareto_k=lambda k: k + 1, refitted=lambda done: done & False)
    assert unsettled.verdict.winner is None
    assert "diagnostics of rw failed" in str(unsettled.verdict)


def test_a_loo_win_alone_claims_no_asymmetry(result):
    verdict = altered(result, "asymmetric", "posterior", asymmetry=lambda draws: draws - draws.mean() + 0.01).verdict
    assert (verdict.winner, verdict.asymmetry) == ("asymmetric", 0)
    assert "differ in both directions" in str(verdict)
    assert side_by_side(verdict)[1].agreement == "Partly"


def test_no_asymmetry_is_claimed_where_a_learner_without_one_wins(result):
    verdict = with_rw_behind_by(result, -5).verdict
    assert (verdict.winner, verdict.asymmetry) == ("rw", 0)
