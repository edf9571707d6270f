"""Delta rules whose rate follows how unsure the learner is: by recent surprise, or by a Kalman filter's variance."""

from hbelief.learners.add_ons.time_course import on_the_scale
from hbelief.learners.contract import Learner, Named
from hbelief.learners.library.parts import near_one
from hbelief.learners.parameters import BETA, Parameter
from hbelief.learners.symbols import named
from hbelief.learners.trial import Trial


def _attend(state: Named, trial: Trial, parameters: Named) -> Named:
    error, associability = trial.outcome - state["value"], state["associability"]
    return {
        "value": state["value"] + trial.rate(parameters, "kappa", error) * associability * error,
        "associability": associability + parameters["eta"] * (abs(error) - associability),
    }


def _observe(state: Named, trial: Trial, parameters: Named) -> Named:
    error, gain = trial.outcome - state["value"], named("gain", state["uncertainty"] / (state["uncertainty"] + 1))
    return {"value": state["value"] + trial.rate(parameters, "alpha", error) * gain * error, "uncertainty": gain}


def _drift(state: Named, trial: Trial, parameters: Named) -> Named:
    persistence = parameters["persistence"]
    return {
        "value": state["value"] + (1 - persistence) * (parameters["drift_level"] - state["value"]),
        "uncertainty": persistence**2 * state["uncertainty"] + parameters["drift_sd"] ** 2,
    }


PEARCE_HALL = Learner(
    "pearce-hall",
    [Parameter("kappa", "unit"), Parameter("eta", "unit"), BETA],
    start=lambda initial_value, _: {"value": initial_value, "associability": 1.0},
    learn=_attend,
    rates=["kappa"],
    description="One rate, scaled by a running mean of the unsigned prediction error.",
    source="Li, Schiller, Schoenbaum, Phelps and Daw (2011)",
)
KALMAN = Learner(
    "kalman",
    [
        Parameter("persistence", "unit", mu_prior="Normal(2, 1.5)"),
        on_the_scale("drift_level"),
        near_one("start_sd"),
        near_one("drift_sd"),
        BETA,
    ],
    start=lambda initial_value, parameters: {"value": initial_value, "uncertainty": parameters["start_sd"] ** 2},
    learn=_observe,
    after_trial=_drift,
    rates=["alpha"],
    derived=[("alpha", lambda *_: 1.0)],
    description="A Kalman filter for payoffs that drift.",
    source="Daw, O'Doherty, Dayan, Seymour and Dolan (2006)",
)
LEARNERS = [PEARCE_HALL, KALMAN]
