"""What `fit` returns and `load` opens: several learners' fits to one log, their tables and the verdict."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from hbelief.inference.comparison import compare_by_bic, compare_by_elpd, posterior_probabilities
from hbelief.inference.effects import correlations_table, effects_table
from hbelief.inference.formulas.design import Design
from hbelief.inference.intervals import mean_and_test
from hbelief.inference.map.fit import N_PARAMETERS, UNUSED, MapFit, unused_in
from hbelief.inference.posterior import PosteriorFit
from hbelief.inference.subject_estimates import posterior_by_condition
from hbelief.inference.unused import with_contrasts
from hbelief.logs.log import ChoiceLog
from hbelief.results.records import LearnerRecord, Settings
from hbelief.results.store.saving import open_folder
from hbelief.verdict.averaging import Search
from hbelief.verdict.diagnostics import diagnosis
from hbelief.verdict.individual_differences import Cautions, cautions_on
from hbelief.verdict.notes import notes_on_levels
from hbelief.verdict.verdict import Verdict, verdict_on

_MAP_COLUMNS = ["subject", "learner", "n_choices", "log_likelihood", "log_posterior", "bic", "pp"]
_COMPARISON_COLUMNS = [
    "learner", "mean_pp", "n_best", "pxp", "elpd", "elpd_diff", "dse", "max_pareto_k", "converged"
]  # fmt: skip
_SUMMARY_COLUMNS = [
    "learner",
    "quantity",
    "mean",
    "lower",
    "upper",
    "p_positive",
    "r_hat",
    "ess_bulk",
    "ess_tail",
    "converged",
]
_ACCOUNT_COLUMNS = [
    "learner", "has_asymmetry", "explanations", "log_evidence", "support", "mean", "lower", "upper", "sampled"
]  # fmt: skip
_ESTIMATE_COLUMNS = ["quantity", "map", "mean", "lower", "upper", "caution"]
_MAP_SUMMARY_COLUMNS = ["learner", "quantity", "mean", "lower", "upper", "t", "df", "p"]


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Fits of several learners to one log.

    The tables `comparison`, `map`, `map_summary`, `summary`, `effects`, `correlations`, `subject_estimates`,
    `sensitivity`, `accounts`, `trial_level_comparison` and `trials` are DataFrames, and `posterior[learner]` is a
    DataTree for ArviZ.
    """

    log: ChoiceLog
    design: Design
    settings: Settings
    learners: Sequence[LearnerRecord]
    map_fits: Mapping[str, MapFit]
    posterior_fits: Mapping[str, PosteriorFit]
    fit_notes: Sequence[str]
    created: str
    packages: Mapping[str, str]
    behaviour: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """The tables of the predictive checks and the model-free regressions."""
    replay_hash: str = ""
    """Of the outcomes and best options that those tables were made with."""
    search: Search | None = None

    @property
    def notes(self) -> list[str]:
        """Everything that was left out, changed or found odd."""
        return [*self.log.reading.notes, *notes_on_levels(self.design), *self.fit_notes]

    @property
    def posterior(self) -> dict[str, xr.DataTree]:
        """Each learner's draws, for ArviZ."""
        return {name: fit.tree for name, fit in self.posterior_fits.items()}

    @cached_property
    def map(self) -> pd.DataFrame:
        """One row per subject and learner. The estimates of `unused_parameters` are only the subject's prior."""
        if not self.map_fits:
            return pd.DataFrame(columns=[*_MAP_COLUMNS, UNUSED])
        shares = posterior_probabilities(self._bic)
        table = pd.concat([fit.table.assign(pp=shares[name]) for name, fit in self.map_fits.items()])
        if N_PARAMETERS in table:
            table[N_PARAMETERS] = table[N_PARAMETERS].fillna(0).astype(np.int64)
        columns = sorted(dict.fromkeys([*_MAP_COLUMNS, *table]), key=lambda name: name == UNUSED)
        return table[columns].sort_index(kind="stable").reset_index(drop=True)

    @property
    def _bic(self) -> pd.DataFrame:
        return pd.DataFrame({name: fit.table["bic"] for name, fit in self.map_fits.items()})

    def loo_by_subject(self, column: str = "elpd") -> pd.DataFrame:
        """A row for each subject, and a column for each learner."""
        return pd.DataFrame({name: fit.loo[column] for name, fit in self.posterior_fits.items()})

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """One row per learner, best first. `elpd` is for a new subject."""
        table = pd.DataFrame(index=pd.Index([learner.name for learner in self.learners], name="learner"))
        if self.map_fits:
            table = table.join(compare_by_bic(self._bic))
        if fits := self.posterior_fits.values():
            table = table.join(compare_by_elpd(self.loo_by_subject()))
            table["max_pareto_k"] = [fit.loo["pareto_k"].max() for fit in fits]
            table["converged"] = [not fit.convergence.failures for fit in fits]
        ranked = table.sort_values("elpd" if fits else "mean_pp", ascending=False, kind="stable")
        return ranked.reset_index().reindex(columns=_COMPARISON_COLUMNS)

    @property
    def ranked_learners(self) -> list[LearnerRecord]:
        by_name = {learner.name: learner for learner in self.learners}
        return [by_name[name] for name in self.comparison["learner"]]

    @cached_property
    def trial_level_comparison(self) -> pd.DataFrame:
        """LOO for one more choice of a known subject, with standard errors over subjects. Not the headline."""
        if not self.posterior_fits:
            return pd.DataFrame(columns=["learner", "elpd", "elpd_diff", "dse", "n_high_pareto_k"])
        table = compare_by_elpd(self.loo_by_subject("trial_elpd"))
        return table.assign(n_high_pareto_k=self.loo_by_subject("trial_high_k").sum()).reset_index()

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The posterior of each population mean, contrast, effect and correlation, with its 95% interval."""
        rows = [
            {
                "learner": learner.name,
                "quantity": quantity,
                **fit.summarise(quantity),
                "converged": fit.is_reliable(quantity),
            }
            for learner in self.learners
            if (fit := self.posterior_fits.get(learner.name))
            for quantity in (*learner.quantities, *fit.effects)
        ]
        return pd.DataFrame(rows, columns=_SUMMARY_COLUMNS)

    @cached_property
    def effects(self) -> pd.DataFrame:
        """Each formula's effects by both methods, and the likely reason where their conclusions differ."""
        return effects_table(self.design, self.map_fits, self.posterior_fits)

    @cached_property
    def correlations(self) -> pd.DataFrame:
        """Each parameter's correlation with a formula's traits, and its reliabilities, by both methods."""
        return correlations_table(self.design, self.map_fits, self.posterior_fits)

    @cached_property
    def subject_estimates(self) -> pd.DataFrame:
        """A row for each learner, subject, condition and quantity: the MAP estimate, and the posterior's interval.

        `map` is empty where it would be only the prior's mode. `caution` names the analyses that would be circular.
        """
        conditions = self.design.conditions
        predictors = conditions.table.drop(columns="subject", errors="ignore")
        predictors = predictors.rename(columns={name: f"{name}_column" for name in ("learner", *_ESTIMATE_COLUMNS)})
        predictors.insert(0, "subject", np.array(self.log.subjects)[conditions.subject])
        tables = []
        for learner in self.learners:
            if own := [predictors.join(part) for part in self._by_condition(learner)]:
                tables.append(pd.concat(own).sort_index(kind="stable").assign(learner=learner.name))
        table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
        return table.reindex(columns=["learner", *predictors, *_ESTIMATE_COLUMNS]).astype({"caution": "str"})

    def _by_condition(self, learner: LearnerRecord) -> Iterator[pd.DataFrame]:
        """For each quantity. hbelief 0.1 saved none where a subject has several conditions."""
        by_map, fit = self.map_fits.get(learner.name), self.posterior_fits.get(learner.name)
        table = by_map and (by_map.conditions if self.design.splits_subjects else by_map.table)
        estimates = None if table is None else _estimates_in(table, learner).reset_index(drop=True)
        cautions = self.cautions(learner)
        for quantity in learner.of_subjects:
            parts = [
                None if estimates is None else estimates[quantity].rename("map"),
                fit and posterior_by_condition(fit.tree, self.design, quantity),
            ]
            if any(part is not None for part in parts):
                yield pd.concat(parts, axis=1).assign(quantity=quantity, caution=cautions and cautions.on(quantity))

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        """How far each quantity's posterior moves when the priors, or the likelihood, are raised to a power."""
        rows = [
            {"learner": name, **row, "diagnosis": diagnosis(row["prior"], row["likelihood"])}
            for name, fit in self.posterior_fits.items()
            if "sensitivity" in fit.tree
            for row in fit.tree["sensitivity"].to_dataset().to_dataframe().reset_index().to_dict("records")
        ]
        return pd.DataFrame(rows, columns=["learner", "quantity", "prior", "likelihood", "diagnosis"])

    @cached_property
    def map_summary(self) -> pd.DataFrame:
        """Means of the MAP estimates with 95% confidence intervals, paired t-tests of rates, and two-stage effects."""
        rows = []
        for learner in self.learners if self.map_fits else ():
            estimates = self.map_estimates(learner)
            for quantity in learner.quantities:
                tested = quantity not in learner.parameters
                rows.append(
                    {"learner": learner.name, "quantity": quantity, **mean_and_test(estimates[quantity], tested)}
                )
            rows += self.map_fits[learner.name].effects.assign(learner=learner.name).to_dict("records")
        return pd.DataFrame(rows, columns=_MAP_SUMMARY_COLUMNS)

    def map_estimates(self, learner: LearnerRecord) -> pd.DataFrame:
        """A learner's parameters and contrasts, by subject. NaN where one rests on a parameter that they never use."""
        return _estimates_in(self.map_fits[learner.name].table, learner)

    def posterior_estimates(self, learner: LearnerRecord) -> pd.DataFrame:
        """Posterior means of a learner's parameters and contrasts, by subject.

        They lean toward what the fit's predictors imply, so relating them to one is circular. See `cautions`.
        """
        draws = self.posterior_fits[learner.name].tree.posterior
        means = {name: draws[f"{name}_subject"].mean(["chain", "draw"]).to_series() for name in learner.of_subjects}
        return pd.DataFrame(means, index=pd.Index(self.log.subjects, name="subject"))

    def cautions(self, learner: LearnerRecord) -> Cautions | None:
        """What subjects' posterior estimates must not be related to, and the figures to use instead."""
        fit = self.posterior_fits.get(learner.name)
        return cautions_on(self.design, learner, fit) if fit else None

    def unused(self, learner: LearnerRecord, method: str) -> pd.DataFrame:
        """Flags by subject, for the parameters and contrasts of which their own trials say nothing."""
        fit = (self.map_fits if method == "map" else self.posterior_fits)[learner.name]
        return with_contrasts(fit.unused(learner.parameters), learner.contrasts)

    @cached_property
    def trials(self) -> pd.DataFrame:
        """Values, prediction errors and choice probabilities: one row per learner, estimate and trial."""
        tables = {(name, "map"): fit.trials for name, fit in self.map_fits.items()}
        tables |= {(name, "posterior"): fit.trials for name, fit in self.posterior_fits.items()}
        return pd.concat(tables, names=["learner", "estimate"]).reset_index([0, 1]).reset_index(drop=True)

    @cached_property
    def verdict(self) -> Verdict:
        return verdict_on(self)

    @cached_property
    def accounts(self) -> pd.DataFrame:
        """Each account that the search tried, the most probable first, with its estimate of the verdict's asymmetry."""
        if not (search := self.verdict.search):
            return pd.DataFrame(columns=_ACCOUNT_COLUMNS)
        estimates = search.estimates(self.verdict.contrast or "")[["learner", "mean", "lower", "upper"]]
        table = search.accounts.merge(estimates, how="left", on="learner")
        sampled = [(name, self.verdict.contrast) in search.sampled for name in table["learner"]]
        return table.assign(explanations=table["explanations"].map("; ".join), sampled=sampled)[_ACCOUNT_COLUMNS]

    def report(self, path: str | os.PathLike[str] = "report.html") -> Path:
        """Write the report, as one HTML file that needs no other."""
        # Imported only now, since it brings in Matplotlib.
        from hbelief.report.page import write_report

        write_report(self, Path(path))
        return Path(path)

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the fits, the tables and the report. A folder that holds other results needs `overwrite`."""
        with open_folder(Path(folder), self, overwrite) as opened:
            for method, fits in (("map", self.map_fits), ("posterior", self.posterior_fits)):
                for name, fit in fits.items():
                    opened.add(name, method, fit)
            opened.finish(self)
        return Path(folder)

    def __repr__(self) -> str:
        table = self.comparison.dropna(axis=1, how="all").to_string(index=False, float_format="{:.2f}".format)
        return f"{self.verdict.headline}\n{table}"


def _estimates_in(fitted: pd.DataFrame, learner: LearnerRecord) -> pd.DataFrame:
    unused = unused_in(fitted, learner.parameters).to_numpy(dtype=bool)
    table = fitted.set_index("subject")[list(learner.parameters)].mask(unused)
    for pair in learner.contrasts:
        first, second = table[pair.first], table[pair.second]
        table[pair.name] = first - second
        # Under a flat prior a rate can end on its bound, where the logit means nothing.
        inside = table[[pair.first, pair.second]].dropna().stack().between(1e-6, 1 - 1e-6).all()
        table[f"{pair.name}_logit"] = special.logit(first) - special.logit(second) if inside else np.nan
    return table
