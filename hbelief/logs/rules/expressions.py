"""The language of filters and derived columns. It is parsed as Python is, and checked, but never run as Python."""

import ast
import keyword
import math
import re
import sys
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from hbelief._util.errors import InputError, in_prose
from hbelief.logs import cells
from hbelief.logs.refusal import quoted

EXAMPLE = "Write it like \"phase == 'main' and rt > 0.2\"."

# Each with the fewest and the most arguments that it takes.
OF_NUMBERS = {
    "abs": (1, 1),
    "log": (1, 1),
    "exp": (1, 1),
    "sqrt": (1, 1),
    "round": (1, 1),
    "min": (2, 9),
    "max": (2, 9),
}
ALONG_ROWS = {"previous": (1, 2), "cumsum": (1, 1)}
OF_A_TRIALS_ROWS = {"start": (1, 1), "first": (1, 2), "last": (1, 2), "any": (1, 1), "sum": (1, 1)}
_FUNCTIONS = OF_NUMBERS | ALONG_ROWS | OF_A_TRIALS_ROWS
_METHODS = {"isin": (1, 1), "isna": (0, 0), "notna": (0, 0), "between": (2, 3), "abs": (0, 0), "fillna": (1, 1)}
_METHODS |= dict.fromkeys(("str.startswith", "str.endswith", "str.contains", "str.extract"), (1, 1))

_SYNTAX = (
    ast.BoolOp, ast.UnaryOp, ast.BinOp, ast.Compare, ast.IfExp, ast.List, ast.Tuple, ast.Load, ast.boolop, ast.unaryop,
    ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.In, ast.NotIn,
    ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow,
)  # fmt: skip
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|[&|]""")
_DEEPEST = 100


class Expression(NamedTuple):
    """In `tree`, each name is a column's, and `x.abs()` has become `abs(x)`."""

    text: str
    tree: ast.expr

    @property
    def columns(self) -> tuple[str, ...]:
        """In the order in which they are read: a condition's before its branches'."""
        return tuple(dict.fromkeys(node.id for node in _nodes(self.tree) if isinstance(node, ast.Name)))

    @property
    def constants(self) -> list[str]:
        return [str(node.value) for node in _nodes(self.tree) if isinstance(node, ast.Constant)]

    @property
    def follows_the_rows(self) -> bool:
        return any(isinstance(node, ast.Call) and function_of(node) in ALONG_ROWS for node in _nodes(self.tree))

    @property
    def signs(self) -> tuple[tuple[int, str], ...]:
        """The sign and the column of each term of `gain + bonus - loss`. Empty unless it is such a sum."""

        def terms(node: ast.expr, sign: int) -> list[tuple[int, str]]:
            match node:
                case ast.Name(column):
                    return [(sign, column)]
                case ast.UnaryOp(ast.USub(), operand):
                    return terms(operand, -sign)
                case ast.BinOp(left, ast.Add() | ast.Sub() as operator, right):
                    return terms(left, sign) + terms(right, sign if isinstance(operator, ast.Add) else -sign)
            return [(0, "")]

        found = tuple(terms(self.tree, 1))
        return found if all(sign for sign, _ in found) else ()


def function_of(call: ast.Call) -> str:
    assert isinstance(call.func, ast.Name)
    return call.func.id


def _nodes(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for child in node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node):
        yield from _nodes(child)


def parse(text: str, about: str) -> Expression:
    """`about` names the expression in messages."""
    in_backticks: dict[str, str] = {}

    def plain(token: re.Match[str]) -> str:
        if token[0].startswith("`"):
            in_backticks[variable := f"_quoted_{len(in_backticks)}"] = token[0][1:-1]
            return variable
        return {"&": " and ", "|": " or "}.get(token[0], token[0])

    def dotted(node: ast.AST) -> str | None:
        if isinstance(node, ast.Attribute):
            return (owner := dotted(node.value)) and f"{owner}.{node.attr}"
        return in_backticks.get(node.id, node.id) if isinstance(node, ast.Name) else None

    def checked(node: ast.AST, depth: int) -> ast.AST:
        if depth > _DEEPEST:
            raise InputError(f"{about} is too long. Make a column of a part of it.")
        if (name := dotted(node)) is not None:
            return ast.Name(cells.header_key(name))
        if isinstance(node, ast.Constant) and isinstance(node.value, str | int | float | None):
            # Python's whole numbers may be too large for a float.
            return ast.Constant(math.inf) if isinstance(node.value, int) and node.value > sys.float_info.max else node
        if isinstance(node, ast.Call) and (call := _as_function(node, about)):
            return ast.Call(call.func, [checked(argument, depth + 1) for argument in call.args], [])  # type: ignore[misc]
        if not isinstance(node, _SYNTAX):
            raise InputError(
                f"{about} may use comparisons, arithmetic, and, or, not, in, A if CONDITION else B, the functions "
                f"{in_prose(_FUNCTIONS)}, and the methods {in_prose(_METHODS)}. Put a name with spaces in `backticks`."
            )
        for field, child in ast.iter_fields(node):
            several = isinstance(child, list)
            setattr(node, field, [checked(item, depth + 1) for item in child] if several else checked(child, depth + 1))
        return node

    try:
        # Python warns of a regular expression's backslashes.
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            tree = checked(ast.parse(_TOKEN.sub(plain, text).strip(), mode="eval").body, 0)
    except InputError:
        raise
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"{about} is not an expression. {EXAMPLE}") from error
    assert isinstance(tree, ast.expr)
    return Expression(text, tree)


def _as_function(call: ast.Call, about: str) -> ast.Call | None:
    """A method's owner becomes its first argument. None for a call that the language lacks."""
    match call.func:
        case ast.Name(name):
            owners, known = [], _FUNCTIONS
        case ast.Attribute(ast.Attribute(owner, "str"), method):
            name, owners, known = f"str.{method}", [owner], _METHODS
        case ast.Attribute(owner, name):
            owners, known = [owner], _METHODS
        case _:
            return None
    if name not in known or call.keywords:
        return None
    fewest, most = known[name]
    if not fewest <= len(call.args) <= most:
        wanted = fewest if fewest == most else f"{fewest} to {most}"
        raise InputError(f"{about}: {name} takes {wanted} in its parentheses, not {len(call.args)}.")
    return ast.Call(ast.Name(name), [*owners, *call.args], [])


def in_expression(column: str) -> str:
    return column if column.isidentifier() and not keyword.iskeyword(column) else f"`{column}`"


def both(given: str | None, condition: str) -> str:
    return f"({given}) and ({condition})" if given else condition


def where_option(given: str | None, condition: str) -> str:
    """The option that adds a condition to the one already given, as it is typed in a shell."""
    return f"--where {quoted(both(given, condition))}"
