"""Where a confirmatory learner's values settle under ε-greedy choice and full feedback, for small rates.

After Lefebvre, Summerfield and Bogacz (2022). The bias is alpha_conf / alpha_disconf.
"""

import math

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from hbelief._util.errors import InputError


def critical_bias(richer: float, poorer: float, epsilon: float) -> float:
    """Compute the confirmation bias above which a false belief sustains itself.

    The bias is `alpha_conf / alpha_disconf`. The theory is that of Lefebvre, Summerfield and Bogacz (2022), for
    ε-greedy choice, full feedback and small rates.

    Parameters
    ----------
    richer, poorer : float
        The two options' probabilities of a win.
    epsilon : float
        The probability of choosing the option with the lower value, from 0 to 0.5.

    Returns
    -------
    float
        It is infinite where no bias sustains a false belief.

    Examples
    --------
    >>> round(hb.normative.critical_bias(richer=0.6, poorer=0.4, epsilon=0.1), 2)
    1.67
    """
    if not (0 < poorer < richer < 1 and 0 <= epsilon <= 0.5):
        raise InputError(
            f"Fixed points need 0 < poorer < richer < 1 and epsilon from 0 to 0.5, but poorer is {poorer:g}, "
            f"richer {richer:g} and epsilon {epsilon:g}."
        )
    needed = math.sqrt(richer * (1 - poorer) / (poorer * (1 - richer)))
    divisor = 1 - epsilon - needed * epsilon
    return (needed * (1 - epsilon) - epsilon) / divisor if divisor > 0 else math.inf


def fixed_points(richer: float, poorer: float, epsilon: float, bias: ArrayLike) -> xr.DataArray:
    """Compute where a confirmatory learner's values settle, under ε-greedy choice, full feedback and small rates.

    Parameters
    ----------
    richer, poorer : float
        The two options' probabilities of a win.
    epsilon : float
        The probability of choosing the option with the lower value, from 0 to 0.5.
    bias : float or list of float
        `alpha_conf / alpha_disconf`.

    Returns
    -------
    xarray.DataArray
        Values by `belief` (true, false), `option` (richer, poorer) and `bias`. They are NaN where that belief cannot
        last.

    Examples
    --------
    >>> hb.normative.fixed_points(richer=0.6, poorer=0.4, epsilon=0.1, bias=3).to_pandas().round(2)
    option  richer  poorer
    belief
    true      0.78    0.22
    false     0.39    0.61
    """
    critical, biases = critical_bias(richer, poorer, epsilon), np.asarray(bias, dtype=float)
    if biases.ndim > 1 or not (np.isfinite(biases) & (biases > 0)).all():
        raise InputError(f"The bias is {bias!r}, but must be a number above 0, or a list of such.")
    # The favoured option's mean rate for good news, over that for bad news. The other option has the inverse.
    tilt = (biases * (1 - epsilon) + epsilon) / (1 - epsilon + biases * epsilon)

    def settled(chance: float, tilt: np.ndarray) -> np.ndarray:
        return tilt * chance / (tilt * chance + 1 - chance)

    # A disconfirmatory learner turns on whichever option it favours, so a true belief too has its limit.
    true = np.where(biases > 1 / critical, [settled(richer, tilt), settled(poorer, 1 / tilt)], np.nan)
    false = np.where(biases > critical, [settled(richer, 1 / tilt), settled(poorer, tilt)], np.nan)
    labels = {"belief": ["true", "false"], "option": ["richer", "poorer"], "bias": biases}
    return xr.DataArray([true, false], labels, list(labels)[: 2 + biases.ndim], name="value")
