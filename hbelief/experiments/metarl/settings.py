"""All that decides a training, beside its task."""

from typing import Annotated, Literal

from pydantic import Field

from hbelief._util.toml_files import Strict


class TrainingSettings(Strict):
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    episodes: Annotated[int, Field(ge=1, le=1_000_000)] = 5000
    """Each is one batch of blocks, and one update."""
    batch_size: Annotated[int, Field(ge=1)] = 64
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 3e-4
    discount: Annotated[float, Field(ge=0, le=1)] = 0.8
    reward: Literal["regret", "outcome"] = "regret"
    """What the loss counts. Both have the same expected policy gradient, and `regret` leaves luck out of it."""

    def entropy_weight(self, episode: int) -> float:
        """Falls from 1 to 0 over the first half."""
        return max(0.0, 1 - 2 * episode / self.episodes)

    def learning_rate_at(self, episode: int) -> float:
        """Falls to 0 over the second half."""
        return self.learning_rate * min(1.0, 2 - 2 * episode / self.episodes)
