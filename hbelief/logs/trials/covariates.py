"""Joining a table with one row for each subject to a log's rows."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from hbelief._util.errors import InputError, counted, listing
from hbelief.logs import cells
from hbelief.logs.column_names import STANDARD
from hbelief.logs.folders import files_at
from hbelief.logs.formats.frames import as_frame
from hbelief.logs.formats.packed import Unpacker
from hbelief.logs.formats.reader import read_tables
from hbelief.logs.formats.request import Request
from hbelief.logs.formats.tables import Table, from_frame
from hbelief.logs.refusal import Refusal
from hbelief.logs.rules.columns import ColumnMap
from hbelief.logs.sheet import Sheet

type CovariateSource = str | os.PathLike[str] | pd.DataFrame


class Covariates(NamedTuple):
    name: str
    table: pd.DataFrame
    """Text, indexed by subject."""

    def of_subjects(self, subject: pd.Categorical) -> dict[str, pd.Categorical]:
        rows = self.table.reindex(cells.subject_keys(cells.distinct(subject)), fill_value="")
        return {name: cells.text(rows[name])[subject.codes] for name in rows}

    def join(self, sheet: Sheet, made: Collection[str]) -> Sheet:
        """Rows of subjects that the table lacks get blanks, since `--where` may yet remove them."""
        joined = self.of_subjects(sheet["subject"])
        # A rule may have made something else of a covariate, under its name.
        joined = {f"original_{name}" if name in made else name: column for name, column in joined.items()}
        for name in list(joined):
            if name in STANDARD:
                raise InputError(f"{self.name} has a column {name!r}, a name that logs use for trials. Rename it.")
            if name in sheet.measured or (name in sheet and name not in sheet.from_path):
                theirs, ours = (np.asarray(cells.recode(e, cells.label_keys)) for e in (joined[name], sheet.text(name)))
                if (differs := (theirs != ours) & (ours != "") & (theirs != "")).any():
                    row = int(differs.argmax())
                    raise InputError(
                        f"The column {name!r} is {ours[row]!r} in {sheet.place(row)}, but {theirs[row]!r} for that "
                        f"subject in {self.name}. Correct or rename one of them."
                    )
                filled = np.where(ours == "", np.asarray(joined[name]), np.asarray(sheet.text(name)))
                joined[name] = cells.text(pd.Series(filled))
        measured = {name: values for name, values in sheet.measured.items() if name not in joined}
        return replace(sheet, measured=measured).with_columns(joined)

    def with_its_subjects(self, sheet: Sheet, only_listed: bool, skipped: dict[str, int], notes: list[str]) -> Sheet:
        """Stop at a subject that the table lacks, or leave them out."""
        names = cells.distinct(sheet["subject"])
        listed = cells.rows_with(sheet["subject"], cells.subject_keys(names).isin(self.table.index))
        if not (missing := list(sheet["subject"][~listed].unique())):
            return sheet
        found = f"{self.name} lacks {counted(len(missing), 'subject')} of the log: {listing(missing)}."
        unused = self.table.index.difference(cells.subject_keys(names)).to_series(index=None)
        spelled = dict(zip(cells.label_keys(unused.reset_index(drop=True)), unused, strict=True))
        if alike := [spelled[key] for key in cells.label_keys(pd.Series(missing, dtype="str")) if key in spelled]:
            raise InputError(
                f"{found} It has {alike[0]!r}, but names must match exactly; a spreadsheet may have made numbers "
                "of them."
            )
        if not listed.any():
            raise InputError(
                f"{found} It has {listing(self.table.index, 4)}, and none of the log's. Name them alike, as with "
                "--column subject=RULE."
            )
        if not only_listed:
            raise Refusal(
                f"{found} Add them, or pass --only-listed to keep only those that it lists.",
                {"only_listed": True},
            )
        notes.append(f"{found} They are left out.")
        skipped["of subjects that the covariates lack"] = int((~listed).sum())
        return sheet.take(listed)


def read_covariates(source: CovariateSource, mapping: ColumnMap) -> Covariates:
    """The subjects' column is called `subject`, or what it is called in the log."""
    if isinstance(source, str | os.PathLike):
        name, found = str(source), _only_table(Path(source), mapping)
    elif (frame := as_frame(source)) is not None:
        found = from_frame(frame, name := "The table of covariates")
    else:
        raise InputError(
            f"Covariates cannot be read from a value of type {type(source).__name__}. Give a path or a table."
        )
    rule = mapping.rules.get("subject")
    aliases = [alias for alias, meaning in ColumnMap({}).aliases_in(list(found.cells)).items() if meaning == "subject"]
    key = next(
        (column for column in ["subject", *(rule.sources if rule else ()), *aliases] if column in found.cells), None
    )
    if key is None:
        raise InputError(f"{name} has no column 'subject'. It has {listing(found.cells, 30)}: rename the right one.")
    columns = {column: cells.text(found.cells[column]) for column in found.cells}
    rows = found.cells.index.to_numpy(np.int64)
    sheet = Sheet(columns, pd.Categorical([name] * len(rows)), rows, semicolons=found.semicolons)
    for column in columns.keys() - {key}:
        if isinstance(cells.typed(sheet[column]), np.ndarray):
            sheet.numbers(column)  # Refuses 1,250 where the mark is ambiguous.
    columns[key] = cells.recode(columns[key], cells.subject_keys)
    table = pd.DataFrame(columns, index=rows).astype("str").drop_duplicates()
    table = table[table[key] != ""]
    if (twice := table[key].duplicated()).any():
        raise InputError(
            f"{name}, row {twice.idxmax()}: subject {table[key][twice].iloc[0]!r} has a second row, with other values. "
            "Give each subject one row. What changes between blocks belongs in the log."
        )
    return Covariates(name, table.set_index(key))


def _only_table(path: Path, mapping: ColumnMap) -> Table:
    with Unpacker() as unpacker:
        file, *more = files_at(path, unpacker)
        if more:
            raise InputError(
                f"{path} matches several files. The covariates are one table, with a row for each subject."
            )
        of_subjects = ColumnMap({name: rule for name, rule in mapping.written.items() if name == "subject"})
        first, *others = read_tables(file, Request(of_subjects), unpacker)
    if any(other.sheet != first.sheet for other in others):
        sheets = listing(file.sheet for file in (first, *others))
        raise InputError(f"{path} has several sheets of subjects: {sheets}. Save the covariates as one.")
    return first._replace(cells=pd.concat(table.cells for table in (first, *others)))
