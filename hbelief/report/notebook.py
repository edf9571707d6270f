"""How a result, a log and a learner show in a notebook. They take its fonts and colours, so any theme suits."""

from __future__ import annotations

from typing import TYPE_CHECKING

from markupsafe import Markup

from hbelief._util.errors import InputError
from hbelief.logs.summary import summarise
from hbelief.report.rendering import render

if TYPE_CHECKING:
    from hbelief.learners.contract import Learner
    from hbelief.logs.log import ChoiceLog
    from hbelief.results.result import Result

_FIRST_ROWS = 5


def of_result(result: Result) -> str:
    from hbelief.report import tables
    from hbelief.report.charts.of_result import leading_in
    from hbelief.report.html_tables import as_html, defined, of_learner
    from hbelief.verdict.diagnostics import on_convergence
    from hbelief.verdict.opening import opening

    leader = next(record for record in result.learners if record.name == leading_in(result)[0])
    (headline, paragraphs), comparison = opening(result, result.verdict), tables.comparison(result)
    shown = [
        of_learner(result, leader, tables.estimates(result, leader), defined),
        of_learner(result, leader, tables.effects(result, leader)),
        comparison and as_html(comparison),
    ]
    return render(
        "notebook_result.html", headline=headline, paragraphs=paragraphs, notes=result.notes,
        convergence=on_convergence(result.posterior_fits), tables=[table for table in shown if table],
    )  # fmt: skip


def of_log(log: ChoiceLog) -> str:
    first = Markup(log.table.head(_FIRST_ROWS).to_html(index=False, border=0, na_rep=""))
    return render("notebook_log.html", facts=summarise(log), notes=log.reading.notes, first_rows=first)


def of_learner(learner: Learner) -> str:
    from hbelief.report.equations.describing import blocks_of, key_of
    from hbelief.report.names import quantity
    from hbelief.report.writing import markup

    try:
        # The table explains the parameters.
        explained = [meaning for meaning in key_of(learner) if meaning.code]
        equations = Markup(markup.document(blocks_of(learner, explained)))
    except InputError as error:
        # One that is still being written should say what is wrong with it.
        equations = Markup("<p>{}</p>").format(error)
    named = [(quantity(parameter.name, learner), parameter) for parameter in learner.parameters]
    return render("notebook_learner.html", learner=learner, equations=equations, parameters=named)
