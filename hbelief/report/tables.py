"""The tables of a result. The report and the export both take them from here."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hbelief._util.numerals import number, probability
from hbelief.checks.behaviour.of_fit import regressions_in
from hbelief.checks.behaviour.regressions import Regressions
from hbelief.inference.formulas.pairings import pairings_of
from hbelief.inference.loo.subjects import MAX_INTEGRATION_ERROR
from hbelief.inference.sampler.convergence import MAX_DIVERGENT_SHARE, MAX_HIDDEN_R_HAT, MAX_R_HAT, MIN_ESS
from hbelief.report.behaviour_wording import EFFECTS
from hbelief.report.tabular import Column, Table
from hbelief.verdict.individual_differences import pairing_in_words
from hbelief.verdict.notes import effect_in_words

if TYPE_CHECKING:
    from hbelief.results.records import LearnerRecord
    from hbelief.results.result import Result

_WHOLE, _TENTHS, _THOUSANDTHS = (partial(number, digits=digits) for digits in (0, 1, 3))
_LEARNER = Column("learner", "Learner", kind="learner")
_QUANTITY = Column("quantity", "Quantity", kind="quantity")
_TARGET = Column("target", "Quantity", kind="quantity")
_BY_MAP, _BY_POSTERIOR = "Per-subject MAP", "Hierarchical posterior"
_MAP_MEAN = Column("map_mean", "Mean", group=_BY_MAP, interval="confidence", ends=("map_lower", "map_upper"))
_MAP_P = Column("map_p", "p", probability, group=_BY_MAP)
_MEAN = Column("mean", "Mean", group=_BY_POSTERIOR, interval="credible", mark="mark")
_POSITIVE = Column("p_positive", "P(> 0)", probability, group=_BY_POSTERIOR)
_PRIOR = Column("prior", "Prior", number, group=_BY_POSTERIOR, mark="diagnosis")
_MEANINGS = {
    _POSITIVE.key: " P(> 0) is the posterior probability that the quantity is above 0.",
    _PRIOR.key: " “Prior” is how far the posterior moves when the priors are made a little stronger or weaker.",
}


def tables_of(result: Result) -> list[Table]:
    """All of them. Each function below gives one, or None where the result has nothing to put in it."""
    tables = [claims(result), accounts(result), comparison(result)]
    for learner in result.ranked_learners:
        tables += [estimates(result, learner), effects(result, learner), effects(result, learner, on_link=True)]
        tables += [*levels(result, learner), correlations(result, learner), between_parameters(result, learner)]
        tables += [extension(result, learner), subjects(result, learner)]
    tables += [regressions(result), trial_level_comparison(result), diagnostics(result)]
    return [table for table in tables if table]


def _table(
    name: str, title: str, caption: str, rows: pd.DataFrame, columns: list[Column], learner: str | None = None,
    sections: str | None = None,
) -> Table | None:  # fmt: skip
    """Without the columns that are empty, as those of a method that was not run are."""
    filled = [column for column in columns if column.key in rows and rows[column.key].notna().any()]
    caption += "".join(_MEANINGS.get(column.key, "") for column in filled)
    table = Table(f"{name}-{learner}" if learner else name, title, caption.strip(), rows, filled, learner, sections)
    return table if len(filled) > 1 else None


def _of_learner(result: Result, rows: pd.DataFrame, learner: LearnerRecord) -> pd.DataFrame:
    """Its rows, with their sensitivity to the priors, and a mark on those that did not converge."""
    own = rows[rows["learner"] == learner.name].astype({"learner": "str", "quantity": "str"})
    own = own.merge(result.sensitivity, on=["learner", "quantity"], how="left")
    fit = result.posterior_fits.get(learner.name)
    marks = ["" if not fit or fit.is_reliable(quantity) else "not converged" for quantity in own["quantity"]]
    return own.assign(mark=marks).fillna({"diagnosis": ""})


def _split(rows: pd.DataFrame) -> pd.DataFrame:
    """An effect is named for its target and its term."""
    parts = [quantity.partition(":") for quantity in rows["quantity"]]
    return rows.assign(target=[part[0] for part in parts], label=[part[2] for part in parts])


def claims(result: Result) -> Table | None:
    """The figures that the verdict quotes, where they are averages over the search's accounts."""
    quoted = [
        (quantity, *claim.estimate[:3], "" if claim.estimate.trusted else "not converged", average.chance_of_none)
        for quantity, claim in result.verdict.claims.items()
        if (average := claim.average)
    ]
    rows = _split(pd.DataFrame(quoted, columns=["quantity", "mean", "lower", "upper", "mark", "chance_of_none"]))
    rows["effect"] = [effect_in_words(result.design, label) if label else None for label in rows["label"]]
    columns = [_TARGET, Column("effect", "Effect of", kind="text"), replace(_MEAN, group="")]
    columns.append(Column("chance_of_none", "P(absent)", probability))
    caption = (
        "Each account counts by its posterior probability. P(absent) is the probability of the accounts in which the "
        "quantity is 0. Where that is not small, the interval is extended to 0."
    )
    return _table("claims", "Estimates averaged over rival explanations", caption, rows, columns)


def accounts(result: Result) -> Table | None:
    rows = result.accounts
    rows = rows.assign(mark=np.where(rows["has_asymmetry"], "", "equal rates"))
    columns = [
        replace(_LEARNER, heading="Account"),
        Column("explanations", "Mechanisms", kind="text"),
        Column("support", "Probability", probability),
        Column("log_evidence", "Log evidence", _TENTHS),
        replace(_MEAN, heading="Asymmetry", group=""),
    ]
    caption = (
        "An account is a learner with any set of mechanisms, and its probability is among those that were tried. The "
        "fit of an account that fell far behind was cut short, so its figures are rough."
    )
    return _table("accounts", "The accounts that the search tried", caption, rows, columns)


def _differences(result: Result, rows: pd.DataFrame) -> pd.DataFrame:
    """The leader's difference from itself has no standard error, and nor has one subject's."""
    has_none = (np.arange(len(rows)) == 0) | (len(result.log.subjects) == 1)
    return rows.assign(dse=rows["dse"].mask(has_none))


def _by_elpd(group: str) -> list[Column]:
    headings = {"elpd": "elpd", "elpd_diff": "Difference", "dse": "SE"}
    return [Column(key, heading, _TENTHS, group=group) for key, heading in headings.items()]


def comparison(result: Result) -> Table | None:
    if len(result.learners) < 2:
        return None
    rows = _differences(result, result.comparison)
    rows["mark"] = np.where(rows["converged"].eq(False), "not converged", "")
    columns = [
        replace(_LEARNER, mark="mark"),
        Column("mean_pp", "Mean PP", number, group="BIC"),
        Column("n_best", "Best for", _WHOLE, group="BIC"),
        Column("pxp", "PXP", number, group="BIC"),
        *_by_elpd("New-subject LOO"),
    ]
    by_bic = (
        "PP is a learner's posterior probability for one subject, and “best for” counts the subjects, of "
        f"{len(result.log.subjects):,}, whom it fits best. PXP, the protected exceedance probability, is the "
        "probability that it is the most frequent learner in the population. "
    )
    by_loo = (
        "The elpd is the expected log predictive density of all the choices of subjects who were left out, one at a "
        "time. Higher is better. The difference is from the best learner, and SE is its standard error."
    )
    caption = by_bic * bool(result.map_fits) + by_loo * bool(result.posterior_fits)
    return _table("comparison", "Comparison of the learners", caption, rows, columns)


def trial_level_comparison(result: Result) -> Table | None:
    if len(result.learners) < 2:
        return None
    columns = [_LEARNER, *_by_elpd(""), Column("n_high_pareto_k", "Choices with a high Pareto k", _WHOLE)]
    caption = (
        "Each choice is predicted from the same subject's other choices, later ones included. This says nothing about "
        "new subjects. SE is the standard error of the difference, over subjects."
    )
    rows = _differences(result, result.trial_level_comparison)
    return _table("trial-level-comparison", "Trial-level leave-one-out cross-validation", caption, rows, columns)


def estimates(result: Result, learner: LearnerRecord) -> Table | None:
    by_map = result.map_summary.set_index(["learner", "quantity"]).add_prefix("map_").reset_index()
    rows = pd.DataFrame({"learner": learner.name, "quantity": learner.quantities}, dtype="str")
    for summary in (by_map, result.summary):
        rows = rows.merge(summary, on=["learner", "quantity"], how="left")
    rows = _of_learner(result, rows, learner)
    rows["p_positive"] = rows["p_positive"].mask(rows["quantity"].isin(learner.parameters))
    tests = [Column("map_t", "t", number, group=_BY_MAP), Column("map_df", "df", _WHOLE, group=_BY_MAP), _MAP_P]
    caption = "Means are over subjects for MAP, and of the population for the posterior."
    caption += " The t-tests are paired." * bool(rows["map_t"].notna().any())
    columns = [_QUANTITY, _MAP_MEAN, *tests, _MEAN, _POSITIVE, _PRIOR]
    return _table("estimates", f"Estimates under {learner.name}", caption, rows, columns, learner.name)


def effects(result: Result, learner: LearnerRecord, on_link: bool = False) -> Table | None:
    rows = _split(_of_learner(result, result.effects, learner))
    rows = rows[[target.endswith(("_link", "_logit")) == on_link for target in rows["target"]]]
    if rows.empty:
        return None
    rows["meaning"] = [f"Effect of {effect_in_words(result.design, label)}" for label in rows["label"]]
    columns = [
        _TARGET,
        *(replace(own, group="Two-stage MAP") for own in (replace(_MAP_MEAN, heading="Effect"), _MAP_P)),
    ]
    columns += [replace(own, group="Joint posterior") for own in (replace(_MEAN, heading="Effect"), _POSITIVE, _PRIOR)]
    caption = "Each effect is a difference between population means, averaged over the other predictors. " * (
        not on_link
    )
    caption += "No interval is adjusted for the number of effects."
    title = f"Group-level effects under {learner.name}" + ", on the link scale" * on_link
    return _table("effects" + "-link" * on_link, title, caption, rows, columns, learner.name, "meaning")


def levels(result: Result, learner: LearnerRecord) -> Iterator[Table | None]:
    """One for each predictor that has labels."""
    fit = result.posterior_fits.get(learner.name)
    by_column = fit.margins.groupby("column", sort=False) if fit and len(fit.margins) else ()
    for place, (name, rows) in enumerate(by_column, start=1):
        if rows["position"].isna().all():
            labels = [f"{name} {row.value}" + f", {row.by} {row.by_value}" * bool(row.by) for row in rows.itertuples()]
            ordered = rows.assign(level=labels, order=pd.factorize(pd.Series(labels))[0]).sort_values(
                "order", kind="stable"
            )
            yield _table(
                f"means-by-{name if re.fullmatch('[a-z0-9_]{1,40}', name) else place}",
                f"Population means for each {name} under {learner.name}",
                "The other predictors are as observed.",
                ordered, [_QUANTITY, replace(_MEAN, group="", mark=None)], learner.name, "level",
            )  # fmt: skip


def correlations(result: Result, learner: LearnerRecord) -> Table | None:
    """With traits, and between occasions."""
    rows, pairings = _split(_of_learner(result, result.correlations, learner)), pairings_of(result.design)
    meanings = [pairing_in_words(pairings[label]) for label in rows["label"]]
    rows["meaning"] = [meaning[0].upper() + meaning[1:] for meaning in meanings]
    columns = [_TARGET, replace(_MAP_MEAN, heading="r", group="Two-stage MAP")]
    columns += [replace(own, group="Joint posterior") for own in (replace(_MEAN, heading="r"), _POSITIVE, _PRIOR)]
    caption = "The two-stage figure is the correlation of subjects' MAP estimates. " * bool(result.map_fits)
    caption += "The joint figure is the correlation of their true parameters." * bool(result.posterior_fits)
    title = f"Individual differences under {learner.name}"
    return _table("correlations", title, caption, rows, columns, learner.name, "meaning")


def between_parameters(result: Result, learner: LearnerRecord) -> Table | None:
    rows = _of_learner(result, result.summary[result.summary["quantity"].str.startswith("correlation[")], learner)
    title, caption = f"Correlations of parameters under {learner.name}", "They are between subjects, on the link scale."
    columns = [_QUANTITY, replace(_MEAN, heading="r", group="")]
    return _table("parameter-correlations", title, caption, rows, columns, learner.name)


def extension(result: Result, learner: LearnerRecord) -> Table | None:
    rows = _of_learner(result, result.summary[result.summary["quantity"].isin(learner.added_quantities)], learner)
    columns = [
        replace(_QUANTITY, kind="text"),
        replace(_MEAN, group=""),
        *(replace(own, group="") for own in (_POSITIVE, _PRIOR)),
    ]
    return _table("added-in-pymc", f"Variables added to {learner.name} in PyMC", "", rows, columns, learner.name)


def subjects(result: Result, learner: LearnerRecord) -> Table | None:
    """A row for each subject and condition."""
    found = result.subject_estimates
    own = found[found["learner"] == learner.name]
    if own.empty:
        return None
    keys = list(own.columns[1 : own.columns.get_loc("quantity")])
    by_quantity = {name: part.reset_index(drop=True) for name, part in own.groupby("quantity", sort=False)}
    rows, columns = next(iter(by_quantity.values()))[keys], [Column(key, key, kind="text") for key in keys]
    if fit := result.posterior_fits.get(learner.name):
        rows["subject:mark"] = np.where(rows["subject"].isin(fit.unmixed_subjects.index), "chains disagree", "")
        columns[0] = replace(columns[0], mark="subject:mark")
    for method in ["map"] * bool(result.map_fits) + ["posterior"] * bool(fit):
        key, heading = ("map", "MAP") if method == "map" else ("mean", "Posterior mean")
        unused = result.unused(learner, method).set_axis(list(result.log.subjects)).loc[rows["subject"]]
        for name, part in by_quantity.items():
            mark, ends = f"{name}:{key}:mark", (f"{name}:lower", f"{name}:upper")
            rows = rows.assign(**{f"{name}:{own}": part[own] for own in (key, "lower", "upper")})
            rows[mark] = np.where(unused[name], "prior only", "")
            column = Column(f"{name}:{key}", name, group=heading, ends=ends, mark=mark, headed_by_quantity=True)
            columns.append(column if method == "map" else replace(column, interval="credible"))
    caption = "“Prior only” means that the subject's trials never use the parameter. " * any(
        rows[column.mark].eq("prior only").any() for column in columns if column.mark
    )
    caption += cautions.circular if (cautions := result.cautions(learner)) else ""
    return _table("subjects", f"Each subject under {learner.name}", caption, rows, columns, learner.name)


def regressions(result: Result) -> Table | None:
    return regression_effects(found) if (found := regressions_in(result.behaviour)) else None


def regression_effects(found: Regressions) -> Table | None:
    if found.effects.empty:
        return None
    rows, converged = found.effects, found.fits.set_index("measure")["converged"]
    asked = rows["measure"].where(rows["effect"] == "level", rows["effect"])
    rows = rows.assign(
        question=[EFFECTS[name].text for name in asked],
        meaning=[EFFECTS[name].detail for name in asked],
        among=[f"{row.group} − {row.versus}" if row.versus else row.group or None for row in rows.itertuples()],
        mark=["" if converged[name] else "not converged" for name in rows["measure"]],
        order=[list(EFFECTS).index(name) for name in asked],
    ).sort_values("order", kind="stable")
    columns = [
        Column("question", "Effect", kind="text"),
        Column("among", found.fits["predictor"].iloc[0], kind="text"),
        replace(_MEAN, heading="In probability", group=""),
        Column("log_odds_mean", "In log-odds", interval="credible", ends=("log_odds_lower", "log_odds_upper")),
    ]
    meanings = dict(zip(rows["question"], rows["meaning"], strict=True))
    caption = " ".join(f"{question}: {meaning}." for question, meaning in meanings.items())
    return _table("regressions", "Model-free regressions", caption, rows, columns)


def diagnostics(result: Result) -> Table | None:
    fits = {own.name: fit for own in result.ranked_learners if (fit := result.posterior_fits.get(own.name))}
    rows = pd.DataFrame(
        {
            "learner": name,
            **vars(fit.convergence),
            **fit.loo[["pareto_k", "integration_error"]].max(),
            "refitted": fit.loo["refitted"].sum() or np.nan,
            **{f"{check}:mark": "fails" for check in fit.failures},
            "passes": "No" if fit.failures else "Yes",
        }
        for name, fit in fits.items()
        if fit.convergence.draws
    )
    if rows.empty:
        return None
    columns = [
        _LEARNER,
        Column("r_hat", "Reported", _THOUSANDTHS, group="R-hat"),
        Column("hidden_r_hat", "All", _THOUSANDTHS, group="R-hat"),
        Column("ess_bulk", "Bulk", _WHOLE, group="ESS"),
        Column("ess_tail", "Tail", _WHOLE, group="ESS"),
        Column("divergences", "Divergent", _WHOLE, group="Draws"),
        Column("draws", "All", _WHOLE, group="Draws"),
        Column("pareto_k", "Pareto k", number, group="LOO"),
        Column("refitted", "Refitted", _WHOLE, group="LOO"),
        Column("integration_error", "Error", number, group="LOO"),
        Column("passes", "Passes", kind="text"),
    ]
    marks = [name for name in rows if name.endswith(":mark")]
    rows = rows.fillna(dict.fromkeys(marks, ""))
    columns = [replace(own, mark=f"{own.key}:mark") if f"{own.key}:mark" in marks else own for own in columns]
    limit = min(fits[name].pareto_k_limit for name in rows["learner"])
    caption = (
        f"Each figure is the worst of its kind. To pass, R-hat must be at most {MAX_R_HAT} for the reported quantities "
        f"and {MAX_HIDDEN_R_HAT} for all of the population's variables, the effective sample size (ESS) at least "
        f"{MIN_ESS}, and at most {100 * MAX_DIVERGENT_SHARE:g}% of the draws divergent. A subject with a Pareto k "
        f"above {limit:.2f} must have been refitted, and the error of integrating out a subject's parameters must be "
        f"at most {MAX_INTEGRATION_ERROR}."
    )
    return _table("diagnostics", "Diagnostics of sampling and cross-validation", caption, rows, columns)
