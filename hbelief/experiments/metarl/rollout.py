"""The network at play. Only `Senses` decides what it gets to see."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from hbelief.experiments.metarl.episodes import Episodes
from hbelief.experiments.metarl.network import Network
from hbelief.logs.lanes import NO_OPTION


class Outputs(NamedTuple):
    """By block and trial. `choices` includes the forced ones."""

    choices: Tensor
    logits: Tensor
    values: Tensor


def as_tensors(episodes: Episodes) -> Episodes:
    tensors = map(torch.from_numpy, episodes)
    return Episodes(*(tensor.float() if tensor.is_floating_point() else tensor for tensor in tensors))


def one_hot(indices: Tensor, count: int) -> Tensor:
    """PyTorch's own refuses NO_OPTION."""
    return indices[..., None] == torch.arange(count, device=indices.device)


def _of_previous_trial(values: Tensor) -> Tensor:
    return pad(values[:, :-1], (0, 0, 1, 0))


class Senses:
    """A trial's inputs: its context and time, and the last trial's context, forcing, choice and shown outcomes."""

    def __init__(self, network: Network, episodes: Episodes) -> None:
        context = one_hot(episodes.context, network.n_contexts).float()
        forced = (episodes.forced_choice != NO_OPTION).float()[..., None]
        # One scale for all blocks, so that the time does not tell a short block from a long one.
        time = torch.arange(context.shape[1], device=context.device)[:, None] / network.longest_block
        last = _of_previous_trial(torch.cat([context, forced], dim=-1))
        self._setting = torch.cat([context, time.expand_as(forced), last], dim=-1)
        self._outcomes = _of_previous_trial(episodes.outcomes)
        self._shows_forgone = episodes.shows_forgone.float()[..., None]

    def inputs(self, last_chosen: Tensor, trials: slice = slice(None)) -> Tensor:
        """`last_chosen` marks the option taken on the trial before each of `trials`."""
        shown = torch.maximum(last_chosen, self._shows_forgone[:, trials])
        return torch.cat([self._setting[:, trials], last_chosen, self._outcomes[:, trials] * shown], dim=-1)


def choice_noise(episodes: Episodes) -> Tensor:
    """Added to logits, it makes the largest a draw from their softmax, or the forced option."""
    forced = one_hot(episodes.forced_choice, episodes.outcomes.shape[-1])
    allowed = torch.where(forced.any(dim=-1, keepdim=True), forced, episodes.outcomes != 0)
    gumbel = -(-episodes.noise.clamp(1e-7, 1 - 1e-7).log()).log()
    return gumbel.masked_fill(~allowed, -torch.inf)


@torch.no_grad()
def roll_out(network: Network, episodes: Episodes) -> Outputs:
    """Play all blocks at once. Each trial passes through the network once, and leaves its keys and values."""
    n_blocks, n_trials, n_options = episodes.outcomes.shape
    senses, noise = Senses(network, episodes), choice_noise(episodes)
    cache, marks = network.empty_cache(n_blocks, n_trials), torch.eye(n_options, device=noise.device)
    chosen, played = noise.new_zeros(n_blocks, 1, n_options), []
    for trial in range(n_trials):
        now = slice(trial, trial + 1)
        logits, value = network(senses.inputs(chosen, now), cache[:, : trial + 1])
        choice = (logits + noise[:, now]).argmax(dim=-1)
        chosen = marks[choice]
        played.append((choice, logits, value))
    return Outputs(*(torch.cat(trials, dim=1) for trials in zip(*played, strict=True)))


def teacher_forced(network: Network, episodes: Episodes, choices: Tensor) -> Outputs:
    """What `roll_out` gave for these choices, in one pass that can be differentiated."""
    last_chosen = _of_previous_trial(one_hot(choices, network.n_options).float())
    return Outputs(choices, *network(Senses(network, episodes).inputs(last_chosen)))
