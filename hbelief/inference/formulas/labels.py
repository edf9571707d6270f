"""A predictor's label. `formulae` writes a call without its brackets, so that a - (b - c) reads as a - b - c."""

from typing import Any

_COMPARISON, _SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(6)
_BINDING = {"+": _SUM, "-": _SUM, "*": _PRODUCT, "/": _PRODUCT, "**": _POWER}


def is_call(part: Any) -> bool:
    from formulae.terms import Call

    return isinstance(part, Call)


def label_of(part: Any) -> str:
    """With the brackets that it needs to be read as it is computed."""
    return _written(part.call) if is_call(part) else part.name


def bare_label_of(part: Any) -> str:
    """As `formulae` writes it, and hbelief 0.1 saved it."""
    return str(part.call) if is_call(part) else part.name


def _written(node: Any) -> str:
    from formulae.terms.call_resolver import LazyCall, LazyOperator, LazyVariable

    if isinstance(node, LazyCall):
        named = [f"{name}={_written(value)}" for name, value in node.kwargs.items()]
        return f"{node.callee}({', '.join([*map(_written, node.args), *named])})"
    if isinstance(node, LazyVariable):
        return node.name if node.name.replace(".", "_").isidentifier() else f"`{node.name}`"
    if not isinstance(node, LazyOperator):
        return str(node)
    binding = _binding(node)
    # formulae reads -a ** 2 as (-a) ** 2 and a ** b ** c from the left, unlike Python. Brackets settle both.
    if binding == _SIGN:
        return node.symbol + _operand(node.args[0], _ATOM)
    left = _operand(node.args[0], binding + (binding in (_COMPARISON, _POWER)))
    return f"{left} {node.symbol} {_operand(node.args[1], binding + 1)}"


def _operand(node: Any, least_binding: int) -> str:
    return _written(node) if _binding(node) >= least_binding else f"({_written(node)})"


def _binding(node: Any) -> int:
    from formulae.terms.call_resolver import LazyOperator

    if not isinstance(node, LazyOperator):
        return _ATOM
    return _SIGN if len(node.args) == 1 else _BINDING.get(node.symbol, _COMPARISON)
