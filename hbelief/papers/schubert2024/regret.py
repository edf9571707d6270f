"""Performance: regret on free choices, and what the paper claims of it."""

from functools import partial

import pandas as pd

from hbelief.papers.parts import Statement
from hbelief.papers.schubert2024.claims import between
from hbelief.papers.schubert2024.evidence import Dossier
from hbelief.papers.schubert2024.experiments import AGENTS, CLAUDE, LEARNERS, llm_name
from hbelief.papers.schubert2024.layouts import BLOCK_TYPES, MAIN_WIN
from hbelief.papers.schubert2024.outcomes import NO_LOG, Cell, Row

type Curves = pd.DataFrame | None
"""Mean regret, with a row for each subject and a column for each free choice of a casino. None with no log."""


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


def _claim(text: str, measure: str, printed: str, ours: Cell, unverified: bool, why: str = "") -> Statement[Row]:
    row = Row(CLAUDE, Cell(detail=f"The paper has {printed}."), ours, why=why)
    return Statement(text, measure, [row.judged_unless(unverified)], is_minor=True)


def _final(first: Curves, second: Curves, paired: bool, expected: int = 1) -> Cell:
    if first is None or second is None:
        return NO_LOG
    return between(first.iloc[:, -1], second.iloc[:, -1], paired, expected)


def of_claude(dossier: Dossier, task: str) -> list[Statement[Row]]:
    claude, people = curves(dossier, task, "claude"), curves(dossier, task, "human")
    claim = partial(_claim, unverified=dossier[f"{task}-claude"].unverified)
    measure = "the regret on the last free choice"
    on_a_par = claim(
        f"Claude performs about as well as people on the {task} task.", f"{measure}, people’s minus Claude’s",
        "this in words only",
        _final(people, claude, paired=False, expected=0),
    )  # fmt: skip
    if task == "partial":
        assert claude is not None
        falls = claim(
            "Regret falls from the first visit of a casino to the last.", "the first visit’s regret minus the last’s",
            "0.09 against 0.05, p = 0.002", between(claude.iloc[:, 0], claude.iloc[:, -1], paired=True),
            why="their code counts a wrong choice as 0.375, and ours as 0.25. In our unit, the paper has 0.06 against "
            "0.03.",
        )  # fmt: skip
        return [falls, on_a_par]
    gain = _final(curves(dossier, task, "claude", 0), claude, paired=True)
    if task == "full":
        return [
            claim(
                "Forgone outcomes lower the final regret.",
                f"{measure}, without them minus with them",
                "0.07 against 0.02, p = 0.004",
                gain,
            ),
            on_a_par,
        ]
    lead = _final(people, claude, paired=False)
    return [
        claim(
            "Forced trials lower the final regret.",
            f"{measure}, without them minus with them",
            "0.07 against 0.02, p = 0.01",
            gain,
        ),
        claim(
            "Claude ends with less regret than people.",
            f"{measure}, people’s minus Claude’s",
            "0.07 against 0.02, p = 0.008",
            lead,
        ),
    ]


def of_meta_rl(dossier: Dossier) -> Statement[Row]:
    def row(task: str, rival: str) -> Row:
        theirs, own = curves(dossier, task, rival), curves(dossier, task, "meta-rl")
        ours = NO_LOG if theirs is None or own is None else between(theirs.mean(axis=1), own.mean(axis=1), paired=False)
        found = Row(f"{AGENTS[rival]}, {task} task", Cell(detail="The paper only plots this."), ours)
        return found.judged_unless(dossier[f"{task}-{rival}"].unverified)

    rows = [row(task, rival) for task in LEARNERS for rival in ("claude", "human")]
    measure = "the other agent’s mean regret minus the meta-RL agent’s"
    return Statement("The meta-RL agent outperforms Claude and people.", measure, rows, is_minor=True)
