"""Prompts, from template files."""

import os
from collections.abc import Sequence
from dataclasses import fields
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from hbelief._util.errors import InputError, raise_if_out_of_memory
from hbelief._util.files import read_text
from hbelief.experiments.agents.contract import Situation


class Prompt(NamedTuple):
    text: str
    option_word: str
    """What the template calls an option, as in "Machine R"."""


def _points(amount: float) -> str:
    return f"{amount:.15g} point{'' if abs(amount) == 1 else 's'}"


def _machines(letters: Sequence[str]) -> str:
    *others, last = (f"Machine {letter}" for letter in letters)
    return f"{', '.join(others)} or {last}"


class PromptTemplate:
    """A Jinja template of a situation's fields. It runs in a sandbox, since templates get passed around."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self._name = str(path or "The built-in prompt")
        file = Path(path).expanduser() if path else files("hbelief.experiments.agents") / "prompts" / "casino.txt"
        self.source = "\n".join(read_text(file).splitlines())
        environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
        environment.filters.update(points=_points, machines=_machines)
        try:
            self._template = environment.from_string(self.source)
        except TemplateError as error:
            raise InputError(f"{self._name}, line {getattr(error, 'lineno', '?')}: {error}.") from error

    def render(self, situation: Situation) -> Prompt:
        names = {
            attribute.name: getattr(situation, attribute.name)
            for attribute in fields(situation)
            if attribute.name != "rng"
        }
        try:
            rendered = self._template.make_module(names)
        except Exception as error:
            raise_if_out_of_memory(error)
            raise InputError(f"{self._name}: {error}. A template can use {', '.join(names)}.") from error
        text = str(rendered).strip()
        if not all(letter in text for letter in situation.options):
            raise InputError(f"{self._name} does not name the options. Use {{{{ options | join(' or ') }}}}.")
        return Prompt(text, str(getattr(rendered, "option_word", "Machine")))
