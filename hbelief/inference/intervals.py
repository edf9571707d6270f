"""95% intervals: the quantiles of those from draws, and Student's."""

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from hbelief._util.arrays import Values

INTERVAL = (0.025, 0.975)


def sign_of(lower: float, upper: float) -> int:
    """The side of 0 on which an interval lies, or 0 if it includes 0."""
    return int(lower > 0) - int(upper < 0)


def t_test(mean: Values, error: Values, df: Values) -> dict[str, Values]:
    """An estimate's confidence interval and its two-sided test against 0, from its standard error."""
    with np.errstate(all="ignore"):
        t = np.divide(mean, error)
    margin = stdtrit(df, INTERVAL[1]) * error
    return {
        "mean": mean,
        "lower": mean - margin,
        "upper": mean + margin,
        "t": t,
        "df": df,
        "p": 2 * stdtr(df, -np.abs(t)),
    }


def mean_and_test(values: pd.Series, tested: bool) -> dict[str, float]:
    """The mean of the values that are known, with an interval if they vary."""
    values = values.dropna()
    if not (len(values) > 1 and values.std() > 1e-6):
        return {"mean": values.mean()}
    found = t_test(values.mean(), values.sem(), len(values) - 1)
    return found if tested else {name: found[name] for name in ("mean", "lower", "upper")}
