"""`design`: the task that best answers a question, or how well a given task or log does."""

import math
import os
from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Literal

from hbelief._util.errors import InputError, counted
from hbelief._util.files import claimed
from hbelief._util.progress import Progress
from hbelief._util.seeds import check_seed, generator
from hbelief.experiments.tasks.task import Task, TaskLike, get_task
from hbelief.learners.add_ons.add_on import AddOn
from hbelief.learners.contract import Learner
from hbelief.learners.lookup import LearnerLike, get_add_on, get_learners
from hbelief.learners.step import step_of
from hbelief.logs.limits import MAX_ROWS
from hbelief.logs.log import ChoiceLog
from hbelief.logs.read import read_log
from hbelief.logs.sources import Source
from hbelief.results.design_result import LISTS, REPORT, TASK_FILE, TaskDesign
from hbelief.task_design.precision import Precision
from hbelief.task_design.question import Question
from hbelief.task_design.scoring import Scores, scores_of, trials_of_log, trials_of_task
from hbelief.task_design.search import Constraints, best_contexts
from hbelief.task_design.separation import Separation

MAX_TRIALS, MAX_SUBJECTS = 2_000, 10_000

_USUAL_TRIALS, _USUAL_SUBJECTS, _USUAL_LENGTH = 96, 50, 24
_TENTHS = tuple(tenth / 10 for tenth in range(11))


def design(
    quantity: str | None = None,
    *,
    learners: LearnerLike | Sequence[LearnerLike] | None = None,
    rivals: Sequence[AddOn | str] | str | None = None,
    population: Mapping[str, float | tuple[float, float]] | None = None,
    subjects: int | None = None,
    task: TaskLike | None = None,
    log: ChoiceLog | Source | None = None,
    trials: int | None = None,
    contexts: int | None = None,
    feedback: Literal["partial", "full"] | None = None,
    amounts: Sequence[float] | None = None,
    random_outcomes: bool = False,
    effort: float | None = None,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> TaskDesign:
    """Search for the task that best answers a question, or say how well a given task or log does.

    Parameters
    ----------
    quantity : str, optional
        A contrast or a parameter of the learner, or the difference of two. The default is `"asymmetry"`.
    learners : str, Learner or list of them, optional
        One, whose quantity is to be measured, or up to four to tell apart. The default is `four-rate` where forgone
        outcomes are shown, and otherwise `asymmetric`.
    rivals : str or list of str or AddOn, optional
        The add-ons to allow for, or `"none"`. The default for a quantity is all that a verdict would try.
    population : dict, optional
        A value, or a mean and a standard deviation, for some parameters, in the reward's units.
    subjects : int, optional
        How many the study will have. The default is 50, or as many as the log has.
    task : str, path or Task, optional
        Score this task, and search for none. Beside a `log`, it says where that one's outcomes came from.
    log : ChoiceLog, path or pandas.DataFrame, optional
        Score the trials of this log.
    trials : int, optional
        For each subject. The default is 96.
    contexts : int, optional
        How many pairs of options share those trials. The default gives each about 24.
    feedback : {"full", "partial"}, optional
        `"partial"` shows only the chosen option's outcome. The default is `"full"`.
    amounts : list of float, optional
        Those that an option may pay. The default is 0, 0.1 and so on to 1.
    random_outcomes : bool, default False
        Let options pay by chance. By default they follow fixed sequences, which tell more.
    effort : float, optional
        A multiple of the usual length of the search.
    seed : int, default 0
        The same seed gives the same result.
    out : path, optional
        A folder for the task file, the lists of trials, the tables and the page.
    overwrite : bool, default False
        Replace such files in `out`.
    progress : bool, default True
        Show progress and notes on standard error.

    Returns
    -------
    TaskDesign
        The task, and what it can tell.

    Examples
    --------
    Without `task`, this would search for a better one.

    >>> found = hb.design(task="partial", rivals=["trace", "v0"], subjects=30)
    >>> print(found.headline)
    With 30 subjects, this task measures the mean asymmetry ... with a standard error of 0.055.
    """
    check_seed(seed)
    searching = {"trials": trials, "contexts": contexts, "feedback": feedback, "amounts": amounts, "effort": effort}
    given = [name for name, value in searching.items() if value is not None] + ["random-outcomes"] * random_outcomes
    if given and not (task is None and log is None):
        raise InputError(f"--{given[0]} shapes a search, but a task or a log that is given is only scored.")
    if effort is not None and not (isinstance(effort, Real) and 0 < effort <= 100):
        raise InputError(f"--effort is {effort}, but must be above 0 and at most 100.")
    played = None if task is None else get_task(task)
    read = log if log is None or isinstance(log, ChoiceLog) else read_log(log)
    limits = None if played or read else _constraints(trials, contexts, feedback, amounts, random_outcomes)
    n_subjects = (len(read.subjects) if read else _USUAL_SUBJECTS) if subjects is None else subjects
    n_trials = limits.n_contexts * limits.n_trials if limits else played.n_trials if played and not read else 1
    most = min(MAX_SUBJECTS, MAX_ROWS // n_trials)
    if not (isinstance(n_subjects, Integral) and 0 < n_subjects <= most):
        raise InputError(f"--subjects is {n_subjects}, but must be a whole number from 1 to {most:,}.")
    ask = partial(
        Question.on, quantity=quantity, learners=[] if learners is None else get_learners(learners),
        rivals=_add_ons(rivals), population=population or {},
    )  # fmt: skip
    shown = Progress(progress)

    def work() -> TaskDesign:
        made = _searched(ask, limits, n_subjects, effort or 1, seed, shown) if limits else played
        with shown.bar("Scoring"):
            scored = trials_of_log(read, made) if read else trials_of_task(get_task(made or ""), seed)
            question = ask(scored.lanes)
            # These are not the populations that the search saw.
            scores = scores_of(question, scored, n_subjects, generator(seed, 1))
        return TaskDesign(None if read else made, question, scores, n_subjects, seed, bool(limits))

    if out is None:
        return work()
    folder, names = Path(out), [REPORT, f"{LISTS}.json", LISTS, *(f"{name}.csv" for name in Scores._fields)]
    # A task that was only scored has a file already, which may be this very one.
    with claimed(folder, names + [TASK_FILE] * bool(limits), overwrite) as paths:
        found = work()
        for earlier in filter(Path.is_file, [*paths, *(folder / LISTS).glob("subject-*.csv")]):
            earlier.unlink()
        found.export(folder)
    return found


def _add_ons(rivals: Sequence[AddOn | str] | str | None) -> list[AddOn] | None:
    named = map(str.strip, rivals.split(",")) if isinstance(rivals, str) else rivals
    return None if named is None else [get_add_on(rival) for rival in named if rival not in ("", "none")]


def _constraints(
    trials: int | None, contexts: int | None, feedback: Literal["partial", "full"] | None,
    amounts: Sequence[float] | None, random_outcomes: bool,
) -> Constraints:  # fmt: skip
    trials, paid = _USUAL_TRIALS if trials is None else trials, _TENTHS if amounts is None else amounts
    if not (isinstance(trials, Integral) and 4 <= trials <= MAX_TRIALS):
        raise InputError(f"--trials is {trials}, but must be a whole number from 4 to {MAX_TRIALS:,}.")
    possible = [count for count in range(1, trials // 4 + 1) if trials % count == 0]
    if contexts is not None and contexts not in possible:
        raise InputError(
            f"--contexts must share the {trials} trials equally, with 4 or more each. Use one of {possible}."
        )
    if feedback not in (None, "partial", "full"):
        raise InputError(f"--feedback is {feedback!r}. Use 'partial' or 'full'.")
    if len(set(paid)) < 2 or not all(isinstance(amount, Real) and math.isfinite(amount) for amount in paid):
        raise InputError("--amounts must be two or more different numbers, as in --amounts 0,5,10.")
    count = contexts or min(possible, key=lambda count: abs(math.log(trials / count / _USUAL_LENGTH)))
    return Constraints(
        count, trials // count, feedback or "full", tuple(sorted(map(float, set(paid)))), random_outcomes
    )


def _searched(
    ask: "partial[Question]", limits: Constraints, n_subjects: int, effort: float, seed: int, shown: Progress
) -> Task:
    rng = generator(seed, 0)
    for learner in ask.keywords["learners"]:
        _check_searchable(learner)
    question = ask(limits.any_trials(rng))
    for learner in question.learners:
        _check_searchable(learner)
    subjects = question.subjects(rng)
    aim = Precision(subjects[0], question.weights, n_subjects) if question.quantity else Separation(subjects)
    shows = "Both outcomes are shown." if limits.feedback == "full" else "Only the chosen option's outcome is shown."
    purpose = f"{'measure' if question.quantity else 'tell'} {question}"
    description = f"{counted(limits.n_contexts, 'pair')} of options, designed to {purpose}. {shows}"
    return limits.task_of(best_contexts(aim, limits, effort, rng, shown), description)


def _check_searchable(learner: Learner) -> None:
    step = step_of(learner)
    step.refuse_times(learner.name, "a task's design")
    if step.columns or len(step.stages) > 1 or not all(own.declared.is_of_lane for own in step.states.values()):
        raise InputError(
            f"Learner {learner.name!r} reads a log's columns, or keeps a state beyond a context, and the search lays "
            "out neither. Write a task for it, and score that with --task."
        )
