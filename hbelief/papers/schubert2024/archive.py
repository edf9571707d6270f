"""The files that the authors published, and Chambon's originals."""

import os
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import pandas as pd

from hbelief._util.errors import InputError, ServiceError
from hbelief._util.progress import Progress
from hbelief.papers.downloads import Pinned, Repository, obtain

AUTHORS = Repository("jschbrt/InContext-Learning-Dynamics", "c9cfa29df757c4c4e9ef73116df6072b55ff1bae", "schubert2024")
CHAMBON = Repository("spalminteri/agency", "cadb291b5036d9261d240462562491a9ba7a6916", "chambon2020")
CHECKSUMS = files("hbelief.papers.schubert2024") / "checksums.txt"
"""As `sha256sum` writes them, in a folder that holds both repositories."""
CLAUDES_LOGS = {task: f"llm/{task}/data/claude-1/sim.csv" for task in ("full", "agency")}
"""We know these only from the authors' code, so they have no checksum, and the rest is reproduced without them."""
TYPE_COLUMN = {"full": "block_feedback_type", "agency": "block_forced_type"}
_CLAUDES_COLUMNS = ["run", "block_idx", "trials_idx", "cues", "actions", "rewards", "regrets"]


@dataclass(frozen=True)
class Archive:
    paths: dict[str, Path]
    """Where each file is, by its path within its repository."""
    claudes_logs: dict[str, pd.DataFrame]
    missing: dict[str, str]
    """Why Claude's log of a task is not among those."""

    def within(self, folder: str) -> list[Path]:
        return [path for name, path in self.paths.items() if name.startswith(f"{folder}/")]


def required_files() -> list[Pinned]:
    repositories, pinned = {repository.folder: repository for repository in (AUTHORS, CHAMBON)}, []
    for checksum, name in map(str.split, CHECKSUMS.read_text(encoding="utf-8").splitlines()):
        folder, _, path = name.partition("/")
        pinned.append(Pinned(repositories[folder], path, checksum))
    return pinned


def open_archive(data: str | os.PathLike[str] | None, download: bool, progress: Progress) -> Archive:
    required = required_files()
    try:
        paths = dict(zip((file.path for file in required), obtain(required, data, download, progress), strict=True))
    except ServiceError as error:
        raise ServiceError(
            f"{error} Run the command again, which keeps what was fetched, or give --data a folder with clones of "
            f"{AUTHORS.name} and {CHAMBON.name}."
        ) from error
    archive = Archive(paths, {}, {})
    for task, name in CLAUDES_LOGS.items():
        pinned = Pinned(AUTHORS, name, None)
        if data is not None and not pinned.place_in(data):
            archive.missing[task] = f"The data folder has no {name}."
            continue
        try:
            archive.claudes_logs[task] = _numbers_in(obtain([pinned], data, download, progress)[0], task)
        except (ServiceError, InputError) as error:
            archive.missing[task] = str(error)
        except (OSError, ValueError) as error:
            archive.missing[task] = f"{name} is not the table as published: {str(error).strip().rstrip('.')}."
    return archive


def _numbers_in(path: Path, task: str) -> pd.DataFrame:
    """Its prompts are most of the file, and are passed over."""
    needed = [*_CLAUDES_COLUMNS, TYPE_COLUMN[task], *(["forgone_rewards"] if task == "full" else [])]
    table = pd.read_csv(path, usecols=needed, dtype="float64", encoding_errors="replace")
    if table.empty or table.isna().any(axis=None):
        raise ValueError("it has no rows, or an empty cell")
    if any(set(table[column]) != {0, 1} for column in ("actions", TYPE_COLUMN[task])):
        raise ValueError(f"actions and {TYPE_COLUMN[task]} must each hold 0 and 1, and nothing else")
    if table.duplicated(_CLAUDES_COLUMNS[:3]).any():
        raise ValueError("it has a trial twice")
    return table
