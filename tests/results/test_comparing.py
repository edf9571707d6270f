"""Results side by side."""

from dataclasses import replace

import numpy as np
import pytest

import hbelief as hb
from hbelief.inference.posterior import PosteriorFit
from hbelief.results.comparison import compare
from tests.support.altering import unrivalled
from tests.support.pages import inspected
from tests.support.studies import study

pytestmark = pytest.mark.slow

LEARNERS = ["rw", "asymmetric"]
PESSIMIST = {"alpha_pos": 0.1, "alpha_neg": 0.6, "beta": 8.0}


@pytest.fixture(scope="module")
def plain(optimists):
    return hb.fit(optimists, LEARNERS, method="posterior", progress=False)


@pytest.fixture(scope="module")
def pessimists():
    frame = study(means=PESSIMIST, n_trials=120, seed=1)
    return hb.fit(frame.assign(reward=100 * frame["reward"], regret=5.0), "asymmetric", method="map", progress=False)


def only(result, name, shift=0.0, pareto_k=0.1):
    """One learner's fit, as if under another prior that moved each subject's elpd by `shift`."""
    fit, (record,) = result.posterior_fits[name], [learner for learner in result.learners if learner.name == name]
    tree = fit.tree.copy(deep=True)
    tree["loo"]["elpd"].values += shift
    tree["loo"]["pareto_k"].values[:], tree["loo"]["refitted"].values[:] = pareto_k, False
    record = replace(record, priors=dict(record.priors) | ({"beta_mu": "Normal(0, 1)"} if np.any(shift) else {}))
    return replace(result, learners=[record], posterior_fits={name: PosteriorFit(tree, fit.trials)})


def test_agents_fitted_by_different_methods(browser, plain, pessimists, tmp_path):
    names = ["_<script>document.title='ran'</script>", "$x^$"]
    compared = compare(dict(zip(names, [plain, pessimists], strict=True)))
    assert list(compared.verdicts["asymmetry"]) == [0, 0] and compared.loo.empty
    assert list(compare([unrivalled(plain), unrivalled(pessimists)]).verdicts["asymmetry"]) == [1, -1]
    found = compared.estimates.query("quantity == 'asymmetry'").set_index(["result", "method"])["mean"]
    assert found.to_dict() == {
        (names[0], "posterior"): plain.summary.set_index("quantity").at["asymmetry", "mean"],
        (names[1], "map"): pessimists.map_summary.set_index("quantity").at["asymmetry", "mean"],
    }
    page = inspected(browser, compared.report(tmp_path / "page.html"))
    assert page.locator("header table .named b").all_inner_texts() == [
        plain.verdict.headline,
        pessimists.verdict.headline,
    ]
    assert page.inner_text("header table").count("No rivals were searched for.") == 2
    assert names[0] in page.inner_text("header table")
    assert page.locator("h2").all_inner_texts() == ["Learning curves", "Estimates", "Learners compared", "Each result"]


def test_loo_gives_fits_of_other_responses_another_log(plain):
    def timed(result):
        return replace(result, learners=[replace(learner, times_hash="times") for learner in result.learners])

    alone = {name: only(plain, name) for name in LEARNERS}
    loo = compare(alone | {f"timed {name}": timed(result) for name, result in alone.items()}).loo
    assert set(loo.groupby("log")["result"].agg(frozenset)) == {
        frozenset(LEARNERS),
        frozenset(f"timed {name}" for name in LEARNERS),
    }


def test_loo_across_results_is_what_one_result_would_give(plain, pessimists):
    compared = compare({"a": only(plain, "rw"), "other": pessimists, "b": only(plain, "asymmetric")})
    assert list(compared.loo["result"]) == ["b", "a"] and set(compared.loo["log"]) == {plain.log.fingerprint}
    columns = ["learner", "elpd", "elpd_diff", "dse"]
    assert compared.loo[columns].to_dict() == plain.comparison[columns].to_dict()


@pytest.mark.parametrize(
    ("gain", "pareto_k", "reason"),
    [(1.0, 0.1, "predicts new subjects best"), (0.3, 0.1, "a winner needs"), (1.0, 0.9, "failed")],
)
def test_a_winner_needs_a_clear_lead_and_sound_diagnostics(plain, gain, pareto_k, reason):
    shift = gain + np.resize([1.0, -1.0], 12)
    compared = compare({"wide": only(plain, "rw", pareto_k=pareto_k), "narrow": only(plain, "rw", shift)})
    assert compared.loo.loc[1, ["elpd_diff", "dse"]].tolist() == pytest.approx([-12 * gain, 12**0.5])
    ranking = compared.contests[0].ranking
    assert ranking.leader == "rw (narrow)" and ranking.decisive == ("best" in reason) and reason in repr(compared)


def test_one_model_fitted_twice_stands_once(plain, optimists, tmp_path):
    failed, by_map = only(plain, "rw", pareto_k=0.9), hb.fit(optimists, "random", method="map", progress=False)
    compared = compare({"failed": failed, "again": only(plain, "rw"), "quick": by_map})
    assert compared.loo[["result", "also_in", "passed"]].to_numpy().tolist() == [["again", "failed", True]]
    page = compared.report(tmp_path / "page.html").read_text(encoding="utf-8")
    assert "nothing to rank" in page and "leaves out quick" in page


def test_formulas_set_models_apart_and_their_effects_are_shown(plain, optimists, tmp_path):
    frame = optimists.assign(group=np.where(optimists["subject"] < "s4", "control", "patient"))
    grouped = hb.fit(frame, "asymmetric", formulas=["asymmetry ~ group"], method="posterior", progress=False)
    compared = compare({"plain": only(plain, "asymmetric"), "grouped": grouped})
    assert set(compared.loo["result"]) == {"plain", "grouped"}
    opening, _, rest = compared.report(tmp_path / "page.html").read_text(encoding="utf-8").partition("</header>")
    assert "asymmetry ~ group" in opening and "patient" in opening and "asymmetry:group[patient]" in rest


def test_results_of_one_subject_or_without_an_asymmetry(tmp_path):
    fits = [(1, LEARNERS), (2, "random"), (2, "rw")]
    results = [hb.fit(study(n_subjects=n), learners, method="map", progress=False) for n, learners in fits]
    assert "One subject cannot speak" in compare(results).report(tmp_path / "a.html").read_text(encoding="utf-8")
    assert "Asymmetry." not in compare(results[1:]).report(tmp_path / "b.html").read_text(encoding="utf-8")


def test_folders_are_named_by_as_much_as_sets_them_apart(pessimists, tmp_path):
    folders = [pessimists.save(tmp_path / folder) for folder in ("gpt/out", "human/out", "human/other")]
    assert list(compare(folders).results) == ["gpt/out", "human/out", "other"]
    assert list(compare([pessimists, folders[0], replace(pessimists)]).results) == ["result 1", "out", "result 3"]


def test_bad_input(pessimists, tmp_path):
    for given, message in [
        ("out", "a list"),
        (pessimists, "a list"),
        ([pessimists], "2 to 24 results, not 1"),
        ([pessimists, tmp_path], "no manifest.json"),
        ([tmp_path, tmp_path / "x" / ".."], "given twice"),
        ([pessimists, 3], "Cannot compare"),
        ({1: pessimists, "1": tmp_path}, "name of its own"),
    ]:
        with pytest.raises(hb.InputError, match=message):
            compare(given)
