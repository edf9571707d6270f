"""A boundary that falls or rises with practice (Pedersen, Frank and Biele 2017)."""

from dataclasses import replace

import pytensor.tensor as pt

from hbelief._util.errors import InputError
from hbelief.learners.add_ons.add_on import AddOn
from hbelief.learners.contract import Learner, Named
from hbelief.learners.parameters import Parameter
from hbelief.learners.state import State


def _with_practice(state: Named, parameters: Named) -> Named:
    return {"boundary": parameters["boundary"] * pt.exp(parameters["caution_power"] * pt.log(state["_showing"] / 10))}


def _changing_boundary(learner: Learner) -> Learner:
    if not learner.timing:
        raise InputError(f"+caution changes the boundary of +ddm or +race, which {learner.name!r} does not have.")
    return replace(learner, timing=replace(learner.timing, changed=_with_practice))


CAUTION = AddOn(
    "caution",
    "caution that changes with practice",
    [
        Parameter(
            "caution_power",
            "real",
            False,
            "Normal(0, 0.3)",
            "Normal(0, 0.3)",
            "HalfNormal(0.1)",
            "Normal(0, 0.2)",
            (-0.3, 0.3),
        )
    ],
    start=lambda _: {"_showing": State(1.0, shared=True)},
    wrap=_changing_boundary,
    after_trial=lambda state, *_: {"_showing": state["_showing"] + 1},
)
