"""What the results of `recover` and `bootstrap` share: tables, a conclusion and a page."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from hbelief.files import atomically, write_csv
from hbelief.logs.summary import summarise
from hbelief.replay.design import Design
from hbelief.report import wording
from hbelief.report.drawing import embed, house_style
from hbelief.validation.replicates import versions

REPORT = "report.html"


@dataclass(frozen=True, eq=False, repr=False)
class Findings(ABC):
    TEMPLATE: ClassVar[str]
    TABLES: ClassVar[Mapping[str, str]]
    """Each CSV file, and the attribute that it holds."""

    replicates: pd.DataFrame
    design: Design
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
        loader = ChoiceLoader([PackageLoader("hbelief.validation"), PackageLoader("hbelief.report")])
        templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
        templates.filters.update(
            number=wording.number, estimate=wording.estimate, p_value=wording.p_value, percent=percent
        )
        with house_style():
            needed = self._page()
            needed["figures"] = {name: embed(figure) for name, figure in needed["figures"].items()}
        page = templates.get_template(self.TEMPLATE).render(
            found=self, read=summarise(self.design.log), interval=wording.interval, versions=versions(), **needed
        )
        with atomically(Path(path)) as temporary:
            temporary.write_text(page, encoding="utf-8")
        return Path(path)

    def __repr__(self) -> str:
        table = self.overview.to_string(index=False, float_format="{:.3f}".format, na_rep="")
        return f"{self.headline}\n{table}"


def percent(share: float) -> str:
    return wording.ABSENT if pd.isna(share) else f"{share:.0%}"
