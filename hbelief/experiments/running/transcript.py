"""The transcript: a run's settings, then every answer, one JSON object to a line. The log is made from it."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from importlib.metadata import version
from io import FileIO
from itertools import count
from pathlib import Path
from threading import Lock
from typing import Any

import pandas as pd

from hbelief._util.errors import InputError, counted
from hbelief._util.files import csv_bytes, reading, sole_writer, write_bytes, writing
from hbelief._util.progress import Progress
from hbelief.experiments.agents.identity import Identity
from hbelief.experiments.agents.inventory import is_secret
from hbelief.logs.formats.endings import TRANSCRIPT_ENDING, check_csv_name

FORMAT_VERSION = 1
_BULKY = ("prompt", "thinking", "top_logprobs")


def transcript_path(log: Path) -> Path:
    return log.with_name(log.stem + TRANSCRIPT_ENDING)


def _append_whole(file: FileIO, line: bytes) -> None:
    """A full disk cuts a line short. If room then came free, the next line would be joined to the stump."""
    end = file.seek(0, os.SEEK_END)
    try:
        while line:
            line = line[file.write(line) :]
    except OSError:
        file.truncate(end)
        raise


class Transcript:
    """`entries` holds what is on disk, less the bulky fields. With no `log`, nothing is written."""

    def __init__(self, log: Path | None) -> None:
        self._log, self._appending = log, Lock()
        self.entries: list[dict[str, Any]] = []

    @property
    def is_saved(self) -> bool:
        return self._log is not None

    def of_kind(self, kind: str) -> list[dict[str, Any]]:
        return [entry for entry in self.entries if entry["kind"] == kind]

    def add(self, kind: str, **fields: Any) -> None:
        """Returns once the entry is on disk."""
        entry = {"kind": kind, "time": datetime.now(UTC).isoformat(timespec="seconds"), **fields}
        if self._log:
            line = json.dumps(entry, default=str).encode() + b"\n"
            with writing(path := transcript_path(self._log)), path.open("ab", buffering=0) as file:
                with self._appending:
                    _append_whole(file, line)
                os.fsync(file.fileno())
        self._remember(entry)

    @property
    def identities(self) -> list[dict[str, Any]]:
        """Of the agent that began the run, and of any that the user has vouched for since."""
        return [entry["identity"] for entry in self.entries if entry["kind"] != "answer" and "identity" in entry]

    def record_agent(self, identity: Identity) -> None:
        if identity.parts and all(map(identity.change_from, self.identities)):
            self.add("agent", identity=identity.record)

    def _remember(self, entry: dict[str, Any]) -> None:
        self.entries.append({name: value for name, value in entry.items() if name not in _BULKY})

    def write_log(self, table: pd.DataFrame) -> None:
        if self._log and len(table):
            content = csv_bytes(table)
            # Recorded first, so that a log is recognised as this run's whenever a kill comes.
            self.add("log", sha256=sha256(content).hexdigest())
            write_bytes(content, self._log)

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


@dataclass(frozen=True)
class Request:
    """What a run is asked to be."""

    settings: Mapping[str, Any]
    identity: Identity
    n_subjects: int
    same_agent: bool
    overwrite: bool
    unit: str = "subject"
    """What the user calls one."""


@contextmanager
def open_transcript(log: Path | None, request: Request, shown: Progress) -> Iterator[Transcript]:
    """Continue the run that wrote `log`, or begin one. More subjects may be added to a run. No answer is ever lost."""
    transcript = Transcript(log)
    if log is None:
        yield transcript
        return
    check_csv_name(log)
    path = transcript_path(log)
    with sole_writer(path.with_name(f".{path.name}.lock"), f"Another run is writing {log}."):
        with reading(path):
            whole = transcript.read(path) if path.exists() else 0
        conflict, answers = _conflict(transcript, log, request), transcript.of_kind("answer")
        of_model = transcript.of_kind("batch") or any("reply" in answer for answer in answers)
        if conflict and of_model:
            raise InputError(f"{conflict} {path.name} holds a model's answers, which are never overwritten.")
        # A run that failed before its first answer has nothing to lose.
        if conflict and not request.overwrite and (log.exists() or answers):
            fix = "start afresh, which keeps these answers under another name" if answers else "replace it"
            raise InputError(f"{conflict} Or pass --overwrite to {fix}.")
        with writing(path):
            if conflict or (request.overwrite and not of_model):
                if answers:
                    shown.say(f"The earlier answers are kept in {_set_aside(log)}.")
                transcript, whole = Transcript(log), 0
                log.unlink(missing_ok=True)
            if path.exists():
                os.truncate(path, whole)
        if not whole:
            transcript.add(
                "settings", format_version=FORMAT_VERSION, hbelief=version("hbelief"),
                settings=_storable(request.settings), identity=request.identity.record,
            )  # fmt: skip
        elif request.same_agent:
            transcript.record_agent(request.identity)
        elif answers and request.identity.parts and not transcript.identities:
            has_source = any(request.identity.sources.values())
            checked = "name, settings and source text" if has_source else "name and settings"
            shown.say(
                f"Note: {path.name} was written before hbelief recorded all that an agent depends on. Only the "
                f"agent's {checked} could be checked. If anything else has changed, use another --out."
            )
        if request.n_subjects > _most_subjects(transcript):
            transcript.add("subjects", count=request.n_subjects)
        yield transcript


def _set_aside(log: Path) -> Path:
    """The log itself is not kept: it follows from the transcript, and a fit of the folder would read it."""
    names = (transcript_path(log.with_stem(f"{log.stem}.replaced-{number}")) for number in count(1))
    return transcript_path(log).rename(next(name for name in names if not name.exists()))


def _storable(settings: Mapping[str, Any]) -> dict[str, Any]:
    def without_secrets(names: dict[str, Any]) -> dict[str, Any]:
        return {name: None if is_secret(name, value) else value for name, value in names.items()}

    return dict(json.loads(json.dumps(settings), object_hook=without_secrets))


def _most_subjects(transcript: Transcript) -> int:
    return max((entry["count"] for entry in transcript.of_kind("subjects")), default=0)


def _conflict(transcript: Transcript, log: Path, request: Request) -> str | None:
    if transcript.entries:
        earlier, settings = _storable(transcript.entries[0]["settings"]), _storable(request.settings)
        identities = transcript.identities
        if "identity" not in transcript.entries[0]:
            # The first release knew an agent by its source text, and kept the digest of that among the settings.
            for name, digest in request.identity.sources.items():
                if name in earlier:
                    settings[name] = earlier[name] if identities or request.same_agent else digest
        if "max_tokens" not in settings:
            # Once a setting of every language model. It may change within a run, and each answer records its own.
            earlier.pop("max_tokens", None)
        for name in dict.fromkeys([*earlier, *settings]):
            if (theirs := earlier.get(name)) != (mine := settings.get(name)):
                values = f" ({theirs}, not {mine})" if len(f"{theirs}{mine}") < 100 else ""
                return f"{log} was made with another {name}{values}. Use the same settings, or another --out."
        changes = [request.identity.change_from(record) for record in identities]
        if changes and all(changes) and not request.same_agent:
            return (
                f"{log} was made by another agent: {changes[-1]}. Use another --out. If it still answers as it did, "
                "pass --same-agent to go on."
            )
        if (most := _most_subjects(transcript)) > request.n_subjects:
            return f"{log} is a run of {counted(most, request.unit)}. Ask for at least as many, or use another --out."
    written = {entry["sha256"] for entry in transcript.of_kind("log")}
    if log.exists() and sha256(log.read_bytes()).hexdigest() not in written:
        return f"{log} exists, and is not as a run left it. Move it away, or use another --out."
    return None
