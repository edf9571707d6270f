"""The page of `design`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from hbelief._util.versions import versions
from hbelief.experiments.tasks.export import as_toml
from hbelief.report.charts import design as figures
from hbelief.report.charts.files import embed_all
from hbelief.report.names import quantity
from hbelief.report.rendering import write_page
from hbelief.task_design import wording
from hbelief.task_design.subjects import N_POPULATIONS

if TYPE_CHECKING:
    from hbelief.results.design_result import TaskDesign


def write_design(found: TaskDesign, path: Path) -> None:
    charts = [found.task and figures.sequences(found.task)]
    if code := found.question.quantity:
        named = quantity(code, found.question.learners[0])
        charts.append(figures.samples(found.samples, found.n_subjects, named, len(found.rivals) > 0))
        if len(found.rivals):
            charts.append(
                figures.rivals(found.rivals, found.samples.set_index("subjects").loc[found.n_subjects], named)
            )
    write_page(
        "design.html", path, found=found, figures=embed_all(chart for chart in charts if chart), wording=wording,
        definition=found.task and as_toml(found.task), n_populations=N_POPULATIONS, versions=versions(),
    )  # fmt: skip
