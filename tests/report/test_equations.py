"""Printed equations compute what their learner does, and read as a paper's would."""

from functools import reduce

import numpy as np
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hbelief as hb
from hbelief.learners.add_ons import ADD_ONS
from hbelief.learners.adjusting import Adjustments
from hbelief.learners.lookup import LIBRARY
from hbelief.logs.scale import Scale
from hbelief.report.equations.describing import blocks_of
from hbelief.report.equations.lines import equations_of
from hbelief.report.equations.model import Model
from hbelief.report.equations.reading import model_of
from hbelief.report.writing import latex, plain
from tests.support import capabilities
from tests.support.capabilities import ALPHA, delta
from tests.support.equations import ELSEWHERE, Reader, Trial
from tests.support.studies import study

STACKS = [
    *(f"confirmatory+{name}" for name in ADD_ONS if name != "caution"),
    "asymmetric+" + "+".join(name for name in ADD_ONS if name not in ("caution", "forget", "habit")),
    "rw+ddm+caution+trace", "asymmetric+race+side", "two-step+asymmetry+ddm", "rlwm+asymmetry+decay+sticky",
    "fictitious+confirmation+decay", "relative+fictive+trace+side", "kalman+asymmetry+v0", "go-nogo+v0+decay+forced",
]  # fmt: skip


def mine(parameters=(ALPHA, hb.BETA), learn=delta, **parts):
    return hb.Learner("mine", list(parameters), learn, **parts)


def check(learner, n_trials=6, scale=None):
    model = Model.from_text(model_of(learner).to_text())
    printed, rng = equations_of(model.on(scale) if scale else model, learner), np.random.default_rng(0)
    for _ in range(n_trials):
        trial = Trial(learner, rng)
        if scale:
            trial.zero, trial.span, trial.start = scale.as_seen(0), scale.span, scale.as_seen(scale.start)
        reader, step = Reader(printed, trial), trial.step
        trial.parameters = {
            own.name: own.as_seen(trial.parameters[own.name], scale or Scale(0, 1, 0)) for own in learner.parameters
        }
        still = [name for name, own in step.states.items() if own.next is own.variable and own.other_next is own.other]

        def assert_same(read, expression, trial=trial, still=still):
            np.testing.assert_allclose(read, trial.of_learner(expression, still), rtol=1e-4, atol=1e-6)

        for place, stage in enumerate(step.stages if not trial.missed else ()):
            density = stage.timed.log_density if stage.timed else stage.log_density
            assert_same(np.log(reader.chance(place, trial.columns[stage.column])), density)
        for state, _ in printed.states:
            own = step.states[state.name]
            assert_same(reader.state(state.name, *"t+1", keys=trial.keys(state.name)), own.next)
            assert_same(reader.state(state.name, "1", keys=[ELSEWHERE] * bool(state.keys)), own.declared.start)
            if own.other_next is not own.other:
                assert_same(reader.state(state.name, *"t+1", keys=[ELSEWHERE]), own.other_next)
    return printed


@pytest.mark.parametrize("name", [*LIBRARY, *STACKS])
def test_the_library_and_its_add_ons(name):
    learner = hb.get_learner(name)
    printed = check(learner)
    assert {meaning.code for meaning in printed.key} - {""} == set(learner.parameter_names)


@pytest.mark.parametrize("name", capabilities.CASES)
def test_all_that_a_users_learner_can_do(name):
    check(capabilities.CASES[name][0])


@pytest.mark.parametrize("name", ["asymmetric+forget", "go-nogo", "pvl-delta+v0", "rw+stakes+utility", "rw+ddm"])
def test_on_a_logs_scale_parameters_are_in_their_reported_units(name):
    check(hb.get_learner(name), scale=Scale(-1.0, 2.5, 0.25))


class Exponential(hb.TimedRule):
    def __init__(self, rate, non_decision):
        self.rate, self.non_decision = rate, non_decision

    def density(self, trial, time):
        return self.rate * pt.exp(-trial.sum(self.rate) * time)


def test_a_users_rule_for_times():
    def choice(s, t, p):
        return hb.Contaminated(Exponential(pt.exp(p["beta"] * s["value"]), p["non_decision"]), 0.05)

    check(mine([ALPHA, hb.BETA, hb.Parameter("non_decision", "positive")], choice=choice))


def test_a_parameter_that_is_fixed_or_varies():
    log = hb.read_log(study(n_subjects=2).assign(phase=lambda own: np.where(own["trial"] < 9, "early", "late%_")))
    learner = Adjustments({"alpha": 0.25}, {"beta": "phase"}).applied(hb.get_learner("rw"), log.lanes)
    check(learner)
    text = plain.document(blocks_of(learner))
    assert "if phaseₜ = “late%_”" in text and "0.25 (rₜ(i) − Vₜ(i))" in text


@pytest.mark.parametrize(
    "awkward",
    [
        lambda v, r, a: v - (r - a) - (-v + r),
        lambda v, r, a: -((v - r) ** 2) + (-a) ** 2 + 2**-v + (v * a) ** (r + 1) + (1e-7 * v) ** 2,
        lambda v, r, a: a / (v / (r + 1)) * (a + 1) / 3 * 2 - 1 / (a * v) * -r,
        lambda v, r, a: (
            pt.switch((v > r) | ~((a < r) & (v <= 0.5)), pt.switch(r > 0.5, a, v), r) * pt.switch(v > 0.5, 2, a)
        ),
        lambda v, r, a: (
            pt.eq(v > r, r > a) * pt.log1p(v) + pt.clip(pt.expm1(r), a, 1) + pt.softplus(v) ** 2 + pt.tanh(r)
        ),
    ],
)
def test_brackets_and_signs(awkward):
    check(mine(learn=lambda s, t, p: {"value": awkward(s["value"], t.outcome, p["alpha"])}), n_trials=12)


def _expressions():
    leaves = [
        "v",
        "r",
        "a",
        "t.chosen",
        "t.shown",
        "t.forced",
        *(f"pt.constant({own})" for own in (0.0, 1.0, -1.0, 2.0)),
    ]
    forms = [
        "({} + {})", "({} - {})", "({} * {})", "({} / (1 + abs({})))", "(1 / (2 + {} ** 2) * {})", "(-{} * {})",
        "pt.maximum({}, {})", "pt.switch({0} > 0.3, {1}, v)", "pt.switch(t.shown & ({0} < 0.7), {1}, 0.0)",
        "(t.sum({}) * {})", "(t.of_chosen({}) - {})", "t.mean({}, among={} > 0.3)", "(t.max({}) ** 2 - {})",
        "pt.switch(t.of_chosen({} > 0.3) > 0, v, {})",
    ]  # fmt: skip
    return st.recursive(
        st.sampled_from([f"(1.0 * {leaf})" for leaf in leaves]),
        lambda part: st.builds(str.format, st.sampled_from(forms), part, part),
        max_leaves=12,
    )


@settings(max_examples=40)
@given(_expressions())
def test_any_expression(source):
    def update(s, t, p):
        return {"value": eval(source, {"pt": pt, "t": t, "v": s["value"], "r": t.outcome, "a": p["alpha"]})}

    learner = mine(after_trial=update)
    check(learner, n_trials=3)
    assert latex.document(blocks_of(learner)) and plain.document(blocks_of(learner))


def test_a_loop_that_was_written_out_is_not_printed():
    def learn(s, t, p):
        return {"value": reduce(lambda value, _: value + p["alpha"] * (t.outcome - value), range(60), s["value"])}

    assert "too long to print" in plain.document(blocks_of(mine(learn=learn)))


def test_sums_over_options_within_each_other():
    def learn(s, t, p):
        spread = t.sum(abs(s["value"] - t.mean(s["value"] - t.min(t.outcome))), among=t.shown & ~t.chosen)
        return {"value": t.sum(s["value"] + t.outcome) * spread * t.of_chosen(s["value"] - t.outcome) ** 2}

    check(mine(learn=learn), n_trials=12)


def test_a_users_names_that_are_also_ours():
    names = ["i", "t", "V", "r", "x"]
    check(
        mine(
            [*(hb.Parameter(name, "unit") for name in names), hb.BETA],
            start=lambda *_: {"value": 0.5, "V": 0.1, "r": 0.2, "c": 0.3},
            learn=lambda s, t, p: {
                "value": s["V"] * p["i"] + s["r"] * t.outcome * p["t"] + s["c"] * t["r"],
                **{name: s[name] * p[own] + t.outcome for name, own in zip("Vrc", names[2:], strict=True)},
            },
        )
    )


def test_the_asymmetric_learner_as_a_paper_prints_it():
    source = latex.document(blocks_of(hb.get_learner("asymmetric")))
    assert (
        r"P(c_{t} = i) &= \frac{\mathrm{exp}(\beta \, V_{t}(i))}{\sum_{j \in O_{t}} \mathrm{exp}(\beta \, V_{t}(j))}"
        in source
    )
    assert r"\delta_{t}(i) &= r_{t}(i) - V_{t}(i)" in source
    assert r"{V_{t}(i) + \alpha^{+}\, \delta_{t}(i)} & \text{if }i \in S_{t}\text{ and }\delta_{t}(i) > 0" in source


def test_a_term_that_its_author_names_gets_a_line():
    def learn(s, t, p):
        surprise = abs(t.outcome - s["value"])
        surprise.name = "surprise"
        return {"value": s["value"] + p["alpha"] * surprise}

    check(mine(learn=learn))
    assert "surpriseₜ(i) = |rₜ(i) − Vₜ(i)|" in plain.document(blocks_of(mine(learn=learn)))


def test_a_state_on_which_no_choice_depends_is_left_out():
    assert [state.name for state, _ in check(hb.get_learner("hgf-2")).states] == ["tendency", "tendency_variance"]


def test_an_operation_that_has_no_usual_notation_is_named():
    learner = mine(learn=lambda s, t, p: {"value": pt.dot(pt.stack([s["value"], t.outcome]), np.array([0.25, 0.75]))})
    assert "dot(makevector(Vₜ(i), rₜ(i)), [0.25, 0.75])" in plain.document(blocks_of(learner))
