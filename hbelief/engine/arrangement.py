"""A log's trials in the lanes that a learner's states call for, which may be longer or shorter than the log's own."""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags, Integers, Tensor
from hbelief._util.errors import InputError, in_prose
from hbelief.engine.program import Keying, Slots
from hbelief.learners.step import StateStep, Step
from hbelief.logs.inputs import Input
from hbelief.logs.lanes import Lanes
from hbelief.logs.limits import MAX_OPTIONS

MAX_KEYS = 64
"""In use at once, in one state. Each costs as much as a state of its own."""


@dataclass(frozen=True, eq=False)
class Arrangement:
    length: Integers  # (lane,)
    source_lane: Integers
    """For each lane, the log's lane in which it begins."""
    n_options: int
    keying: Keying
    order: Integers | slice = field(default_factory=lambda: slice(None))
    """The log's trials, in this order."""
    place_of_option: Integers | None = None
    """(trial, option) in the log's order, where options are matched by label. One that does not exist has -1."""
    key_flags: Mapping[Tensor, Flags] = field(default_factory=dict)
    """In the log's order."""

    def arranged(self, values: np.ndarray, absent: float = 0) -> np.ndarray:
        """From the log's (trial, ...) or (trial, option, ...) array."""
        if values.ndim > 1 and self.place_of_option is not None:
            wide = np.full((len(values), self.n_options + 1), absent, dtype=values.dtype)
            np.put_along_axis(wide, self.place_of_option, values, axis=1)
            values = wide[:, :-1]
        return values[self.order]

    def restored(self, values: np.ndarray) -> np.ndarray:
        """The inverse, for (point, trial) or (point, trial, option) arrays."""
        if not isinstance(self.order, slice):
            values = values[:, np.argsort(self.order)]
        if values.ndim > 2 and self.place_of_option is not None:
            return np.where(self.place_of_option < 0, 0, np.take_along_axis(values, self.place_of_option[None], axis=2))
        return values


def arrange(step: Step, lanes: Lanes, played: Flags) -> Arrangement:
    """Trials share a lane if any state passes between them. `played` trials must have all the keys."""
    states = list(step.states.values())
    if all(state.declared.is_of_lane and not state.at_keys for state in states):
        return Arrangement(lanes.length, np.arange(len(lanes.length)), lanes.n_options, (None,) * len(states))
    codes = {key: lanes.codes(key) for state in states for key in state.declared.keys}
    for key, own in codes.items():
        lanes.refuse_blanks((own < 0) & played, f"the column {key!r}")
    common = [key for key in codes if all(key in _keys_that_part_lanes(state) for state in states)]
    lane = _groups([lanes.trial_subject, *(codes[key] for key in common)])
    order = np.lexsort((lanes.time(across_blocks="block" not in common), lane))
    length = np.bincount(lane)
    keying = []
    key_flags: dict[Tensor, Flags] = {}
    for state in states:
        keys = tuple(key for key in state.declared.keys if key not in common)
        slots, flags = _slots(state, keys, lanes, _groups([lane, *(codes[key] for key in keys)]), lane, order)
        keying.append(slots)
        key_flags |= flags
    lasting = [
        state for state in states if not state.declared.shared and {"block", "context"} - set(state.declared.keys)
    ]
    joins_lanes = _groups([lane, lanes.trial_lane]).max() > lane.max()
    places = _places_by_label(lanes, lane) if lasting and joins_lanes else None
    n_options = lanes.n_options if places is None else max(2, int(places.max()) + 1)
    source_lane = lanes.trial_lane[order[np.cumsum(length) - length]]
    return Arrangement(length, source_lane, n_options, tuple(keying), order, places, key_flags)


def _keys_that_part_lanes(state: StateStep) -> set[str]:
    return set(state.declared.keys) - set(state.declared.own_keys if state.reaches_other_keys else ())


def _groups(codes: list[Integers]) -> Integers:
    """Numbered from 0, in the order of the first array."""
    return pd.DataFrame(dict(enumerate(codes))).groupby(list(range(len(codes)))).ngroup().to_numpy()


def _slots(
    state: StateStep, keys: tuple[str, ...], lanes: Lanes, key: Integers, lane: Integers, order: Integers
) -> tuple[Slots | None, dict[Tensor, Flags]]:
    """A key holds a slot from its first trial to its last, so blocks that follow one another need only one."""
    if key.max() == lane.max() and not state.at_keys:
        return None, {}
    spans = pd.Series(np.arange(len(order))).groupby(key[order]).agg(["first", "last"]).sort_values("first")
    slot_of, named = np.full(len(spans), -1), tuple(state.at_keys)
    for place, label in enumerate(named):
        own = np.unique(key[lanes.read(Input("equals", state.declared.own_keys[0], label)) == 1])
        if len(own) > len(np.unique(lane[np.isin(key, own)])):
            raise InputError(
                f"The learner reads {state.variable.name!r} at the key {label!r}, which needs all its other states to "
                "last no longer than that one does."
            )
        slot_of[own] = place
    is_new = np.zeros(len(order), dtype=bool)
    in_use: list[tuple[int, int]] = []
    free: list[int] = []
    for own, first, last in spans[slot_of[spans.index] < 0].itertuples():
        while in_use and in_use[0][0] < first:
            heapq.heappush(free, heapq.heappop(in_use)[1])
        slot_of[own] = heapq.heappop(free) if free else len(named) + len(in_use)
        heapq.heappush(in_use, (last, slot_of[own]))
        is_new[order[first]] = True
    scope = _groups([lane, *(lanes.codes(name) for name in keys if name not in state.declared.own_keys)])
    scoped = state.other_next is not state.other and bool(scope.max() > lane.max())
    slots = Slots(keys, max(len(named), int(slot_of.max()) + 1), named, scoped)
    if slots.size > MAX_KEYS:
        raise InputError(
            f"The state {state.variable.name!r} has {slots.size:,} values of {in_prose(keys)} in use at once, and may "
            f"have {MAX_KEYS}. There is no limit if every state is kept apart by the same columns."
        )
    new_flag, flags = slots.flags()
    values = {new_flag: is_new} | {flag: slot_of[key] == place for place, flag in enumerate(flags)}
    for flag, in_scope in zip(flags, slots.in_scope(), strict=False):
        of_holder = pd.Series(scope[order]).where(values[flag][order]).ffill().to_numpy()
        values[in_scope] = of_holder[np.argsort(order)] == scope
    return slots, values


def _places_by_label(lanes: Lanes, lane: Integers) -> Integers:
    labels, exists = lanes.option_keys, lanes.exists
    if ((labels == "") & exists).any():
        raise InputError(
            "The learner carries options' states from one block or context to the next, but some of those never name "
            "all their options, so they cannot be matched. List the options in a column `offered`."
        )
    pair, pairs = pd.factorize(
        np.broadcast_to(lane[:, None], labels.shape)[exists] * labels.size + pd.factorize(labels[exists])[0]
    )
    places = np.full(labels.shape, -1)
    places[exists] = pd.Series(pairs).groupby(pairs // labels.size).cumcount().to_numpy()[pair]
    if places.max() >= MAX_OPTIONS:
        raise InputError(f"The learner would hold {places.max() + 1:,} options at once, and may hold {MAX_OPTIONS}.")
    return places
