"""What the templates regressions.html and predictions.html need, from plain tables."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from hbelief._util.errors import counted, in_prose
from hbelief._util.numerals import interval, number
from hbelief.checks.behaviour import predictive
from hbelief.checks.behaviour.regressions import Regressions
from hbelief.report import behaviour_wording as words
from hbelief.report.answers import Answer
from hbelief.report.html_tables import as_html
from hbelief.report.methods.behaviour import MISS, MISS_OF_TIMES, how_replayed
from hbelief.report.tables import regression_effects
from hbelief.report.tabular import Column
from hbelief.verdict.findings import Estimate

_FAULTS = {
    "learning": ("chooses too poorly", "chooses too well"),
    "staying": ("stays too seldom", "stays too often"),
    "preference": ("prefers too weakly", "prefers too strongly"),
}


def regressions_section(regressions: Regressions) -> dict[str, Any]:
    """The template's `regressions`."""
    cells, _, fits = regressions
    fitted = fits[fits["fitted"]]
    converged = fits.set_index("measure")["converged"]
    groups = list(cells["group"].unique())
    if table := regression_effects(regressions):
        readings = [_reading(row) if converged[row.measure] else "not reliable" for row in table.rows.itertuples()]
        columns = [*table.columns, Column("reading", "Reading", kind="text")]
        table = replace(table, rows=table.rows.assign(reading=readings), columns=columns)
    return {
        "summary": _win_stay(cells) if converged["staying"] and groups == [""] else "",
        "table": table and as_html(table),
        "notes": [f"{words.TITLES[fit.measure]}: {fit.note}" for fit in fits.itertuples() if fit.note],
        "fits": [(words.TITLES[fit.measure], fit) for fit in fitted.itertuples()],
    }


def _reading(row: Any) -> str:
    """Near a ceiling, a difference of differences can have one sign in probability and the other in log-odds."""
    sign = Estimate(row.mean, row.lower, row.upper, True).sign
    if sign != Estimate(row.log_odds_mean, row.log_odds_lower, row.log_odds_upper, True).sign:
        return "depends on the scale"
    return ["below 0", "includes 0", "above 0"][sign + 1]


def _win_stay(cells: pd.DataFrame) -> str:
    free = cells[(cells["measure"] == "staying") & (cells["agency"] == "free")]
    plain = free[free["forgone"] == "unseen"].set_index("outcome")
    if len(plain) < 2:
        return ""
    win, lose = plain.loc["good"], plain.loc["bad"]
    setting = "Where they chose freely and saw only their own outcome, subjects"
    return (
        f"{'Subjects' if (cells['measure'] == 'staying').sum() == 2 else setting} stay after a good outcome with "
        f"probability {win['mean']:.3f} (95% credible interval {interval(win['lower'], win['upper'])}), and shift "
        f"after a bad one with {1 - lose['mean']:.3f} ({interval(1 - lose['upper'], 1 - lose['lower'])})."
    )


def predictions_section(checks: Sequence[pd.DataFrame], of_times: pd.DataFrame | None = None) -> dict[str, Any]:
    """The template's `predictions`, from one table of `check_predictions` for each learner, best first."""
    checks = [check for check in checks if len(check)]
    if not checks:
        return {"learners": [], "fewest_choices": predictive.FEWEST_CHOICES}
    everyone = pd.concat(checks, ignore_index=True)
    best_known = everyone.groupby("measure", sort=False)["best_known"].first()
    timed = None if of_times is None or of_times.empty else _times(of_times, list(everyone["learner"].unique()))
    return {
        "times": timed,
        "summary": _who_misses(checks),
        "how": f"Each learner {how_replayed(everyone)}",
        "measures": {words.TITLES[name]: words.share_of(name, known) for name, known in best_known.items()},
        "learners": [
            (check["learner"].iloc[0], [_misses(check[check["measure"] == name]) for name in best_known.index])
            for check in checks
        ],
        "rule": MISS,
    }


def _times(everyone: pd.DataFrame, ranked: Sequence[str]) -> dict[str, Any]:
    checks = [everyone[everyone["learner"] == name] for name in ranked]
    n_levels, findings = int(everyone["difficulty"].fillna(1).max()), []
    for name, check in zip(ranked, checks, strict=True):
        if (missed := check[check["missed"]]).empty:
            findings.append(f"{name} misses none of {counted(len(check), 'quantile')}.")
            continue
        worst: Any = max(missed.itertuples(), key=lambda cell: abs(cell.predicted / cell.observed - 1))
        findings.append(
            f"{name} misses {len(missed)} of {counted(len(check), 'quantile')}. Most of all, it is too "
            f"{'slow' if worst.predicted > worst.observed else 'fast'} {words.which_times(worst, n_levels)}, with "
            f"{worst.predicted:.2f} s against {worst.observed:.2f} s."
        )
    return {"findings": findings, "rule": MISS_OF_TIMES}


def _who_misses(checks: Sequence[pd.DataFrame]) -> str:
    best, name = checks[0], checks[0]["learner"].iloc[0]
    passed = [check["learner"].iloc[0] for check in checks if not check["missed"].any()]
    if len(passed) == len(checks):
        return f"{name if len(checks) == 1 else 'Every learner'} passes all of these checks."
    leader = name if len(checks) == 1 else f"The best-ranked learner, {name},"
    if name in passed:
        missing = [check["learner"].iloc[0] for check in checks if check["missed"].any()]
        return f"{leader} passes all of these checks. At least one point is missed by {in_prose(missing)}."
    worst = _worst(best[best["missed"]])
    others = f" Nothing is missed by {in_prose(passed)}." if passed else " No learner is free of misses."
    others *= len(checks) > 1
    return (
        f"{leader} misses the subjects on {best['missed'].sum()} of {counted(len(best), 'point')}. Its worst miss is "
        f"that it {_fault(worst)} {words.where(worst)}: its share of such choices is {number(worst.predicted)}, and "
        f"the subjects' is {number(worst.observed)}.{others}"
    )


def _worst(missed: pd.DataFrame) -> Any:
    return max(missed.itertuples(), key=lambda cell: abs(cell.predicted - cell.observed))


def _fault(cell: Any) -> str:
    return _FAULTS[cell.measure][bool(cell.predicted > cell.observed)]


def _figures(cell: Any) -> str:
    return f"{number(cell.predicted)} against {number(cell.observed)}"


def _misses(cells: pd.DataFrame) -> list[Answer]:
    """The worst in each direction."""
    missed, found = cells[cells["missed"]], []
    for _, alike in missed.groupby(missed["predicted"] > missed["observed"]):
        worst = _worst(alike)
        rest = f" (worst of {len(alike)})" * (len(alike) > 1)
        found.append(Answer(_fault(worst).capitalize(), f"{words.where(worst)}: {_figures(worst)}{rest}"))
    return found
