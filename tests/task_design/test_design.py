"""The information that a design rests on, against plain NumPy, and what users get from `design`."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import hbelief as hb
from hbelief.engine.simulate import Luck, Player
from hbelief.task_design.contexts import Sequences
from hbelief.task_design.precision import Information
from hbelief.task_design.search import Constraints, play_contexts
from hbelief.task_design.sensitivity import Predictions
from hbelief.task_design.subjects import N_POPULATIONS, Subjects
from hbelief.task_design.wording import detectable
from tests.support.pages import inspected

pytestmark = pytest.mark.slow

LIMITS = Constraints(n_contexts=1, n_trials=20, feedback="partial", amounts=(0, 0.5, 1), random_outcomes=False)


def chance_of_first(lanes, good, bad, beta):
    """(subject, trial), for subjects with one lane each."""
    outcome, shown = (values.reshape(lanes.n_subjects, -1, 2) for values in (lanes.outcome, lanes.shown))
    value, chances = np.full((lanes.n_subjects, 2), 0.5), []
    for trial in range(outcome.shape[1]):
        chances.append(expit(beta * (value[:, 0] - value[:, 1])))
        error = outcome[:, trial] - value
        value = value + shown[:, trial] * np.where(error > 0, good[:, None], bad[:, None]) * error
    return np.transpose(chances)


def quietly(*arguments, **options):
    return hb.design(*arguments, progress=False, **options)


def test_the_information_is_the_variance_of_the_score():
    rng = np.random.default_rng(0)
    subjects, point = Subjects(hb.get_learner("asymmetric"), {}, rng), np.array([-0.8, 0.9, 0.7])
    points = np.tile(point, (20_000, 1))
    lanes = play_contexts(LIMITS, LIMITS.random_contexts(rng), subjects.learner, subjects.values(points), rng)

    def log_likelihood(level, asymmetry, beta):
        rates = (np.full(len(points), expit(level + sign * asymmetry / 2)) for sign in (1, -1))
        first = chance_of_first(lanes, *rates, 5 * np.logaddexp(0, beta))
        return np.log(np.where(lanes.chosen[:, 0].reshape(first.shape), first, 1 - first)).sum(axis=1)

    scores = [(log_likelihood(*point + step) - log_likelihood(*point - step)) / 2e-5 for step in 1e-5 * np.eye(3)]
    found = Predictions(subjects, lanes).information(points).mean(axis=0)
    assert found == pytest.approx(np.cov(scores), abs=0.04 * found.max())


def test_a_shadow_is_as_far_from_the_player_as_numpy_says():
    rng, learner = np.random.default_rng(1), hb.get_learner("asymmetric")
    lanes = LIMITS.lanes(11, 1)
    luck, own, other = Luck.drawn(lanes, rng), rng.random((3, 11)) * [[1], [1], [8]], rng.random((2, 11)) * [[1], [8]]
    apart = Player(learner, lanes).shadowed_by(hb.get_learner("rw"), luck)
    for payoffs in rng.random((2, *lanes.chosen.shape)):
        played = Player(learner, lanes).play(own, payoffs, luck)
        p, q = chance_of_first(played, *own), chance_of_first(played, other[0], *other)
        expected = 2 * ((p**0.5 - q**0.5) ** 2 + ((1 - p) ** 0.5 - (1 - q) ** 0.5) ** 2).sum(axis=1)
        assert apart(np.vstack([own, other]), payoffs) == pytest.approx(expected, abs=1e-9)


def test_the_error_is_that_of_the_whole_linear_model_with_every_subjects_own_parameters():
    rng, n_subjects = np.random.default_rng(2), 6
    subjects, weights = Subjects(hb.get_learner("asymmetric"), {}, rng), {"alpha_pos": 1, "alpha_neg": -1}
    slopes = rng.normal(size=(N_POPULATIONS, n_subjects, 3, 2))
    information = Information(subjects, slopes @ slopes.mT)
    joint = np.diag([*subjects.prior_sd**-2.0, *np.tile(1 / subjects.variance[0], n_subjects)])
    for subject, own in enumerate(information.of_subjects[0]):
        reach = np.kron(np.eye(n_subjects + 1)[0] + np.eye(n_subjects + 1)[subject + 1], np.eye(3))
        joint += reach.T @ own @ reach
    gradient = subjects.gradient_of(weights)[0]
    assert information.errors(weights, n_subjects)[0] ** 2 == pytest.approx(
        gradient @ np.linalg.inv(joint)[:3, :3] @ gradient
    )
    perfect = Information(subjects, np.tile(1e9 * np.eye(3), (N_POPULATIONS, 1, 1, 1)))
    assert perfect.errors(weights, 30) == pytest.approx(perfect.least_errors(weights, 30), rel=1e-4)


def test_a_given_population_is_the_one_that_is_drawn():
    rng = np.random.default_rng(3)
    subjects = Subjects(hb.get_learner("asymmetric+lapse"), {"alpha_pos": (0.4, 0.1), "lapse": (0, 0)}, rng)
    good, _, _, lapse = subjects.values(subjects.draw(4000, rng))
    assert (good.mean(), good.std(), lapse.max()) == pytest.approx((0.4, 0.1, 0), abs=0.006)


@pytest.mark.parametrize("random_outcomes", [False, True])
def test_a_search_beats_the_papers_task_for_populations_that_it_never_saw(random_outcomes):
    rivals = "trace,v0,forget"
    found = quietly(rivals=rivals, feedback="partial", effort=0.04, random_outcomes=random_outcomes)
    assert found.errors.at[0, "error"] < 0.8 * quietly(rivals=rivals, task="partial").errors.at[0, "error"]
    assert (found.task.n_trials, found.task.blocks[0].feedback) == (96, "partial")
    assert all(bool(option.sequence) != random_outcomes for option in found.task.blocks[0].options)


def test_the_built_in_designs_tell_more_than_the_papers_task_with_all_rivals():
    errors = {name: quietly(task=name, seed=5) for name in ("partial", "diagnostic", "diagnostic-partial")}
    usual = errors.pop("partial")
    assert {"trace", "forget-to"} <= set(usual.rivals["rival"][:4])
    shares = [own.errors.at[0, "error"] / usual.errors.at[0, "error"] for own in errors.values()]
    assert shares == pytest.approx([0.57, 0.68], abs=0.08)
    assert errors["diagnostic"].question.learners[0].base.name == "four-rate"


@pytest.mark.parametrize(
    ("ranks", "expected"),
    [("09090955", True), ("9009009009", True), ("9000900090009", True), ("09090000", False), ("4545454545", False)],
)
def test_a_sequence_that_subjects_could_predict_is_known(ranks, expected):
    assert Sequences(np.array([[int(rank), 3] for rank in ranks]), 10).has_a_rhythm == expected


@pytest.mark.parametrize("name", ["diagnostic", "diagnostic-partial", "diagnostic-confirmation"])
def test_the_built_in_designs_have_no_rhythm(name):
    for context in hb.get_task(name).blocks[0].contexts:
        assert not Sequences(np.round(10 * np.transpose([option.sequence for option in context])), 11).has_a_rhythm


def test_errors_do_not_depend_on_the_rewards_unit_and_beta_is_reported_in_it():
    one, other = (quietly(task=hb.get_task("partial", paid), rivals="v0").errors for paid in ((1, 0), (30, 20)))
    assert (one["error"] / other["error"]).tolist() == pytest.approx([1, 1, 1, 10, 1])


def test_a_log_scores_as_its_task_does():
    table = hb.run("diagnostic-partial", "thompson", subjects=30, progress=False).table
    of_log, of_task = (
        quietly(log=table, rivals="trace"),
        quietly(task="diagnostic-partial", rivals="trace", subjects=30),
    )
    assert of_log.errors.at[0, "error"] == pytest.approx(of_task.errors.at[0, "error"], rel=0.1)
    assert of_log.headline.startswith("With 30 subjects, this log")


def test_learners_are_told_apart_only_where_the_trials_can_do_so():
    hidden, shown = (
        quietly(learners="asymmetric,confirmatory,rw", task=name) for name in ("partial", "palminteri2017")
    )
    assert hidden.headline.endswith("cannot tell asymmetric from confirmatory.")
    assert shown.headline.endswith("can tell asymmetric, confirmatory and rw apart.")
    loss = shown.separation.set_index(["truth", "fitted"])["loss"]
    assert loss["rw"].max() < 0.002 < 0.3 < loss["asymmetric"].min()


def test_learners_that_differ_slightly_take_many_subjects_and_are_not_called_the_same():
    population = {"alpha_pos": 0.3, "alpha_neg": 0.25, "beta": 8}
    found = quietly(task="partial", learners="rw,asymmetric", subjects=1000, population=population)
    assert found.headline.endswith("can tell rw and asymmetric apart.")


def test_the_detectable_mean_is_found_in_four_of_five_studies_under_a_prior():
    of_data, before = 0.2, 0.3
    error = (of_data**-2 + before**-2) ** -0.5
    estimates = np.random.default_rng(0).normal(detectable(error, before), of_data, 20_000) * error**2 / of_data**2
    assert (estimates > 1.96 * error).mean() == pytest.approx(0.8, abs=0.01)


def test_a_search_parts_learners_better_than_the_papers_task():
    found, usual = (
        quietly(learners="rw,bayes", **how) for how in ({"effort": 0.04, "feedback": "partial"}, {"task": "partial"})
    )
    assert found.separation.at[0, "loss"] > 2 * usual.separation.at[0, "loss"]


def test_the_folder_holds_a_task_that_plays_and_lists_that_match_it(browser, tmp_path):
    options = {"rivals": "none", "trials": 40, "contexts": 5, "amounts": [0, 5, 10], "effort": 0.002, "out": tmp_path}
    found = quietly(subjects=3, **options)
    assert hb.get_task(tmp_path / "task.toml") == found.task == quietly(subjects=3, **options | {"out": None}).task
    run = hb.run(tmp_path / "task.toml", "random", subjects=3, progress=False).table.query("subject == 2")
    from_json = pd.DataFrame(json.loads((tmp_path / "trials.json").read_text())["2"])
    for listed in (pd.read_csv(tmp_path / "trials" / "subject-2.csv"), from_json):
        assert listed["payoff_1"].tolist() == run["payoff_1"].tolist()
    assert set(run["payoff_1"]) <= {0, 5, 10}
    inspected(browser, tmp_path / "report.html")
    assert found.headline in (tmp_path / "report.html").read_text()
    with pytest.raises(hb.InputError, match="already has"):
        quietly(**options)
    quietly(task=tmp_path / "task.toml", learners="rw,bayes", subjects=2, out=tmp_path, overwrite=True)
    files = {path.name for path in tmp_path.rglob("*.csv")}
    assert files == {"separation.csv", "subject-1.csv", "subject-2.csv"}


def test_the_command_makes_a_task_whose_log_is_fitted_and_checked_on_it(hbelief_command, blank_reports):
    code, printed, _ = hbelief_command("design --rivals none --amounts 0,5,10 --trials 48 --effort 0.002 --out made")
    assert code == 0 and "standard error of" in printed.replace("\n", " ")
    assert hbelief_command("run --task made/task.toml --agent rw:alpha=0.3,beta=0.6 --subjects 8 --out log.csv")[0] == 0
    result = hb.fit("log.csv", "rw", task="made/task.toml", method="map", progress=False)
    assert result.map["beta"].median() == pytest.approx(0.6, rel=0.35)
    assert hbelief_command("design --amounts 0,x --out other")[0] == 2


def test_a_task_file_that_is_scored_in_its_own_folder_is_left_as_it_is(tmp_path):
    written = "# A comment.\n[[blocks]]\ncontexts = [[0.2, 0.8]]\ntrials = 10\n"
    (tmp_path / "task.toml").write_text(written)
    quietly(task=tmp_path / "task.toml", rivals=["none"], subjects=2, out=tmp_path)
    assert (tmp_path / "task.toml").read_text() == written


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quantity": "bias"}, "has no 'bias'"),
        ({"learners": "rw"}, "has no 'asymmetry'"),
        ({"quantity": "beta - beta"}, "always 0"),
        ({"quantity": "beta", "learners": "rw,bayes"}, "one learner with --quantity"),
        ({"learners": "rw,bayes,wsls,asymmetric,hybrid"}, "at most 4"),
        ({"quantity": "asymmetry_unchosen", "learners": "four-rate", "feedback": "partial"}, "never use"),
        ({"rivals": "side"}, "reads a log's columns"),
        ({"rivals": "nonsense"}, "no add-on 'nonsense'"),
        ({"population": {"gamma": 1}}, "--population names 'gamma'"),
        ({"trials": 10**6}, "from 4 to 2,000"),
        ({"contexts": 5}, "share the 96 trials equally"),
        ({"amounts": [1, 1]}, "two or more different"),
        ({"subjects": 0}, "--subjects is 0"),
        ({"effort": 0}, "--effort is 0"),
        ({"task": "partial", "trials": 48}, "only scored"),
    ],
)
def test_a_question_that_cannot_be_put_is_refused(options, message):
    with pytest.raises(hb.InputError, match=message):
        quietly(**options)


@pytest.mark.parametrize("task", ["partial", None])
def test_a_learner_that_scores_times_is_refused(task):
    with pytest.raises(hb.InputError, match="scores response times"):
        quietly(task=task, learners="asymmetric+ddm")
