"""The blockwise chains, on posteriors that are known exactly."""

import signal
import threading
from functools import cache

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import stats

from hbelief._util.threads import CORES_VARIABLE
from hbelief.engine import sharing, simd
from hbelief.engine.compiling import cache_key
from hbelief.engine.rows import compile_rows, padded
from hbelief.inference.hierarchy import Population
from hbelief.inference.sampler import c_functions
from hbelief.inference.sampler.c_functions import CompiledLikelihood, compile_prior
from hbelief.inference.sampler.chains import Chains
from hbelief.inference.sampler.convergence import Convergence
from hbelief.inference.sampler.mixed_model import MixedModel
from hbelief.inference.sampler.runs import Run, until_converged
from tests.support.densities import sampler_for
from tests.support.studies import study

BRIEF = Run(4, 100, 100, 0.8, blockwise=True)
# Each subject's two equally likely places and their width, in units that the population's priors suit.
TWO_MODES = np.array([(-2, 2.5, 0.1), (-1, 3, 0.05), (0.5, 0.5, 0.02), (1, 1, 3), (0, 1.5, 0.4), (-0.5, -0.5, 0.3)]).T
FUNNEL = np.array([(0.1, 0.1, 0.05), (0.15, 0.15, 0.05), (0.1, 0.1, 1), (0, 0, 0.2), (0.12, 0.12, 0.02)]).T


@cache
def compiled_bumps():
    def formulas(given):
        link, first, second, width, ceiling = given
        scores = [(place - link) / width for place in (first, second)]
        halves = [-0.5 * score * score for score in scores]
        top = simd.maximum(*halves)
        one, other = (simd.exp(half - top) for half in halves)
        undefined = 0.0 * (ceiling - link).apply("sqrt")
        return [top + simd.log(one + other) + undefined, (one * scores[0] + other * scores[1]) / (one + other) / width]

    return compile_rows(1, formulas, cache_key(__name__), n_data=4)


def model_of(bumps, ceiling=1e9):
    """Each subject's likelihood is the sum of two Gaussians, and is not a number above `ceiling`."""
    n_subjects = bumps.shape[1]
    data, everyone = padded(np.array([*bumps, np.full(n_subjects, ceiling)])), np.ones((1, n_subjects))
    return MixedModel(
        coefficients=(everyone, np.ones((1, 1))),
        offsets=(everyone, np.ones((1, 1))),
        subject_of=np.arange(n_subjects),
        included=everyone[0],
        priors=[compile_prior("Normal(0, 1.5)"), compile_prior("HalfNormal(1.5)")],
        likelihood=CompiledLikelihood(compiled_bumps(), [data.ctypes.data], data),
        group_of=np.empty(0, dtype=np.int64),
        population=lambda flat: Population(flat[:, :1], flat[:, 1:, None], flat[:, :0]),
    )


def exact_shares_below(bumps, limits):
    """The chances that the mean, the spread and each subject's value are below their (quantity, limit) limits."""
    *places, width = bumps
    mu_edges, sigma_edges = (
        np.union1d(grid, own)
        for grid, own in ((7 * np.linspace(-1, 1, 500) ** 3, limits[0]), (8 * np.linspace(0, 1, 250) ** 3, limits[1]))
    )
    mu, sigma = (
        (edges[1:] + edges[:-1]).reshape(shape) / 2
        for edges, shape in ((mu_edges, (-1, 1, 1)), (sigma_edges, (1, -1, 1)))
    )
    evidence = np.array([stats.norm.pdf(place, mu, np.hypot(sigma, width)) for place in places]) + 1e-300
    weight = evidence.sum(axis=0).prod(axis=-1, keepdims=True) * stats.norm.pdf(np.hypot(mu, sigma), 0, 1.5)
    weight *= np.outer(np.diff(mu_edges), np.diff(sigma_edges))[..., None]
    weight, precision = weight / weight.sum(), sigma**-2 + width**-2
    means = np.array([(mu / sigma**2 + place / width**2) / precision for place in places])
    shares = []
    for of_mu, of_sigma, *of_subjects in limits.T:
        below = (evidence * stats.norm.cdf(of_subjects, means, precision**-0.5)).sum(axis=0) / evidence.sum(axis=0)
        shares.append(
            [(weight * (mu < of_mu)).sum(), (weight * (sigma < of_sigma)).sum(), *(weight * below).sum((0, 1))]
        )
    return np.transpose(shares)


@pytest.mark.slow
@pytest.mark.parametrize("bumps", [TWO_MODES, FUNNEL], ids=["two modes", "funnel"])
def test_the_draws_have_the_exact_posteriors_quantiles(bumps):
    chains = Chains(model_of(bumps), 4, seed=0)
    chains.sample(Run(4, 500, 1000, 0.8))  # Jumps pass freely to a narrow mode only once an earlier run has found it.
    values, statistics = chains.sample(Run(4, 500, 5000, 0.8, thin=4))
    mu, sigma, z = np.split(values, [1, 2], axis=2)
    draws, levels = np.moveaxis(np.concatenate([mu, sigma, mu + sigma * z], axis=2), 2, 0), [0.025, 0.3, 0.7, 0.975]
    limits = np.quantile(draws, levels, axis=(1, 2)).T
    errors = array_stats.mcse((draws[:, None] < limits[..., None, None]).astype(float))
    assert errors.max() < 0.015 and statistics["diverging"].mean() < 0.001
    assert np.abs((exact_shares_below(bumps, limits) - levels) / errors).max() < 4


def test_steps_diverge_where_the_posterior_meets_a_place_that_has_no_likelihood():
    smooth, cut_off = (Chains(model_of(FUNNEL, top), 4, 0).sample(BRIEF).statistics["diverging"] for top in (1e9, 0.15))
    assert smooth.mean() < 0.005 and cut_off.mean() > 0.02


def test_a_likelihood_that_is_nowhere_finite_is_an_error():
    with pytest.raises(RuntimeError, match="not finite"):
        Chains(model_of(FUNNEL, ceiling=-1e9), 4, 0)


def test_a_higher_target_acceptance_takes_smaller_steps_that_are_rejected_less():
    usual, careful = (
        Chains(model_of(TWO_MODES), 4, 0).sample(Run(4, 300, 300, accept)).statistics for accept in (0.8, 0.97)
    )
    assert careful["step_size"].mean() < 0.8 * usual["step_size"].mean()
    assert 0.935 < usual["acceptance_rate"].mean() < 0.985 < careful["acceptance_rate"].mean()


def test_a_seed_gives_the_same_draws_on_any_number_of_cores(monkeypatch):
    usual, other = (Chains(model_of(TWO_MODES), 4, seed).sample(BRIEF).values for seed in (0, 1))
    monkeypatch.setenv(CORES_VARIABLE, "1")
    np.testing.assert_array_equal(Chains(model_of(TWO_MODES), 4, 0).sample(BRIEF).values, usual)
    assert not np.isin(other, usual).any() and not np.isin(usual[0], usual[1]).any()


@pytest.fixture
def helped(monkeypatch):
    """Draws on so many cores, from lanes of unlike lengths, and the threads that ran packs for other threads."""
    frame = study(n_subjects=30, n_trials=40).sample(frac=0.7, random_state=0).sort_index()
    model, run, helpers = sampler_for(frame).model, sharing._compiled_run(), set()

    def draws(n_cores, in_helper=run):
        def recorded(*arguments):
            if arguments[-2] == 0:
                return run(*arguments)
            helpers.add(threading.current_thread())
            return in_helper(*arguments)

        monkeypatch.setattr(sharing, "_compiled_run", lambda: recorded)
        monkeypatch.setattr(c_functions, "cores", lambda: n_cores)
        helpers.clear()
        return Chains(model, 2, 0).sample(Run(2, 20, 10, 0.8)).values, len(helpers)

    monkeypatch.setattr(c_functions, "TRIALS_FOR_A_THREAD", 10)
    return draws


@pytest.mark.parametrize("n_cores", [4, 7, 200])
def test_cores_beyond_one_for_each_chain_share_its_trials_and_change_no_draw(helped, n_cores):
    (alone, n_idle), (shared, n_helpers) = helped(3), helped(n_cores)
    assert n_idle == 0 and n_helpers > 0
    np.testing.assert_array_equal(shared, alone)


def test_a_chain_does_the_work_of_a_helping_thread_that_fails(helped):
    def fail(*arguments):
        raise MemoryError

    np.testing.assert_array_equal(helped(4, fail)[0], helped(2)[0])


def test_ctrl_c_stops_every_chain_at_once(request):
    heard, once = [], threading.Lock()
    # A shell starts a job in the background with this signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def done(iterations):
        heard.append(iterations)
        if iterations > 5000 and once.acquire(blocking=False):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        Chains(model_of(FUNNEL), 4, 0).sample(Run(4, 100, 1000, 0.8, thin=1000), done)
    assert max(heard) < 200_000


@pytest.mark.parametrize(
    ("blockwise", "ess", "divergences", "thins", "accepts"),
    [
        (True, [500], [0], [1], [0.8]),
        (True, [300, 900], [0, 0], [1, 4], [0.8, 0.8]),
        (True, [2000, 2000, 2000], [9, 9, 0], [1, 2, 4], [0.8, 0.95, 0.99]),
        (True, [np.nan, 5, 5], [0, 0, 0], [1, 8, 64], [0.8] * 3),
        (False, [5, 5], [1, 0], [1, 8], [0.8, 0.95]),
    ],
)
def test_a_further_attempt_is_as_long_as_the_shortfall_calls_for(blockwise, ess, divergences, thins, accepts):
    runs = []

    def sample(run):
        runs.append(run)
        return len(runs), Convergence(1.0, ess[len(runs) - 1], 1.0, divergences[len(runs) - 1], 4000)

    last = until_converged(sample, Run(4, 500, 1000, 0.8, blockwise=blockwise))
    assert [run.thin for run in runs] == thins and [run.target_accept for run in runs] == accepts
    assert (last.draws, last.run) == (len(runs), runs[-1])
