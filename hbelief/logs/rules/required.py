"""Whether a table has the columns that its rules read and that every log needs, and what to pass if not."""

import re
from collections.abc import Set

import pandas as pd

from hbelief._util.errors import InputError, column_hint, listing
from hbelief.logs.column_names import ALIASES, LIKELY, NUMBERED, RIVALS
from hbelief.logs.refusal import Refusal, by_rules, column_option
from hbelief.logs.rules.columns import ColumnMap
from hbelief.logs.rules.expressions import parse
from hbelief.logs.rules.suggestions import first_rows, suggested_rules


def require_columns(file: str, frame: pd.DataFrame, mapping: ColumnMap, supplied: Set[str], remark: str) -> None:
    """`supplied` columns come from elsewhere: the file's path, the covariates or the log's other files.

    `remark` says how the table was found in its file, which may be the cause.
    """
    try:
        _require(file, frame, mapping, supplied)
    except InputError as error:
        error.args = (f"{error} {remark}".strip(),)
        raise


def _require(file: str, frame: pd.DataFrame, mapping: ColumnMap, supplied: Set[str]) -> None:
    present = list(frame.columns)
    in_file = {*present, *mapping.aliases_in(present).values()}
    for name, rule in mapping.rules.items():
        made = mapping.available_to(name) - mapping.present | {"choice"} & mapping.rules.keys() - {name}
        for source in rule.columns_read:
            if source not in in_file | supplied | made:
                hint = _hint(name, source, present, mapping)
                raise InputError(f"{file} has no column {source!r}, which --column {name}= names. {hint}")
    for alias, name in mapping.aliases_in(present).items():
        rivals = [column for column in present if name not in mapping.rules and re.fullmatch(RIVALS[name], column)]
        if rivals:
            rival = suggested_rules({name: rivals}, frame, None)[name]
            raise Refusal(
                f"{file}: either {alias!r} or {rival!r} may be the {name}. "
                f"Pass --column {name}={alias} or {column_option(name, rival)}.",
                by_rules(**{name: alias}),
            )
    likely = {
        name: [column for column in present if re.fullmatch(pattern, column) and column not in mapping.known_names]
        for name, pattern in LIKELY.items()
        if name not in in_file and name not in mapping.rules
    }
    numbered = f"{NUMBERED}1" in present
    # A file's name stands in for its subject only if no column looks like a better answer.
    if missing := [name for name, similar in likely.items() if name not in supplied or similar]:
        raise _without_header(file, frame) if numbered else _lacking(file, frame, mapping, missing, likely, supplied)


def _hint(name: str, source: str, present: list[str], mapping: ColumnMap) -> str:
    rule, written = mapping.rules[name], mapping.in_words[name]
    if rule.is_copy and re.search(r"[<>=*+(']", written):
        try:
            parse(written, "A rule that is no column's name")
        except InputError as error:
            return str(error)
        return "An expression must read at least one column."
    quotes = rule.expression or source in dict(rule.by_value).values()
    if f"{NUMBERED}1" in present:
        return f"It has no header, so its columns go by number: 1 or {NUMBERED}1, and so on. It has {len(present)}."
    return column_hint(source, present) + " A label that is no column needs quotes." * bool(quotes)


def _without_header(file: str, frame: pd.DataFrame) -> InputError:
    numbered = frame.filter(regex=rf"^{NUMBERED}\d+$")
    found = (
        f"{file} has no header, so its {numbered.shape[1]} columns go by number. They begin: {first_rows(numbered)}."
    )
    if "subject" in frame:
        return InputError(f"{found} Say which is which, as in --column choice=1 --column reward=2.")
    return InputError(
        f"{found} Say which is which, as in --column subject=1 --column choice=2 --column reward=3, and likewise for "
        "any block, context and trial. If a file is one subject's, pass --column subject=source. If each row is one "
        "subject's, and each file one variable's, pass --axes subject,trial."
    )


def _lacking(
    file: str,
    frame: pd.DataFrame,
    mapping: ColumnMap,
    missing: list[str],
    likely: dict[str, list[str]],
    supplied: Set[str],
) -> InputError:
    present = list(frame.columns)
    choice = next((column for column in (mapping.response_column, *ALIASES["choice"]) if column in present), None)
    rules = suggested_rules({name: likely[name] for name in missing}, frame, choice)
    options = " ".join(column_option(name, rule) for name, rule in rules.items())
    by_file = ", or --column subject=source if each file is one subject" * (
        "subject" in supplied and "subject" in missing
    )
    events = " If a trial lies on several rows, say where each begins with --trial-start." * any(
        re.fullmatch(r"events?(_?(type|name|code))?|trial_type", column) and "NAME" in rules.values()
        for column in present
    )
    return Refusal(
        f"{file} has no {' or '.join(map(repr, missing))} column. It has {listing(present, 30)}. "
        f"Say which to use, as in {options}{by_file}.{events}",
        None if "NAME" in rules.values() else by_rules(**rules),
    )
