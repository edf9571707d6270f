"""Let a learner play: the same step as the likelihood's, with choices drawn instead of read."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pytensor
import pytensor.tensor as pt

from hbelief.arrays import Flags, Floats, Integers, Tensor
from hbelief.engine.scan import LaneStep
from hbelief.learners.contract import Learner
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


def simulate(learner: Learner, values: Floats, schedule: Schedule, noise: Floats) -> Integers:
    """The option chosen at each (time, lane), for (parameter, lane) values on the scale that the learner sees.

    `noise` holds standard Gumbel draws, in the shape of the payoffs.
    """
    return _compile(step_of(learner))(values, noise, *schedule)


def _one_trial(lane_step: LaneStep, now: Sequence[Tensor], state: Sequence[Tensor]) -> list[Tensor]:
    noise, payoffs, offered, forced_choice, shows_forgone = now
    forced = pt.neq(forced_choice, NO_OPTION)
    # The largest log-probability plus Gumbel noise is a draw from the choice rule.
    drawn = pt.argmax(lane_step.log_probabilities(state, offered) + noise, axis=0)
    choice = pt.switch(forced, forced_choice, drawn)
    chosen = pt.eq(pt.arange(payoffs.shape[0])[:, None], choice)
    seen = [payoffs, chosen | (offered & shows_forgone), chosen, offered, forced]
    return [choice, *lane_step.advance(state, seen, played=pt.as_tensor(np.array(True)))]


@lru_cache(maxsize=64)
def _compile(step: Step) -> Callable[..., Integers]:
    values, noise, payoffs, offered = pt.dmatrix(), pt.dtensor3(), pt.dtensor3(), pt.tensor3(dtype="bool")
    forced_choice, shows_forgone = pt.lmatrix(), pt.matrix(dtype="bool")
    initial_value, zero = pt.dscalar(), pt.dscalar()
    lane_step = LaneStep(step, [values[number] for number in range(len(step.parameters))], zero)
    sequences = [noise, payoffs, offered, forced_choice, shows_forgone]
    choices = lane_step.scan(_one_trial, sequences, lane_step.start(initial_value, payoffs[0]), n_traced=1)[0]
    inputs = [values, *sequences, initial_value, zero]
    # Each step is a few NumPy calls over all lanes. Compiling would take far longer than any run.
    return pytensor.function(inputs, choices, pytensor.Mode("py", "fast_compile"), on_unused_input="ignore")
