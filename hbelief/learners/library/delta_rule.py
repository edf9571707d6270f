"""Rescorla-Wagner learners: one delta rule, with its rates from the table in `rates.py`."""

from collections.abc import Sequence
from functools import partial

import pytensor.tensor as pt

from hbelief._util.arrays import Tensor
from hbelief.learners.contract import Learner, Named
from hbelief.learners.library.rates import TABLE, Rate, Row, names_in
from hbelief.learners.parameters import BETA, Parameter
from hbelief.learners.trial import Trial


def _delta_rule(row: Row, state: Named, trial: Trial, parameters: Named) -> Named:
    error = trial.outcome - state["value"]
    rate = _pick([~trial.forced, trial.chosen, error > 0], row.cells(), parameters)
    return {"value": state["value"] + rate * error}


def _pick(conditions: Sequence[Tensor], cells: Sequence[Rate], parameters: Named) -> Tensor:
    """Each condition halves the cells. Branching only where the halves differ keeps the kernel short."""
    if not conditions:
        return pt.add(*(parameters[name] / len(cells[0]) for name in cells[0])) if cells[0] else 0.0
    halves = cells[: len(cells) // 2], cells[len(cells) // 2 :]
    then, otherwise = (_pick(conditions[1:], half, parameters) for half in halves)
    return then if halves[0] == halves[1] else pt.switch(conditions[0], then, otherwise)


_SOURCES = {
    "rw": "Rescorla and Wagner (1972)",
    "asymmetric": "Lefebvre et al. (2017)",
    **dict.fromkeys(("confirmatory", "four-rate"), "Palminteri et al. (2017)"),
    **dict.fromkeys(("agency-3", "agency-4"), "After Chambon et al. (2020)"),
}
LEARNERS = [
    Learner(
        name,
        [*(Parameter(rate, "unit") for rate in names_in(row.cells())), BETA],
        learn=partial(_delta_rule, row),
        contrasts=row.contrasts,
        description=row.description,
        source=_SOURCES.get(name, ""),
    )
    for name, row in TABLE.items()
]
