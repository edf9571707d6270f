import ast
import json
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest

import hbelief as hb
from hbelief.cli import printing
from hbelief.inference.sampler.convergence import check_convergence
from hbelief.learners.add_ons import ADD_ONS
from hbelief.learners.adjusting import Adjustments
from hbelief.learners.library.rates import of_chosen_option
from hbelief.learners.lookup import BUILT_IN
from hbelief.report.answers import side_by_side
from hbelief.verdict.diagnostics import on_convergence
from hbelief.verdict.opening import opening
from tests.conftest import ROOT
from tests.support.altering import altered, search_of, shown, unrivalled
from tests.support.studies import PAIR, study


@pytest.fixture(scope="module")
def result(optimists):
    """The shared result without its folder and report, so that the verdict's rules are quick to test."""
    return hb.fit(optimists, PAIR, progress=False)


def with_rw_behind_by(result, mean, spread=1):
    """Differences of mean ± 1 over 12 subjects have a standard error of √12."""
    best = result.posterior["asymmetric"]["loo"]["elpd"]
    return altered(result, "rw", "loo", elpd=lambda _: best - mean - np.resize([spread, -spread], 12))


def test_without_a_search_the_verdict_gives_the_estimate_and_claims_nothing(result):
    verdict, mean = result.verdict, result.summary.set_index("quantity").at["asymmetry", "mean"]
    assert (verdict.winner, verdict.asymmetry, shown(verdict)) == ("asymmetric", 0, 1)
    assert verdict.headline.endswith(f"estimates the asymmetry at {mean:.3f}, but no rivals were searched for.")
    assert "Add --search" in str(verdict) and "learn more" not in str(verdict)
    assert (verdict.answer, verdict.estimate.mean, len(result.accounts)) == ("cannot tell", mean, 0)


def searched(result, *accounts):
    return replace(result, search=search_of(*accounts, n_subjects=12)).verdict


def test_a_sampled_account_is_quoted_by_its_full_posterior(result):
    verdict = searched(result, ("asymmetric", 0, {"asymmetry": (0.9, 0.01)}), ("rw", -50, {}))
    draws = result.posterior_fits["asymmetric"].draws_of("asymmetry")
    assert verdict.estimate.mean == pytest.approx(draws.mean(), abs=1e-12) and verdict.asymmetry == 1
    for bound, share in zip(verdict.estimate[1:3], (0.025, 0.975), strict=True):
        assert (draws < bound).mean() <= share <= (draws <= bound).mean()


def test_a_reversal_is_called_one(result):
    plain, rival = ("asymmetric", -40, {"asymmetry": (0.3, 0.02)}), ("asymmetric+trace", 0, {"asymmetry": (-0.2, 0.03)})
    verdict = searched(result, plain, rival, ("rw+trace", -20, {}))
    assert verdict.asymmetry == -1 and verdict.claims["asymmetry"].reversed
    assert verdict.headline.endswith("bad news than from good news: allowing for rivals reverses the asymmetry.")


@pytest.mark.parametrize(
    ("rival", "equal_rates", "answer", "headline"),
    [
        ((0.02, 0.04), 4, "explained", "What looks like an asymmetry is better explained by trace."),
        ((0.0, 0.02), -9, "none", "There is no asymmetry to speak of: on average the rates are within 0.05."),
        ((0.15, 0.05), -1, "cannot tell", "Cannot tell whether learning is asymmetric: this log confuses that with"),
    ],
)  # fmt: skip
def test_each_other_answer_has_its_headline(result, rival, equal_rates, answer, headline):
    accounts = ("asymmetric", -40, {"asymmetry": (0.3, 0.02)}), ("asymmetric+trace", 0, {"asymmetry": rival})
    verdict = searched(result, *accounts, ("rw+trace", equal_rates, {}))
    assert (verdict.answer, verdict.asymmetry, verdict.explanations) == (answer, 0, ["trace"])
    assert verdict.headline.startswith(headline)


@pytest.mark.parametrize(("gap", "claimed"), [(0.09, 1), (0.11, 0)])
def test_a_claim_is_withheld_where_its_learner_misses_the_predictive_checks_badly(result, gap, claimed):
    checks = pd.DataFrame(
        {"learner": ["asymmetric", "rw"], "missed": True, "observed": 0.7, "predicted": [0.7 - gap, 0]}
    )
    verdict = replace(unrivalled(result), behaviour={"predictions": checks}).verdict
    assert verdict.asymmetry == claimed and ("misses the predictive checks badly" in str(verdict)) != claimed
    assert verdict.answer == ("asymmetry" if claimed else "cannot tell")


def with_convergence(result, learner, **figures):
    fit = result.posterior_fits[learner]
    tree = fit.tree.copy(deep=True)
    tree.sample_stats.attrs["convergence"] = json.dumps(asdict(check_convergence(tree)) | figures)
    return replace(result, posterior_fits={**result.posterior_fits, learner: replace(fit, tree=tree)})


def test_one_subjects_chains_void_no_group_quantity_and_the_subject_is_named(result):
    def apart(draws):
        return draws + (draws["subject"] == "s7") * (draws["chain"] == 0) * 2.0 * draws.std()

    changed = with_convergence(altered(result, "asymmetric", "posterior", beta_subject=apart), "asymmetric")
    verdict = unrivalled(changed).verdict
    assert verdict.asymmetry == 1 and not verdict.failures
    assert "Under asymmetric, the chains disagree about 1 subject ('s7'; R-hat up to" in str(verdict)


@pytest.mark.parametrize(("quantity", "shift", "claimed"), [("beta", 0.4, 1), ("asymmetry", 0.4, 0), ("beta", 2, 0)])
def test_a_quantity_is_judged_by_its_own_chains_unless_they_are_far_apart_on_another(result, quantity, shift, claimed):
    change = {quantity: lambda draws: draws + (draws["chain"] == 0) * shift * draws.std()}
    changed = with_convergence(altered(result, "asymmetric", "posterior", **change), "asymmetric")
    converged = changed.summary.query("learner == 'asymmetric'").set_index("quantity")["converged"]
    assert not converged[quantity] and converged["alpha_neg"] == (shift < 1)
    assert unrivalled(changed).verdict.asymmetry == claimed and list(changed.verdict.failures) == ["asymmetric"]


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


def test_an_effect_on_a_rate_needs_a_search_and_one_on_beta_does_not():
    other = study(means={"alpha_pos": 0.1, "alpha_neg": 0.5, "beta": 20}, n_trials=400, seed=1)
    frame = pd.concat([study(n_trials=400).assign(group="a"), other.assign(group="b", subject=other["subject"] + "b")])
    formulas = ["asymmetry ~ group", "beta ~ group"]
    result = hb.fit(frame, "asymmetric", formulas=formulas, method="map", progress=False)
    assert result.verdict.effects == {"asymmetry:group[b]": 0, "beta:group[b]": 1}
    headline = opening(result, result.verdict)[0]
    assert "on the inverse temperature is above 0. The asymmetric learner estimates the effect of group[b]" in headline
    assert unrivalled(result).verdict.effects == {"asymmetry:group[b]": -1, "beta:group[b]": 1}
    rates = hb.fit(frame, "asymmetric", formulas="level ~ group", method="map", progress=False)
    assert rates.verdict.effects == {"alpha_pos:group[b]": 0, "alpha_neg:group[b]": 0}
    assert (
        opening(rates, rates.verdict)[0]
        == "The intervals of 2 effects on rates exclude 0, but no rivals were searched for."
    )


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
    unsettled = altered(unrivalled(result), "rw", "loo", pareto_k=lambda k: k + 1, refitted=lambda done: done & False)
    assert unsettled.verdict.headline.startswith("The diagnostics of rw failed. On average, subjects learn more")
    assert unsettled.verdict.paragraphs[0].startswith("The fit of rw has a high Pareto k for")
    many = with_copies(unconverged(result, "rw", "asymmetric"), "rw", ["third"]).verdict
    assert many.headline.startswith("The diagnostics of 3 fits failed. Cannot tell")


@pytest.mark.slow
@pytest.mark.parametrize(("alpha_pos", "alpha_neg", "sign"), [(0.3, 0.3, 0), (0.1, 0.5, -1)])
def test_others_are_not(alpha_pos, alpha_neg, sign):
    frame = study(means={"alpha_pos": alpha_pos, "alpha_neg": alpha_neg, "beta": 6})
    verdict = unrivalled(hb.fit(frame, "asymmetric", progress=False)).verdict
    assert verdict.asymmetry == sign
    assert ("more from bad news" if sign else "Cannot tell") in verdict.headline


@pytest.mark.parametrize(("lead_in_dse", "winner"), [(1.99, None), (2.01, "asymmetric")])
def test_a_winner_leads_by_more_than_two_standard_errors(result, lead_in_dse, winner):
    assert with_rw_behind_by(result, lead_in_dse / np.sqrt(12)).verdict.winner == winner


@pytest.mark.parametrize(("lead", "winner"), [(3.99, None), (4.01, "asymmetric")])
def test_a_winner_leads_by_four_elpd_however_small_the_standard_error(result, lead, winner):
    verdict = with_rw_behind_by(result, lead / 12, spread=0.01).verdict
    assert verdict.winner == winner and ("That is a tie, as a clear lead is at least 4 elpd" in str(verdict)) == (
        winner is None
    )


def test_an_unsettled_pareto_k_names_no_winner(result):
    unsettled = altered(result, "rw", "loo", pareto_k=lambda k: k + 1, refitted=lambda done: done & False)
    assert unsettled.verdict.winner is None
    assert "diagnostics of rw failed" in str(unsettled.verdict)


def test_a_tie_between_like_learners_does_not_hide_the_comparison_that_matters(result):
    [record] = (learner for learner in result.learners if learner.name == "asymmetric")
    fit = result.posterior_fits["asymmetric"]
    tied = replace(
        result,
        learners=[*result.learners, replace(record, name="twin")],
        map_fits={},
        posterior_fits={**result.posterior_fits, "twin": fit},
    )
    behind = result.comparison.set_index("learner").loc["rw"]
    figures = f"by {-behind['elpd_diff']:.1f} elpd (standard error {behind['dse']:.1f})"
    assert (
        tied.verdict.winner is None and f"It does lead rw clearly, {figures}" in tied.verdict.posterior_ranking.reason
    )
    assert f"ahead of the best without one, rw, {figures}. That is a clear lead." in str(tied.verdict)


def test_the_opening_says_whose_chains_converged(result):
    stuck = on_convergence(unconverged(result, "rw").posterior_fits | {"other": result.posterior_fits["asymmetric"]})
    assert stuck[0] == "The chains did not converge for rw." and "for other. The highest R-hat is 1.32" in stuck[1]
    assert on_convergence({})[0] == "No posterior was sampled."


def test_a_loo_win_alone_claims_no_asymmetry(result):
    slight = altered(result, "asymmetric", "posterior", asymmetry=lambda draws: draws - draws.mean() + 0.01)
    verdict = slight.verdict
    assert (verdict.winner, shown(verdict)) == ("asymmetric", 0)
    assert "differ in both directions" in str(verdict)
    assert side_by_side(slight)[1].agreement == "Partly"


def test_no_asymmetry_is_claimed_where_a_learner_without_one_wins(result):
    verdict = with_rw_behind_by(result, -5).verdict
    assert (verdict.winner, shown(verdict)) == ("rw", 0)


def with_copies(result, source, names):
    """More learners, each with another's record and posterior."""
    record = next(learner for learner in result.learners if learner.name == source)
    learners = [*result.learners, *(replace(record, name=name, base=name, built_in=False) for name in names)]
    fits = result.posterior_fits | dict.fromkeys(names, result.posterior_fits[source])
    return replace(result, learners=learners, posterior_fits=fits, map_fits={})


def test_rivals_that_tie_with_each_other_still_overrule_the_claim(result):
    verdict = with_copies(with_rw_behind_by(result, -5), "rw", ["sticky", "trace"]).verdict
    assert (verdict.winner, shown(verdict)) == (None, 0)


def test_a_close_rival_overrules_an_estimate_unless_it_is_rw(result):
    close = with_rw_behind_by(result, 0.1)
    assert (shown(close.verdict), shown(with_copies(close, "rw", ["sticky"]).verdict)) == (1, 0)


def test_a_close_rival_whose_interval_includes_zero_overrules_an_estimate(result):
    both = with_copies(result, "asymmetric", ["other"])
    assert shown(both.verdict) == 1
    verdict = altered(both, "other", "posterior", asymmetry=lambda draws: draws - draws.mean()).verdict
    assert shown(verdict) == 0 and "other accounts for the choices about as well" in str(verdict)


def test_needless_add_ons_do_not_let_a_poor_rival_overrule_the_claim():
    result = hb.fit(study(n_trials=400), "asymmetric,asymmetric+v0,wsls", method="map", progress=False)
    result.map_fits["asymmetric+v0"].table["bic"] += 1000
    assert list(result.comparison["learner"]) == ["asymmetric", "wsls", "asymmetric+v0"]
    assert shown(result.verdict) == 1


def map_verdict(frame, learners):
    return unrivalled(hb.fit(frame, learners, method="map", progress=False)).verdict


def test_a_second_contrast_can_carry_the_headline():
    rates = {"alpha_pos_chosen": 0.3, "alpha_neg_chosen": 0.3, "alpha_pos_unchosen": 0.05, "alpha_neg_unchosen": 0.55}
    verdict = map_verdict(study("four-rate", rates | {"beta": 6}, n_trials=400, forgone=True), "rw,four-rate")
    assert "bad news than from good news about unchosen options" in verdict.headline


def test_confirmation_is_not_claimed_without_forgone_outcomes(optimists):
    assert "good news than from bad news about the chosen option" in map_verdict(optimists, "confirmatory").headline


def test_a_handful_of_subjects_make_no_claim(optimists):
    verdict = map_verdict(optimists.query("subject in ['s1', 's2', 's3', 's4']"), "asymmetric")
    assert verdict.contrasts[0].map.lower > 0 and verdict.asymmetry == 0
