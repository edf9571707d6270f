"""PsychoPy saves a list where it stores all the keys of a trial: `['f']`, `['f', 'f']`, or `[]` for none."""

import pandas as pd

from hbelief.logs import cells
from hbelief.logs.refusal import by_rules, column_option
from hbelief.logs.rules.columns import ColumnMap
from hbelief.logs.sheet import Sheet

_FIRST_TIME = r"^\[\s*([0-9.eE+-]*)(?:,[0-9.eE+\-, ]*)?\]$"
_KEY_PATTERNS = {"first": r"(\w+)", "last": r"(\w+)\W*$"}


def with_single_keys(sheet: Sheet, mapping: ColumnMap) -> Sheet:
    """A key that was pressed once or repeated is that key, at the time of its first press."""
    searched = {rule.sources[0] for rule in mapping.rules.values() if rule.pattern}
    keys = {mapping.response_column, *(name for name in sheet.columns if name.endswith(".keys"))}
    times = {name for name in sheet.columns if name == "rt" or name.endswith(".rt")}

    def single(name: str, texts: pd.Series) -> pd.Series:
        if name in searched:
            return texts.mask(texts == "[]", "")
        if name in times:
            return texts.str.replace(_FIRST_TIME, r"\1", regex=True)
        listed = texts.str.contains(r"^\[|\|")
        return texts.mask(listed, texts[listed].map(cells.one_key)).astype("str")

    return sheet.with_columns(
        {name: cells.recode(sheet[name], lambda texts: single(name, texts)) for name in keys | times if name in sheet}  # noqa: B023
    )


def check_one_key(sheet: Sheet, column: str, mapping: ColumnMap) -> None:
    """Stop where different keys were pressed on one trial. `column` holds the responses."""
    several = cells.distinct(sheet[column]).str.fullmatch(r"""\[\s*u?['"]\w+['"](\s*,\s*u?['"]\w+['"])+\s*\]""")
    if not several.any():
        return
    response, rule = sheet.saved_as.get(column, column), mapping.rules.get("choice")

    def rules_for(which: str) -> dict[str, str]:
        taken = f"{response}~{_KEY_PATTERNS[which]}"
        if rule and rule.picks:
            return {f"{which}_key": taken, "choice": f"{which}_key:{mapping.in_words['choice'].partition(':')[2]}"}
        return {"choice": taken}

    first, last = (" ".join(column_option(*pair) for pair in rules_for(which).items()) for which in _KEY_PATTERNS)
    fix = f"If the first one counted, pass {first}. If the last one did, pass {last}."
    bad = cells.rows_with(sheet[column], several)
    sheet.refuse(bad, column, "holds different keys", fix, by_rules(**rules_for("first")))
