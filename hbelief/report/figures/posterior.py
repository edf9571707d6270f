"""ArviZ's forest, rank, comparison and Pareto-k plots."""

from __future__ import annotations

from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import arviz as az
import pandas as pd
from matplotlib.figure import Figure

from hbelief.inference.posterior import PosteriorFit
from hbelief.report.drawing import FAINT, MAP, POSTERIOR, WIDTH

if TYPE_CHECKING:
    from hbelief.results.records import LearnerRecord


def _drawn(plot: Any, data: Any, size: tuple[float, float], **options: Any) -> Figure:
    layout = {"figsize": size, "figsize_units": "inches", **options.pop("figure_kwargs", {})}
    return plot(data, backend="matplotlib", figure_kwargs=layout, **options).viz["figure"].item()


def forest(fit: PosteriorFit, learner: LearnerRecord) -> Figure:
    """Rates and their differences, which share a scale."""
    names = [*learner.rates, *(contrast.name for contrast in learner.contrasts)]
    figure = _drawn(
        az.plot_forest,
        fit.tree,
        (WIDTH, 0.8 + 0.38 * len(names)),
        var_names=names,
        combined=True,
        point_estimate="mean",
        ci_kind="eti",
        ci_probs=(0.5, 0.95),
        figure_kwargs={"width_ratios": [1, 4]},
    )
    figure.axes[0].set_axis_off()
    low, high = figure.axes[-1].get_ylim()
    figure.axes[-1].set_ylim(low - 0.5, high + 0.5)
    figure.axes[-1].axvline(0, color=FAINT, linewidth=0.8, zorder=0)
    figure.axes[-1].set_xlabel("Population mean")
    return figure


def ranks(fit: PosteriorFit, learner: LearnerRecord) -> Figure:
    names = [*learner.parameters, *(contrast.name for contrast in learner.contrasts)]
    columns = min(4, len(names))
    size = (WIDTH, 2.0 * -(-len(names) // columns))
    return _drawn(
        az.plot_rank,
        fit.tree,
        size,
        var_names=names,
        col_wrap=columns,
        method="envelope",
        # One chain's 95% band is about as wide as the 99% band for four, which takes seconds to simulate.
        envelope_prob=0.95,
        stats={"ecdf_pit": {"n_simulations": 300, "n_chains": 1}},
    )


def comparison(table: pd.DataFrame) -> Figure:
    size = (WIDTH, 0.9 + 0.35 * len(table))
    figure = _drawn(az.plot_compare, table.set_index("learner"), size, visuals={"title": False})
    figure.axes[0].set(xlabel="elpd for a new subject, relative to the best", ylim=(0.5, len(table) + 0.5))
    return figure


def pareto_k(fit: PosteriorFit) -> Figure:
    values, limit = fit.tree["loo"]["pareto_k"], fit.pareto_k_limit
    diagnosed = SimpleNamespace(pareto_k=values.assign_coords(subject=range(len(values))), good_k=limit)
    dots = {"color": POSTERIOR, "size": 14}
    figure = _drawn(az.plot_khat, diagnosed, (WIDTH, 2.0), visuals={"khat": dots})
    figure.axes[0].axhline(limit, color=MAP, linestyle="--", linewidth=1)
    figure.axes[0].set(xlabel="Subjects, in order", ylabel="Pareto k", xticks=[])
    return figure
