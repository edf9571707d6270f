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


def with_rw_behind_by(result, mean, spread=1):
    """Differences of mean ± 1 over 12 subjects have a standard error of √12."""
    best = result.posterior["asymmetric"]["loo"]["elpd"]
    return altered(result, "rw", "loo", elpd=lambda _: best - mean - np.resize([spread, -spread], 12))


def test_optimists_are_called_optimists(result):
    assert (result.verdict.winner, result.verdict.asymmetry) == ("asymmetric", 1)
    assert "more from good news than from bad" in result.verdict.headline
    assert "Not ruled out: perseveration, another starting value and a falling learning rate" in str(result.verdict)


@pytest.mark.parametrize(("alpha_pos", "alpha_neg", "sign"), [(0.3, 0.3, 0), (0.1, 0.5, -1)])
def test_others_are_not(alpha_pos, alpha_neg, sign):
    frame = study(means={"alpha_pos": alpha_pos, "alpha_neg": alpha_neg, "beta": 6})
    verdict = hb.fit(frame, "asymmetric", progress=False).verdict
    assert verdict.asymmetry == sign
    assert ("more from bad news" if sign else "Cannot tell") in verdict.headline


@pytest.mark.parametrize(("lead_in_dse", "winner"), [(1.99, None), (2.01, "asymmetric")])
def test_a_winner_leads_by_more_than_two_standard_errors(result, lead_in_dse, winner):
    assert with_rw_behind_by(result, lead_in_dse / np.sqrt(12)).verdict.winner == winner


@pytest.mark.parametrize(("lead", "winner"), [(3.99, None), (4.01, "asymmetric")])
def test_a_winner_leads_by_four_elpd_however_small_the_standard_error(result, lead, winner):
    verdict = with_rw_behind_by(result, lead / 12, spread=0.01).verdict
    assert verdict.winner == winner and ("a winner needs at least 4 elpd" in str(verdict)) == (winner is None)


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


def with_copies(result, source, names):
    """More learners, each with another's record and posterior."""
    record = next(each for each in result.learners if each.name == source)
    learners = [*result.learners, *(replace(record, name=name, base=name, built_in=False) for name in names)]
    fits = result.posterior_fits | dict.fromkeys(names, result.posterior_fits[source])
    return replace(result, learners=learners, posterior_fits=fits, map_fits={})


def test_controls_that_tie_with_each_other_still_overrule_the_claim(result):
    verdict = with_copies(with_rw_behind_by(result, -5), "rw", ["sticky", "trace"]).verdict
    assert (verdict.winner, verdict.asymmetry) == (None, 0)


def test_a_close_rival_overrules_the_claim_unless_it_is_rw(result):
    close = with_rw_behind_by(result, 0.1)
    assert (close.verdict.asymmetry, with_copies(close, "rw", ["sticky"]).verdict.asymmetry) == (1, 0)


def test_a_close_rival_whose_interval_includes_zero_overrules_the_claim(result):
    both = with_copies(result, "asymmetric", ["controlled"])
    assert both.verdict.asymmetry == 1
    verdict = altered(both, "controlled", "posterior", asymmetry=lambda draws: draws - draws.mean()).verdict
    assert verdict.asymmetry == 0 and "controlled accounts for the choices about as well" in str(verdict)


def test_needless_controls_do_not_let_a_poor_rival_overrule_the_claim():
    result = hb.fit(study(n_trials=400), "asymmetric,asymmetric+v0,wsls", method="map", progress=False)
    result.map_fits["asymmetric+v0"].table["bic"] += 1000
    assert list(result.comparison["learner"]) == ["asymmetric", "wsls", "asymmetric+v0"]
    assert result.verdict.asymmetry == 1


def map_verdict(frame, learners):
    return hb.fit(frame, learners, method="map", progress=False).verdict


def test_a_second_contrast_can_carry_the_headline():
    rates = {"alpha_pos_chosen": 0.3, "alpha_neg_chosen": 0.3, "alpha_pos_unchosen": 0.05, "alpha_neg_unchosen": 0.55}
    verdict = map_verdict(study("four-rate", rates | {"beta": 6}, n_trials=400, forgone=True), "rw,four-rate")
    assert "bad news than from good news about unchosen options" in verdict.headline


def test_confirmation_is_not_claimed_without_forgone_outcomes(optimists):
    assert "good news than from bad news about the chosen option" in map_verdict(optimists, "confirmatory").headline


def test_a_handful_of_subjects_make_no_claim(optimists):
    verdict = map_verdict(optimists.query("subject in ['s1', 's2', 's3', 's4']"), "asymmetric")
    assert verdict.contrasts[0].map.lower > 0 and verdict.asymmetry == 0
