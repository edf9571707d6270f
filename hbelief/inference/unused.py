"""Which of a subject's parameters their trials never use. The estimate of such a parameter is only its prior."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags, Floats
from hbelief.engine.likelihood import Likelihood
from hbelief.learners.contrast import Contrast

_OTHER_LINKS = np.array([-2.0, -0.6, 0.7, 1.9])


def unused_at(likelihood: Likelihood, estimates: Floats) -> Flags:
    """(parameter, subject): whether it could be anything, beside their other estimates, and change no choice's odds.

    The other estimates matter: someone who always won uses no rate for bad news, unless they expected more than a win.
    """
    unused, fitted = np.zeros(estimates.shape, dtype=bool), likelihood.value(estimates[None])
    for place, parameter in enumerate(likelihood.learner.parameters):
        moved = estimates[None].repeat(len(_OTHER_LINKS), axis=0)
        moved[:, place] = parameter.natural(_OTHER_LINKS)[:, None]
        unused[place] = np.isclose(likelihood.value(moved), fitted, rtol=0, atol=1e-9).all(axis=0)
    return unused


def with_contrasts(unused: pd.DataFrame, contrasts: Sequence[Contrast]) -> pd.DataFrame:
    """From a column of flags for each parameter. A contrast rests on a prior if either of its rates does."""
    return unused.assign(**{pair.name: unused[pair.first] | unused[pair.second] for pair in contrasts})
