import pytest

import hbelief as hb
from hbelief.learners.add_ons import ADD_ONS
from hbelief.learners.asymmetries import ASYMMETRIES
from hbelief.learners.lookup import LIBRARY
from hbelief.learners.timings import TIMINGS
from hbelief.logs.scale import Scale
from hbelief.report import glossary
from hbelief.report.names import learner_name, quantity


def test_all_that_is_built_in_has_a_name_a_unit_and_a_symbol_of_its_own():
    added = {parameter.name for add_on in ADD_ONS.values() for parameter in add_on.parameters}
    assert added <= set(glossary.ADDED)
    assert set(glossary.ADD_ONS) == {*ADD_ONS, *TIMINGS, *ASYMMETRIES}
    assert {name.removesuffix("-symmetric") for name in LIBRARY} == set(glossary.LEARNERS)
    for learner in LIBRARY.values():
        named = [quantity(name, learner) for name in {*learner.parameter_names, *glossary.ADDED}]
        assert all(own.unit for own in named), learner.name
        assert len({own.symbol for own in named}) == len({own.latex for own in named}) == len(named), learner.name


def test_a_beta_is_per_unit_of_reward_only_where_it_is_reported_so():
    """By the learner's name alone, as for a folder that was saved without units."""
    for learner in LIBRARY.values():
        for beta in (parameter for parameter in learner.parameters if parameter.name.startswith("beta")):
            assert (quantity(beta.name, learner.name).unit == "per unit of reward") == beta.per_outcome, learner.name


@pytest.mark.parametrize(
    ("code", "label", "latex"),
    [
        ("alpha_pos", "Learning rate for good news, α⁺ (0 to 1)", r"{\alpha}^{+}"),
        ("asymmetry", "Asymmetry, α⁺ − α⁻ (difference of rates)", r"{\alpha}^{+} - {\alpha}^{-}"),
        ("v0", "Starting value, V₀ (0 = a reward of −5, 1 = a reward of 10)", "V_{0}"),
        ("trace_weight", "Weight of the choice trace (log-odds)", r"w_{\mathrm{trace}}"),
        ("beta_test", "Inverse temperature, test (per unit of reward)", r"{\beta}_{\mathrm{test}}"),
    ],
)
def test_labels(code, label, latex):
    named = quantity(code, hb.get_learner("asymmetric"), Scale(-5, 10, 0))
    assert (named.label, named.latex) == (label, latex)


def test_a_users_parameters_mean_only_what_they_declare():
    parameters = [
        hb.Parameter("gamma", "unit"),
        hb.Parameter("decay", "unit"),
        hb.Parameter("pull", "real", symbol="κ₂_<b>$%", label="pull of novelty", unit="log-odds"),
        hb.BETA,
    ]
    mine = hb.Learner("mine", parameters)
    assert [quantity(name, mine).label for name in ("gamma", "decay", "beta")] == [
        "Gamma, \N{GREEK SMALL LETTER GAMMA}",
        "Decay",
        "Inverse temperature, β (per unit of reward)",
    ]
    pull = quantity("pull", mine)
    assert pull.label == "Pull of novelty (log-odds)"
    assert pull.html == "<i>κ</i><sub>2, &lt;b&gt;$%</sub>"
    assert pull.latex == r"{\kappa}_{2,\ <\mathrm{b}>\$\%}"


def test_learners_names():
    assert learner_name("rw+trace+v0") == "Rescorla–Wagner + choice trace + starting value"
    assert learner_name("orl-symmetric") == "Outcome-representation, equal rates"
    assert learner_name("my_own+salience") == "my_own + salience"
