"""The model-free regressions."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime
from scipy.special import comb, expit

import hbelief as hb
from hbelief.checks.behaviour import binomial, regressions
from hbelief.checks.behaviour.effects import effects_on
from hbelief.checks.behaviour.regressions import Regressions
from hbelief.checks.replay.replay import replay_of
from hbelief.inference.sampler.target import Target
from hbelief.report.behaviour_sections import regressions_section
from hbelief.report.methods.behaviour import of_regressions
from hbelief.report.rendering import render
from tests.support.densities import density_at, expanded_at
from tests.support.studies import awkward, study

pytestmark = pytest.mark.slow


def regress(log, **options):
    return regressions.regress(replay_of(log), **options)


def stayers(log_odds, n_subjects=20, n_trials=80, spread=0.5, seed=0, rich=False):
    """Subjects who stay with `log_odds(outcome, forgone, forced, block)`, plus an intercept of their own."""
    rng, rows = np.random.default_rng(seed), []
    for subject, own in enumerate(rng.normal(0, spread, n_subjects)):
        for block in (1, 2):
            choice, stay = 0, 0.5
            for _ in range(n_trials):
                forced, (reward, forgone) = rich and rng.random() < 0.4, rng.integers(2, size=2)
                choice = rng.integers(2) if forced else choice ^ (rng.random() > stay)
                stay = expit(own + log_odds(reward, forgone, forced, block))
                row = {"subject": f"s{seed}-{subject}", "block": block, "choice": choice, "reward": reward}
                rows.append(row | ({"forgone": forgone, "forced": int(forced)} if rich else {}))
    return pd.DataFrame(rows)


def of_lanes(log, column):
    return log.table[column].take(log.rows[log.lanes.trial_step == 0])


def page_of(found):
    return render("regressions.html", regressions=regressions_section(found), figures={})


@pytest.mark.parametrize("n_contrasts", [2, 4])
def test_the_compiled_density_is_that_of_bambis_model(interpreted, n_contrasts):
    rng, n_subjects, n_cells = np.random.default_rng(0), 4, 12
    counts = pd.DataFrame([(s, c) for s in (10, 2, 7, 3) for c in range(n_cells)], columns=["subject", "cell"])[1:]
    counts = counts.assign(n=9, hits=rng.integers(10, size=len(counts))).sample(frac=1, random_state=0)
    coding = rng.normal(size=(n_cells, n_contrasts))
    model, target = binomial.cell_model(counts, coding), Target(binomial.mixed_model(counts, coding))
    model.build()
    logp, start = model.backend.model.compile_logp(), model.backend.model.initial_point()

    def variables(position):
        cells, spreads, z = np.split(expanded_at(target, position), [n_cells, n_cells + n_contrasts])
        return np.concatenate([cells, np.log(spreads), z.reshape(n_contrasts, n_subjects).T.ravel()])

    for position in rng.normal(0, 0.7, (3, target.n_variables)):
        value, gradient = density_at(target, position)
        parts = np.split(variables(position), [n_cells, n_cells + n_contrasts])
        point = {name: part.reshape(start[name].shape) for name, part in zip(start, parts, strict=True)}
        jacobian = np.linalg.slogdet(approx_fprime(position, variables))[1]
        assert value + np.log(comb(9, counts["hits"])).sum() == pytest.approx(logp(point) + jacobian, abs=1e-4)
        assert gradient == pytest.approx(approx_fprime(position, lambda x: density_at(target, x)[0]), abs=1e-3)


def test_it_finds_each_effect_on_staying():
    def rule(outcome, forgone, forced, block):
        return 0.5 * (outcome - forgone) if forced else 0.3 + 1.5 * outcome - 0.5 * forgone

    found = regress(hb.read_log(stayers(rule, rich=True)))
    effects = found.effects.query("measure == 'staying'").set_index("effect")
    truth = {
        "outcome": 1.5, "forgone": -0.5, "outcome_over_forgone": 1.0, "outcome_forced": 0.5, "forgone_forced": -0.5,
        "agency": 0.8, "outcome_by_agency": 1.0,
    }  # fmt: skip
    assert set(effects.index) == set(truth) and found.fits["converged"].all()
    error = (effects["log_odds_mean"] - pd.Series(truth)).abs() / (
        effects["log_odds_upper"] - effects["log_odds_lower"]
    )
    assert error.max() < 0.75 and effects.at["outcome_by_agency", "lower"] > 0
    assert "whether it had been forced" in of_regressions(found)


def test_the_learning_curve_follows_regret_where_the_log_has_it():
    rng, trial = np.random.default_rng(0), np.tile(np.arange(30), 60)
    right = rng.random(len(trial)) < np.where(trial < 15, 0.5, 0.9)
    frame = pd.DataFrame({"subject": np.arange(60).repeat(30) // 4, "block": np.arange(60).repeat(30)})
    found = regress(hb.read_log(frame.assign(choice=right * 1, reward=rng.integers(2, size=1800), regret=~right * 0.5)))
    curve = found.cells.query("measure == 'learning'")
    assert (curve["first"].min(), curve["last"].max(), curve["n_choices"].sum()) == (1, 30, 1800)
    (gain,) = found.effects.query("effect == 'gain'").itertuples()
    assert 0.1 < gain.lower < 0.4 < gain.upper and found.fits["best_known"].any()


def test_probabilities_are_means_over_subjects_and_come_back_from_a_seed_or_a_file(tmp_path):
    log = hb.read_log(stayers(lambda outcome, *_: 1 + 1.5 * outcome, n_subjects=30, n_trials=40, spread=2))
    found = regress(log, seed=3)
    staying = found.cells.query("measure == 'staying'")
    assert staying["mean"].to_numpy() == pytest.approx(staying["observed"], abs=0.035)
    assert expit(2.5) - staying["mean"].iloc[0] > 0.05
    for name, table in regress(log, seed=3)._asdict().items():
        table.to_parquet(tmp_path / name)
    again = Regressions(*(pd.read_parquet(tmp_path / name) for name in Regressions._fields))
    for pair in zip(found, again, strict=True):
        pd.testing.assert_frame_equal(*pair, check_exact=True)
    assert f"shift after a bad one with {1 - staying['mean'].iloc[1]:.3f}" in page_of(again)
    flipped = found._replace(effects=found.effects.assign(log_odds_lower=-2.0, log_odds_upper=-1.0))
    assert ["depends on the scale" in page_of(tables) for tables in (found, flipped)] == [False, True]
    assert "above 0</td>" in page_of(found)


def test_groups_of_subjects_are_compared_with_the_first_and_their_names_stay_text():
    frames = {
        "_<b>$x^$": stayers(lambda outcome, *_: 0.2 * outcome, 12, 40, seed=1),
        "control": stayers(lambda outcome, *_: 2.0 * outcome, 12, 40, seed=2),
        "few": stayers(lambda *_: 0, 2, 40, seed=3),
    }
    log = hb.read_log(pd.concat([frame.assign(group=name) for name, frame in frames.items()]))
    found = regress(log, groups=of_lanes(log, "group").cat.reorder_categories(["control", "few", "_<b>$x^$"]))
    (row,) = found.effects.query("effect == 'outcome' and versus != ''").itertuples()
    assert (row.group, row.versus) == ("_<b>$x^$", "control") and row.log_odds_lower < -1.8 < row.log_odds_upper < 0
    page = page_of(found)
    assert "_&lt;b&gt;$x^$ − control" in page and "Staying: It leaves out 156 choices" in page


def test_subjects_who_differ_in_a_block_effect_widen_its_interval():
    up, down = (stayers(lambda o, f, a, block, s=s: s * o * (3 - 2 * block), 5, 150, 0, s + 2) for s in (1, -1))
    log = hb.read_log(pd.concat([up, down]))
    (row,) = (
        regress(log, groups=of_lanes(log, "block")).effects.query("effect == 'outcome' and versus != ''").itertuples()
    )
    # Were all subjects taken to be alike, the interval would be 0.6 wide.
    assert row.log_odds_lower < -0.8 and row.log_odds_upper > 0.8


def test_an_effect_compares_only_like_with_like():
    cells = pd.DataFrame(
        [("free", "unseen", "good"), ("free", "unseen", "bad"), ("free", "good", "good"), ("forced", "unseen", "bad")],
        columns=["agency", "forgone", "outcome"],
    ).assign(group="", kind=range(4))
    weights = {key[0]: list(on_cells) for key, on_cells in effects_on("staying", cells).items()}
    assert weights == {"outcome": [1, -1, 0, 0], "agency": [0, 1, 0, -1]}


@pytest.mark.parametrize("size", [{"n_subjects": 4}, {"n_trials": 1}])
def test_a_thin_log_gives_a_note(size):
    found = regress(hb.read_log(study(**size)))
    assert found.cells.empty and not found.fits["fitted"].any()
    assert "Staying: It was not fitted" in page_of(found) and of_regressions(found) == ""


def test_an_awkward_log_too_many_levels_and_too_many_subjects(monkeypatch):
    monkeypatch.setattr(regressions, "MAX_SUBJECTS", 6)
    log = hb.read_log(awkward(np.random.default_rng(0), 3, [90] * 8, continuous=True)[0])
    found = regress(log, groups=pd.Series(range(len(log.lanes.length)), name="lane"))
    assert found.cells["n_subjects"].max() == 6 and set(found.cells["group"]) == {""}
    assert "not split by lane" in page_of(found) and "6 of the 8 subjects" in found.fits["note"][0]
    with pytest.raises(hb.InputError, match="one for each"):
        regress(log, groups=pd.Series(["a", "b"]))


def test_chains_that_fail_are_not_read(monkeypatch, optimists):
    monkeypatch.setattr(binomial, "RUN", binomial.Run(2, 50, 20, 0.8))
    page = page_of(regress(hb.read_log(optimists)))
    assert "did not converge" in page and "not reliable" in page and "above 0</td>" not in page
