"""Saving fits one by one, into a folder that may hold earlier ones."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from hbelief._util.errors import InputError, listing
from hbelief._util.files import sole_writer
from hbelief._util.progress import SILENT, Progress
from hbelief.logs.log import ChoiceLog, assemble
from hbelief.results.store.layout import Fit, Layout
from hbelief.results.store.manifest import Manifest
from hbelief.results.store.resuming import NOTHING, Contents, Job, earlier_manifest, resume, supersede

if TYPE_CHECKING:
    from hbelief.results.result import Result

_MADE_FROM_FITS = ("bootstrap", "recover", "adaptive.html")
_SEARCH = "a search for rival explanations"


class Folder:
    """The manifest lists a fit only once its files are whole, so a kill at any moment loses no finished fit."""

    def __init__(self, layout: Layout, plan: Result, overwrite: bool, progress: Progress) -> None:
        self.layout, self._manifest = layout, Manifest.of(plan)
        self._added: set[str] = set()
        planned, derived = self._manifest.planned, [layout.root / name for name in _MADE_FROM_FITS]
        earlier = earlier_manifest(layout.manifest, Manifest.read, overwrite)
        if earlier and not overwrite and earlier.code != self._manifest.code and self._holds(plan.log, earlier):
            supersede(layout.manifest, [*derived, *self._contents(earlier, earlier.finished).files], progress)
            earlier = None

        def record(reused: list[str]) -> None:
            self._record([fit for fit in planned if _named(*fit) in reused])

        held = self._contents(earlier, earlier.finished) if earlier else NOTHING
        replaced = resume(layout.root, held, self._contents(self._manifest, planned), overwrite, record)
        self._reusable: Sequence[str] = ()
        if earlier and not replaced and earlier.inputs_of_behaviour == self._manifest.inputs_of_behaviour:
            self._reusable = earlier.behaviour
        if replaced and (left_behind := listing(path.name for path in derived if path.exists())):
            progress.say(
                f"Note: {left_behind} in {layout.root} came from the fits that are being replaced. Make them again."
            )
        layout.write_log(plan.log.table)
        if plan.search:
            layout.write_search(plan.search)

    def finished(self, learner: str, method: str) -> Fit | None:
        """A fit that an earlier run saved, unless its files have since been lost."""
        if (learner, method) in self._manifest.finished:
            with suppress(InputError):
                return self.layout.read_fit(learner, method)
        return None

    def saved_behaviour(self) -> dict[str, pd.DataFrame]:
        """The tables that an earlier run saved, less the rows of learners that have been fitted since."""
        with suppress(InputError):
            tables = {name: self.layout.read_behaviour(name) for name in self._reusable}
            return {name: t[~t["learner"].isin(self._added)] if "learner" in t else t for name, t in tables.items()}
        return {}

    def add(self, learner: str, method: str, fit: Fit) -> None:
        self._added.add(learner)
        self.layout.write_fit(learner, method, fit)
        self._record([*dict.fromkeys([*self._manifest.finished, (learner, method)])])

    def finish(self, result: Result) -> None:
        """Add the tables and the report, which follow from all the fits."""
        for name, table in result.behaviour.items():
            self.layout.write_behaviour(name, table)
        self._manifest = replace(self._manifest, behaviour=list(result.behaviour))
        self._manifest.write(self.layout.manifest)
        self.layout.write_tables(result)
        result.report(self.layout.report)

    def _record(self, finished: list[tuple[str, str]]) -> None:
        self._manifest = replace(self._manifest, finished=finished)
        self._manifest.write(self.layout.manifest)

    def _contents(self, manifest: Manifest, fits: Sequence[tuple[str, str]]) -> Contents:
        """Of these fits. A kill may have left files of its others."""
        shared = {"log, or with this one read in another way": manifest.log_hash, "version of the code": manifest.code}
        files = {fit: self.layout.files_of(*fit) for fit in manifest.planned}
        jobs = {_named(*fit): Job(manifest.inputs_of(*fit), files[fit]) for fit in files if fit in fits}
        unfinished = [file for fit in files if fit not in fits for file in files[fit]]
        if manifest.searched:
            jobs[_SEARCH] = Job(manifest.inputs_of_search, self.layout.search)
        return Contents(shared, jobs, self.layout.exports, [*unfinished, self.layout.log])

    def _holds(self, log: ChoiceLog, earlier: Manifest) -> bool:
        """Whether the earlier fits are of these trials, on whatever scale."""
        if earlier.log_hash == log.fingerprint:
            return True
        with suppress(InputError):
            return assemble(self.layout.read_log(), earlier.reading, scale=log.scale).fingerprint == log.fingerprint
        return False


def _named(learner: str, method: str) -> str:
    return f"a {method} fit of {learner}"


@contextmanager
def open_folder(root: Path, plan: Result, overwrite: bool, progress: Progress = SILENT) -> Iterator[Folder]:
    """Claim a folder for the fits that `plan` calls for."""
    with sole_writer(root / ".lock", f"Another fit is writing to {root}."):
        yield Folder(Layout(root), plan, overwrite, progress)
