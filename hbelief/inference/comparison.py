"""Learners side by side, from a score for each subject (a row) and learner (a column)."""

import numpy as np
import pandas as pd
from scipy import special

from hbelief.inference.map.selection import protected_exceedance


def posterior_probabilities(bic: pd.DataFrame) -> pd.DataFrame:
    """Of each learner, for each subject."""
    return pd.DataFrame(special.softmax(-bic.to_numpy() / 2, axis=1), bic.index, bic.columns)


def compare_by_bic(bic: pd.DataFrame) -> pd.DataFrame:
    """A row for each learner. A subject for whom several tie counts in no `n_best`."""
    evidence = -bic.to_numpy() / 2
    best = np.isclose(evidence, evidence.max(axis=1, keepdims=True), rtol=0, atol=1e-9)
    columns = {
        "mean_pp": posterior_probabilities(bic).mean(),
        "n_best": best[best.sum(axis=1) == 1].sum(axis=0),
        "pxp": protected_exceedance(evidence),
    }
    return pd.DataFrame(columns).rename_axis("learner")


def compare_by_elpd(elpd: pd.DataFrame) -> pd.DataFrame:
    """A row for each learner, best first."""
    differences = elpd.sub(elpd[elpd.sum().idxmax()], axis=0)
    columns = {"elpd": elpd.sum(), "elpd_diff": differences.sum(), "dse": differences.apply(standard_error_of_sum)}
    return pd.DataFrame(columns).rename_axis("learner").sort_values("elpd", ascending=False, kind="stable")


def standard_error_of_sum(by_subject: pd.Series) -> float:
    return float(np.sqrt(len(by_subject) * by_subject.var(ddof=0)))
