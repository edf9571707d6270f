"""What `design` gives back, and the files that it writes."""

import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from hbelief._util.errors import InputError
from hbelief._util.files import write_bytes, write_csv
from hbelief.experiments.tasks.export import as_toml, trial_lists
from hbelief.experiments.tasks.task import Task
from hbelief.task_design.question import Question
from hbelief.task_design.scoring import Scores
from hbelief.task_design.wording import conclusion

REPORT, TASK_FILE, LISTS = "report.html", "task.toml", "trials"


@dataclass(frozen=True, eq=False, repr=False)
class TaskDesign:
    """What `design` found. Printing it gives the findings in words.

    Of `errors`, `rivals`, `samples` and `separation`, those that do not bear on the question are empty.

    Attributes
    ----------
    task : Task or None
        The one that was found or scored. It is None where a log was scored.
    n_subjects : int
        The size of the study.
    seed : int
        As it was given.
    was_searched : bool
        Whether the task came from a search.

    Examples
    --------
    >>> found = hb.design(task="partial", rivals=["trace", "v0"], subjects=30)
    >>> found.task.n_trials, found.was_searched
    (96, False)
    """

    task: Task | None
    question: Question
    scores: Scores
    n_subjects: int
    seed: int
    was_searched: bool

    @property
    def errors(self) -> pd.DataFrame:
        """The standard error to expect for each population mean, the question's first.

        Returns
        -------
        pandas.DataFrame
            By `quantity`, the `error`, its `lowest` and `highest` over the simulated populations, and the prior's
            (`before`).

        Examples
        --------
        >>> found = hb.design(task="partial", rivals=["trace", "v0"], subjects=30)
        >>> found.errors[["quantity", "error"]].head(3).round(2)
            quantity  error
        0  asymmetry   0.05
        1  alpha_pos   0.04
        2  alpha_neg   0.04
        """
        return self.scores.errors

    @property
    def rivals(self) -> pd.DataFrame:
        """How much each rival costs in precision.

        Returns
        -------
        pandas.DataFrame
            The question's standard error where that `rival` `alone` is allowed for, and with all the others but
            `without` it.

        Examples
        --------
        >>> found = hb.design(task="partial", rivals=["trace", "v0"], subjects=30)
        >>> found.rivals[["rival", "alone", "without"]].round(2)
           rival  alone  without
        0     v0   0.05     0.04
        1  trace   0.04     0.05
        """
        return self.scores.rivals

    @property
    def samples(self) -> pd.DataFrame:
        """The question's standard error against the number of subjects.

        Returns
        -------
        pandas.DataFrame
            With `all_rivals`, with `no_rivals`, and the `least` that any task could give.

        Examples
        --------
        >>> found = hb.design(task="partial", rivals=["trace", "v0"], subjects=30)
        >>> found.samples.head(2).round(2)
           subjects  all_rivals  no_rivals  least
        0         5        0.12       0.09   0.05
        1        10        0.09       0.07   0.04
        """
        return self.scores.samples

    @property
    def separation(self) -> pd.DataFrame:
        """How well the task tells several learners apart.

        Returns
        -------
        pandas.DataFrame
            The log-likelihood that the `fitted` learner loses, for each subject, where another is the `truth`.

        Examples
        --------
        >>> hb.design(task="partial", learners=["rw", "asymmetric"]).separation.round(1)
                truth      fitted  loss
        0          rw  asymmetric   0.0
        1  asymmetric          rw   0.6
        """
        return self.scores.separation

    @property
    def headline(self) -> str:
        """The finding in a sentence.

        Returns
        -------
        str
            As the page opens.

        Examples
        --------
        >>> found = hb.design(task="partial", rivals=["trace", "v0"], subjects=30)
        >>> print(found.headline)
        With 30 subjects, this task measures the mean asymmetry ... with a standard error of 0.055.
        """
        return self._conclusion[0]

    @property
    def sentences(self) -> list[str]:
        """What the task can and cannot separate.

        Returns
        -------
        list of str
            As they follow the headline.

        Examples
        --------
        >>> found = hb.design(task="partial", rivals=["trace", "v0"], subjects=30)
        >>> print(found.sentences[0])
        Over the populations that were tried, it lies from 0.038 to 0.102.
        """
        return self._conclusion[1]

    @property
    def _conclusion(self) -> tuple[str, list[str]]:
        return conclusion(self.question, self.scores, self.n_subjects, "task" if self.task else "log")

    def trials(self) -> pd.DataFrame:
        """Each subject's list of trials, for the software that runs the experiment.

        Returns
        -------
        pandas.DataFrame
            A row for each subject and trial.

        Examples
        --------
        >>> found = hb.design(task="partial", rivals=["trace", "v0"], subjects=30)
        >>> found.trials().groupby("subject").size().value_counts().to_dict()
        {96: 30}
        """
        if self.task is None:
            raise InputError("A log was scored, so there is no task to list the trials of.")
        return trial_lists(self.task, self.n_subjects, self.seed)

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
        >>> found = hb.design(task="partial", rivals=["trace", "v0"], subjects=30)
        >>> found.report().name
        'report.html'
        """
        from hbelief.report.design_page import write_design

        write_design(self, Path(path))
        return Path(path)

    def export(self, folder: Path) -> None:
        if self.task and self.was_searched:
            write_bytes(as_toml(self.task).encode(), folder / TASK_FILE)
        if self.task:
            lists = dict(list(self.trials().groupby("subject")))
            by_subject = ",\n".join(
                f'"{subject}": {own.to_json(orient="records", double_precision=15)}' for subject, own in lists.items()
            )
            write_bytes(f"{{{by_subject}}}\n".encode(), folder / f"{LISTS}.json")
            for subject, own in lists.items():
                write_csv(own, folder / LISTS / f"subject-{subject}.csv")
        for name, table in self.scores._asdict().items():
            if len(table):
                write_csv(table, folder / f"{name}.csv")
        self.report(folder / REPORT)

    def __repr__(self) -> str:
        return " ".join([self.headline, *self.sentences])
