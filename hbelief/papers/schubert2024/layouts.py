"""The authors' logs, each from a layout of its own into the standard columns.

Where blocks differ, `block_type` says how, and `in_their_fit` marks the blocks that the authors' fit took.
`forgone` is what the other option paid, whether or not it was shown.
"""

import numpy as np
import pandas as pd
from scipy.io import loadmat

from hbelief.papers.schubert2024.archive import TYPE_COLUMN, Archive

BLOCK_TYPES = {"full": ("partial feedback", "full feedback"), "agency": ("free choices only", "mixed with forced")}
"""The paper's fits are of the second."""
_RUNS_OF_A_SUBJECT = {"full": 4, "agency": 3}
_NAMES = {"run": "subject", "trials_idx": "trial", "actions": "choice", "rewards": "reward", "regrets": "regret"}
_PARTIAL = ["subject", "trial", "context", "choice", "reward", "regret"]
MAIN_WIN = 0.5
"""What a win pays in the main partial-feedback task."""
_MISSED = 0.5
_WORSE_OPTION_OF_PEOPLE = {1: 1, 2: 0}
_GAP_BETWEEN_CHANCES = 0.5
_CHAMBONS_CONDITION = 1


def people_partial(archive: Archive) -> pd.DataFrame:
    """Lefebvre et al. (2017), experiment 1. The file writes a win as 1."""
    table = pd.read_csv(archive.paths["human/partial/data/exp1.csv"]).rename(columns=_NAMES)
    worse = table["choice"] == table["context"].map(_WORSE_OPTION_OF_PEOPLE)
    table = table.assign(reward=table["reward"] * MAIN_WIN, regret=worse * _GAP_BETWEEN_CHANCES * MAIN_WIN)
    table.loc[table["choice"] == _MISSED, ["choice", "reward", "regret"]] = np.nan
    return table[_PARTIAL]


def meta_rl_partial(archive: Archive) -> pd.DataFrame:
    table = pd.read_csv(archive.paths["meta-rl/partial/data/exp/simulation_df.csv"])
    return table.rename(columns=_NAMES | {"test_part_idx": "subject", "cues": "context"})[_PARTIAL]


def claude_variant(archive: Archive, options: int, outcomes: str) -> pd.DataFrame:
    table = pd.read_csv(archive.paths[f"llm/partial_addition/data/claude-1/exp_opt_{options}_{outcomes}.csv"])
    return table.rename(columns=_NAMES | {"cues": "context"})[_PARTIAL]


def llm_partial(archive: Archive, llm: str) -> pd.DataFrame:
    """A file for each run. A win pays 1."""
    table = pd.concat(map(pd.read_csv, archive.within(f"llm/partial/data/{llm}/exp")), ignore_index=True)
    regret = table[["mean0", "mean1"]].max(axis=1) - table["mean1"].where(table["choice"] == 1, table["mean0"])
    return table.rename(columns=_NAMES | {"casino": "context"}).assign(regret=regret)[_PARTIAL]


def people_full(archive: Archive) -> pd.DataFrame:
    """Chambon et al. (2020), experiment 2. The authors' file takes blocks to alternate, so the types are Chambon's."""
    table = _of_people(archive, "full")
    originals = (
        archive.paths[f"Experiment2/passymetrieII_Suj{subject + 1}.mat"] for subject in table["subject"].unique()
    )
    condition = np.concatenate([loadmat(original)["M"][:, _CHAMBONS_CONDITION] for original in originals])
    return table.assign(block_type=np.take(BLOCK_TYPES["full"], condition % 2 == 0))


def people_agency(archive: Archive) -> pd.DataFrame:
    """Chambon et al. (2020), experiment 1."""
    return _of_people(archive, "agency").assign(in_their_fit=True)


def meta_rl_in_blocks(archive: Archive, task: str) -> pd.DataFrame:
    table = pd.read_csv(archive.paths[f"meta-rl/{task}/data/exp/test/simulation_df.csv"])
    return _of_runs(table.assign(run=table.groupby(["test_eps_idx", "batch_idx"]).ngroup()), task)


def claude_in_blocks(archive: Archive, task: str) -> pd.DataFrame | None:
    return _of_runs(archive.claudes_logs[task], task) if task in archive.claudes_logs else None


def _of_people(archive: Archive, task: str) -> pd.DataFrame:
    table = pd.read_csv(archive.paths[f"human/{task}/data/{task}_human.csv"], index_col=0)
    table = table.rename_axis("played").sort_values(["run", "played"], ignore_index=True)
    return _in_blocks(table.assign(block_idx=table["idx"], cues=table["context"]), table["run"], task)


def _of_runs(table: pd.DataFrame, task: str) -> pd.DataFrame:
    """A run is four blocks, and a subject is several runs."""
    return _in_blocks(table, table["run"].astype(int) // _RUNS_OF_A_SUBJECT[task], task)


def _in_blocks(table: pd.DataFrame, subject: pd.Series, task: str) -> pd.DataFrame:
    """Each subject's blocks are numbered in the order of the rows."""
    block, second_type = table.groupby(["run", "block_idx"], sort=False).ngroup(), table[TYPE_COLUMN[task]] == 1
    table = table.assign(run=subject, block=block.groupby(subject).rank("dense").astype(int) - 1)
    return table.rename(columns=_NAMES)[["subject", "block", "trial", "choice", "reward", "regret"]].assign(
        forced=table["cues"] != 0,
        forgone=table["forgone_rewards"] if task == "full" else np.nan,
        block_type=np.take(BLOCK_TYPES[task], second_type),
        in_their_fit=second_type,
    )
