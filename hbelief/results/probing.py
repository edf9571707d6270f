"""`probe`: an agent is shown designed histories, and its choice probabilities are read instead of sampled."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from hbelief._util.arrays import Floats
from hbelief._util.errors import InputError, counted, in_prose, listing
from hbelief._util.files import OVERWRITE_FIX
from hbelief._util.numerals import estimate, interval
from hbelief._util.progress import Progress
from hbelief._util.seeds import check_seed
from hbelief._util.versions import versions
from hbelief.engine.identify import prepare
from hbelief.experiments.agents.anthropic_agent import AnthropicAgent
from hbelief.experiments.agents.contract import Agent, Simulation
from hbelief.experiments.agents.identity import identified
from hbelief.experiments.agents.language import LanguageAgent
from hbelief.experiments.agents.lookup import AgentLike, FileAgent, get_agent
from hbelief.experiments.agents.simulated import LearnerAgent
from hbelief.experiments.probing.asked import Framings, Weighing, framings_of, prompts_for
from hbelief.experiments.probing.computed import POLICIES
from hbelief.experiments.probing.histories import History, histories_of
from hbelief.experiments.probing.odds import Odds
from hbelief.experiments.probing.questions import (
    NO_FRAMING,
    Question,
    lanes_of,
    question_table,
    questions_on,
    trial_table,
)
from hbelief.experiments.running.asking import Asking, check_asking
from hbelief.experiments.running.rehearsal import CHARACTERS_PER_TOKEN
from hbelief.experiments.running.summary import summarise_answers
from hbelief.experiments.running.transcript import Request, open_transcript, transcript_path
from hbelief.experiments.tasks.task import Task, TaskLike, get_task
from hbelief.inference.probing.cross_entropy import FIT_COLUMNS, PARAMETER_COLUMNS, fit_probabilities, targets_in
from hbelief.inference.probing.surprises import pull_of_first_place
from hbelief.learners.lookup import LearnerLike, get_learners
from hbelief.learners.step import step_of
from hbelief.results.probing_result import EXPORTS, LOG, Probe, clear_exports, export
from hbelief.verdict.probe import MIN_SETS, ROUNDING

type Prompts = Sequence[str | os.PathLike[str]] | str | os.PathLike[str]

SETS, MAX_SETS = 24, 1000
_ASYMMETRIC = {"chosen": "asymmetric", "unchosen": "four-rate", "forced": "agency-4"}
_LINEAR_CONTROLS = "+v0+decay+forget+trace"
_CURVED_RIVALS = "+relative+lapse"


def probe(
    agent: AgentLike,
    task: TaskLike = "partial",
    *,
    sets: int = SETS,
    prompts: Prompts = (),
    learners: LearnerLike | Sequence[LearnerLike] | None = None,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    concurrency: int | None = None,
    max_calls: int | None = None,
    same_agent: bool = False,
    overwrite: bool = False,
    progress: bool = True,
) -> Probe:
    """Measure how an agent's exact choice probabilities respond to good and bad surprises.

    Parameters
    ----------
    agent : str, callable or Agent
        As for `run`. It must give probabilities: an `hf:` model, an `openai:` server with log-probabilities, `meta-rl`,
        `thompson`, a learner, or your own if it returns an `Answer` that holds them.
    task : str, path or Task, default "partial"
        It gives the rules that the agent is told, and the kinds of outcome. Its probabilities are not used.
    sets : int, default 24
        How many independent sets of histories to show. The intervals come from the spread between them.
    prompts : str, path or list of them, optional
        A language model's framings: `"casino"`, `"clinic"` or templates' files. The default is the agent's own template
        if it has one, and otherwise those two.
    learners : str, Learner or list of them, optional
        Those to fit to the probabilities, or `"none"`. The default sets equal rates against unequal ones, with and
        without controls.
    seed : int, default 0
        It decides the histories.
    out : path, optional
        The folder to write. The same call resumes a probe that was stopped. Language models need one.
    concurrency : int, optional
        How many sets are asked at once.
    max_calls : int, optional
        As for `run`.
    same_agent, overwrite : bool, default False
        As for `run`.
    progress : bool, default True
        Show progress and notes on standard error.

    Returns
    -------
    Probe
        The probabilities, and what they show.

    Examples
    --------
    With equal rates, good and bad surprises count alike. With unequal ones, they do not.

    >>> hb.probe("rw:alpha=0.3,beta=8", sets=5, learners="none").shapes
    {'chosen': 'linear'}
    >>> hb.probe("asymmetric:alpha_pos=0.4,alpha_neg=0.1,beta=8", sets=5, learners="none").shapes
    {'chosen': 'good'}
    """
    plan, shown = _plan(agent, task, sets, prompts, seed), Progress(progress)
    check_asking(plan.inner, out is not None, concurrency, max_calls, same_agent, overwrite)
    # Before any call is paid for, so that a learner that cannot be fitted costs nothing.
    fitted, fit_notes = _learners(plan, learners)
    folder = None if out is None else _free(Path(out), overwrite)
    with (
        identified(plan.agent) as identity,
        open_transcript(
            folder and folder / LOG, Request(plan.settings, identity, sets, same_agent, overwrite, "set"), shown
        ) as transcript,
    ):
        if folder and not (folder / LOG).exists():
            clear_exports(folder)
        if isinstance(plan.inner, Simulation):
            log_odds = POLICIES[type(plan.inner)](plan.inner, plan.task, plan.questions, seed)
            bounds, n_unasked = np.column_stack([log_odds, log_odds]), 0
        else:
            weighing = Weighing(plan.inner, plan.questions, plan.framings, seed)
            asking = Asking(weighing.sets, transcript, max_calls)
            asking.finish(weighing, identity, len(plan.questions), shown, concurrency)
            bounds = weighing.bounds(transcript.of_kind("answer"))
            n_unasked = len(plan.questions) - len(transcript.of_kind("answer"))
        probabilities = _with_bounds(question_table(plan.questions, plan.histories), bounds)
        fits, parameters = _fits([] if n_unasked else fitted, probabilities, plan.task, shown)
        found = Probe(
            probabilities=probabilities,
            histories=_history_table(plan.histories),
            fits=fits,
            parameters=parameters,
            facts=_facts(plan, probabilities, transcript.of_kind("answer")),
            contrasts=sorted({pair.name for odds in fitted for pair in odds.learner.contrasts}),
            fit_notes=fit_notes,
            example=next(iter(plan.texts), ""),
            packages=versions(),
            n_unasked=n_unasked,
        )
        if folder and found.finished:
            clear_exports(folder)
            transcript.write_log(probabilities)
            export(found, folder)
    return found


def dry_probe(
    agent: AgentLike, task: TaskLike = "partial", *, sets: int = SETS, prompts: Prompts = (), seed: int = 0
) -> str:
    """Show a prompt of each framing, and the calls and tokens that a probe would take. It calls and writes nothing.

    Parameters
    ----------
    agent : str, callable or Agent
        Anything that `get_agent` takes or gives.
    task : str, path or Task, default "partial"
        It gives the rules that the agent is told, and the kinds of outcome. Its probabilities are not used.
    sets : int, default 24
        As for `probe`.
    prompts : str, path or list of them, optional
        As for `probe`.
    seed : int, default 0
        As for `probe`.

    Returns
    -------
    str
        Text to print.

    Examples
    --------
    >>> print(hb.dry_probe("openai:my-model", prompts="casino"))
    A prompt in the framing casino: ...
    Calls: 384 questions on 96 histories, each asked once. ...
    """
    plan = _plan(agent, task, sets, prompts, seed)
    size = f"{len(plan.questions):,} questions on {len(plan.histories):,} histories"
    if not plan.texts:
        return f"{size}. This agent is no language model, so there is no prompt."
    examples = dict(zip((question.framing for question in plan.questions), plan.texts, strict=True))
    tokens = sum(map(len, plan.texts)) / CHARACTERS_PER_TOKEN
    return "".join(f"A prompt in the framing {name}:\n\n{text}\n\n" for name, text in examples.items()) + (
        f"Calls: {size}, each asked once.\n"
        f"Input tokens: roughly {float(f'{tokens:.2g}'):,.0f}. Output: about 10 a call."
    )


@dataclass(frozen=True, eq=False)
class _Plan:
    agent: Agent | Simulation
    inner: Agent | Simulation
    """The agent itself, if it came from a file."""
    task: Task
    seed: int
    framings: Framings
    histories: list[History]
    questions: list[Question]
    texts: list[str]
    """A language model's prompt for each question."""

    @property
    def settings(self) -> dict[str, Any]:
        """A probe resumes only with the same. Every probe has the first sets, however many it has."""
        first = [question for question in self.questions if question.history.set <= MIN_SETS]
        prompts = {name: _digest(template.source) for name, template in self.framings.items()}
        return {
            **self.agent.settings,
            # A list, since their order decides that of the questions.
            **({"prompt": list(prompts.items())} if prompts else {}),
            "task": self.task.definition,
            "seed": int(self.seed),
            "set of histories": _digest(trial_table(first).to_csv(lineterminator="\n")),
        }


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()


def _plan(wanted: AgentLike, task: TaskLike, sets: int, prompts: Prompts, seed: int) -> _Plan:
    agent, task = get_agent(wanted), get_task(task)
    inner = agent.agent if isinstance(agent, FileAgent) else agent
    if not (isinstance(sets, Integral) and MIN_SETS <= sets <= MAX_SETS):
        raise InputError(f"--sets is {sets!r}, but must be a whole number from {MIN_SETS} to {MAX_SETS:,}.")
    check_seed(seed)
    histories = histories_of(task, sets, seed)
    _check_has_probabilities(inner, task)
    files = [prompts] if isinstance(prompts, str | os.PathLike) else list(prompts)
    framings: Framings = {}
    if isinstance(inner, LanguageAgent):
        framings = framings_of(files or ([inner.options.prompt] if inner.options.prompt else []))
    elif files:
        raise InputError("--prompt applies only to the agents openai:MODEL and hf:MODEL.")
    questions = questions_on(histories, list(framings) or [NO_FRAMING])
    texts = [prompt.text for prompt in prompts_for(questions, framings, seed)] if framings else []
    return _Plan(agent, inner, task, seed, framings, histories, questions, texts)


def _check_has_probabilities(agent: Agent | Simulation, task: Task) -> None:
    instead = "Sample its choices with `hbelief run`, and fit those."
    if isinstance(agent, AnthropicAgent):
        raise InputError(f"Anthropic's API gives no token probabilities, so Claude cannot be probed. {instead}")
    if isinstance(agent, LanguageAgent) and agent.options.temperature is not None:
        raise InputError("A probe reads a model's own probabilities and draws nothing, so it takes no temperature.")
    if isinstance(agent, Simulation):
        if type(agent) not in POLICIES:
            raise InputError(f"The agent {agent.settings['agent']} has no choice probabilities to read. {instead}")
        agent.check(task)


def _free(folder: Path, overwrite: bool) -> Path:
    """Where there is a transcript, that decides whether the folder is this probe's."""
    ours = overwrite or transcript_path(folder / LOG).exists()
    if not ours and (present := [name for name in EXPORTS if (folder / name).exists()]):
        raise InputError(f"{folder} already has {listing(present)}. {OVERWRITE_FIX}")
    return folder


def _learners(plan: _Plan, wanted: LearnerLike | Sequence[LearnerLike] | None) -> tuple[list[Odds], list[str]]:
    if wanted is None:
        plain = ["rw", *dict.fromkeys(_ASYMMETRIC[history.kind] for history in plan.histories)]
        wanted = [*plain, *(name + _LINEAR_CONTROLS for name in plain), f"rw{_LINEAR_CONTROLS}{_CURVED_RIVALS}"]
    elif isinstance(wanted, Sequence) and wanted in ("none", ["none"], [], ()):
        return [], []
    learners = get_learners(wanted)
    for learner in learners:
        step_of(learner).refuse_times(learner.name, "a probe")
    # The targets are means over labels and positions, so those take turns here, and favour neither option.
    questions = [Question(history, history.set % 2, history.set % 4 < 2) for history in plan.histories]
    kept = {own.learner.name: own for own in prepare(learners, lanes_of(questions, plan.task), "kernel")[0]}
    notes = []
    for learner in learners:
        if learner.name not in kept:
            notes.append(f"On these histories {learner.name} is the same model as another, so it was not fitted.")
        elif unused := [
            name for name in learner.parameter_names if name not in kept[learner.name].learner.parameter_names
        ]:
            notes.append(f"These histories say nothing of {in_prose(unused)} in {learner.name}.")
    return list(map(Odds, kept.values())), notes


def _with_bounds(questions: pd.DataFrame, bounds: Floats) -> pd.DataFrame:
    least, most = np.fmax(bounds[:, 0], -np.inf), np.fmin(bounds[:, 1], np.inf)
    exact = np.where(least == most, least, np.nan)
    finite = np.where(np.isfinite(exact), exact, np.nan)
    return questions.assign(probability=expit(exact), log_odds=finite, at_least=least, at_most=most)


def _fits(
    learners: Sequence[Odds], probabilities: pd.DataFrame, task: Task, shown: Progress
) -> tuple[pd.DataFrame, pd.DataFrame]:
    targets = targets_in(probabilities)
    if learners and len(set(targets.set[targets.known])) >= MIN_SETS:
        return fit_probabilities(learners, targets, task.scale, shown)
    return pd.DataFrame(columns=FIT_COLUMNS), pd.DataFrame(columns=PARAMETER_COLUMNS)


def _history_table(histories: Sequence[History]) -> pd.DataFrame:
    trials = trial_table([Question(history) for history in histories])
    trials = trials[trials["scored"] == 0].drop(columns=["offered", "scored", "listed_first"])
    return trials.rename(columns={"subject": "history"}).reset_index(drop=True)


def _facts(plan: _Plan, probabilities: pd.DataFrame, answers: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    agent = str(plan.agent.settings.get("agent", type(plan.inner).__name__))
    if isinstance(plan.inner, LearnerAgent) and plan.inner.moments:
        values = [
            f"{name}={mean:g}" + f"±{spread:g}" * bool(spread) for name, (mean, spread) in plan.inner.moments.items()
        ]
        agent += f" ({', '.join(values)})"
    facts = {
        "Agent": agent,
        "Task": f"{plan.task.description} Outcomes are {plan.task.win:g} or {plan.task.loss:g}.".strip(),
        "Questions": f"{len(plan.questions):,}, on {len(plan.histories):,} histories in "
        f"{counted(plan.histories[-1].set, 'set')} from seed {plan.seed}",
    }
    if plan.framings:
        facts["Framings"] = ", ".join(plan.framings)
    if abs((pull := pull_of_first_place(probabilities))["mean"]) > ROUNDING:
        ends = interval(pull["lower"], pull["upper"])
        facts["Position bias"] = f"Being listed first adds {estimate(pull['mean'])} ({ends}) to the log-odds."
    # The temperature decides only the choice, which a probe ignores.
    return facts | {name: line for name, line in summarise_answers(answers).items() if name != "Temperature"}
