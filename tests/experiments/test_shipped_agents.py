"""The weights in models/meta-rl."""

import pytest

import hbelief as hb
from hbelief.experiments.agents.meta_rl import shipped_weights
from hbelief.experiments.metarl.settings import TrainingSettings
from tests.conftest import require

require("safetensors.torch")

from hbelief.experiments.metarl.weights import read_weights  # noqa: E402

pytestmark = pytest.mark.slow


def test_the_shipped_weights_come_from_the_default_settings():
    shipped = {path.stem: read_weights(path) for path in shipped_weights()}
    assert list(shipped) == ["agency", "full", "partial"]
    for name, weights in shipped.items():
        assert (
            weights.finished and weights.settings == TrainingSettings() and not weights.untrained_for(hb.get_task(name))
        )


@pytest.mark.parametrize(("task", "subjects"), [("partial", 400), ("full", 40), ("agency", 40)])
def test_the_shipped_agents_are_far_better_than_thompson_sampling(task, subjects):
    ours, theirs = (
        hb.run(task, agent, subjects=subjects).table.query("forced == 0") for agent in ("meta-rl", "thompson")
    )
    assert ours["regret"].mean() < 0.8 * theirs["regret"].mean()
