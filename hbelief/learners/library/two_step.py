"""Planning beside habit in the two-step task of Daw et al. (2011).

A row has the first `choice`, the state reached (`state2`), `choice2` and `reward`. Options and states are called 1 and
2, and option k usually leads to state k.
"""

from dataclasses import replace
from functools import partial

import pytensor.tensor as pt

from hbelief._util.arrays import Tensor
from hbelief.learners.add_ons.add_on import finally_updating, with_bonus, with_states
from hbelief.learners.contract import Learner, Named
from hbelief.learners.library.parts import ALPHA, no_reward, variant
from hbelief.learners.parameters import BETA, Parameter
from hbelief.learners.rules import Rule, Softmax
from hbelief.learners.state import State, States
from hbelief.learners.step import TRIAL
from hbelief.learners.symbols import named
from hbelief.learners.trial import Trial

_COMMON = 0.7


def _start(initial_value: Tensor, parameters: Named) -> Named:
    first = no_reward(initial_value)
    return {"first_value": first, "second_value": State(first, by="state2")}


def _first_choice(state: States, trial: Trial, parameters: Named) -> Rule:
    best_1, best_2 = (trial.max(state.at("second_value", key)) for key in (1, 2))
    usual = named("usual_transition", 0.5 + (_COMMON - 0.5) * pt.sign(state.get("_common_minus_rare", 1.0)))
    reaches_1, weight = named("reaches_first", pt.switch(trial.is_option(1), usual, 1 - usual)), parameters["w"]
    planned = named("planned", reaches_1 * best_1 + (1 - reaches_1) * best_2)
    return Softmax(parameters["beta"] * (weight * planned + (1 - weight) * state["first_value"]))


def _second_choice(beta: str, state: Named, trial: Trial, parameters: Named) -> Rule:
    return Softmax(parameters[beta] * state["second_value"])


def _learn(second_rate: str, from_new_value: bool, state: Named, trial: Trial, parameters: Named) -> Named:
    def step(rate: str, error: Tensor) -> Tensor:
        return trial.rate(parameters, rate, error) * error

    second = trial.stage("choice2")
    reached = second.of_chosen(state["second_value"])
    error = named("error", pt.switch(trial.feedback, trial.chosen_outcome - reached, 0.0))
    passed_back = error - step(second_rate, error) if from_new_value else error
    first_step = step("alpha", reached - trial.of_chosen(state["first_value"]))
    first_step += parameters["eligibility"] * step("alpha", passed_back)
    return {
        "first_value": state["first_value"] + trial.chosen * first_step,
        "second_value": state["second_value"] + second.chosen * step(second_rate, error),
    }


def _count_transitions(state: Named, trial: Trial, parameters: Named) -> Named:
    return {"_common_minus_rare": state["_common_minus_rare"] + 2 * trial.of_chosen(trial.named_in("state2")) - 1}


def _sticking(learner: Learner, weight: str, name: str, start: State, last: Tensor, pull: Tensor) -> Learner:
    """Unlike an add-on's, this bonus is multiplied by beta. It is `weight` times `pull` times the state `name`."""
    tracking = finally_updating(with_states(learner, lambda *_: {name: start}), lambda *_: {name: last})
    return replace(
        with_bonus(tracking, lambda state, _, parameters: parameters["beta"] * parameters[weight] * pull * state[name]),
        parameters=[*learner.parameters, Parameter(weight, "real", False, "Normal(0.15, 1.42)", *_STICKINESS_PRIORS)],
    )


_STICKINESS_PRIORS = "Normal(0, 0.7)", "HalfNormal(0.3)", "Normal(0, 0.5)"
_HYBRID = Learner(
    "two-step",
    [ALPHA, Parameter("eligibility", "unit"), Parameter("w", "unit"), BETA],
    start=_start,
    choice=_first_choice,
    stages={"choice2": partial(_second_choice, "beta")},
    after_trial=partial(_learn, "alpha", False),
    rates=["alpha"],
    most_options=2,
    description="A weight w on planning, the rest on what each first choice has paid, and a pull to repeat it.",
    source="Daw et al. (2011), as Kool, Cushman and Gershman (2016) fit it",
)
_COUNTING = finally_updating(
    with_states(_HYBRID, lambda *_: {"_common_minus_rare": State(0.0, shared=True)}), _count_transitions
)
# The states have the names of those of `+sticky` and `+side`, so that no learner has the same pull twice.
TWO_STEP = replace(
    _sticking(_COUNTING, "stick_stimulus", "chosen_last", State(0.0), TRIAL.chosen, 1.0),
)
TWO_STEP_SIDE = replace(
    _sticking(
        TWO_STEP, "stick_side", "_last_side", State(0.0, shared=True), 2 * TRIAL.of_chosen(TRIAL.first) - 1,
        TRIAL.first,
    ),
    name="two-step-side",
    description=TWO_STEP.described_with("also with a pull to repeat the side"),
)  # fmt: skip
TWO_STEP_STAGES = replace(
    _HYBRID,
    name="two-step-stages",
    parameters=[*_HYBRID.parameters, replace(ALPHA, name="alpha_second"), replace(BETA, name="beta_second")],
    stages={"choice2": partial(_second_choice, "beta_second")},
    after_trial=partial(_learn, "alpha_second", True),
    rates=["alpha", "alpha_second"],
    description="A weight w on planning, with a rate and an inverse temperature for each stage.",
    source="Daw et al. (2011), as hBayesDM fits it",
)
TWO_STEP_SIMPLE = variant(
    replace(
        _HYBRID,
        after_trial=partial(_learn, "alpha", True),
        source=TWO_STEP_STAGES.source,
    ),
    "two-step-simple",
    "A weight w on planning, with one rate, one inverse temperature and full eligibility.",
    eligibility=1,
)
LEARNERS = [TWO_STEP, TWO_STEP_SIDE, TWO_STEP_STAGES, TWO_STEP_SIMPLE]
