"""A study file: the logs, how to read them and what to fit, so that an analysis can be run again."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import model_validator

from hbelief._util.toml_files import Strict, read_toml, validated
from hbelief.experiments.tasks.task import built_in_tasks
from hbelief.logs.log import ChoiceLog
from hbelief.logs.read import read_log
from hbelief.results.options import FitOptions, ReadingOptions, StudyOptions, keys_of

if TYPE_CHECKING:
    from hbelief.results.result import Result


class Study(Strict, StudyOptions):  # type: ignore[misc]  # mypy cannot see that Strict is frozen too.
    """An analysis, as `read_study` reads it from a file. Its attributes are the file's keys.

    Attributes
    ----------
    logs : list of str
        The files, folders, archives or patterns to read.
    columns, missed, no_outcome, real_outcome, blocks_reset, where, score_where, options : various
        As for `hb.read_log`.
    initial_value, outcome_range, covariates, only_listed, trial_start, axes : various
        As for `hb.read_log`.
    learners, search, add_ons, formulas, share_predictors, correlated, retest, split_half : various
        As for `hb.fit`.
    task, method, seed, priors, fix, vary, engine : various
        As for `hb.fit`.
    draws : int
        As for `Sampling`.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("study.toml").write_text('logs = "hbelief-demo/choices.csv"')
    >>> study = hb.read_study("study.toml")
    >>> study.method, study.draws
    ('both', 1000)
    """

    logs: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _as_meant(cls, given: dict[str, Any]) -> dict[str, Any]:
        """One value may stand for a list of one, and learners may be one text with commas."""
        content = asdict(StudyOptions()) | given
        for key, value in given.items():
            if key in cls.model_fields and cls.model_fields[key].annotation == list[str]:
                content[key] = [str(item) for item in (value if isinstance(value, list) else [value])]
        if isinstance(content["learners"], str):
            content["learners"] = [name.strip() for name in content["learners"].split(",") if name.strip()]
        return content

    def overridden(self, **given: Any) -> Self:
        """Make a copy with some keys changed, as the options of a command do.

        Parameters
        ----------
        **given : various
            New values, by key. None changes nothing, and a dict is merged with the file's key by key.

        Returns
        -------
        Study
            The copy.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("study.toml").write_text('logs = "hbelief-demo/choices.csv"')
        >>> hb.read_study("study.toml").overridden(where="trial <= 48").read_log()
        <ChoiceLog: 50 subjects, 2,400 trials>
        """
        content = self.model_dump()
        for name, value in given.items():
            if value is not None:
                content[name] = content[name] | value if isinstance(value, dict) else value
        return validated(type(self), content, "The study")

    def read_log(self) -> ChoiceLog:
        """Read and check the study's logs, with its options.

        Returns
        -------
        ChoiceLog
            As `hb.fit` would see it.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("study.toml").write_text('logs = "hbelief-demo/choices.csv"')
        >>> hb.read_study("study.toml").read_log()
        <ChoiceLog: 50 subjects, 4,800 trials>
        """
        return read_log(self.logs, **self.model_dump(include={*keys_of(ReadingOptions)}))

    def describe_formulas(self, log: ChoiceLog) -> dict[str, str]:
        """What was understood of them, once their left sides are known to be parameters."""
        if not (self.formulas or self.retest or self.split_half):
            return {}
        from hbelief.inference.formulas.pairings import pairings_of
        from hbelief.results.question import checked_question
        from hbelief.results.records import Settings
        from hbelief.verdict.individual_differences import pairing_in_words
        from hbelief.verdict.notes import effect_in_words, notes_on_levels

        settings = Settings(**self.model_dump(include={*keys_of(FitOptions)}), default_learners=self.learners is None)
        design = checked_question(log, self.learners, self.add_ons, settings).design
        lines = {
            "Formulas": "; ".join(formula.text for formula in design.formulas),
            "Effects": "; ".join(effect_in_words(design, effect) for effect in design.effects) or "none",
            "Correlations": "; ".join(map(pairing_in_words, pairings_of(design).values())),
            "Caution": " ".join(notes_on_levels(design)),
        }
        return {name: line for name, line in lines.items() if line}

    def fit(
        self, out: str | os.PathLike[str] | None = None, *, overwrite: bool = False, workers: int | None = None,
        scheduler: str | None = None, progress: bool = True,
    ) -> "Result":  # fmt: skip
        """Read the logs and fit them, as `hbelief fit --study` does.

        Parameters
        ----------
        out : path, optional
            A folder for the results and the report.
        overwrite : bool, default False
            Replace other results in `out`.
        workers : int, optional
            As for `hb.fit`.
        scheduler : str, optional
            As for `hb.fit`.
        progress : bool, default True
            Show progress and notes on standard error.

        Returns
        -------
        Result
            The fits, their tables and the verdict.

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("study.toml").write_text('logs = "hbelief-demo/choices.csv"')
        >>> study = hb.read_study("study.toml").overridden(learners=["rw", "asymmetric"], method="map")
        >>> list(study.fit().comparison["learner"])
        ['rw', 'asymmetric']
        """
        log = self.read_log()
        # Imported only now, so that a log is checked, or refused, without waiting for PyMC.
        from hbelief.inference.posterior import Sampling
        from hbelief.results.fitting import fit

        fitting = self.model_dump(exclude={"logs", "draws", *keys_of(ReadingOptions)})
        return fit(
            log, **fitting, sampling=Sampling(draws=self.draws), out=out, overwrite=overwrite, workers=workers,
            scheduler=scheduler, progress=progress,
        )  # fmt: skip


def read_study(path: str | os.PathLike[str]) -> Study:
    """Read a study file, which names the logs and holds the options of an analysis.

    Parameters
    ----------
    path : path
        A TOML file. The paths in it are relative to its own folder.

    Returns
    -------
    Study
        Nothing is read or fitted until you call its methods.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("study.toml").write_text('logs = "hbelief-demo/choices.csv"')
    >>> hb.read_study("study.toml").logs
    ['hbelief-demo/choices.csv']
    """
    file = Path(path).expanduser()
    study = validated(Study, read_toml(file), str(file))

    def beside(name: str) -> str:
        return str(file.parent / Path(name).expanduser())

    def own_files_beside(names: list[str]) -> list[str]:
        return [beside(name) if ".py:" in name else name for name in names]

    task = study.task if study.task is None or study.task in built_in_tasks() else beside(study.task)
    return study.overridden(
        logs=[beside(name) for name in study.logs],
        learners=study.learners and own_files_beside(study.learners),
        add_ons=own_files_beside(study.add_ons),
        covariates=study.covariates and beside(study.covariates),
        task=task,
    )
