"""Logs that could be read in two ways, with different results. Each check stops and offers both readings."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from hbelief._util.arrays import Integers
from hbelief._util.errors import InputError, counted, listing
from hbelief.logs import cells
from hbelief.logs.column_names import PER_OPTION, STANDARD
from hbelief.logs.limits import ROWS_TO_JUDGE_BY
from hbelief.logs.log import lane_codes
from hbelief.logs.refusal import Refusal, by_rules, column_option
from hbelief.logs.rules.suggestions import with_losses

_RARE = 0.05
_CODES = (-1, -9, -99, -999, 99, 999)
"""Beside options that count from 1."""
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
    numbers = pd.Series(cells.numbers(pd.Categorical(labels))[counts.index], counts.index)
    coded = numbers.isin(_CODES)
    suspect |= coded & ~varies & numbers[~coded].between(1, 8).all()
    suspects = suspect.index[suspect]
    if np.bincount(lane[~np.isin(label, suspects)]).max(initial=0) < most:
        odd = ", ".join(f"{labels[suspect]!r} ({counted(counts[suspect], 'choice')})" for suspect in suspects[:6])
        raise Refusal(
            f"{name}: beside {listing(labels[suspect.index[~suspect]])}, `choice` holds {odd}, which may not "
            f"be an option. If it means no response, pass --missed={labels[suspects[0]]}. If it is a slip, mend it. "
            f"If there are {most} options, pass --options {most}.",
            {"missed": [labels[suspects[0]]]},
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


def check_no_forgotten_context(table: pd.DataFrame, name: str, of_outcomes: Collection[str]) -> None:
    """For a log with no context. Values pooled across contexts would erase the learning.

    `of_outcomes` are the columns from which outcomes were made.
    """
    played = _some_choices(table)
    if "offered" in played and played["offered"].nunique() > 1 and played["choice"].nunique() > 2:
        return
    blocks = lane_codes(played)
    others = [column for column in table if column not in STANDARD and not column.startswith(PER_OPTION)]
    others = [column for column in others if column not in of_outcomes]
    evidence = {column: _context_evidence(played, blocks, pd.factorize(played[column])[0]) for column in others}
    for best in sorted(evidence, key=evidence.__getitem__, reverse=True):
        if evidence[best] > 3 and not _is_part_of_outcome(played, best) and not _is_chosen(played, blocks, best):
            fix, answer = f"pass {column_option('context', best)}", by_rules(context=best)
            if _holds_choice(played, best) and played.groupby(blocks)["choice"].nunique().max() > 2:
                fix, answer = "list those in a column `offered`, as A|B", {}
            raise Refusal(
                f"{name} has no `context` column, but choices follow the interleaved column {best!r}: they repeat the "
                f"last choice with the same {best}, not the last choice made. If it names the set of options on show, "
                f"{fix}. If not, pass --column context=none.",
                answer,
            )


def _holds_choice(played: pd.DataFrame, name: str) -> bool:
    """As a context, such a column would give an option a value of its own beside each rival."""
    pairs = played[["choice", name]].drop_duplicates().astype("str").fillna("")
    return all(choice.lower() in text.lower() for choice, text in pairs.to_numpy())


def _is_part_of_outcome(played: pd.DataFrame, name: str) -> bool:
    """As `gain` and `loss` are, whether or not the outcome is their sum."""
    numbers = played.dropna(subset="reward").select_dtypes(float).fillna(0)
    if name not in numbers:
        return False
    if with_losses("reward", numbers["reward"].to_numpy(), {name: numbers[name].to_numpy()}):
        return True
    parts = numbers.drop(columns=["reward", name]).assign(reward=0.0).abs()
    rests = ((numbers["reward"] - sign * numbers[name]).abs() for sign in (1, -1))
    return any(np.allclose(rest, parts[other]) for rest in rests for other in parts)


def _is_chosen(played: pd.DataFrame, blocks: Integers, name: str) -> bool:
    """Whether the column describes the choice, as `good_deck` would: a schedule of contexts ignores the outcomes."""
    value = pd.factorize(played[name])[0]
    ranks, follows = played["reward"].rank(), np.diff(blocks) == 0
    surprise = (ranks - ranks.groupby([blocks, value]).transform("mean")).fillna(0).to_numpy()[:-1][follows]
    stays = (np.diff(value) == 0)[follows]
    effect = (stays - stays.mean()) * surprise
    return bool(effect.sum() > 3 * np.sqrt((effect**2).sum()))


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
