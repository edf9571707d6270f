"""The definition of the likelihood: a `pytensor.scan` of the learner's step over time, all lanes at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.graph.replace import vectorize_graph

from hbelief.arrays import Tensor
from hbelief.learners.step import Step
from hbelief.logs.lanes import UNSHOWN_OUTCOME, Lanes, padded


class Padded(NamedTuple):
    """Lanes padded to the longest with missed trials, as arrays or as tensors."""

    chosen: Tensor  # (time, option, lane)
    offered: Tensor
    shown: Tensor
    outcome: Tensor
    forced: Tensor  # (time, lane)
    scored: Tensor
    subject: Tensor  # (lane,)
    scale: Tensor  # the initial value and the zero


def pad(lanes: Lanes) -> Padded:
    by_lane = partial(padded, time=lanes.trial_step, lane=lanes.trial_lane)
    return Padded(
        chosen=by_lane(lanes.chosen, fill=False),
        offered=by_lane(lanes.offered, fill=True),
        shown=by_lane(lanes.shown, fill=False),
        outcome=by_lane(lanes.outcome, fill=UNSHOWN_OUTCOME),
        forced=by_lane(lanes.forced, fill=False),
        scored=by_lane(lanes.scored, fill=False),
        subject=lanes.subject,
        scale=np.array([lanes.initial_value, lanes.zero]),
    )


@dataclass(frozen=True, eq=False)
class LaneStep:
    """A step widened from one option to (option, lane) tables. `parameters` are (lane,)."""

    step: Step
    parameters: Sequence[Tensor]
    zero: Tensor

    def start(self, initial_value: Tensor, like: Tensor) -> list[Tensor]:
        return self._widen(self.step.start, {self.step.initial_value: initial_value}, like)

    def log_probabilities(self, state: Sequence[Tensor], offered: Tensor) -> Tensor:
        """The choice rule: a softmax over the options on offer, and any lapse. Options are the last axis but one."""
        (logit,) = self._widen([self.step.logit], dict(zip(self.step.state, state, strict=True)), offered)
        by_softmax = pt.special.log_softmax(pt.switch(offered, logit, -np.inf), axis=-2)
        if self.step.lapse is None:
            return by_softmax
        (lapse,) = self._widen(self.step.rule, {}, offered)
        mixed = (1 - lapse) * pt.exp(by_softmax) + lapse / offered.sum(axis=-2, keepdims=True)
        return pt.switch(offered, pt.log(pt.switch(offered, mixed, 1.0)), -np.inf)

    def advance(self, state: Sequence[Tensor], seen: Sequence[Tensor], played: Tensor) -> list[Tensor]:
        """`seen` holds the fields of a `Trial`, but for `zero`."""
        scalars = [*self.step.state, *self.step.trial, self.step.played]
        inputs = dict(zip(scalars, [*state, *seen, self.zero, played], strict=True))
        return self._widen(self.step.next_state, inputs, state[0])

    def scan(
        self, one_trial: Callable[..., list[Tensor]], sequences: list[Tensor], start: list[Tensor], n_traced: int = 0
    ) -> list[Tensor]:
        """`one_trial(lane_step, now, state)` gives `n_traced` values to collect, then the next state."""
        n_now, n_state = len(sequences), len(start)

        # PyMC's random variables must enter a scan as arguments, never through a closure.
        def inner(*inputs: Tensor) -> list[Tensor]:
            *parameters, zero = inputs[n_now + n_state :]
            return one_trial(LaneStep(self.step, parameters, zero), inputs[:n_now], inputs[n_now : n_now + n_state])

        outputs = pytensor.scan(
            inner, sequences, [None] * n_traced + start, [*self.parameters, self.zero], return_updates=False
        )
        return outputs if isinstance(outputs, list) else [outputs]

    def _widen(self, outputs: list[Tensor], inputs: dict[Tensor, Tensor], like: Tensor) -> list[Tensor]:
        inputs = inputs | dict(zip(self.step.parameters, self.parameters, strict=True))
        return [pt.second(like, each) for each in vectorize_graph(outputs, inputs)]


class Scanned(NamedTuple):
    log_probability: Tensor  # (time, lane), 0 where not scored
    probabilities: Tensor  # (time, option, lane)
    states: list[Tensor]  # each (time, option, lane), before the trial's outcome


def scan_lanes(step: Step, values: Tensor, trials: Padded) -> Scanned:
    """Run the learner over every lane. `values` is (parameter, subject)."""
    parameters = [values[number][trials.subject] for number in range(len(step.parameters))]
    lane_step = LaneStep(step, parameters, zero=trials.scale[1])
    start = lane_step.start(trials.scale[0], trials.outcome[0])
    after = lane_step.scan(
        lambda inner, now, state: inner.advance(state, now[1:], played=now[0]),
        [trials.chosen.any(axis=1), trials.outcome, trials.shown, trials.chosen, trials.offered, trials.forced],
        start,
    )
    states = [pt.concatenate([first[None], rest[:-1]]) for first, rest in zip(start, after, strict=True)]
    log_probabilities = lane_step.log_probabilities(states, trials.offered)
    counts = trials.chosen & trials.scored[:, None, :]
    return Scanned(pt.switch(counts, log_probabilities, 0.0).sum(axis=1), pt.exp(log_probabilities), states)


def scan_log_likelihood(step: Step, values: Tensor, trials: Padded) -> Tensor:
    """Each subject's log-likelihood."""
    by_lane = scan_lanes(step, values, trials).log_probability.sum(axis=0)
    return pt.zeros(values.shape[1:])[trials.subject].inc(by_lane)
