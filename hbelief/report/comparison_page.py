"""The side-by-side page."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from hbelief.logs.summary import summarise
from hbelief.report.answers import Row, side_by_side
from hbelief.report.charts import side_by_side as figures
from hbelief.report.charts.files import embed
from hbelief.report.rendering import write_page
from hbelief.verdict.opening import opening

if TYPE_CHECKING:
    from hbelief.results.comparison import Comparison
    from hbelief.results.records import LearnerRecord
    from hbelief.results.result import Result


def write_comparison(compared: Comparison, path: Path) -> None:
    results, estimates, groups = compared.results, compared.estimates, compared.by_log
    logs = {", ".join(names): results[names[0]].log for names in groups}
    ranked = {name: result for name, result in results.items() if len(result.learners) > 1}
    leading = {result.verdict.contrasts[0].learner for result in results.values() if result.verdict.contrasts}
    drawn = {
        "asymmetries": embed(figures.asymmetries(results)) if leading else None,
        "curves": embed(figures.curves(logs)),
        "rankings": embed(figures.rankings(ranked)) if ranked else None,
    }
    learners = [_about(records, estimates, leading) for records in _learners(results)]
    write_page(
        "side_by_side.html",
        path,
        results=results,
        read={name: summarise(result.log) for name, result in results.items()},
        answers={name: _answers(result) for name, result in results.items()},
        openings={name: opening(result, result.verdict) for name, result in results.items()},
        caveats={name: _caveat(result) for name, result in results.items()},
        has_map=any(result.map_fits for result in results.values()),
        has_posterior=any(result.posterior_fits for result in results.values()),
        n_logs=len({log.fingerprint for log in logs.values()}),
        n_scored=len(logs),
        unsampled=[name for names in groups if len(names) > 1 for name in names if not results[name].posterior_fits],
        figures=drawn,
        learners=sorted(
            learners, key=lambda section: (not section["figure"], -section["n_results"], not section["has_contrast"])
        ),
        contests=compared.contests,
    )


def _answers(result: Result) -> list[Row]:
    """Each question once: the first answer is under the learner that the verdict rests on."""
    first: dict[str, Row] = {}
    for row in side_by_side(result):
        first.setdefault(row.question.text, row)
    return list(first.values())


def _caveat(result: Result) -> str:
    """Headlines that read alike may rest on a search or on none."""
    verdict = result.verdict
    if not verdict.contrast:
        return ""
    claim = verdict.claims[verdict.contrast]
    # An interval that includes 0 speaks for itself.
    doubt = claim.doubt if claim.doubt and claim.finding.estimate.sign else ""
    found = (
        f"Over all accounts, the {verdict.contrast} is {claim.estimate}."
        if claim.average
        else "No rivals were searched for."
    )
    return f"{found} {doubt}"


def _learners(results: Mapping[str, Result]) -> list[dict[str, LearnerRecord]]:
    """For each learner, its record in each result. Users' learners can differ and yet share a name."""
    found: dict[tuple[str, ...], dict[str, LearnerRecord]] = {}
    for name, result in results.items():
        for learner in result.learners:
            if learner.parameters:
                found.setdefault((learner.name, "" if learner.built_in else learner.fingerprint), {})[name] = learner
    return list(found.values())


def _about(records: Mapping[str, LearnerRecord], estimates: pd.DataFrame, leading: set[str]) -> dict[str, Any]:
    record = next(iter(records.values()))
    own = estimates[(estimates["learner"] == record.name) & estimates["result"].isin(list(records))]
    # A figure for every set of add-ons, and for every learner that only one result has, would bury the rest.
    drawn = record.rates and (record.name in leading or (len(records) > 1 and not record.add_ons))
    quantities = {
        record.called(quantity): {
            name: rows.set_index("method").to_dict("index") for name, rows in same.groupby("result", sort=False)
        }
        for quantity, same in own.groupby("quantity", sort=False)
    }
    return {
        "record": record,
        "n_results": len(records),
        "converged": own["converged"].all(),
        "has_contrast": bool(record.contrasts),
        "figure": embed(figures.rates(record, own[own["quantity"].isin(record.rates)])) if drawn else None,
        "quantities": quantities,
    }
