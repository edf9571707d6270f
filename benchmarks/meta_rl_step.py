"""A training step on the CPU, against the same network re-encoding the whole prefix at every trial."""

import argparse
import tempfile
from pathlib import Path
from statistics import median

import torch

import hbelief as hb
from benchmarks.common import timed
from hbelief.experiments.metarl.loss import actor_critic_loss
from hbelief.experiments.metarl.rollout import Outputs, Senses, choice_noise, one_hot
from hbelief.experiments.metarl.settings import TrainingSettings
from hbelief.experiments.metarl.trainer import Trainer
from hbelief.results.training import train


class Reencoding(Trainer):
    """As the authors train: the loss flows back through every trial's own pass."""

    def _find_gradient(self) -> None:
        network, episodes = self.network, self._episodes
        network.zero_grad()
        senses, noise = Senses(network, episodes), choice_noise(episodes)
        chosen, played = torch.zeros_like(noise[:, :1]), []
        for trial in range(noise.shape[1]):
            logits, values = (output[:, -1:] for output in network(senses.inputs(chosen, slice(trial + 1))))
            choice = (logits + noise[:, trial, None]).argmax(dim=-1)
            chosen = torch.cat([chosen, one_hot(choice, network.n_options)], dim=1)
            played.append((choice, logits, values))
        outputs = Outputs(*(torch.cat(trials, dim=1) for trials in zip(*played, strict=True)))
        loss, self._measures = actor_critic_loss(episodes, outputs, self.settings, self._entropy_weight)
        loss.backward()


def compare_steps(name: str, settings: TrainingSettings, rounds: int) -> None:
    ours, theirs = (kind(hb.get_task(name), settings, torch.device("cpu")) for kind in (Trainer, Reencoding))
    ours.step()
    cached, again = [], []
    for _ in range(rounds):
        cached += [timed(ours.step)[0] for _ in range(5)]
        again.append(timed(theirs.step)[0])
    torch.testing.assert_close(ours.curve[:rounds], theirs.curve, rtol=0.02, atol=0)
    step, slow = median(cached), min(again)
    print(
        f"{name:<9}cached {step:.3f} s, re-encoded {slow:.2f} s: {slow / step:.1f} x. "
        f"At that pace, {settings.episodes:,} episodes take {step * settings.episodes / 60:.0f} min."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=int, default=TrainingSettings().batch_size)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--whole", metavar="TASK", help="instead, time one whole training, which takes minutes")
    given = parser.parse_args()
    print(f"PyTorch threads: {torch.get_num_threads()}")
    if given.whole:
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder) / "agent.safetensors"
            seconds, curve = timed(lambda: train(given.whole, out, device="cpu", batch_size=given.batch_size))
        print(f"{given.whole}: {seconds / 60:.1f} min, ending at a regret of {curve['regret'].tail(100).mean():.4f}")
        return
    for name in ("partial", "full", "agency"):
        compare_steps(name, TrainingSettings(batch_size=given.batch_size), given.rounds)


if __name__ == "__main__":
    main()
