"""Outcomes that count by their place in a range: one that each pair of options learns, or the trial's own."""

import pytensor.tensor as pt

from hbelief._util.arrays import Tensor
from hbelief.learners.contract import Learner, Named
from hbelief.learners.library.parts import ALPHA, BETA_IN_OWN_UNITS, as_outcome, shift_of
from hbelief.learners.parameters import Parameter
from hbelief.learners.state import State
from hbelief.learners.symbols import named
from hbelief.learners.trial import Trial


def _towards(target: Tensor, state: Named, trial: Trial, parameters: Named) -> Named:
    error = target - state["value"]
    return {"value": state["value"] + trial.rate(parameters, "alpha", error) * error}


def _widened_range(state: Named, trial: Trial, parameters: Named) -> Named:
    def moved(end: Tensor, outwards: int) -> Tensor:
        beyond = trial.max(pt.switch(trial.shown, outwards * (trial.raw_outcome - end), 0.0))
        return end + outwards * parameters["alpha_range"] * pt.maximum(beyond, 0.0)

    return {"ceiling": moved(state["ceiling"], 1), "floor": moved(state["floor"], -1)}


def _place_in_range(state: Named, trial: Trial, parameters: Named) -> Tensor:
    ends = _widened_range(state, trial, parameters)
    return named("place_in_range", (trial.raw_outcome - ends["floor"]) / (1 + ends["ceiling"] - ends["floor"]))


def _adapt(state: Named, trial: Trial, parameters: Named) -> Named:
    target = _place_in_range(state, trial, parameters)
    return {**_towards(target, state, trial, parameters), **_widened_range(state, trial, parameters)}


def _partly_relative(state: Named, trial: Trial, parameters: Named) -> Tensor:
    lowest, highest = (end(trial.outcome, among=trial.shown) for end in (trial.min, trial.max))
    differ = highest > lowest
    above, spread = (pt.switch(differ, upper - lowest, 1.0) for upper in (trial.outcome, highest))
    relative = named("relative_outcome", pt.switch(differ, above / spread, 1 / trial.sum(1.0)))
    return trial.outcome + parameters["relative_weight"] * (relative - trial.outcome)


RANGE = Learner(
    "range",
    [ALPHA, Parameter("alpha_range", "unit"), BETA_IN_OWN_UNITS],
    start=lambda initial_value, _: (
        {"value": shift_of(initial_value)} | dict.fromkeys(("ceiling", "floor"), State(0.0, shared=True, by="pair"))
    ),
    learn=_adapt,
    coded_outcome=lambda *given: as_outcome(_place_in_range(*given)),
    rates=["alpha"],
    description="A delta rule on outcomes that are scaled to the range which each pair of options has shown.",
    source="Bavard, Rustichini and Palminteri (2021)",
)
RELATIVE = Learner(
    "relative",
    [ALPHA, Parameter("relative_weight", "unit"), BETA_IN_OWN_UNITS],
    start=lambda initial_value, _: {"value": 0.5 + shift_of(initial_value)},
    learn=lambda *given: _towards(_partly_relative(*given), *given),
    coded_outcome=_partly_relative,
    learns_on_misses=True,
    rates=["alpha"],
    description="A delta rule on outcomes that count partly by their place among those of the same trial.",
    source="Hayes, Yax and Palminteri (2024)",
)
LEARNERS = [RANGE, RELATIVE]
