"""Logs that could be read in two ways, with different results. Each check stops and offers both readings."""

import re

import numpy as np
import pandas as pd

from hbelief._util.arrays import Integers
from hbelief._util.errors import InputError, counted, listing
from hbelief.logs import cells
from hbelief.logs.column_names import PER_OPTION, STANDARD
from hbelief.logs.limits import ROWS_TO_JUDGE_BY
from hbelief.logs.log import lane_codes

_RARE = 0.05
_MOST_CONTEXTS = 32


def _some_choices(table: pd.DataFrame) -> pd.DataFrame:
    some = table.head(ROWS_TO_JUDGE_BY)
    return some[some["choice"] != ""]


def check_option_count(table: pd.DataFrame, name: str) -> None:
    """For a log that does not say how many options there are."""
    played = np.asarray(table["choice"] != "")
    choice = table["choice"].array[played]
    labels = choice.categories
    if len(labels) <= 2 + ("" in labels):
        return
    lane, label = np.divmod(
        pd.unique(pd.factorize(lane_codes(table)[played])[0] * len(labels) + choice.codes), len(labels)
    )
    most = int(np.bincount(lane).max(initial=0))
    if most <= 2:
        return
    new_share = len(lane) / len(choice)
    if (most > 8 and new_share > 0.5) or (len(labels) > 30 and new_share > 0.9):
        raise InputError(
            f"{name}: `choice` has {len(labels):,} different values ({listing(labels, 4)}), and most never recur. "
            "It looks like a measurement, such as a response time. Name the column of options with "
            "--column choice=NAME, or pass --options if there really are that many."
        )
    rewards = pd.Series(table["reward"].to_numpy()[played]).groupby(choice.codes)
    counts, varies = rewards.size(), rewards.max() > rewards.min()
    # A code for "no response" is rare, or is always paid the same while real options are not.
    suspect = (counts < _RARE * counts.max()) | (~varies & (counts >= 5) & (varies.sum() >= 2))
    suspects = suspect.index[suspect]
    if np.bincount(lane[~np.isin(label, suspects)]).max(initial=0) < most:
        odd = ", ".join(f"{labels[each]!r} ({counted(counts[each], 'choice')})" for each in suspects[:6])
        raise InputError(
            f"{name}: beside {listing(labels[suspect.index[~suspect]])}, `choice` holds {odd}, which may not "
            f"be an option. If it means no response, pass --missed={labels[suspects[0]]}. If it is a slip, mend it. "
            f"If there are {most} options, pass --options {most}."
        )
    if "context" in table:
        _check_contexts_alike(table[played], most, name)


def _check_contexts_alike(played: pd.DataFrame, most: int, name: str) -> None:
    pairs = played[["context", "choice"]].drop_duplicates()
    sizes = pairs.groupby("context").size()
    if pairs["choice"].is_unique and sizes.min() < most:
        raise InputError(
            f"{name}: context {sizes.idxmin()!r} shows {counted(sizes.min(), 'option')} of its own, and context "
            f"{sizes.idxmax()!r} shows {sizes.max()}. If contexts differ in size, add an `offered` column, as in "
            f"A|B. If each has {most} options, pass --options {most}."
        )


def check_events_are_trials(table: pd.DataFrame, name: str) -> None:
    """For an event list with no trial numbers, where a Continue button can look like an option."""
    outcomes = table.groupby("trial_type")["reward"].count()
    if len(unrewarded := outcomes.index[outcomes == 0]) and outcomes.any():
        raise InputError(
            f"{name}: events of type {listing(unrewarded)} have responses but never an outcome. If they are no "
            f"trials, pass --where \"trial_type == '{outcomes.idxmax()}'\". If they are trials without feedback, "
            "pass --column trial=none."
        )


def check_choice_is_no_side(table: pd.DataFrame, name: str, column: str) -> None:
    """For a log whose choices are read as they stand. Naming the column does not settle what it holds."""
    played = _some_choices(table)
    sides = sorted(played["choice"].unique())
    for left in table:
        right = re.sub("left", "right", left)
        if len(sides) != 2 or right == left or right not in table or re.search("rew|pay|out|prob|val", left):
            continue
        on_left, on_right = (cells.recode(cells.text(played[each]), cells.label_keys) for each in (left, right))
        shown = np.array([on_left, on_right])
        chosen = np.asarray(cells.recode(played["choice"].array, cells.label_keys))
        few = 1 < len(on_left.categories) < len(played) / 4
        if few and (shown[0] != shown[1]).all() and not (shown == chosen).any(axis=0).all():
            raise InputError(
                f"{name}: the choices ({listing(sides)}) look like sides, with the options in {left!r} and "
                f"{right!r}. If so, pass --column choice={column}:{sides[0]}={left},{sides[1]}={right}, or the "
                "other way round if that is the coding. If they are the options, pass --column offered=none."
            )


def check_no_forgotten_context(table: pd.DataFrame, name: str) -> None:
    """For a log with no context. Values pooled across contexts would erase the learning."""
    played = _some_choices(table)
    if "offered" in played and played["offered"].nunique() > 1 and played["choice"].nunique() > 2:
        return
    blocks = lane_codes(played)
    others = [each for each in table if each not in STANDARD and not each.startswith(PER_OPTION)]
    evidence = {each: _context_evidence(played, blocks, pd.factorize(played[each])[0]) for each in others}
    if evidence and evidence[best := max(evidence, key=lambda each: evidence[each])] > 3:
        raise InputError(
            f"{name} has no `context` column, but choices follow the interleaved column {best!r}: they repeat the "
            f"last choice with the same {best}, not the last choice made. If it names the set of options on show, "
            f"pass --column context={best}. If not, pass --column context=none."
        )


def _context_evidence(played: pd.DataFrame, blocks: Integers, candidate: Integers) -> float:
    """A z-score: does the last trial with the same value foretell a choice better than the very last one?

    For a column that means nothing, the older trial does worse, and the score is negative.
    """
    good = played["reward"].to_numpy() >= (played["reward"].min() + played["reward"].max()) / 2
    trials = pd.DataFrame({"block": blocks, "value": candidate, "choice": played["choice"].array.codes, "good": good})
    if not 2 <= trials.groupby("block")["value"].nunique().median() <= _MOST_CONTEXTS:
        return 0.0
    last, last_alike = trials.groupby("block").shift(), trials.groupby(["block", "value"]).shift()
    follows = last["value"].notna()
    changed, stayed = follows & (trials["value"] != last["value"]), trials["choice"] == last["choice"]
    if changed.sum() < 0.2 * follows.sum() or _copies_choice_or_outcome(trials, played, changed[stayed].mean()):
        return 0.0

    def foresight(earlier: pd.DataFrame) -> pd.Series:
        """A choice that paid is the one most likely to be repeated."""
        repeated = trials["choice"] == earlier["choice"]
        return (repeated - stayed[follows].mean()) * np.where(earlier["good"] == 1, 1, 0.25)

    gain = (foresight(last_alike) - foresight(last))[changed & last_alike["choice"].notna()]
    return float(gain.sum() / np.sqrt((gain**2).sum())) if gain.mean() > 0.02 else 0.0


def _copies_choice_or_outcome(trials: pd.DataFrame, played: pd.DataFrame, changes_on_a_stay: float) -> bool:
    pairs = trials[["value", "choice"]].drop_duplicates()
    if pairs["choice"].is_unique and pairs.groupby("value").size().min() > 1:
        return False  # Each value has options of its own.
    results = trials.assign(reward=played["reward"].to_numpy()).groupby(["block", "choice", "reward"])["value"]
    repeated = results.size() > 1
    fixed_by_result = repeated.any() and (results.nunique()[repeated] == 1).mean() > 0.9
    return bool(fixed_by_result or not changes_on_a_stay >= 0.1)
