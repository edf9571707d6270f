"""One person is one subject, however their name was saved and however many copies of their file there are."""

import re
import shlex
from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from hbelief._util.arrays import Integers
from hbelief._util.errors import listing
from hbelief.logs import cells
from hbelief.logs.refusal import Refusal
from hbelief.logs.rules.columns import ColumnMap
from hbelief.logs.rules.expressions import both, where_option
from hbelief.logs.rules.rule import Rule
from hbelief.logs.sheet import Sheet

_FEWEST_ROWS_OF_A_COPY = 20
"""Two shorter files may be alike by chance."""


def with_one_spelling(sheet: Sheet, notes: list[str]) -> Sheet:
    """`1` and `1.0` are one subject, as are names that differ only in how Unicode writes them."""
    names = cells.distinct(sheet["subject"])
    keys = cells.subject_keys(names)
    if (cased := keys.drop_duplicates().str.lower().duplicated(keep=False)).any():
        notes.append(
            f"Subjects whose names differ only in case are kept apart: {listing(names[cased.index[cased]], 4)}. "
            "If they are one person, spell them alike."
        )
    if keys.is_unique:
        return sheet
    spelling = names.iloc[names.str.len().argsort(kind="stable")].groupby(keys).transform("first").sort_index()
    merged = listing(spelling[spelling != names].unique())
    notes.append(f"Names that were saved in two ways, as 1 and 1.0 are, count as one subject each: {merged}.")
    return sheet.with_columns({"subject": cells.recode(sheet["subject"], lambda _: spelling)})


def check_no_copied_file(sheet: Sheet, mapping: ColumnMap, where: str | None, notes: list[str]) -> None:
    if len(sheet.file.categories) < 2 or "source" not in sheet.from_path:
        return
    for original, copy in _copies(sheet, mapping):
        drop = where_option(where, f"source != {copy!r}")
        found = f"{copy} has the same trials as {original}. If it is a copy, remove it or pass {drop}."
        subject = mapping.rules.get("subject", Rule())
        if "source" in subject.sources and not subject.pattern:
            notes.append(found)
            return
        in_files = [] if subject.pattern or "subject" in sheet.from_path else subject.sources or ["subject"]
        apart = shlex.quote(f"subject={','.join(['source', *in_files])}")
        answer = {"where": both(where, f"source != {copy!r}")}
        raise Refusal(f"{found} If they are two subjects, pass --column {apart}.", answer)


def _copies(sheet: Sheet, mapping: ColumnMap) -> Iterator[tuple[str, str]]:
    """Files with the very same rows, or with much the same trials and a name that extends the other's."""
    sources = sheet["source"]
    rows: dict[str, Integers] = pd.Series(sources).groupby(sources, observed=True).indices
    trials = _hashes({name: cells.recode(sheet[name], cells.label_keys).codes for name in ("choice", "reward")})

    by_words = {tuple(re.findall(r"[^\W_]+", source.rpartition(".")[0].lower())): source for source in rows}
    for words, copy in by_words.items():
        for start, end in combinations(range(len(words) + 1), 2):
            if (original := by_words.get(words[start:end], copy)) != copy:
                shared = min(len(rows[original]), len(rows[copy]))
                ours, theirs = trials[rows[copy][:shared]], trials[rows[original][:shared]]
                if shared >= 5 and (ours == theirs).mean() >= 0.95:
                    yield original, copy

    own = {
        name: column.codes for name, column in sheet.columns.items() if name not in {*sheet.from_path, *mapping.rules}
    }
    whole_rows = _hashes({**own, **sheet.measured, "": trials})
    seen: dict[bytes, str] = {}
    for copy in sorted(rows, key=len):
        varied = len(rows[copy]) >= _FEWEST_ROWS_OF_A_COPY and len(np.unique(sheet["choice"].codes[rows[copy]])) > 1
        if varied and (original := seen.setdefault(whole_rows[rows[copy]].tobytes(), copy)) != copy:
            yield original, copy


def _hashes(columns: dict[str, np.ndarray]) -> np.ndarray:
    return pd.util.hash_pandas_object(pd.DataFrame(columns), index=False).to_numpy()
