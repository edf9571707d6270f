"""Add-ons and rival learners that are fitted by name."""

import numpy as np
import pandas as pd
import pytest

import hbelief as hb
from hbelief.engine.likelihood import Likelihood
from tests.conftest import PEARCE_HALL
from tests.support.altering import altered, shown

pytestmark = pytest.mark.slow


def perseverators(weight, seed):
    agent = hb.LearnerAgent("rw+trace", alpha=(0.3, 0.1), beta=(12, 3), trace_rate=0.3, trace_weight=(weight, 0.5))
    return hb.run("partial", agent, subjects=16, seed=seed, progress=False).table


@pytest.fixture(scope="module")
def repeating():
    """No one learns asymmetrically, and group b repeats its choices more."""
    second = perseverators(3.5, 1)
    frame = pd.concat([perseverators(0, 0).assign(group="a"), second.assign(group="b", subject=second["subject"] + 50)])
    return hb.fit(frame, ["asymmetric", "asymmetric+trace"], formulas="asymmetry ~ group", progress=False)


def test_perseveration_is_not_called_optimism(repeating):
    verdict = repeating.verdict
    assert [claim.family[0].estimate.sign for claim in verdict.claims.values()] == [1, 1]
    assert [claim.estimated_sign for claim in verdict.claims.values()] == [0, 0]
    assert (verdict.asymmetry, verdict.effects) == (0, {"asymmetry:group[b]": 0})
    assert "Under asymmetric alone it is" in str(verdict) and "does not hold under its rivals" in str(verdict)
    assert repeating.summary.set_index("quantity").at["trace_weight:group[b]", "lower"] > 1


def test_named_add_ons_give_an_estimate_that_must_hold_under_each_and_no_claim(repeating):
    both = altered(repeating, "asymmetric+trace", "posterior", asymmetry=lambda draws: draws + 1)
    assert (shown(both.verdict), both.verdict.asymmetry) == (1, 0)
    assert "Add --search" in str(both.verdict)
    only_controlled = altered(both, "asymmetric", "posterior", asymmetry=lambda draws: draws - draws.mean()).verdict
    assert shown(only_controlled) == 0 and "does not show under asymmetric," in str(only_controlled)


def test_rivals_are_fitted_by_both_methods_and_lose_to_the_truth(optimists, tmp_path):
    hb.fit(optimists, "asymmetric,wsls,random", out=tmp_path, progress=False)
    table = hb.load(tmp_path).comparison.set_index("learner")
    assert list(table.index) == ["asymmetric", "wsls", "random"] and table["converged"].all()
    assert table.at["random", "elpd"] == pytest.approx(720 * np.log(0.5))
    assert set(hb.load(tmp_path).map.query("learner == 'random'")["bic"].round(6)) == {round(120 * np.log(2), 6)}


def test_add_ons_compose_with_a_users_learner_in_any_order(optimists):
    named, called = (
        hb.get_learner(f"{PEARCE_HALL}+trace+v0"),
        hb.get_learner(hb.get_learner(PEARCE_HALL), "trace", "v0"),
    )
    assert named.name == called.name == "pearce-hall+trace+v0"
    assert named.parameter_names == ["kappa", "eta", "beta", "trace_rate", "trace_weight", "v0"]
    assert hb.get_learner(hb.get_learner("RW + v0"), "forget").name == "rw+v0+forget"
    values = {"alpha": 0.3, "beta": 5, "v0": 0.1, "forget": 0.2}
    first, second = (
        Likelihood(learner, hb.read_log(optimists).lanes).value(
            np.array([[[values[n]] * 12 for n in learner.parameter_names]])
        )
        for learner in map(hb.get_learner, ["rw+forget+v0", "rw+v0+forget"])
    )
    assert first == pytest.approx(second)


@pytest.mark.parametrize(
    ("name", "message"), [("rw+trase", "no add-on 'trase'"), ("rw+v0+v0", "'v0' twice"), ("rw+trace+habit", "twice")]
)
def test_a_faulty_add_on_is_explained(name, message):
    with pytest.raises(hb.InputError, match=message):
        hb.get_learner(name)
