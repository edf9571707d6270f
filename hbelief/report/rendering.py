"""From a template to a page."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from hbelief._util.files import atomically
from hbelief._util.numerals import estimate, interval, number, p_value, percent, probability
from hbelief.verdict.ranking import CLEAR_LEAD


def render(template: str, **context: Any) -> str:
    templates = Environment(
        loader=PackageLoader("hbelief.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True,
        lstrip_blocks=True,
    )  # fmt: skip
    templates.filters.update(number=number, estimate=estimate, p_value=p_value, probability=probability)
    templates.globals["clear_lead"] = CLEAR_LEAD
    return templates.get_template(template).render(
        interval=interval, percent=percent, version=version("hbelief"), **context
    )


def write_page(template: str, path: Path, **context: Any) -> None:
    page = render(template, **context)
    with atomically(path) as temporary:
        temporary.write_text(page, encoding="utf-8")
