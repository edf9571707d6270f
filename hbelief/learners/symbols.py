"""The scalars that a learner is written in, and the operations that reach across options and over time.

A learner describes one option. Each scalar is either that option's own or shared by all, and the engines widen the
first kind to as many options as a log has.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Literal

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply, Op
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import ancestors, toposort

from hbelief._util.arrays import Tensor
from hbelief.logs.inputs import Input

type Kind = Literal["sum", "product", "max", "pick", "top", "weights", "largest"]


class Across(Op):
    """Combines a scalar over the options for which a flag holds.

    - `sum`, `product` and `max` are what they say, and `pick` is the value of the one option sure to be flagged.
    - `top` is `max` with no gradient, and `weights` is each option's exp(value - top): the parts of a softmax.
    - `largest` flags the option whose value plus noise is largest.
    """

    __props__ = ("kind",)

    def __init__(self, kind: Kind) -> None:
        self.kind = kind

    @property
    def is_shared(self) -> bool:
        return self.kind not in ("weights", "largest")

    def make_node(self, value: Tensor, among: Tensor, *noise: Tensor) -> Apply:
        inputs = [number(value), number(among, "bool"), *map(number, noise)]
        return Apply(self, inputs, [pt.scalar(dtype="bool" if self.kind == "largest" else "float64")])

    def perform(self, *_: object) -> None:
        raise NotImplementedError("Only an engine knows the other options.")


def across(kind: Kind, value: Tensor, among: Tensor, *noise: Tensor) -> Tensor:
    return Across(kind)(value, among, *noise)


class OverTime(Op):
    """Combines a density, written in `ELAPSED`, over a grid of times: into its `integral`, or into a `quantile`.

    The grid is even in log time, where such densities are smooth bells. Sums of those converge exponentially.
    """

    __props__ = ("kind",)
    SHORTEST, LONGEST = 1e-4, 1e3

    def __init__(self, kind: Literal["integral", "quantile"]) -> None:
        self.kind = kind
        self.n_cells = 128 if kind == "integral" else 256
        self.width = float(np.log(self.LONGEST / self.SHORTEST)) / self.n_cells

    def make_node(self, density: Tensor, *share: Tensor) -> Apply:
        return Apply(self, [number(density), *map(number, share)], [pt.dscalar()])

    def perform(self, *_: object) -> None:
        raise NotImplementedError("Only an engine runs over time.")


def over_time(kind: Literal["integral", "quantile"], density: Tensor, *share: Tensor) -> Tensor:
    return OverTime(kind)(density, *share)


def number(expression: object, dtype: str = "float64") -> Tensor:
    tensor = pt.constant(expression) if isinstance(expression, bool) else pt.as_tensor(expression)
    if tensor.ndim:
        raise ValueError("it gave an array, but describes one option on one trial.")
    return tensor.astype(dtype)


def named(name: str, expression: Tensor) -> Tensor:
    """The same expression. A learner's printed equations give it a line of its own."""
    if getattr(expression, "owner", None):
        expression.name = name
    return expression


def scalar(name: str, per_option: bool = False, flag: bool = False) -> Tensor:
    variable = pt.scalar(name, dtype="bool" if flag else "float64")
    variable.tag.per_option = per_option
    return variable


ELAPSED = scalar("elapsed")


@cache
def read(source: Input) -> Tensor:
    """The scalar that holds something of the log."""
    variable = scalar(str(source), source.per_option, source.is_flag)
    variable.tag.source = source
    return variable


def source_of(variable: Tensor) -> Input | None:
    return getattr(variable.tag, "source", None)


def roots_of(expressions: Iterable[Tensor]) -> list[Tensor]:
    """The scalars that these are written in."""
    roots = (found for found in ancestors(expressions) if found.owner is None and not isinstance(found, Constant))
    return [root for root in roots if root is not ELAPSED]


def differ_by_option(expressions: Sequence[Tensor]) -> list[bool]:
    own = {root for root in roots_of(expressions) if getattr(root.tag, "per_option", False)}
    for node in toposort(expressions):
        if not node.op.is_shared if isinstance(node.op, Across) else own.intersection(node.inputs):
            own.update(node.outputs)
    return [expression in own for expression in expressions]
