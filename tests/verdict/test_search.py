"""The search for rivals, on subjects from a simulator that shares no code with it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import hbelief as hb
from hbelief.engine.likelihood import Likelihood
from hbelief.inference import evidence
from hbelief.inference.formulas.building import design_of
from hbelief.learners.add_ons import ADD_ONS
from hbelief.report.methods import methods_of, rivals
from hbelief.report.writing import plain as plain_text
from hbelief.verdict.accounts import Account, Accounts
from hbelief.verdict.search import _Climb
from tests.support import capabilities
from tests.support.studies import study
from tests.support.subjects import simulate

QUICK = {"method": "map", "progress": False}
OWN = """
import pytensor.tensor as pt
import hbelief as hb

def bonus(state, trial, parameters):
    return parameters["glare"] * trial.of_option("brightness")

glare = hb.AddOn("glare", "a pull towards <b>bright</b> options", [hb.Parameter("glare", "real")], bonus=bonus)

def learn(state, trial, p):
    error = trial.outcome - state["value"]
    return {"value": state["value"] + pt.switch(error > 0, p["up"], p["down"]) * error}

rates = [hb.Parameter("up", "unit"), hb.Parameter("down", "unit")]
mine = hb.Learner("mine", [*rates, hb.BETA], learn, contrasts=[hb.Contrast("asymmetry", "up", "down")])
"""


def subjects(kind, rates=None, n=50, seed=5, task="partial"):
    return simulate(task, [kind] * n, seed, rates)[0]


@pytest.mark.parametrize("name", [name for name, add_on in ADD_ONS.items() if add_on.off])
def test_an_add_on_that_is_off_changes_nothing(name):
    rng = np.random.default_rng(0)
    lanes = hb.read_log(capabilities.rich_log(rng, 3, [30, 20])[0], initial_value=1.0).lanes
    plain, extended = hb.get_learner("asymmetric"), hb.get_learner("asymmetric", name)
    values = {"alpha_pos": 0.5, "alpha_neg": 0.2, "beta": 4} | ADD_ONS[name].off(lanes)
    first, second = (
        Likelihood(learner, lanes).value(np.array([[[values.get(own, 0.3)] * 2 for own in learner.parameter_names]]))
        for learner in (plain, extended)
    )
    assert first == pytest.approx(second, rel=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("learner", ["asymmetric", "bayes", "rw+ddm"])
def test_an_account_scores_the_same_on_a_kernel_of_any_width(learner):
    frame = subjects("stakes+side bias", n=3)
    log = hb.read_log(frame.assign(rt=np.random.default_rng(0).uniform(0.6, 2, len(frame))))
    accounts = Accounts(design_of(log), [base := hb.get_learner(learner)])
    account = Account(base, frozenset(ADD_ONS[name] for name in ("sharpen", "side", "trace")))
    size = len(accounts.learner(account).parameters)
    points = np.random.default_rng(1).uniform(0.1, 0.45, (1, size, 3))
    value, gradient = Likelihood(accounts.learner(account), log.lanes).value_and_gradient(points)
    score, kernels = accounts.approximation(account, {}, None)._score, accounts._kernels_for(account)
    assert len(kernels) == 3
    for count, kernel in enumerate(reversed(kernels), 1):
        assert score(points) == pytest.approx(np.hstack([value[:, None], gradient]), rel=1e-9, abs=1e-9)
        assert accounts._kernel_of.cache_info().currsize == count
        accounts._work[kernels[kernels.index(kernel) - 1]] = 10**9


def test_only_what_the_log_can_show_is_tried():
    def tried(kind, task):
        accounts = Accounts(design_of(hb.read_log(subjects(kind, n=2, task=task))), [hb.get_learner("asymmetric")])
        return {add_on.name for add_on in accounts.mechanisms[accounts.bases[-1]]}

    usual = tried("plain", "partial")
    assert tried("plain", "full") ^ usual == {"trace", "habit", "unchosen", "forced"}
    assert tried("stakes+side bias", "partial") - usual == {"stakes", "utility", "side"}


def test_an_option_that_was_never_named_does_not_make_the_other_the_favourite():
    frame = pd.DataFrame({"subject": list("aabb"), "choice": list("xyqq"), "reward": [0, 1, 1, 0]})
    lanes = hb.read_log(frame).lanes
    value = Likelihood(hb.get_learner("random+favourite"), lanes).value(np.full((1, 1, 2), 2.0))[0]
    assert value == pytest.approx([2 - 2 * np.log1p(np.exp(2)), 2 * np.log(0.5)])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "named"),
    [
        ("epsilon-greedy", "lapses"),
        ("variance-averse", "risk"),
        ("perseveration", "persev"),
        ("bayesian", "Bayesian"),
        ("matching", "ratio"),
    ],
)
def test_a_rival_is_named_and_no_asymmetry_claimed(kind, named):
    verdict = hb.fit(subjects(kind), **QUICK).verdict
    assert verdict.claims["asymmetry"].plain.sign or kind == "bayesian"
    assert verdict.asymmetry == 0 and verdict.estimate.lower <= 0 <= verdict.estimate.upper
    assert named in verdict.headline


@pytest.mark.slow
@pytest.mark.parametrize(("rates", "sign"), [((0.4, 0.15), 1), ((0.15, 0.4), -1)])
def test_a_real_asymmetry_is_found_beside_a_rival(rates, sign):
    verdict = hb.fit(subjects("variance-averse", rates), **QUICK).verdict
    assert (verdict.answer, verdict.asymmetry) == ("asymmetry", sign) and "an attitude to risk" in verdict.explanations
    assert verdict.estimate.lower < 0.25 * sign < verdict.estimate.upper


@pytest.mark.slow
def test_a_group_that_only_perseverates_is_not_called_more_optimistic():
    frame = simulate("partial", ["plain", "perseveration"] * 25, 5)[0]
    frame["group"] = np.where(frame["subject"] % 2, "b", "a")
    verdict = hb.fit(frame, formulas=["asymmetry ~ group", "trace_weight ~ group"], **QUICK).verdict
    assert verdict.effects == {"asymmetry:group[b]": 0, "trace_weight:group[b]": 1}
    assert verdict.estimates["trace_weight:group[b]"].lower < 2 < verdict.estimates["trace_weight:group[b]"].upper


@pytest.mark.slow
def test_a_default_fit_is_saved_opened_and_resumed_with_its_search(tmp_path):
    frame = subjects("perseveration", n=16)
    result = hb.fit(frame, out=tmp_path, progress=False)
    assert [learner.name for learner in result.learners] == ["rw", "asymmetric", "asymmetric+trace", "rw+trace"]
    loaded = hb.load(tmp_path)
    assert str(loaded.verdict) == str(result.verdict) and loaded.verdict.estimate == result.verdict.estimate
    pd.testing.assert_frame_equal(loaded.accounts, result.accounts)
    assert set(pd.read_csv(tmp_path / "accounts.csv").query("sampled")["learner"]) == {"asymmetric", "asymmetric+trace"}
    assert "let the data choose among rival accounts" in (tmp_path / "report.html").read_text(encoding="utf-8")
    saved = (tmp_path / "rw+trace.nc").stat().st_mtime_ns
    assert str(hb.fit(frame, out=tmp_path, progress=False).verdict) == str(result.verdict)
    assert (tmp_path / "rw+trace.nc").stat().st_mtime_ns == saved


@pytest.mark.slow
def test_a_folder_does_not_lose_its_search_unasked(optimists, tmp_path, blank_reports):
    names = [learner.name for learner in hb.fit(optimists, out=tmp_path, **QUICK).learners]
    with pytest.raises(hb.InputError, match="it has a search for rival explanations, which this run leaves out"):
        hb.fit(optimists, names, out=tmp_path, **QUICK)
    with pytest.raises(hb.InputError, match="another set of priors"):
        hb.fit(optimists, priors={"exploration_mu": "Normal(0, 2)"}, out=tmp_path, **QUICK)
    hb.fit(optimists, names, out=tmp_path, overwrite=True, **QUICK)
    assert hb.load(tmp_path).search is None and not list(tmp_path.rglob("account*"))


@pytest.mark.slow
def test_a_users_add_on_and_learner_join_the_search(hbelief_command, tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    frame = study("rw", {"alpha": 0.3, "beta": 6})
    shine = np.random.default_rng(0).normal(size=(2, len(frame))) + [frame["choice"] == option for option in "AB"]
    frame.assign(brightness_A=shine[0], brightness_B=shine[1]).to_csv("log.csv", index=False)
    line = "fit log.csv --method map --learners own.py:mine --add-on own.py:glare --out out"
    code, _, err = hbelief_command(line)
    assert code == 2 and "Add --search" in err
    assert hbelief_command(f"{line} --search")[0] == 0
    (tmp_path / "own.py").unlink()
    result = hb.load("out")
    assert {"mine+glare", "mine-symmetric+glare", "rw+glare"} <= set(result.accounts["learner"])
    assert result.verdict.explanations[0] == "a pull towards <b>bright</b> options"
    assert "<b>bright" not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_an_add_on_that_the_log_cannot_serve_is_refused_with_the_cause(optimists, tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    with pytest.raises(hb.InputError, match="no columns brightness_<option>"):
        hb.fit(optimists, add_ons=f"{tmp_path / 'own.py'}:glare", **QUICK)
    with pytest.raises(hb.InputError, match=r"has no add-on 'glow'\. Use one of 'glare'"):
        hb.fit(optimists, add_ons=f"{tmp_path / 'own.py'}:glow", **QUICK)


@pytest.mark.slow
def test_fixed_and_varied_parameters_and_priors_hold_in_every_account():
    frame = study(n_trials=200).assign(phase=lambda table: np.where(table["trial"] <= 100, "a", "b"))
    vary, priors = {"alpha_pos": "phase", "alpha_neg": "phase"}, {"stickiness_mu": "Normal(9, 0.01)"}
    result = hb.fit(
        frame, fix={"v0": 0.5}, vary=vary, priors=priors | {"stickiness_sigma": "HalfNormal(0.01)"}, **QUICK
    )
    evidence = result.accounts.set_index("learner")["log_evidence"]
    assert evidence["rw+v0"] == pytest.approx(evidence["rw"], abs=1) and evidence["rw+sticky"] < evidence["rw"] - 500
    assert "Normal(9, 0.01) for stickiness_mu" in plain_text.document(methods_of(result))
    supplement = plain_text.document(rivals.supplement(result))
    assert "w_{repeat} C^{last}ₜ(i)" in supplement and "Normal(9, 0.01)" in supplement
    assert rivals.supplement(replace(result, packages={"numerical code": "of another version"})) == []
    assert set(result.verdict.estimates) == {"asymmetry_a", "asymmetry_b"}


@pytest.mark.slow
def test_without_a_pair_of_rates_the_headline_is_the_best_account():
    result = hb.fit(subjects("perseveration", n=20), "rw", search=True, **QUICK)
    assert result.verdict.headline.endswith("the most probable is rw+trace.") and result.verdict.estimate is None


def test_too_few_subjects_for_a_claim_get_no_search(optimists):
    result = hb.fit(optimists.query("subject in ['s1', 's2', 's3', 's4']"), **QUICK)
    assert result.search is None and "at least 5 subjects" in str(result.verdict)


def scripted_climb(monkeypatch, evidence_of):
    """Among 5,000 subjects, where a real quick fit falls about 38 short of a careful one."""
    n_subjects = 5000
    frame = pd.DataFrame({"subject": np.arange(4 * n_subjects) // 4}).assign(choice=["A", "B"] * 2 * n_subjects)
    log = hb.read_log(frame.assign(reward=np.random.default_rng(0).integers(2, size=len(frame))))
    accounts = Accounts(design_of(log), [hb.get_learner("asymmetric")])

    class Scripted:
        def __init__(self, account, priors, like):
            self.names, self.is_asymmetric = {own.name for own in account.mechanisms}, accounts.is_asymmetric(account)

        def improve(self, effort, worth_reaching=None):
            is_quick = effort == evidence.QUICK
            self.log_evidence = evidence_of(self.names, self.is_asymmetric, is_quick) - 38 * is_quick

    monkeypatch.setattr(accounts, "approximation", Scripted)
    climb = _Climb(accounts, {}, [])
    climb.run()
    return climb


def best_of(climb):
    return climb._accounts.learner(climb._best()).name


def test_a_refined_leader_still_sheds_idle_add_ons_among_thousands_of_subjects(monkeypatch):
    def evidence_of(names, is_asymmetric, is_quick):
        # An idle add-on costs 15, but by a quick fit one of them seems to gain.
        worth = {"sticky": 10_000, "risk": 10 if is_quick else -15}
        return 500 * is_asymmetric + sum(worth.get(name, -15) for name in names)

    assert best_of(scripted_climb(monkeypatch, evidence_of)) == "asymmetric+sticky"


IMITATIONS = {"v0": 900, "risk": 500, "matching": 200, "surprise": 100}


def test_symmetric_accounts_that_stay_far_behind_on_a_large_log_only_gain_mechanisms(monkeypatch):
    def evidence_of(names, is_asymmetric, is_quick):
        worth = {"sticky": 10_000} | ({} if is_asymmetric else IMITATIONS)
        return 2100 * is_asymmetric + sum(worth.get(name, -15) for name in names)

    climb = scripted_climb(monkeypatch, evidence_of)
    wide = [{own.name for own in account.mechanisms} for account in climb._fits if len(account.mechanisms) > 3]
    assert best_of(climb) == "asymmetric+sticky"
    assert {"sticky", *IMITATIONS} in wide and all({"sticky", "v0", "risk"} < names for names in wide)


def test_symmetric_accounts_can_come_from_far_behind_to_lead_on_a_large_log(monkeypatch):
    def evidence_of(names, is_asymmetric, is_quick):
        # The asymmetry imitates most of what they do together, and none of them adds to it alone.
        explained = sum(IMITATIONS.get(name, 0) for name in names)
        of_others = sum(10_000 if name == "sticky" else -15 for name in names)
        return of_others + (max(explained - 15, 1500) if is_asymmetric else explained)

    assert best_of(scripted_climb(monkeypatch, evidence_of)) == "rw+v0+surprise+risk+matching+sticky"
