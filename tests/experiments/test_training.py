"""`hbelief train`, its files, and the agents that they make."""

import json
import shutil

import pytest

import hbelief as hb
from hbelief.experiments.tasks.task import Task
from hbelief.results.training import train
from tests.conftest import require

torch, safetensors = require("torch"), require("safetensors.torch")

from hbelief.experiments.metarl import checkpoints  # noqa: E402
from hbelief.experiments.metarl.trainer import Trainer  # noqa: E402
from hbelief.experiments.metarl.weights import read_weights  # noqa: E402

pytestmark = pytest.mark.slow

TINY = Task.model_validate({"blocks": [{"contexts": [[0.1, 0.9]], "trials": 6, "feedback": "full"}]})
QUICK = {"episodes": 6, "batch_size": 4, "device": "cpu", "progress": False}


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """Tests run side by side, and PyTorch's threads wait badly for each other."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("trained") / "tiny.safetensors"
    train(TINY, out, **QUICK)
    return out


def test_a_tiny_training_learns_to_learn(tmp_path):
    out = tmp_path / "agent.safetensors"
    curve = train(TINY, out, **QUICK | {"episodes": 150, "batch_size": 32})
    assert curve["regret"].tail(20).mean() < 0.65 * curve["regret"].head(20).mean()
    regret = hb.run(TINY, f"meta-rl:{out}", subjects=200).table.groupby("trial")["regret"].mean()
    assert regret[1] == pytest.approx(0.4, abs=0.1) and regret[6] < 0.05


def test_a_killed_training_resumes_to_the_same_bytes(trained, tmp_path, monkeypatch):
    out, steps, step = tmp_path / "agent.safetensors", [], Trainer.step

    def dying_step(trainer):
        steps.append(trainer.n_done)
        step(trainer)
        if len(steps) == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(Trainer, "step", dying_step)
    with pytest.raises(KeyboardInterrupt):
        train(TINY, out, **QUICK)
    with pytest.raises(hb.InputError, match="unfinished training"):
        hb.get_agent(f"meta-rl:{checkpoints.checkpoint_path(out)}")
    with pytest.raises(hb.InputError, match="--seed 0, not 1"):
        train(TINY, out, seed=1, **QUICK)
    assert train(TINY, out, **QUICK).equals(train(TINY, out, **QUICK))
    assert steps == [0, 1, 2, 3, 3, 4, 5]
    assert out.read_bytes() == trained.read_bytes() and not checkpoints.checkpoint_path(out).exists()


def test_other_weights_are_replaced_only_when_asked(trained, tmp_path):
    out = shutil.copy(trained, tmp_path / "agent.safetensors")
    with pytest.raises(hb.InputError, match=r"another task.*--overwrite"):
        train("partial", out, **QUICK)
    assert out.read_bytes() == trained.read_bytes()
    train(TINY, out, seed=1, overwrite=True, **QUICK)
    assert not torch.equal(*(read_weights(path).network.heads.weight for path in (out, trained)))


def test_the_commands_train_and_play(hbelief_command, short_task, tmp_path):
    briefly = "--episodes 3 --batch-size 2 --device cpu"
    code, said, _ = hbelief_command(f"train --task short.toml --out a.safetensors {briefly}")
    assert code == 0 and "--agent meta-rl:a.safetensors" in said
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert hbelief_command("run --task short.toml --outcomes 5,-5 --agent meta-rl:a.safetensors --out log.csv")[0] == 0
    log = (tmp_path / "log.csv").read_bytes()
    code, _, said = hbelief_command("run --task partial --agent meta-rl:a.safetensors --out log.csv --overwrite")
    assert code == 2 and "6 trials (2 forced), full feedback. This task has one with 4 contexts" in said
    assert (tmp_path / "log.csv").read_bytes() == log


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train --task full --out a.pt", "ends in .safetensors"),
        ("train --task full --out a.safetensors --episodes 0", "episodes: Input should be greater"),
        ("train --task full --out a.safetensors --learning-rate nan", "learning_rate"),
        ("train --task full --out a.safetensors --batch-size 9999", "at most 6,250"),
        ("train --task full --out a.safetensors --device cuda:99", "no device 'cuda:99'"),
        ("train --task long.toml --out a.safetensors", "at most 1,000"),
        ("train --task full --out photo.safetensors", "would replace photo.png"),
        ("run --task partial-3arm --agent meta-rl --out a.csv", "Make weights with `hbelief train`"),
        ("run --task full --agent meta-rl: --out a.csv", "needs a file"),
        ("run --task full --agent meta-rl:absent --out a.csv", "There is no file absent"),
        ("run --task full --agent meta-rl:photo.png --out a.csv", "not written by `hbelief train`"),
    ],
)
def test_bad_input_is_explained_and_writes_nothing(hbelief_command, tmp_path, line, message):
    (tmp_path / "long.toml").write_text("[[blocks]]\ncontexts = [[0, 1]]\ntrials = 1001\n")
    (tmp_path / "photo.png").write_text("mine")
    code, _, said = hbelief_command(line)
    assert code == 2 and message in said
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["long.toml", "photo.png"]


@pytest.mark.parametrize(
    ("tensors", "header", "message"),
    [
        ({}, {"format_version": 2}, "later hbelief"),
        ({}, {"task": hb.get_task("partial").model_dump()}, "damaged"),
        ({}, {"settings": None}, "damaged"),
        ({"network.heads.bias": torch.full((3,), torch.nan)}, {}, "damaged"),
    ],
)
def test_faulty_weights_are_refused(trained, tmp_path, tensors, header, message):
    with require("safetensors").safe_open(trained, "pt") as file:
        changed = {"hbelief": json.dumps(json.loads(file.metadata()["hbelief"]) | header)}
    safetensors.save_file(safetensors.load_file(trained) | tensors, tmp_path / "bad", changed)
    with pytest.raises(hb.InputError, match=message):
        hb.get_agent(f"meta-rl:{tmp_path / 'bad'}")


def test_weights_play_any_part_of_their_task(tmp_path):
    wider = Task.model_validate({"blocks": [*TINY.blocks, {"contexts": [[0, 0, 1], [0, 1]], "trials": 5}]})
    train(wider, out := tmp_path / "wider.safetensors", **QUICK)
    assert set(hb.run(TINY, f"meta-rl:{out}").table["choice"]) == {1, 2}
