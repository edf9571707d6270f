"""A log's conditions: for each subject, the sets of lanes that share the values of all the formulas' columns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hbelief._util.arrays import Floats, Integers
from hbelief._util.errors import InputError, column_hint, counted, listing
from hbelief.logs import cells
from hbelief.logs.log import ChoiceLog


class Conditions(NamedTuple):
    table: pd.DataFrame
    """A row for each condition, in order of subject. Columns are named as the formulas spell them."""
    subject: Integers  # (condition,)
    of_lane: Integers  # (lane,)

    @property
    def weights(self) -> Floats:
        """Subjects count equally, and so do each one's conditions."""
        counts = np.bincount(self.subject)
        return 1 / (counts[self.subject] * len(counts))

    @property
    def starts(self) -> Integers:
        """Each subject's first."""
        return np.flatnonzero(np.diff(self.subject, prepend=-1))


def varies_within(values: np.ndarray, groups: np.ndarray) -> bool:
    of_groups = pd.DataFrame(values).groupby(groups)
    return bool((of_groups.max() - of_groups.min()).to_numpy().max() > 1e-12)


def half_of(column: str) -> str:
    """The name of the predictor that says whether a lane has an odd or an even one of a subject's labels."""
    return f"half_of_{column}"


def conditions_of(log: ChoiceLog, columns: Sequence[str], halved: Sequence[str] = ()) -> Conditions:
    """The labels of a `halved` column go to two halves in turn, within each condition that the other columns make."""
    read = [name for name in columns if name not in map(half_of, halved)]
    by_lane = pd.DataFrame({name: _by_lane(log, name) for name in read}, index=range(len(log.lanes.length)))
    for name in halved:
        labels = pd.Series(pd.factorize(_by_lane(log, name), sort=True)[0])
        places = labels.groupby([log.lanes.subject, *(by_lane[other] for other in read)]).rank("dense").astype(int)
        by_lane[half_of(name)] = pd.Categorical.from_codes((places - 1) % 2, ["odd", "even"], ordered=True)
    codes = np.column_stack([log.lanes.subject, *(pd.factorize(by_lane[name], sort=True)[0] for name in by_lane)])
    _, first, of_lane = np.unique(codes, axis=0, return_index=True, return_inverse=True)
    return Conditions(by_lane.iloc[first].reset_index(drop=True), log.lanes.subject[first], of_lane)


def _by_lane(log: ChoiceLog, name: str) -> pd.Series:
    """Blank cells, as on missed trials, take the value of their lane. A whole lane may be blank because it differs."""
    key = name if name in log.table else cells.header_key(name)
    if key not in log.table:
        raise InputError(
            f"A formula uses {name!r}, but the log has no such column. {column_hint(key, list(log.table))} "
            "Join a table of subjects with --covariates."
        )
    values = log.table[key].take(log.rows).reset_index(drop=True)
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.mask(values == "")
    lanes, subjects = log.lanes, np.array(log.subjects)
    of_lanes = values.groupby(lanes.trial_lane)
    if (varies := of_lanes.nunique().to_numpy() > 1).any():
        lane = int(varies.argmax())
        raise InputError(
            f"The predictor {name!r} changes within one block and context of subject "
            f"{str(subjects[lanes.subject[lane]])!r} ({listing(of_lanes.get_group(lane).dropna().unique(), 3)}). A "
            "learner's parameters hold while its values carry over, so a predictor may vary only between subjects, "
            "blocks and contexts. If values do start afresh there, say so with --column block=..."
        )
    by_lane = of_lanes.first()
    if lacking := list(dict.fromkeys(subjects[lanes.subject[by_lane.isna().to_numpy()]])):
        raise InputError(
            f"The predictor {name!r} is empty for {counted(len(lacking), 'subject')}, or for some of their blocks: "
            f"{listing(lacking)}. Fill it in, or leave those trials out with --where. Among numbers, a word such as "
            "'none' counts as empty."
        )
    if isinstance(by_lane.dtype, pd.CategoricalDtype):
        levels = sorted(by_lane.unique(), key=lambda label: cells.natural_key(label.casefold()))
        _check_labels(name, pd.Series(levels, dtype="str"))
        return by_lane.cat.set_categories(levels, ordered=True)
    whole = (by_lane == by_lane.round()).all() and by_lane.abs().max() < cells.LONGEST_EXACT
    return by_lane.astype(np.int64) if whole else by_lane


def _check_labels(name: str, levels: pd.Series) -> None:
    """Each would become a group of its own."""
    if len(errors := levels[cells.are_errors(levels)]):
        raise InputError(
            f"The predictor {name!r} holds {listing(errors)}, where a spreadsheet's formula failed. "
            "Fill in the value, or leave those trials out with --where."
        )
    if alike := cells.lookalikes(levels):
        raise InputError(f"The predictor {name!r} has the labels {listing(alike)}. {cells.LOOKALIKES_FIX}")
