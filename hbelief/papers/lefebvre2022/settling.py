"""The fixed points, drawn over simulations that test them."""

import numpy as np

from hbelief.normative.grid import GridLike
from hbelief.normative.theory import critical_bias, fixed_points
from hbelief.normative.trajectory import trajectories
from hbelief.papers.lefebvre2022 import figures
from hbelief.papers.lefebvre2022.claims import Section
from hbelief.papers.lefebvre2022.common import Simulations
from hbelief.papers.parts import Statement, picture

_GREEDY = (0.6, 0.4, 0.1)
_BIASES = np.arange(1, 4.01, 0.25)
_SMALL_RATE, _SETTLING_TRIALS = 0.001, 12_000
_STARTS = {"From a false belief": (0.2, 0.8), "From 0.5": (0.5, 0.5)}
_NEAR_CRITICAL, _TOLERANCE = 1.25, 0.01


def settled_values(simulations: Simulations) -> Section:
    richer, poorer, epsilon = _GREEDY
    critical, theory = critical_bias(*_GREEDY), fixed_points(*_GREEDY, _BIASES).to_numpy()
    grid: GridLike = {"alpha_conf": _BIASES * _SMALL_RATE, "alpha_disconf": _SMALL_RATE, "epsilon": epsilon}
    courses = {
        title: trajectories(
            "confirmatory",
            grid,
            (richer, poorer),
            trials=_SETTLING_TRIALS,
            initial_value=start,
            runs=simulations.runs // 2,
            seed=simulations.seed,
        )
        for title, start in _STARTS.items()
    }
    ends = {
        title: course.isel(trial=slice(-_SETTLING_TRIALS // 6, None)).mean("trial") for title, course in courses.items()
    }
    misled, neutral = ends.values()
    below, above = critical / _NEAR_CRITICAL > _BIASES, critical * _NEAR_CRITICAL < _BIASES
    true_gap, false_gap = np.abs(theory - misled["value"].to_numpy().T).max(axis=1)
    stuck = neutral["false_belief_by_batch"].mean("batch").to_numpy()
    claims = [
        Statement(
            "Below a critical bias, values move to the true-belief fixed points, even from a false belief.",
            f"The critical bias is {critical:.2f}. Below it, the simulated values lie within "
            f"{true_gap[below].max():.4f} of the theory's.",
            [true_gap[below].max() < _TOLERANCE],
        ),
        Statement(
            "Above the critical bias, a false belief stays at its own fixed points.",
            f"The simulated values lie within {false_gap[above].max():.4f} of the theory's.",
            [false_gap[above].max() < _TOLERANCE],
        ),
        Statement(
            "From values of 0.5, a low bias always reaches the true belief, and a high one sometimes the false.",
            f"Over the low biases, {stuck[below].mean():.1%} of runs end with the false belief, and "
            f"{stuck[-1]:.1%} do so at a bias of {_BIASES[-1]:g}.",
            [stuck[below].max() == 0, 0 < stuck[-1] < 1],
        ),
    ]
    lines = fixed_points(*_GREEDY, np.linspace(_BIASES[0], _BIASES[-1], 300))
    caption = (
        "Lines are the theory: solid for the true belief, and dashed for the false one, which exists only to the right "
        "of the critical bias (grey). Dots are simulated means over the last sixth of the trials, with their standard "
        "deviations over runs."
    )
    return Section(
        "Fixed points",
        "An ε-greedy learner takes the option with the higher value, except on a share ε of trials. Its fixed points, "
        "the values at which the expected update is 0, have a closed form. They depend on the bias b, which is the "
        "confirming rate divided by the disconfirming one, and on which option the learner believes to be better. We "
        f"count a simulated value within {_TOLERANCE} of the theory's as agreeing. Biases within a factor of "
        f"{_NEAR_CRITICAL} of the critical one are drawn but not judged: there, chance alone carries runs from one "
        "belief to the other.",
        claims,
        [
            picture(
                figures.settled(ends, list(_BIASES), lines, critical),
                "Theory over simulation",
                caption,
                "The two options' final values against the bias, from a false belief and from values of 0.5. The "
                f"theory's lines for the false belief begin at the critical bias, {critical:.2f}.",
            )
        ],
        [
            f"the win probabilities are {richer} and {poorer}, ε is {epsilon}, the disconfirming rate is "
            f"{_SMALL_RATE}, and a run has {_SETTLING_TRIALS:,} trials."
        ],
    )
