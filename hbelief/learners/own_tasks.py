"""The built-in task that each of the library's learners is made for, and plausible subjects to simulate on it."""

import io
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import pandas as pd

from hbelief._util.errors import in_prose
from hbelief.learners.contract import Learner
from hbelief.learners.lookup import name_in_library
from hbelief.learners.parameters import Parameter

type Moments = tuple[float, float]
"""A mean and a standard deviation, on the scale that the learner sees."""
RECOVERY_FILE = files("hbelief.learners") / "recovery.csv"
"""Written by benchmarks/library_recovery.py."""
LEAST_CORRELATION = 0.5


class Home(NamedTuple):
    task: str
    learners: str
    subjects: Mapping[str, Moments]
    """Where they differ from those of any learner."""


_PROSPECT = {"alpha": (0.2, 0.12), "curvature": (0.5, 0.2), "loss_aversion": (1.3, 0.7), "retention": (0.6, 0.2)}
HOMES = [
    Home("reversal", "fictitious ewa", {"value_kept": (0.6, 0.18), "experience_kept": (0.4, 0.2), "beta": (5, 2)}),
    Home(
        "reversal", "hidden-state hidden-state-free",
        {"good_chance": (0.75, 0.1), "bad_chance": (0.25, 0.1), "hazard": (0.15, 0.08), "beta": (4, 1.5)},
    ),
    Home(
        "volatile", "hgf hgf-2 hgf-ibrb hgf-ibrb-lagged",
        {"kappa": (1, 0.3), "omega": (-2.5, 1), "omega_volatility": (-5, 1.5), "beta": (2, 0.8)},
    ),
    Home("volatile", "pearce-hall", {"kappa": (0.6, 0.2), "eta": (0.3, 0.18)}),
    Home(
        "restless", "kalman",
        {"alpha": (0.6, 0.2), "persistence": (0.92, 0.05), "drift_level": (0.5, 0.2), "start_sd": (1.5, 0.7),
         "drift_sd": (1, 0.5), "beta": (4, 1.5)},
    ),
    Home("gain-loss", "gain-loss gain-loss-symmetric gain-loss-decay", {"gain_weight": (8, 3), "loss_weight": (5, 2)}),
    Home(
        "go-nogo", "go-nogo go-nogo-pavlovian go-nogo-bias go-nogo-plain",
        {"alpha": (0.25, 0.12), "beta": (8, 3), "loss_weight": (1, 0.4), "go_bias": (0.7, 0.7),
         "pavlovian": (0.4, 0.3)},
    ),
    Home(
        "iowa", "orl orl-symmetric",
        {"alpha_gain": (0.25, 0.12), "alpha_loss": (0.1, 0.06), "fading": (0.7, 0.4), "frequency_weight": (1.5, 1.2),
         "perseverance_weight": (0.5, 1.5)},
    ),
    Home(
        "iowa", "pvl-delta vpp",
        _PROSPECT | {"consistency": (1.3, 0.45), "gain_push": (0.5, 0.7), "loss_push": (-0.5, 0.7),
                     "value_weight": (0.6, 0.18)},
    ),
    Home("iowa", "pvl-decay", _PROSPECT | {"consistency": (0.6, 0.25)}),
    Home(
        "two-step", "two-step two-step-side two-step-stages two-step-simple",
        {"alpha": (0.5, 0.2), "alpha_second": (0.5, 0.2), "eligibility": (0.55, 0.22), "w": (0.45, 0.25),
         "beta": (5, 2), "beta_second": (5, 2), "stick_stimulus": (0.15, 0.15), "stick_side": (0, 0.1)},
    ),
    Home(
        "rlwm", "rlwm rlwm-classic rlwm-wm-bias rlwm-shared-bias rlwm-habit rlwm-free-r0",
        {"alpha": (0.04, 0.03), "rho": (0.85, 0.1), "capacity": (3.5, 0.9), "forget": (0.2, 0.1),
         "stick": (0.02, 0.03), "lapse": (0.03, 0.02), "bias_wm": (0.5, 0.22), "r0": (0.5, 0.22)},
    ),
    Home("range", "range", {"alpha_range": (0.3, 0.2)}),
    Home("relative", "relative", {"relative_weight": (0.5, 0.25)}),
    Home("aversive", "aversive aversive-each", {"gamma": (1.2, 0.4), "beta": (0.12, 0.05)}),
]  # fmt: skip
_HOME_OF = {name: home for home in HOMES for name in home.learners.split()}

_BY_SUPPORT = {"unit": (0.3, 0.15), "positive": (2.0, 0.7), "real": (1.0, 0.5)}
_OF_A_PAIR = (0.4, 0.15), (0.15, 0.08)
_BY_NAME = {"beta": (6.0, 2.0), "v0": (0.5, 0.15), "decay": (0.1, 0.05), "forget": (0.1, 0.05), "lapse": (0.05, 0.03)}
_OF_TIMES = {
    "boundary": (1.6, 0.3), "non_decision": (0.35, 0.07), "urgency": (1.8, 0.4), "drift_scale": (1, 0.3),
    "start_bias": (0.5, 0.04), "contaminant": (0.02, 0.01), "caution_power": (-0.1, 0.1),
}  # fmt: skip
_DRIFT_FOR_A_LOGIT = 0.5
"""A diffusion's choices are a softmax of its drift times its boundary."""


def own_task_of(learner: Learner) -> str | None:
    return home.task if (home := _HOME_OF.get(name_in_library(learner) or "")) else None


@cache
def recovery_of(name: str) -> dict[str, float]:
    """Of a learner of the library on its own task: how each parameter's MAP estimates correlate with the truth."""
    table = pd.read_csv(io.StringIO(RECOVERY_FILE.read_text(encoding="utf-8")))
    return table[table["learner"] == name].set_index("parameter")["correlation"].to_dict()


def on_poor_recovery(name: str) -> str:
    """A sentence on the parameters that even its own task does not give back, if there are any."""
    poor = [f"{parameter} ({r:.2f})" for parameter, r in recovery_of(name).items() if r < LEAST_CORRELATION]
    if not poor:
        return ""
    return (
        f"On the built-in task {_HOME_OF[name].task}, single subjects' MAP estimates under {name} correlate poorly "
        f"with the truth for {in_prose(poor)}. Run `hbelief recover` on your fit before you interpret differences in "
        f"{'it' if len(poor) == 1 else 'those'}."
    )


def first_learner_of(task: object) -> str | None:
    """The fullest or best known of those that are made for a built-in task."""
    return next((home.learners.split()[0] for home in HOMES if home.task == task), None)


def typical(parameter: Parameter, learner: Learner) -> Moments:
    """Of simulated subjects, where neither the user nor a fit says. A rate that was split keeps its usual size."""
    if learner.timing and (of_times := _OF_TIMES.get(parameter.name.partition("_choice")[0])):
        return of_times
    mean, spread = _of_choices(parameter, learner)
    factor = _DRIFT_FOR_A_LOGIT if learner.timing and parameter.name.startswith("beta") else 1
    return factor * mean, factor * spread


def _of_choices(parameter: Parameter, learner: Learner) -> Moments:
    own = home.subjects if (home := _HOME_OF.get(name_in_library(learner) or "")) else {}
    if parameter.name in own:
        return own[parameter.name]
    for contrast in learner.contrasts:
        if parameter.name in (contrast.first, contrast.second):
            mean, spread = _OF_A_PAIR[parameter.name == contrast.second]
            size = own.get(parameter.name.rpartition("_")[0], _BY_SUPPORT["unit"])[0] / _BY_SUPPORT["unit"][0]
            return mean * size, spread * min(size, 1)
    if isinstance(parameter.support, str) and parameter.name in _BY_NAME:
        return _BY_NAME[parameter.name]
    mean, spread = _BY_SUPPORT[parameter.kind]
    return parameter.within_bounds(mean), spread * abs(parameter.origin_and_stretch[1])
