"""Tables with a row for each subject and a column for each trial, in one file or in a file for each variable."""

import re
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np
import pandas as pd

from hbelief._util.errors import InputError, in_prose, listing
from hbelief.logs import cells
from hbelief.logs.column_names import NUMBERED, is_likely
from hbelief.logs.formats.endings import uncompressed
from hbelief.logs.formats.headers import counted_columns
from hbelief.logs.formats.request import Request
from hbelief.logs.formats.tables import Found, without_padding
from hbelief.logs.limits import Allowance, check_rows

_FEWEST_TRIALS = 5
"""Fewer numbered columns are a trial's options or stages, unless --axes says otherwise."""

type Runs = dict[str, dict[int, str]]
"""For each variable, its columns by their numbers."""


def lengthened(found: list[Found], request: Request) -> list[Found]:
    """With a row for each trial. Tables that hold different variables of the same subjects become one."""
    groups: dict[object, list[tuple[Found, Runs]]] = {}
    for number, item in enumerate(found):
        runs = _runs(item := _with_first_numbered(item, request), request)
        # choices_1.csv goes with rewards_1.csv.
        key = (PurePath(item.path).parent, *re.findall(r"\d+", PurePath(item.name).name)) if runs else number
        groups.setdefault(key, []).append((item, runs))
    result = []
    for group in groups.values():
        stems = [stem for _, runs in group for stem in runs]
        for part in [group] if len(set(stems)) == len(stems) else [[member] for member in group]:
            is_log = any(_may_be_choices(stem, request) for _, runs in part for stem in runs)
            result += [_joined(part, request)] if is_log or (stems and request.axes) else [item for item, _ in part]
    return result


def _with_first_numbered(item: Found, request: Request) -> Found:
    """pandas and R turn a heading that is repeated for each trial into `choice`, `choice.1`, `choice.2` and so on."""
    frame = item.table.cells
    repeated = [key for key in frame if all(f"{key}.{number}" in frame for number in range(1, _FEWEST_TRIALS))]
    if not (
        any(_may_be_choices(key, request) for key in repeated) and any(is_likely("reward", key) for key in repeated)
    ):
        return item
    return item._replace(table=item.table._replace(cells=frame.rename(columns={key: f"{key}.0" for key in repeated})))


def _trial_numbers(stems: Runs, name: str, request: Request) -> list[int]:
    """Those of the choices. A run with others, such as a questionnaire's items, is no variable of the trials."""
    choices = [stem for stem in stems if _may_be_choices(stem, request)] or list(stems)
    outcomes = [stem for stem in stems if stem in request.mapping.names_of("reward")]
    outcomes = outcomes or [stem for stem in stems if is_likely("reward", stem)]
    numbers = {number for stem in choices for number in stems[stem]}
    if stem := next((stem for stem in outcomes if not stems[stem].keys() <= numbers), None):
        raise InputError(
            f"{name}: {choices[0]!r} is numbered from {min(numbers)} to {max(numbers)}, but {stem!r} from "
            f"{min(stems[stem])} to {max(stems[stem])}, so their trials cannot be matched. Number them alike."
        )
    counted = [{tuple(re.findall(r"\d+", stem)) for stem in own} - {()} for own in (choices, outcomes)]
    if (
        len(counted[0] & counted[1]) > 1
        and set(choices).isdisjoint(outcomes)
        and "choice2" not in {*stems, *request.mapping.rules}
    ):
        raise InputError(
            f"{name} has two numbers in headings such as {next(iter(stems[choices[0]].values()))!r}, as for a block "
            "and a trial. Number the trials straight through, or save a row for each subject and block."
        )
    return sorted(numbers)


def _may_be_choices(stem: str, request: Request) -> bool:
    return stem in request.mapping.names_of("choice") or (
        "choice" not in request.mapping.rules and is_likely("choice", stem)
    )


def _runs(item: Found, request: Request) -> Runs:
    """Columns with no stem hold what their file is named for."""
    keys, mapping = list(item.table.cells.columns), request.mapping
    if item.table.has_axes or not mapping.names_of("choice").isdisjoint(keys):
        if request.axes and not item.table.has_axes:
            raise InputError(f"{item.name} has a row for each trial already, so leave out --axes.")
        return {}
    if not request.axes and (f"{NUMBERED}1" in keys or not mapping.names_of("trial").isdisjoint(keys)):
        return {}
    if request.axes and (len(request.axes) != 2 or NUMBERED in request.axes):
        raise InputError(
            f"{item.name} is a table, so --axes names its rows and its columns, as in --axes subject,trial."
        )
    runs = counted_columns(keys, 2 if request.axes else _FEWEST_TRIALS)
    if request.axes and request.axes[1] != "trial":
        runs = {"": dict(enumerate((key for key in keys if key not in (*request.axes, "subject")), 1))}
    own = re.sub(r"^[\d\W_]+|[\d\W_]+$", "", item.table.sheet or uncompressed(item.path).stem)
    return {stem or cells.header_key(own) or "values": names for stem, names in runs.items()}


def _joined(group: Sequence[tuple[Found, Runs]], request: Request) -> Found:
    down, across = request.axes or ("subject", "trial")
    items, all_runs = zip(*group, strict=True)
    stems = {stem: names for runs in all_runs for stem, names in runs.items()}
    numbers = _trial_numbers(stems, items[0].name, request)
    stems = {
        stem: names
        for stem, names in stems.items()
        if names.keys() <= set(numbers) or stem in request.mapping.source_names
    }
    frames = _in_one_order(items, down, request)
    n_rows, n_columns = len(frames[0]), len(numbers)
    check_rows(n_rows * n_columns, items[0].name)
    n_others = sum(frame.shape[1] for frame in frames) - sum(map(len, stems.values()))
    Allowance().check(8 * n_rows * n_columns * (len(stems) + n_others), items[0].name)

    columns: dict[str, np.ndarray] = {}
    for item, frame, own in zip(items, frames, all_runs, strict=True):
        runs = {stem: names for stem, names in own.items() if stem in stems}
        counted = {key for names in runs.values() for key in names.values()}
        columns = {key: frame[key].to_numpy(object).repeat(n_columns) for key in frame if key not in counted} | columns
        for stem, names in runs.items():
            if len(runs) == 1 and len(names) < n_columns:
                raise InputError(f"{item.name} has {len(names):,} {across}s, but another table has {n_columns:,}.")
            columns[stem] = frame.reindex(columns=[names.get(number) for number in numbers]).to_numpy(object).ravel()
    row, column = np.divmod(np.arange(n_rows * n_columns), n_columns)
    if down not in columns and (down != "subject" or _row_names(frames[0], request) is None):
        columns[down] = row + 1
    headings = [key.removeprefix(NUMBERED) for key in next(iter(stems.values())).values()]
    columns[across] = np.array(numbers if across == "trial" else headings)[column]

    long = pd.DataFrame(columns, index=frames[0].index[row], dtype=object)
    lead = next((item for item, runs in group if any(_may_be_choices(stem, request) for stem in runs)), items[0])
    table = lead.table._replace(
        cells=without_padding(long, list(stems), row if across == "trial" else column),
        remark=f"Read a row for each {down} and a column for each {across}, of {in_prose(map(repr, stems))}.",
        has_axes=True,
    )
    return Found(lead.path, table, tuple(item.path for item in items))


def _in_one_order(items: Sequence[Found], down: str, request: Request) -> list[pd.DataFrame]:
    """The tables, with their rows matched by the subjects' names, or by their places if one table has none."""
    frames = [_without_filler(item.table.cells) for item in items]
    names, ordered = _row_names(frames[0], request), []
    for item, frame in zip(items, frames, strict=True):
        own = _row_names(frame, request)
        by_place = names is None or own is None or own.equals(names)
        odd = sorted(set(own) ^ set(names)) if names is not None and own is not None else []
        if odd or len(frame) != len(frames[0]) or not (by_place or (own is not None and own.is_unique)):
            see = f": see {listing(odd)}" * bool(odd)
            raise InputError(f"{items[0].name} and {item.name} have a row for each {down}, but not the same ones{see}.")
        ordered.append(frame if by_place else frame.set_axis(own).loc[names])
    return ordered


def _without_filler(frame: pd.DataFrame) -> pd.DataFrame:
    """Without empty rows and repeated headers."""
    texts = cells.text(pd.Series(frame.to_numpy(object).ravel(), dtype=object))
    keys = np.asarray(cells.recode(texts, lambda own: own.map(cells.header_key))).reshape(frame.shape)
    return frame[(keys != "").any(axis=1) & ((keys == np.array(frame.columns)).sum(axis=1) < frame.shape[1] - 1)]


def _row_names(frame: pd.DataFrame, request: Request) -> pd.Index | None:
    keys = [key for key in frame if key in request.mapping.names_of("subject")]
    keys += [key for key in frame if is_likely("subject", key)]
    return pd.Index(cells.recode(cells.text(frame[keys[0]]), cells.subject_keys), dtype="str") if keys else None
