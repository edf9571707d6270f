"""A program on some trials, behind one interface for both engines."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Literal, Self

from hbelief._util.arrays import Floats, Tensor
from hbelief.engine.binding import Trials
from hbelief.engine.program import Program

type Engine = Literal["kernel", "scan"]


class Runner(ABC):
    """Methods take `points` of shape (point, parameter, unit), on the scale that the learner sees."""

    engine: Engine

    def __init__(self, program: Program, trials: Trials) -> None:
        self.program, self.trials = program, trials

    def given(self, number: Tensor, values: Floats) -> Self:
        """On the same trials, with other values of one input."""
        return type(self)(self.program, replace(self.trials, values={**self.trials.values, number: values}))

    @abstractmethod
    def totals(self, points: Floats, gradient: bool = False) -> Floats:
        """(point, total, unit). With `gradient`, the first total's derivative by each parameter follows."""

    @abstractmethod
    def trace(self, points: Floats, count: int | None = None) -> list[Floats]:
        """(point, trial) or (point, trial, option), for each expression that the program traces, or the first few."""

    @abstractmethod
    def tensor(self, values: Tensor) -> Tensor:
        """Each unit's first total, as a differentiable expression of (parameter, unit) values."""
