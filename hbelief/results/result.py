"""What `fit` returns and `load` opens."""

import os
from functools import cached_property
from pathlib import Path

from hbelief.report.page import write_report
from hbelief.results.analysis import Analysis
from hbelief.results.store.loading import read_folder
from hbelief.results.store.saving import open_folder
from hbelief.verdict.verdict import Verdict, verdict_on


class Result(Analysis):
    """Fits of several learners to one log.

    The tables `comparison`, `map`, `map_summary`, `summary`, `effects`, `sensitivity`,
    `trial_level_comparison` and `trials` are DataFrames, and `posterior[learner]` is a DataTree for ArviZ.
    """

    @cached_property
    def verdict(self) -> Verdict:
        return verdict_on(self)

    def report(self, path: str | os.PathLike[str] = "report.html") -> Path:
        """Write the report, as one HTML file that needs no other."""
        write_report(self, self.verdict, Path(path))
        return Path(path)

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the fits, the tables and the report. A folder that holds other results needs `overwrite`."""
        with open_folder(Path(folder), self, overwrite) as opened:
            for method, fits in (("map", self.map_fits), ("posterior", self.posterior_fits)):
                for name, fit in fits.items():
                    opened.add(name, method, fit)
            opened.finish(self)
            self.report(opened.layout.report)
        return Path(folder)

    def __repr__(self) -> str:
        table = self.comparison.dropna(axis=1, how="all").to_string(index=False, float_format="{:.2f}".format)
        return f"{self.verdict.headline}\n{table}"


def load(folder: str | os.PathLike[str]) -> Result:
    """Open a folder that `fit` or `Result.save` wrote."""
    return read_folder(Path(folder), Result)
