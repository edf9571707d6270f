import ast
import json
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest

import hbelief as hb
from hbelief.cli import printing
from hbelief.learners.add_ons import ADD_ONS
from hbelief.learners.add_ons.add_on import Rival
from hbelief.learners.adjusting import Adjustments
from hbelief.learners.library.rates import of_chosen_option
from hbelief.learners.lookup import BUILT_IN
from hbelief.report.answers import side_by_side
from hbelief.verdict.controls import controls_of
from hbelief.verdict.opening import opening
from tests.conftest import ROOT
from tests.support.altering import altered, controlled, shown
from tests.support.studies import PAIR, study


@pytest.fixture(scope="module")
def result(optimists):
    """The shared result without its folder and report, so that the verdict's rules are quick to test."""
    return hb.fit(optimists, PAIR, progress=False)


def with_rw_behind_by(result, mean, spread=1):
    """Differences of mean ± 1 over 12 subjects have a standard error of √12."""
    best = result.posterior["asymmetric"]["loo"]["elpd"]
    return altered(result, "rw", "loo", elpd=lambda _: best - mean - np.resize([spread, -spread], 12))


@pytest.mark.slow
def test_optimists_are_called_optimists_under_all_the_controls():
    verdict = hb.fit(study(n_subjects=20, n_trials=400), method="map", progress=False).verdict
    assert verdict.asymmetry == 1 and "subjects learn more from good news than from bad" in verdict.headline
    assert "Not ruled out" not in str(verdict)


def test_without_controls_the_verdict_gives_the_estimate_and_claims_nothing(result):
    verdict, mean = result.verdict, result.summary.set_index("quantity").at["asymmetry", "mean"]
    assert (verdict.winner, verdict.asymmetry, shown(verdict)) == ("asymmetric", 0, 1)
    assert verdict.headline == f"The asymmetric learner estimates the asymmetry at {mean:.3f}, but has no controls."
    assert "Not ruled out: perseveration, another starting value and a falling learning rate" in str(verdict)
    assert "also fit asymmetric+trace+v0+decay" in str(verdict) and "learn more" not in str(verdict)


@pytest.mark.parametrize(
    ("add_ons", "lacking"),
    [
        (["trace"], "another starting value or a falling learning rate"),
        (["habit", "decay"], "another starting value"),
        (["sticky", "v0", "decay"], "perseveration"),
    ],
)
def test_some_of_the_controls_are_not_enough(result, add_ons, lacking):
    verdict = controlled(result, add_ons).verdict
    assert verdict.asymmetry == 0 and verdict.headline.endswith(f"but has no control for {lacking}.")
    assert controlled(result).verdict.asymmetry == 1


def test_an_add_on_that_declares_a_rival_is_tried_and_asked_for(result, monkeypatch):
    monkeypatch.setitem(ADD_ONS, "fictive", ADD_ONS["fictive"]._replace(controls_for=Rival(4, "fictive updating")))
    tried = [learner.name for learner in controls_of(hb.get_learner("asymmetric"), result.log)]
    assert tried[-3:] == ["asymmetric+fictive", "asymmetric+trace+v0+decay+fictive", "rw+trace+v0+decay+fictive"]
    assert controlled(result).verdict.headline.endswith("but has no control for fictive updating.")
    assert controlled(result, ("trace", "v0", "decay", "fictive")).verdict.asymmetry == 1


def test_the_verdicts_code_names_no_learner_and_no_add_on():
    for path in (ROOT / "hbelief" / "verdict").glob("*.py"):
        texts = {node.value for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Constant)}
        assert not texts & {*BUILT_IN, *ADD_ONS}, path


def test_wording_that_is_narrowed_to_the_chosen_option_keeps_its_phase():
    frame = study(n_subjects=2, n_trials=20)
    lanes = hb.read_log(frame.assign(phase=np.resize(["a", "b"], len(frame)))).lanes
    by_phase = Adjustments(vary={"alpha_conf": "phase", "alpha_disconf": "phase"})
    contrast = by_phase.applied(hb.get_learner("confirmatory"), lanes).contrasts[1]
    assert of_chosen_option(contrast, "confirmatory").negative.endswith("about the chosen option where phase is b")


def test_an_effect_on_a_rate_needs_the_controls_and_one_on_beta_does_not():
    other = study(means={"alpha_pos": 0.1, "alpha_neg": 0.5, "beta": 20}, n_trials=400, seed=1)
    frame = pd.concat([study(n_trials=400).assign(group="a"), other.assign(group="b", subject=other["subject"] + "b")])
    formulas = ["asymmetry ~ group", "beta ~ group"]
    result = hb.fit(frame, "asymmetric", formulas=formulas, method="map", progress=False)
    assert result.verdict.effects == {"asymmetry:group[b]": 0, "beta:group[b]": 1}
    headline = opening(result, result.verdict)[0]
    assert "on beta is above 0. The asymmetric learner estimates the effect of group[b] against a on asym" in headline
    assert controlled(result).verdict.effects == {"asymmetry:group[b]": -1, "beta:group[b]": 1}
    rates = hb.fit(frame, "asymmetric", formulas="level ~ group", method="map", progress=False)
    assert rates.verdict.effects == {"alpha_pos:group[b]": 0, "alpha_neg:group[b]": 0}
    assert opening(rates, rates.verdict)[0] == "The intervals of 2 effects on rates exclude 0, but lack the controls."


def unconverged(result, *learners):
    """Those learners alone, each with an R-hat of 1.32."""
    fits = {}
    for name in learners:
        fit = result.posterior_fits[name]
        tree = fit.tree.copy(deep=True)
        tree.sample_stats.attrs["convergence"] = json.dumps(asdict(fit.convergence) | {"r_hat": 1.32})
        fits[name] = replace(fit, tree=tree)
    records = [learner for learner in result.learners if learner.name in learners]
    return replace(result, learners=records, posterior_fits=fits, map_fits={})


@pytest.mark.slow
def test_a_lone_learner_that_failed_its_diagnostics_says_so_first(result, tmp_path, capsys):
    lone, headline = unconverged(result, "rw"), "The diagnostics of rw failed. Only rw was fitted."
    assert repr(lone).startswith(headline)
    assert str(lone.verdict).startswith(f"{headline} The fit of rw has an R-hat of 1.32")
    printing.result(lone, tmp_path / "report.html")
    assert capsys.readouterr().out.strip().startswith(headline)
    assert f"<h1>{headline}</h1>" in lone.report(tmp_path / "report.html").read_text(encoding="utf-8")
    compared = hb.compare({"lone": lone, "both": result})
    assert repr(compared).startswith(f"lone: {headline}")
    assert headline in compared.report(tmp_path / "both.html").read_text(encoding="utf-8").partition("</header>")[0]


def test_every_failed_fit_is_in_the_headline_whether_or_not_the_claim_rests_on_it(result):
    assert not result.verdict.failures and "diagnostics" not in str(result.verdict)
    unsettled = altered(controlled(result), "rw", "loo", pareto_k=lambda k: k + 1, refitted=lambda done: done & False)
    assert unsettled.verdict.headline.startswith("The diagnostics of rw failed. On average, subjects learn more")
    assert unsettled.verdict.paragraphs[0].startswith("The fit of rw has a high Pareto k for")
    many = with_copies(unconverged(result, "rw", "asymmetric"), "rw", ["third"]).verdict
    assert many.headline.startswith("The diagnostics of 3 fits failed. Cannot tell")


@pytest.mark.slow
@pytest.mark.parametrize(("alpha_pos", "alpha_neg", "sign"), [(0.3, 0.3, 0), (0.1, 0.5, -1)])
def test_others_are_not(alpha_pos, alpha_neg, sign):
    frame = study(means={"alpha_pos": alpha_pos, "alpha_neg": alpha_neg, "beta": 6})
    verdict = controlled(hb.fit(frame, "asymmetric", progress=False)).verdict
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
    assert (verdict.winner, shown(verdict)) == ("asymmetric", 0)
    assert "differ in both directions" in str(verdict)
    assert side_by_side(verdict)[1].agreement == "Partly"


def test_no_asymmetry_is_claimed_where_a_learner_without_one_wins(result):
    verdict = with_rw_behind_by(result, -5).verdict
    assert (verdict.winner, shown(verdict)) == ("rw", 0)


def with_copies(result, source, names):
    """More learners, each with another's record and posterior."""
    record = next(learner for learner in result.learners if learner.name == source)
    learners = [*result.learners, *(replace(record, name=name, base=name, built_in=False) for name in names)]
    fits = result.posterior_fits | dict.fromkeys(names, result.posterior_fits[source])
    return replace(result, learners=learners, posterior_fits=fits, map_fits={})


def test_controls_that_tie_with_each_other_still_overrule_the_claim(result):
    verdict = with_copies(with_rw_behind_by(result, -5), "rw", ["sticky", "trace"]).verdict
    assert (verdict.winner, shown(verdict)) == (None, 0)


def test_a_close_rival_overrules_the_claim_unless_it_is_rw(result):
    close = controlled(with_rw_behind_by(result, 0.1))
    assert (close.verdict.asymmetry, with_copies(close, "rw", ["sticky"]).verdict.asymmetry) == (1, 0)


def test_a_close_rival_whose_interval_includes_zero_overrules_the_claim(result):
    both = with_copies(controlled(result), "asymmetric", ["controlled"])
    assert both.verdict.asymmetry == 1
    verdict = altered(both, "controlled", "posterior", asymmetry=lambda draws: draws - draws.mean()).verdict
    assert verdict.asymmetry == 0 and "controlled accounts for the choices about as well" in str(verdict)


def test_needless_controls_do_not_let_a_poor_rival_overrule_the_claim():
    result = hb.fit(study(n_trials=400), "asymmetric,asymmetric+v0,wsls", method="map", progress=False)
    result.map_fits["asymmetric+v0"].table["bic"] += 1000
    assert list(result.comparison["learner"]) == ["asymmetric", "wsls", "asymmetric+v0"]
    assert shown(result.verdict) == 1


def map_verdict(frame, learners):
    return controlled(hb.fit(frame, learners, method="map", progress=False)).verdict


def test_a_second_contrast_can_carry_the_headline():
    rates = {"alpha_pos_chosen": 0.3, "alpha_neg_chosen": 0.3, "alpha_pos_unchosen": 0.05, "alpha_neg_unchosen": 0.55}
    verdict = map_verdict(study("four-rate", rates | {"beta": 6}, n_trials=400, forgone=True), "rw,four-rate")
    assert "bad news than from good news about unchosen options" in verdict.headline


def test_confirmation_is_not_claimed_without_forgone_outcomes(optimists):
    assert "good news than from bad news about the chosen option" in map_verdict(optimists, "confirmatory").headline


def test_a_handful_of_subjects_make_no_claim(optimists):
    verdict = map_verdict(optimists.query("subject in ['s1', 's2', 's3', 's4']"), "asymmetric")
    assert verdict.contrasts[0].map.lower > 0 and verdict.asymmetry == 0
