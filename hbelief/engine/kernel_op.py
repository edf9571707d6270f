"""The kernel as a differentiable PyTensor operation, for PyMC's models."""

from collections.abc import Callable, Sequence
from typing import Any

import pytensor
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph import Apply, Op

from hbelief._util.arrays import Floats, Tensor
from hbelief.engine.compiling import over_arrays
from hbelief.engine.kernel import key_of, over_packs, run_kernel
from hbelief.engine.loop import Loop, write_loop
from hbelief.engine.packs import Packs
from hbelief.engine.private_apis import numba_dispatch

numba_njit, register_funcify_and_cache_key = numba_dispatch()


def total_of(loop: Loop, values: Tensor, packs: Packs) -> Tensor:
    # Shared variables keep the trials out of the compiled model, so that its cache serves other logs.
    shared = [pytensor.shared(array, f"trials_{name}") for name, array in packs._asdict().items()]
    return KernelTotal(loop)(values, *shared)[0]


class KernelTotal(Op):
    """(parameter, unit) values and the packs -> each unit's total, and its gradient."""

    __props__ = ("loop",)

    def __init__(self, loop: Loop) -> None:
        self.loop = loop

    def __str__(self) -> str:
        return "LogLikelihood"

    def make_node(self, values: Tensor, *packs: Tensor) -> Apply:
        outputs = [pt.dvector(shape=values.type.shape[1:]), pt.dmatrix(shape=values.type.shape)]
        return Apply(self, [values, *packs], outputs)

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[list[Any]]) -> None:
        totals = run_kernel(self.loop, inputs[0][None].copy(), inputs[1:])[0][0]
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


@register_funcify_and_cache_key(KernelTotal)
def _numba_form(op: KernelTotal, node: Apply, **_: object) -> tuple[Callable[..., Any], str]:
    """So that a sampler never calls Python. The loop is written in, since no address holds in a cache on disk."""
    n_totals, n_fields = op.loop.n_totals, op.loop.n_fields
    kernel = over_packs(over_arrays(lambda builder, pointers, given: write_loop(op.loop, builder, pointers, given[1:])))

    @numba_njit
    def total(values: Floats, layout: Any, flags: Any, numbers: Floats, constants: Floats) -> Any:
        totals = kernel(0, n_totals, n_fields, False, values[None], layout, flags, numbers, constants, 0)[0][0]
        return totals[0], totals[1:]

    return total, f"{key_of(op.loop)}op"
