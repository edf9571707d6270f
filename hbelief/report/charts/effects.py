"""Groups, slopes and correlations."""

from __future__ import annotations

import re
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hbelief._util.errors import in_prose
from hbelief._util.numerals import estimate, number
from hbelief.inference.formulas.pairings import pairings_of
from hbelief.report.charts import marks
from hbelief.report.charts.chart import Chart
from hbelief.report.charts.estimates import HOLLOW
from hbelief.report.charts.style import MAP, POSTERIOR, colour, grey
from hbelief.report.names import Quantity, learner_name, quantity
from hbelief.verdict.individual_differences import pairing_in_words

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from hbelief.results.records import LearnerRecord
    from hbelief.results.result import Result

_METHODS = {"map_": ("Two-stage MAP", MAP, "s"), "": ("Joint posterior", POSTERIOR, "o")}


def _effect_panel(
    ax: Axes, *, margins: pd.DataFrame, subjects: pd.DataFrame | None, named: Quantity, is_contrast: bool
) -> None:
    column, by = margins["column"].iloc[0], margins["by"].iloc[0]
    levels, is_numeric = list(dict.fromkeys(margins["value"])), margins["position"].notna().all()
    if subjects is not None:
        x = subjects["value"]
        x = x if is_numeric else x.astype("str").map(levels.index) + marks.jitter(len(x), 0.15)
        marks.subjects(ax, x, subjects["mean"], grey(0.6))
    lines = margins.groupby("by_value", sort=False)
    for place, (label, line) in enumerate(lines):
        if is_numeric:
            ax.plot(line["position"].to_numpy(), line["mean"].to_numpy(), color=colour(place))
            marks.band(ax, line["position"], line["lower"], line["upper"], colour(place))
        else:
            places = line["value"].map(levels.index) + marks.dodge(place, len(lines), 0.14)
            marks.intervals(ax, places, line, colour(place), "y", "D", 1.4)
        if by:
            marks.entry(ax, f"{by} = {label}", color=colour(place), marker="" if is_numeric else "D")
    if not is_numeric:
        marks.name_columns(ax, levels)
    if is_contrast:
        marks.reference(ax, "y")
    ax.set(title=named.title, xlabel=column, ylabel=named.short_label)


def by_predictor(result: Result, learner: LearnerRecord, column: str, codes: list[str] | None = None) -> Chart:
    """Subjects are drawn where the predictor does not vary within them."""
    fit = result.posterior_fits[learner.name]
    codes = codes or [*(contrast.name for contrast in learner.contrasts), *learner.parameters]
    margins = fit.margins[(fit.margins["column"] == column) & fit.margins["quantity"].isin(codes)]
    named = [quantity(code, learner, result.log.scale) for code in codes]
    conditions = result.design.conditions
    values = conditions.table[column].groupby(conditions.subject)
    subjects, on_subjects = {}, ""
    if (values.nunique() == 1).all():
        estimates = result.posterior_estimates(learner)
        shown = marks.some_of(estimates.reset_index())
        own_values = values.first().to_numpy()[shown.index]
        subjects = {
            code: pd.DataFrame({"subject": shown["subject"], "value": own_values, "mean": shown[code]})
            for code in codes
        }
        some = f"{len(shown)} of the {len(estimates):,} subjects, taken at random" * (len(shown) < len(estimates))
        on_subjects = (
            f" Grey dots are the posterior means of {some or 'the subjects'}. The fit has drawn them toward the "
            "population’s, so testing them again would be circular."
        )
    first = margins[margins["quantity"] == codes[0]]
    is_numeric, has_others = first["position"].notna().all(), fit.margins["column"].nunique() > 1
    course = [
        f"{estimate(row.mean)} at {f'{row.position:.3g}' if is_numeric else row.value}"
        + f" with {row.by} {row.by_value}" * bool(row.by)
        for row in (first.iloc[[0, -1]] if is_numeric else first.head(12)).itertuples()
    ]
    is_reliable = all(fit.is_reliable(code) for code in codes)
    of_subjects = [rows.assign(quantity=code, column=column) for code, rows in subjects.items()]
    return Chart(
        id=f"effects-{learner.name}-{re.sub(r'[^a-z0-9]+', '-', column.lower())[:40].strip('-') or 'predictor'}",
        title=f"Parameters by {column}",
        caption=f"{'Lines' if is_numeric else 'Diamonds'} are population means under the {learner_name(learner)} "
        f"learner, and {'bands' if is_numeric else 'bars'} their 95% credible intervals"
        f"{', with the other predictors as observed' * has_others}.{on_subjects}"
        + " The chains did not converge on all of these." * (not is_reliable),
        alt=f"A panel for each quantity against {column}. The {named[0].name} is {in_prose(course)}.",
        data=pd.concat([margins, *of_subjects], ignore_index=True),
        panels=[
            partial(
                _effect_panel, margins=margins[margins["quantity"] == own.code], subjects=subjects.get(own.code),
                named=own, is_contrast=own.code not in learner.parameters,
            )
            for own in named
        ],
        across=3 if is_numeric or first["value"].nunique() <= 4 else 2,
        height=1.45,
        section="effects",
        learner=learner.name,
        about=column,
    )  # fmt: skip


def _correlations_panel(ax: Axes, *, rows: pd.DataFrame, names: list[str], title: str, prefixes: list[str]) -> None:
    for place, prefix in enumerate(prefixes):
        name, own, marker = _METHODS[prefix]
        found = pd.DataFrame({part: rows[prefix + part] for part in ("mean", "lower", "upper")})
        found["trusted"] = rows["converged"].ne(False) | bool(prefix)
        places = np.arange(len(rows)) + marks.dodge(place, len(prefixes), 0.28)
        marks.intervals(ax, places, found, colour(own), marker=marker)
        marks.entry(ax, name, color=colour(own), marker=marker)
    marks.reference(ax, "x")
    marks.name_rows(ax, names, striped=True)
    ax.set(xlim=(-1.04, 1.04), xticks=[-1, -0.5, 0, 0.5, 1], title=title, xlabel="Correlation (−1 to 1)")


def correlations(result: Result, learner: LearnerRecord) -> Chart:
    """A panel for each trait, or pair of occasions."""
    table = result.correlations[result.correlations["learner"] == learner.name]
    parts, pairings = table["quantity"].str.split(":", n=1, expand=True), pairings_of(result.design)
    prefixes = [prefix for prefix in _METHODS if table[f"{prefix}mean"].notna().any()]
    kinds = {"map_": "confidence intervals for the two-stage figures", "": "credible intervals for the joint ones"}
    panels, strongest = [], []
    for label, rows in table.groupby(parts[1], sort=False):
        named, meaning = [quantity(code, learner) for code in parts[0][rows.index]], pairing_in_words(pairings[label])
        names, title = [own.heading for own in named], meaning[0].upper() + meaning[1:]
        panels.append(partial(_correlations_panel, rows=rows, names=names, title=title, prefixes=prefixes))
        if prefixes and np.isfinite(means := rows[f"{prefixes[-1]}mean"].to_numpy(dtype=float)).any():
            most = np.nanargmax(abs(means))
            strongest.append(f" {title}: strongest for {named[most].name}, at {number(means[most])}.")
    return Chart(
        id=f"correlations-{learner.name}",
        title=f"Correlations under the {learner_name(learner)} learner",
        caption=(f"Bars are 95% {', and '.join(kinds[prefix] for prefix in prefixes)}." if prefixes else "")
        + HOLLOW * bool(table["converged"].eq(False).any()),
        alt="Correlations of each parameter, with their intervals." + "".join(strongest),
        data=table,
        panels=panels,
        across=1 if len(panels) == 1 else 2,
        height=0.32 * parts[1].value_counts().max(),
        section="differences",
        learner=learner.name,
    )
