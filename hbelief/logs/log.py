"""A checked choice log."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags, Integers
from hbelief._util.errors import InputError, counted
from hbelief._util.files import write_csv
from hbelief.logs.cells import header_key
from hbelief.logs.fields import STORED, UNSHOWN_OUTCOME
from hbelief.logs.formats.endings import check_csv_name
from hbelief.logs.inputs import Columns
from hbelief.logs.lanes import Lanes
from hbelief.logs.options import Refuse, find_options
from hbelief.logs.ordering import combined_codes, stable_order
from hbelief.logs.scale import Scale, scale_of

_NEEDED = ("subject", "choice", "reward", "offered", "forced", "scored")


@dataclass(frozen=True)
class Reading:
    """How a log was read, and what the reader has to say about it."""

    sources: Sequence[str] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    missed: Sequence[str] = ()
    where: str | None = None
    score_where: str | None = None
    options: int | None = None
    initial_value: float | None = None
    outcome_range: tuple[float, float] | None = None
    covariates: str | None = None
    skipped: Mapping[str, int] = field(default_factory=dict)
    notes: Sequence[str] = ()
    no_outcome: Sequence[str] = ()
    real_outcome: Sequence[str] = ()
    blocks_reset: bool = False
    trial_start: str | None = None
    axes: Sequence[str] = ()
    only_listed: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class ChoiceLog:
    """A checked log of choices, as `read_log` returns it.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each trial, in order of subject, block and time.
    subjects : list of str
        Those with a choice to score, in the order in which fits list them.
    extremes : tuple of float
        The worst and the best outcome shown.

    Examples
    --------
    >>> log = hb.read_log("hbelief-demo/choices.csv")
    >>> log.table[["subject", "trial", "context", "choice", "reward"]].head(3)
      subject  trial context choice  reward
    0       1      1       3      2     0.5
    1       1      2       4      2     0.0
    2       1      3       1      2     0.0
    """

    table: pd.DataFrame
    reading: Reading
    subjects: list[str]
    lanes: Lanes
    rows: Integers
    """The row of `table` for each trial of `lanes`."""
    option_labels: np.ndarray  # (lane, option)
    extremes: tuple[float, float]
    kept_texts: Mapping[str, pd.Categorical] = field(default_factory=dict)
    """Other columns of `table`, as they were saved: `true` and `007` rather than 1.0 and 7.0."""

    @property
    def scale(self) -> Scale:
        return self.lanes.scale

    @property
    def initial_value(self) -> float:
        """Where learners' values start. A wrong one can pass for an asymmetry.

        Returns
        -------
        float
            In the log's units.

        Examples
        --------
        >>> log = hb.read_log("hbelief-demo/choices.csv")
        >>> log.extremes, log.initial_value
        ((0.0, 0.5), 0.25)
        """
        return self.scale.start

    @property
    def has_own_scale(self) -> bool:
        """Whether the ends of the scale are other than the worst and the best outcome."""
        return (self.scale.low, self.scale.high) != self.extremes

    @property
    def left_out(self) -> list[str]:
        """The subjects who have no choice to score, and whom no fit includes.

        Returns
        -------
        list of str
            Their labels.

        Examples
        --------
        >>> hb.read_log("hbelief-demo/choices.csv", score_where="subject != 7").left_out
        ['7']
        """
        everyone = self.table["subject"].cat.categories
        return list(everyone.difference(self.subjects, sort=False)) if len(everyone) > len(self.subjects) else []

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that a fit depends on. File names, row order and other columns do not enter it.

        Returns
        -------
        str
            In hexadecimal.

        Examples
        --------
        >>> hb.read_log("hbelief-demo/choices.csv").fingerprint == hb.load("hbelief-demo").log.fingerprint
        True
        """
        digest = sha256(repr((self.subjects, self.scale.low, self.scale.high, self.lanes.n_options)).encode())
        labelled = self.table.filter(["subject", "block", "context", "trial", "choice"])
        digest.update(pd.util.hash_pandas_object(labelled, index=False).to_numpy().tobytes())
        for name in ("length", "subject", *STORED, "initial_value", "zero"):
            digest.update(np.asarray(getattr(self.lanes, name)).tobytes())
        return digest.hexdigest()

    def write(self, path: str | os.PathLike[str]) -> None:
        """Save the log as a CSV file in the standard format.

        That format has no place for `options`, `initial_value`, `outcome_range` and some answers to the reader's
        questions, so give those again when you read the file.

        Parameters
        ----------
        path : path
            The file to write, or to replace.

        Examples
        --------
        >>> hb.read_log("hbelief-demo/choices.csv", where="trial <= 48").write("first-half.csv")
        >>> hb.read_log("first-half.csv")
        <ChoiceLog: 50 subjects, 2,400 trials>
        """
        check_csv_name(Path(path))
        table = self.table.copy(deep=False)
        for name, texts in self.kept_texts.items():
            table[name] = texts
        # A column of each kind keeps the answer that the log has none, so that the question is not asked again.
        place = table.groupby([name for name in ("subject", "block") if name in table]).cumcount() + 1
        answers = {"context": 1, "offered": "", "trial": place}
        answered = set(map(header_key, self.reading.columns)) - set(table)
        write_csv(table.assign(**{name: answers[name] for name in answers if name in answered}), Path(path))

    def _repr_html_(self) -> str:
        from hbelief.report import notebook

        return notebook.of_log(self)

    def __repr__(self) -> str:
        return f"<ChoiceLog: {counted(len(self.subjects), 'subject')}, {counted(len(self.table), 'trial')}>"


def lane_codes(table: pd.DataFrame) -> Integers:
    """A number for each row's subject, block and context, which sorts as they do."""
    return combined_codes([table[name].array for name in ("subject", "block", "context") if name in table])


def assemble(
    table: pd.DataFrame, reading: Reading, refuse: Refuse | None = None, scale: Scale | None = None
) -> ChoiceLog:
    """Arrange a standard table into lanes. `refuse` reports bad cells; a table checked before has none.

    `scale` is the one that a saved fit was made on.
    """
    codes = lane_codes(table)
    rows = stable_order(codes)
    first_trial = np.flatnonzero(np.diff(codes[rows], prepend=-1))
    length = np.diff(first_trial, append=len(rows))
    needed = [name for name in table if name in _NEEDED or name.startswith("forgone")]
    trials = table[needed].take(rows)

    def refuse_trials(bad: Flags, *message: Any) -> None:
        if refuse and bad.any():
            refuse(bad[np.argsort(rows)], *message)

    options = find_options(trials, length, reading.options, refuse_trials)
    forced = trials["forced"].to_numpy(bool) if "forced" in trials else np.zeros(len(rows), dtype=bool)
    scored = options.chosen.any(axis=1) & ~forced & (options.offered & ~options.chosen).any(axis=1)
    if "scored" in trials:
        scored &= trials["scored"].to_numpy(bool)
    if not scored.any():
        raise InputError(
            "The log has no choice to score: every trial is missed, forced, unscored or offers one option. "
            "Check the `choice` and `forced` columns, and any --score-where."
        )

    subject = trials["subject"].array.codes[first_trial]
    has_choices = np.bincount(subject, weights=np.logical_or.reduceat(scored, first_trial)) > 0
    kept_lanes = has_choices[subject]
    keep = slice(None) if has_choices.all() else np.repeat(kept_lanes, length)
    outcome = options.outcome[keep]
    shown = ~np.isnan(outcome)
    scale = scale or scale_of(outcome, length[kept_lanes], reading.outcome_range, reading.initial_value)
    rules = {header_key(name): rule for name, rule in reading.columns.items()}
    lanes = Lanes(
        length=length[kept_lanes],
        subject=(np.cumsum(has_choices) - 1)[subject[kept_lanes]],
        chosen=options.chosen[keep],
        offered=options.offered[keep],
        shown=shown,
        outcome=np.where(shown, scale.as_seen(outcome), UNSHOWN_OUTCOME),
        forced=forced[keep],
        scored=scored[keep],
        initial_value=float(scale.as_seen(scale.start)),
        zero=float(scale.as_seen(0.0)),
        scale=scale,
        columns=Columns(
            table, rows[keep], length[kept_lanes], options.labels[kept_lanes], options.offered[keep], rules
        ),
    )
    subjects = table["subject"].cat.categories[has_choices].tolist()
    extremes = float(np.fmin.reduce(outcome, axis=None)), float(np.fmax.reduce(outcome, axis=None))
    return ChoiceLog(table, reading, subjects, lanes, rows[keep], options.labels[kept_lanes], extremes)
