"""`run`: an agent plays a task, and every choice is logged."""

import os
from collections.abc import Sequence
from numbers import Integral
from pathlib import Path

import numpy as np
import pandas as pd

from hbelief._util.errors import InputError
from hbelief._util.progress import Progress
from hbelief._util.seeds import check_seed, generator
from hbelief.experiments.agents.anthropic_agent import AnthropicAgent
from hbelief.experiments.agents.contract import Agent, Simulation
from hbelief.experiments.agents.identity import identified
from hbelief.experiments.agents.language import LanguageAgent
from hbelief.experiments.agents.lookup import AgentLike, get_agent
from hbelief.experiments.running.asking import Asking, check_asking
from hbelief.experiments.running.player import Player
from hbelief.experiments.running.rehearsal import rehearse, try_template
from hbelief.experiments.running.summary import Played, summarise_run
from hbelief.experiments.running.transcript import Request, Transcript, open_transcript
from hbelief.experiments.tasks.schedule import Schedules, Stream, schedule_for
from hbelief.experiments.tasks.table import by_option, log_table
from hbelief.experiments.tasks.task import FOR_ANY_AGENT, Task, TaskLike, get_task
from hbelief.logs.lanes import NO_OPTION
from hbelief.logs.limits import MAX_ROWS


def run(
    task: TaskLike,
    agent: AgentLike,
    *,
    subjects: int = 50,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    concurrency: int | None = None,
    batch: bool = False,
    max_calls: int | None = None,
    same_agent: bool = False,
    overwrite: bool = False,
    progress: bool = True,
) -> Played:
    """Let an agent play a task, and log every choice.

    Parameters
    ----------
    task : str, path or Task
        A built-in task's name, a TOML file, or what `get_task` gives.
    agent : str, callable or Agent
        Anything that `get_agent` takes or gives.
    subjects : int, default 50
        How many times the task is played.
    seed : int, default 0
        It decides the schedules, the outcomes and a simulated agent's choices.
    out : path, optional
        The log to write, with a transcript beside it. The same call resumes a run that was stopped. Language models
        need one.
    concurrency : int, optional
        How many subjects play at once. The default is the agent's.
    batch : bool, default False
        Use Anthropic's Message Batches, which cost half and take longer.
    max_calls : int, optional
        Stop after asking the agent this many times.
    same_agent : bool, default False
        Resume though the agent's code or data have changed, because it still answers as it did.
    overwrite : bool, default False
        Start afresh, and keep an earlier transcript's answers under another name. A language model's transcript is
        never replaced.
    progress : bool, default True
        Show progress and notes on standard error.

    Returns
    -------
    Played
        The log as a table, and a summary.

    Examples
    --------
    >>> played = hb.run("partial", "asymmetric:alpha_pos=0.4,alpha_neg=0.1,beta=8", subjects=10)
    >>> hb.read_log(played.table)
    <ChoiceLog: 10 subjects, 960 trials>
    """
    task, agent = get_task(task), get_agent(agent)
    _check(task, agent, subjects, seed)
    check_asking(agent, out is not None, concurrency, max_calls, same_agent, overwrite)
    if batch and not isinstance(agent, AnthropicAgent):
        raise InputError("--batch applies only to the agent anthropic:MODEL.")
    shown, schedules = Progress(progress), [schedule_for(task, seed, subject) for subject in range(subjects)]
    if isinstance(agent, LanguageAgent):
        try_template(agent, Player(task, schedules[0], seed, 0, agent.attempts))
    settings = {**agent.settings, "task": task.definition, "seed": int(seed)}
    if isinstance(agent, LanguageAgent) and task.features:
        settings["prompt"] = agent.template.source_for_rich_tasks
    log = None if out is None else Path(out)

    with (
        identified(agent) as identity,
        open_transcript(log, Request(settings, identity, subjects, same_agent, overwrite), shown) as transcript,
    ):
        if isinstance(agent, Simulation):
            with shown.bar("Simulating"):
                table = _simulate(task, agent, schedules, seed)
            transcript.write_log(table)
        else:
            players = [Player(task, blocks, seed, subject, agent.attempts) for subject, blocks in enumerate(schedules)]
            asking = Asking(players, transcript, max_calls)
            try:
                asking.finish(agent, identity, len(players) * task.n_free_trials, shown, concurrency, batch)
            finally:
                table = _table_so_far(task, agent, schedules, players)
                transcript.write_log(table)
    return _played(table, subjects * task.n_trials, transcript)


def dry_run(task: TaskLike, agent: AgentLike, *, subjects: int = 50, seed: int = 0) -> str:
    """Show a prompt, and the calls and tokens that a run would take. It needs no key, and calls and writes nothing.

    Parameters
    ----------
    task : str, path or Task
        A built-in task's name, a TOML file, or what `get_task` gives.
    agent : str, callable or Agent
        Anything that `get_agent` takes or gives.
    subjects : int, default 50
        How many times the task would be played.
    seed : int, default 0
        As for `run`.

    Returns
    -------
    str
        Text to print.

    Examples
    --------
    >>> print(hb.dry_run("partial", "openai:my-model", subjects=10))
    A prompt, after some made-up choices: ...
    Round 5, Casino 4: do you play Machine G or Machine P? Reply with its letter only.
    <BLANKLINE>
    Calls: 960 for the whole run, and up to 2,880 if no answer is valid. ...
    """
    task, agent = get_task(task), get_agent(agent)
    _check(task, agent, subjects, seed)
    if not isinstance(agent, LanguageAgent):
        return f"{subjects * task.n_trials:,} trials. This agent is no language model, so there is no prompt."
    blocks = schedule_for(task, seed, 0)
    try_template(agent, Player(task, blocks, seed, 0, agent.attempts))
    return rehearse(agent, Player(task, blocks, seed, 0, agent.attempts), subjects)


def _check(task: Task, agent: Agent | Simulation, subjects: int, seed: int) -> None:
    if isinstance(agent, Simulation):
        agent.check(task)
    else:
        task.check_suits("This agent", FOR_ANY_AGENT, "A learner can play it.")
    if not (isinstance(subjects, Integral) and subjects > 0):
        raise InputError("--subjects must be a whole number above 0.")
    check_seed(seed)
    if subjects * task.n_trials > MAX_ROWS:
        raise InputError(f"That would be {subjects * task.n_trials:,} trials, and a log holds at most {MAX_ROWS:,}.")


def _simulate(task: Task, agent: Simulation, schedules: Schedules, seed: int) -> pd.DataFrame:
    choices, further = agent.play(task, schedules, [generator(seed, Stream.AGENT, n) for n in range(len(schedules))])
    columns = {name: np.repeat(values, choices.shape[-1] // len(values)) for name, values in further.items()}
    return log_table(task, schedules, choices).assign(agent=agent.settings["agent"], **columns)


def _table_so_far(task: Task, agent: Agent, schedules: Schedules, players: Sequence[Player]) -> pd.DataFrame:
    choices = np.full((len(players), task.n_trials), NO_OPTION)
    probabilities = np.full((*choices.shape, task.n_options), np.nan)
    for subject, player in enumerate(players):
        choices[subject, : len(player.choices)] = player.choices
        for trial, of_options in player.probabilities.items():
            probabilities[subject, trial, list(of_options)] = list(of_options.values())
    table = log_table(task, schedules, choices.ravel()).assign(agent=agent.settings["agent"])
    if any(player.probabilities for player in players):
        table = table.assign(**by_option("probability", probabilities.reshape(len(table), -1).round(6)))
    reached = np.arange(task.n_trials) < [[len(player.choices) * (player.n_answered > 0)] for player in players]
    return table[reached.ravel()].reset_index(drop=True)


def _played(table: pd.DataFrame, planned_trials: int, transcript: Transcript) -> Played:
    summary = summarise_run(table, planned_trials, transcript.of_kind("answer"))
    return Played(table, len(table) == planned_trials, summary)
