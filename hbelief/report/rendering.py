"""From a template to a page."""

import base64
import hashlib
import re
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hbelief._util.errors import counted, in_prose
from hbelief._util.files import atomically, csv_bytes
from hbelief._util.numerals import estimate, interval, number, p_value, percent, probability
from hbelief.report.html_tables import breakable
from hbelief.report.names import learner_name
from hbelief.verdict.ranking import CLEAR_LEAD

_MOST_VALUES_IN_A_LINK = 6_000
"""Larger data would make the page heavy, and are left to `hbelief export`."""


def _headings(content: Markup) -> list[tuple[str, Markup]]:
    """The id and title of each section. Users' text is escaped by now, so none of it can pass for one."""
    return [(name, Markup(title)) for name, title in re.findall(r'<h2 id="([\w-]+)">(.*?)</h2>', content)]


def _file_stem(title: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", Markup.escape(title).striptags().lower())[:10])


def _minus(sentence: str) -> str:
    """A verdict is also printed in terminals, and has hyphens where a page has minus signs."""
    return re.sub(r"(?<=[ (])-(?=\d)", "−", sentence)


def _csv_link(data: pd.DataFrame) -> str | None:
    if data.empty or data.size > _MOST_VALUES_IN_A_LINK:
        return None
    return f"data:text/csv;base64,{base64.b64encode(csv_bytes(data)).decode()}"


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("hbelief.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True,
        lstrip_blocks=True,
    )  # fmt: skip
    templates.filters.update(number=number, estimate=estimate, p_value=p_value, probability=probability)
    templates.filters.update(counted=counted, in_prose=in_prose, file_stem=_file_stem, csv_link=_csv_link)
    templates.filters.update(breakable=breakable, learner_name=learner_name, minus=_minus)
    # The page's policy lets this one script run, and no other.
    script = (files("hbelief.report") / "templates" / "page.js").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    templates.globals.update(script=Markup(script), script_hash=f"sha256-{digest}", headings=_headings)
    templates.globals.update(clear_lead=CLEAR_LEAD, interval=interval, percent=percent, version=version("hbelief"))
    return templates


def render(template: str, **context: Any) -> str:
    return _templates().get_template(template).render(**context)


def write_page(template: str, path: Path, **context: Any) -> None:
    page = render(template, **context)
    with atomically(path) as temporary:
        temporary.write_text(page, encoding="utf-8")
