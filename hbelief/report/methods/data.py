"""Which choices were analysed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from hbelief._util.errors import counted, in_prose

if TYPE_CHECKING:
    from hbelief.results.records import LearnerRecord
    from hbelief.results.result import Result


def analysed(result: Result) -> str:
    log, reading = result.log, result.log.reading
    unscored = int((log.lanes.chosen.any(axis=1) & ~log.lanes.forced & ~log.lanes.scored).sum())
    sentences = [
        f"We analysed {counted(_n_choices(result), 'choice')} from {counted(len(log.subjects), 'subject')}.",
        f"A trial had {len(stages)} choices ({in_prose(stages)}), and was scored only if all were made."
        if len(stages := result.learners[0].stages) > 1
        else "",
        f"Only trials with {reading.where} were kept." if reading.where else "",
        f"Outcomes coded {in_prose(reading.no_outcome)} were treated as not shown." if reading.no_outcome else "",
        f"Choices were scored only where {reading.score_where}." if reading.score_where else "",
        f"{counted(unscored, 'further choice')} informed learning without being scored." if unscored else "",
        f"We left out {counted(len(log.left_out), 'subject')} with no choice to score." if log.left_out else "",
        _misses(result.learners) if (log.table["choice"] == "").any() else "",
        "Forced trials were learned from but not scored." if log.lanes.forced.any() else "",
        f"Rewards ranged from {log.extremes[0]:g} to {log.extremes[1]:g}.".replace("-", "−"),
    ]
    return " ".join(filter(None, sentences))


def _n_choices(result: Result) -> int:
    name = result.learners[0].name
    fit = result.map_fits.get(name) or result.posterior_fits[name]
    return int(fit.trials["scored"].sum()) * len(result.learners[0].stages)


def _misses(learners: Sequence[LearnerRecord]) -> str:
    if learning := [learner.name for learner in learners if learner.learns_on_misses]:
        return f"Missed trials were not scored, and only {in_prose(learning)} learned from them."
    return "Missed trials were neither scored nor learned from."
