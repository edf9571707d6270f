"""The Python reference: a page for each public name, from its docstring, in the groups of docs/api.md."""

import inspect
import re
from functools import cached_property
from pathlib import Path
from textwrap import indent

from numpydoc.docscrape_sphinx import SphinxDocString

from website import public
from website.manual import toctree

LIST_OF_NAMES = re.compile(r"^(?:`[\w.]+`(?:,\s|$))+$", re.MULTILINE)
"""In docs/api.md, a paragraph that holds nothing else."""


def names_in(paragraph: str) -> list[str]:
    return [name.removeprefix("hb.") for name in re.findall(r"`(.*?)`", paragraph)]


def as_written(name: str) -> str:
    return f"hb.{name}" if name in public.exported() else name


class _Named(str):
    """A default that prints as its name alone."""

    def __repr__(self) -> str:
        return self


def _signature(function: object, hidden: set[str]) -> str:
    def plain(own: inspect.Parameter) -> inspect.Parameter:
        is_ours = inspect.isfunction(own.default) or repr(own.default) == "<factory>"
        return own.replace(annotation=own.empty, default=_Named("...") if is_ours else own.default)

    arguments = inspect.signature(function).parameters.values()
    return str(inspect.Signature([plain(own) for own in arguments if own.name not in {"self", "cls", *hidden}]))


def _entry(name: str) -> str:
    thing, text = public.everything()[name], public.docstring_of(name)
    text = re.sub(r"`hb\.([\w.]+)`", r"`hb.\1 <\1>`", text)
    owner, _, short = name.rpartition(".")
    is_member = owner in public.everything()
    if public.is_constant(thing):
        head = f"data:: {name}"
    elif inspect.isclass(thing):
        is_made_by_users = "\nParameters\n" in text
        head = f"class:: {name}{_signature(thing, public.internal_in(thing)) if is_made_by_users else ''}"
    elif isinstance(thing, property | cached_property):
        head = f"property:: {short}"
    else:
        head = f"method:: {short}" if is_member else f"function:: {name}"
        head += _signature(public.function_behind(thing), set())
    classes = {own: f":class:`{own}`" for own, found in public.everything().items() if inspect.isclass(found)}
    links = {"xref_param_type": True, "xref_aliases": classes, "xref_ignore": "all"}
    members = [_entry(f"{name}.{member}") for member in public.members_of(thing)] if inspect.isclass(thing) else []
    return f".. py:{head}\n\n" + indent("\n\n".join([str(SphinxDocString(text, config=links)), *members]), "   ")


def _page(name: str) -> str:
    title = as_written(name)
    return f"{title}\n{'=' * len(title)}\n\n{_entry(name)}\n"


def _file_of(name: str) -> str:
    """Some file systems would take `design` and `Design` for one."""
    return f"api/{name}{'-class' * inspect.isclass(public.everything()[name])}"


def write(sources: Path) -> None:
    def table(paragraph: re.Match[str]) -> str:
        names = names_in(paragraph[0])
        rows = (
            f"| [`{as_written(name)}`]({_file_of(name)}.rst) | {public.docstring_of(name).splitlines()[0]} |"
            for name in names
        )
        return "\n".join(["| name | description |", "|---|---|", *rows, toctree(map(_file_of, names))])

    (sources / "api").mkdir()
    for name in public.exported() | public.received():
        (sources / f"{_file_of(name)}.rst").write_text(_page(name), encoding="utf-8")
    index = sources / "api.md"
    index.write_text(LIST_OF_NAMES.sub(table, index.read_text(encoding="utf-8")), encoding="utf-8")
