"""The approximate posterior and marginal likelihood, against exact ones."""

import numpy as np
import pytest
from scipy import special, stats

import hbelief as hb
from hbelief.engine.likelihood import Likelihood
from hbelief.inference import population
from hbelief.inference.evidence import CAREFUL, QUICK, Approximation
from hbelief.inference.formulas.building import design_of
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.linear_model import LinearModel
from hbelief.inference.priors import default_priors
from tests.support.studies import study, with_predictors


def fitted(log, name, formulas=(), priors=None):
    learner, design = hb.get_learner(name), design_of(log, formulas)
    runner = Likelihood(learner, log.lanes).regrouped(design.conditions.of_lane).runner
    model = LinearModel(Hierarchy(learner, design), default_priors(learner) | (priors or {}))
    fit = Approximation(model, lambda points: runner.totals(points, gradient=True))
    fit.improve(QUICK)
    fit.improve(CAREFUL)
    return fit


@pytest.mark.parametrize(
    ("priors", "of_mu", "of_sigma"),
    [
        ({}, stats.norm(1, 2), stats.halfnorm(0, 1.5)),
        ({"beta_mu": "Normal(3, 0.5)", "beta_sigma": "Exponential(4)"}, stats.norm(3, 0.5), stats.expon(0, 0.25)),
    ],
)
def test_the_evidence_is_that_of_quadrature(priors, of_mu, of_sigma):
    log = hb.read_log(study("rw", {"alpha": 0.3, "beta": 6}, n_subjects=20))
    links, mu, sigma = np.linspace(-6, 9, 1500), np.linspace(-1, 4, 100), np.linspace(0.02, 2.5, 100)
    points = np.tile(5 * special.softplus(links)[:, None, None], (1, 1, 20))
    values = Likelihood(hb.get_learner("bayes"), log.lanes).value(points)
    weights = stats.norm.pdf(links, mu[:, None, None], sigma[:, None]) * np.ptp(links[:2])
    joint = np.log(weights @ np.exp(values)).sum(axis=2) + of_mu.logpdf(mu)[:, None] + of_sigma.logpdf(sigma)
    exact = special.logsumexp(joint) + np.log(np.ptp(mu[:2]) * np.ptp(sigma[:2]))
    assert fitted(log, "bayes", priors=priors).log_evidence == pytest.approx(exact, abs=0.5)


@pytest.mark.slow
@pytest.mark.parametrize("formula", ["asymmetry ~ group + (1 | site)", "asymmetry ~ context + (context | subject)"])
def test_the_approximate_posterior_is_near_the_sampled_one(formula):
    log = hb.read_log(with_predictors(study(n_subjects=24, n_trials=120)))
    fit = fitted(log, "asymmetric", formula)
    draws, hierarchy = fit.model.population(fit.solution, 1024), fit.model.hierarchy
    ours = population.overall(hierarchy, draws) | population.effects(hierarchy, draws)
    sampled = hb.fit(log, "asymmetric", formulas=formula, method="posterior", progress=False).posterior_fits[
        "asymmetric"
    ]
    for quantity in ("asymmetry", "beta", sampled.effects[0]):
        exact = sampled.draws_of(quantity)
        assert abs(ours[quantity].mean() - exact.mean()) < 0.35 * exact.std()
        assert 0.7 < ours[quantity].std() / exact.std() < 1.3
