from dataclasses import replace

import numpy as np
import pytest

import hbelief as hb
from hbelief.engine.likelihood import Likelihood
from hbelief.inference.draws import Draws, draws_of
from hbelief.inference.priors import default_priors
from hbelief.inference.sampler.nuts import Sampler
from tests.support.densities import expanded_at, sampler_for

pytestmark = pytest.mark.slow


def starts(sampler, guide=None):
    compiled = sampler.for_nutpie(np.ones(len(sampler.log.subjects)), guide)
    expanded = np.array([expanded_at(compiled, compiled.initial_point_func(seed)) for seed in range(200)])
    population, z = np.hsplit(expanded, [len(sampler.hierarchy.variables)])
    return population, z.reshape(len(z), -1, len(sampler.log.subjects))


def test_each_subject_starts_at_a_likelier_place_than_most(optimists):
    sampler = sampler_for(optimists)
    (population, z), hierarchy = starts(sampler), sampler.hierarchy
    chosen, at_random = (
        sampler.likelihood.value(Draws(hierarchy.population(population), own).points(hierarchy))
        for own in (z, np.random.default_rng(0).uniform(-1, 1, z.shape))
    )
    # The best of eight beats a ninth eight times in nine.
    np.testing.assert_allclose((chosen > at_random).mean(axis=0), 8 / 9, atol=0.08)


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
