"""Several learners' fits to one log, and the tables that set them side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from hbelief._util.arrays import Floats
from hbelief.inference.effects import effects_table
from hbelief.inference.formulas.design import Design
from hbelief.inference.intervals import mean_and_test
from hbelief.inference.map.fit import UNUSED, MapFit
from hbelief.inference.map.selection import protected_exceedance
from hbelief.inference.posterior import PosteriorFit
from hbelief.inference.relabelling import relabelled_map, relabelled_posterior
from hbelief.inference.sensitivity import diagnosis
from hbelief.inference.unused import with_contrasts
from hbelief.logs.log import ChoiceLog
from hbelief.results.records import LearnerRecord, Settings

_MAP_COLUMNS = ["subject", "learner", "n_choices", "log_likelihood", "log_posterior", "bic", "pp"]
_COMPARISON_COLUMNS = [
    "learner", "mean_pp", "n_best", "pxp", "elpd", "elpd_diff", "dse", "max_pareto_k", "converged"
]  # fmt: skip
_SUMMARY_COLUMNS = ["learner", "quantity", "mean", "lower", "upper", "p_positive", "r_hat", "ess_bulk", "ess_tail"]
_MAP_SUMMARY_COLUMNS = ["learner", "quantity", "mean", "lower", "upper", "t", "df", "p"]


def standard_error_of_sum(by_subject: pd.Series) -> float:
    return float(np.sqrt(len(by_subject) * by_subject.var(ddof=0)))


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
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

    def __post_init__(self) -> None:
        if self.design.relabelled:
            for name, relabelled in (("map_fits", relabelled_map), ("posterior_fits", relabelled_posterior)):
                fits = {learner: relabelled(fit, self.design) for learner, fit in getattr(self, name).items()}
                object.__setattr__(self, name, fits)

    @property
    def notes(self) -> list[str]:
        """Everything that was left out, changed or found odd."""
        return [*self.log.reading.notes, *self.design.notes, *self.fit_notes]

    @property
    def posterior(self) -> dict[str, xr.DataTree]:
        """Each learner's draws, for ArviZ."""
        return {name: fit.tree for name, fit in self.posterior_fits.items()}

    @cached_property
    def map(self) -> pd.DataFrame:
        """One row per subject and learner. The estimates of `unused_parameters` are only the subject's prior."""
        if not self.map_fits:
            return pd.DataFrame(columns=[*_MAP_COLUMNS, UNUSED])
        shares = special.softmax(self._log_evidence, axis=1)
        table = pd.concat([fit.table.assign(pp=pp) for fit, pp in zip(self.map_fits.values(), shares.T, strict=True)])
        columns = sorted(dict.fromkeys([*_MAP_COLUMNS, *table]), key=lambda name: name == UNUSED)
        return table[columns].sort_index(kind="stable").reset_index(drop=True)

    @property
    def _log_evidence(self) -> Floats:
        return np.column_stack([-fit.table["bic"] / 2 for fit in self.map_fits.values()])

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """One row per learner, best first. `elpd` is for a new subject."""
        table = pd.DataFrame(index=pd.Index([each.name for each in self.learners], name="learner"))
        if self.map_fits:
            evidence = self._log_evidence
            best = np.isclose(evidence, evidence.max(axis=1, keepdims=True), rtol=0, atol=1e-9)
            table["mean_pp"] = special.softmax(evidence, axis=1).mean(axis=0)
            table["n_best"] = best[best.sum(axis=1) == 1].sum(axis=0)
            table["pxp"] = protected_exceedance(evidence)
        if fits := self.posterior_fits.values():
            table = table.join(self._compare("elpd"))
            table["max_pareto_k"] = [fit.loo["pareto_k"].max() for fit in fits]
            table["converged"] = [not fit.convergence.failures for fit in fits]
        ranked = table.sort_values("elpd" if fits else "mean_pp", ascending=False, kind="stable")
        return ranked.reset_index().reindex(columns=_COMPARISON_COLUMNS)

    @property
    def ranked_learners(self) -> list[LearnerRecord]:
        by_name = {each.name: each for each in self.learners}
        return [by_name[name] for name in self.comparison["learner"]]

    @cached_property
    def trial_level_comparison(self) -> pd.DataFrame:
        """LOO for one more choice of a known subject, with standard errors over subjects. Not the headline."""
        if not self.posterior_fits:
            return pd.DataFrame(columns=["learner", "elpd", "elpd_diff", "dse", "n_high_pareto_k"])
        table = self._compare("trial_elpd")
        table["n_high_pareto_k"] = [fit.loo["trial_high_k"].sum() for fit in self.posterior_fits.values()]
        return table.sort_values("elpd", ascending=False, kind="stable").rename_axis("learner").reset_index()

    def _compare(self, column: str) -> pd.DataFrame:
        by_subject = pd.DataFrame({name: fit.loo[column] for name, fit in self.posterior_fits.items()})
        differences = by_subject.sub(by_subject[by_subject.sum().idxmax()], axis=0)
        dse = differences.apply(standard_error_of_sum)
        return pd.DataFrame({"elpd": by_subject.sum(), "elpd_diff": differences.sum(), "dse": dse})

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The posterior of each population mean, contrast, effect and correlation, with its 95% interval."""
        rows = [
            {"learner": each.name, "quantity": quantity, **self.posterior_fits[each.name].summarise(quantity)}
            for each in self.learners
            if self.posterior_fits
            for quantity in (*each.quantities, *self.posterior_fits[each.name].effects)
        ]
        return pd.DataFrame(rows, columns=_SUMMARY_COLUMNS)

    @cached_property
    def effects(self) -> pd.DataFrame:
        """Each formula's effects by both methods, and the likely reason where their conclusions differ."""
        return effects_table(self.design, self.map_fits, self.posterior_fits)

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
        fit = self.map_fits[learner.name]
        table = fit.table.set_index("subject")[list(learner.parameters)].mask(fit.unused(learner.parameters))
        for each in learner.contrasts:
            first, second = table[each.first], table[each.second]
            table[each.name] = first - second
            # Under a flat prior a rate can end on its bound, where the logit means nothing.
            inside = table[[each.first, each.second]].dropna().stack().between(1e-6, 1 - 1e-6).all()
            table[f"{each.name}_logit"] = special.logit(first) - special.logit(second) if inside else np.nan
        return table

    def posterior_estimates(self, learner: LearnerRecord) -> pd.DataFrame:
        """Posterior means of a learner's parameters and contrasts, by subject."""
        draws = self.posterior_fits[learner.name].tree.posterior
        names = [*learner.parameters, *(each.name for each in learner.contrasts)]
        means = {name: draws[f"{name}_subject"].mean(["chain", "draw"]).to_series() for name in names}
        return pd.DataFrame(means, index=pd.Index(self.log.subjects, name="subject"))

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
