"""A causal transformer with a policy and a value head, of the size in Schubert et al. (2024)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from hbelief.experiments.metarl.structure import longest_block
from hbelief.experiments.tasks.task import Task

WIDTH, N_LAYERS, N_HEADS, FEED_FORWARD = 64, 2, 8, 128
_HEAD_WIDTH = WIDTH // N_HEADS


def _attend(by_head: Tensor) -> Tensor:
    queries, keys, values = by_head.permute(2, 0, 3, 1, 4)
    return scaled_dot_product_attention(queries, keys, values, is_causal=True).transpose(1, 2).flatten(2)


def _attend_to_cache(by_head: Tensor, cache: Tensor) -> Tensor:
    """For one query and such narrow heads, plain arithmetic with blocks innermost beats the fused kernels."""
    cache[-1] = by_head[:, 0].permute(1, 3, 0, 2)
    queries, keys, values = cache.unbind(dim=1)
    scores = (keys * (queries[-1] * _HEAD_WIDTH**-0.5)).sum(dim=1, keepdim=True)
    return (scores.softmax(dim=0) * values).sum(dim=0).permute(1, 2, 0).reshape(-1, 1, WIDTH)


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm, self.feed_forward_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.query_key_value, self.mix = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.widen, self.narrow = nn.Linear(WIDTH, FEED_FORWARD), nn.Linear(FEED_FORWARD, WIDTH)

    def forward(self, stream: Tensor, cache: Tensor | None) -> Tensor:
        projected = self.query_key_value(self.attention_norm(stream))
        by_head = projected.unflatten(-1, (3, N_HEADS, _HEAD_WIDTH))
        stream = stream + self.mix(_attend(by_head) if cache is None else _attend_to_cache(by_head, cache))
        return stream + self.narrow(self.widen(self.feed_forward_norm(stream)).relu_())


class Network(nn.Module):
    def __init__(self, task: Task) -> None:
        super().__init__()
        self.n_contexts = max(len(block.contexts) for block in task.blocks)
        self.n_options, self.longest_block = task.n_options, longest_block(task)
        self.embed = nn.Linear(2 * self.n_contexts + 2 * self.n_options + 2, WIDTH)
        self.layers = nn.ModuleList(Layer() for _ in range(N_LAYERS))
        self.norm = nn.LayerNorm(WIDTH)
        self.heads = nn.Linear(WIDTH, self.n_options + 1)

    def empty_cache(self, n_blocks: int, n_trials: int) -> Tensor:
        """Room for queries, keys and values, by layer and trial."""
        shape = (N_LAYERS, n_trials, 3, _HEAD_WIDTH, n_blocks, N_HEADS)
        return torch.empty(shape, dtype=self.embed.weight.dtype, device=self.embed.weight.device)

    def forward(self, inputs: Tensor, cache: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The options' logits and the value, for inputs by block and trial.

        With a `cache`, the inputs are of one trial, whose keys and values go into the cache's last place.
        """
        stream = self.embed(inputs)
        for number, layer in enumerate(self.layers):
            stream = layer(stream, None if cache is None else cache[number])
        outputs = self.heads(self.norm(stream))
        return outputs[..., :-1], outputs[..., -1]
