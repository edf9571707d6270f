"""What the report shows of the rival explanations and of the formulas' effects."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from hbelief.report import tables
from hbelief.report.answers import agreement
from hbelief.report.charts.of_result import focal_for_effects
from hbelief.report.html_tables import HtmlTable, as_html, breakable, of_learner
from hbelief.report.tabular import Column, Table
from hbelief.verdict.verdict import Verdict

if TYPE_CHECKING:
    from hbelief.results.result import Result

_BEST_OF_A_KIND = 3
_REASONS = {
    "grouping": "the two-stage test treats subjects as independent, while the hierarchy knows that they come in groups",
    "bound": "many MAP estimates lie at a bound, where they say little and weigh on the test all the same",
    "weak identification": "one subject's choices fix this so loosely that the priors steer the MAP estimates",
    "shrinkage": "the hierarchy weighs each subject by how much their choices reveal, and least squares does not",
}


def accounts_section(result: Result, verdict: Verdict) -> dict[str, Any] | None:
    if not verdict.search:
        return None
    every = tables.accounts(result)
    assert every
    is_best = every.rows.groupby("has_asymmetry").cumcount() < _BEST_OF_A_KIND
    best = replace(every, title="The most probable accounts", caption="", rows=every.rows[is_best])
    focal = next((claim.finding.learner for claim in verdict.claims.values()), result.learners[0].name)
    record = next(record for record in result.learners if record.name == focal)
    return {
        "claims": of_learner(result, record, tables.claims(result)),
        "best": _of_accounts(best, is_long=False),
        "every": _of_accounts(every, is_long=True),
    }


def _of_accounts(table: Table, is_long: bool) -> HtmlTable:
    """The mechanisms have a column, so an account's plain name would only repeat them."""
    first, *rest = table.columns
    return as_html(replace(table, columns=[replace(first, kind="quantity"), *rest]), breakable, is_long)


def effects_section(result: Result) -> dict[str, Any] | None:
    if result.effects.empty:
        return None
    focal = focal_for_effects(result)
    learners = []
    for record in sorted(result.ranked_learners, key=lambda record: record.name not in focal):
        natural, on_link = (_with_agreement(tables.effects(result, record, link)) for link in (False, True))
        levels = tables.levels(result, record) if record.name in focal and result.posterior_fits else ()
        if natural or on_link:
            learners.append(
                {
                    "name": record.name,
                    "is_focal": record.name in focal,
                    "converged": not any(table.rows["mark"].any() for table in (natural, on_link) if table),
                    "natural": of_learner(result, record, natural),
                    "link": of_learner(result, record, on_link),
                    "levels": [of_learner(result, record, table) for table in levels],
                }
            )
    design = result.design
    return {
        "learners": learners,
        "reasons": {name: why for name, why in _REASONS.items() if (result.effects["reason"] == name).any()},
        "levels": {
            ":".join(name): len(factor.categories) for name, factor in design.factors.items() if name != ("subject",)
        },
    }


def _with_agreement(table: Table | None) -> Table | None:
    if not table or table.rows["agree"].isna().all():
        return table
    found = [
        "" if pd.isna(row.agree) else agreement(row.agree, row.mean, row.map_mean) for row in table.rows.itertuples()
    ]
    rows = table.rows.assign(agreement=found)
    rows["why"] = rows["reason"].where(rows["agreement"].isin(["No", "Partly"])).fillna("")
    return replace(table, rows=rows, columns=[*table.columns, Column("agreement", "Agree?", kind="text", mark="why")])
