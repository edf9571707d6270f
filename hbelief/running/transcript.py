"""The transcript: a run's settings, then every answer, one JSON object to a line. The log is made from it."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from threading import Lock
from typing import Any

import pandas as pd

from hbelief.errors import InputError
from hbelief.files import atomically, csv_bytes, sole_writer
from hbelief.logs.formats import TRANSCRIPT_ENDING, check_csv_name

FORMAT_VERSION = 1
_BULKY = ("prompt", "thinking")


def transcript_path(log: Path) -> Path:
    return log.with_name(log.stem + TRANSCRIPT_ENDING)


class Transcript:
    """`entries` holds what is on disk, less the bulky fields. With no `log`, nothing is written."""

    def __init__(self, log: Path | None) -> None:
        self._log, self._appending = log, Lock()
        self.entries: list[dict[str, Any]] = []

    def of_kind(self, kind: str) -> list[dict[str, Any]]:
        return [entry for entry in self.entries if entry["kind"] == kind]

    def add(self, kind: str, **fields: Any) -> None:
        """Returns once the entry is on disk."""
        entry = {"kind": kind, "time": datetime.now(UTC).isoformat(timespec="seconds"), **fields}
        if self._log:
            line = json.dumps(entry, default=str).encode() + b"\n"
            try:
                with transcript_path(self._log).open("ab") as file:
                    with self._appending:
                        file.write(line)
                        file.flush()
                    os.fsync(file.fileno())
            except OSError as error:
                raise InputError(f"Cannot write {transcript_path(self._log)}: {error.strerror}.") from error
        self._remember(entry)

    def _remember(self, entry: dict[str, Any]) -> None:
        self.entries.append({name: value for name, value in entry.items() if name not in _BULKY})

    def write_log(self, table: pd.DataFrame) -> None:
        if self._log and len(table):
            content = csv_bytes(table)
            # Recorded first, so that a log is recognised as this run's whenever a kill comes.
            self.add("log", sha256=sha256(content).hexdigest())
            with atomically(self._log) as temporary:
                temporary.write_bytes(content)

    def read(self, path: Path) -> int:
        """Take in an earlier run's entries. Gives how many bytes are whole lines: a kill can cut the last."""
        whole = 0
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n"):
                    break
                try:
                    entry = json.loads(line)
                    if (entry["kind"] == "settings") != (number == 1):
                        raise ValueError
                except (ValueError, LookupError, TypeError) as error:
                    raise InputError(f"{path}, line {number}, is damaged or was not written by hbelief.") from error
                self._remember(entry)
                whole += len(line)
        if self.entries and self.entries[0]["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a later hbelief. Upgrade hbelief to resume it.")
        return whole


@contextmanager
def open_transcript(
    log: Path | None, settings: Mapping[str, Any], n_subjects: int, overwrite: bool
) -> Iterator[Transcript]:
    """Continue the run that wrote `log`, or begin one. More subjects may be added to a run."""
    transcript = Transcript(log)
    if log is None:
        yield transcript
        return
    check_csv_name(log)
    path = transcript_path(log)
    with sole_writer(path.with_name(f".{path.name}.lock"), f"Another run is writing {log}."):
        whole = transcript.read(path) if path.exists() else 0
        conflict = _conflict(transcript, log, json.loads(json.dumps(settings)), n_subjects)
        paid = transcript.of_kind("batch") or any("reply" in each for each in transcript.of_kind("answer"))
        if conflict and paid:
            raise InputError(f"{conflict} {path.name} holds a model's answers, which are never overwritten.")
        # A run that failed before its first answer has nothing to lose.
        if conflict and not overwrite and (log.exists() or transcript.of_kind("answer")):
            raise InputError(f"{conflict} Or pass --overwrite to replace it.")
        if conflict or (overwrite and not paid):
            transcript, whole = Transcript(log), 0
            log.unlink(missing_ok=True)
        if path.exists():
            os.truncate(path, whole)
        if not whole:
            transcript.add("settings", format_version=FORMAT_VERSION, hbelief=version("hbelief"), settings=settings)
        if n_subjects > _most_subjects(transcript):
            transcript.add("subjects", count=n_subjects)
        yield transcript


def _most_subjects(transcript: Transcript) -> int:
    return max((each["count"] for each in transcript.of_kind("subjects")), default=0)


def _conflict(transcript: Transcript, log: Path, settings: Mapping[str, Any], n_subjects: int) -> str | None:
    if transcript.entries:
        earlier = transcript.entries[0]["settings"]
        for name in dict.fromkeys([*earlier, *settings]):
            if (theirs := earlier.get(name)) != (mine := settings.get(name)):
                values = f" ({theirs}, not {mine})" if len(f"{theirs}{mine}") < 100 else ""
                return f"{log} was made with another {name}{values}. Use the same settings, or another --out."
        if (most := _most_subjects(transcript)) > n_subjects:
            return f"{log} is a run of {most} subjects. Ask for at least as many, or use another --out."
    written = {each["sha256"] for each in transcript.of_kind("log")}
    if log.exists() and sha256(log.read_bytes()).hexdigest() not in written:
        return f"{log} exists, and is not as a run left it. Move it away, or use another --out."
    return None
