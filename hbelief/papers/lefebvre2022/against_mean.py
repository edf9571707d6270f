"""The confirmatory learner against the one with rate 1/t."""

import pandas as pd
import xarray as xr

from hbelief._util.numerals import number
from hbelief.normative.batches import mean_and_error
from hbelief.papers.lefebvre2022 import figures
from hbelief.papers.lefebvre2022.claims import Above, Section
from hbelief.papers.lefebvre2022.common import (
    ON_ONE_SIDE,
    TEMPERATURES,
    Simulations,
    best,
    more_or_less,
    rates_of,
)
from hbelief.papers.parts import Statement, picture

_PAPERS_GAINS = {0.1: 0.016, 0.2: 0.046, 0.3: 0.055}


def running_mean(simulations: Simulations, reward: xr.DataArray) -> Section:
    trials = int(reward["trials"].max())
    stable = reward.sel(environment="stable", trials=trials)
    decaying = simulations.reward("1/t", {"temperature": TEMPERATURES}, trials=trials)
    claims, rows = [], {}
    for temperature in TEMPERATURES:
        landscape, rival = stable.sel(temperature=temperature), decaying.sel(temperature=temperature)
        biased = best(landscape, 1)
        lead = (biased.by_batch - rival) / rival.mean()
        gain, error = map(float, mean_and_error(lead))
        ours = (
            f"At its best rates, {rates_of(biased)}, the confirmatory learner earns {more_or_less(gain, digits=2)} "
            f"than the 1/t learner (standard error {number(100 * error, 3)}%)."
        )
        if temperature:
            paper = _PAPERS_GAINS[temperature]
            claim = (
                f"At temperature {temperature}, the confirmatory learner earns {paper:.1%} more than the 1/t learner."
            )
            checks: list[Above | bool] = [Above(lead, ON_ONE_SIDE), abs(gain - paper) < 0.0005 + 3 * error]
        else:
            claim = "Without noise the 1/t learner is ahead, by something on the order of 0.2%."
            checks = [Above(-lead), 0.001 < -gain < 0.004]
        claims.append(Statement(claim, ours, checks))
        slow = landscape.sel(alpha_conf=0.05, alpha_disconf=0.05)
        rows[temperature] = {"confirmatory": biased.mean, "1/t": float(rival.mean()), "fixed 0.05": float(slow.mean())}
    table = pd.DataFrame(rows).T.rename_axis("Temperature")
    return Section(
        "Against the 1/t learner",
        "A rate of 1/t makes each value the mean of the outcomes so far, which is the best estimate in a stable "
        f"environment. These runs have {trials:,} trials. We say that a gain agrees with the paper's if the two differ "
        "by less than the paper's rounding plus three standard errors. We take “on the order of” to mean within a "
        "factor of 2.",
        claims,
        [
            picture(
                figures.by_noise(table),
                "Reward by decision noise",
                "The confirmatory learner has its best rates at each temperature. “Fixed 0.05” is an unbiased learner "
                "with that rate.",
                "The mean reward of three learners against the temperature. The table below has the same numbers.",
            )
        ],
        tables={"Mean reward per trial": table.map(lambda value: number(value, 4)).rename(index="{:g}".format)},
    )
