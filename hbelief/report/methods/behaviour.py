"""How the model-free regressions and the predictive checks were made."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from hbelief._util.errors import in_prose
from hbelief.checks.behaviour import binomial, predictive, times
from hbelief.checks.behaviour.of_fit import regressions_in
from hbelief.checks.behaviour.regressions import Regressions
from hbelief.report import behaviour_wording as words

if TYPE_CHECKING:
    from hbelief.results.result import Result

MISS = (
    f"more than {predictive.MISS_IN_SD} standard deviations of the replays, and at least {predictive.SMALLEST_MISS}, "
    "from their mean"
)
MISS_OF_TIMES = (
    f"more than {times.MISS_IN_SD} standard deviations of the replays, and at least {times.SMALLEST_MISS:.0%} of their "
    "own time, from the replays' median"
)
_QUANTILES = f"{in_prose(f'{share:.0%}' for share in times.QUANTILES)} quantiles"


def regressions(result: Result) -> str:
    return of_regressions(found) if (found := regressions_in(result.behaviour)) else ""


def of_regressions(found: Regressions) -> str:
    cells, _, fits = found
    if cells.empty:
        return ""
    factors = {"outcome": "its outcome", "forgone": "the forgone outcome", "agency": "whether it had been forced"}
    staying, predictor = cells[cells["measure"] == "staying"], fits["predictor"].iloc[0]
    by = [text for name, text in factors.items() if name == "outcome" or staying[name].nunique() > 1]
    best = words.share_of("learning", fits["best_known"].any())
    parts = {
        "staying": f"choosing the last option again, by {in_prose(by)}",
        "learning": f"choosing {best}, by stage of the block and context",
    }
    return (
        "Without reference to any learner, we regressed the log-odds of "
        f"{', and of '.join(parts[name] for name in cells['measure'].unique())}"
        f"{f', for each level of {predictor}' if predictor else ''}. An outcome counted as good if it was above the "
        "running mean of its block and context, which began at mid-range. These were hierarchical Bayesian logistic "
        f"regressions. Each cell's log-odds had a Normal(0, {binomial.CELL_SCALE:g}) prior, and subjects had "
        "independent normal intercepts and slopes, whose standard deviations had "
        f"HalfNormal({binomial.SPREAD_SCALE:g}) priors. We report their effects with 95% credible intervals."
    )


def how_replayed(checks: pd.DataFrame) -> str:
    """It follows "Each learner"."""
    first = checks.iloc[0]
    given = "parameters drawn from their posterior" if checks["n_draws"].max() > 1 else "their MAP estimates"
    how = f"took the subjects' place {first['n_replays']} times, with {given}. {first['description']}"
    for description, rows in checks[checks["description"] != first["description"]].groupby("description"):
        how += f" For {in_prose(rows['learner'].unique())} it is otherwise. {description}"
    return how


def _on_difficulty(checks: pd.DataFrame) -> str:
    worth = "expected outcome" if checks["best_known"].all() else "mean outcome so far"
    return f"A choice is the easier, the further the best option on offer leads the next in {worth}."


def predictions(result: Result) -> str:
    checks, of_times = (result.behaviour.get(name, pd.DataFrame()) for name in ("predictions", "time_predictions"))
    if checks.empty:
        return ""
    said = (
        f"To check its predictions, each learner {how_replayed(checks)} We counted a miss where the subjects' share of "
        f"choices lay {MISS}."
    )
    if of_times.empty:
        return said
    return (
        f"{said} We likewise compared the {_QUANTILES} of response times, by difficulty and over learning, and counted "
        f"a miss where the subjects lay {MISS_OF_TIMES}. {_on_difficulty(of_times)}"
    )
