"""Learners that use more of the contract get every feature, or a quick refusal that names the cause."""

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest

import hbelief as hb
from hbelief.engine.likelihood import Likelihood
from hbelief.learners.add_ons import ADD_ONS
from tests.support import capabilities
from tests.support.capabilities import ALPHA
from tests.support.own_learners import GO_NOGO, HIDDEN_STATE, QUICK, TWO_STEP, learner, reading
from tests.support.studies import study


@pytest.fixture(scope="module")
def table():
    frame = study(n_subjects=6)
    return frame.assign(phase=np.where(frame["trial"] <= 30, "learning", "test"), stake=frame["trial"] % 3 + 1)


@pytest.mark.slow
def test_the_two_step_learner_gets_both_methods_a_report_and_recovery(tmp_path):
    frame = capabilities.two_step_log(np.random.default_rng(0), [40] * 6)
    log = hb.read_log(frame, columns={"context": "none"})
    hb.fit(log, TWO_STEP, sampling=hb.Sampling(tune=150, draws=500), out=tmp_path, progress=False)
    result, complete = hb.load(tmp_path), frame["choice2"].notna()
    assert result.map["n_choices"].tolist() == (2 * complete.groupby(frame["subject"]).sum()).tolist()
    trials = result.trials.query("estimate == 'map'")
    assert (trials["scored"].to_numpy() == complete).all()
    logged = np.log(trials[["p_choice", "p_choice2"]]).sum(axis=1)[complete.to_numpy()]
    assert logged.sum() == pytest.approx(result.map["log_likelihood"].sum())
    assert np.isfinite(result.comparison["elpd"]).all()
    assert set(result.behaviour["predictions"]["source"]) == {"one step"}
    recovered = hb.recover(result, TWO_STEP, subjects=4, trials=90, replicates=1, workers=1, **QUICK)
    assert recovered.replicates["estimate"].notna().all() and recovered.replay.source == "one step"
    with pytest.raises(hb.InputError, match="score different choices"):
        hb.fit(log, ["rw", TWO_STEP], **QUICK)


@pytest.mark.slow
@pytest.mark.parametrize("add_on", ["fictive", "side", "explore", "risk", "forget-to"])
def test_each_new_add_on_is_found_in_subjects_who_have_it(add_on):
    values = {
        "fictive_rate": 0.5, "side_bias": 1, "side_repeat": 1,
        "exploration": -6, "risk_aversion": 8, "risk_rate": 0.5, "forget": 0.3, "forget_level": -0.2,
    }  # fmt: skip
    own = {parameter.name: values[parameter.name] for parameter in ADD_ONS[add_on].parameters}
    played = hb.run("partial", hb.LearnerAgent(f"rw+{add_on}", alpha=0.3, beta=8, **own), subjects=20, progress=False)
    result = hb.fit(played.table, ["rw", f"rw+{add_on}"], **QUICK)
    assert [record.engine for record in result.learners] == ["kernel"] * 2
    plain, extended = result.map.groupby("learner")["log_likelihood"].sum()
    assert extended - plain > 20 * len(own)


@pytest.mark.slow
def test_relative_coding_is_found_in_subjects_who_ignore_the_stakes():
    frame = study("rw", {"alpha": 0.3, "beta": 6.0}, n_subjects=20, n_trials=120)
    staked = frame.assign(reward=frame["reward"] * np.where(frame["context"] == "x", 10, 1))
    result = hb.fit(staked, ["rw", "rw+relative"], **QUICK)
    plain, relative = result.map.groupby("learner")["bic"].sum()
    assert relative < plain - 50


@pytest.mark.parametrize(
    "columns",
    [
        lambda first, choice: {"listed_first": first},
        lambda first, choice: {"side": np.where(first == choice, "Left", "right")},
        lambda first, choice: {"offered": np.where(first == "A", "A|B", "B|A")},
    ],
    ids=["listed_first", "side", "offered"],
)
def test_the_side_is_read_from_any_column_that_says_it(table, columns):
    first = np.random.default_rng(0).choice(["A", "B"], len(table))
    point, mine = np.full((1, 2, 6), 0.4), reading(lambda trial: 1.0 * trial.first)
    expected = Likelihood(
        reading(lambda trial: 1.0 * trial.named_in("where")), hb.read_log(table.assign(where=first)).lanes
    )
    log = hb.read_log(table.assign(**columns(first, table["choice"])), columns={"choice": "choice"})
    assert Likelihood(mine, log.lanes).value(point) == pytest.approx(expected.value(point))


@pytest.mark.slow
def test_a_fixed_parameter_is_in_the_logs_units_and_lasts_through_a_folder(table, tmp_path, blank_reports):
    points = table.assign(reward=table["reward"] * 100)
    result = hb.fit(points, ["rw", "asymmetric"], fix={"beta": 0.05}, out=tmp_path, **QUICK)
    plain = hb.fit(table, ["rw", "asymmetric"], fix={"beta": 5}, **QUICK)
    pd.testing.assert_frame_equal(result.map, plain.map)
    assert "beta" not in result.map and "beta fixed at 0.05" in hb.load(tmp_path).learners[0].description
    assert hb.bootstrap(tmp_path, replicates=2, workers=1, progress=False).tested[0].learner.parameter_names == [
        "alpha_pos",
        "alpha_neg",
    ]
    with pytest.raises(hb.InputError, match="another definition of rw"):
        hb.fit(points, ["rw", "asymmetric"], fix={"beta": 0.06}, out=tmp_path, **QUICK)


def test_rates_by_phase_have_a_contrast_for_each(table):
    result = hb.fit(table, "asymmetric", vary={"alpha_pos": "phase", "alpha_neg": "phase"}, **QUICK)
    assert [pair.name for pair in result.learners[0].contrasts] == ["asymmetry_learning", "asymmetry_test"]
    assert "asymmetry_test_subject" in hb.build_model(table, "asymmetric", vary=result.settings.vary).named_vars


@pytest.mark.slow
def test_a_saved_fit_is_not_reused_once_a_column_that_it_reads_has_changed(table, tmp_path, blank_reports):
    mine = reading(lambda trial: trial["stake"] * trial.is_option("A"))
    hb.fit(table, mine, out=tmp_path, **QUICK)
    hb.fit(table.assign(phase="other"), mine, out=tmp_path, **QUICK)
    with pytest.raises(hb.InputError, match="columns that mine reads"):
        hb.fit(table.assign(stake=table["stake"] * 2), mine, out=tmp_path, **QUICK)


@pytest.mark.slow
def test_a_learner_with_shared_states_and_bounds_is_swept_as_it_is_run(tmp_path):
    (tmp_path / "task.toml").write_text("[[blocks]]\ncontexts = [[0.8, 0.2, 0.2]]\ntrials = 30\n")
    given = {"reliability": 0.8, "hazard": 0.05, "beta": 6, "lapse": 0.2}
    for name, values in (
        (f"{HIDDEN_STATE}+lapse", given),
        ("rw+relative", {"alpha": 0.3, "beta": 4, "relative_weight": 0.8, "context_rate": 0.3}),
    ):
        swept = hb.normative.sweep(name, values, task=tmp_path / "task.toml", runs=4000, progress=False)
        run = hb.run(tmp_path / "task.toml", hb.LearnerAgent(name, **values), subjects=600, progress=False).table
        by_subject = run.groupby("subject")["reward"].mean()
        assert float(swept["reward"]) == pytest.approx(by_subject.mean(), abs=4 * by_subject.sem())


def test_blocks_follow_the_trial_numbers_where_a_state_outlives_them(table):
    lasting = learner(start=lambda first, p: {"value": hb.State(first, lasts="subject", by="context")})
    point, named = (
        np.full((1, 2, 6), 0.4),
        table.assign(block=table["phase"].map({"learning": "warm-up", "test": "main"})),
    )
    expected = Likelihood(hb.get_learner("rw"), hb.read_log(table).lanes).value(point)
    offered, blocks = {"offered": "A|B"}, {"block": "block"}
    assert Likelihood(lasting, hb.read_log(named.assign(**offered), columns=blocks).lanes).value(
        point
    ) == pytest.approx(expected)
    with pytest.raises(hb.InputError, match="order of the blocks"):
        Likelihood(lasting, hb.read_log(named.assign(trial=(named["trial"] - 1) % 30, **offered), columns=blocks).lanes)


def shared(update):
    return learner(start=lambda first, p: {"value": first, "mood": hb.State(0, shared=True)}, after_trial=update)


@pytest.mark.parametrize(
    ("mine", "options", "message"),
    [
        (reading(lambda t: t["stakes"]), {}, "Learner 'mine' reads the column 'stakes'.*Did you mean 'stake'"),
        (reading(lambda t: t["phase"]), {}, "as numbers, but it holds 'learning', 'test'"),
        (
            reading(lambda t: t["gappy"]),
            {},
            r"trial\['gappy'\], which is empty on 6 trials, first at subject s1, trial 7",
        ),
        (reading(lambda t: t.equals("phase", "tset")), {}, "looks for 'tset'.*only 'learning', 'test'"),
        (reading(lambda t: t.is_option("go")), {}, "looks for 'go' in the log's choices"),
        (reading(lambda t: t.of_option("price")), {}, "no columns price_<option>"),
        (reading(lambda t: t.named_in("phase")), {}, "to name an option"),
        (reading(lambda t: t.outcome), {}, "from trial.outcome, which is not known until"),
        (reading(lambda t: t.chosen), {}, "from trial.chosen, which is not known until"),
        (reading(lambda t: t["reward"]), {}, "not known until"),
        ("rw+side", {}, "which option was on the left"),
        ("wsls+fictive", {}, "state called 'value'"),
        (learner(choice=lambda s, t, p: s["value"]), {}, "must return a choice rule"),
        (hb.get_learner(capabilities.CASES["own-rule"][0], "trace"), {}, "no method `shifted`"),
        (shared(lambda s, t, p: {"mood": s["value"]}), {}, "differs between options"),
        (shared(lambda s, t, p: {"mood": t.mean(t.outcome)}), {}, "an option that was not chosen"),
        (shared(lambda s, t, p: {"mood": s.at("mood", 1)}), {}, "by=ONE_COLUMN"),
        (learner(learn=lambda s, t, p: {"value": t.raw_outcome}), {}, "already per unit of reward"),
        (
            learner(start=lambda v, p: {"value": hb.State(v, by="serial"), "other": 0}),
            {},
            "values of serial in use at once",
        ),
        (learner(start=lambda v, p: {"value": hb.State(v, lasts="subject")}), {"formulas": "beta ~ context"}, "--vary"),
        ("rw", {"fix": {"bta": 1}}, "Did you mean 'beta'"),
        ("rw", {"fix": {"alpha": 2}}, "from 0 to 1"),
        ("rw", {"vary": {"alpha": "serial"}}, "2 to 8 labels"),
        ("asymmetric", {"vary": {"alpha_pos": "phase"}}, "the same column"),
        ("rw+v0", {"vary": {"v0": "phase"}}, "`start` may use only"),
    ],
)
def test_what_cannot_run_is_refused_with_the_cause(mine, options, message):
    frame = study(n_subjects=6, n_trials=600 if "in use at once" in message else 60)
    frame = frame.assign(phase=np.where(frame["trial"] <= 30, "learning", "test"), stake=1, serial=frame["trial"] % 101)
    with pytest.raises(hb.InputError, match=message):
        hb.fit(frame.assign(gappy=np.where(frame["trial"] == 7, np.nan, 1)), mine, **options, **QUICK)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (
            lambda: hb.run("partial-3arm", hb.LearnerAgent(capabilities.CASES["probit"][0], alpha=0.3, beta=1)),
            "at most 2",
        ),
        (lambda: hb.run("partial", f"{GO_NOGO}:alpha=.3,sensitivity=1,go_bias=0,pavlovian=0,lapse=0"), "'1'|'cue'"),
        (lambda: hb.normative.sweep("rw+side", {"side_bias": 0, "side_repeat": 0}), "a sweep has only options"),
        (
            lambda: hb.normative.sweep(
                learner(start=lambda v, p: {"value": hb.State(v, lasts="block")}), task="partial"
            ),
            "plays each on its own",
        ),
        (lambda: hb.Parameter("x", (2, 1)), r"\(LOW, HIGH\)"),
        (lambda: hb.State(0, lasts="week"), "cannot last"),
        (lambda: learner(choice=lambda s, t, p: hb.Softmax(pt.zeros(())), lapse=lambda p: 0.1), "no place for"),
    ],
)
def test_what_cannot_play_is_refused_with_the_cause(use, message):
    with pytest.raises(hb.InputError, match=message):
        use()


@pytest.mark.parametrize("bounds", [(-1, 4), (2, np.inf), (-np.inf, 0.5)])
def test_a_parameter_keeps_within_any_bounds(bounds):
    parameter, links = hb.Parameter("x", bounds), np.linspace(-4, 4, 9)
    natural = parameter.natural(links)
    assert (bounds[0] < natural).all() and (natural < bounds[1]).all()
    assert parameter.link(natural) == pytest.approx(links)
    assert parameter.slope(links) == pytest.approx((parameter.natural(links + 1e-6) - natural) / 1e-6, rel=1e-4)
    mine = learner(parameters=[ALPHA, parameter], logit=lambda s, p: (p["x"] + 2) * s["value"])
    agent = hb.LearnerAgent(mine, alpha=0.4, x=(float(natural[4]), 0.3))
    played = hb.run("partial", agent, subjects=12, progress=False).table
    fitted = hb.fit(played, mine, **QUICK).map["x"]
    assert played["true_x"].between(*bounds).all() and fitted.between(*bounds).all()
    assert played["true_x"].mean() == pytest.approx(natural[4], abs=0.3)
