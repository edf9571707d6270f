"""The example learners, and short ways to write one more."""

import hbelief as hb
from tests.support.capabilities import ALPHA, delta
from tests.support.examples import example_learner

TWO_STEP, GO_NOGO, HIDDEN_STATE = map(example_learner, ("two_step", "go_nogo", "hidden_state"))
QUICK = {"method": "map", "progress": False}


def learner(**parts):
    return hb.Learner("mine", parts.pop("parameters", [ALPHA, hb.BETA]), **{"learn": delta} | parts)


def reading(expression):
    return learner(choice=lambda s, t, p: hb.Softmax(p["beta"] * s["value"] + expression(t)))
