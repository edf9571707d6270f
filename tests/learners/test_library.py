"""Each learner of the library is its equations, takes an asymmetry where it has a delta rule, and can be looked up."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import hbelief as hb
from hbelief.engine.likelihood import Likelihood
from hbelief.engine.simulate import Luck, Player, hindrance_to_play
from hbelief.inference.formulas.building import design_of
from hbelief.inference.priors import resolve_priors
from hbelief.learners.adjusting import Adjustments
from hbelief.learners.lookup import BUILT_IN, LIBRARY
from hbelief.verdict.accounts import Account, Accounts
from tests.conftest import ROOT
from tests.support.capabilities import value_and_gradient
from tests.support.library import MODELS, bandit_log, stages_log
from tests.support.own_learners import learner as own_learner

pytestmark = pytest.mark.usefixtures("interpreted")
COMPOSED = [
    "fictitious+confirmation", "pearce-hall+asymmetry", "kalman+asymmetry+v0", "gain-loss+lapse",
    "go-nogo+confirmation+v0", "vpp+asymmetry+v0", "two-step-stages+asymmetry+sticky", "rlwm+asymmetry",
    "range+asymmetry+unchosen", "relative+confirmation", "aversive+asymmetry", "aversive-each+confirmation",
]  # fmt: skip
ONE_OF_EACH_KIND = [
    "fictitious", "ewa", "hidden-state-free", "kalman", "hgf", "gain-loss", "go-nogo", "vpp", "orl", "two-step",
    "rlwm-habit", "range", "relative", "aversive",
]  # fmt: skip


@cache
def log_of(make, n_options):
    return make(np.random.default_rng(1), n_options, [45, 3, 30])


def assert_agrees_with_numpy(name, engine):
    learner, model = hb.get_learner(name), MODELS[name.partition("+")[0]]
    (log, subjects), rng = log_of(model.make, model.n_options), np.random.default_rng(2)
    point = np.array([parameter.natural(rng.uniform(*model.links, len(subjects))) for parameter in learner.parameters])
    given = (dict(zip(learner.parameter_names, own, strict=True)) for own in point.T)
    values, slopes = zip(*map(value_and_gradient, [model.plain] * len(subjects), given, subjects), strict=True)
    assert np.abs(slopes).max(axis=0).min() > 1e-6
    likelihood = Likelihood(learner, log.lanes, engine)
    value, gradient = likelihood.value_and_gradient(point[None])
    assert likelihood.engine == engine
    np.testing.assert_allclose(value[0], values, rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(gradient[0].T, slopes, rtol=1e-8, atol=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*(name for name in LIBRARY if name not in BUILT_IN), *COMPOSED])
def test_the_kernel_agrees_with_numpy(name):
    assert_agrees_with_numpy(name, "kernel")


@pytest.mark.slow
@pytest.mark.parametrize("name", ONE_OF_EACH_KIND)
def test_the_scan_agrees_with_numpy(name):
    assert_agrees_with_numpy(name, "scan")


@pytest.mark.slow
@pytest.mark.parametrize("name", ONE_OF_EACH_KIND)
def test_simulated_choices_follow_the_likelihood(name):
    """The gradient of the log-likelihood averages 0 at the true parameters, and not elsewhere."""
    learner, model, rng = LIBRARY[name], MODELS[name], np.random.default_rng(3)
    lanes = log_of(model.make, model.n_options)[0].lanes.take(np.zeros(3000, dtype=int))
    links = rng.uniform(*model.links, (len(learner.parameters), 1)).repeat(lanes.n_subjects, axis=1)
    points = np.array(
        [
            [parameter.natural(own) for parameter, own in zip(learner.parameters, links + shift, strict=True)]
            for shift in (0, 1)
        ]
    )
    player, truth = Player(learner, lanes), points[0][:, lanes.subject]
    if hindrance_to_play(learner):
        played = player.redraw(truth, [Luck.drawn(lanes, rng) for _ in range(1 + len(learner.stages))])
    else:
        played = player.play(truth, rng.random(lanes.chosen.shape), Luck.drawn(lanes, rng))
    gradient = Likelihood(learner, played).value_and_gradient(points)[1]
    at_truth, elsewhere = np.abs(gradient.mean(axis=2)) / gradient.std(axis=2) * np.sqrt(lanes.n_subjects)
    assert at_truth.max() < 4 < elsewhere.max()


def test_every_learner_has_valid_priors_and_a_place_in_the_manual():
    manual = "".join((ROOT / "docs" / page).read_text(encoding="utf-8") for page in ("library.md", "learners.md"))
    resolve_priors(list(LIBRARY.values()), None)
    for name, learner in LIBRARY.items():
        assert f"`{name}`" in manual and (learner.source or name in BUILT_IN)


def test_an_asymmetry_is_part_of_the_learner_that_add_ons_join():
    learner = hb.get_learner("two-step-stages+sticky+asymmetry")
    assert (learner.name, learner.add_ons) == ("two-step-stages+asymmetry+sticky", ["sticky"])
    assert learner.base is hb.get_learner("two-step-stages", "asymmetry")
    assert [(pair.name, pair.second) for pair in learner.contrasts] == [
        ("asymmetry", "alpha_neg"),
        ("asymmetry_second", "alpha_second_neg"),
    ]
    assert hb.get_learner("rw+confirmation+trace") is hb.get_learner("confirmatory+trace")


def test_a_learner_of_ones_own_takes_an_asymmetry():
    def learn(state, trial, p):
        error = trial.outcome - state["value"]
        return {"value": state["value"] + trial.rate(p, "alpha", error) * error}

    lanes, point = log_of(bandit_log, 3)[0].lanes, np.repeat([[[0.6], [0.1], [4.0]]], 3, axis=2)
    mine = hb.get_learner(own_learner(learn=learn, rates=["alpha"]), "confirmation")
    expected = Likelihood(hb.get_learner("confirmatory"), lanes).value(point)
    assert Likelihood(mine, lanes).value(point) == pytest.approx(expected)


def test_a_rate_that_varies_by_labels_pos_and_neg_is_no_asymmetry():
    table, values = log_of(bandit_log, 2)[0].table, []
    for labels in ({"x": "neg", "y": "pos"}, {"x": "a", "y": "b"}):
        lanes = hb.read_log(table.assign(cue=table["cue"].map(labels)), blocks_reset=True).lanes
        learner = Adjustments(vary={"alpha": "cue"}).applied(LIBRARY["fictitious"], lanes)
        values.append(Likelihood(learner, lanes).value(np.repeat([[[0.6], [0.1], [4.0]]], 3, axis=2)))
    assert values[0] == pytest.approx(values[1])


@pytest.mark.parametrize(
    ("name", "make", "symmetric", "rivals"),
    [
        ("go-nogo+asymmetry", bandit_log, ["rw", "bayes", "go-nogo"], {"v0", "decay", "habit", "forget"}),
        ("orl", bandit_log, ["rw", "bayes", "orl-symmetric"], {"v0", "decay", "habit", "lapse"}),
        ("two-step+asymmetry", stages_log, ["two-step"], {"v0", "trace", "lapse"}),
    ],
)
@pytest.mark.slow
def test_a_search_holds_an_asymmetry_against_equal_rates_and_the_rivals_that_apply(name, make, symmetric, rivals):
    learner = hb.get_learner(name)
    accounts = Accounts(design_of(log_of(make, 2)[0], [], True, False), [learner])
    assert [base.name for base in accounts.bases if not accounts.is_asymmetric(Account(base))] == symmetric
    assert accounts.is_asymmetric(Account(learner))
    assert rivals <= {add_on.name for add_on in accounts.mechanisms[learner]}


@pytest.mark.parametrize("name", ["go-nogo", "pvl-delta"])
def test_a_start_that_the_search_switches_off_is_the_published_one(name):
    lanes, plain, moved = log_of(bandit_log, 2)[0].lanes, hb.get_learner(name), hb.get_learner(name, "v0")
    point = np.full((1, len(moved.parameters), 3), 0.3)
    point[0, -1] = moved.mechanisms[0].off(lanes)["v0"]
    expected = Likelihood(plain, lanes, "scan").value(point[:, :-1])
    assert Likelihood(moved, lanes, "scan").value(point) == pytest.approx(expected)


def test_a_filter_whose_variance_would_turn_negative_stays_finite():
    inputs = np.array([1] * 60 + [0, 1] * 20 + [0] * 60 + [1] * 5)
    lanes = hb.read_log(
        pd.DataFrame({"subject": 1, "choice": inputs, "reward": 1 - np.diff(inputs, prepend=1) % 2})
    ).lanes
    learner, rng = LIBRARY["hgf"], np.random.default_rng(0)
    points = np.stack([parameter.natural(rng.uniform(-6, 6, (500, 1))) for parameter in learner.parameters], axis=1)
    assert np.isfinite(Likelihood(learner, lanes).value(points)).all()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("two-stepp", "Did you mean 'two-step'"),
        ("ewa+asymmetry", "'ewa' lists none"),
        ("orl+asymmetry", "has a pair of rates already"),
        ("vpp+asymmetry+confirmation", "has a pair of rates already"),
        ("hgf", "at most 2 options, but 3"),
        ("two-step", "reads the column 'choice2'"),
    ],
)
def test_what_cannot_run_is_refused_with_the_cause(name, message):
    with pytest.raises(hb.InputError, match=message):
        Likelihood(hb.get_learner(name), log_of(bandit_log, 3)[0].lanes)


@pytest.mark.slow
def test_a_learner_of_the_library_plays_and_is_recovered_by_its_name():
    agent = "fictitious+asymmetry:alpha_pos=0.5+-0.1,alpha_neg=0.2,beta=6"
    played = hb.run("partial", agent, subjects=5, progress=False).table
    result = hb.fit(played, "fictitious+asymmetry", method="map", progress=False)
    recovered = hb.recover(result, subjects=4, replicates=1, workers=1, method="map", progress=False)
    assert "fictitious+asymmetry" in set(recovered.replicates["learner"])


def test_the_command_lists_every_learner_and_shows_each(hbelief_command):
    code, listed, _ = hbelief_command("learners")
    assert code == 0 and {*LIBRARY, "+asymmetry", "+trace"} <= set(listed.split())
    assert [name for name in LIBRARY if hbelief_command(f"learners {name}")[0]] == []
    shown = " ".join(hbelief_command("learners rlwm+asymmetry+sticky")[1].split())
    expected = [
        "α⁺ alpha_pos, the learning rate for good news",
        "capacity 1 to 6",
        "asymmetry Normal(0, 1.5)",
        "set_size a number",
        "Collins",
    ]
    assert [text for text in expected if text not in shown] == []
    assert hbelief_command("learners magic")[0] == 2
