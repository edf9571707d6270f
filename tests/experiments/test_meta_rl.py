"""What the network sees, what its loss rewards, and the blocks that it trains on."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hbelief as hb
from hbelief.experiments.metarl.episodes import Episodes, draw_episodes
from hbelief.experiments.metarl.settings import TrainingSettings
from hbelief.experiments.tasks.schedule import schedule_for
from hbelief.experiments.tasks.task import Task
from tests.conftest import require

torch = require("torch")

from hbelief.experiments.metarl.loss import actor_critic_loss, discounted_returns  # noqa: E402
from hbelief.experiments.metarl.network import Network  # noqa: E402
from hbelief.experiments.metarl.rollout import Outputs, as_tensors, choice_noise, one_hot, roll_out, teacher_forced  # noqa: E402

pytestmark = pytest.mark.slow

BLOCKS = st.fixed_dictionaries(
    {
        "contexts": st.lists(st.sampled_from([[0.5] * 2, [0.5] * 3]), min_size=1, max_size=3),
        "trials": st.sampled_from([4, 6]),
        "forced": st.sampled_from([0, 0.5]),
        "feedback": st.sampled_from(["partial", "full"]),
    }
)
TASKS = st.lists(BLOCKS, min_size=1, max_size=2).map(lambda blocks: Task.model_validate({"blocks": blocks}))


def untrained(task, count=8):
    torch.manual_seed(0)
    return Network(task), as_tensors(draw_episodes(task, count, np.random.default_rng(0)))


@given(TASKS)
def test_the_cached_rollout_agrees_with_the_teacher_forced_pass(task):
    network, episodes = untrained(task)
    played = roll_out(network, episodes)
    torch.testing.assert_close(teacher_forced(network, episodes, played.choices), played)
    assert episodes.outcomes.gather(2, played.choices[..., None]).all()
    assert (played.choices == episodes.forced_choice)[episodes.forced_choice >= 0].all()


@given(TASKS)
def test_an_output_depends_on_exactly_the_outcomes_shown_before_it(task):
    network, episodes = untrained(task)
    choices = roll_out(network, episodes).choices
    outcomes, chances = episodes.outcomes.requires_grad_(), episodes.chances.requires_grad_()
    _, logits, values = teacher_forced(network, episodes, choices)
    shown = one_hot(choices, task.n_options) | episodes.shows_forgone[..., None]
    for trial in range(episodes.free.sum(dim=1).min()):
        output = logits[:, trial].sum() + values[:, trial].sum()
        by_outcome, by_chance = torch.autograd.grad(output, [outcomes, chances], retain_graph=True, allow_unused=True)
        assert by_chance is None
        assert torch.equal(by_outcome != 0, shown & (torch.arange(shown.shape[1]) < trial)[:, None])


def test_a_short_block_looks_like_the_start_of_a_long_one():
    network, episodes = untrained(hb.get_task("agency"))
    short = roll_out(network, Episodes(*(episode[:, :40] for episode in episodes)))
    torch.testing.assert_close(short.logits, roll_out(network, episodes).logits[:, :40])


def test_choices_are_drawn_from_the_policy():
    network, episodes = untrained(Task.model_validate({"blocks": [{"contexts": [[0.5] * 3], "trials": 1}]}), 5000)
    network.heads.bias.data[0] += 1
    played = roll_out(network, episodes)
    policy = played.logits[0, 0].softmax(dim=0)
    assert policy.max() - policy.min() > 0.1
    torch.testing.assert_close(played.choices.ravel().bincount() / 5000, policy, atol=0.02, rtol=0)


def gradients(episodes, choices, logits, values, reward="regret"):
    leaves = logits.clone().requires_grad_(), values.clone().requires_grad_()
    loss, _ = actor_critic_loss(episodes, Outputs(choices, *leaves), TrainingSettings(reward=reward), 0.5)
    return torch.autograd.grad(loss, leaves)


@given(TASKS, st.sampled_from(["regret", "outcome"]))
def test_forced_trials_give_no_gradient_and_earn_nothing(task, reward):
    network, episodes = untrained(task)
    played = roll_out(network, episodes)
    by_logit, by_value = gradients(episodes, *played, reward)
    assert torch.equal((by_logit != 0).any(dim=-1), episodes.free) and torch.equal(by_value != 0, episodes.free)
    assert not by_logit[episodes.outcomes == 0].any()
    sign = torch.where(episodes.free, 1, -1)[..., None]
    other = episodes._replace(outcomes=episodes.outcomes * sign, chances=episodes.chances * sign)
    torch.testing.assert_close(gradients(other, *played, reward), (by_logit, by_value))


def test_both_rewards_have_one_expected_policy_gradient():
    task = Task.model_validate({"blocks": [{"contexts": [[0.5, 0.5]], "trials": 2}]})
    episodes = as_tensors(draw_episodes(task, 100_000, np.random.default_rng(0)))
    # A toss, then mostly win-stay, lose-shift. The gradient is along the better option's logit.
    first = episodes.noise[:, 0].argmax(dim=1, keepdim=True)
    second = episodes.outcomes[:, 0] * one_hot(first[:, 0], 2)
    logits = torch.stack([torch.zeros_like(second), second], dim=1)
    played = (logits + choice_noise(episodes)).argmax(dim=2), logits, torch.zeros(100_000, 2)
    better = one_hot(episodes.chances.argmax(dim=2), 2)
    regret, outcome = (
        (gradients(episodes, *played, critic)[0] * better).sum(dim=(0, 2)) for critic in ("regret", "outcome")
    )
    assert (regret < -0.04).all()
    torch.testing.assert_close(regret, outcome, atol=0.004, rtol=0)


def test_the_critic_learns_from_its_own_error_alone():
    network, episodes = untrained(hb.get_task("full"))
    choices, logits, values = roll_out(network, episodes)
    torch.testing.assert_close(*(gradients(episodes, choices, scaled, values)[1] for scaled in (logits, 5 * logits)))


def test_returns_discount_later_rewards():
    assert discounted_returns(torch.tensor([[1.0, 0, -2]]), 0.5).tolist() == [[0.5, -1, -2]]
    assert discounted_returns(torch.tensor([[1.0, 0, -2]]), 0.0).tolist() == [[1, 0, -2]]


def test_training_blocks_follow_the_rules_of_the_task():
    block = {"contexts": [[0.1, 0.9], [0.2, 0.5, 0.8]], "trials": 10, "forced": 0.5, "reversals": [4], "drift": 0.01}
    task = Task.model_validate({"blocks": [block]})
    drawn = draw_episodes(task, 400, np.random.default_rng(0))
    run = Episodes.of_run(task, [schedule_for(task, 0, subject)[0] for subject in range(400)], drawn.noise)

    def habits(episodes):
        here = episodes.context == 1
        chances, forced = episodes.chances[here].reshape(400, 10, 3), episodes.forced_choice[here].reshape(400, 10)
        forced_counts = (forced[..., None] == np.arange(3)).sum(axis=1)
        return [
            here.mean(axis=0),
            episodes.free.mean(axis=0),
            np.sort(forced_counts).mean(axis=0),
            forced_counts.mean(axis=0),
            (np.abs(np.diff(chances, axis=1)).max(axis=2) > 0.06).mean(axis=0),
            100 * np.diff(chances[:, 5:], axis=1).std(),
            np.abs(episodes.outcomes).mean(axis=(0, 1)),
            ((episodes.outcomes > 0) - episodes.chances)[episodes.chances > 0.7].mean(),
        ]

    for ours, theirs in zip(habits(drawn), habits(run), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=0.12)
    first = drawn.chances[:, 0, :2]
    assert np.quantile(first, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.04)


def test_kinds_of_block_come_as_often_as_in_the_task():
    blocks = [{"contexts": [[0, 1]], "trials": 2, "repeat": 3}, {"contexts": [[0, 1]], "trials": 5}]
    lengths = draw_episodes(Task.model_validate({"blocks": blocks}), 2000, np.random.default_rng(0)).free.sum(axis=1)
    assert set(lengths) == {2, 5} and (lengths == 2).mean() == pytest.approx(0.75, abs=0.03)


def test_training_blocks_reverse_as_the_task_does():
    block = {"contexts": [[0.1, 0.9]] * 2, "trials": 4, "reversals": [2], "reversal": "complement", "reversing": [2]}
    drawn = draw_episodes(Task.model_validate({"blocks": [block]}), 5, np.random.default_rng(0))
    steady, reversing = (drawn.chances[drawn.context == context].reshape(5, 4, 2) for context in (0, 1))
    np.testing.assert_allclose([steady[:, 3], reversing[:, 3]], [steady[:, 0], 1 - reversing[:, 0]])
