"""A whole training, which a kill sets back by seconds at most."""

import time
from importlib.metadata import version
from pathlib import Path

import torch

from hbelief._util.errors import InputError
from hbelief._util.files import sole_writer
from hbelief._util.progress import Progress
from hbelief.experiments.metarl.settings import TrainingSettings
from hbelief.experiments.metarl.trainer import Trainer, find_device
from hbelief.experiments.metarl.weights import Weights, read_weights, write_weights
from hbelief.experiments.tasks.task import Task

SECONDS_BETWEEN_CHECKPOINTS = 10.0


def checkpoint_path(out: Path) -> Path:
    return out.with_suffix(".checkpoint")


def curve_path(out: Path) -> Path:
    return out.with_suffix(".png")


def train_weights(
    task: Task, settings: TrainingSettings, out: Path, device: str, overwrite: bool, shown: Progress
) -> Weights:
    """Begin or resume the training that writes `out`, or read it if it is finished."""
    found = find_device(device)
    with sole_writer(out.with_name(f".{out.name}.lock"), f"Another training is writing {out}."):
        earlier = _earlier_work(task, settings, out, overwrite)
        if earlier and earlier.finished:
            shown.say(f"{out} is already trained.")
            return earlier
        trainer = Trainer(task, settings, found)
        if earlier:
            trainer.resume(earlier.network, earlier.optimiser, earlier.curve)
            shown.say(f"Resuming after episode {trainer.n_done:,}.")
        with shown.bar(f"Training on {found}", settings.episodes) as done:
            saved = time.monotonic()
            while trainer.n_done < settings.episodes:
                if trainer.n_done and time.monotonic() - saved >= SECONDS_BETWEEN_CHECKPOINTS:
                    write_weights(_weights_of(trainer), checkpoint_path(out))
                    saved = time.monotonic()
                trainer.step()
                done(trainer.n_done)
        write_weights(weights := _weights_of(trainer), out)
        checkpoint_path(out).unlink(missing_ok=True)
        return weights


def _weights_of(trainer: Trainer) -> Weights:
    if not all(weights.isfinite().all() for weights in trainer.network.parameters()):
        raise InputError("The training diverged. Start again with a lower --learning-rate, and --overwrite.")
    device = torch.cuda.get_device_name(trainer.device) if trainer.device.type == "cuda" else trainer.device.type
    made_with = {"hbelief": version("hbelief"), "torch": str(torch.__version__), "device": device}
    optimiser = trainer.optimiser_state() if trainer.n_done < trainer.settings.episodes else {}
    return Weights(trainer.task, trainer.settings, made_with, trainer.network, trainer.curve.cpu(), optimiser)


def _earlier_work(task: Task, settings: TrainingSettings, out: Path, overwrite: bool) -> Weights | None:
    """With `overwrite`, `out` stays until it is replaced, and a checkpoint of this same training is still used."""
    for path in (checkpoint_path(out), *([] if overwrite else [out])):
        if path.exists():
            try:
                return _same_training(path, task, settings)
            except InputError as error:
                if not overwrite:
                    raise InputError(f"{error} Use another --out, or pass --overwrite to replace it.") from error
    if curve_path(out).exists() and not overwrite:
        raise InputError(f"The learning curve would replace {curve_path(out)}. Use another --out, or pass --overwrite.")
    return None


def _same_training(path: Path, task: Task, settings: TrainingSettings) -> Weights:
    earlier = read_weights(path)
    if earlier.task.definition != task.definition:
        raise InputError(f"{path} was trained on another task.")
    for name, mine in settings:
        if (theirs := getattr(earlier.settings, name)) != mine:
            raise InputError(f"{path} was trained with --{name.replace('_', '-')} {theirs}, not {mine}.")
    return earlier
