"""The files of a result folder, and how each fit is written to and read from them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow
import xarray as xr

from hbelief._util.errors import InputError, raise_if_out_of_memory
from hbelief._util.files import write_csv, write_long_csv, write_parquet
from hbelief._util.netcdf import write_netcdf
from hbelief.inference.map.fit import N_PARAMETERS, MapFit
from hbelief.inference.posterior import PosteriorFit
from hbelief.learners.contract import LEARNER_NAME
from hbelief.verdict.averaging import Search

if TYPE_CHECKING:
    from hbelief.results.result import Result

type Fit = MapFit | PosteriorFit

_TABLES = {
    "map.csv": "map",
    "accounts.csv": "accounts",
    "comparison.csv": "comparison",
    "posterior.csv": "summary",
    "effects.csv": "effects",
    "correlations.csv": "correlations",
    "subject_estimates.csv": "subject_estimates",
    "sensitivity.csv": "sensitivity",
    "trials.csv": "trials",
}
_BEHAVIOUR = {
    "predictions": "predictions.csv",
    "time_predictions": "time_predictions.csv",
    "regression_effects": "regressions.csv",
    "regression_cells": None,
    "regression_fits": None,
}


@dataclass(frozen=True)
class Layout:
    """The CSV files and the report are for people. Loading reads only the manifest, `parts/` and `.nc` files."""

    root: Path

    @property
    def manifest(self) -> Path:
        return self.root / "manifest.json"

    @property
    def report(self) -> Path:
        return self.root / "report.html"

    @property
    def log(self) -> Path:
        return self.root / "parts" / "log.parquet"

    @property
    def signature(self) -> Path:
        return self.root / "parts" / "finished.sha256"

    @property
    def search(self) -> tuple[Path, Path]:
        return self.root / "parts" / "accounts.parquet", self.root / "parts" / "account_draws.parquet"

    @property
    def exports(self) -> list[Path]:
        """What is made anew from the fits."""
        return [
            self.report,
            *(self.root / name for name in (*_TABLES, *filter(None, _BEHAVIOUR.values()))),
            *map(self._behaviour, _BEHAVIOUR),
        ]

    def _behaviour(self, name: str) -> Path:
        if name not in _BEHAVIOUR:
            raise InputError(f"{self.manifest} is damaged: it lists a table {name!r}.")
        return self.root / "parts" / f"{name}.parquet"

    def write_behaviour(self, name: str, table: pd.DataFrame) -> None:
        write_parquet(table, self._behaviour(name))
        if export := _BEHAVIOUR[name]:
            write_csv(table, self.root / export)

    def read_behaviour(self, name: str) -> pd.DataFrame:
        return _read_parquet(self._behaviour(name))

    def files_of(self, learner: str, method: str) -> tuple[Path, ...]:
        """Where a fit's estimates, its trials, and any two-stage effects and estimates by condition are."""
        if not LEARNER_NAME.fullmatch(learner) or method not in ("map", "posterior"):
            raise InputError(f"{self.manifest} is damaged: it lists a fit {learner!r}, {method!r}.")
        parts = self.root / "parts"
        estimates = parts / f"{learner}.map.parquet" if method == "map" else self.root / f"{learner}.nc"
        return estimates, *(
            parts / f"{learner}.{method}-{part}.parquet" for part in ("trials", "effects", "conditions")
        )

    def write_fit(self, learner: str, method: str, fit: Fit) -> None:
        estimates, trials, effects, conditions = self.files_of(learner, method)
        write_parquet(fit.trials, trials)
        if isinstance(fit, MapFit):
            write_parquet(fit.table, estimates)
            write_parquet(fit.effects, effects)
            if fit.conditions is not None:
                write_parquet(fit.conditions, conditions)
        else:
            write_netcdf(fit.tree, estimates)

    def read_fit(self, learner: str, method: str) -> Fit:
        estimates, trials, effects, conditions = self.files_of(learner, method)
        if method == "map":
            table = _read_parquet(estimates)
            by_condition = _read_parquet(conditions) if N_PARAMETERS in table else None
            return MapFit(table, _read_parquet(trials), _read_parquet(effects), by_condition)
        with _reading(estimates):
            tree = xr.load_datatree(estimates, engine="h5netcdf")
        # Sums over thousands of draws need double precision, though the draws themselves do not.
        for variable in tree["posterior"].data_vars.values():
            variable.values = variable.to_numpy().astype(np.float64)
        return PosteriorFit(tree, _read_parquet(trials))

    def write_log(self, table: pd.DataFrame) -> None:
        write_parquet(table, self.log)

    def read_log(self) -> pd.DataFrame:
        return _read_parquet(self.log)

    def write_search(self, search: Search) -> None:
        for table, path in zip((search.accounts, search.draws), self.search, strict=True):
            write_parquet(table, path)

    def read_search(self, n_subjects: int) -> Search:
        accounts, draws = map(_read_parquet, self.search)
        return Search(accounts.assign(explanations=accounts["explanations"].map(list)), draws, n_subjects)

    def write_tables(self, result: Result) -> None:
        for name, attribute in _TABLES.items():
            if len(table := getattr(result, attribute)):
                (write_long_csv if attribute == "trials" else write_csv)(table, self.root / name)


def _read_parquet(path: Path) -> pd.DataFrame:
    with _reading(path):
        return pd.read_parquet(path)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pyarrow.ArrowException) as error:
        raise_if_out_of_memory(error)
        raise InputError(f"{path} is missing or damaged. Run the fit again to make it anew.") from error
