"""Expressions that run, but silently give another model than the one that their author meant."""

from functools import lru_cache
from itertools import product

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.graph.replace import vectorize_graph

from hbelief.arrays import Flags
from hbelief.errors import InputError
from hbelief.learners.contract import Learner
from hbelief.learners.step import Step, step_of

_N_PROBES = 64
_UNSHOWN = {
    (False, True): "an option that was not chosen",
    (False, False): "an option that was not on offer",
    (True, True): "a choice without feedback",
}
"""By whether the option was chosen, and whether it was on offer."""


def refuse_unshown_outcomes(learner: Learner, chosen: Flags, offered: Flags, unshown: Flags) -> None:
    """Stop if the learner would read an outcome on trials, such as these, that do not show it."""
    for is_chosen, is_offered in _reads_unshown(step_of(learner)):
        if (unshown & (chosen == is_chosen) & (offered == is_offered)).any():
            raise InputError(
                f"`after_trial` of learner {learner.name!r} reads trial.outcome for {_UNSHOWN[is_chosen, is_offered]}. "
                "That is the option's own outcome, which was not shown, and never the chosen option's. "
                "Read it only where it is shown, as in pt.switch(trial.shown, ..., ...)."
            )


@lru_cache(maxsize=128)
def _reads_unshown(step: Step) -> list[tuple[bool, bool]]:
    """The kinds of option whose next state, at arbitrary values, changes with an outcome that is not shown."""
    if not step.reads_outcome_after_trial:
        return []
    rng, trial = np.random.default_rng(0), step.trial
    chosen, offered, forced = np.array([(*kind, flag) for kind, flag in product(_UNSHOWN, (False, True))]).T[..., None]
    values = {variable: rng.random(_N_PROBES) for variable in (*step.parameters, *step.state, trial.zero)}
    values |= {trial.chosen: chosen, trial.offered: offered, trial.forced: forced}
    values |= {trial.shown: False, step.played: True, trial.outcome: rng.uniform(-1, 2, (2, 1, _N_PROBES))}
    widened = vectorize_graph(
        step.next_state, {variable: pt.as_tensor(np.asarray(value)) for variable, value in values.items()}
    )
    with pytensor.config.change_flags(cxx=""), np.errstate(all="ignore"):
        states = pytensor.function([], widened, pytensor.Mode("py", None))()
    first, second = np.stack([np.broadcast_to(state, (2, len(chosen), _N_PROBES)) for state in states], axis=1)
    changes = ~np.all(np.isclose(first, second, rtol=1e-9, atol=0, equal_nan=True), axis=(0, 2))
    return [kind for kind, changed in zip(_UNSHOWN, changes.reshape(-1, 2).any(axis=1), strict=True) if changed]
