"""What an agent can know of a task before playing it: everything but the probabilities."""

from dataclasses import dataclass
from typing import Self

from hbelief.errors import counted
from hbelief.tasks.task import Block, Task


@dataclass(frozen=True)
class Structure:
    """Of one kind of block. `trials`, `n_forced` and `reversals` count within each context."""

    options: tuple[int, ...]
    """How many each context has."""
    trials: int
    n_forced: int
    shows_forgone: bool
    reversals: tuple[int, ...]
    drift: float

    @classmethod
    def of(cls, block: Block) -> Self:
        options, reversals = tuple(map(len, block.contexts)), tuple(sorted(block.reversals))
        return cls(options, block.trials, block.n_forced, block.feedback == "full", reversals, block.drift)

    @property
    def length(self) -> int:
        return self.trials * len(self.options)

    @property
    def chances_change(self) -> bool:
        return bool(self.reversals or self.drift)

    def __str__(self) -> str:
        parts = [
            f"{counted(len(self.options), 'context')} of {'/'.join(map(str, dict.fromkeys(self.options)))} options",
            counted(self.trials, "trial") + (f" ({self.n_forced} forced)" if self.n_forced else ""),
            "full feedback" if self.shows_forgone else "partial feedback",
            f"reversals at {list(self.reversals)}" if self.reversals else "",
            f"drift {self.drift:g}" if self.drift else "",
        ]
        return ", ".join(filter(None, parts))


def structures_of(task: Task) -> dict[Structure, int]:
    """Each with the number of its blocks."""
    found: dict[Structure, int] = {}
    for block in task.blocks:
        found[Structure.of(block)] = found.get(Structure.of(block), 0) + block.repeat
    return found


def longest_block(task: Task) -> int:
    return max(each.length for each in structures_of(task))
