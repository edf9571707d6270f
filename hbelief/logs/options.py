"""Which options each lane has, and which of them each trial offered, chose and showed."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags, Floats, Integers
from hbelief._util.errors import InputError, listing
from hbelief.logs import cells
from hbelief.logs.limits import MAX_OPTIONS, MAX_ROWS_TIMES_OPTIONS

_OFFERED_FIX = "List the options as A|B, in the labels that `choice` uses. If it means no response, pass --missed."

type Refuse = Callable[[Flags, str, str, str], None]
"""(bad rows, column, problem, fix): stops at the first bad cell, if any."""


class Options(NamedTuple):
    labels: np.ndarray  # (lane, option); "" for one that the log never names
    chosen: Flags  # (trial, option)
    offered: Flags
    outcome: Floats  # NaN where not shown


class _Mentions(NamedTuple):
    """Trials, and the label (as a number) that each names."""

    trial: Integers
    label: Integers


class _Vocabulary:
    def __init__(self) -> None:
        self.spellings: list[str] = []
        self._numbers: dict[str, int] = {}

    def number(self, texts: pd.Series) -> Integers:
        keys = cells.label_keys(texts)
        for key, spelling in zip(keys, texts, strict=True):
            if self._numbers.setdefault(key, len(self._numbers)) == len(self.spellings):
                self.spellings.append(spelling)
        return keys.map(self._numbers).to_numpy(np.int64)


def find_options(table: pd.DataFrame, length: Integers, n_options: int | None, refuse: Refuse) -> Options:
    """`table` is in lane order. Options are numbered as they turn up, so that their labels cannot matter."""
    vocabulary, lane = _Vocabulary(), np.repeat(np.arange(len(length)), length)
    choice = table["choice"].array
    played = np.asarray(choice != "")
    chosen = _Mentions(np.flatnonzero(played), vocabulary.number(cells.distinct(choice))[choice.codes[played]])
    listed = _listed(table, vocabulary)
    forgone = _forgone_by_label(table, vocabulary, played)
    mentions = [chosen, listed, *forgone.values()]

    n_labels, n_lanes = len(vocabulary.spellings), len(length)
    pair, pairs = pd.factorize(
        np.concatenate([lane[mention.trial] * n_labels + mention.label for mention in mentions]), size_hint=4 * n_lanes
    )
    pair_lane, pair_label = np.divmod(pairs, n_labels)
    pair_slot = pd.Series(pair_lane).groupby(pair_lane).cumcount().to_numpy()
    chosen_slot, listed_slot, *forgone_slots = np.split(
        pair_slot[pair], np.cumsum([len(mention.trial) for mention in mentions])[:-1]
    )

    named = np.bincount(pair_lane, minlength=n_lanes)
    says_offered = np.zeros(len(lane), dtype=bool)
    says_offered[listed.trial] = True
    lane_says = np.bincount(lane[says_offered], minlength=n_lanes) > 0
    most = n_options or MAX_OPTIONS
    if (crowded := (named > most) & (~lane_says | (named > MAX_OPTIONS))).any():
        labels = [vocabulary.spellings[label] for label in pair_label[pair_lane == crowded.argmax()]]
        limit = f"--options is {n_options}" if n_options else f"hbelief takes at most {MAX_OPTIONS}"
        raise InputError(
            f"Subject {table['subject'].iloc[np.searchsorted(lane, crowded.argmax())]!r} has {len(labels):,} "
            f"options in one context ({listing(labels)}), but {limit}. Check that `choice` is the right column, "
            "and name any code for no response with --missed."
        )
    count = np.where(lane_says, np.maximum(named, n_options or 0), n_options or max(2, int(named.max())))
    width = max(2, int(count.max()))
    if len(lane) * width > MAX_ROWS_TIMES_OPTIONS:
        raise InputError(
            f"The log has {len(lane):,} rows of {width} options, and hbelief takes at most "
            f"{MAX_ROWS_TIMES_OPTIONS:,} rows times options. Split it."
        )

    # With options as the slow axis, sums over them are whole-column operations.
    is_chosen = np.zeros((len(lane), width), dtype=bool, order="F")
    is_chosen[chosen.trial, chosen_slot] = True
    offered = (np.repeat(np.arange(width)[:, None] < count, length, axis=1) & ~says_offered).T
    offered[listed.trial, listed_slot] = True
    refuse((is_chosen & ~offered).any(axis=1), "choice", "is not among the options in `offered`", _OFFERED_FIX)

    outcome = np.full((len(lane), width), np.nan, order="F")
    for (name, shown), slots in zip(forgone.items(), forgone_slots, strict=True):
        outcome[shown.trial, slots] = table[name].to_numpy()[shown.trial]
        absent = (~np.isnan(outcome) & ~offered).any(axis=1)
        refuse(absent, name, "is shown for an option that was not on offer", "Empty it, or mend `offered`.")
    if "forgone" in table:
        shown_other = played & table["forgone"].notna().to_numpy()
        problem = "belongs to no one option, as this trial did not offer exactly two"
        fix = "Use one column forgone_<option> for each option, or say which two were on offer in `offered`."
        refuse(shown_other & (offered.sum(axis=1) != 2), "forgone", problem, fix)
        np.copyto(outcome, table[["forgone"]].to_numpy(), where=offered & ~is_chosen & shown_other[:, None])
    np.copyto(outcome, table[["reward"]].to_numpy(), where=is_chosen)

    names = np.full((n_lanes, width), "", dtype=object)
    names[pair_lane, pair_slot] = np.array(vocabulary.spellings, dtype=object)[pair_label]
    return Options(names, is_chosen, offered, outcome)


def _listed(table: pd.DataFrame, vocabulary: _Vocabulary) -> _Mentions:
    if "offered" not in table:
        return _Mentions(np.empty(0, np.int64), np.empty(0, np.int64))
    offered = table["offered"].array
    parts = cells.distinct(offered).str.split("|", regex=False).explode().astype("str").str.strip()
    parts = parts[~parts.str.lower().isin(cells.NOTHING)].sort_values()
    of_code = pd.DataFrame({"code": parts.index, "label": vocabulary.number(parts.reset_index(drop=True))})
    of_trial = pd.DataFrame({"code": offered.codes.astype(np.int64)}).reset_index().merge(of_code, on="code")
    return _Mentions(of_trial["index"].to_numpy(), of_trial["label"].to_numpy())


def _forgone_by_label(table: pd.DataFrame, vocabulary: _Vocabulary, played: Flags) -> dict[str, _Mentions]:
    names = sorted(name for name in table if name.startswith("forgone_"))
    if not names:
        return {}
    # A header's spaces have become underscores.
    known = {cells.header_key(cells.label_key(spelling)): spelling for spelling in vocabulary.spellings}
    suffixes = [cells.label_key(name.removeprefix("forgone_")) for name in names]
    if known.keys().isdisjoint(suffixes):
        raise InputError(
            f"The column {names[0]!r} should end in an option's label ({listing(filter(None, known))}). If it "
            f"holds the outcome shown for the other option, pass --column forgone={names[0]}; if that was never "
            f"shown, pass --column {names[0]}=none."
        )
    labels = vocabulary.number(pd.Series([known.get(suffix, suffix) for suffix in suffixes], dtype="str"))
    trials = [np.flatnonzero(played & table[name].notna().to_numpy()) for name in names]
    return {
        name: _Mentions(shown, np.full(len(shown), label))
        for name, label, shown in zip(names, labels, trials, strict=True)
    }
