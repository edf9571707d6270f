"""The gallery of learners: a page for each family of the library, made from the learners themselves."""

import re
from collections.abc import Iterator
from pathlib import Path

from hbelief.experiments.agents.simulated import example_agent
from hbelief.learners.add_ons import ADD_ONS
from hbelief.learners.asymmetries import ASYMMETRIES
from hbelief.learners.contract import Learner
from hbelief.learners.lookup import FAMILIES, get_learner
from hbelief.learners.own_tasks import own_task_of, recovery_of
from hbelief.learners.timings import TIMINGS
from hbelief.report.equations.describing import equations_html
from hbelief.report.names import learner_name, quantity
from website.manual import toctree

_ADDED = {"Asymmetries and response times": {**ASYMMETRIES, **TIMINGS}, "Add-ons": ADD_ONS}
_PLAIN = "rw"
_NEEDS_MORE = {"caution": "rw+ddm"}


def _slug(heading: str) -> str:
    return re.sub(r"\W+", "-", heading.lower())


def _table(rows: list[dict[str, str]]) -> str:
    lines = [rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _parameters(learner: Learner, recovered: dict[str, float]) -> Iterator[dict[str, str]]:
    for parameter in learner.parameters:
        named, ends = quantity(parameter.name, learner), (f"{end:g}" for end in parameter.bounds)
        yield {
            "parameter": f"`{parameter.name}`",
            "meaning": named.title,
            "range": " to ".join(ends).replace("inf", "∞").replace("-", "−"),
            "prior in a MAP fit": f"`{parameter.priors.map}`",
        } | ({"recovery": f"{recovered[parameter.name]:.2f}".replace("-", "−")} if recovered else {})


def _entry(learner: Learner, heading: str, description: str) -> Iterator[str]:
    task = own_task_of(learner) if heading == learner.name else None
    yield f"(learner:{heading})=\n## {heading}"
    title = f"**{learner_name(learner)}.** " * (not description.startswith(learner_name(learner)))
    yield title + description + f" Source: {learner.source}." * bool(learner.source)
    yield f'```{{raw}} html\n<div class="equations">{equations_html(learner)}</div>\n```'
    if learner.parameters:
        yield _table(list(_parameters(learner, recovery_of(learner.name) if task else {})))
    if task:
        yield "To see it play its own task:"
        yield f"```sh\nhbelief run --task {task} --agent {example_agent(learner)} --out choices.csv\n```"


def write(sources: Path) -> None:
    families = {
        family: [(learner, learner.name, learner.description) for learner in learners]
        for family, learners in FAMILIES.items()
    } | {
        family: [
            (get_learner(_NEEDS_MORE.get(name, _PLAIN), name), f"+{name}", f"It adds {own.description}.")
            for name, own in added.items()
        ]
        for family, added in _ADDED.items()
    }
    (sources / "gallery").mkdir()
    overview = []
    for family, entries in families.items():
        opening = [f"# {family}", *[f"Each is shown added to `{_PLAIN}`."] * (family in _ADDED)]
        text = "\n\n".join([*opening, *(part for entry in entries for part in _entry(*entry))])
        (sources / "gallery" / f"{_slug(family)}.md").write_text(text, encoding="utf-8")
        rows = [{"name": f"[`{name}`](#learner:{name})", "description": said} for _, name, said in entries]
        overview += [f"## {family}", _table(rows)]
    with (sources / "gallery.md").open("a", encoding="utf-8") as index:
        index.write("\n\n".join(["", *overview, toctree(f"gallery/{_slug(family)}" for family in families)]))
