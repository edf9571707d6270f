"""From files, folders, patterns or tables in memory to one sheet."""

import io
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hbelief._util.errors import InputError
from hbelief.logs import cells
from hbelief.logs.column_names import LOSS, NUMBERED, holds_outcomes, is_extra, is_likely
from hbelief.logs.folders import BIDS_SUBJECT, logs_at
from hbelief.logs.formats.endings import uncompressed
from hbelief.logs.formats.frames import as_frame, frames_by_name
from hbelief.logs.formats.request import Request
from hbelief.logs.formats.tables import HEADERS_ABOVE, Found, Table, from_frame, named, sections
from hbelief.logs.formats.wide import lengthened
from hbelief.logs.limits import check_rows
from hbelief.logs.refusal import Refusal, by_rules, column_option
from hbelief.logs.rules.columns import ColumnMap
from hbelief.logs.rules.layouts import with_layout
from hbelief.logs.rules.required import require_columns
from hbelief.logs.sheet import Sheet

type Source = str | os.PathLike[str] | pd.DataFrame | Iterable[Any]


class Gathered(NamedTuple):
    sheet: Sheet
    sources: list[str]
    mapping: ColumnMap
    """Settled for these columns, with any rules that a known layout adds."""
    without_outcomes: list[str]
    """Files that lack the others' column of outcomes."""


class _Part(NamedTuple):
    name: str
    """As the user wrote it, for messages."""
    cells: pd.DataFrame
    semicolons: bool
    constants: dict[str, str]
    saved_as: dict[str, str]


def gather(source: Source, request: Request, of_subjects: Collection[str], notes: list[str]) -> Gathered:
    """The rows of every source. `of_subjects` are the covariates, which rules may read too."""
    if isinstance(source, Iterator) and not isinstance(source, io.IOBase):
        source = list(source)
    if (frame := as_frame(source)) is not None:
        kind, found = "", lengthened(_in_frame("The DataFrame", frame, request.mapping), request)
        constants: list[dict[str, str]] = [{} for _ in found]
    elif frames := frames_by_name(source):
        tables = (item for name, frame in frames.items() for item in _in_frame(f"Table {name}", frame, request.mapping))
        kind, found = "table", lengthened(list(tables), request)
        constants = [dict.fromkeys(("source", "subject"), item.name.removeprefix("Table ")) for item in found]
    else:
        kind, (found, is_bids) = "file", logs_at(_paths_in(source), request, notes)
        constants = _from_paths(found, is_bids)
    notes += list(dict.fromkeys(item.table.remark for item in found if item.table.remark))[:3]

    found = _coded_alike(found)
    in_files = {name for item in found for name in item.table.cells}
    mapping = with_layout(request.mapping, [item.table.cells for item in found])
    mapping = mapping.settled(in_files, {*of_subjects, *(name for own in constants for name in own)})
    lacking = [_outcomes_left_out(item, found, mapping) for item in found]
    parts = [
        _part(item, mapping, own, {*of_subjects, *absent}, alone=len(found) == 1)
        for item, own, absent in zip(found, constants, lacking, strict=True)
    ]
    if not (kind == "file" and is_bids):
        _check_named_by_path(parts, kind, notes)
    names = {part.name: part.constants.get("source", "a DataFrame") for part in parts}
    sources = list(names if kind == "table" else names.values())
    return Gathered(
        _stack(parts, mapping),
        sources,
        mapping,
        [item.name for item, absent in zip(found, lacking, strict=True) if absent],
    )


def _coded_alike(found: list[Found]) -> list[Found]:
    """A variable that keeps its codes in one file, for lack of a value label, keeps them in all."""
    headers = {frozenset(item.table.cells) for item in found}
    stems = {key.removesuffix("_label") for keys in headers for key in keys if key.endswith("_label")}
    coded = {
        stem for stem in stems for keys in headers if {stem, f"{stem}_label"} <= keys and f"{stem}_code" not in keys
    }

    def recoded(frame: pd.DataFrame) -> pd.DataFrame:
        for stem in (stem for stem in coded if f"{stem}_code" in frame and f"{stem}_label" not in frame):
            frame = frame.rename(columns={stem: f"{stem}_label", f"{stem}_code": stem})
        return frame

    return [item._replace(table=item.table._replace(cells=recoded(item.table.cells))) for item in found]


def _paths_in(source: Any) -> list[str | os.PathLike[str]]:
    several = isinstance(source, Iterable) and not isinstance(source, str | bytes | Mapping | io.IOBase)
    given = list(source) if several else [source]
    if strangers := [item for item in given if not isinstance(item, str | os.PathLike)]:
        found = type(strangers[0]).__name__
        raise InputError(
            f"A log cannot be read from {f'a {type(source).__name__} that holds ' * several}a value of type {found}. "
            "Give a path or a list of paths; or a DataFrame, an Arrow table, a dict of columns or a list of rows as "
            "dicts; or a list or dict of such tables."
        )
    return given


def _in_frame(name: str, frame: pd.DataFrame, mapping: ColumnMap) -> list[Found]:
    grid = from_frame(frame, name).cells
    return [
        Found(name, Table(named(rows, header, name)))
        for rows, header in sections(grid, list(grid.columns), mapping.known_names)
    ]


def _from_paths(found: list[Found], is_bids: bool) -> list[dict[str, str]]:
    """The columns that each table's path gives."""
    # Unlike `resolve`, this keeps a link's own name, which is the one that means something.
    paths = [Path(os.path.normpath(Path(item.path).absolute())) for item in found]
    root, constants = Path(os.path.commonpath([path.parent for path in paths])), []
    for item, path in zip(found, paths, strict=True):
        relative, sheet = path.relative_to(root), f":{item.table.sheet}" if item.table.sheet else ""
        in_bids = is_bids and re.search(BIDS_SUBJECT, relative.as_posix())
        constants.append(
            {
                "source": relative.as_posix() + sheet,
                "folder": relative.parent.as_posix() if relative.parent.name else root.name,
                "subject": in_bids[1] if in_bids else uncompressed(relative).with_suffix("").as_posix() + sheet,
            }
        )
    return constants


def _check_named_by_path(parts: list[_Part], kind: str, notes: list[str]) -> None:
    unnamed = {part.name: part.constants for part in parts if "subject" in part.constants}
    subjects = pd.Series([constants["subject"] for constants in unnamed.values()], dtype="str")
    if subjects.duplicated().any():
        twice = subjects[subjects.duplicated()].iloc[0]
        raise InputError(f"Two files would both be subject {twice!r}. Give only one kind, as in '*.csv'.")
    people = subjects.str.extract(BIDS_SUBJECT)[0].dropna()
    if people.duplicated().any() and len(people) == len(subjects):
        rule = r"source~(sub-[A-Za-z0-9]+)"
        raise Refusal(
            f"No column names the subject, and several files are of {people[people.duplicated()].iloc[0]}. If they are "
            f"one person's runs, pass {column_option('subject', rule)}. If each file is one subject, pass "
            "--column subject=source.",
            by_rules(subject=rule),
        )
    if unnamed:
        notes.append(f"No column names the subject, so each {kind} is one subject, named after it.")


def _outcomes_left_out(item: Found, found: list[Found], mapping: ColumnMap) -> set[str]:
    """The columns of outcomes that other tables have, if this one has nothing of the kind, as in a test phase."""
    frame = item.table.cells
    rules = [rule for name, rule in mapping.rules.items() if holds_outcomes(name)]
    read = {name for rule in rules for name in rule.columns_read} | mapping.names_of("reward")
    absent = (read | {"reward"} - mapping.rules.keys()) & mapping.present - {
        *frame,
        *mapping.aliases_in(list(frame)).values(),
    }
    if not absent or len(found) < 2:
        return set()
    others = (set(other.table.cells) for other in found)
    learning = next((names for names in others if not read.isdisjoint(names - set(frame))), None)
    if learning is None:
        return set()
    return (
        set()
        if any(is_likely("reward", name) or re.fullmatch(LOSS, name) for name in set(frame) - learning)
        else absent
    )


def _part(item: Found, mapping: ColumnMap, constants: dict[str, str], supplied: Set[str], alone: bool) -> _Part:
    table = item.table
    if not len(table.cells):
        raise InputError(f"{item.name} has no rows of trials.")
    aliases = mapping.aliases_in(list(table.cells.columns))
    frame = table.cells.rename(columns=aliases)
    constants = {key: value for key, value in constants.items() if key not in frame}
    # A single matrix may well hold many subjects, and has no header to show it.
    unsure = alone and f"{NUMBERED}1" in frame and "subject" not in mapping.rules
    if unsure or (mapping.rules.get("subject") and "subject" not in mapping.source_names):
        constants.pop("subject", None)
    require_columns(item.name, table.cells, mapping, {*constants, *supplied}, table.remark)
    return _Part(item.name, frame, table.semicolons, constants, {new: old for old, new in aliases.items()})


def _stack(parts: list[_Part], mapping: ColumnMap) -> Sheet:
    sizes = [len(part.cells) for part in parts]
    check_rows(sum(sizes), "The log")
    of_part = np.repeat(np.arange(len(parts), dtype=np.min_scalar_type(-len(parts))), sizes)

    def column(name: str) -> pd.Categorical:
        if not any(name in part.cells for part in parts):
            return cells.text(pd.Series([part.constants.get(name, "") for part in parts]))[of_part]
        if len(parts) == 1:
            return cells.text(parts[0].cells[name])
        pieces = [
            part.cells[name].astype(object)
            if name in part.cells
            else pd.Series([part.constants.get(name, "")] * size, dtype=object)
            for part, size in zip(parts, sizes, strict=True)
        ]
        return cells.text(pd.concat(pieces, ignore_index=True))

    files = [part.name for part in parts]
    names = dict.fromkeys(name for part in parts for name in (*part.cells.columns, *part.constants))
    measured = {
        name: np.concatenate([part.cells[name].to_numpy() for part in parts])
        for name in names
        if is_extra(name, mapping.known_names)
        and all(name in part.cells and part.cells[name].dtype == np.float64 for part in parts)
    }
    columns = {name: column(name) for name in names if name not in measured}
    if "trial" not in columns and "trial" not in mapping.rules and mapping.response_column in columns:
        heading = parts[0].saved_as.get(mapping.response_column, mapping.response_column)
        repeats = cells.holds(
            columns[mapping.response_column], [heading, heading.replace("_", " ")] * (not heading.isdigit())
        )
        if repeats.any() or len(parts) > len(set(files)):
            measured[HEADERS_ABOVE] = np.cumsum(repeats, dtype=float) + of_part
    return Sheet(
        columns=columns,
        measured=measured,
        from_path=frozenset(name for name in names if all(name in part.constants for part in parts)),
        file=pd.Categorical(files, categories=list(dict.fromkeys(files)))[of_part],
        row=np.concatenate([part.cells.index.to_numpy(np.int64) for part in parts]),
        semicolons=any(part.semicolons for part in parts),
        saved_as=parts[0].saved_as,
    )
