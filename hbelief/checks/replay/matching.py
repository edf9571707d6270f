"""Find which of a task's contexts each lane of a log was, and which option had which chance."""

from typing import NamedTuple

import numpy as np
import scipy

from hbelief._util.arrays import Flags, Floats, Integers
from hbelief._util.errors import InputError, counted, listing
from hbelief.checks.replay.arms import lane_options, of_lanes
from hbelief.checks.replay.columns import chances_in, chose_worse, highest
from hbelief.checks.replay.steadiness import steady_arms
from hbelief.experiments.tasks.block import Block
from hbelief.experiments.tasks.schedule import schedule_for
from hbelief.experiments.tasks.task import Task
from hbelief.logs.log import ChoiceLog

_FIX = "Check --task, or leave it out to take the outcomes from the log."
# Costs, in units of log-likelihood.
_MISMATCH, _WRONG_REGRET, _IMPOSSIBLE = 50.0, 5.0, 1e12
_MOST_MISCALIBRATION = 0.15
_ROUNDING = 0.0051
"""A log may give its chances to two decimals."""


class _Slot(NamedTuple):
    """One context in one block of the task."""

    block: Block
    context: int
    chances: Floats  # (time, option)


class _Lane(NamedTuple):
    """Arrays are (time, option), over the options that the lane offers."""

    time: Integers
    wins: Floats
    losses: Floats
    worse: Flags
    best: Flags
    has_forced: bool
    shows_forgone: bool
    columns: dict[str, object]


def matched_chances(log: ChoiceLog, task: Task) -> Floats:
    """Each option's chance of a win, (trial, option), under the assignment that best explains what the log shows.

    Each subject meets each of the task's contexts at most once. A drift is drawn afresh, so it is not the log's.
    Raises an InputError if the log cannot have come from the task.
    """
    _check_two_outcomes(log)
    lanes, present = log.lanes, lane_options(log.lanes)
    described = _described(log, task)
    chances, first_trial = np.zeros(lanes.chosen.shape), lanes.first_trial
    drifts, slots = task.drifts, _slots(task, 0)
    for subject, name in enumerate(log.subjects):
        own = np.arange(*np.searchsorted(lanes.subject, [subject, subject + 1]))
        slots = _slots(task, subject) if drifts else slots
        if len(own) > len(slots):
            raise InputError(
                f"Subject {name!r} has {counted(len(own), 'context')}, counted over all blocks, but the task has "
                f"{len(slots)}. {_FIX}"
            )
        kinds = {(id(slot.block), slot.context): slot for slot in slots}
        costs = [{kind: _cost(described[lane], slot)[0] for kind, slot in kinds.items()} for lane in own]
        table = np.array([[cost[id(slot.block), slot.context] for slot in slots] for cost in costs])
        for lane, place in zip(own, scipy.optimize.linear_sum_assignment(table)[1], strict=True):
            cost, order = _cost(described[lane], slots[place])
            if cost >= _IMPOSSIBLE:
                time = described[lane].time
                raise InputError(
                    f"Subject {name!r} has a context of {present[lane].sum()} options and "
                    f"{counted(time[-1] + 1, 'trial')}, and the task has none like it to spare. {_FIX}"
                )
            trials = slice(first_trial[lane], first_trial[lane] + lanes.length[lane])
            chances[trials, present[lane]] = slots[place].chances[described[lane].time][:, order]
    if not drifts and (known := chances_in(log)) is not None:
        _check_known_chances(known[lanes.offered], slots)
    elif not drifts:
        _check_calibration(log, chances)
    return chances


def check_amounts(log: ChoiceLog, task: Task) -> None:
    """For a task whose options cannot be matched to the log's: whether it pays what the log shows."""
    if not (amounts := task.amounts_in(task.blocks)):
        return
    shown = np.unique(log.scale.in_log_units(log.lanes.outcome[log.lanes.shown]))
    nearest = np.searchsorted(np.convolve(amounts, [0.5, 0.5], "valid"), shown)
    if (odd := shown[abs(shown - np.take(amounts, nearest)) > 1e-6 * log.scale.span]).size:
        raise InputError(
            f"The log does not look like this task: it has an outcome of {round(odd[0], 9):g}, and the task pays only "
            f"{listing((f'{amount:g}' for amount in amounts), 12)}. {_FIX}"
        )


def _check_known_chances(known: Floats, slots: list[_Slot]) -> None:
    of_log, of_task = np.unique(known), np.unique(np.concatenate([slot.chances.ravel() for slot in slots]))
    gaps = np.abs(of_log[:, None] - of_task).min(axis=1)
    if gaps.max() > _ROUNDING:
        raise InputError(
            f"The log does not look like this task: its chance_ columns hold {of_log[gaps.argmax()]:g}, and the task "
            f"has only {listing(f'{value:g}' for value in of_task)}. {_FIX}"
        )


def _check_calibration(log: ChoiceLog, chances: Floats) -> None:
    values, kind, seen = np.unique(chances[log.lanes.shown].round(1), return_inverse=True, return_counts=True)
    promised, paid = (np.bincount(kind, values[log.lanes.shown]) / seen for values in (chances, log.lanes.outcome))
    excess = np.abs(paid - promised) - np.maximum(_MOST_MISCALIBRATION, 2 / np.sqrt(seen))
    if excess[worst := excess.argmax()] > 0:
        raise InputError(
            f"The log does not look like this task: options that should pay about {values[worst]:.0%} of the time "
            f"paid {paid[worst]:.0%} of {seen[worst]:,} times. {_FIX}"
        )


def _check_two_outcomes(log: ChoiceLog) -> None:
    if len(outcomes := np.unique(log.lanes.outcome[log.lanes.shown])) > 2:
        raise InputError(f"A task pays a win or a loss, but the log has {len(outcomes):,} different outcomes. {_FIX}")
    if outcomes.tolist() != [0, 1]:
        raise InputError("A task's win and loss are the ends of the scale. Leave out --outcome-range or --task.")


def _slots(task: Task, subject: int) -> list[_Slot]:
    return [
        _Slot(planned.block, context, planned.chances[planned.context == context, : len(given)])
        for planned in schedule_for(task, 0, subject)
        for context, given in enumerate(planned.block.contexts)
    ]


def _described(log: ChoiceLog, task: Task) -> list[_Lane]:
    lanes, present = log.lanes, lane_options(log.lanes)
    wins, losses = lanes.shown * lanes.outcome, lanes.shown * (1 - lanes.outcome)
    changes = any(block.drift or block.reversals for block in task.blocks)
    if not changes and (arms := steady_arms(log)):
        # Where subjects share their arms, all their outcomes speak for each, spread evenly over the lane.
        wins, losses = (
            (arms.total(lanes, events)[arms.number] / lanes.length[:, None])[lanes.trial_lane]
            for events in (wins, losses)
        )
    worse, best = chose_worse(log)
    labels = of_lanes(log).filter(sorted({name for block in task.blocks for name in block.labels}))
    played, forgone, described = lanes.played, lanes.forgone, []
    most = max(block.trials for block in task.blocks)
    for lane, end in enumerate(np.cumsum(lanes.length)):
        trials = slice(end - lanes.length[lane], end)
        # A lane longer than any context has had its missed trials repeated.
        time = np.arange(lanes.length[lane]) if lanes.length[lane] <= most else np.cumsum(played[trials]) - 1
        described.append(
            _Lane(
                time=time.clip(0),
                wins=wins[trials, present[lane]],
                losses=losses[trials, present[lane]],
                worse=worse[trials, present[lane]],
                best=best[trials, present[lane]],
                has_forced=bool(lanes.forced[trials].any()),
                shows_forgone=bool(forgone[trials].any()),
                columns=labels.iloc[lane].to_dict(),
            )
        )
    return described


def _cost(lane: _Lane, slot: _Slot) -> tuple[float, Integers]:
    """How badly the slot explains the lane, and the slot's option for each of the lane's."""
    order, block = np.arange(lane.wins.shape[1]), slot.block
    if len(order) != slot.chances.shape[1] or lane.time[-1] >= block.trials:
        return _IMPOSSIBLE, order
    mismatches = [
        lane.time[-1] + 1 < block.trials,
        lane.has_forced != (block.n_forced > 0),
        lane.shows_forgone != block.shows_forgone,
        *(str(lane.columns[name]) != str(value) for name, value in block.labels.items() if name in lane.columns),
    ]
    if block.drift:
        return _MISMATCH * sum(mismatches), order
    chances = slot.chances[lane.time].clip(0.01, 0.99)
    is_best = highest(slot.chances[lane.time], np.ones(chances.shape, dtype=bool)).astype(float)
    costs = -lane.wins.T @ np.log(chances) - lane.losses.T @ np.log1p(-chances)
    costs += _WRONG_REGRET * (lane.worse.T @ is_best + lane.best.T @ (1 - is_best))
    options, order = scipy.optimize.linear_sum_assignment(costs)
    return costs[options, order].sum() + _MISMATCH * sum(mismatches), order
