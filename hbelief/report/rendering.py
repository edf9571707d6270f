"""From a template to a page."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from hbelief._util.files import atomically
from hbelief.report import wording
from hbelief.verdict.ranking import CLEAR_LEAD


def render(template: str, **context: Any) -> str:
    templates = Environment(
        loader=PackageLoader("hbelief.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True,
        lstrip_blocks=True,
    )  # fmt: skip
    templates.filters.update(
        {name: getattr(wording, name) for name in ("number", "estimate", "p_value", "probability")}
    )
    templates.globals["clear_lead"] = CLEAR_LEAD
    return templates.get_template(template).render(interval=wording.interval, version=version("hbelief"), **context)


def write_page(template: str, path: Path, **context: Any) -> None:
    page = render(template, **context)
    with atomically(path) as temporary:
        temporary.write_text(page, encoding="utf-8")
