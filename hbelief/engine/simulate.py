"""Let a learner play: the same step as the likelihood's, with choices drawn instead of read."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pytensor
import pytensor.tensor as pt

from hbelief.arrays import Flags, Floats, Integers, Tensor, Values
from hbelief.engine.scan import LaneStep
from hbelief.learners.contract import Learner
from hbelief.learners.slips import refuse_unshown_outcomes
from hbelief.learners.step import Step, step_of
from hbelief.logs.lanes import NO_OPTION


class Schedule(NamedTuple):
    """What awaits a learner in each lane, with outcomes from 0 to 1."""

    payoffs: Floats  # (time, option, lane)
    offered: Flags  # (time, option, lane)
    forced_choice: Integers  # (time, lane); NO_OPTION where the learner chooses
    shows_forgone: Flags  # (time, lane)
    initial_value: float = 0.5
    zero: float = 0.0
    missed: Flags | None = None  # (time, lane); no choice is made, and nothing is learned
    hides_outcome: Flags | None = None  # (time, lane); the chosen option's outcome is not shown


def simulate(learner: Learner, values: Floats, schedule: Schedule, noise: Floats) -> Integers:
    """The option chosen at each (time, lane), for (parameter, lane) values on the scale that the learner sees.

    `noise` holds standard Gumbel draws, in the shape of the payoffs. A missed trial's choice is NO_OPTION.
    """
    never = np.zeros_like(schedule.shows_forgone)
    schedule = Schedule._make(never if part is None else part for part in schedule)
    choices = _compile(step_of(learner))(values, noise, *schedule)
    chosen, offered = np.arange(noise.shape[1])[:, None] == choices[:, None], schedule.offered
    shown = outcomes_shown(
        chosen, offered, schedule.shows_forgone[:, None], np.asarray(schedule.hides_outcome)[:, None]
    )
    refuse_unshown_outcomes(learner, chosen, offered, ~shown & (choices != NO_OPTION)[:, None])
    return choices


def outcomes_shown(chosen: Values, offered: Values, shows_forgone: Values, hides_outcome: Values) -> Values:
    """Which options' outcomes a trial shows."""
    return (chosen & ~hides_outcome) | (offered & ~chosen & shows_forgone)


def _one_trial(lane_step: LaneStep, now: Sequence[Tensor], state: Sequence[Tensor]) -> list[Tensor]:
    noise, payoffs, offered, forced_choice, shows_forgone, missed, hides_outcome = now
    forced = pt.neq(forced_choice, NO_OPTION)
    # The largest log-probability plus Gumbel noise is a draw from the choice rule.
    drawn = pt.argmax(lane_step.log_probabilities(state, offered) + noise, axis=0)
    choice = pt.switch(missed, NO_OPTION, pt.switch(forced, forced_choice, drawn))
    chosen = pt.eq(pt.arange(payoffs.shape[0])[:, None], choice)
    seen = [payoffs, outcomes_shown(chosen, offered, shows_forgone, hides_outcome), chosen, offered, forced]
    return [choice, *lane_step.advance(state, seen, played=~missed)]


@lru_cache(maxsize=64)
def _compile(step: Step) -> Callable[..., Integers]:
    values, noise, payoffs, offered = pt.dmatrix(), pt.dtensor3(), pt.dtensor3(), pt.tensor3(dtype="bool")
    forced_choice = pt.lmatrix()
    shows_forgone, missed, hides_outcome = (pt.matrix(dtype="bool") for _ in range(3))
    initial_value, zero = pt.dscalar(), pt.dscalar()
    lane_step = LaneStep(step, [values[number] for number in range(len(step.parameters))], zero)
    sequences = [noise, payoffs, offered, forced_choice, shows_forgone]
    start = lane_step.start(initial_value, payoffs[0])
    choices = lane_step.scan(_one_trial, [*sequences, missed, hides_outcome], start, n_traced=1)[0]
    inputs = [values, *sequences, initial_value, zero, missed, hides_outcome]
    # Each step is a few NumPy calls over all lanes. Compiling would take far longer than any run.
    with pytensor.config.change_flags(cxx=""):
        return pytensor.function(inputs, choices, pytensor.Mode("py", "fast_compile"), on_unused_input="ignore")
