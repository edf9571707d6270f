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

from hbelief._util.progress import Progress
from hbelief.inference.comparison import compare_by_bic, compare_by_elpd, posterior_probabilities
from hbelief.inference.effects import correlations_table, effects_table
from hbelief.inference.formulas.design import Design
from hbelief.inference.intervals import mean_and_test
from hbelief.inference.map.fit import N_PARAMETERS, UNUSED, MapFit, unused_in
from hbelief.inference.posterior import PosteriorFit
from hbelief.inference.subject_estimates import posterior_by_condition
from hbelief.inference.unused import with_contrasts
from hbelief.logs.log import ChoiceLog
from hbelief.report.export.folder import Export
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
    """Fits of several learners to one log, as `fit` and `load` return them.

    Start with `verdict`, which says what may be concluded. The other properties are the tables behind it.

    Attributes
    ----------
    log : ChoiceLog
        The choices that were fitted.
    learners : list of LearnerRecord
        What was fitted, with the accounts that the search chose.
    posterior_fits : dict of PosteriorFit
        Each learner's hierarchical fit, by name.
    behaviour : dict of pandas.DataFrame
        The tables of the predictive checks and of the model-free regressions, by name.
    created : str
        When the fit began, in UTC.
    packages : dict of str
        The versions of the software that made it.

    Examples
    --------
    >>> result = hb.load("hbelief-demo")
    >>> result.log
    <ChoiceLog: 50 subjects, 4,800 trials>
    >>> [learner.name for learner in result.learners]
    ['rw', 'asymmetric']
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
    replay_hash: str = ""
    """Of the outcomes and best options that those tables were made with."""
    search: Search | None = None

    @property
    def notes(self) -> list[str]:
        """Everything that was left out, changed or found odd, in reading the log or in fitting it.

        Returns
        -------
        list of str
            The notes that the report shows.

        Examples
        --------
        >>> log = hb.read_log("hbelief-demo/choices.csv", where="trial > 8")
        >>> print(*hb.fit(log, "rw", method="map").notes)
        --where removed 400 trials that came before kept trials in the same block and context. ...
        """
        return [*self.log.reading.notes, *notes_on_levels(self.design), *self.fit_notes]

    @property
    def posterior(self) -> dict[str, xr.DataTree]:
        """Each learner's posterior draws, for ArviZ.

        Returns
        -------
        dict of xarray.DataTree
            By learner. `alpha_pos` is the population's mean, and `alpha_pos_subject` is each subject's value. `effect`
            holds the formulas' effects.

        Examples
        --------
        >>> draws = hb.load("hbelief-demo").posterior["asymmetric"].posterior
        >>> draws["asymmetry_subject"].dims
        ('chain', 'draw', 'subject')
        >>> round(draws["asymmetry"].mean().item(), 2)
        0.22
        """
        return {name: fit.tree for name, fit in self.posterior_fits.items()}

    @cached_property
    def map(self) -> pd.DataFrame:
        """Each subject's own fit, at the maximum of their posterior (MAP).

        Returns
        -------
        pandas.DataFrame
            A row for each subject and learner, with `log_likelihood`, `bic`, the learner's posterior probability `pp`,
            and a column for each parameter. The estimates of `unused_parameters` are only the prior's mode.

        Examples
        --------
        >>> table = hb.load("hbelief-demo").map.query("learner == 'asymmetric'")
        >>> table[["subject", "bic", "alpha_pos", "alpha_neg"]].head(2).round(2)
          subject     bic  alpha_pos  alpha_neg
        1       1  117.23       0.51       0.15
        3       2   56.13       0.68       0.52
        """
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
        """Cross-validation for each subject who was left out.

        Parameters
        ----------
        column : str, default "elpd"
            `"elpd"` is the expected log predictive density of the subject's choices, and `"pareto_k"` its diagnostic.

        Returns
        -------
        pandas.DataFrame
            A row for each subject, and a column for each learner.

        Examples
        --------
        >>> hb.load("hbelief-demo").loo_by_subject().head(2).round(1)
                   rw  asymmetric
        subject
        1       -55.0       -53.1
        2       -24.5       -26.2
        """
        return pd.DataFrame({name: fit.loo[column] for name, fit in self.posterior_fits.items()})

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """The learners in order, the best first.

        Returns
        -------
        pandas.DataFrame
            From BIC, the mean posterior probability `mean_pp`, the number of subjects `n_best`, and the protected
            exceedance probability `pxp`. From cross-validation, `elpd` for a new subject, its gap `elpd_diff` to the
            best, and that gap's standard error `dse`. `max_pareto_k` and `converged` are diagnostics.

        Examples
        --------
        >>> hb.load("hbelief-demo").comparison[["learner", "elpd_diff", "converged"]].round(1)
              learner  elpd_diff  converged
        0  asymmetric        0.0       True
        1          rw     -112.0       True
        """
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
        """Cross-validation for one more choice of a known subject. The verdict rests on `comparison` instead.

        Returns
        -------
        pandas.DataFrame
            A row for each learner, with `elpd`, `elpd_diff`, its standard error over subjects `dse`, and the number of
            choices whose estimate is doubtful, `n_high_pareto_k`.

        Examples
        --------
        >>> list(hb.load("hbelief-demo").trial_level_comparison["learner"])
        ['asymmetric', 'rw']
        """
        if not self.posterior_fits:
            return pd.DataFrame(columns=["learner", "elpd", "elpd_diff", "dse", "n_high_pareto_k"])
        table = compare_by_elpd(self.loo_by_subject("trial_elpd"))
        return table.assign(n_high_pareto_k=self.loo_by_subject("trial_high_k").sum()).reset_index()

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The posterior of each population mean, contrast, effect and correlation.

        Returns
        -------
        pandas.DataFrame
            By `learner` and `quantity`, the `mean`, the 95% credible interval from `lower` to `upper`, and
            `p_positive`. `r_hat`, `ess_bulk`, `ess_tail` and `converged` are diagnostics.

        Examples
        --------
        >>> summary = hb.load("hbelief-demo").summary.set_index(["learner", "quantity"]).loc["asymmetric"]
        >>> summary.loc[["alpha_pos", "alpha_neg", "asymmetry"], ["mean", "lower", "upper"]].round(2)
                   mean  lower  upper
        quantity
        alpha_pos  0.40   0.34   0.47
        alpha_neg  0.18   0.15   0.21
        asymmetry  0.22   0.15   0.29
        """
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
        """Each formula's effects, by both methods.

        Returns
        -------
        pandas.DataFrame
            `map_mean`, `map_lower`, `map_upper` and `map_p` come from a regression on the MAP estimates. `mean`,
            `lower` and `upper` come from the posterior. Where the two do not `agree`, `reason` gives the likely cause.

        Examples
        --------
        The demo's subjects are all of one population, so these two groups should not differ.

        >>> log = hb.read_log("hbelief-demo/choices.csv", columns={"late": "subject > 25"})
        >>> effects = hb.fit(log, "rw", formulas="alpha ~ late", method="map").effects
        >>> effects[["quantity", "map_mean", "map_lower", "map_upper"]].head(1).round(2)
             quantity  map_mean  map_lower  map_upper
        0  alpha:late      0.05      -0.03       0.14
        """
        return effects_table(self.design, self.map_fits, self.posterior_fits)

    @cached_property
    def correlations(self) -> pd.DataFrame:
        """Each parameter's correlation with a formula's traits, and its reliabilities, by both methods.

        Returns
        -------
        pandas.DataFrame
            The columns that start with `map_` correlate the MAP estimates. `mean`, `lower` and `upper` come from the
            posterior. It is empty unless the fit has a numeric trait, `retest` or `split_half`.

        Examples
        --------
        >>> result = hb.fit("hbelief-demo/choices.csv", "rw", split_half="context", method="map")
        >>> result.correlations[["quantity", "map_mean"]].round(2)
                            quantity  map_mean
        0  alpha:split_half(context)     -0.10
        1   beta:split_half(context)      0.18
        """
        return correlations_table(self.design, self.map_fits, self.posterior_fits)

    @cached_property
    def subject_estimates(self) -> pd.DataFrame:
        """Each subject's parameters and contrasts, by both methods.

        Returns
        -------
        pandas.DataFrame
            A row for each learner, subject, condition and quantity. `map` is the MAP estimate, and is empty where it
            would be only the prior's mode. `mean`, `lower` and `upper` are the posterior's mean and 95% credible
            interval. `caution` names the analyses of these that would be circular.

        Examples
        --------
        >>> table = hb.load("hbelief-demo").subject_estimates
        >>> table = table.query("learner == 'asymmetric' and quantity == 'alpha_neg'")
        >>> table[["subject", "map", "mean"]].head(2).round(2)
            subject   map  mean
        101       1  0.15  0.13
        105       2  0.52  0.31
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
        """How far each quantity's posterior moves when the priors, or the likelihood, are raised to a power.

        Returns
        -------
        pandas.DataFrame
            By `learner` and `quantity`, the sensitivity to the `prior` and to the `likelihood`, and a `diagnosis`.

        Examples
        --------
        >>> table = hb.load("hbelief-demo").sensitivity.set_index(["learner", "quantity"])
        >>> round(float(table.loc[("asymmetric", "asymmetry"), "prior"]), 2)
        0.01
        """
        rows = [
            {"learner": name, **row, "diagnosis": diagnosis(row["prior"], row["likelihood"])}
            for name, fit in self.posterior_fits.items()
            if "sensitivity" in fit.tree
            for row in fit.tree["sensitivity"].to_dataset().to_dataframe().reset_index().to_dict("records")
        ]
        return pd.DataFrame(rows, columns=["learner", "quantity", "prior", "likelihood", "diagnosis"])

    @cached_property
    def map_summary(self) -> pd.DataFrame:
        """The means of the subjects' MAP estimates, and the tests that papers usually report of them.

        Returns
        -------
        pandas.DataFrame
            By `learner` and `quantity`, the `mean` and its 95% confidence interval from `lower` to `upper`. Contrasts
            and effects also have a t-test, in `t`, `df` and `p`.

        Examples
        --------
        >>> table = hb.load("hbelief-demo").map_summary.query("learner == 'asymmetric' and quantity == 'asymmetry'")
        >>> table[["mean", "lower", "upper", "t"]].round(2)
           mean  lower  upper     t
        5  0.28   0.21   0.35  8.28
        """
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
        """Values, prediction errors and choice probabilities on every trial, for use as regressors.

        Returns
        -------
        pandas.DataFrame
            A row for each learner, `estimate` and trial, in the log's units. `estimate` is `"map"` or `"posterior"`.

        Examples
        --------
        >>> trials = hb.load("hbelief-demo").trials.query("learner == 'asymmetric' and estimate == 'map'")
        >>> trials[["subject", "trial", "p_choice", "value_chosen", "prediction_error"]].head(3).round(2)
             subject  trial  p_choice  value_chosen  prediction_error
        4800       1      1       0.5          0.25              0.25
        4801       1      2       0.5          0.25             -0.25
        4802       1      3       0.5          0.25             -0.25
        """
        tables = {(name, "map"): fit.trials for name, fit in self.map_fits.items()}
        tables |= {(name, "posterior"): fit.trials for name, fit in self.posterior_fits.items()}
        return pd.concat(tables, names=["learner", "estimate"]).reset_index([0, 1]).reset_index(drop=True)

    @cached_property
    def verdict(self) -> Verdict:
        """What may be concluded, by fixed rules.

        Returns
        -------
        Verdict
            Printing it gives the conclusion in words.

        Examples
        --------
        >>> print(hb.load("hbelief-demo").verdict.headline)
        On average, subjects learn more from good news than from bad news, and no rival explains it away.
        """
        return verdict_on(self)

    @cached_property
    def accounts(self) -> pd.DataFrame:
        """Each account that the search for rivals tried, the most probable first.

        Returns
        -------
        pandas.DataFrame
            An account is a learner with a set of add-ons. `support` is its probability given the data. `mean`, `lower`
            and `upper` are its estimate of the verdict's asymmetry. It is empty if there was no search.

        Examples
        --------
        >>> hb.load("hbelief-demo").accounts[["learner", "has_asymmetry", "mean"]].head(1).round(2)
              learner  has_asymmetry  mean
        0  asymmetric           True  0.22
        """
        if not (search := self.verdict.search):
            return pd.DataFrame(columns=_ACCOUNT_COLUMNS)
        estimates = search.estimates(self.verdict.contrast or "")[["learner", "mean", "lower", "upper"]]
        table = search.accounts.merge(estimates, how="left", on="learner")
        sampled = [(name, self.verdict.contrast) in search.sampled for name in table["learner"]]
        return table.assign(explanations=table["explanations"].map("; ".join), sampled=sampled)[_ACCOUNT_COLUMNS]

    def report(self, path: str | os.PathLike[str] = "report.html") -> Path:
        """Write the report, as one HTML file that needs no other.

        Parameters
        ----------
        path : path, default "report.html"
            The file to write, or to replace.

        Returns
        -------
        pathlib.Path
            That file.

        Examples
        --------
        >>> hb.load("hbelief-demo").report("demo.html").name
        'demo.html'
        """
        # Imported only now, since it brings in Matplotlib.
        from hbelief.report.page import write_report

        write_report(self, Path(path))
        return Path(path)

    def export(
        self, folder: str | os.PathLike[str], *, only: str | Sequence[str] | None = None, overwrite: bool = False,
        progress: bool = False,
    ) -> Export:  # fmt: skip
        """Write the figures, tables, methods and references as the files that a manuscript needs.

        Each figure comes as PDF and SVG at two widths, with its data as CSV. Each table comes as CSV, LaTeX and Word,
        and the methods as plain text, LaTeX and Word. `article.tex` puts all of them in one document.

        Parameters
        ----------
        folder : path
            It is made if it does not exist. The files of an earlier export are brought up to date.
        only : str or list of str, optional
            Any of "figures", "tables" and "methods". By default, all three.
        overwrite : bool, default False
            Replace files that you have changed. Without it, such a file is kept, and if the export has anything new
            for it, nothing is written and `InputError` is raised.
        progress : bool, default False
            Show how far it has come.

        Returns
        -------
        Export
            The folder, the files in it, and any notes about them.

        Examples
        --------
        >>> hb.load("hbelief-demo").export("manuscript", only="methods").files
        ['methods.txt', 'methods.tex', 'methods.docx', ..., 'references.bib']
        """
        # Only an export needs the library for Word.
        from hbelief.report.export.files import export

        return export(self, Path(folder), [only] if isinstance(only, str) else only, overwrite, Progress(progress))

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the fits, the tables and the report to a folder that `load` can open.

        Parameters
        ----------
        folder : path
            It is made if it does not exist.
        overwrite : bool, default False
            Replace other results in the folder.

        Returns
        -------
        pathlib.Path
            That folder.

        Examples
        --------
        >>> folder = hb.fit("hbelief-demo/choices.csv", "rw", method="map").save("results")
        >>> hb.load(folder).log
        <ChoiceLog: 50 subjects, 4,800 trials>
        """
        with open_folder(Path(folder), self, overwrite) as opened:
            for method, fits in (("map", self.map_fits), ("posterior", self.posterior_fits)):
                for name, fit in fits.items():
                    opened.add(name, method, fit)
            opened.finish(self)
        return Path(folder)

    def _repr_html_(self) -> str:
        from hbelief.report import notebook

        return notebook.of_result(self)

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
