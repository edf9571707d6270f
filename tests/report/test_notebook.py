import pytest
from bs4 import BeautifulSoup

import hbelief as hb


def shown(found):
    return BeautifulSoup(found._repr_html_(), "html.parser")


def test_a_result_shows_its_verdict_and_estimates(result):
    page = shown(result)
    assert page.select_one(".headline").text.replace("−", "-") == result.verdict.headline
    assert "converged" in page.text and "Learning rate for good news" in page.text
    assert len(page("table")) == 2


def test_a_log_shows_what_was_read_and_users_text_stays_text(optimists):
    page = shown(hb.read_log(optimists.assign(subject="<script>" + optimists["subject"])))
    assert page.find("th", string="Subjects").find_next("td").text == "12"
    assert "<script>s1" in page.text and not page("script")


def test_a_learner_shows_its_equations_and_parameters():
    learner = hb.get_learner("rw+trace")
    page = shown(learner)
    assert repr(learner) == "<Learner rw+trace: alpha, beta, trace_rate, trace_weight>"
    assert {"α", "β", "τ"} <= {letter.text for letter in page.select(".equations mi")}
    assert [cell.text for cell in page.select("tbody th")] == learner.parameter_names


@pytest.mark.parametrize(("state", "said"), [("value", "exp"), ("valeu", "valeu")])
def test_a_users_learner_shows_its_equations_or_what_is_wrong(state, said):
    def learn(states, trial, parameters):
        return {state: states["value"] + parameters["step"] * trial.outcome}

    step = hb.Parameter("step", "unit", label="<b>size</b> of a step")
    page = shown(hb.Learner("mine", [step, hb.BETA], learn))
    assert said in page.text and "<b>size</b> of a step" in page.text and not page("b")
