"""What a learner remembers: whose each state is, what it is kept apart by, and how long it lasts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from hbelief._util.arrays import Tensor
from hbelief._util.errors import InputError, listing
from hbelief.learners.symbols import number
from hbelief.logs import cells

_KEPT_APART_BY = {"context": ("block", "context"), "block": ("block",), "subject": ()}


@dataclass(frozen=True, eq=False)
class State:
    """A state that is more than a number for each option in one block and context. A learner's `start` returns it.

    Parameters
    ----------
    start : float or tensor
        Its first value.
    shared : bool, default False
        One number serves all options.
    by : str or list of str, optional
        Columns of the log. There is a separate state for each of their values, and a trial uses its own.
    lasts : {"context", "block", "subject"}, default "context"
        `"block"` shares it between a block's contexts, and `"subject"` never resets it.

    Examples
    --------
    This learner keeps values for each cue, and carries them from one block to the next.

    >>> def start(initial_value, parameters):
    ...     return {"value": hb.State(initial_value, by="cue", lasts="subject")}
    >>> rw = hb.get_learner("rw")
    >>> learner = hb.Learner("cued", rw.parameters, rw.learn, start)
    """

    start: Tensor
    shared: bool = False
    by: str | Sequence[str] = ()
    lasts: Literal["context", "block", "subject"] = "context"

    def __post_init__(self) -> None:
        if self.lasts not in _KEPT_APART_BY:
            raise InputError(f"A state cannot last for a {self.lasts!r}. Use one of {listing(_KEPT_APART_BY)}.")

    @property
    def keys(self) -> tuple[str, ...]:
        """All the columns that keep it apart within a subject."""
        return tuple(dict.fromkeys([*_KEPT_APART_BY[self.lasts], *self.own_keys]))

    @property
    def own_keys(self) -> tuple[str, ...]:
        return tuple(map(cells.header_key, [self.by] if isinstance(self.by, str) else self.by))

    @property
    def is_of_lane(self) -> bool:
        """Whether it is kept apart by block and context, and by nothing else."""
        return self.keys == _KEPT_APART_BY["context"]


def declared(start: Tensor | State) -> State:
    return start if isinstance(start, State) else State(start)


class States(dict[str, Tensor]):
    """A learner's states, as a dict by name. Its functions are given them as `state`.

    Each is this option's own, at the trial's own key.

    Examples
    --------
    >>> def learn(state, trial, parameters):
    ...     return {"value": state["value"] + parameters["alpha"] * (trial.outcome - state["value"])}
    >>> learner = hb.Learner("mine", hb.get_learner("rw").parameters, learn)
    """

    def __init__(self, current: Mapping[str, Tensor], elsewhere: Callable[[str, str], Tensor]) -> None:
        super().__init__(current)
        self._elsewhere = elsewhere

    def at(self, name: str, key: object) -> Tensor:
        """A keyed state at any value of its column, as it was before the trial.

        Parameters
        ----------
        name : str
            A state that was declared with `by`.
        key : str or number
            A label of that column.

        Returns
        -------
        tensor
            This option's state at that key.

        Examples
        --------
        What this learner knows of the red cue colours its choices under every cue.

        >>> def start(initial_value, parameters):
        ...     return {"value": hb.State(initial_value, by="cue")}
        >>> def choice(state, trial, parameters):
        ...     return hb.Softmax(parameters["beta"] * (state["value"] + state.at("value", "red")) / 2)
        >>> rw = hb.get_learner("rw")
        >>> learner = hb.Learner("generalising", rw.parameters, rw.learn, start, choice=choice)
        """
        return self._elsewhere(name, cells.label_key(key))

    def __or__(self, changed: Mapping[str, Tensor]) -> "States":  # type: ignore[override]
        return States({**self, **{name: at_own_key(new, self[name]) for name, new in changed.items()}}, self._elsewhere)


def at_own_key(new: Tensor | Callable[[Tensor, Tensor], Tensor], old: Tensor) -> Tensor:
    """An update is a new value or, to change a keyed state at every key, a function of (value, is the trial's key)."""
    return new(old, number(True, "bool")) if callable(new) else new
