"""What a reader of results should know about the log, though it does not stop a fit."""

import re

import numpy as np
import pandas as pd

from hbelief._util.errors import counted, listing
from hbelief.logs import cells
from hbelief.logs.column_names import ALIASES, LOSS, STANDARD
from hbelief.logs.limits import ROWS_TO_JUDGE_BY
from hbelief.logs.log import ChoiceLog
from hbelief.logs.refusal import column_option
from hbelief.logs.rules.suggestions import with_losses


def remarks_on(log: ChoiceLog) -> list[str]:
    checks = (
        _left_out, _uninformative, _unnamed_options, _mixed_scales, _running_total, _dropped_losses, _copied_column,
        _many_misses, _predicts_nothing, _odd_initial_value,
    )  # fmt: skip
    return [remark for check in checks if (remark := check(log))]


def _left_out(log: ChoiceLog) -> str | None:
    if names := log.left_out:
        return f"Left out {counted(len(names), 'subject')} with no choice to score: {listing(names)}."
    return None


def _uninformative(log: ChoiceLog) -> str | None:
    lanes = log.lanes
    tested = np.logical_or.reduceat(lanes.tested_later, lanes.first_trial_of_subject)
    if names := [log.subjects[subject] for subject in np.flatnonzero(~tested)]:
        return (
            f"No choice follows an outcome for {counted(len(names), 'subject')} ({listing(names)}), "
            "so their estimates show only the prior."
        )
    return None


def _unnamed_options(log: ChoiceLog) -> str | None:
    if log.reading.options or "offered" in log.table:
        return None
    n_options, labels = log.lanes.n_options, set(log.option_labels.flat) - {""}
    if len(labels) > n_options:
        return (
            f"The log has {len(labels):,} option labels, but no subject chose more than {n_options} of them in one "
            f"context, so each context is taken to have {n_options}. If more were on offer, pass --options."
        )
    return None


def _mixed_scales(log: ChoiceLog) -> str | None:
    lanes, first = log.lanes, log.lanes.first_trial_of_subject
    outcome = np.where(lanes.shown, lanes.outcome, np.nan)
    extremes = {
        name: how.reduceat(how.reduce(outcome, axis=1), first) for name, how in (("min", np.fmin), ("max", np.fmax))
    }
    ranges = pd.DataFrame(extremes).assign(size=np.diff(first, append=len(outcome)))
    ranges = ranges[(ranges["max"] > ranges["min"]) & (ranges["size"] >= 10)]
    spans = ranges["max"] - ranges["min"]
    if len(spans) < 2 or spans.min() > spans.max() / 2:
        return None
    # A rare loss or jackpot widens one subject's range too, but leaves their other outcomes where everyone's are.
    widest, narrowest = outcome[lanes.trial_subject == spans.idxmax()], ranges.loc[spans.idxmin()]
    widest = widest[~np.isnan(widest)]
    if ((widest < narrowest["min"]) | (widest > narrowest["max"])).mean() < 0.15:
        return None

    def described(subject: int) -> str:
        low, high = log.scale.in_log_units(ranges.loc[subject, ["min", "max"]]).round(9) + 0.0
        return f"{low:.6g} to {high:.6g} for {log.subjects[subject]!r}"

    return (
        f"Subjects seem to be on different reward scales: {described(spans.idxmin())}, but "
        f"{described(spans.idxmax())}. All share one starting value and one scale for beta, so recode the rewards "
        "unless the difference is real."
    )


def _running_total(log: ChoiceLog) -> str | None:
    table = log.table.head(ROWS_TO_JUDGE_BY)
    rewards = table["reward"][table["choice"] != ""].dropna()
    if len(rewards) < 50:
        return None
    steps = rewards.groupby(table["subject"]).diff().dropna()
    if (steps < 0).mean() < 0.02 < (steps > 0).mean() and rewards.nunique() > 10:
        return "Rewards hardly ever fall from one trial to the next. Check that `reward` is not a running total."
    return None


def _dropped_losses(log: ChoiceLog) -> str | None:
    table = log.table.head(ROWS_TO_JUDGE_BY)
    rules = {cells.header_key(name): cells.header_key(rule) for name, rule in log.reading.columns.items()}
    gain, rewards = rules.get("reward", "reward"), table["reward"].to_numpy()
    others = {name: column.to_numpy() for name, column in table.select_dtypes(float).items() if name not in STANDARD}
    losses = [np.abs(column) for name, column in others.items() if re.fullmatch(LOSS, name)]
    is_net = any(np.allclose(gains - loss, rewards, equal_nan=True) for gains in others.values() for loss in losses)
    if gain in (*table, *ALIASES["reward"]) and not is_net and (net := with_losses(gain, rewards, others)):
        return (
            "The outcomes are never negative, and leave out a column of losses. If subjects saw those too, pass "
            f"{column_option('reward', net)}."
        )
    return None


def _copied_column(log: ChoiceLog) -> str | None:
    table = log.table.head(ROWS_TO_JUDGE_BY).dropna(subset="reward")
    others = {"choice": cells.numbers(table["choice"].array), "forgone": table.get("forgone")}
    for name, values in others.items():
        if len(table) >= 50 and np.array_equal(values, table["reward"]):
            return f"`{name}` equals `reward` on every trial. Check that both are the right columns."
    return None


def _many_misses(log: ChoiceLog) -> str | None:
    share = (log.table["choice"] == "").mean()
    if share > 0.25 and len(log.table) >= 50:
        return f"{share:.0%} of the rows have no choice, and count as missed. Drop any non-trials with --where."
    return None


def _predicts_nothing(log: ChoiceLog) -> str | None:
    """Any learner repeats a choice more after a better outcome, or at least more often than chance."""
    lanes = log.lanes.take(np.flatnonzero(log.lanes.first_trial_of_subject < ROWS_TO_JUDGE_BY))
    trial, option = np.nonzero(lanes.chosen & lanes.shown)
    follows = np.append(lanes.scored[1:] & (lanes.trial_step[1:] > 0), False)[trial]
    trial, option = trial[follows], option[follows]
    again = lanes.offered[trial + 1, option]
    trial, option = trial[again], option[again]
    if len(trial) < 200:
        return None
    above_chance = lanes.chosen[trial + 1, option] - 1 / lanes.offered.sum(axis=1)[trial + 1]
    outcome = lanes.outcome[trial, option]
    by_outcome = above_chance * (outcome - outcome.mean())
    if any(scores.sum() > 3 * np.sqrt((scores**2).sum()) for scores in (above_chance, by_outcome)):
        return None
    return (
        "Choices show no sign of learning: they are repeated no more than by chance, and no more after a better "
        "outcome. Check that `choice` is the option and not the side or key, and that `context` and `reward` are right."
    )


def _odd_initial_value(log: ChoiceLog) -> str | None:
    if log.extremes[0] <= log.initial_value <= log.extremes[1]:
        return None
    return (
        f"The initial value, {log.initial_value:g}, lies outside the outcomes' range, so every first outcome is "
        "the same kind of news. That alone can look like an asymmetry."
    )
