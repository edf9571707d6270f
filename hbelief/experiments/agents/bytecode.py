"""What a function's code does and reads, wherever it was typed. Bytecode is there when no source file is."""

import dis
from bisect import bisect_left
from collections.abc import Iterator
from inspect import CO_VARARGS, CO_VARKEYWORDS
from types import CodeType

# These come and go with the layout of lines, and with whether an import was compiled together with the function.
_INCIDENTAL = {"NOP", "PUSH_NULL", "EXTENDED_ARG"}


def instructions_of(code: CodeType) -> tuple[object, ...]:
    """Free of file names, line numbers and comments. The code of inner functions stands in it as constants."""
    listing = dis.Bytecode(code)
    kept = [step for step in listing if step.opname not in _INCIDENTAL]
    offsets = [step.offset for step in kept]
    steps = [
        (step.opname, bisect_left(offsets, step.argval) if step.opcode in dis.hasjrel else step.argval) for step in kept
    ]
    handlers = [
        [bisect_left(offsets, offset) for offset in (entry.start, entry.end, entry.target)]
        for entry in listing.exception_entries  # type: ignore[attr-defined]
    ]
    arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return arguments, code.co_flags & (CO_VARARGS | CO_VARKEYWORDS), steps, handlers


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


def globals_read(code: CodeType) -> list[str]:
    steps = (step for inner in _with_inner(code) for step in dis.get_instructions(inner))
    return sorted({step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")})


def names_used(code: CodeType) -> set[str]:
    """Of globals and attributes alike."""
    return {name for inner in _with_inner(code) for name in inner.co_names}


def modules_imported(code: CodeType) -> list[str]:
    """By the function's own `import` statements, with their leading dots. `from a import b` gives `a` and `a.b`."""
    found = set()
    for inner in _with_inner(code):
        steps = [step for step in dis.get_instructions(inner) if step.opname not in _INCIDENTAL]
        for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                module = "." * level.argval + step.argval
                found |= {module, *(f"{module}{'.' * bool(step.argval)}{name}" for name in members.argval or ())}
    return sorted(found)
