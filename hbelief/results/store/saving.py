"""Saving fits one by one, into a folder that may hold earlier ones."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from hbelief._util.errors import InputError, listing
from hbelief._util.files import OVERWRITE_FIX, sole_writer
from hbelief._util.progress import SILENT, Progress
from hbelief._util.superseding import set_aside
from hbelief.logs.log import ChoiceLog, assemble
from hbelief.results.store.layout import Fit, Layout
from hbelief.results.store.manifest import Manifest

if TYPE_CHECKING:
    from hbelief.results.result import Result

_MADE_FROM_FITS = ("bootstrap", "recover", "adaptive.html")


class Folder:
    """The manifest lists a fit only once its files are whole, so a kill at any moment loses no finished fit."""

    def __init__(self, layout: Layout, plan: Result, overwrite: bool) -> None:
        self.layout = layout
        self._manifest = Manifest.of(plan)
        self.notes: list[str] = []
        earlier = self._earlier(overwrite)
        if earlier and not overwrite and not earlier.has_versions_of(self._manifest) and self._holds(plan.log, earlier):
            self._supersede(earlier)
            earlier = None
        changes = {fit: self._change(earlier, fit) for fit in earlier.finished} if earlier else {}
        outdated = [fit for fit, change in changes.items() if change]
        if outdated and not overwrite:
            raise InputError(f"{layout.root} holds other results: {changes[outdated[0]]}. {OVERWRITE_FIX}")
        ours = self._files(earlier) if earlier else set()
        if not overwrite and (foreign := sorted(path for path in self._files(self._manifest) - ours if path.exists())):
            raise InputError(f"{layout.root} already has {listing(path.name for path in foreign)}. {OVERWRITE_FIX}")

        self._record([fit for fit, change in changes.items() if not change])
        self._added: set[str] = set()
        self._reusable: Sequence[str] = ()
        if earlier and not outdated and earlier.inputs_of_behaviour == self._manifest.inputs_of_behaviour:
            self._reusable = earlier.behaviour
        if outdated and (left_behind := [name for name in _MADE_FROM_FITS if (layout.root / name).exists()]):
            self.notes.append(
                f"{listing(left_behind)} in {layout.root} came from the fits that are being replaced. Make them again."
            )
        if outdated:
            for path in [*layout.exports, *(path for fit in outdated for path in layout.files_of(*fit))]:
                path.unlink(missing_ok=True)
        layout.write_log(plan.log.table)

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

    def _earlier(self, overwrite: bool) -> Manifest | None:
        try:
            return Manifest.read(self.layout.manifest) if self.layout.manifest.exists() else None
        except InputError as error:
            if overwrite:
                return None
            raise InputError(f"{error} {OVERWRITE_FIX}") from error

    def _holds(self, log: ChoiceLog, earlier: Manifest) -> bool:
        """Whether the earlier fits are of these trials, on whatever scale."""
        if earlier.log_hash == log.fingerprint:
            return True
        try:
            return assemble(self.layout.read_log(), earlier.reading, scale=log.scale).fingerprint == log.fingerprint
        except InputError:
            return False

    def _supersede(self, earlier: Manifest) -> None:
        layout = self.layout
        derived = [layout.root / name for name in _MADE_FROM_FITS]
        kept = set_aside(layout.manifest, [*derived, *self._files(earlier) - {layout.log}, layout.log])
        self.notes.append(
            f"The results in {layout.root} came from another version of hbelief or its libraries, so they are fitted "
            f"again. The earlier ones are kept in {kept}."
        )

    def _change(self, earlier: Manifest, fit: tuple[str, str]) -> str | None:
        """Why an earlier fit is not one of this run's."""
        if earlier.log_hash != self._manifest.log_hash:
            return "they are for another log, or for this one read in another way"
        if not earlier.has_versions_of(self._manifest):
            return "they were made by other code"
        if fit not in self._manifest.planned:
            return f"it has a {fit[1]} fit of {fit[0]}, which this run leaves out"
        theirs, mine = earlier.inputs_of(*fit), self._manifest.inputs_of(*fit)
        return next((f"they were made with another {name}" for name in mine if mine[name] != theirs.get(name)), None)

    def _files(self, manifest: Manifest) -> set[Path]:
        of_fits = (path for fit in manifest.planned for path in self.layout.files_of(*fit))
        return {self.layout.log, *self.layout.exports, *of_fits}


@contextmanager
def open_folder(root: Path, plan: Result, overwrite: bool, progress: Progress = SILENT) -> Iterator[Folder]:
    """Claim a folder for the fits that `plan` calls for."""
    with sole_writer(root / ".lock", f"Another fit is writing to {root}."):
        folder = Folder(Layout(root), plan, overwrite)
        for note in folder.notes:
            progress.say(f"Note: {note}")
        yield folder
