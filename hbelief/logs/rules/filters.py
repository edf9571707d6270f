"""`--where` and `--score-where`: pandas expressions, checked so that a slip cannot pass for a filter."""

import ast
import keyword
import re
import shlex

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags
from hbelief._util.errors import InputError, column_hint, listing, raise_if_out_of_memory
from hbelief.logs import cells
from hbelief.logs.sheet import Sheet

_METHODS = {"isin", "isna", "notna", "between", "abs", "str", "startswith", "endswith", "contains"}
_SYNTAX = (
    ast.Expression, ast.BoolOp, ast.UnaryOp, ast.BinOp, ast.Compare, ast.Name, ast.Constant, ast.List, ast.Tuple,
    ast.Attribute, ast.Call, ast.Load, ast.boolop, ast.unaryop, ast.cmpop, ast.Add, ast.Sub, ast.Mult, ast.Div,
    ast.FloorDiv, ast.Mod,
)  # fmt: skip
_EXAMPLE = "Write it like \"phase == 'main' and rt > 0.2\"."


def rows_where(sheet: Sheet, expression: str, option: str, notes: list[str]) -> Flags:
    """The rows for which `expression` holds. `option` names it in messages."""
    about = f"{option} {expression!r}"
    tree, names = _parse(expression, about)
    columns, present = {}, [*sheet.columns, *sheet.measured]
    for variable, name in names.items():
        if name not in present:
            hint = column_hint(name, present)
            raise InputError(f"{about}: the log has no column {name!r}. {hint} Text needs quotes.")
        literals = _literals_beside(variable, tree)
        searched = variable.startswith("searched")
        columns[variable] = (
            _searchable(sheet, name, literals) if searched else _comparable(sheet, name, literals, about, notes)
        )
    try:
        holds = pd.DataFrame(columns).eval(ast.unparse(tree), engine="python", local_dict={}, global_dict={})
    except Exception as error:
        raise_if_out_of_memory(error)
        raise InputError(f"{about} cannot be worked out: {error}. {_EXAMPLE}") from error
    if not isinstance(holds, pd.Series) or not holds.dropna().isin([0, 1]).all():
        raise InputError(f"{about} is not true or false for each row. {_EXAMPLE}")
    return np.asarray(holds == 1)


def terms_of_sum(expression: str) -> tuple[tuple[int, str], ...]:
    """The sign and the column of each term of `gain + bonus - loss`. Empty unless it is such a sum."""

    def terms(node: ast.expr, sign: int) -> list[tuple[int, str]]:
        match node:
            case ast.Name(variable):
                return [(sign, names[variable])]
            case ast.UnaryOp(ast.USub(), operand):
                return terms(operand, -sign)
            case ast.BinOp(left, ast.Add() | ast.Sub() as operator, right):
                return terms(left, sign) + terms(right, sign if isinstance(operator, ast.Add) else -sign)
        raise InputError(f"{expression!r} is no sum of columns.")

    try:
        tree, names = _parse(expression, expression)
        return () if isinstance(tree.body, ast.Name) else tuple(terms(tree.body, 1))
    except InputError:
        return ()


def in_expression(column: str) -> str:
    return column if column.isidentifier() and not keyword.iskeyword(column) else f"`{column}`"


def where_option(given: str | None, condition: str) -> str:
    """The option that adds a condition to the one already given, as it is typed in a shell."""
    both = f"({given}) and ({condition})" if given else condition
    return f"--where {shlex.quote(both)}" if re.search(r'["`$\\!](?!=)', both) else f'--where "{both}"'


def _parse(expression: str, about: str) -> tuple[ast.Expression, dict[str, str]]:
    """The expression over plain variables, and the column that each stands for."""
    quoted: dict[str, str] = {}

    def plain(token: re.Match[str]) -> str:
        if token[0].startswith("`"):
            return quoted.setdefault(token[0][1:-1], f"_quoted_{len(quoted)}")
        return {"&": " and ", "|": " or "}.get(token[0], token[0])

    try:
        tree = ast.parse(re.sub(r"""'[^']*'|"[^"]*"|`[^`]*`|[&|]""", plain, expression).strip(), mode="eval")
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{about} is not an expression. {_EXAMPLE}") from error
    written = {variable: name for name, variable in quoted.items()}
    names: dict[str, str] = {}
    searched = {node.value for node in ast.walk(tree) if isinstance(node, ast.Attribute) and node.attr == "str"}
    for node in ast.walk(tree):
        if not isinstance(node, _SYNTAX) or (isinstance(node, ast.Attribute) and node.attr not in _METHODS):
            raise InputError(
                f"{about} may use comparisons, arithmetic, and, or, not, in, and the methods "
                f"{listing(sorted(_METHODS), 20)}. Put a name with dots or spaces in `backticks`."
            )
        if isinstance(node, ast.Name):
            name = cells.header_key(written.get(node.id, node.id))
            node.id = f"{'searched' if node in searched else 'compared'}_{len(names)}"
            names[node.id] = name
    return tree, names


def _literals_beside(variable: str, tree: ast.Expression) -> list[ast.Constant]:
    tests = [list(ast.walk(node)) for node in ast.walk(tree) if isinstance(node, ast.Compare | ast.Call)]
    return [
        node
        for test in tests
        if any(isinstance(node, ast.Name) and node.id == variable for node in test)
        for node in test
        if isinstance(node, ast.Constant)
    ]


def _searchable(sheet: Sheet, name: str, literals: list[ast.Constant]) -> pd.Series:
    """For the `str` methods: the text as it stands, but for its case."""
    for literal in literals:
        # A letter after a backslash is a regular expression's class.
        literal.value = re.sub(r"(?<!\\)\w", lambda letter: letter[0].lower(), str(literal.value))
    return pd.Series(sheet.text(name)).astype("str").str.lower()


def _comparable(sheet: Sheet, name: str, literals: list[ast.Constant], about: str, notes: list[str]) -> pd.Series:
    """A column in the type of what it is compared with. Rewrites text literals in the column's spelling."""
    texts = [literal for literal in literals if isinstance(literal.value, str)]
    if name in sheet.measured and not texts:
        return pd.Series(sheet.measured[name])
    column = sheet.text(name)
    if texts:
        if name != "subject":
            column = cells.recode(cells.labels(column, cells.BLANKS), cells.label_keys)
            for literal in texts:
                literal.value = cells.label_key(literal.value)
        for literal in texts:
            if literal.value not in column.categories:
                notes.append(f"{about}: no row has {literal.value!r} in column {name!r}.")
    elif not np.isnan(flags := cells.flags(column))[~cells.is_blank(column)].any() and name != "subject":
        return pd.Series(flags if np.isnan(flags).any() or literals else flags == 1)
    elif literals or isinstance(cells.typed(column), np.ndarray):
        numbers = sheet.numbers(name)
        if name == "subject" and len(np.unique(numbers[~np.isnan(numbers)])) < len(column.categories):
            raise InputError(f"{about}: subjects are text here. Put them in quotes, as in subject == '07'.")
        return pd.Series(numbers)
    return pd.Series(column).astype("str").replace("", None)
