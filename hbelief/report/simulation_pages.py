"""The pages of `bootstrap` and `recover`."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hbelief._util.versions import versions
from hbelief.checks.recovery import POPULATION
from hbelief.logs.summary import summarise
from hbelief.report.charts import power, simulations
from hbelief.report.charts.chart import Chart
from hbelief.report.charts.files import embed
from hbelief.report.rendering import write_page
from hbelief.verdict.power_wording import question_in_words, sample_in_words

if TYPE_CHECKING:
    from hbelief.results.simulations.bootstrap import Bootstrap
    from hbelief.results.simulations.recovery import Recovery


def write_bootstrap(found: Bootstrap, path: Path) -> None:
    _write("bootstrap.html", path, found, {"nulls": simulations.null_distributions(found.summary, found.replicates)})


def write_recovery(found: Recovery, path: Path) -> None:
    of_subjects = found.recovered[found.recovered["subject"] != POPULATION]
    learners, scale = {own.learner.name: own.learner for own in found.populations}, found.replay.log.scale
    drawn = {
        f"scatter {name}": simulations.scatters(learners[name], rows, scale)
        for name, rows in of_subjects.groupby("learner")
    }
    if len(found.confusion):
        drawn["confusion"] = simulations.confusion(found.confusion)
    powered = found.power.dropna(subset="power")
    if len(powered.drop_duplicates(["subjects", "trials"])) > 1:
        drawn["power"] = power.of_tests(powered)
    drawn |= {" ".join(["verdict", *key]): power.of_verdict(curve, *key) for key, curve in found.curves.items()}
    in_words = partial(question_in_words, found.roster.design)
    _write("recovery.html", path, found, drawn, question=in_words, sample=sample_in_words)


def _write(template: str, path: Path, found: Bootstrap | Recovery, drawn: Mapping[str, Chart], **more: Any) -> None:
    images, read = {name: embed(figure) for name, figure in drawn.items()}, summarise(found.replay.log)
    write_page(template, path, found=found, figures=images, read=read, versions=versions(), **more)
