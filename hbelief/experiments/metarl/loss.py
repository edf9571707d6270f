"""The actor-critic loss (Mnih et al. 2016), over free trials only."""

import torch
from torch import Tensor

from hbelief.experiments.metarl.episodes import Episodes
from hbelief.experiments.metarl.rollout import Outputs
from hbelief.experiments.metarl.settings import TrainingSettings

CRITIC_WEIGHT = 0.5


def _of_chosen(values: Tensor, choices: Tensor) -> Tensor:
    return values.gather(-1, choices[..., None])[..., 0]


def shortfall(episodes: Episodes, choices: Tensor) -> Tensor:
    """The best option's probability of a win, less the chosen one's."""
    return episodes.chances.amax(dim=-1) - _of_chosen(episodes.chances, choices)


def _earned(episodes: Episodes, choices: Tensor, settings: TrainingSettings) -> Tensor:
    """On the scale of the outcomes, -1 to 1."""
    if settings.reward == "outcome":
        return _of_chosen(episodes.outcomes, choices) * episodes.free
    return -2 * shortfall(episodes, choices) * episodes.free


def discounted_returns(earned: Tensor, discount: float) -> Tensor:
    trials = torch.arange(earned.shape[1], device=earned.device)
    delay = trials[:, None] - trials
    return earned @ (discount ** delay.abs()).tril()


def actor_critic_loss(
    episodes: Episodes, outputs: Outputs, settings: TrainingSettings, entropy_weight: Tensor | float
) -> tuple[Tensor, Tensor]:
    """The loss, and for the learning curve the mean shortfall and entropy."""

    def mean_over_free(values: Tensor) -> Tensor:
        return (values * episodes.free).sum() / episodes.free.sum()

    # A finite number, since 0 times infinity would spoil the entropy.
    log_policy = outputs.logits.masked_fill(episodes.outcomes == 0, -1e9).log_softmax(dim=-1)
    entropy = mean_over_free(-(log_policy.exp() * log_policy).sum(dim=-1))
    advantage = discounted_returns(_earned(episodes, outputs.choices, settings), settings.discount) - outputs.values
    actor = -mean_over_free(_of_chosen(log_policy, outputs.choices) * advantage.detach())
    loss = actor + CRITIC_WEIGHT * mean_over_free(advantage.square()) - entropy_weight * entropy
    return loss, torch.stack([mean_over_free(shortfall(episodes, outputs.choices)), entropy.detach()])
