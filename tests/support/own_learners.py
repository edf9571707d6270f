"""The example learners, and short ways to write one more."""

import hbelief as hb
from tests.conftest import ROOT
from tests.support.capabilities import ALPHA, delta

TWO_STEP, GO_NOGO, HIDDEN_STATE = (
    f"{ROOT / 'models' / name}.py:{name}" for name in ("two_step", "go_nogo", "hidden_state")
)
QUICK = {"method": "map", "progress": False}


def learner(**parts):
    return hb.Learner("mine", parts.pop("parameters", [ALPHA, hb.BETA]), **{"learn": delta} | parts)


def reading(expression):
    return learner(choice=lambda s, t, p: hb.Softmax(p["beta"] * s["value"] + expression(t)))
