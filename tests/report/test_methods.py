"""The report's methods say what was done, for learners and options beyond the simplest."""

import numpy as np
import pytest

import hbelief as hb
from hbelief.report.methods import methods_of
from tests.conftest import ROOT
from tests.support import capabilities
from tests.support.capabilities import ALPHA, delta
from tests.support.studies import study

SOFTMAX = "choices followed a softmax over the options on offer."


class Matching(hb.Rule):
    def __init__(self, value):
        self.value = value

    def probability(self, trial):
        return (self.value + 0.1) / trial.sum(self.value + 0.1)


def mine(parameters=(ALPHA, hb.BETA), **parts):
    return hb.Learner("mine", list(parameters), delta, **parts)


@pytest.fixture(scope="module")
def table():
    frame = study(n_subjects=3)
    return frame.assign(phase=np.where(frame["trial"] <= 30, "learning", "test"))


@pytest.fixture
def methods(tmp_path, blank_reports):
    """Of the fit as its folder remembers it, with none of the learners' code."""

    def methods(log, learners, **options):
        hb.fit(log, learners, method="map", out=tmp_path, overwrite=True, progress=False, **options)
        return " ".join(methods_of(hb.load(tmp_path)))

    return methods


@pytest.mark.slow
def test_fixed_and_varying_parameters(methods, table):
    fixed = methods(table, "rw", fix={"beta": 5})
    assert "We fixed beta at 5" in fixed and "prior on beta" not in fixed and SOFTMAX in fixed
    varied = methods(table, "rw", vary={"beta": "phase"})
    assert "beta, it took a value of its own for each phase" in varied and "prior on beta" in varied
    assert "We fixed" not in varied and "carried over" not in varied


def test_a_code_for_no_outcome(methods, table):
    log = hb.read_log(table.assign(reward=table["reward"].mask(table["trial"] == 5, -99)), no_outcome=-99)
    assert "Outcomes coded -99 were treated as not shown." in methods(log, "rw")


@pytest.mark.slow
def test_each_learner_has_its_own_choice_rule(methods, table):
    probit = mine(choice=lambda state, _, parameters: hb.Lapse(hb.Probit(parameters["beta"] * state["value"]), 0.1))
    assert "on offer in rw, and a probit rule in mine, but for any lapses." in methods(table, ["rw", probit])
    own = methods(table, mine([ALPHA], choice=lambda state, *_: Matching(state["value"])))
    assert "choices followed the rule Matching." in own and "softmax" not in own and "beta" not in own


@pytest.mark.slow
def test_states_that_outlive_a_block_and_learning_on_misses(methods, table):
    lasting = mine(start=lambda value, _: {"value": hb.State(value, lasts="subject")}, learns_on_misses=True)
    log = table.astype({"choice": object, "reward": float})
    log.loc[5, ["choice", "reward"]] = np.nan
    text = methods(log, ["rw", lasting])
    assert "in mine, some states carried over between blocks." in text and "only mine learned from them" in text


def test_every_choice_of_a_trial_is_counted(methods):
    frame = capabilities.two_step_log(np.random.default_rng(0), [20] * 2)
    text = methods(hb.read_log(frame, columns={"context": "none"}), f"{ROOT / 'models' / 'two_step.py'}:two_step")
    assert f"We analysed {2 * frame['choice2'].notna().sum()} choices" in text
    assert "A trial had 2 choices (choice and choice2), and was scored only if all were made." in text
