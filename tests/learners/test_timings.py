"""`+ddm` and `+race`, from a learner's name to a result."""

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest

import hbelief as hb
from hbelief.checks.replay.replay import replay_of
from hbelief.engine.identify import prepare
from hbelief.engine.likelihood import Likelihood
from hbelief.inference.formulas.building import design_of
from hbelief.learners.adjusting import Adjustments
from hbelief.learners.lookup import LIBRARY
from hbelief.learners.own_tasks import typical
from hbelief.verdict.accounts import Account, Accounts
from tests.support import accumulators
from tests.support.accumulators import DIFFUSING, timed_study
from tests.support.pages import inspected

FRAME = timed_study(n_subjects=6, n_trials=30)[0]
LOG = hb.read_log(FRAME)


def at(learner, lanes, **values):
    return np.array([[[(DIFFUSING | values)[name]] * lanes.n_subjects for name in learner.parameter_names]])


def test_the_order_of_a_names_parts_does_not_matter():
    for name in ("rw+trace+ddm+asymmetry", "rw+ddm+asymmetry+trace"):
        assert hb.get_learner(name).name == "asymmetric+ddm+trace"
    assert hb.get_learner(hb.get_learner("ewa+ddm+trace"), "sticky").base is hb.get_learner("ewa+ddm")
    assert hb.get_learner(hb.get_learner("rw+race"), "asymmetry") is hb.get_learner("asymmetric+race")


@pytest.mark.slow
def test_every_learner_takes_times_and_gets_a_drift_scale_only_if_it_has_no_scale_of_its_own():
    names = {name: hb.get_learner(name, "race").parameter_names for name in LIBRARY}
    scaled = {name for name, own in names.items() if "drift_scale" in own}
    assert {"orl", "rlwm"} <= scaled
    assert not scaled & {"rw", "wsls", "random", "go-nogo", "pvl-delta", "vpp", "two-step", "hgf"}
    assert not any("lapse" in own for own in names.values())
    assert "non_decision_choice2" in names["two-step"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("rw+lapse+ddm", "contaminant responses in its place"),
        ("rw+ddm+race", "scores already"),
        ("rw+caution", "boundary of [+]ddm or [+]race"),
    ],
)
def test_what_makes_no_sense_is_refused(name, message):
    with pytest.raises(hb.InputError, match=message):
        hb.get_learner(name)


def test_a_diffusion_among_three_is_refused():
    lanes = hb.read_log(FRAME.assign(offered="1|2|3")).lanes
    with pytest.raises(hb.InputError, match=r"Use [+]race"):
        Likelihood(hb.get_learner("rw+ddm"), lanes)


class Peeking(hb.Softmax):
    def log_density(self, trial):
        return super().log_density(trial) - trial["rt"]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda state, trial, _: Peeking(state["value"]), "write a hb.TimedRule"),
        (lambda state, trial, _: hb.Diffusion(state["value"], trial["rt"]), "reads 'rt'"),
        (lambda state, trial, _: hb.Lapse(hb.Diffusion(state["value"], 1.0), 0.1), "hb.Contaminated"),
        (lambda state, trial, _: hb.Diffusion(0.0, 1.0, state["value"]), "differs by option"),
    ],
)
def test_a_rule_cannot_half_score_times(rule, message):
    with pytest.raises(hb.InputError, match=message):
        Likelihood(hb.Learner("half", [], choice=rule), LOG.lanes)


@pytest.mark.parametrize("search", [False, True])
def test_learners_with_and_without_times_are_not_fitted_together(search):
    with pytest.raises(hb.InputError, match=r"rw[+]ddm scores response times that asymmetric does not"):
        hb.fit(LOG, "asymmetric,rw+ddm", search=search, progress=False)


@pytest.mark.slow
def test_nor_are_they_compared_in_a_recovery_or_between_results(tmp_path):
    with pytest.raises(hb.InputError, match="cannot be compared"):
        hb.recover(None, "rw,rw+ddm", task="partial", progress=False)
    results = {name: hb.fit(LOG, name, method="map", progress=False) for name in ("rw", "rw+ddm", "bayes+ddm")}
    assert hb.compare(results).by_log == [["rw"], ["rw+ddm", "bayes+ddm"]]
    assert "never ranked against" in hb.compare(results).report(tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_every_account_of_a_search_scores_times():
    accounts = Accounts(design_of(LOG), [hb.get_learner("asymmetric+ddm")])
    assert [base.name for base in accounts.bases] == ["rw+ddm", "bayes+ddm", "asymmetric+ddm"]
    assert [accounts.explanations(Account(base)) for base in accounts.bases] == [[], ["Bayesian learning"], []]
    tried = {add_on.name for taken in accounts.mechanisms.values() for add_on in taken}
    assert {"trace", "caution", "win-stay"} <= tried
    assert "lapse" not in tried
    assert all(learner.timing for learner in accounts.with_one_mechanism)


@pytest.mark.slow
def test_there_is_a_start_bias_only_where_sides_are_known():
    for frame, is_known in ((FRAME, True), (FRAME.drop(columns="listed_first"), False)):
        (likelihood,), notes = prepare([hb.get_learner("rw+ddm")], hb.read_log(frame).lanes, "kernel")
        assert ("start_bias" in likelihood.learner.parameter_names) == is_known
        assert ["no start bias" in note for note in notes] == [True] * (not is_known)


@pytest.mark.slow
def test_a_column_of_sides_that_cannot_be_read_is_named():
    lanes = hb.read_log(FRAME.assign(listed_first=FRAME["listed_first"].mask(FRAME.index == 3, 7))).lanes
    (note,) = prepare([hb.get_learner("rw+ddm")], lanes, "kernel")[1]
    assert "no start bias" in note and "trial 4 has '7' there" in note


def test_simulated_subjects_have_values_that_are_usual_for_every_parameter_of_times():
    learner = hb.get_learner("rw+race+caution")
    for parameter in learner.parameters[2:]:
        mean, spread = typical(parameter, learner)
        assert parameter.usual[0] <= mean - spread and mean + spread <= parameter.usual[1], parameter.name


@pytest.mark.slow
def test_replays_have_no_time_where_the_log_could_have_none():
    """Option 2 is to hold back. Beyond that, one trial is forced, one missed, and one lost its time."""
    frame = FRAME.assign(rt=FRAME["rt"].mask(FRAME["choice"] == 2), forced=(FRAME.index == 0).astype(int))
    frame = frame.astype({"choice": object})
    frame.loc[1, ["choice", "reward"]], frame.loc[2, ["choice", "rt"]] = [None, np.nan], [1, 0]
    log, learner = hb.read_log(frame), hb.get_learner("rw+ddm")
    (played,) = replay_of(log).play(learner, at(learner, log.lanes)[..., log.lanes.subject], seed=0)
    went = (played.responses & (played.option_keys == "1")).any(axis=1)
    np.testing.assert_array_equal(~np.isnan(played.response_times()), went & (log.rows > 2))


@pytest.mark.slow
def test_hbayesdms_sixth_model():
    learner = Adjustments({"contaminant": 0}).applied(hb.get_learner("asymmetric+ddm+caution"), LOG.lanes)
    own = {"alpha_pos": 0.3, "alpha_neg": 0.1, "non_decision": 0.0, "start_bias": 0.5, "caution_power": -0.2}
    expected = np.zeros(6)
    for (subject, _), rows in FRAME.groupby(["subject", "context"]):
        value = {1: 0.5, 2: 0.5}
        for showing, row in enumerate(rows.itertuples(), 1):
            drift, boundary = 3 * (value[row.choice] - value[3 - row.choice]), 1.6 * (showing / 10) ** -0.2
            expected[subject - 1] += accumulators.exact_log_wiener(row.rt, drift, boundary, 0.5)
            value[row.choice] += (0.3 if row.reward > value[row.choice] else 0.1) * (row.reward - value[row.choice])
    np.testing.assert_allclose(Likelihood(learner, LOG.lanes).value(at(learner, LOG.lanes, **own))[0], expected)


def test_fontanesis_model_gives_her_figures(public):
    def values(state, trial):
        is_new = pt.neq(trial["block"], state["_block"])
        return pt.switch(is_new, trial.mean(state["value"], among=True), state["value"])

    def choice(state, trial, p):
        value = values(state, trial)
        return hb.Diffusion(p["m"] * value, pt.softplus(pt.log(pt.expm1(p["a"])) + p["k"] * trial.mean(value)), p["t"])

    def learn(state, trial, p):
        value = values(state, trial)
        error = pt.switch(trial.shown, trial.raw_outcome - value, 0.0)
        return {"value": value + p["alpha"] * error, "_block": trial["block"]}

    draw = {"alpha": 0.341199, "m": 0.081939, "a": 2.877762, "k": -0.027583, "t": 0.801994}
    start = {"value": hb.State(27.5, lasts="subject"), "_block": hb.State(1.0, shared=True, lasts="subject")}
    parameters = [hb.Parameter(name, "real") for name in draw]
    learner = hb.Learner("fontanesi", parameters, start=lambda *_: start, choice=choice, after_trial=learn)
    lanes = hb.read_log(pd.read_csv(public / "field" / "rl-rt.csv.gz").query("subject == 10")).lanes
    likelihood, point = Likelihood(learner, lanes), at(learner, lanes, **draw)
    assert likelihood.value(point).item() == pytest.approx(-227.647323, abs=1e-6)
    drifts = np.abs(likelihood.trace(point).of_rule["drift"][0][lanes.chosen])[[0, 1, 2, -3, -2, -1]]
    np.testing.assert_allclose(drifts, [0, 0.936572, 0.672929, 1.429154, 0.478907, 0.343462], atol=6e-5)


@pytest.mark.slow
def test_a_few_stray_times_hardly_move_the_estimates():
    frame, truth = timed_study(n_subjects=8, n_trials=180, seed=3)
    strays = (
        frame["rt"].mask(frame["trial"] == 20, 0.01).mask(frame["trial"] == 50, 0.08).mask(frame["trial"] == 90, 999)
    )
    clean, odd = (hb.fit(own, "rw+ddm", method="map", progress=False).map for own in (frame, frame.assign(rt=strays)))
    for name in ("non_decision", "boundary"):
        np.testing.assert_allclose(clean[name], truth[name], rtol=0.15)
        np.testing.assert_allclose(odd[name], clean[name], rtol=0.04)


def test_the_checks_see_times_that_fall_with_practice_and_the_result_keeps_them(browser, tmp_path):
    frame = timed_study(n_subjects=20, n_trials=90, seed=5)[0]
    slow_at_first = frame.assign(rt=frame["rt"] + 0.5 * (frame["trial"] <= 9))
    assert not hb.fit(frame, "rw+ddm", method="map", progress=False).behaviour["time_predictions"]["missed"].any()
    hb.fit(slow_at_first, "rw+ddm", method="map", out=tmp_path, progress=False)
    missed = hb.load(tmp_path).behaviour["time_predictions"].query("missed and measure == 'learning'")
    assert (missed.query("first == 1").eval("observed - predicted") > 0.2).sum() >= 2
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    inspected(browser, tmp_path / "report.html")
    assert "it is too fast at the" in page and page.count("whole distance between") == 2
    assert {"rt", "drift_chosen"} <= set(pd.read_csv(tmp_path / "trials.csv"))


@pytest.mark.slow
def test_two_stages_are_played_and_scored_each_with_its_own_times():
    own = {
        "alpha": 0.5,
        "eligibility": 0.5,
        "w": 0.5,
        "stick_stimulus": 0.0,
        "boundary_choice2": 1.2,
        "non_decision_choice2": 0.6,
    }
    learner = hb.get_learner("two-step+ddm")
    agent = hb.LearnerAgent(learner, **DIFFUSING | own | {"contaminant": 1e-9})
    table = hb.run("two-step", agent, subjects=4, progress=False).table
    assert 0.35 < table["rt"].min() < 0.6 < table["rt2"].min()
    lanes = hb.read_log(table).lanes
    values = [
        Likelihood(learner, lanes).value(at(learner, lanes, **own | {"non_decision_choice2": t})) for t in (0.6, 0.35)
    ]
    assert (values[0] > values[1] + 20).all()
