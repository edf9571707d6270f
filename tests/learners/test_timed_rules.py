"""The diffusion and the race, held to series and simulations that share no code with them."""

import itertools

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest
from scipy import integrate, stats

import hbelief as hb
from hbelief.engine.identify import prepare
from hbelief.engine.likelihood import Likelihood
from hbelief.engine.simulate import Luck, Player
from hbelief.learners.timed_rules import Contaminated, Diffusion, Race, TimedRule
from tests.learners.test_contract import as_written, assert_all_agree
from tests.support import accumulators
from tests.support.studies import awkward

pytestmark = pytest.mark.usefixtures("interpreted")


def unlearning(rule, *names):
    parameters = [hb.Parameter(name, "real") for name in names]
    return hb.Learner("still", parameters, choice=lambda _, trial, p: rule(trial, *(p[name] for name in names)))


BARE = unlearning(lambda trial, v, a, t0, w: Diffusion(v * trial.is_option(1), a, t0, w, trial.is_option(1)), *"vatw")


def single_trials(choices, times, n_options=2):
    """Each trial is a subject."""
    frame = pd.DataFrame({"subject": np.arange(len(times)), "choice": choices, "rt_s": times, "listed_first": 1})
    offered = "|".join(map(str, range(1, n_options + 1)))
    return hb.read_log(frame.assign(reward=frame["subject"] % 2, offered=offered)).lanes


@pytest.mark.parametrize("engine", ["kernel", "scan"])
def test_the_diffusions_density_is_exact_far_into_both_tails(engine):
    standard = [1e-3, 0.01, 0.1, 0.3, 0.3999, 0.4001, 0.6, 2, 30]
    cases = itertools.product(standard, [-7.0, 0.0, 1.3], [0.4, 1.5, 5.0], [0.01, 0.3, 0.5, 0.99], [1, 2])
    x, drift, boundary, start, choice = np.array(list(cases)).T
    times = np.round(x * boundary**2, 12)
    points = np.array([[drift, boundary, 0 * x, start]])
    found = Likelihood(BARE, single_trials(choice.astype(int), times), engine).value(points)[0]
    towards_chosen = np.where(choice == 1, [drift, start], [-drift, 1 - start])
    exact = list(map(accumulators.exact_log_wiener, times, towards_chosen[0], boundary, towards_chosen[1]))
    assert min(exact) < -10_000
    np.testing.assert_allclose(found, exact, rtol=0, atol=1e-9)


def test_without_contaminants_an_impossible_time_leads_back_to_a_possible_one():
    likelihood = Likelihood(BARE, single_trials([1, 2] * 3, [0.1, 0.2, 0.3, 0.4, 0.45, 0.5]))
    value, gradient = likelihood.value_and_gradient(np.tile([[[1.0], [1.5], [0.5], [0.5]]], 6))
    assert (value < -1000).all()
    assert (gradient[0, 2] < 0).all()


def with_times(rng, n_options, lengths, sides, most=None):
    frame, options = awkward(rng, n_options, lengths, continuous=True)
    if most:
        frame = frame[frame["offered"].str.count(r"\|") < most].reset_index(drop=True)
    rt = rng.lognormal(0, 0.8, len(frame)).round(3)
    frame["rt"] = np.where(rng.random(len(frame)) < 0.1, np.nan, rt)
    if sides:
        frame["listed_first"] = [rng.choice(offered.split("|")) for offered in frame["offered"]]
    return frame, options


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "n_options", "most", "sides"),
    [
        ("rw+ddm", 2, None, True),
        ("confirmatory+ddm+habit+v0+decay", 2, None, False),
        ("wsls+ddm", 2, None, True),
        ("rw+race", 3, None, True),
        ("asymmetric+sticky+race", 2, None, False),
    ],
)
def test_kernel_scan_and_numpy_agree_on_values_and_gradients(name, n_options, most, sides):
    rng = np.random.default_rng(0)
    frame, options = with_times(rng, n_options, [40, 0, 3, 60], sides, most)
    assert_all_agree(hb.get_learner(name), frame, as_written(frame), options, rng, beta=4.0)


def test_two_options_on_offer_out_of_four_diffuse():
    rng = np.random.default_rng(1)
    pairs = np.sort([rng.choice(list("ABCD"), 2, replace=False) for _ in range(80)])
    frame = pd.DataFrame({"subject": "s", "offered": list(map("|".join, pairs)), "reward": rng.random(80).round(3)})
    frame = frame.assign(choice=pairs[np.arange(80), rng.integers(2, size=80)], rt=rng.lognormal(0, 0.5, 80).round(3))
    assert_all_agree(hb.get_learner("rw+ddm"), frame, as_written(frame), list("ABCD"), rng, 3.0, ["kernel"])


@pytest.mark.slow
def test_the_race_keeps_its_logarithm_where_the_density_underflows():
    racing = unlearning(lambda trial, v, b: Race(v * (1 + trial.is_option(1)), b), "v", "b")
    times, (v, b) = np.array([0.001, 0.05, 1, 30, 400, 900]), (3.0, 1.5)
    found = Likelihood(racing, single_trials([1, 2] * 3, times)).value(np.tile([[[v], [b]]], 6))[0]
    own, other = (stats.invgauss(1 / (np.tile(drifts, 3) * b), scale=b**2) for drifts in ([2 * v, v], [v, 2 * v]))
    np.testing.assert_allclose(found, own.logpdf(times) + other.logsf(times), rtol=1e-9)


class LogNormalRace(TimedRule):
    def __init__(self, speed, non_decision):
        self.speed, self.non_decision = speed, non_decision

    def density(self, trial, time):
        score = (pt.log(time) + self.speed) / 0.5
        waiting = pt.log(pt.erfc(score / 2**0.5) / 2 + 1e-100)
        return pt.exp(-(score**2) / 2 + trial.sum(waiting) - waiting) / (0.5 * time * (2 * np.pi) ** 0.5)


def played(learner, values, n_options, size=40_000, engine="kernel"):
    rng = np.random.default_rng(4)
    lanes = single_trials(np.arange(size) % n_options + 1, rng.uniform(0.3, 2, size), n_options)
    drawn = Player(learner, lanes, engine).play(np.tile(np.c_[values], size), lanes.outcome, Luck.drawn(lanes, rng))
    return drawn.option_keys[drawn.chosen].astype(int) - 1, drawn.response_times()


def assert_alike(ours, theirs):
    """The choices and times together, as one number."""
    assert stats.ks_2samp(*(choice + time / (1 + time) for choice, time in (ours, theirs))).pvalue > 0.001


@pytest.mark.slow
@pytest.mark.parametrize(("drift", "boundary", "start"), [(0.0, 1.2, 0.5), (-1.5, 2.0, 0.7), (9.0, 3.0, 0.3)])
def test_drawn_diffusions_are_like_paths_walked_step_by_step(drift, boundary, start):
    cases = [np.tile(own, (40_000, 1)) for own in ([drift, -drift], [boundary * (1 - start), boundary * start])]
    choice, time = accumulators.walked(np.random.default_rng(5), *cases, one_path=True)
    assert_alike(played(BARE, [drift, boundary, 0.25, start], 2), (choice, time + 0.25))


@pytest.mark.slow
@pytest.mark.parametrize(("drift", "boundary", "tolerance"), [(0.5, 2.0, 5e-4), (9.0, 4.0, 3e-3)])
def test_drawn_times_are_the_densitys_quantiles(drift, boundary, tolerance):
    shares, lanes = np.linspace(0.001, 0.999, 500), single_trials([1] * 500, np.linspace(0.3, 2, 500))
    luck = Luck(np.where(lanes.chosen, 1e3, 0), shares)
    times = Player(BARE, lanes).play(np.tile([[drift], [boundary], [0], [0.5]], 500), lanes.outcome, luck)
    grid = np.linspace(1e-3, 30, 60_000)
    reached = integrate.cumulative_trapezoid(accumulators.wiener(grid, drift, boundary, 0.5), grid, initial=0)
    np.testing.assert_allclose(np.interp(times.response_times(), grid, reached / reached[-1]), shares, atol=tolerance)


@pytest.mark.slow
def test_drawn_races_with_guesses_are_like_paths_walked_step_by_step():
    def rule(trial, v):
        drift = v * trial.is_option(2) - 0.5 * trial.is_option(3) + 0.4 * trial.is_option(1)
        return Contaminated(Race(drift, 1.0, 0.3, 0.7, trial.first), 0.2)

    rng, size = np.random.default_rng(6), 40_000
    cases = [np.tile(own, (size, 1)) for own in ([0.4, 2.5, -0.5], [0.6, 1.4, 1.4])]
    (choice, time), guesses = accumulators.walked(rng, *cases, one_path=False), rng.random(size) < 0.2
    theirs = np.where(guesses, [rng.integers(3, size=size), 2 * rng.pareto(2, size)], [choice, time + 0.3])
    assert_alike(played(unlearning(rule, "v"), [2.5], 3), theirs)


@pytest.mark.slow
def test_a_rule_of_ones_own_draws_choices_and_times_from_its_density_alone():
    learner = unlearning(lambda trial, speed: LogNormalRace(speed * trial.is_option(1), 0.2), "speed")
    finishes = np.random.default_rng(7).lognormal([-0.6, 0, 0], 0.5, (40_000, 3))
    assert_alike(played(learner, [0.6], 3), (finishes.argmin(axis=1), 0.2 + finishes.min(axis=1)))
    by_kernel, by_scan = (played(learner, [0.6], 3, 50, engine) for engine in ("kernel", "scan"))
    np.testing.assert_allclose(by_kernel, by_scan, rtol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["rw+ddm", "rw+race"])
def test_simulated_responses_follow_the_likelihood(name):
    """The gradient of the log-likelihood averages 0 at the true parameters, and only there."""
    rng, learner, n_subjects = np.random.default_rng(8), hb.get_learner(name), 2000
    log = hb.read_log(accumulators.timed_study(n_subjects=10, n_trials=30)[0])
    lanes = log.lanes.take(np.arange(n_subjects) % 10)
    truth = np.array([[accumulators.RACING[own]] * n_subjects for own in learner.parameter_names])
    payoffs = (rng.random(lanes.chosen.shape) < [0.3, 0.7]).astype(float)
    drawn = Player(learner, lanes).play(truth[:, lanes.subject], payoffs, Luck.drawn(lanes, rng))
    gradient = Likelihood(learner, drawn).value_and_gradient(np.array([truth, truth * 0.95]))[1]
    at_truth, elsewhere = np.abs(gradient.mean(axis=2)) / gradient.std(axis=2) * np.sqrt(n_subjects)
    assert at_truth.max() < 3.5 < 10 < elsewhere.max()


def test_a_density_that_gives_away_too_much_is_refused():
    class Generous(LogNormalRace):
        def density(self, trial, time):
            return 1.2 * super().density(trial, time)

    learner = unlearning(lambda trial, speed: Generous(speed * trial.is_option(1), 0.0), "speed")
    with pytest.raises(hb.InputError, match=r"density adds up to 1\.2 "):
        prepare([learner], single_trials([1, 2] * 4, np.linspace(0.4, 2, 8)), "kernel")
