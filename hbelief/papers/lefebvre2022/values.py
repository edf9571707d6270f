"""Why the bias pays: the course of the values."""

import pandas as pd
import xarray as xr

from hbelief._util.numerals import number
from hbelief.normative.trajectory import trajectories
from hbelief.papers.lefebvre2022 import figures
from hbelief.papers.lefebvre2022.claims import Above, Section
from hbelief.papers.lefebvre2022.common import CONFIRMATORY, Simulations
from hbelief.papers.parts import Statement, picture

_PAIR = (0.65, 0.35)
_THREE_LEARNERS = {"unbiased": (0.25, 0.25), "moderate bias": (0.35, 0.15), "extreme bias": (0.45, 0.05)}


def values_over_time(simulations: Simulations) -> Section:
    rates = xr.DataArray(list(_THREE_LEARNERS.values()), {"learner": list(_THREE_LEARNERS), "rate": list(CONFIRMATORY)})
    grid, runs = {name: rates.sel(rate=name) for name in CONFIRMATORY}, 10 * simulations.runs
    course = trajectories("confirmatory", grid, _PAIR, runs=runs, seed=simulations.seed)
    reward = simulations.sweep(grid=grid, probabilities=_PAIR, runs=runs)["reward_by_batch"]
    last, false_belief = course.isel(trial=-1), course["false_belief_by_batch"]
    (richer, poorer), spread = last["value"].to_numpy().T, last["value_sd"].to_numpy()[:, 0]
    earned, misled = reward.mean("batch").to_numpy(), false_belief.mean("batch").to_numpy()
    in_rewards = (
        f"A moderate bias earns {earned[1]:.3f} per trial, no bias {earned[0]:.3f}, and an extreme bias "
        f"{earned[2]:.3f}."
    )
    claims = [
        Statement(
            "The unbiased learner learns the richer option's true value, 0.65.",
            f"Its value ends at {richer[0]:.3f}, on average. We count anything within 0.02 as agreeing.",
            [abs(richer[0] - _PAIR[0]) < 0.02],
        ),
        Statement(
            "A moderate bias overvalues the richer option, at about 0.8, and undervalues the poorer.",
            f"The two values end at {richer[1]:.3f} and {poorer[1]:.3f}, on average. We count the first as agreeing "
            "if it is within 0.02 of 0.8.",
            [abs(richer[1] - 0.8) < 0.02, poorer[1] < _PAIR[1]],
        ),
        Statement(
            "A moderate bias earns more than either none or an extreme one.",
            in_rewards,
            [Above(reward[1] - reward[n]) for n in (0, 2)],
        ),
        Statement(
            "An extreme bias can lock in a false belief, which makes runs differ far more.",
            f"{misled[2]:.1%} of its runs end with one, against {misled[1]:.1%} under the moderate bias. The richer "
            f"option's value has a standard deviation of {spread[2]:.2f}, against {spread[1]:.2f}.",
            [Above(false_belief[2] - false_belief[1]), spread[2] > spread[1]],
        ),
    ]
    names = [f"{name}, {first}/{second}" for name, (first, second) in _THREE_LEARNERS.items()]
    columns = {
        "Final value of the richer option": [
            f"{mean:.3f} (SD {sd:.3f})" for mean, sd in zip(richer, spread, strict=True)
        ],
        "Reward per trial": [number(reward, 4) for reward in earned],
        "Runs that end with a false belief": [f"{share:.1%}" for share in misled],
    }
    return Section(
        "Values over time",
        f"The options pay with probabilities {_PAIR[0]} and {_PAIR[1]}, for 128 trials at temperature 0.1. A bias "
        "pushes their values apart, so that noise reverses fewer decisions. A learner has a false belief when it "
        "values the poorer option more.",
        claims,
        [
            picture(
                figures.courses(course, names, _PAIR[0]),
                "Three learners",
                f"The lines summarise {course.attrs['runs']:,} runs of each learner. The dashed line is the richer "
                "option's true value.",
                "Three panels follow the richer option over trials: its mean value, the standard deviation of that "
                f"value, and how often it is chosen. The value ends at {richer[0]:.2f} with no bias, {richer[1]:.2f} "
                f"with a moderate one and {richer[2]:.2f} with an extreme one.",
            )
        ],
        tables={"The three learners": pd.DataFrame(columns, pd.Index(names, name="Learner"))},
        findings={
            "By the size of the bias": f"Take two options that pay {_PAIR[0]:.0%} and {_PAIR[1]:.0%} of the time. "
            + in_rewards
        },
    )
