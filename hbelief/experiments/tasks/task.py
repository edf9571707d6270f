"""A task, as its TOML file describes it."""

import os
import re
from collections.abc import Collection, Sequence
from enum import StrEnum
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, FiniteFloat, model_validator

from hbelief._util.errors import InputError, in_prose, listing
from hbelief._util.toml_files import Strict, read_toml, validated
from hbelief.experiments.tasks.block import Block, Phase
from hbelief.experiments.tasks.payout import Payout
from hbelief.logs.scale import Scale, scale_of

MAX_TRIALS = 100_000
TABLES: dict[str, type[Strict]] = {"blocks": Block, "phases": Phase, "payout": Payout, "punishments": Payout}

_BUILT_IN = files("hbelief.experiments.tasks") / "builtin"


class Feature(StrEnum):
    """What a task may have beyond fixed sets of options that each win or lose by chance."""

    AMOUNTS = "outcomes other than a win or a loss by chance"
    SEQUENCES = "fixed sequences of outcomes"
    STAKES = "stakes"
    OFFERS = "options that are offered in several sets"
    PHASES = "phases"
    NO_FEEDBACK = "trials without feedback"
    LOSSES = "separate gains and losses"
    PUNISHMENTS = "punishments whose size is on show"
    STAGES = "a second choice in each trial"


FOR_ANY_AGENT = frozenset(Feature) - {Feature.PUNISHMENTS, Feature.STAGES}
"""What a `Situation` can tell of. Only learners and `random` play the rest."""
_COLUMNS_OF = {
    Feature.STAKES: "stake",
    Feature.LOSSES: r"(gain|loss)(_\d+)?",
    Feature.PUNISHMENTS: r"stake_\d+",
    Feature.STAGES: r"choice2|state2(_\d+)?|payoff2_.*",
}


class Task(Strict):
    """A task, as `get_task` returns it.

    Attributes
    ----------
    description : str
        What it is, in words.
    win, loss : float
        An option that is given as a probability pays `win` with that probability, and otherwise `loss`.
    block_order : {"counterbalanced", "fixed"}
        Whether the order of the blocks differs between subjects.

    Examples
    --------
    >>> print(hb.get_task("partial").description)
    Four casinos of two machines, visited in shuffled order. Only the chosen machine's outcome is shown.
    """

    description: str = ""
    win: FiniteFloat = 1.0
    loss: FiniteFloat = 0.0
    blocks: Annotated[list[Block], Field(min_length=1)]
    block_order: Literal["counterbalanced", "fixed"] = "counterbalanced"

    @property
    def definition(self) -> dict[str, object]:
        """All that decides how it plays."""
        return self.model_dump(exclude={"description"})

    @cached_property
    def features(self) -> list[Feature]:
        payouts = [option for block in self.blocks for option in block.options if isinstance(option, Payout)]
        has_losses = any(block.losses for block in self.blocks)
        has = {
            Feature.AMOUNTS: has_losses
            or any(not own.sequence or {*own.sequence} - {self.win, self.loss} for own in payouts),
            Feature.SEQUENCES: any(payout.sequence for payout in payouts),
            Feature.STAKES: any(block.stakes for block in self.blocks),
            Feature.OFFERS: any(block.mixes_options for block in self.blocks),
            Feature.PHASES: any(block.phases for block in self.blocks),
            Feature.NO_FEEDBACK: any(phase.feedback == "none" for phase in self.phases),
            Feature.LOSSES: has_losses,
            Feature.PUNISHMENTS: any(block.punishments for block in self.blocks),
            Feature.STAGES: any(block.transitions for block in self.blocks),
        }
        return [feature for feature in Feature if has[feature]]

    def check_suits(self, who: str, allowed: Collection[Feature] = (), instead: str = "") -> None:
        if beyond := [feature for feature in self.features if feature not in allowed]:
            raise InputError(f"{who} cannot take this task, which has {in_prose(beyond)}. {instead}".strip())

    @property
    def pays_by_probabilities(self) -> bool:
        """Whether one probability says all that there is to say of any option."""
        return {Feature.OFFERS, Feature.PHASES, Feature.NO_FEEDBACK}.issuperset(self.features)

    def payout_of(self, option: float | Payout) -> Payout:
        if isinstance(option, Payout):
            return option
        return Payout(values=(self.win, self.loss), chances=(option, 1 - option))

    def amounts_in(self, blocks: Sequence[Block]) -> tuple[float, ...]:
        """All that their options can pay, from the least up. Empty if any draws from a normal distribution."""
        of_options = [
            {round(stake * (gained - lost), 12) for gained in gain.amounts for lost in loss.amounts}
            for gain, loss, stake in self._terms(blocks)
        ]
        return tuple(sorted(set().union(*of_options))) if all(of_options) else ()

    def _terms(self, blocks: Sequence[Block]) -> list[tuple[Payout, Payout, float]]:
        """Each option's gain, loss and stake."""
        return [
            (self.payout_of(gain), self.payout_of(loss), stake)
            for block in blocks
            for gain, loss, stake in zip(block.options, block.loss_of_options, block.stake_of_options, strict=True)
        ]

    @property
    def typical_outcomes(self) -> np.ndarray:
        """(option, outcome), spread evenly over what each option of each kind of block pays."""
        return np.array([stake * gain.typical_less(loss) for gain, loss, stake in self._terms(self.blocks)])

    @property
    def scale(self) -> Scale:
        """As a log of the task would have it."""
        if self.pays_by_probabilities:
            return Scale(self.loss, self.win, (self.loss + self.win) / 2)
        return scale_of(typical := self.typical_outcomes.T, np.array([len(typical)]))

    @property
    def phases(self) -> list[Phase]:
        return [phase for block in self.blocks for phase in block.all_phases]

    @property
    def n_trials(self) -> int:
        """How many trials each subject plays.

        Returns
        -------
        int
            Over all blocks, with the forced ones.

        Examples
        --------
        >>> hb.get_task("agency").n_trials
        720
        """
        return sum(block.repeat * block.n_trials for block in self.blocks)

    @property
    def n_free_trials(self) -> int:
        """How many choices each subject makes.

        Returns
        -------
        int
            The trials that are not forced.

        Examples
        --------
        >>> hb.get_task("agency").n_free_trials
        480
        """
        return sum(block.repeat * block.n_free_trials for block in self.blocks)

    @property
    def drifts(self) -> bool:
        return any(block.drift for block in self.blocks)

    @property
    def n_options(self) -> int:
        """How many options a context has.

        Returns
        -------
        int
            The most of any context.

        Examples
        --------
        >>> hb.get_task("iowa").n_options
        4
        """
        return max(size for block in self.blocks for size in block.sizes)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.win <= self.loss:
            raise ValueError(f"win ({self.win:g}) must be more than loss ({self.loss:g})")
        if self.n_trials > MAX_TRIALS:
            raise ValueError(f"it has {self.n_trials:,} trials, and a task may have at most {MAX_TRIALS:,}")
        if all(phase.feedback == "none" for phase in self.phases):
            raise ValueError("no trial gives feedback, so there is nothing to learn from")
        if not self.pays_by_probabilities and not np.ptp(self.typical_outcomes):
            raise ValueError("every option always pays the same, so there is nothing to learn from")
        for key in ("transitions", "punishments"):
            if len({getattr(block, key) is None for block in self.blocks}) > 1:
                raise ValueError(f"either every block has {key}, or none has")
        if Feature.STAGES in self.features and len({len(block.contexts[0]) for block in self.blocks}) > 1:
            raise ValueError("with transitions, every block needs the same number of options")
        columns = [r"expected_\d+"] * (not self.pays_by_probabilities)
        taken = "|".join(columns + [names for feature, names in _COLUMNS_OF.items() if feature in self.features])
        if clashing := [name for phase in self.phases for name in phase.labels if re.fullmatch(taken, name)]:
            raise ValueError(f"the label {clashing[0]!r} must be a name that the log does not already use")
        return self


type TaskLike = Task | str | os.PathLike[str]


def built_in_tasks() -> list[str]:
    return sorted(file.name.removesuffix(".toml") for file in _BUILT_IN.iterdir())


def get_task(wanted: TaskLike, outcomes: tuple[float, float] | None = None) -> Task:
    """Look up a built-in task, or read one from a TOML file.

    Parameters
    ----------
    wanted : str, path or Task
        A name such as `"partial"`, or the file.
    outcomes : tuple of float, optional
        A win and a loss, to replace the task's own.

    Returns
    -------
    Task
        For `run`, `recover`, `fit` and the like.

    Examples
    --------
    >>> task = hb.get_task("partial", outcomes=(1, -1))
    >>> task.win, task.loss, task.n_trials
    (1.0, -1.0, 96)
    """
    name = "The task" if isinstance(wanted, Task) else str(wanted)
    described = wanted.model_dump() if isinstance(wanted, Task) else _read(name)
    task = validated(Task, described, name, TABLES)
    if not outcomes:
        return task
    if any(isinstance(option, Payout) for block in task.blocks for option in block.options):
        raise InputError(f"--outcomes replaces a win and a loss, but {name} gives its options' own amounts.")
    return validated(Task, described | dict(zip(("win", "loss"), outcomes, strict=True)), name, TABLES)


def _read(name: str) -> dict[str, object]:
    path = _BUILT_IN / f"{name}.toml" if name in built_in_tasks() else Path(name).expanduser()
    if not path.is_file():
        raise InputError(f"There is no task {name!r}. Use one of {listing(built_in_tasks(), 40)}, or a TOML file.")
    return read_toml(path)
