"""The scalars that a learner is written in, and the one operation that reaches across options.

A learner describes one option. Each scalar is either that option's own or shared by all, and the engines widen the
first kind to as many options as a log has.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Literal

import pytensor.tensor as pt
from pytensor.graph import Apply, Op
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import ancestors, toposort

from hbelief._util.arrays import Tensor
from hbelief.logs.inputs import Input

type Kind = Literal["sum", "max", "pick", "top", "weights", "largest"]


class Across(Op):
    """Combines a scalar over the options for which a flag holds.

    - `sum` and `max` are what they say, and `pick` is the value of the one option that is sure to be flagged.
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


def number(expression: object, dtype: str = "float64") -> Tensor:
    tensor = pt.constant(expression) if isinstance(expression, bool) else pt.as_tensor(expression)
    if tensor.ndim:
        raise ValueError("it gave an array, but describes one option on one trial.")
    return tensor.astype(dtype)


def scalar(name: str, per_option: bool = False, flag: bool = False) -> Tensor:
    variable = pt.scalar(name, dtype="bool" if flag else "float64")
    variable.tag.per_option = per_option
    return variable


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
    return [found for found in ancestors(expressions) if found.owner is None and not isinstance(found, Constant)]


def differ_by_option(expressions: Sequence[Tensor]) -> list[bool]:
    own = {root for root in roots_of(expressions) if getattr(root.tag, "per_option", False)}
    for node in toposort(expressions):
        if not node.op.is_shared if isinstance(node.op, Across) else own.intersection(node.inputs):
            own.update(node.outputs)
    return [expression in own for expression in expressions]
