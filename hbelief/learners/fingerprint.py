"""A hash of PyTensor expressions that is equal for equal expressions, in any process."""

from collections.abc import Sequence
from hashlib import sha256

from pytensor.graph.basic import Constant
from pytensor.graph.traversal import toposort

from hbelief._util.arrays import Tensor


def fingerprint_of(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> str:
    numbers = {variable: number for number, variable in enumerate(inputs)}

    def identify(variable: Tensor) -> object:
        if isinstance(variable, Constant):
            return getattr(variable.data, "tolist", variable.data.__repr__)()
        return f"#{numbers.setdefault(variable, len(numbers))}"

    nodes = [(str(node.op), *map(identify, node.inputs + node.outputs)) for node in toposort(outputs)]
    return sha256(repr((len(inputs), nodes, [identify(output) for output in outputs])).encode()).hexdigest()
