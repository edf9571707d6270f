"""Weights and checkpoints: safetensors files whose header says what made them."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from hbelief._util.errors import InputError, raise_if_out_of_memory
from hbelief._util.files import reading, write_bytes
from hbelief.experiments.metarl.network import Network
from hbelief.experiments.metarl.settings import TrainingSettings
from hbelief.experiments.metarl.structure import Structure, structures_of
from hbelief.experiments.tasks.task import Task

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Weights:
    task: Task
    settings: TrainingSettings
    made_with: dict[str, str]
    """Versions, and the device."""
    network: Network
    curve: Tensor
    optimiser: dict[str, Tensor] = field(default_factory=dict)
    """In a checkpoint only."""

    @property
    def finished(self) -> bool:
        return len(self.curve) == self.settings.episodes

    def untrained_for(self, task: Task) -> list[Structure]:
        """The task's kinds of block that the network has never met. Probabilities and outcomes do not matter."""
        return [structure for structure in structures_of(task) if structure not in structures_of(self.task)]


def write_weights(weights: Weights, path: Path) -> None:
    header = {
        "format_version": FORMAT_VERSION,
        "task": weights.task.model_dump(),
        "settings": weights.settings.model_dump(),
        "made_with": weights.made_with,
    }
    tensors = {
        "curve": weights.curve,
        **{f"network.{name}": tensor for name, tensor in weights.network.state_dict().items()},
        **{f"optimiser.{name}": tensor for name, tensor in weights.optimiser.items()},
    }
    write_bytes(save(tensors, {"hbelief": json.dumps(header)}), path)


def read_weights(path: Path) -> Weights:
    if not path.is_file():
        raise InputError(f"There is no file {path}. `hbelief train --task TASK --out {path}` makes weights.")
    try:
        with reading(path), safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["hbelief"])
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path} was written by a later hbelief. Upgrade hbelief to use it.")
            return _assemble(header, {name: file.get_tensor(name) for name in file.offset_keys()})
    except InputError:
        raise
    except (SafetensorError, ValueError, LookupError, TypeError, RuntimeError) as error:
        raise_if_out_of_memory(error)
        raise InputError(f"{path} is damaged, or was not written by `hbelief train`.") from error


def _assemble(header: dict, tensors: dict[str, Tensor]) -> Weights:
    def part(prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}

    task, settings = Task.model_validate(header["task"]), TrainingSettings.model_validate(header["settings"])
    if not all(tensor.dtype == torch.float32 and tensor.isfinite().all() for tensor in tensors.values()):
        raise ValueError("not all numbers are finite")
    with torch.device("meta"):
        network = Network(task)
    network.load_state_dict(part("network."), assign=True)
    return Weights(task, settings, header["made_with"], network, tensors["curve"], part("optimiser."))
