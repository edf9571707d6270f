"""A learner's likelihood on a log, on either engine."""

from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np
import pytensor.tensor as pt

from hbelief._util.arrays import Floats, Integers, Tensor
from hbelief._util.errors import InputError
from hbelief.engine.binding import Trials, bind
from hbelief.engine.kernel import KernelRunner
from hbelief.engine.lowering import unsupported
from hbelief.engine.program import Program, tracing_first_only
from hbelief.engine.runner import Engine, Runner
from hbelief.engine.scan import ScanRunner
from hbelief.engine.unshown import refuse_unshown_outcomes
from hbelief.learners.contract import Learner
from hbelief.logs.lanes import Lanes
from hbelief.logs.times import time_name


class Trace(NamedTuple):
    """What the learner held and expected on each trial, before its outcome."""

    log_probability: Floats  # (point, trial), with any time's density, and 0 where not scored
    probabilities: Floats  # (point, trial, option)
    later_choices: dict[str, Floats]
    """By column, the (point, trial) probability of the choice that was made."""
    states: dict[str, Floats]
    """(point, trial, option), or (point, trial) for one that is shared."""
    coded_outcome: Floats | None
    """(point, trial, option), where the learner does not take outcomes as they are shown."""
    of_rule: dict[str, Floats]
    """A timed rule's latents, such as the drift, in the shapes of states."""


@lru_cache(maxsize=256)
def obstacles(program: Program) -> list[str]:
    """The operations that keep a program off the fast path."""
    return unsupported(program.expressions)


def runner_of(program: Program, trials: Trials, engine: Engine = "kernel") -> Runner:
    """On the engine asked for. A program that cannot be lowered runs as the scan."""
    if engine not in ("kernel", "scan"):
        raise InputError(f"There is no engine {engine!r}. Use 'kernel' or 'scan'.")
    return (KernelRunner if engine == "kernel" and not obstacles(program) else ScanRunner)(program, trials)


class Likelihood:
    """Methods take `points` of shape (point, parameter, subject), on the scale that the learner sees."""

    def __init__(self, learner: Learner, lanes: Lanes, engine: Engine = "kernel", by_lane: bool = False) -> None:
        """`by_lane` puts the log's lanes in the place of subjects. Those that share a state take the first's values."""
        self.learner, self.lanes, self.binding = learner, lanes, bind(learner, lanes)
        unshown = ~self.binding["shown"] & self.binding["played"][:, None]
        refuse_unshown_outcomes(learner, lanes.chosen, lanes.offered, unshown)
        program = self.binding.scoring
        self.runner = runner_of(program, self.binding.trials(program, by_lane), engine)
        self._shape = len(learner.parameters), len(lanes.length) if by_lane else lanes.n_subjects

    @property
    def engine(self) -> Engine:
        return self.runner.engine

    @property
    def stages(self) -> list[str]:
        """The columns of the choices that it scores."""
        return [stage.column for stage in self.binding.step.stages]

    @property
    def responses(self) -> list[str]:
        """All that it scores, times too. Only likelihoods of the same responses can be compared."""
        return [*self.stages, *map(time_name, self.binding.step.timed_columns)]

    @property
    def n_choices(self) -> Integers:
        """Scored choices of each subject, at every stage."""
        scored = self.lanes.trial_subject[self.binding["scored"]]
        return np.bincount(scored, minlength=self.lanes.n_subjects) * len(self.stages)

    def value(self, points: Floats) -> Floats:
        """Log-likelihoods, (point, subject)."""
        return self.runner.totals(self._checked(points))[:, 0]

    def value_and_gradient(self, points: Floats) -> tuple[Floats, Floats]:
        totals = self.runner.totals(self._checked(points), gradient=True)
        return totals[:, 0], totals[:, 1:]

    def trace(self, points: Floats) -> Trace:
        step = self.binding.step
        traces = map(self.binding.arrangement.restored, self.runner.trace(self._checked(points)))
        log_probability, probabilities = next(traces), next(traces)
        later = {stage.column: next(traces) for stage in step.stages[1:]}
        states = {name: next(traces) for name in step.states}
        timed = step.stages[0].timed
        of_rule = {name: next(traces) for name in (timed.latents if timed else ())}
        return Trace(log_probability, probabilities, later, states, next(traces, None), of_rule)

    def log_probabilities(self, points: Floats) -> Floats:
        """As in `trace`."""
        return self.binding.arrangement.restored(self._by_trial.trace(self._checked(points), 1)[0])

    @cached_property
    def _by_trial(self) -> Runner:
        """A timed rule's probabilities may take a quadrature, which is worth another kernel to leave out."""
        if not self.binding.step.scores_times:
            return self.runner
        return runner_of(tracing_first_only(self.runner.program), self.runner.trials, self.engine)

    def tensor(self, values: Tensor) -> Tensor:
        """Each subject's log-likelihood as a differentiable expression of (parameter, subject) values."""
        return self.runner.tensor(pt.specify_shape(values, self._shape))

    def take(self, subjects: Integers) -> Self:
        return type(self)(self.learner, self.lanes.take(subjects), self.engine)

    def by_lane(self) -> Self:
        return type(self)(self.learner, self.lanes, self.engine, by_lane=True)

    def regrouped(self, unit_of_lane: Integers) -> Self:
        """With conditions in the place of subjects, each with parameters of its own."""
        if np.array_equal(unit_of_lane, self.lanes.subject):
            return self
        regrouped = type(self)(self.learner, self.lanes.regrouped(unit_of_lane), self.engine)
        if len(regrouped.runner.trials.length) > len(self.runner.trials.length):
            raise InputError(
                f"Learner {self.learner.name!r} carries a state from one block or context to the next, so a formula's "
                "predictor cannot differ between those. To let a parameter differ there, pass --vary PARAMETER=COLUMN."
            )
        return regrouped

    def _checked(self, points: Floats) -> Floats:
        # The kernel does not check bounds.
        if points.shape[1:] != self._shape:
            raise ValueError(f"Expected points of shape (n, *{self._shape}), not {points.shape}.")
        return np.require(points, np.float64, ["C", "W"])
