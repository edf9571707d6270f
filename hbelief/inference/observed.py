"""A log's choices as an observed PyMC variable, each one scored and drawn given the real trials before it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numba
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.logprob.abstract import _logprob
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply, Constant, FunctionGraph, Op, node_rewriter

from hbelief._util.arrays import Flags, Floats, Integers, Tensor
from hbelief._util.errors import InputError
from hbelief.engine.kernel_op import numba_njit, register_funcify_and_cache_key
from hbelief.engine.likelihood import Likelihood
from hbelief.engine.private_apis import Assert, Sum, register_canonicalize
from hbelief.engine.runner import Engine
from hbelief.engine.simulate import Luck, Player
from hbelief.inference.formulas.design import Design
from hbelief.inference.hierarchy import Hierarchy
from hbelief.learners.contract import Learner
from hbelief.learners.step import response
from hbelief.logs.lanes import Lanes
from hbelief.logs.log import ChoiceLog

NAME = "choices"
_DITHER = 1e-11


@dataclass(frozen=True, eq=False)
class Responses:
    """What a learner scores, as an array with a row for each scored trial, and a column for each response if several.

    A choice is its option's place in `labels`, and a time is in seconds, or 0 where there is none.
    Methods take (parameter, condition) values as the learner sees them.
    """

    log: ChoiceLog
    likelihood: Likelihood
    hierarchy: Hierarchy

    def __reduce__(self) -> tuple[object, ...]:
        # A likelihood finds its arrays by the identity of symbols, which another process does not share.
        return _responses_of, (self.log, self.hierarchy.learner, self.hierarchy.design, self.likelihood.engine)

    @cached_property
    def scored(self) -> Flags:
        return self.likelihood.binding["scored"]

    @cached_property
    def subject(self) -> Integers:
        return self.log.lanes.trial_subject[self.scored]

    @cached_property
    def labels(self) -> np.ndarray:
        return np.unique(self.log.option_labels[self.log.lanes.trial_lane[self.scored]][self._offered])

    @property
    def _offered(self) -> Flags:
        return self.log.lanes.offered[self.scored]

    @property
    def _timed(self) -> Sequence[str]:
        return self.likelihood.binding.step.timed_columns

    @cached_property
    def _codes(self) -> Integers:
        """(scored trial, option), with -1 for one that is not on offer."""
        labels = self.log.option_labels[self.log.lanes.trial_lane[self.scored]]
        return np.where(self._offered, np.searchsorted(self.labels, labels), -1)

    def _as_array(self, chosen: Sequence[Flags], lanes: Lanes) -> np.ndarray:
        columns = [self._codes[own[self.scored]] for own in chosen]
        columns += [np.nan_to_num(lanes.response_times(column)[self.scored]) for column in self._timed]
        return np.column_stack(columns) if len(columns) > 1 else columns[0]

    @cached_property
    def observed(self) -> np.ndarray:
        made = [self.likelihood.binding.values[response(column)] for column in self.likelihood.stages]
        return self._as_array(made, self.log.lanes)

    def scoring(self, values: np.ndarray) -> Self:
        """With other responses scored in the place of the real ones, which are still what is learned from."""
        if np.array_equal(values, self.observed):
            return self
        if values.shape != self.observed.shape:
            raise InputError(f"Choices must have the shape {self.observed.shape}, and not {values.shape}.")
        lanes, redrawn, given = self.log.lanes, {}, iter(values.reshape(len(values), -1).T)
        for column, codes in zip(self.likelihood.stages, given, strict=False):
            if not (matching := (self._codes == codes[:, None]) & self._offered).any(axis=1).all():
                raise InputError("Each choice must be the place, in the model's `option`, of an option on offer.")
            redrawn[column] = self.likelihood.binding.values[response(column)].copy()
            redrawn[column][self.scored] = np.eye(lanes.n_options, dtype=bool)[matching.argmax(axis=1)]
        times = {column: np.full(len(self.scored), np.nan) for column in self._timed}
        for own, seconds in zip(times.values(), given, strict=True):
            own[self.scored] = np.where(seconds > 0, seconds, np.nan)
        lanes = replace(lanes, redrawn=redrawn, drawn_times=times or None)
        return replace(self, likelihood=Likelihood(self.likelihood.learner, lanes, self.likelihood.engine))

    def by_subject(self, values: Tensor) -> Tensor:
        """Differentiable log-likelihoods."""
        conditions = self.hierarchy.design.conditions
        by_condition = self.likelihood.regrouped(conditions.of_lane).tensor(values)
        return pt.zeros(len(self.log.subjects))[conditions.subject].inc(by_condition)

    @cached_property
    def _by_lane(self) -> Likelihood:
        return self.likelihood.by_lane()

    def log_probabilities(self, values: Floats) -> Floats:
        points = values[None, :, self.hierarchy.design.conditions.of_lane]
        return self._by_lane.log_probabilities(points)[0, self.scored]

    @cached_property
    def _player(self) -> Player:
        return Player(self.likelihood.learner, self.log.lanes, self.likelihood.engine)

    def drawn(self, values: Floats, seed: int) -> np.ndarray:
        rng = np.random.default_rng(seed)
        luck = [Luck.drawn(self.log.lanes, rng) for _ in self.likelihood.stages]
        lanes = self._player.redraw(values[:, self.hierarchy.design.conditions.of_lane], luck)
        return self._as_array([lanes.redrawn[column] for column in self.likelihood.stages], lanes)


def _responses_of(log: ChoiceLog, learner: Learner, design: Design, engine: Engine) -> Responses:
    return Responses(log, Likelihood(learner, log.lanes, engine), Hierarchy(learner, design))


class _InPython(Op):
    """Work for each draw rather than each step of a sampler, so that calling Python costs little."""

    def __init__(self, responses: Responses) -> None:
        self.responses = responses

    def __str__(self) -> str:
        return type(self).__name__.lstrip("_")

    def compute(self, *inputs: Any) -> np.ndarray:
        raise NotImplementedError

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[list[Any]]) -> None:
        outputs[0][0] = self.compute(*inputs)

    def infer_shape(self, node: Apply, shapes: Any) -> list[tuple[int, ...]]:
        return [node.outputs[0].type.shape]


@register_funcify_and_cache_key(_InPython)
def _numba_form(op: _InPython, node: Apply, **_: object) -> tuple[Callable[..., Any], None]:
    """As PyTensor's own fallback, without its warning that this is slow."""
    output = node.outputs[0].type
    kind, compute = numba.types.Array(numba.from_dtype(np.dtype(output.dtype)), output.ndim, "A"), op.compute

    def of_inputs(inputs: tuple[Any, ...]) -> np.ndarray:
        return compute(*inputs)

    @numba_njit
    def in_python(*inputs: Any) -> Any:
        with numba.objmode(found=kind):
            found = of_inputs(inputs)
        return found

    return in_python, None


class _DrawChoices(_InPython):
    def make_node(self, values: Tensor, seed: Tensor) -> Apply:
        observed = self.responses.observed
        return Apply(self, [values, seed], [pt.tensor(dtype=observed.dtype.name, shape=observed.shape)])

    def compute(self, *inputs: Any) -> np.ndarray:
        return self.responses.drawn(inputs[0], int(inputs[1]))


class _ByTrial(_InPython):
    """Subjects' log-likelihoods, taken apart into those of their trials. A sampler wants only the sum."""

    def make_node(self, by_subject: Tensor, values: Tensor, included: Tensor) -> Apply:
        return Apply(self, [by_subject, values, included], [pt.dvector(shape=self.responses.subject.shape)])

    def compute(self, *inputs: Any) -> np.ndarray:
        _, values, included = inputs
        # ArviZ's LOO raises an error on a term that is the same in all draws, as that of every first choice is.
        dither = _DITHER * (1000 * values.sum() % 1 - 0.5)
        return (self.responses.log_probabilities(values) + dither) * included[self.responses.subject]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True], [False], [False]]

    def pullback(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangents: Sequence[Tensor]) -> list[Any]:
        subject = self.responses.subject
        by_subject = cotangents[0][np.searchsorted(subject, np.arange(len(self.responses.log.subjects)))]
        alike = Assert("The choices have a gradient only if all a subject's trials have one weight. See score_where.")
        by_subject = alike(by_subject, pt.eq(by_subject[subject], cotangents[0]).all())
        return [by_subject, DisconnectedType()(), DisconnectedType()()]


@register_canonicalize
@node_rewriter([Sum])
def _sum_by_subject(graph: FunctionGraph, node: Apply) -> list[Tensor] | None:
    """So a model's density never takes the trials apart, and costs what the kernel alone does."""
    trials = node.inputs[0].owner
    return [trials.inputs[0].sum()] if trials and isinstance(trials.op, _ByTrial) else None


class ChoicesRV(SymbolicRandomVariable):
    """Of (parameter, condition) values, and a weight for each subject."""

    _print_name = ("Learner", "\\operatorname{Learner}")
    responses: Responses
    origin: Any
    """What the model was built from, for its way back."""


@_logprob.register(ChoicesRV)
def _logp(op: ChoicesRV, values: Sequence[Tensor], natural: Tensor, included: Tensor, *_: Any, **__: Any) -> Tensor:
    if not isinstance(value := values[0], Constant):
        raise InputError(
            "The choices must be observed, as a plain array: they are compiled into the likelihood. "
            "For another log, build another model."
        )
    responses = op.responses.scoring(np.asarray(value.data))
    return _ByTrial(responses)(included * responses.by_subject(natural), natural, included)


def observe(responses: Responses, natural: Tensor, included: Tensor, origin: Any) -> Tensor:
    """Add the choices to the PyMC model in context. A trial's coordinate is its row of the log's table."""
    model, observed = pm.modelcontext(None), responses.observed
    coords = {"scored_trial": responses.log.rows[responses.scored], "response": responses.likelihood.responses}
    dims = list(coords)[: observed.ndim]
    model.add_coords({name: coords[name] for name in dims} | {"option": responses.labels.tolist()})
    inputs = [natural.type(), included.type(), pt.random.rng("rng")]
    next_rng, seed = inputs[2].integers(2**62)
    # PyMC makes an operation anew from its class, so that holds the log.
    kind = type("ChoicesRV", (ChoicesRV,), {"responses": responses, "origin": origin})
    signature = f"(p,c),(s),[rng]->({','.join('tr'[: observed.ndim])}),[rng]"
    op = kind(inputs, [_DrawChoices(responses)(inputs[0], seed), next_rng], extended_signature=signature)
    choices = op(natural, included, pt.random.shared_rng(seed=None))
    return model.register_rv(choices, NAME, observed=observed, dims=dims)
