"""The kernel as a PyTensor `Op`, with a Numba form so that the sampler never calls Python."""

from collections.abc import Callable, Sequence
from typing import Any

import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

from hbelief.arrays import Floats, Tensor
from hbelief.engine.kernel import compile_kernel, kernel_key, whole_kernel
from hbelief.learners.contract import Learner
from hbelief.learners.step import step_of


class KernelLogLikelihood(Op):
    """(parameter, subject) values and the packs -> each subject's log-likelihood, and its gradient."""

    __props__ = ("learner", "n_options")

    def __init__(self, learner: Learner, n_options: int) -> None:
        self.learner = learner
        self.n_options = n_options

    def __str__(self) -> str:
        return f"LogLikelihood{{{self.learner.name}}}"

    def make_node(self, values: Tensor, *packs: Tensor) -> Apply:
        outputs = [pt.dvector(shape=values.type.shape[1:]), pt.dmatrix(shape=values.type.shape)]
        return Apply(self, [values, *packs], outputs)

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[list[Any]]) -> None:
        kernel = compile_kernel(step_of(self.learner), self.n_options, "gradient")
        totals = kernel(inputs[0][None].copy(), *inputs[1:])[0][0]
        outputs[0][0], outputs[1][0] = totals[0], totals[1:]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[place == 0] * 2 for place in range(len(node.inputs))]

    def pullback(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangents: Sequence[Tensor]
    ) -> list[Tensor]:
        if isinstance(cotangents[1].type, DisconnectedType):
            by_values = cotangents[0] * outputs[1]
        else:
            by_values = grad_not_implemented(self, 0, inputs[0], "Second derivatives need engine='scan'.")
        return [by_values, *(DisconnectedType()() for _ in inputs[1:])]


@register_funcify_and_cache_key(KernelLogLikelihood)
def _numba_form(op: KernelLogLikelihood, node: Apply, **_: object) -> tuple[Callable[..., Any], str]:
    step = step_of(op.learner)
    kernel = whole_kernel(step, op.n_options)

    @numba_njit
    def log_likelihood(values: Floats, layout: Any, flags: Any, outcomes: Floats, scale: Floats) -> Any:
        totals = kernel(values[None], layout, flags, outcomes, scale)[0][0]
        return totals[0], totals[1:]

    return log_likelihood, f"{kernel_key(step, op.n_options, 'gradient')}op"
