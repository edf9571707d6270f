"""`hbelief learners`."""

import math
from collections.abc import Mapping
from textwrap import fill, indent
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, secho

from hbelief.cli import printing

if TYPE_CHECKING:
    from hbelief.learners.contract import Learner
    from hbelief.learners.parameters import Parameter

_WIDTH = 100


def learners(
    name: Annotated[
        str | None, Argument(help="Such as orl, two-step+asymmetry or FILE.py:NAME.", show_default=False)
    ] = None,
) -> None:
    """List the learners, or show one's equations, parameters, priors and columns."""
    from hbelief.learners.lookup import get_learner

    if name is None:
        _list_all()
    else:
        _show(get_learner(name))


def _section(heading: str, entries: dict[str, str], width: int = 0) -> None:
    secho(f"\n{heading}", bold=True)
    width = 4 + (width or max(map(len, entries)))
    for name, text in entries.items():
        print(fill(text, _WIDTH, initial_indent=f"  {name}".ljust(width), subsequent_indent=" " * width))


def _list_all() -> None:
    from hbelief.learners.add_ons import ADD_ONS
    from hbelief.learners.asymmetries import ASYMMETRIES
    from hbelief.learners.lookup import FAMILIES, LIBRARY
    from hbelief.learners.timings import TIMINGS

    width = max(map(len, LIBRARY))
    for family, members in FAMILIES.items():
        _section(family, {learner.name: learner.description for learner in members}, width)
    kinds: dict[str, Mapping[str, Any]] = {
        "Asymmetries, for a learner with a delta rule": ASYMMETRIES,
        "Response times": TIMINGS,
        "Add-ons": ADD_ONS,
    }
    for heading, added in kinds.items():
        _section(heading, {f"+{name}": f"{own.description.capitalize()}." for name, own in added.items()}, width)
    printing.paragraphs(["`hbelief learners NAME` shows one in full. Fit it with `hbelief fit LOG --learners NAME`."])


def _show(learner: "Learner") -> None:
    from hbelief.inference.coordinates import coordinates_of

    columns = _columns(learner)
    printing.headline(learner.name)
    printing.paragraphs(filter(None, [learner.description, learner.source and f"Source: {learner.source}."]))
    _show_equations(learner)
    if learner.parameters:
        ranges = {own.name: f"{_range(own)}; {own.priors.map}" for own in learner.parameters}
        _section("Parameters: range; prior in a MAP fit", ranges)
        priors = {own.name: f"{own.priors.mu}; {own.priors.sigma}" for own in coordinates_of(learner)}
        _section("Priors on the population, on the link scale: mean; standard deviation", priors)
    _section("Columns", columns)
    _show_task(learner)
    if learner.rates:
        printing.paragraphs(["It can take +asymmetry or +confirmation."])


def _show_equations(learner: "Learner") -> None:
    from hbelief.report.equations.describing import blocks_of, key_of
    from hbelief.report.writing import plain

    key = sorted(key_of(learner), key=lambda meaning: not meaning.code)
    secho("\nEquations", bold=True)
    print(indent(plain.document(blocks_of(learner, key), _WIDTH - 2), "  "), end="")
    if key:
        _section("Symbols", {plain.formula(own.symbol): ", ".join(filter(None, [own.code, own.text])) for own in key})


def _show_task(learner: "Learner") -> None:
    from hbelief.experiments.agents.simulated import example_agent
    from hbelief.learners.lookup import name_in_library
    from hbelief.learners.own_tasks import on_poor_recovery, own_task_of, recovery_of

    if (task := own_task_of(learner)) and (name := name_in_library(learner)):
        secho("\nIts own task", bold=True)
        print(f"  hbelief run --task {task} --agent {example_agent(learner)} --out choices.csv")
        correlations = {parameter: f"{r:.2f}" for parameter, r in recovery_of(name).items()}
        _section(f"Recovery of {name} there: correlation of MAP estimates with the truth", correlations)
        printing.paragraphs(filter(None, [on_poor_recovery(name)]))


def _range(parameter: "Parameter") -> str:
    low, high = parameter.bounds
    one_sided = f"above {low:g}" if math.isfinite(low) else f"below {high:g}"
    within = {"real": "any number", "positive": one_sided, "unit": f"{low:g} to {high:g}"}[parameter.kind]
    return within + ", per unit of reward" * parameter.per_outcome


def _columns(learner: "Learner") -> dict[str, str]:
    from hbelief.learners.step import step_of
    from hbelief.logs.times import time_name

    step = step_of(learner)
    columns = {"subject, choice, reward": "as in any log"}
    columns |= {stage.column: "a later choice of the trial" for stage in step.stages[1:]}
    columns |= {time_name(column): f"the response time of {column}" for column in step.timed_columns}
    for state in step.states.values():
        columns |= dict.fromkeys(state.declared.own_keys, "a label; each has states of its own")
    for source in step.columns:
        if source.kind == "first":
            columns["left"] = "the label of the option on the left, or listed first; or a column `side`"
        elif source.kind == "is_option":
            columns["subject, choice, reward"] += f", with an option called {source.label}"
        elif source.kind == "of_option":
            columns[f"{source.column}_<option>"] = "a number for each option"
        elif source.column:
            meanings = {"number": "a number", "equals": "a label", "named_in": "an option's label"}
            columns.setdefault(source.column, meanings[source.kind])
    return columns
