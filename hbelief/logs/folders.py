"""From paths and patterns to the tables that are logs. A folder or an archive may hold other things too."""

import glob
import os
import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePath
from typing import NamedTuple

from hbelief._util.errors import InputError, counted, listing
from hbelief.logs import cells
from hbelief.logs.column_names import NUMBERED, is_likely
from hbelief.logs.formats.endings import ARCHIVES, EXPORTS, TABLES, TRANSCRIPT_ENDING, ending_of, uncompressed
from hbelief.logs.formats.packed import File, Unpacker, is_hidden
from hbelief.logs.formats.reader import UnreadLogError, read_tables
from hbelief.logs.formats.request import Request
from hbelief.logs.formats.tables import Found
from hbelief.logs.formats.wide import lengthened
from hbelief.logs.limits import TooLargeError
from hbelief.logs.refusal import Refusal
from hbelief.logs.rules.columns import ColumnMap

BIDS_SUBJECT = r"(?:^|/)(sub-[A-Za-z0-9]+)_[^/]*$"
_BIDS_LOG = re.compile(r"sub-[A-Za-z0-9]+_(?:.*_)?task-([^_]+)_(?:.*_)?(?:events|beh)\.tsv")
_ABOUT = re.compile(r"(read_?me|licen[cs]e|changes|changelog)\b.*", re.IGNORECASE)


class Logs(NamedTuple):
    found: list[Found]
    is_bids: bool


def logs_at(wanted: Sequence[str | os.PathLike[str]], request: Request, notes: list[str]) -> Logs:
    with Unpacker() as unpacker:
        given, inside, seen = list[File](), list[File](), dict[tuple[Path, str], File]()
        for source in wanted:
            matches = files_at(source, unpacker)
            for match in matches:
                contents = _contents(match, unpacker)
                for file in [match] if contents is None else contents:
                    if seen.setdefault((file.path.resolve(), file.part), file) is file:
                        (given if contents is None else inside).append(file)
        if not seen:
            raise InputError(f"{wanted[0]} has no files." if wanted else "No log was given.")
        is_bids = any(file.path.name in ("dataset_description.json", "participants.tsv") for file in inside)
        is_bids = is_bids and any(_BIDS_LOG.fullmatch(file.path.name) for file in inside)
        candidates = _of_bids(inside, wanted[0]) if is_bids else [file for file in inside if _may_be_a_log(file.path)]
        if not given and not candidates:
            raise InputError(f"The folder {wanted[0]} has no file that ends in {listing(sorted(TABLES), 30)}.")
        found = _Search(request._replace(one_of_many=len(given) + len(candidates) > 1), unpacker).run(given, candidates)
    paths = {file.path: place for place, file in reversed(list(enumerate(seen.values())))}
    used = {
        parent for item in found for path in map(Path, (item.path, *item.joined)) for parent in (path, *path.parents)
    }
    if others := sorted(file.path.name for file in inside if file.path not in used):
        notes.append(f"Passed over {counted(len(others), 'file')} of other kinds: {listing(others, 3)}.")
    found.sort(
        key=lambda item: next(paths[path] for path in (Path(item.path), *Path(item.path).parents) if path in paths)
    )
    return Logs(found, is_bids)


def files_at(source: str | os.PathLike[str], unpacker: Unpacker) -> list[File]:
    """What a path or a pattern names. It may lead into an archive, and end in `:PART`."""
    path = Path(source).expanduser()
    stem, _, part = path.name.rpartition(":")
    for whole, own in [(path, ""), (path.parent / stem, part)] if stem and part else [(path, "")]:
        # Unlike Path.glob, glob.glob takes absolute patterns and passes over dot files, as a shell does.
        pattern = glob.escape(str(whole)) if whole.exists() else str(whole)
        matches = sorted(map(Path, glob.glob(pattern, recursive=True)), key=cells.natural_key)  # noqa: PTH207
        files = [File(match, part=own) for match in matches]
        for archive in (parent for parent in whole.parents if ending_of(parent) in ARCHIVES and parent.is_file()):
            patterns = (str(whole), str(whole).replace(f"**{os.sep}", ""), str(whole / "*"))
            members = unpacker.members(File(archive, part=own))
            files = [
                file
                for file in members
                if file.path == whole or any(fnmatchcase(str(file.path), way) for way in patterns)
            ]
        if files:
            return files
    raise InputError(f"There is no file {source}.")


def _contents(file: File, unpacker: Unpacker) -> list[File] | None:
    """None unless it is a folder or an archive."""
    if not file.open_member and file.path.is_dir():
        paths = sorted(file.path.rglob("*"), key=cells.natural_key)
        return [
            File(path, part=file.part)
            for path in paths
            if path.is_file() and not is_hidden(path.relative_to(file.path).parts)
        ]
    return unpacker.members(file) if ending_of(file.path) in ARCHIVES else None


def _may_be_a_log(path: Path) -> bool:
    return (
        ending_of(path) in TABLES | ARCHIVES
        and not path.name.endswith(TRANSCRIPT_ENDING)
        and not _ABOUT.fullmatch(path.name)
    )


def _of_bids(files: list[File], folder: object) -> list[File]:
    logs = [file for file in files if _BIDS_LOG.fullmatch(file.path.name)]
    logs = [file for file in logs if {"derivatives", "sourcedata"}.isdisjoint(file.path.parts)] or logs
    if len(tasks := sorted({_BIDS_LOG.sub(r"\1", file.path.name) for file in logs})) > 1:
        pattern = Path(str(folder)) / "sub-*" / "**" / f"*task-{tasks[0]}_*.tsv"
        raise InputError(
            f"{folder} has the tasks {listing(tasks)}. Name one, as in '{pattern}', with "
            "--column 'subject=source~(sub-[A-Za-z0-9]+)'."
        )
    return logs


class _Search:
    """A file that was named is a log. One that lies in a folder is, unless it is plainly something else."""

    def __init__(self, request: Request, unpacker: Unpacker) -> None:
        self.request, self.unpacker = request, unpacker
        self.failures: dict[PurePath | str, InputError] = {}

    def run(self, given: list[File], candidates: list[File]) -> list[Found]:
        exports = [file for file in candidates if file.path.suffix.lower() in EXPORTS]
        on_disk = [file.path for file in given + exports if not file.open_member and file.path.is_file()]
        if on_disk:
            self.unpacker.allowance.check(sum(path.stat().st_size for path in on_disk), on_disk[-1])
        tables = self._read(given, sure=True) + self._read(exports)
        logs = self._logs_among(tables)
        # Beside exports, a program's own files and archives are usually the same data again.
        others = [file for file in candidates if file.path.suffix.lower() not in EXPORTS]
        if logs:
            shapes, stems = {_shape_of(item.path) for item in logs}, {_stem_of(item.path) for item in logs}
            others = [file for file in others if _shape_of(file.path) in shapes and _stem_of(file.path) not in stems]
        others = [
            inner for file in others for inner in _contents(file, self.unpacker) or [file] if _may_be_a_log(inner.path)
        ]
        if others:
            logs = self._logs_among(tables := tables + self._read(others))
        found, named = lengthened(tables, self.request), {file.path for file in given}
        paths = [item.path for item in logs] or self._likeliest(found)
        shapes, endings = set(map(_shape_of, paths)), set(map(ending_of, paths))
        for path, error in self.failures.items():
            if _shape_of(path) in shapes or ending_of(path) in endings:
                raise error
        return [
            item
            for item in found
            if item.path in named
            or _shape_of(item.path) in shapes
            or (ending_of(item.path) in endings and not self._is_foreign(item, logs))
        ]

    def _read(self, files: list[File], sure: bool = False) -> list[Found]:
        found, times_given = [], Counter(file.path for file in files)
        for file in files:
            try:
                tables = read_tables(file, self.request, self.unpacker)
            except InputError as error:
                if sure or isinstance(error, TooLargeError | UnreadLogError):
                    raise
                self.failures[file.path] = error
            else:
                part = file.part if times_given[file.path] > 1 else ""
                found += [Found(file.path, table._replace(sheet=table.sheet or part)) for table in tables]
        return found

    def _logs_among(self, tables: list[Found]) -> list[Found]:
        found, responses = lengthened(tables, self.request), self.request.mapping.names_of("choice")
        logs = [item for item in found if not responses.isdisjoint(item.table.cells)]
        return logs or [item for item in found if all(_has(role, item) for role in ("choice", "reward"))]

    def _likeliest(self, found: list[Found]) -> list[PurePath | str]:
        """Where no file has a log's columns: those of the kind with the most rows, for the message."""
        rows: Counter[tuple[str, str]] = Counter()
        for item in found:
            rows[_shape_of(item.path), ending_of(item.path)] += len(item.table.cells)
        for path, error in self.failures.items():
            rows[_shape_of(path), ending_of(path)] += 10**9 if isinstance(error, Refusal) else 1
        most = max(rows, key=rows.__getitem__)
        return [
            path
            for path in (*(item.path for item in found), *self.failures)
            if (_shape_of(path), ending_of(path)) == most
        ]

    def _is_foreign(self, item: Found, logs: list[Found]) -> bool:
        """Whether it is a table of subjects, or has nothing in common with the logs."""
        frame, mapping = item.table.cells, self.request.mapping
        if f"{NUMBERED}1" in frame or _names_trials(item, mapping):
            return False
        subjects = [key for key in frame if key in mapping.names_of("subject") or is_likely("subject", key)]
        if subjects:
            return bool(frame[subjects[0]].dropna().is_unique)
        return all(
            set(frame).isdisjoint(log.table.cells) and frame.shape[1] != log.table.cells.shape[1] for log in logs[:1]
        )


def _has(role: str, item: Found) -> bool:
    return any(is_likely(role, key) for key in item.table.cells)


def _names_trials(item: Found, mapping: ColumnMap) -> bool:
    own = {key for name in ("choice", "reward", "trial") for key in mapping.names_of(name)}
    return not own.isdisjoint(item.table.cells) or (_has("choice", item) and _has("reward", item))


def _stem_of(path: PurePath | str) -> str:
    return uncompressed(path).stem


def _shape_of(path: PurePath | str) -> str:
    """Alike for `s1.csv` and `S02.mat`."""
    return re.sub(r"\d+", "0", _stem_of(path).lower())
