"""The report's methods say what was done, for learners and options beyond the simplest."""

import re

import numpy as np
import pytest
from scipy.special import softmax

import hbelief as hb
from hbelief.report.methods import cited_by, methods_of
from hbelief.report.writing import plain
from hbelief.report.writing.document import Grid
from tests.conftest import ROOT
from tests.support import capabilities
from tests.support.capabilities import ALPHA, delta
from tests.support.studies import study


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
        return " ".join(plain.document(methods_of(hb.load(tmp_path))).split())

    return methods


@pytest.mark.slow
def test_fixed_and_varying_parameters(methods, table):
    fixed = methods(table, "rw", fix={"beta": 5})
    assert "We fixed beta at 5" in fixed and "prior on beta" not in fixed and "exp(5 Vₜ(i))" in fixed
    varied = methods(table, "rw", vary={"beta": "phase"})
    assert "beta, it took a value of its own for each phase" in varied and "prior on beta" in varied
    assert "We fixed" not in varied and "carried over" not in varied


def test_a_code_for_no_outcome(methods, table):
    log = hb.read_log(table.assign(reward=table["reward"].mask(table["trial"] == 5, -99)), no_outcome=-99)
    assert "Outcomes coded -99 were treated as not shown." in methods(log, "rw")


@pytest.mark.slow
def test_each_learner_has_its_own_choice_rule(methods, table):
    probit = mine(choice=lambda state, _, parameters: hb.Lapse(hb.Probit(parameters["beta"] * state["value"]), 0.1))
    both = methods(table, ["rw", probit])
    assert "P(cₜ = i) = exp(β Vₜ(i)) / " in both and "0.9 πₜ(i)" in both and "Φ(β Vₜ(i) − β Vₜ(i\N{PRIME}))" in both
    assert "the update is as for the Rescorla–Wagner learner" in both
    own = methods(table, mine([ALPHA], choice=lambda state, *_: Matching(state["value"])))
    assert "+ 0.1" in own and "exp(" not in own and "beta" not in own


@pytest.mark.slow
def test_states_that_outlive_a_block_and_learning_on_misses(methods, table):
    lasting = mine(start=lambda value, _: {"value": hb.State(value, lasts="subject")}, learns_on_misses=True)
    log = table.astype({"choice": object, "reward": float})
    log.loc[5, ["choice", "reward"]] = np.nan
    text = methods(log, ["rw", lasting])
    assert "V is carried over between blocks." in text and "only mine learned from them" in text


def test_every_choice_of_a_trial_is_counted(methods):
    frame = capabilities.two_step_log(np.random.default_rng(0), [20] * 2)
    text = methods(hb.read_log(frame, columns={"context": "none"}), f"{ROOT / 'models' / 'two_step.py'}:two_step")
    assert f"We analysed {2 * frame['choice2'].notna().sum()} choices" in text
    assert "A trial had 2 choices (choice and choice2), and was scored only if all were made." in text


def test_a_reviewer_finds_the_priors_the_diagnostics_and_the_kind_of_each_interval(result):
    blocks = methods_of(result)
    text, (priors,) = plain.document(blocks), [block for block in blocks if isinstance(block, Grid)]
    rows = {plain.text(row[0]): [plain.text(cell) for cell in row[1:]] for row in priors.rows}
    assert rows["Inverse temperature, β"] == ["> 0", "Gamma(shape=1.2, rate=0.2)", "Normal(1, 2)", "HalfNormal(1.5)"]
    assert rows["Asymmetry in logits, logit α⁺ − logit α⁻"][2:] == ["Normal(0, 1.5)", "HalfNormal(1.5)"]
    worst = max(fit.convergence.r_hat for fit in result.posterior_fits.values())
    assert worst <= float(re.search(r"R-hat was at most (\S+), and", text)[1]) < worst + 0.001
    assert set(re.findall(r"95% (?:equal-tailed )?(\w+)", text)) == {"credible", "confidence"}
    assert {"vehtari2021", "lefebvre2017", "abrilpla2023", "giordani2010"} <= {own.key for own in cited_by(blocks)}
    assert "nutpie" not in text


def test_an_earlier_release_sampled_otherwise():
    text = plain.document(methods_of(hb.load(ROOT / "tests" / "released" / "0.1.0" / "stored" / "posterior")))
    assert "No-U-Turn sampler (Hoffman and Gelman, 2014) of nutpie" in text and "Hamiltonian" not in text


def test_the_equations_on_the_page_give_the_fits_likelihood(table, tmp_path, blank_reports):
    """With rewards of −20 and 80, and beta as it is reported."""
    log = table[table["subject"] == "s1"].assign(reward=lambda own: 100 * own["reward"] - 20)
    hb.fit(log, "asymmetric", method="map", out=tmp_path, progress=False)
    loaded = hb.load(tmp_path)
    text, fitted = plain.document(methods_of(loaded)), loaded.map.iloc[0]
    low, high = map(
        float, re.search(r"reward of (\S+) as an outcome of 0, and one of (\S+) as 1", text.replace("−", "-")).groups()
    )
    factor, start = (float(re.search(own, text)[1]) for own in (r"exp\((\S+) β Vₜ\(i\)\)", r"V₁\(i\) = (\S+)\."))
    values, total = {context: dict.fromkeys("AB", start) for context in "xy"}, 0
    for row in log.itertuples():
        own = values[row.context]
        total += np.log(softmax([factor * fitted["beta"] * own[option] for option in "AB"])["AB".index(row.choice)])
        error = (row.reward - low) / (high - low) - own[row.choice]
        own[row.choice] += fitted["alpha_pos" if error > 0 else "alpha_neg"] * error
    assert total == pytest.approx(fitted["log_likelihood"])
