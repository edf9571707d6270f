import numpy as np
import pytest

from hbelief.inference.loo.weights import summed_weights


@pytest.mark.parametrize(("n_draws", "n_terms", "n_points"), [(1, 1, 64), (33, 6, 128), (100, 23, 8192)])
def test_the_compiled_sums_are_numpys(n_draws, n_terms, n_points):
    rng = np.random.default_rng(n_terms)
    of_draws = rng.exponential(size=(n_draws, n_terms)) * np.geomspace(0.01, 20, n_draws)[:, None] / n_terms
    of_points = -rng.exponential(size=(n_terms, n_points))
    weights = np.exp(of_draws @ of_points)
    np.testing.assert_allclose(summed_weights(of_draws, of_points), [weights.sum(1), (weights**2).sum(1)], rtol=1e-5)


def test_exponents_beyond_the_limits_are_held_there_and_a_nan_spoils_only_its_draw():
    totals, squares = summed_weights(np.array([[5.0], [-1e30], [np.nan], [-1.0]]), np.ones((1, 64))) / 64
    np.testing.assert_allclose(totals, [1, 2.0**-115, np.nan, np.exp(-1)], rtol=1e-6)
    np.testing.assert_allclose(squares, totals**2, rtol=1e-5)


def test_shapes_that_the_loop_would_read_beyond_are_refused():
    for of_points in (np.ones((2, 65)), np.ones((1, 64))):
        with pytest.raises(ValueError, match="shapes"):
            summed_weights(np.ones((3, 2)), of_points)
