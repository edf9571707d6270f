"""Refusing a learner that reads an outcome which was not shown, and would silently be another model."""

from functools import lru_cache

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.traversal import toposort

from hbelief._util.arrays import Flags
from hbelief._util.errors import InputError
from hbelief.engine.scan import interpreted, widened
from hbelief.learners.contract import Learner
from hbelief.learners.step import PLAYED, TRIAL, Step, step_of
from hbelief.learners.symbols import roots_of

_N_PROBES = 256
_KINDS = {
    "a choice without feedback": (True, True),
    "an option that was not chosen": (False, True),
    "an option that was not on offer": (False, False),
}
"""Whether the option was chosen, and whether it was on offer."""


def refuse_unshown_outcomes(learner: Learner, chosen: Flags, offered: Flags, unshown: Flags) -> None:
    """Stop if the learner would read an outcome on trials, such as these, that do not show it."""
    for kind in _reads_unshown(step_of(learner)):
        is_chosen, is_offered = _KINDS[kind]
        if (unshown & (chosen == is_chosen) & (offered == is_offered)).any():
            raise InputError(
                f"Learner {learner.name!r} reads trial.outcome for {kind}, where none was shown. That is each option's "
                "own outcome: read it only where trial.shown holds. The chosen option's is trial.chosen_outcome, "
                "wherever trial.feedback holds."
            )


def _is_plainly_guarded(step: Step) -> bool:
    """Whether outcomes reach the states only through `switch(shown, ...)`, with nothing across options before it."""
    exposed = {TRIAL.outcome}
    for node in toposort(step.updates):
        guarded = node.op == pt.switch and node.inputs[0] is TRIAL.shown
        if exposed.intersection(node.inputs[2:] if guarded else node.inputs):
            if not hasattr(node.op, "scalar_op"):
                return False
            exposed.update(node.outputs)
    return exposed.isdisjoint(step.updates)


@lru_cache(maxsize=128)
def _reads_unshown(step: Step) -> list[str]:
    """The kinds of option whose unshown outcome changes a state, when all else takes arbitrary values."""
    if _is_plainly_guarded(step):
        return []
    rng, size = np.random.default_rng(0), len(_KINDS)
    values = {}
    for root in roots_of(step.updates):
        drawn = rng.random((size if root.tag.per_option else 1, _N_PROBES))
        values[root] = drawn < 0.5 if root.dtype == "bool" else drawn
    # Arrays are (fill, kind, option, probe). There is an option of each kind, and only that kind's outcome is refilled.
    chosen, offered = np.array(list(_KINDS.values())).T[..., None].repeat(_N_PROBES, axis=2)
    refilled = np.eye(size, dtype=bool)[..., None]
    outcome = np.where(refilled, rng.uniform(-1, 2, (2, size, size, _N_PROBES)), rng.random((size, _N_PROBES)))
    shown = offered & ~refilled & (rng.random((size, _N_PROBES)) < 0.7)
    values |= {TRIAL.chosen: chosen, TRIAL.offered: offered, TRIAL.outcome: outcome, TRIAL.shown: shown}
    given = {root: pt.as_tensor(array) for root, array in values.items()} | {PLAYED: pt.as_tensor(np.array([[True]]))}
    states = interpreted([], widened(step.updates, given, size))()
    first, second = np.stack([np.broadcast_to(state, outcome.shape) for state in states], axis=1)
    changes = ~np.all(np.isclose(first, second, rtol=1e-9, atol=0, equal_nan=True), axis=(0, 2, 3))
    return [kind for kind, changed in zip(_KINDS, changes, strict=True) if changed]
