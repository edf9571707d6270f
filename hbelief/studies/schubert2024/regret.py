"""Performance: regret on free choices, and what the paper claims of it."""

from functools import partial

import pandas as pd
from scipy import stats

from hbelief.inference.findings import Estimate
from hbelief.report.wording import number
from hbelief.studies.schubert2024.claims import NO_LOG, Cell, Claim, Row, outcome_of
from hbelief.studies.schubert2024.evidence import Dossier, mean_of
from hbelief.studies.schubert2024.experiments import AGENTS, CLAUDE, LEARNERS, llm_name
from hbelief.studies.schubert2024.layouts import BLOCK_TYPES, MAIN_WIN

type Curves = pd.DataFrame | None
"""Mean regret, with a row for each subject and a column for each free choice of a casino. None with no log."""

_claim = partial(Claim, is_about_regret=True)


def curves(dossier: Dossier, task: str, agent: str, block_type: int = 1) -> Curves:
    """`block_type` is a place in BLOCK_TYPES."""
    # As in the paper, Claude's regret on this task is that of the runs in appendix B.1, where a win pays 1.
    other_runs = (task, agent) == ("partial", "claude")
    trials = dossier[llm_name("claude-1") if other_runs else f"{task}-{agent}"].experiment.trials
    if trials is None:
        return None
    if task != "partial":
        trials = trials[~trials["forced"] & (trials["block_type"] == BLOCK_TYPES[task][block_type])]
    visit = trials.groupby(["subject", "context" if task == "partial" else "block"]).cumcount() + 1
    return trials.groupby(["subject", visit])["regret"].mean().unstack() * (MAIN_WIN if other_runs else 1)


def _lower(first: pd.Series | None, second: pd.Series | None, paired: bool) -> Cell:
    """By how much the second is below the first, over subjects."""
    if first is None or second is None:
        return NO_LOG
    if paired:
        found = mean_of(first - second)
    else:
        lower, upper = stats.ttest_ind(first.dropna(), second.dropna(), equal_var=False).confidence_interval()
        found = Estimate(first.mean() - second.mean(), lower, upper, trusted=pd.notna(lower))
    return Cell(found, outcome_of(found, 1), f"{number(first.mean(), 3)} against {number(second.mean(), 3)}")


def _at(place: int, regret: Curves) -> pd.Series | None:
    return None if regret is None else regret.iloc[:, place]


def _printed(text: str) -> Cell:
    return Cell(detail=text)


def of_claude(dossier: Dossier, task: str) -> list[Claim]:
    claude = curves(dossier, task, "claude")
    if task == "partial":
        row = Row(
            CLAUDE,
            _printed("0.09 against 0.05, p = 0.002"),
            _lower(_at(0, claude), _at(-1, claude), paired=True),
            why="the paper counts a wrong choice as 0.375, and we as 0.25.",
        )
        return [_claim("Regret falls from the first visit of a casino to the last.", "The fall in regret", [row])]
    without = _lower(_at(-1, curves(dossier, task, "claude", 0)), _at(-1, claude), paired=True)
    measure = "The difference in regret on the last free choice"
    if task == "full":
        row = Row(CLAUDE, _printed("0.07 against 0.02, p = 0.004"), without)
        return [_claim("Forgone outcomes lower the final regret.", measure, [row])]
    people = _lower(_at(-1, curves(dossier, task, "human")), _at(-1, claude), paired=False)
    return [
        _claim(
            "Forced trials lower the final regret.",
            measure,
            [Row(CLAUDE, _printed("0.07 against 0.02, p = 0.01"), without)],
        ),
        _claim(
            "Claude ends with less regret than people.",
            measure,
            [Row(CLAUDE, _printed("0.07 against 0.02, p = 0.008"), people)],
        ),
    ]


def of_meta_rl(dossier: Dossier) -> Claim:
    def overall(task: str, agent: str) -> pd.Series | None:
        return None if (regret := curves(dossier, task, agent)) is None else regret.mean(axis=1)

    rows = [
        Row(
            f"Against {'people' if rival == 'human' else AGENTS[rival]}, on the {task} task",
            _printed("plotted only"),
            _lower(overall(task, rival), overall(task, "meta-rl"), paired=False),
        )
        for task in LEARNERS
        for rival in ("claude", "human")
    ]
    return _claim("The meta-RL agent outperforms Claude and people.", "Their mean regret minus the agent’s", rows)
