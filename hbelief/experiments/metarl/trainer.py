"""The outer loop of meta-RL: play a batch of fresh blocks, then take one step of Adam."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from hbelief._util.errors import InputError
from hbelief.experiments.metarl.episodes import Episodes, draw_episodes
from hbelief.experiments.metarl.loss import actor_critic_loss
from hbelief.experiments.metarl.network import Network
from hbelief.experiments.metarl.rollout import as_tensors, roll_out, teacher_forced
from hbelief.experiments.metarl.settings import TrainingSettings
from hbelief.experiments.tasks.task import Task

_LONGEST_GRADIENT = 50.0
_ADAM_STATE = ("step", "exp_avg", "exp_avg_sq")


def find_device(name: str) -> torch.device:
    """`auto` is a CUDA GPU if there is one, and otherwise the CPU."""
    gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    present = ["cpu", *(["cuda", *gpus] if gpus else []), *(["mps"] if torch.backends.mps.is_available() else [])]
    if name == "auto":
        return torch.device("cuda" if gpus else "cpu")
    if name not in present:
        raise InputError(f"PyTorch finds no device {name!r} here. Give --device one of auto, {', '.join(present)}.")
    return torch.device(name)


class Trainer:
    """An episode's randomness depends on the seed and its number alone, so a resumed training goes on as it would."""

    def __init__(self, task: Task, settings: TrainingSettings, device: torch.device) -> None:
        self.task, self.settings, self.device = task, settings, device
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(settings.seed)
            self.network = Network(task).to(device)
        self.n_done = 0
        self._curve = torch.zeros(settings.episodes, 2, device=device)
        self._adam = torch.optim.Adam(self.network.parameters(), fused=True)
        # A CUDA graph replays on the same memory, so each episode is copied into these.
        self._episodes = Episodes(*(tensor.to(device) for tensor in self.next_episodes()))
        self._entropy_weight = torch.ones((), device=device)
        self._graph = self._record_graph() if device.type == "cuda" else None

    @property
    def curve(self) -> Tensor:
        """Each episode's mean shortfall and entropy."""
        return self._curve[: self.n_done]

    def next_episodes(self) -> Episodes:
        rng = np.random.default_rng([self.settings.seed, self.n_done])
        return as_tensors(draw_episodes(self.task, self.settings.batch_size, rng))

    def step(self) -> None:
        for kept, fresh in zip(self._episodes, self.next_episodes(), strict=True):
            kept.copy_(fresh)
        self._entropy_weight.fill_(self.settings.entropy_weight(self.n_done))
        if self._graph:
            self._graph.replay()
        else:
            self._find_gradient()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), _LONGEST_GRADIENT)
        self._adam.param_groups[0]["lr"] = self.settings.learning_rate_at(self.n_done)
        self._adam.step()
        self._curve[self.n_done] = self._measures
        self.n_done += 1

    def _find_gradient(self) -> None:
        self.network.zero_grad()
        outputs = teacher_forced(self.network, self._episodes, roll_out(self.network, self._episodes).choices)
        loss, self._measures = actor_critic_loss(self._episodes, outputs, self.settings, self._entropy_weight)
        loss.backward()

    def _record_graph(self) -> torch.cuda.CUDAGraph:
        """A step is thousands of tiny kernels, which take longer to launch from Python than to run."""
        with torch.cuda.device(self.device):
            graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                self._find_gradient()
            with torch.cuda.graph(graph, stream=stream):
                self._find_gradient()
        return graph

    def optimiser_state(self) -> dict[str, Tensor]:
        return {
            f"{name}.{part}": self._adam.state[parameter][part]
            for name, parameter in self.network.named_parameters()
            for part in _ADAM_STATE
        }

    def resume(self, network: Network, optimiser: Mapping[str, Tensor], curve: Tensor) -> None:
        self.network.load_state_dict(network.state_dict())
        state = {
            number: {part: optimiser[f"{name}.{part}"] for part in _ADAM_STATE}
            for number, (name, _) in enumerate(network.named_parameters())
        }
        self._adam.load_state_dict(self._adam.state_dict() | {"state": state})
        self.n_done = len(curve)
        self.curve.copy_(curve)
