"""The page of `probe`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from hbelief.experiments.probing.histories import OUTCOMES
from hbelief.report.charts.files import embed
from hbelief.report.charts.probe import surprises
from hbelief.report.rendering import write_page

if TYPE_CHECKING:
    from hbelief.results.probing_result import Probe


def write_probe(found: Probe, path: Path) -> None:
    write_page("probe.html", path, found=found, figure=embed(surprises(found)), outcomes=OUTCOMES)
