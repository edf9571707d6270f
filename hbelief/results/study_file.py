"""A study file: the logs, how to read them and what to fit, so that an analysis can be run again."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator

from hbelief._util.toml_files import Strict, read_toml, validated
from hbelief.experiments.tasks.task import built_in_tasks
from hbelief.logs.log import ChoiceLog
from hbelief.logs.read import read_log

if TYPE_CHECKING:
    from hbelief.results.result import Result

_READING = {
    "columns", "missed", "no_outcome", "real_outcome", "blocks_reset", "where", "score_where", "options",
    "initial_value", "outcome_range", "covariates",
}  # fmt: skip


def _as_list(value: object) -> object:
    return [str(each) for each in (value if isinstance(value, list) else [value])]


def _as_names(value: object) -> object:
    return [each.strip() for each in value.split(",") if each.strip()] if isinstance(value, str) else value


class Study(Strict):
    """Its keys are the options of `hbelief fit`."""

    logs: Annotated[list[str], BeforeValidator(_as_list)] = []
    columns: dict[str, str] = {}
    missed: Annotated[list[str], BeforeValidator(_as_list)] = []
    no_outcome: Annotated[list[str], BeforeValidator(_as_list)] = []
    real_outcome: Annotated[list[str], BeforeValidator(_as_list)] = []
    blocks_reset: bool = False
    where: str | None = None
    score_where: str | None = None
    options: int | None = None
    initial_value: float | None = None
    outcome_range: tuple[float, float] | None = None
    covariates: str | None = None
    formulas: Annotated[list[str], BeforeValidator(_as_list)] = []
    share_predictors: bool = True
    correlated: bool = False
    task: str | None = None
    learners: Annotated[list[str] | None, BeforeValidator(_as_names)] = None
    method: Literal["map", "posterior", "both"] = "both"
    seed: int = 0
    priors: dict[str, str] = {}
    draws: int = 1000
    engine: Literal["kernel", "scan"] = "kernel"

    def overridden(self, **given: Any) -> Self:
        """With every value given that is not None. Tables are merged key by key."""
        content = self.model_dump()
        for name, value in given.items():
            if value is not None:
                content[name] = content[name] | value if isinstance(value, dict) else value
        return validated(type(self), content, "The study")

    def read_log(self) -> ChoiceLog:
        return read_log(self.logs, **self.model_dump(include=_READING))

    def describe_formulas(self, log: ChoiceLog) -> dict[str, str]:
        """What was understood of them, once their left sides are known to be parameters."""
        if not self.formulas:
            return {}
        from hbelief.results.fitting import checked_design
        from hbelief.results.records import Settings
        from hbelief.verdict.notes import effect_in_words, notes_on_levels

        design = checked_design(log, self.learners, Settings(formulas=self.formulas))
        notes = notes_on_levels(design)
        return {
            "Formulas": "; ".join(each.text for each in design.formulas),
            "Effects": "; ".join(effect_in_words(design, effect) for effect in design.effects) or "none",
        } | ({"Caution": " ".join(notes)} if notes else {})

    def fit(
        self, out: str | os.PathLike[str] | None = None, *, overwrite: bool = False, progress: bool = True
    ) -> "Result":
        log = self.read_log()
        # Imported only now, so that a log is checked, or refused, without waiting for PyMC.
        from hbelief.inference.posterior import Sampling
        from hbelief.results.fitting import fit

        fitting = self.model_dump(exclude={"logs", "draws", *_READING})
        return fit(log, **fitting, sampling=Sampling(draws=self.draws), out=out, overwrite=overwrite, progress=progress)


def read_study(path: str | os.PathLike[str]) -> Study:
    """Paths in the file are relative to its own folder."""
    file = Path(path).expanduser()
    study = validated(Study, read_toml(file), str(file))

    def beside(name: str) -> str:
        return str(file.parent / Path(name).expanduser())

    learners = study.learners and [beside(each) if ".py:" in each else each for each in study.learners]
    task = study.task if study.task is None or study.task in built_in_tasks() else beside(study.task)
    return study.overridden(
        logs=[beside(each) for each in study.logs],
        learners=learners,
        covariates=study.covariates and beside(study.covariates),
        task=task,
    )
