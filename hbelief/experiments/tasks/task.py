"""A task, as its TOML file describes it."""

import os
import re
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, FiniteFloat, PositiveInt, model_validator

from hbelief._util.errors import InputError, listing
from hbelief._util.toml_files import Strict, read_toml, validated
from hbelief.logs.column_names import STANDARD
from hbelief.logs.scale import Scale

LETTERS = "ABCDEFGHJKLMNOPQRSTVW"
"""What machines are called. Language models favour I and U, and shun X, Y and Z (Schubert et al. 2024)."""
MAX_TRIALS = 100_000

_BUILT_IN = files("hbelief.experiments.tasks") / "builtin"
_RUNNERS_COLUMNS = re.compile(r"feedback|agent|listed_first|source|folder|(forgone|payoff|chance|probability|true)_.*")

type Probability = Annotated[float, Field(ge=0, le=1)]


class Block(Strict):
    """One kind of block. `trials` and `reversals` count within each context."""

    contexts: Annotated[
        list[Annotated[list[Probability], Field(min_length=2, max_length=len(LETTERS))]], Field(min_length=1)
    ]
    trials: PositiveInt
    repeat: PositiveInt = 1
    feedback: Literal["partial", "full"] = "partial"
    forced: Annotated[float, Field(ge=0, lt=1)] = 0.0
    reversals: list[PositiveInt] = []
    reversal: Literal["swap", "complement"] = "swap"
    reversing: Annotated[list[PositiveInt], Field(min_length=1)] | None = None
    drift: Annotated[float, Field(ge=0, le=1)] = 0.0
    pull: Annotated[float, Field(ge=0, le=1)] = 0.0
    labels: dict[str, str | int | FiniteFloat] = {}

    @property
    def n_forced(self) -> int:
        return round(self.forced * self.trials)

    @property
    def shows_forgone(self) -> bool:
        return self.feedback == "full"

    def reversals_of(self, context: int) -> list[int]:
        """`context` counts from 0."""
        return sorted(self.reversals) if self.reversing is None or context + 1 in self.reversing else []

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.n_forced == self.trials or abs(self.n_forced - self.forced * self.trials) > 0.25:
            raise ValueError(f"forced = {self.forced} is not a whole number of the {self.trials} trials")
        if len(set(self.reversals)) < len(self.reversals) or any(
            reversal >= self.trials for reversal in self.reversals
        ):
            raise ValueError(f"reversals must be different trials, before the last of {self.trials}")
        if self.reversing and not (self.reversals and max(self.reversing) <= len(self.contexts)):
            raise ValueError(f"reversing needs reversals, and numbers of contexts from 1 to {len(self.contexts)}")
        if self.pull and not self.drift:
            raise ValueError("pull is part of a random walk, so it needs a drift above 0")
        for name in self.labels:
            if not re.fullmatch(r"[a-z][a-z0-9_]*", name) or name in STANDARD or _RUNNERS_COLUMNS.fullmatch(name):
                raise ValueError(f"the label {name!r} must be a lower-case name that the log does not already use")
        return self


class Task(Strict):
    """Each option pays `win` with its probability, and otherwise `loss`."""

    description: str = ""
    win: FiniteFloat = 1.0
    loss: FiniteFloat = 0.0
    blocks: Annotated[list[Block], Field(min_length=1)]
    block_order: Literal["counterbalanced", "fixed"] = "counterbalanced"

    @property
    def definition(self) -> dict[str, object]:
        """All that decides how it plays."""
        return self.model_dump(exclude={"description"})

    @property
    def scale(self) -> Scale:
        return Scale(self.loss, self.win, (self.loss + self.win) / 2)

    @property
    def n_trials(self) -> int:
        return sum(block.repeat * block.trials * len(block.contexts) for block in self.blocks)

    @property
    def n_free_trials(self) -> int:
        return sum(block.repeat * (block.trials - block.n_forced) * len(block.contexts) for block in self.blocks)

    @property
    def drifts(self) -> bool:
        return any(block.drift for block in self.blocks)

    @property
    def n_options(self) -> int:
        return max(len(context) for block in self.blocks for context in block.contexts)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.win <= self.loss:
            raise ValueError(f"win ({self.win:g}) must be more than loss ({self.loss:g})")
        if self.n_trials > MAX_TRIALS:
            raise ValueError(f"it has {self.n_trials:,} trials, and a task may have at most {MAX_TRIALS:,}")
        return self


type TaskLike = Task | str | os.PathLike[str]


def built_in_tasks() -> list[str]:
    return sorted(file.name.removesuffix(".toml") for file in _BUILT_IN.iterdir())


def get_task(wanted: TaskLike, outcomes: tuple[float, float] | None = None) -> Task:
    """A built-in task by name, or a TOML file. `outcomes` replaces its win and loss."""
    name = "The task" if isinstance(wanted, Task) else str(wanted)
    described = wanted.model_dump() if isinstance(wanted, Task) else _read(name)
    replaced = dict(zip(("win", "loss"), outcomes, strict=True)) if outcomes else {}
    return validated(Task, described | replaced, name, nested=Block)


def _read(name: str) -> dict[str, object]:
    path = _BUILT_IN / f"{name}.toml" if name in built_in_tasks() else Path(name).expanduser()
    if not path.is_file():
        raise InputError(f"There is no task {name!r}. Use one of {listing(built_in_tasks())}, or a TOML file.")
    return read_toml(path)
