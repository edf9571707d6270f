"""Each agent on each task: its trials, the rows that we fit, and the fits that the authors published."""

from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from hbelief.logs.log import ChoiceLog
from hbelief.logs.read import read_log
from hbelief.papers.schubert2024 import layouts
from hbelief.papers.schubert2024.archive import Archive

CLAUDE, PEOPLE, META_RL = "Claude 1.2", "People", "Meta-RL"
AGENTS = {"claude": CLAUDE, "human": PEOPLE, "meta-rl": META_RL}
LLMS = {
    "claude-1": CLAUDE,
    "claude-2.1": "Claude 2.1",
    "claude-3-haiku-20240307": "Claude 3 Haiku",
    "gpt-4": "GPT-4",
    "llama-2-7": "Llama 2 7B",
    "llama-2-7-chat": "Llama 2 7B Chat",
    "llama-2-70": "Llama 2 70B",
    "llama-2-70-chat": "Llama 2 70B Chat",
}
_OUTCOMES = {"1.0_0.0": "1/0", "0.5_-0.5": "±0.5"}
VARIANTS = [(options, outcomes) for outcomes in _OUTCOMES for options in (2, 3, 4)]
LEARNERS = {
    "partial": {"Model_1alpha": "rw", "Model_2alpha": "asymmetric"},
    "full": {"Model_2alpha": "confirmatory", "Model_4alpha": "four-rate"},
    "agency": {"Model_3alpha": "agency-3", "Model_4alpha": "agency-4"},
}
"""The two that the paper compares on each task, under the names in its files."""


@dataclass(frozen=True, eq=False)
class Experiment:
    name: str
    """Also that of the folder with its posteriors."""
    label: str
    task: str
    trials: pd.DataFrame | None
    """None where the log is missing."""
    published: pd.DataFrame | None
    """The authors' parameters, `nll` and `bic`, by learner and subject. None for an analysis that is ours alone."""
    options: int = 2

    @property
    def learners(self) -> list[str]:
        # With forced trials put back, the confirmatory learner needs a rate of their own for them.
        return ["agency-3"] if self.published is None else list(LEARNERS[self.task].values())

    @property
    def in_fitted_blocks(self) -> pd.Series:
        assert self.trials is not None
        return self.trials["block_type"] == layouts.BLOCK_TYPES[self.task][1]

    @cached_property
    def log(self) -> ChoiceLog:
        """The rows that the paper says it fitted."""
        assert self.trials is not None
        rows = self.trials
        if self.task != "partial":
            rows = rows[self.in_fitted_blocks]
        if self.task == "full" and self.published is not None:
            rows = rows[~rows["forced"]]
        return log_of(rows, options=self.options)


def log_of(rows: pd.DataFrame, options: int | None = None) -> ChoiceLog:
    standard = rows.drop(columns=["block_type", "in_their_fit"], errors="ignore").dropna(axis=1, how="all")
    return read_log(standard, options=options)


def with_forced_name(name: str) -> str:
    return f"{name}-with-forced"


def llm_name(llm: str) -> str:
    return f"llm-{llm}"


def variant_name(options: int, outcomes: str) -> str:
    return f"variant-{options}-arms-{outcomes}"


def read_experiments(archive: Archive) -> dict[str, Experiment]:
    def of(agent: str, task: str, trials: pd.DataFrame | None, fits: str) -> Experiment:
        return Experiment(f"{task}-{agent}", AGENTS[agent], task, trials, _published(archive, task, fits))

    in_the_text = [
        of(
            "claude", "partial", layouts.claude_variant(archive, 2, "0.5_0.0"), "llm/partial/data/claude-1/CM_fit_q0.25"
        ),
        of("human", "partial", layouts.people_partial(archive), "human/partial/data/CM_fit_q0.25"),
        of("meta-rl", "partial", layouts.meta_rl_partial(archive), "meta-rl/partial/data/CM_fit_q0.25"),
        of("claude", "full", layouts.claude_in_blocks(archive, "full"), "llm/full/data/claude-1/CM_fit_full"),
        of("human", "full", layouts.people_full(archive), "human/full/data/CM_fit_full"),
        of("meta-rl", "full", layouts.meta_rl_in_blocks(archive, "full"), "meta-rl/full/data/CM_fit_full"),
        of("claude", "agency", layouts.claude_in_blocks(archive, "agency"), "llm/agency/data/claude-1/CM_fit"),
        of("human", "agency", layouts.people_agency(archive), "human/agency/data/CM_fit"),
        of("meta-rl", "agency", layouts.meta_rl_in_blocks(archive, "agency"), "meta-rl/agency/data/CM_fit"),
    ]
    with_forced_trials = [
        replace(experiment, name=with_forced_name(experiment.name), published=None)
        for experiment in in_the_text
        if experiment.task == "full" and experiment.trials is not None
    ]
    llms = [
        Experiment(
            llm_name(llm), label, "partial", layouts.llm_partial(archive, llm),
            _published(archive, "partial", f"llm/partial/data/{llm}/CM_fit_q0.5"),
        )
        for llm, label in LLMS.items()
    ]  # fmt: skip
    fits = _published(archive, "partial", "llm/partial_addition/data/claude-1/CM_fit_addition")
    variants = [
        Experiment(
            variant_name(options, outcomes), f"{options} arms, {_OUTCOMES[outcomes]}",
            "partial", layouts.claude_variant(archive, options, outcomes),
            fits[(fits["options"] == options) & (fits["reward"] == outcomes)], options,
        )
        for options, outcomes in VARIANTS
    ]  # fmt: skip
    return {experiment.name: experiment for experiment in (*in_the_text, *with_forced_trials, *llms, *variants)}


def _published(archive: Archive, task: str, path: str) -> pd.DataFrame:
    fits = pd.read_csv(archive.paths[f"{path}.csv"], dtype={"run": "str"})
    fits = fits.assign(learner=fits["cognitive_model"].map(LEARNERS[task]), subject=fits["run"])
    return fits.set_index(["learner", "subject"]).drop(columns=["agent", "cognitive_model", "run"])
