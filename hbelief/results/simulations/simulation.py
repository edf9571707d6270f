"""What the results of `recover` and `bootstrap` share: tables, a conclusion and a page."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import pandas as pd

from hbelief._util.files import write_csv
from hbelief.checks.replay.replay import Replay

REPORT = "report.html"


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(ABC):
    TABLES: ClassVar[Mapping[str, str]]
    """Each CSV file, and the attribute that it holds."""

    replicates: pd.DataFrame
    replay: Replay
    seed: int
    notes: Sequence[str]

    @property
    @abstractmethod
    def conclusion(self) -> tuple[str, list[str]]: ...

    @property
    @abstractmethod
    def overview(self) -> pd.DataFrame:
        """The table to print."""

    @abstractmethod
    def _write_report(self, path: Path) -> None: ...

    @property
    def headline(self) -> str:
        """The conclusion in a sentence.

        Returns
        -------
        str
            As the report opens.

        Examples
        --------
        >>> null = hb.bootstrap("hbelief-demo", rivals="rw", replicates=10, workers=1)
        >>> print(null.headline)
        Cannot tell: a bootstrap takes at least 100 replicates.
        """
        return self.conclusion[0]

    @property
    def sentences(self) -> list[str]:
        return self.conclusion[1]

    @property
    def paragraphs(self) -> list[str]:
        """The evidence for the conclusion.

        Returns
        -------
        list of str
            As they follow the headline.

        Examples
        --------
        >>> null = hb.bootstrap("hbelief-demo", rivals="rw", replicates=10, workers=1)
        >>> print(null.paragraphs[0])
        Fitted by MAP, asymmetric gives a mean alpha_pos − alpha_neg of 0.280. ...
        """
        return [" ".join(self.sentences)]

    @property
    def n_replicates(self) -> int:
        """How many logs were simulated.

        Returns
        -------
        int
            For each learner that played and, in a recovery, for each size.

        Examples
        --------
        >>> null = hb.bootstrap("hbelief-demo", rivals="rw", replicates=10, workers=1)
        >>> null.n_replicates
        10
        """
        return int(self.replicates["replicate"].max()) + 1

    @classmethod
    def exports(cls) -> list[str]:
        return [REPORT, *cls.TABLES]

    def export(self, folder: Path) -> None:
        for name, attribute in self.TABLES.items():
            if len(table := getattr(self, attribute)):
                write_csv(table, folder / name)
        self.report(folder / REPORT)

    def report(self, path: str | os.PathLike[str] = REPORT) -> Path:
        """Write the page, as one HTML file that needs no other.

        Parameters
        ----------
        path : path, default "report.html"
            The file to write, or to replace.

        Returns
        -------
        pathlib.Path
            That file.

        Examples
        --------
        >>> null = hb.bootstrap("hbelief-demo", rivals="rw", replicates=10, workers=1)
        >>> null.report().name
        'report.html'
        """
        self._write_report(Path(path))
        return Path(path)

    def __repr__(self) -> str:
        table = self.overview.to_string(index=False, float_format="{:.3f}".format, na_rep="")
        return f"{self.headline}\n{table}"
