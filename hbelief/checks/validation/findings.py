"""What the results of `recover` and `bootstrap` share: tables, a conclusion and a page."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from hbelief._util.files import write_csv
from hbelief._util.versions import versions
from hbelief.checks.replay.replay import Replay
from hbelief.logs.summary import summarise
from hbelief.report.drawing import embed, house_style
from hbelief.report.rendering import write_page

REPORT = "report.html"


@dataclass(frozen=True, eq=False, repr=False)
class Findings(ABC):
    TEMPLATE: ClassVar[str]
    TABLES: ClassVar[Mapping[str, str]]
    """Each CSV file, and the attribute that it holds."""

    replicates: pd.DataFrame
    design: Replay
    seed: int
    notes: Sequence[str]

    @property
    @abstractmethod
    def headline(self) -> str: ...

    @property
    @abstractmethod
    def sentences(self) -> list[str]: ...

    @property
    @abstractmethod
    def overview(self) -> pd.DataFrame:
        """The table to print."""

    @abstractmethod
    def _page(self) -> dict[str, Any]:
        """What the template needs besides this object, with its `figures` by name."""

    @property
    def n_replicates(self) -> int:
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
        """Write the report, as one HTML file that needs no other."""
        with house_style():
            needed = self._page()
            needed["figures"] = {name: embed(figure) for name, figure in needed["figures"].items()}
        needed |= {"read": summarise(self.design.log), "versions": versions()}
        write_page(self.TEMPLATE, Path(path), found=self, **needed)
        return Path(path)

    def __repr__(self) -> str:
        table = self.overview.to_string(index=False, float_format="{:.3f}".format, na_rep="")
        return f"{self.headline}\n{table}"
