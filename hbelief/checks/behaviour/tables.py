"""Tables whose columns and types are the same for every log, even when they are empty."""

from typing import Any

import pandas as pd

CELL = {
    "agency": "str", "outcome": "str", "forgone": "str", "first": float, "last": float, "n_choices": int,
    "chance": float, "observed": float,
}  # fmt: skip
"""What describes a cell of any measure. `first` and `last` are trials within a lane, counted from 1."""


def table_of(rows: list[dict[str, Any]], columns: dict[str, Any]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=list(columns)).astype(columns)
    return table.fillna({name: "" for name, kind in columns.items() if kind == "str"})
