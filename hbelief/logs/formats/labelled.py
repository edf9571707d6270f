"""SPSS's and Stata's files, whose codes may have labels, and may be declared missing."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hbelief._util.errors import InputError, raise_if_out_of_memory
from hbelief.logs.cells import header_key
from hbelief.logs.formats.tables import Table, as_written, from_frame
from hbelief.logs.limits import Allowance, check_rows
from hbelief.logs.rules.columns import ColumnMap
from hbelief.logs.rules.words import value_of_word


def read_labelled(stored: Path, name: str, ending: str, mapping: ColumnMap, allowance: Allowance) -> Table:
    import pyreadstat

    read = pyreadstat.read_dta if ending == ".dta" else pyreadstat.read_sav
    try:
        about = read(stored, metadataonly=True)[1]
        row_bytes = sum(max(8, width) for width in about.variable_storage_width.values()) or 1
        check_rows(about.number_rows or 0, name)
        allowance.check((about.number_rows or 0) * row_bytes, name)
        frame = read(stored, row_limit=allowance.left // row_bytes + 1)[0]
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise_if_out_of_memory(error)
        raise InputError(f"{name} is damaged, or is not what its ending says: {error}") from error
    allowance.spend(max(0, len(frame) * row_bytes - stored.stat().st_size), name)
    for column in (column for column, kind in about.readstat_variable_types.items() if kind == "float"):
        frame[column] = as_written(frame[column].to_numpy(np.float32))
    return from_frame(pd.DataFrame(with_labels(dict(frame.items()), about.variable_value_labels, mapping)), name)


def _are_amounts(labels: Mapping[Any, str]) -> bool:
    """Codes such as 1 for a win and 2 for a loss only number the labels."""
    codes = {word.lower(): code for code, word in labels.items() if not isinstance(code, str)}
    good, bad = ([code for word, code in codes.items() if value_of_word(word) == value] for value in "10")
    if good and bad:
        return bool(min(good) > max(bad))
    only_count = {1, 2} <= set(codes.values()) and min(codes.values()) == 1
    return not only_count or all(f"{code:g}" in word for word, code in codes.items() if code in (1, 2))


def with_labels(
    codes: Mapping[str, pd.Series], labels: Mapping[str, Mapping[Any, str]], mapping: ColumnMap
) -> dict[str, pd.Series]:
    """Each column's labels, with its codes as `NAME_code`.

    Codes that are read as numbers keep the name, and the labels are `NAME_label`. So do all the columns that share
    their labels, such as those of a wide table, if one has a code with no label of its own.
    """
    words = {name: codes[name].map(own) for name, own in labels.items() if own}
    partial = [
        labels[name]
        for name, own in words.items()
        if (own.count(), own.nunique()) != (codes[name].count(), codes[name].nunique())
    ]
    columns: dict[str, pd.Series] = {}
    for name, own in codes.items():
        if name not in words:
            columns[name] = own
            continue
        use = mapping.read_as(header_key(name))
        if (
            use == "codes"
            or (use == "outcomes" and _are_amounts(labels[name]))
            or (not use and labels[name] in partial)
        ):
            columns |= {name: own, f"{name}_label": words[name]}
        else:
            columns |= {name: words[name].astype(object).fillna(own), f"{name}_code": own}
    return columns | {name: own for name, own in codes.items() if name not in words}
