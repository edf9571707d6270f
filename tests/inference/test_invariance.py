"""What must not change a result."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hbelief as hb
from tests.support.studies import PAIR, awkward

pytestmark = pytest.mark.slow

RATES = ["alpha", "alpha_pos", "alpha_neg", "log_likelihood", "pp"]


@pytest.mark.parametrize("unit", [100, 0.01])
def test_the_reward_unit_changes_only_beta(optimists, result, unit):
    scaled = hb.fit(optimists.assign(reward=optimists["reward"] * unit), PAIR, progress=False)
    pd.testing.assert_frame_equal(scaled.comparison, result.comparison)
    pd.testing.assert_frame_equal(scaled.map[[*RATES, "log_posterior"]], result.map[[*RATES, "log_posterior"]])
    np.testing.assert_allclose(scaled.map["beta"] * unit, result.map["beta"])
    factor = np.where(result.summary["quantity"] == "beta", unit, 1)
    np.testing.assert_allclose(scaled.summary["mean"] * factor, result.summary["mean"])


@pytest.mark.parametrize(("low", "high"), [(0, 0.5), (-1, 1)])
def test_the_posterior_ignores_the_coding(optimists, result, low, high):
    recoded = hb.fit(
        optimists.assign(reward=low + optimists["reward"] * (high - low)), PAIR, method="posterior", progress=False
    )
    rates = "quantity != 'beta'"
    pd.testing.assert_frame_equal(recoded.summary.query(rates), result.summary.query(rates))
    pd.testing.assert_frame_equal(recoded.comparison[["elpd", "dse"]], result.comparison[["elpd", "dse"]])


def test_shuffled_rows_and_new_labels_change_nothing(optimists, result):
    changed = optimists.sample(frac=1, random_state=0).replace({"choice": {"A": "zebra", "B": "1"}})
    again = hb.fit(changed, PAIR, progress=False)
    for table in ("comparison", "map", "summary"):
        pd.testing.assert_frame_equal(getattr(again, table), getattr(result, table), check_exact=True)


def test_a_learners_result_depends_on_the_seed_and_not_on_its_company(optimists, result):
    alone, reseeded = (
        hb.fit(optimists, "asymmetric", seed=seed, progress=False).posterior["asymmetric"] for seed in (0, 1)
    )
    assert alone.equals(result.posterior["asymmetric"])
    assert not reseeded.posterior["asymmetry"].equals(alone.posterior["asymmetry"])


@given(st.integers(0, 2**32), st.integers(2, 5))
def test_any_log_reads_the_same_when_shuffled_and_relabelled(seed, n_options):
    rng = np.random.default_rng(seed)
    frame, options = awkward(rng, n_options, [20, 7])
    frame = frame.assign(trial=range(len(frame)))
    letters = str.maketrans("".join(options), "".join(rng.permutation(options)))
    changed = frame.assign(**{name: frame[name].str.translate(letters) for name in ("choice", "offered")})
    changed = changed.rename(columns=lambda name: name.translate(letters)).sample(frac=1, random_state=0)
    ours, theirs = hb.read_log(frame).lanes, hb.read_log(changed).lanes

    def per_option(lanes):
        """Options that are never chosen may trade places."""
        table = np.stack([lanes.chosen, lanes.offered, lanes.shown, lanes.outcome], axis=-1)
        return [sorted(lane.swapaxes(0, 1).tolist()) for lane in np.split(table, np.cumsum(lanes.length)[:-1])]

    assert per_option(ours) == per_option(theirs)
    assert (ours.chosen == theirs.chosen).all() and (ours.scored == theirs.scored).all()
