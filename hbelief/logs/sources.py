"""From files, folders, patterns or tables in memory to one sheet."""

import glob
import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hbelief._util.errors import InputError, counted, listing
from hbelief.logs import cells
from hbelief.logs.column_names import is_extra
from hbelief.logs.formats.endings import SUFFIXES, TRANSCRIPT_ENDING
from hbelief.logs.formats.frames import as_frame, frames_by_name
from hbelief.logs.formats.reader import read_tables
from hbelief.logs.formats.tables import HEADERS_ABOVE, Table, from_frame, named, sections
from hbelief.logs.limits import MAX_BYTES, MAX_ROWS
from hbelief.logs.rules.columns import ColumnMap
from hbelief.logs.rules.layouts import with_layout
from hbelief.logs.sheet import Sheet

type Source = str | os.PathLike[str] | pd.DataFrame | Iterable[Any]


class _Found(NamedTuple):
    name: str
    table: Table
    constants: dict[str, str]


class _Part(NamedTuple):
    name: str
    """As the user wrote it, for messages."""
    cells: pd.DataFrame
    semicolons: bool
    constants: dict[str, str]
    saved_as: dict[str, str]


def gather(source: Source, mapping: ColumnMap, notes: list[str]) -> tuple[Sheet, list[str], ColumnMap]:
    """The rows of every source, the sources' names, and the rules with any that a known layout adds."""
    if isinstance(source, Iterator) and not isinstance(source, io.IOBase):
        source = list(source)
    if (frame := as_frame(source)) is not None:
        parts, mapping = _parts(_found_in_frame("The DataFrame", frame, mapping, {}), mapping)
        return _stack(parts, mapping), ["a DataFrame"], mapping
    if frames := frames_by_name(source):
        kind, found = "table", []
        for name, frame in frames.items():
            found += _found_in_frame(f"Table {name}", frame, mapping, {"source": name, "subject": name})
    else:
        kind, found = "file", _found_in_files(_find_files(_paths_in(source), notes), mapping)
    parts, mapping = _parts(found, mapping)
    if subjects := list(
        {part.name: part.constants["subject"] for part in parts if "subject" in part.constants}.values()
    ):
        if len(set(subjects)) < len(subjects):
            twice = next(name for name in subjects if subjects.count(name) > 1)
            raise InputError(f"Two files would both be subject {twice!r}. Give only one kind, as in '*.csv'.")
        notes.append(f"No column names the subject, so each {kind} is one subject, named after it.")
    names = {part.name: part.constants.get("source", Path(part.name).name) for part in parts}
    return _stack(parts, mapping), list(names if frames else names.values()), mapping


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


def _found_in_frame(name: str, frame: pd.DataFrame, mapping: ColumnMap, constants: dict[str, str]) -> list[_Found]:
    grid = from_frame(frame, name).cells
    return [
        _Found(name, Table(named(rows, header, name)), constants)
        for rows, header in sections(grid, list(grid.columns), mapping.known_names)
    ]


def _found_in_files(paths: list[Path], mapping: ColumnMap) -> list[_Found]:
    root = Path(os.path.commonpath([_absolute(path).parent for path in paths]))
    found = []
    for path in paths:
        relative = _absolute(path).relative_to(root)
        for table in read_tables(path, mapping):
            sheet = f":{table.sheet}" if table.sheet else ""
            constants = {
                "source": relative.as_posix() + sheet,
                "folder": relative.parent.as_posix() if relative.parent.name else root.name,
                "subject": relative.with_suffix("").as_posix() + sheet,
            }
            found.append(_Found(f"{path}{sheet}", table, constants))
    return found


def _absolute(path: Path) -> Path:
    """Unlike `resolve`, this keeps a link's own name, which is the one that means something."""
    return Path(os.path.normpath(path.absolute()))


def _find_files(wanted: Sequence[str | os.PathLike[str]], notes: list[str]) -> list[Path]:
    found: dict[Path, Path] = {}
    for source in wanted:
        path = Path(source).expanduser()
        # Unlike Path.glob, glob.glob takes absolute patterns and passes over dot files, as a shell does.
        pattern = glob.escape(str(path)) if path.exists() else str(path)
        matches = sorted(map(Path, glob.glob(pattern, recursive=True)), key=cells.natural_key)  # noqa: PTH207
        if not matches:
            raise InputError(f"There is no file {source}.")
        for match in matches:
            for file in _logs_in(match, notes) if match.is_dir() else [match]:
                found.setdefault(file.resolve(), file)
    if not found:
        raise InputError("No log was given.")
    if (size := sum(path.stat().st_size for path in found.values())) > MAX_BYTES:
        raise InputError(
            f"The log takes {size / 1e6:,.0f} MB, and hbelief reads at most {MAX_BYTES / 1e6:,.0f} MB. "
            "Drop the columns that it does not need, or split it."
        )
    return list(found.values())


def _logs_in(folder: Path, notes: list[str]) -> list[Path]:
    # Dot files and Excel's ~$ locks are nobody's data.
    files = [
        path
        for path in sorted(folder.rglob("*"), key=cells.natural_key)
        if path.is_file() and not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
    ]
    logs = [path for path in files if path.suffix.lower() in SUFFIXES and not path.name.endswith(TRANSCRIPT_ENDING)]
    if others := sorted(path.name for path in set(files) - set(logs)):
        notes.append(f"Passed over {counted(len(others), 'file')} of other kinds: {listing(others, 3)}.")
    if not logs:
        raise InputError(f"The folder {folder} has no file that ends in {listing(sorted(SUFFIXES), 20)}.")
    return logs


def _parts(found: list[_Found], mapping: ColumnMap) -> tuple[list[_Part], ColumnMap]:
    mapping = with_layout(mapping, [table.cells for _, table, _ in found])
    return [_part(name, table, mapping, constants) for name, table, constants in found], mapping


def _part(name: str, table: Table, mapping: ColumnMap, constants: dict[str, str]) -> _Part:
    if not len(table.cells):
        raise InputError(f"{name} has no rows of trials.")
    aliases = mapping.aliases_in(list(table.cells.columns))
    frame = table.cells.rename(columns=aliases)
    constants = {key: value for key, value in constants.items() if key not in frame}
    if mapping.rules.get("subject") and "subject" not in mapping.source_names:
        constants.pop("subject", None)
    mapping.require(name, table.cells, set(constants))
    return _Part(name, frame, table.semicolons, constants, {new: old for old, new in aliases.items()})


def _stack(parts: list[_Part], mapping: ColumnMap) -> Sheet:
    sizes = [len(part.cells) for part in parts]
    if sum(sizes) > MAX_ROWS:
        raise InputError(f"The log has {sum(sizes):,} rows, and hbelief reads at most {MAX_ROWS:,}. Split it.")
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
    if "trial" not in columns and "trial" not in mapping.rules:
        heading = parts[0].saved_as.get(mapping.response_column, mapping.response_column)
        repeats = cells.holds(columns[mapping.response_column], [heading, heading.replace("_", " ")])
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
