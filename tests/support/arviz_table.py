"""Holding a folder's comparison to ArviZ's."""

import arviz as az
import numpy as np
import pandas as pd


def assert_arviz_gives_our_table(folder):
    ours = pd.read_csv(folder / "comparison.csv", index_col="learner")
    trees = {name: az.from_netcdf(folder / f"{name}.nc") for name in ours.index}
    theirs = az.compare(trees, round_to="none")
    assert list(theirs.index) == list(ours.index)
    np.testing.assert_allclose(theirs[["elpd", "elpd_diff", "dse"]], ours[["elpd", "elpd_diff", "dse"]], atol=1e-6)
    np.testing.assert_allclose(
        [az.loo(tree, pointwise=True).pareto_k.max() for tree in trees.values()],
        ours["max_pareto_k"],
        atol=1e-6,
    )
