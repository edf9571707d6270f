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
    columns: dict[str, pd.Series] = {}
    for column, values in frame.items():
        if about.readstat_variable_types[column] == "float":
            values = pd.Series(as_written(values.to_numpy(np.float32)))
        columns |= with_labels(column, values, about.variable_value_labels.get(column, {}), mapping)
    return from_frame(pd.DataFrame(columns), name)


def with_labels(name: str, codes: pd.Series, labels: Mapping[Any, str], mapping: ColumnMap) -> dict[str, pd.Series]:
    """The labels, with the codes as `NAME_code`. But codes that are read as numbers, or have not each a label of their
    own, keep the name, and the labels are `NAME_label`."""
    if not labels:
        return {name: codes}
    words = codes.map(labels)
    complete = words.count() == codes.count() and words.nunique() == codes.nunique()
    if complete and not mapping.wants_codes(header_key(name)):
        return {name: words, f"{name}_code": codes}
    return {name: codes, f"{name}_label": words}
