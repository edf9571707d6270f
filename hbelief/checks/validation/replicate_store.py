"""The folder in which a study keeps each finished replicate."""

import json
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path

import pandas as pd
import pyarrow

from hbelief._util.errors import InputError, listing, raise_if_out_of_memory
from hbelief._util.files import OVERWRITE_FIX, write_json, write_parquet
from hbelief._util.superseding import set_aside
from hbelief._util.versions import versions

FORMAT_VERSION = 1

type Inputs = Mapping[str, Mapping[str, object]]
"""For each series, all that its replicates depend on."""


def _digest(value: object) -> str:
    return sha256(repr(value).encode()).hexdigest()[:16]


class Store:
    """`replicates.json` says what each series depends on, and `replicates/` holds a whole file for each job."""

    def __init__(self, root: Path, inputs: Inputs, exports: Sequence[str], overwrite: bool) -> None:
        self._root, self._manifest, self._overwrite = root, root / "replicates.json", overwrite
        ours = {f"version of {name}": _digest(number) for name, number in versions().items()}
        self._inputs = {
            name: {key: _digest(value) for key, value in own.items()} | ours for name, own in inputs.items()
        }
        earlier, exported = self._earlier(overwrite)
        self.superseded: Path | None = None
        """Where replicates by other code were moved."""
        if not overwrite and any(not ours.items() <= theirs.items() for theirs in earlier.values()):
            made = [root / Path(name).name for name in (*exported, "replicates")]
            self.superseded, earlier, exported = set_aside(self._manifest, made), {}, []
        outdated = {name: change for name in earlier if (change := self._change(name, earlier[name]))}
        if outdated and not overwrite:
            raise InputError(f"{root} holds other results: {next(iter(outdated.values()))}. {OVERWRITE_FIX}")
        if not overwrite and (foreign := [name for name in exports if name not in exported and (root / name).exists()]):
            raise InputError(f"{root} already has {listing(foreign)}. {OVERWRITE_FIX}")
        stale = [path for name in outdated for path in self._parts(name, earlier[name])]
        for path in [*stale, *(root / Path(name).name for name in exported if outdated)]:
            path.unlink(missing_ok=True)
        write_json({"format_version": FORMAT_VERSION, "series": self._inputs, "exports": list(exports)}, self._manifest)

    def finished(self, name: str, count: int) -> list[pd.DataFrame]:
        """What earlier runs saved. A damaged file is dropped, and its replicates are run again."""
        tables = []
        for path in self._parts(name, self._inputs[name]):
            try:
                tables.append(pd.read_parquet(path))
            except (OSError, pyarrow.ArrowException) as error:
                raise_if_out_of_memory(error)
                path.unlink(missing_ok=True)
        if (held := len({n for each in tables for n in each["replicate"]})) > count and not self._overwrite:
            raise InputError(
                f"{self._root} holds {held:,} replicates, and its report would shrink to {count:,}. "
                f"Pass --replicates {held}, or --overwrite."
            )
        return tables

    def add(self, name: str, first: int, table: pd.DataFrame) -> None:
        write_parquet(table, self._root / "replicates" / f"{_digest((name, self._inputs[name]))}-{first}.parquet")

    def _parts(self, name: str, inputs: Mapping[str, str]) -> list[Path]:
        return sorted((self._root / "replicates").glob(f"{_digest((name, inputs))}-*.parquet"))

    def _change(self, name: str, theirs: Mapping[str, str]) -> str | None:
        if name not in self._inputs:
            return f"it has replicates of {name}, which this run leaves out"
        mine = self._inputs[name]
        return next(
            (f"they were made with another {key}" for key in {**mine, **theirs} if mine.get(key) != theirs.get(key)),
            None,
        )

    def _earlier(self, overwrite: bool) -> tuple[dict[str, dict[str, str]], list[str]]:
        if not self._manifest.exists():
            return {}, []
        try:
            content = json.loads(self._manifest.read_bytes())
            if content["format_version"] <= FORMAT_VERSION:
                inputs = {name: dict(each) for name, each in content["series"].items()}
                return inputs, [str(name) for name in content["exports"]]
            problem = "is from a later hbelief"
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            problem = "is damaged, or was not written by hbelief"
        if overwrite:
            return {}, []
        raise InputError(f"{self._manifest} {problem}. {OVERWRITE_FIX}")
