"""`train`: a transformer learns to play a task, by meta-reinforcement learning."""

import os
from pathlib import Path

import pandas as pd

from hbelief._util.errors import InputError
from hbelief._util.extras import require_torch
from hbelief._util.progress import Progress
from hbelief._util.toml_files import validated
from hbelief.experiments.metarl.settings import TrainingSettings
from hbelief.experiments.metarl.structure import WINS_AND_LOSSES, longest_block
from hbelief.experiments.tasks.task import Task, TaskLike, get_task

MAX_BLOCK_TRIALS = 1000
MAX_BATCH_TRIALS = 250_000


def train(
    task: TaskLike,
    out: str | os.PathLike[str],
    *,
    device: str = "auto",
    overwrite: bool = False,
    progress: bool = True,
    **settings: float | str,
) -> pd.DataFrame:
    """Train a transformer to play a task, by meta-reinforcement learning. It needs the `torch` extra.

    Parameters
    ----------
    task : str, path or Task
        A built-in task's name, a TOML file, or what `get_task` gives. Its probabilities are not used.
    out : path
        The `.safetensors` file to write, with the learning curve beside it. The same call resumes a training.
    device : str, default "auto"
        `"cpu"`, `"cuda"`, `"cuda:N"` or `"mps"`. `"auto"` is a CUDA GPU if there is one.
    overwrite : bool, default False
        Replace weights that are already there.
    progress : bool, default True
        Show progress and notes on standard error.
    **settings : various
        Any of `seed` (0), `episodes` (5000), `batch_size` (64), `learning_rate` (0.0003), `discount` (0.8) and `reward`
        (`"regret"`, or else `"outcome"`).

    Returns
    -------
    pandas.DataFrame
        Each episode's mean `regret` and `entropy`.

    Examples
    --------
    A real training takes thousands of episodes.

    >>> curve = hb.train("partial", "agent.safetensors", episodes=2, batch_size=4, device="cpu")
    >>> curve.shape, list(curve.columns)
    ((2, 2), ['regret', 'entropy'])
    """
    task, out, chosen = get_task(task), Path(out).expanduser(), validated(TrainingSettings, settings, "The training")
    _check(task, out, chosen)
    require_torch()
    from hbelief.experiments.metarl.checkpoints import curve_path, train_weights
    from hbelief.report.charts.files import save_chart
    from hbelief.report.charts.training import learning_curve

    shortfall, entropy = train_weights(task, chosen, out, device, overwrite, Progress(progress)).curve.numpy().T
    episodes = pd.RangeIndex(1, chosen.episodes + 1, name="episode")
    curve = pd.DataFrame({"regret": (task.win - task.loss) * shortfall, "entropy": entropy}, index=episodes)
    save_chart(learning_curve(curve), curve_path(out), dpi=150)
    return curve


def _check(task: Task, out: Path, settings: TrainingSettings) -> None:
    if out.suffix != ".safetensors" or out.is_dir():
        raise InputError(f"--out is {out}, but must be a file whose name ends in .safetensors.")
    task.check_suits("Training", WINS_AND_LOSSES)
    if (longest := longest_block(task)) > MAX_BLOCK_TRIALS:
        raise InputError(f"A block has {longest:,} trials, and training takes at most {MAX_BLOCK_TRIALS:,}.")
    if settings.batch_size > (most := MAX_BATCH_TRIALS // longest):
        raise InputError(f"With blocks of {longest:,} trials, --batch-size may be at most {most:,}.")
