import numba
import numpy as np
import pytest
from scipy import stats

from hbelief.inference.sampler import moves
from hbelief.inference.sampler.jumps import degrees_of_freedom, fill_density, fit_jumps, jump_noise, propose
from hbelief.inference.sampler.transport import Transport, triangle


def two_clouds(size, rng):
    """For each of two subjects, a fifth of the draws lie far from the rest."""
    drawn = rng.normal(size=(2, size, size)) @ rng.normal(0, 0.2, (2, size, 400))
    drawn[:, 0, :80] += 9
    return fit_jumps(drawn, rng.normal(0, 4, (2, size, 400)))


@numba.njit
def jumped(jumps, noise, count):
    _, size, n_subjects = jumps.mean.shape
    places, density, room = (
        np.empty((count, size * n_subjects)),
        np.empty((count, n_subjects)),
        np.empty((2, n_subjects)),
    )
    for number in range(count):
        propose(jumps, noise, number, places[number])
        fill_density(jumps, noise.freedom, places[number], room[0], room[1], density[number])
    return places.reshape(count, size, n_subjects), density


@pytest.mark.slow
@pytest.mark.parametrize("size", [1, 3, 6, 7, 25])
def test_jumps_have_the_density_by_which_they_are_accepted(size):
    rng = np.random.default_rng(size)
    jumps, freedom = two_clouds(size, rng), degrees_of_freedom(size)
    places, density = jumped(jumps, jump_noise(jumps, 4000, rng), 4000)
    for subject in range(2):
        parts, own = list(zip(*(part[..., subject] for part in jumps[:3]), strict=True)), places[..., subject]
        exact = sum(w * stats.multivariate_t(mean, root @ root.T, freedom).pdf(own) for w, mean, root in parts)
        assert np.ptp(np.log(density[:, subject] / exact)) < 1e-6

        def cdf(x, parts=parts):
            return sum(w * stats.t.cdf(x, freedom, mean[-1], np.linalg.norm(root[-1])) for w, mean, root in parts)

        assert stats.kstest(own[:, -1], cdf).pvalue > 0.001


def test_a_far_mode_gets_its_share_of_the_jumps():
    weight, mean, *_ = two_clouds(3, np.random.default_rng(0))
    np.testing.assert_allclose((weight[:-1] * (abs(mean[:-1, 0] - 9) < 0.5)).sum(axis=0), 0.9 * 0.2, atol=0.005)


@pytest.mark.parametrize(("size", "apart"), [(3, 0), (120, 0), (5, 1e5), (5, 1e9)])
def test_chains_that_never_moved_still_give_a_mixture(size, apart):
    rng = np.random.default_rng(0)
    stuck = rng.normal(0, apart, (1, size, 4)).repeat(50, axis=2)
    assert all(np.isfinite(part).all() for part in fit_jumps(stuck, rng.normal(size=stuck.shape)))


@pytest.mark.parametrize(
    ("first_error", "jump_is_rejected", "second_error", "count"),
    [(2000, True, np.nan, 1), (2000, False, 2000, 0), (2000, True, 5, 0), (5, True, 2000, 0)],
)
def test_a_subject_diverges_when_neither_step_nor_the_jump_between_frees_them(
    first_error, jump_is_rejected, second_error, count
):
    account, counted = np.zeros((6, 2)), 0
    for error, is_rejected, jumped in ((first_error, 1, 0), (3000, jump_is_rejected, 1), (second_error, 1, 0)):
        account[[moves._ERROR, moves._REJECTED], 1] = error, is_rejected
        counted += moves._tally.py_func(account, np.zeros(2), jumped)
    assert counted == count


def test_the_transport_can_be_undone():
    rng = np.random.default_rng(0)
    roots, (force, u) = rng.normal(size=(2, 4, 4)), rng.normal(size=(2, 4))
    transport = Transport(*([whole[pair] for pair in triangle(4)] for whole in roots @ roots.mT), force, u, np.sqrt)
    np.testing.assert_allclose(transport.u_of(transport.offsets), u)
