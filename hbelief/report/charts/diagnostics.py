"""Whether one learner's chains agree, and whether its cross-validation can be trusted."""

from __future__ import annotations

from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hbelief._util.arrays import Floats
from hbelief._util.errors import counted, in_prose
from hbelief.report.charts import marks
from hbelief.report.charts.chart import Chart
from hbelief.report.charts.style import MAP, POSTERIOR, colour, ink, thickness
from hbelief.report.names import learner_name, quantity

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from hbelief.results.records import LearnerRecord
    from hbelief.results.result import Result

RANKS = np.linspace(0, 1, 26)
_FEWEST_KEPT = 100
"""Of a chain's draws. With fewer, the band would be wide enough to hide chains that disagree."""


@cache
def _reach(n_chains: int) -> float:
    """The standard deviations within which all chains, as Brownian bridges, stay throughout 95 times in 100."""
    walks = np.random.default_rng(0).normal(size=(2000, n_chains, len(RANKS) - 1)).cumsum(axis=-1)
    bridges = (walks - RANKS[1:] * walks[..., -1:])[..., :-1]
    apart = bridges - bridges.mean(axis=1, keepdims=True)
    return float(np.quantile(abs(apart / apart.std(axis=(0, 1))).max(axis=(1, 2)), 0.95))


def rank_differences(draws: Floats, ess: float) -> tuple[Floats, Floats]:
    """Each chain's ECDF of the pooled ranks minus that of all chains, at `RANKS`, and the half-width of its 95% band.

    The band assumes independent draws, so they are thinned to about their effective number.
    """
    wanted = np.ceil(draws.size / ess) if ess > 0 else 1
    kept = draws[:, :: int(np.clip(wanted, 1, max(1, draws.shape[1] // _FEWEST_KEPT)))]
    n_chains, n_draws = kept.shape
    ecdf = (kept[..., None] <= np.quantile(kept, RANKS[1:])).mean(axis=1)
    differences = np.pad(ecdf - ecdf.mean(axis=0), ((0, 0), (1, 0)))
    if n_chains == 1:
        return differences, np.zeros(len(RANKS))
    return differences, _reach(n_chains) * np.sqrt(RANKS * (1 - RANKS) * (1 - 1 / n_chains) / n_draws)


def _ranks_panel(ax: Axes, *, rows: list[tuple[Floats, Floats]], names: list[str]) -> None:
    lines = []
    for place, (differences, reach) in enumerate(rows):
        stretch = 0.46 / max(abs(differences).max(), reach.max(), 1e-9)
        marks.band(ax, RANKS, place - stretch * reach, place + stretch * reach, ink(), 0.12)
        lines.append(np.pad(place - stretch * differences, ((0, 0), (0, 1)), constant_values=np.nan))
    for chain, line in enumerate(np.concatenate(lines, axis=1)):
        ax.plot(np.tile([*RANKS, np.nan], len(rows)), line, color=colour(chain), linewidth=thickness(0.7))
    marks.name_rows(ax, names)
    ax.set(
        title="Rank plots", xlabel="Rank among all chains’ draws (0 to 1)", ylabel="Difference of ECDFs", xlim=(0, 1)
    )


def _pareto_panel(ax: Axes, *, values: Floats, limit: float) -> None:
    order = np.arange(1, len(values) + 1)
    if len(values) > marks.MOST_IN_A_CLOUD:
        corners = np.unique(np.append(np.linspace(0, len(values) - 1, 100).astype(int), order[-30:] - 1))
        ax.plot(order[corners], values[corners], color=colour(POSTERIOR))
    else:
        marks.points(ax, order, values, colour(POSTERIOR), times=0.7)
    marks.reference(ax, "y", limit, color=colour(MAP), linestyle="--", linewidth=thickness(0.8))
    marks.whole_numbers(ax)
    ax.set(title="Cross-validation", xlabel="Subjects, sorted by their k", ylabel="Pareto k")


def diagnostics(result: Result, learner: LearnerRecord) -> Chart:
    fit = result.posterior_fits[learner.name]
    named = [quantity(code, learner) for code in learner.of_subjects]
    summaries = [fit.summarise(own.code) for own in named]
    rows = [
        rank_differences(fit.draws_of(own.code), min(summary["ess_bulk"], summary["ess_tail"]))
        for own, summary in zip(named, summaries, strict=True)
    ]
    pareto, limit = fit.loo["pareto_k"].sort_values(), fit.pareto_k_limit
    outside = [own.name for own, (lines, reach) in zip(named, rows, strict=True) if (abs(lines) > reach + 1e-9).any()]
    of_chains = [
        pd.DataFrame({"quantity": own.code, "chain": chain, "rank": RANKS, "ecdf_difference": line, "band": reach})
        for own, (lines, reach) in zip(named, rows, strict=True)
        for chain, line in enumerate(lines)
    ]
    n_high = int((pareto > limit).sum())
    return Chart(
        id=f"diagnostics-{learner.name}",
        title=f"Diagnostics of the {learner_name(learner)} learner",
        caption="In the rank plots, each line is one chain’s cumulative distribution (ECDF) of ranks minus that of all "
        "chains, after thinning, and each row has its own scale. Chains that sample the same distribution all stay "
        "within the grey band 95 times in 100. Pareto k says how well each subject can be left out without sampling "
        "again. Above the dashed line that is unreliable.",
        alt=(
            f"A chain leaves the band for {in_prose(outside)}. " if outside else "All chains stay within their bands. "
        )
        + f"Pareto k is at most {pareto.max():.2f}, and above {limit:.2f} for {counted(n_high, 'subject')}.",
        data=pd.concat([*of_chains, pareto.reset_index()], ignore_index=True),
        panels=[
            *[partial(_ranks_panel, rows=rows, names=[own.symbol for own in named])] * bool(rows),
            partial(_pareto_panel, values=pareto.to_numpy(), limit=limit),
        ],
        height=max(1.3, 0.42 * len(rows)),
        section="diagnostics",
        learner=learner.name,
    )
