from dataclasses import replace

import numpy as np
import pytest

import hbelief as hb
from hbelief.engine.likelihood import Likelihood
from hbelief.inference.draws import draws_of
from hbelief.inference.priors import default_priors
from hbelief.inference.sampler.learner import Sampler
from hbelief.inference.sampler.target import Target
from tests.support.densities import expanded_at, sampler_for

pytestmark = pytest.mark.slow


def starts(sampler, guide=None):
    target, rng = Target(sampler.model, guide), np.random.default_rng(0)
    expanded = np.array([expanded_at(target, target.start(rng)) for _ in range(200)])
    population, z = np.hsplit(expanded, [len(sampler.hierarchy.variables)])
    return population, z.reshape(len(z), -1, len(sampler.log.subjects))


def test_a_chain_keeps_its_spreads_and_stays_near_its_subjects_when_its_variables_change(optimists, result):
    sampler, rng = sampler_for(optimists), np.random.default_rng(0)
    draws = draws_of(result.posterior["asymmetric"].posterior.to_dataset(), sampler.hierarchy)
    earlier, later = (Target(sampler.model, draws.take(part)) for part in (slice(12), slice(2000, None)))
    position = rng.normal(size=earlier.n_variables)
    before, after = (
        sampler.model.draws(values[None])
        for values in (earlier.at(position).values, later.at(later.carried_over(earlier, position, rng)).values)
    )
    np.testing.assert_allclose(after.population.scale, before.population.scale)
    moved = sampler.hierarchy.links(*after) - sampler.hierarchy.links(*before)
    assert np.abs(moved).max() <= 1.5 * np.abs(after.population.coefficients - before.population.coefficients).max()


def test_guided_chains_start_further_apart_than_the_posterior_is_wide(optimists, result):
    sampler, posterior = sampler_for(optimists), result.posterior["asymmetric"].posterior.to_dataset()
    population, _ = starts(sampler, draws_of(posterior, sampler.hierarchy))
    widths = [float(posterior[variable.name].std()) for variable in sampler.hierarchy.variables]
    assert (population.std(axis=0) > widths).all()


def test_guided_chains_start_where_a_narrow_prior_allows(optimists, result):
    sampler = sampler_for(optimists, priors={"asymmetry_mu": "Normal(2, 0.01)"})
    population, _ = starts(sampler, draws_of(result.posterior["asymmetric"].posterior.to_dataset(), sampler.hierarchy))
    assert 0.01 < population[:, 1].std() < 0.03


def test_a_pilot_starts_in_a_parameters_usual_range(optimists):
    rw, log = hb.get_learner("rw"), hb.read_log(optimists)
    learner = replace(rw, parameters=[replace(rw.parameters[0], usual=(0.01, 0.02)), rw.parameters[1]])
    population, _ = starts(Sampler(log, Likelihood(learner, log.lanes), default_priors(learner)))
    rates = learner.parameters[0].natural(population[:, 0])
    assert 0.01 < rates.min() < rates.max() < 0.02
