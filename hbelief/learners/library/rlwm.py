"""Slow learning beside a working memory that is fast, small and forgetful.

A state cannot start at 1 / K before K is known, so both tables hold their distance from that chance level.
"""

from dataclasses import replace

import pytensor.tensor as pt

from hbelief._util.arrays import Tensor
from hbelief.learners.add_ons.uncertainty import LAPSE
from hbelief.learners.contract import Learner, Named
from hbelief.learners.library.parts import ALPHA, shift_of, variant
from hbelief.learners.parameters import Parameter
from hbelief.learners.rules import Lapse, Mixture, Rule, Softmax
from hbelief.learners.state import State
from hbelief.learners.trial import Trial

_BETA = 25.0
_SLOW, _MEMORY = "value_above_chance", "memory_above_chance"


def _start(initial_value: Tensor, parameters: Named) -> Named:
    return {
        _SLOW: State(shift_of(initial_value), by="stimulus", lasts="block"),
        _MEMORY: State(0.0, by="stimulus", lasts="block"),
        "_previous": State(0.0, lasts="block"),
    }


def _choice(state: Named, trial: Trial, parameters: Named) -> Rule:
    by_memory, by_value = (
        Softmax(_BETA * (state[table] + parameters["stick"] * state["_previous"])) for table in (_MEMORY, _SLOW)
    )
    weight = parameters["rho"] * pt.minimum(1.0, parameters["capacity"] / trial["set_size"])
    return Lapse(Mixture(weight, by_memory, by_value), parameters["lapse"])


def _learn(state: Named, trial: Trial, parameters: Named) -> Named:
    won = trial.outcome > 0.5
    error = pt.switch(won, 1.0, parameters["r0"]) - 1 / trial.sum(1.0) - state[_SLOW]
    rate = trial.rate(parameters, "alpha", error) * pt.switch(won, 1.0, parameters["bias_rl"])
    return {_SLOW: state[_SLOW] + rate * error}


def _remember(state: Named, trial: Trial, parameters: Named) -> Named:
    def memory(held: Tensor, is_on_show: Tensor) -> Tensor:
        faded, chance = (1 - parameters["forget"]) * held, 1 / trial.sum(1.0)
        stored = pt.switch(trial.outcome > 0.5, 1 - chance, faded - parameters["bias_wm"] * (faded + chance))
        return pt.switch(is_on_show & trial.shown, stored, faded)

    return {_MEMORY: memory, "_previous": trial.chosen}


_GENERAL = Learner(
    "rlwm-general",
    [
        replace(ALPHA, mu_prior="Normal(-2.5, 1.5)"),
        Parameter("rho", "unit", mu_prior="Normal(1.5, 1.5)"),
        Parameter("capacity", (1, 6), sigma_prior="HalfNormal(1)"),
        Parameter("forget", "unit", mu_prior="Normal(-1.5, 1.5)"),
        Parameter("stick", (-1, 1), mu_prior="Normal(0, 0.2)", sigma_prior="HalfNormal(0.1)"),
        *LAPSE.parameters,
        *(Parameter(name, "unit") for name in ("bias_wm", "bias_rl", "r0")),
    ],
    start=_start,
    choice=_choice,
    learn=_learn,
    after_trial=_remember,
    source="Collins and Frank (2012), as Collins (2026) fits it",
)
_VARIANTS: dict[str, tuple[str, dict[str, float | str]]] = {
    "rlwm": ("both learn as much from losses as from wins", {"bias_wm": 1, "bias_rl": 1, "r0": 0}),
    "rlwm-classic": ("losses teach nothing", {"bias_wm": 0, "bias_rl": 0, "r0": 0}),
    "rlwm-wm-bias": ("losses teach only memory", {"bias_rl": 0, "r0": 0}),
    "rlwm-shared-bias": ("both neglect losses alike", {"bias_rl": "bias_wm", "r0": 0}),
    "rlwm-habit": ("the delta rule is a habit that grows with any choice", {"bias_rl": "bias_wm", "r0": 1}),
    "rlwm-free-r0": ("the delta rule has a fitted worth for a loss", {"bias_wm": 1, "bias_rl": 1}),
}
LEARNERS = [
    variant(
        # The others already have a rate of their own for losses.
        replace(_GENERAL, rates=["alpha"] * (held.get("bias_rl") == 1)),
        name,
        f"Working memory beside a delta rule, where {how}.",
        **held,
    )
    for name, (how, held) in _VARIANTS.items()
]
