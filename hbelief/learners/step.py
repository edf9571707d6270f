"""A learner's functions, called once on symbolic scalars. The scan, the kernel and simulation all start here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import pytensor.tensor as pt
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import ancestors, toposort

from hbelief.arrays import Tensor
from hbelief.errors import InputError, listing, raise_if_out_of_memory
from hbelief.learners.contract import Learner, Named, Trial
from hbelief.learners.fingerprint import fingerprint_of


@dataclass(frozen=True, eq=False)
class Step:
    """One option's expressions (`start`, `logit`, `next_state`) and the scalars that they are written in."""

    state_names: list[str]
    parameters: list[Tensor]
    initial_value: Tensor
    state: list[Tensor]
    trial: Trial
    played: Tensor
    start: list[Tensor]
    logit: Tensor
    next_state: list[Tensor]
    lapse: Tensor | None
    reads_outcome_after_trial: bool

    @cached_property
    def fingerprint(self) -> str:
        """The key of compiled code and of saved fits."""
        inputs = [*self.parameters, self.initial_value, *self.state, *self.trial, self.played]
        return f"{self.state_names} {fingerprint_of(inputs, [*self.start, self.logit, *self.next_state, *self.rule])}"

    @property
    def rule(self) -> list[Tensor]:
        """The expressions of the choice rule: the lapse, if there is one."""
        return [] if self.lapse is None else [self.lapse]


@lru_cache(maxsize=128)
def step_of(learner: Learner) -> Step:
    free = {name: pt.dscalar(name) for name in learner.parameter_names}
    parameters = free | {name: _scalar(value) for name, value in learner.fixed}
    initial_value, played = pt.dscalar("initial_value"), pt.scalar("played", dtype="bool")
    flags = {name: pt.scalar(name, dtype="bool") for name in ("shown", "chosen", "offered", "forced")}
    trial = Trial(outcome=pt.dscalar("outcome"), zero=pt.dscalar("zero"), **flags)

    def call[T](part: str, convert: Callable[..., T], *arguments: object) -> T:
        try:
            return convert(getattr(learner, part)(*arguments, parameters))
        except KeyError as error:
            raise InputError(
                f"`{part}` of learner {learner.name!r} reads {error}, which is neither one of its "
                f"parameters ({listing(parameters)}) nor a state that `start` returns."
            ) from error
        except Exception as error:
            raise_if_out_of_memory(error)
            raise InputError(
                f"`{part}` of learner {learner.name!r} failed: {type(error).__name__}: {error} "
                "Its arguments are PyTensor scalars: write pt.switch for `if`, and & | ~ for and, or, not."
            ) from error

    def apply(part: str, before: Named, where: Tensor) -> Named:
        changed = call(part, _states, dict(before), trial)
        if unknown := changed.keys() - before.keys():
            raise InputError(
                f"`{part}` of learner {learner.name!r} returns {listing(unknown)}, which `start` does not."
            )
        return {**before, **{name: pt.switch(where, new, before[name]) for name, new in changed.items()}}

    start = call("start", _states, initial_value)
    if not start:
        raise InputError(f"`start` of learner {learner.name!r} must return at least one state.")
    state = {name: pt.dscalar(name) for name in start}
    learned = apply("learn", state, trial.shown)
    next_state = apply("after_trial", learned, played)
    step = Step(
        state_names=list(state),
        parameters=list(free.values()),
        initial_value=initial_value,
        state=list(state.values()),
        trial=trial,
        played=played,
        start=list(start.values()),
        logit=call("logit", _scalar, dict(state)),
        next_state=list(next_state.values()),
        lapse=call("lapse", _scalar) if learner.lapse else None,
        reads_outcome_after_trial=trial.outcome in ancestors(next_state.values(), blockers=learned.values()),
    )
    _refuse_outside_inputs(learner, step.start, [initial_value, *step.parameters])
    _refuse_outside_inputs(learner, [step.logit], [*step.state, *step.parameters])
    _refuse_outside_inputs(learner, step.next_state, [*step.state, *step.parameters, *trial, played])
    _refuse_outside_inputs(learner, step.rule, step.parameters)
    _refuse_reductions(learner, [*step.start, step.logit, *step.next_state, *step.rule])
    return step


def _scalar(expression: object) -> Tensor:
    tensor = pt.as_tensor(expression).astype("float64")
    if tensor.ndim:
        raise ValueError("it returned an array, but describes one option on one trial.")
    return tensor


def _states(states: object) -> dict[str, Tensor]:
    if not isinstance(states, Mapping):
        raise TypeError('it must return a dict of states, such as {"value": ...}.')
    return {name: _scalar(expression) for name, expression in states.items()}


def _refuse_outside_inputs(learner: Learner, outputs: Sequence[Tensor], allowed: Sequence[Tensor]) -> None:
    for variable in ancestors(outputs):
        if variable.owner is None and not isinstance(variable, Constant) and variable not in allowed:
            raise InputError(
                f"Learner {learner.name!r} uses the variable {variable}, which was not among its function's "
                "arguments. A learner can use only those and plain numbers."
            )


def _refuse_reductions(learner: Learner, outputs: Sequence[Tensor]) -> None:
    """The sum, mean, maximum or size of one option's number is no error to PyTensor."""
    for node in toposort(outputs):
        if hasattr(node.op, "axis") and len(node.inputs) == 1 and node.inputs[0].type.shape in ((), (0,)):
            raise InputError(
                f"Learner {learner.name!r} takes a sum, mean, maximum or the like of a single number ({node.op}). "
                "Its functions describe one option, so that gives the option's own value, and nothing of the others."
            )
