"""What the report shows of correlations with traits, of reliabilities, and of what a user added in PyMC."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from hbelief.inference.formulas.pairings import pairings_of
from hbelief.report import tables
from hbelief.report.charts.of_result import focal_for_correlations
from hbelief.report.html_tables import named, of_learner
from hbelief.report.tabular import Column
from hbelief.verdict.individual_differences import claimed_correlations, doubt_on_reliability
from hbelief.verdict.verdict import Verdict

if TYPE_CHECKING:
    from hbelief.results.result import Result

_CLAIMED = {1: "Above 0", -1: "Below 0", 0: "No", None: ""}


def differences_section(result: Result, verdict: Verdict) -> dict[str, Any] | None:
    if result.correlations.empty:
        return None
    pairings = pairings_of(result.design)
    signs = claimed_correlations(result, verdict.claims)
    found = {record.name: table for record in result.ranked_learners if (table := tables.correlations(result, record))}
    fitted = [record for record in result.ranked_learners if record.name in found]
    has_traits = any(pairing.trait is not None for pairing in pairings.values())
    has_occasions = any(pairing.trait is None for pairing in pairings.values())
    focal = focal_for_correlations(result)
    learners = []
    for record in sorted(fitted, key=lambda record: record.name not in focal):
        table = found[record.name]
        own = table.rows.assign(claimed=[_CLAIMED[signs.get((record.name, name))] for name in table.rows["quantity"]])
        table = replace(
            table, rows=own, columns=[*table.columns, *[Column("claimed", "Claimed?", kind="text")] * has_traits]
        )
        learners.append(
            {
                "name": record.name,
                "is_focal": record.name in focal,
                "table": of_learner(result, record, table, partial(named, with_unit=False)),
                "doubt": doubt_on_reliability(result, record, verdict.claims) * has_occasions,
            }
        )
    return {"learners": learners, "has_traits": has_traits, "has_occasions": has_occasions}


def extension_section(result: Result) -> dict[str, Any] | None:
    """A result that came from PyMC has one learner."""
    record = result.learners[0]
    if not record.extension:
        return None
    return {"record": record, "table": of_learner(result, record, tables.extension(result, record))}
