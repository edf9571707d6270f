"""The plotting functions. Each draws one of the report's figures, on the user's axes and in the user's style."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from hbelief._util.errors import InputError, listing
from hbelief.checks.behaviour.of_fit import regressions_in
from hbelief.report.charts import accounts, behaviour, diagnostics, effects, estimates, learners, of_result
from hbelief.report.charts.on_axes import AxesLike, draw_on

if TYPE_CHECKING:
    import numpy as np
    from matplotlib.axes import Axes

    from hbelief.results.records import LearnerRecord
    from hbelief.results.result import Result

type Names = str | Sequence[str] | None


def plot_estimates(
    result: Result, quantities: Names = None, *, learner: str | None = None, ax: AxesLike = None
) -> Axes | np.ndarray:
    """Plot each subject's estimates beside their mean, with a panel for each quantity.

    A diamond is the mean with its 95% interval: a confidence interval for MAP, and a credible one for the posterior.
    More than 120 subjects are drawn as a histogram.

    Parameters
    ----------
    result : Result
        From `fit` or `load`.
    quantities : str or list of str, optional
        Parameters or contrasts, such as `"asymmetry"`. By default, all of the learner's.
    learner : str, optional
        By default, the one that the verdict rests on.
    ax : Axes or list of Axes, optional
        One for each panel. By default, a new figure is made.

    Returns
    -------
    Axes or numpy.ndarray
        The axes, or an array of them if there are several panels.

    Examples
    --------
    >>> ax = hb.plot_estimates(hb.load("hbelief-demo"), "beta")
    >>> ax.get_title(), ax.get_ylabel()
    ('Inverse temperature', 'β (per unit of reward)')
    """
    record = _learner(result, learner)
    known = [*(pair.name for pair in record.contrasts), *record.parameters]
    codes = _among(quantities, known, f"quantities of {record.name}")
    return draw_on(estimates.parameters(result, record, codes), ax, "quantities")


def plot_rates(result: Result, *, learner: str | None = None, ax: AxesLike = None) -> Axes | np.ndarray:
    """Plot subjects' learning rates on one scale, with a panel for MAP and one for the posterior.

    Parameters
    ----------
    result : Result
        From `fit` or `load`.
    learner : str, optional
        By default, the one that the verdict rests on.
    ax : Axes or list of Axes, optional
        One for each method that was fitted. By default, a new figure is made.

    Returns
    -------
    Axes or numpy.ndarray
        The axes, or an array of them if there are several panels.

    Examples
    --------
    >>> by_map, by_posterior = hb.plot_rates(hb.load("hbelief-demo"), learner="asymmetric")
    >>> [label.get_text() for label in by_posterior.get_xticklabels()]
    ['α⁺', 'α⁻']
    """
    record = _learner(result, learner)
    _among(None, record.rates, f"learning rates of {record.name}")
    return draw_on(estimates.rates(result, record), ax)


def plot_forest(
    result: Result, quantities: Names = None, *, learner: str | None = None, ax: Axes | None = None
) -> Axes | np.ndarray:
    """Plot the population's means, with their 50% and 95% credible intervals.

    Parameters
    ----------
    result : Result
        One that has a posterior.
    quantities : str or list of str, optional
        Any in the column `quantity` of `result.summary`, effects included. By default, the learning rates and their
        differences, or all the parameters of a learner that has no rate.
    learner : str, optional
        By default, the one that the verdict rests on.
    ax : Axes, optional
        By default, a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> figure, ax = plt.subplots(figsize=(6, 2), layout="constrained")
    >>> ax = hb.plot_forest(hb.load("hbelief-demo"), ["alpha_pos", "alpha_neg"], ax=ax)
    >>> figure.savefig("rates.pdf")
    """
    record = _learner(_sampled(result), learner)
    known = [*record.quantities, *result.posterior_fits[record.name].effects]
    usual = [*record.rates, *(pair.name for pair in record.contrasts)] or list(record.parameters)
    codes = _among(usual or None if quantities is None else quantities, known, f"quantities of {record.name}")
    return draw_on(estimates.forest(result, record, codes), ax)


def plot_curves(result: Result, measures: Names = None, *, ax: AxesLike = None) -> Axes | np.ndarray:
    """Plot learning curves, with 95% confidence bands, and how well each learner foresaw the choices.

    Parameters
    ----------
    result : Result
        From `fit` or `load`.
    measures : str or list of str, optional
        Among `"outcome"`, `"regret"` (if the log has that column) and `"forecast"`, which is the probability that
        each learner gave to the choice made. By default, all of them.
    ax : Axes or list of Axes, optional
        One for each panel. By default, a new figure is made.

    Returns
    -------
    Axes or numpy.ndarray
        The axes, or an array of them if there are several panels.

    Examples
    --------
    >>> hb.plot_curves(hb.load("hbelief-demo"), "regret").get_ylabel()
    'Mean regret (units of reward)'
    """
    chosen = _among(measures, learners.measures_of(result.log), "measures of this log")
    return draw_on(learners.curves(result, chosen), ax, "measures")


def plot_comparison(
    result: Result, by: Literal["loo", "bic"] | None = None, *, ax: Axes | None = None
) -> Axes | np.ndarray:
    """Plot how the learners compare.

    Parameters
    ----------
    result : Result
        From `fit` or `load`.
    by : {"loo", "bic"}, optional
        `"loo"` gives each learner's elpd for a new subject, with one standard error of its difference from the best.
        `"bic"` gives each subject's posterior probabilities. The default is `"loo"` if the result has a posterior.
    ax : Axes, optional
        By default, a new figure is made.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> ax = hb.plot_comparison(hb.load("hbelief-demo"))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['Asymmetric', 'Rescorla–Wagner']
    """
    known = ["loo"] * bool(result.posterior_fits) + ["bic"] * bool(result.map_fits)
    criterion = _among(by, known, "comparisons of this result")[0]
    return draw_on((learners.elpd if criterion == "loo" else learners.bic_shares)(result), ax)


def plot_accounts(result: Result, quantities: Names = None, *, ax: AxesLike = None) -> Axes | np.ndarray:
    """Plot an estimate under every account that the search tried, against the account's support.

    Parameters
    ----------
    result : Result
        One whose fit searched for rivals.
    quantities : str or list of str, optional
        Contrasts or effects that the verdict averages over accounts. By default, all of them.
    ax : Axes or list of Axes, optional
        One for each panel. By default, a new figure is made.

    Returns
    -------
    Axes or numpy.ndarray
        The axes, or an array of them if there are several panels.

    Examples
    --------
    >>> hb.plot_accounts(hb.load("hbelief-demo"), "asymmetry").get_xlabel()
    'Asymmetry, Δα (difference of rates)'
    """
    if not result.verdict.search:
        raise InputError("This result has no accounts to plot. Fit it with search=True.")
    codes = _among(quantities, accounts.averaged_in(result), "quantities that were averaged over accounts")
    return draw_on(accounts.accounts(result, codes), ax, "quantities")


def plot_effects(
    result: Result, predictor: str | None = None, quantities: Names = None, *, learner: str | None = None,
    ax: AxesLike = None,
) -> Axes | np.ndarray:  # fmt: skip
    """Plot the population's means at each level of a predictor, or along its slope, with 95% credible intervals.

    Grey dots are subjects' posterior means, where the predictor does not vary within subjects.

    Parameters
    ----------
    result : Result
        One that has a posterior, and was fitted with formulas.
    predictor : str, optional
        A column that a formula uses, such as `"group"`. By default, the first.
    quantities : str or list of str, optional
        Parameters or contrasts. By default, all of the learner's.
    learner : str, optional
        By default, the one that the verdict rests on.
    ax : Axes or list of Axes, optional
        One for each panel. By default, a new figure is made.

    Returns
    -------
    Axes or numpy.ndarray
        The axes, or an array of them if there are several panels.

    Examples
    --------
    After a fit with `formulas="asymmetry ~ group"`, call `hb.plot_effects(result, "group", "asymmetry")`. The demo
    has no formula:

    >>> try:
    ...     hb.plot_effects(hb.load("hbelief-demo"), "group", "asymmetry")
    ... except hb.InputError as error:
    ...     print(error)
    There are no predictors of asymmetric to plot.
    """
    record = _learner(_sampled(result), learner, of_result.focal_for_effects(result))
    margins = result.posterior_fits[record.name].margins
    column = _among(predictor, margins["column"].unique() if len(margins) else [], f"predictors of {record.name}")[0]
    known = [*(pair.name for pair in record.contrasts), *record.parameters]
    codes = _among(quantities, known, f"quantities of {record.name}")
    return draw_on(effects.by_predictor(result, record, column, codes), ax, "quantities")


def plot_correlations(result: Result, *, learner: str | None = None, ax: AxesLike = None) -> Axes | np.ndarray:
    """Plot each parameter's correlations with traits, and its reliabilities, by both methods.

    The two-stage figures have 95% confidence intervals, and the joint ones 95% credible intervals.

    Parameters
    ----------
    result : Result
        One that was fitted with a numeric predictor, `retest` or `split_half`.
    learner : str, optional
        By default, the one that the verdict rests on.
    ax : Axes or list of Axes, optional
        One for each trait or pair of occasions. By default, a new figure is made.

    Returns
    -------
    Axes or numpy.ndarray
        The axes, or an array of them if there are several panels.

    Examples
    --------
    >>> result = hb.fit("hbelief-demo/choices.csv", "rw", method="map", split_half="context", progress=False)
    >>> hb.plot_correlations(result).get_xlabel()
    'Correlation (−1 to 1)'
    """
    record = _learner(result, learner, of_result.focal_for_correlations(result))
    if record.name not in set(result.correlations["learner"]):
        raise InputError(f"There are no correlations of {record.name} to plot.")
    return draw_on(effects.correlations(result, record), ax)


def plot_regressions(result: Result, measures: Names = None, *, ax: AxesLike = None) -> Axes | np.ndarray:
    """Plot the model-free regressions: the population's probabilities, with 95% credible intervals.

    Parameters
    ----------
    result : Result
        One that has a posterior.
    measures : str or list of str, optional
        `"staying"`, by the last outcome, or `"learning"`, over trials. By default, both.
    ax : Axes or list of Axes, optional
        One for each panel. By default, a new figure is made.

    Returns
    -------
    Axes or numpy.ndarray
        The axes, or an array of them if there are several panels.

    Examples
    --------
    >>> hb.plot_regressions(hb.load("hbelief-demo"), "staying").get_title()
    'Choosing the option played last'
    """
    if not (found := regressions_in(result.behaviour)) or found.cells.empty:
        raise InputError("This result has no regressions to plot.")
    chosen = _among(measures, found.cells["measure"].unique(), "regressions of this result")
    return draw_on(behaviour.regressions(found, chosen), ax, "measures")


def plot_predictions(
    result: Result, measures: Names = None, *, learners: Names = None, ax: AxesLike = None
) -> Axes | np.ndarray:
    """Plot what the subjects did against what fitted learners do in their place, with 95% predictive intervals.

    Parameters
    ----------
    result : Result
        From `fit` or `load`.
    measures : str or list of str, optional
        Among `"learning"`, `"staying"` and `"preference"`. By default, all that the log allows. `"times"`, on its own,
        gives the quantiles of response times under the first of `learners`.
    learners : str or list of str, optional
        By default, the best four.
    ax : Axes or list of Axes, optional
        One for each panel. By default, a new figure is made.

    Returns
    -------
    Axes or numpy.ndarray
        The axes, or an array of them if there are several panels.

    Examples
    --------
    >>> hb.plot_predictions(hb.load("hbelief-demo"), "learning", learners="rw").get_ylabel()
    'Share of choices'
    """
    are_times = measures in ("times", ["times"], ("times",))
    if (checks := result.behaviour.get("time_predictions" if are_times else "predictions")) is None or checks.empty:
        raise InputError(f"This result has no predictive checks{' of response times' * are_times} to plot.")
    ranks = of_result.colours_in(result, checks)
    names = _among(list(ranks)[: of_result.AT_ONCE] if learners is None else learners, ranks, "learners with checks")
    if are_times:
        return draw_on(behaviour.times(checks, names[0]), ax)
    chosen = _among(measures, checks["measure"].unique(), "measures that were checked")
    return draw_on(behaviour.predictions(checks, {name: ranks[name] for name in names}, chosen), ax, "measures")


def plot_diagnostics(
    result: Result, checks: Names = None, *, learner: str | None = None, ax: AxesLike = None
) -> Axes | np.ndarray:
    """Plot whether the chains agree, and whether cross-validation can be trusted.

    Parameters
    ----------
    result : Result
        One that has a posterior.
    checks : str or list of str, optional
        `"ranks"` has a line for each chain, and chains that agree all stay within the band 95 times in 100.
        `"pareto_k"` has each subject's Pareto k, and its limit. By default, both.
    learner : str, optional
        By default, the one that the verdict rests on.
    ax : Axes or list of Axes, optional
        One for each panel. By default, a new figure is made.

    Returns
    -------
    Axes or numpy.ndarray
        The axes, or an array of them if there are several panels.

    Examples
    --------
    >>> hb.plot_diagnostics(hb.load("hbelief-demo"), "pareto_k").get_ylabel()
    'Pareto k'
    """
    chart = diagnostics.diagnostics(result, _learner(_sampled(result), learner))
    panels = dict(zip(["ranks", "pareto_k"][-len(chart.panels) :], chart.panels, strict=True))
    return draw_on(replace(chart, panels=[panels[name] for name in _among(checks, panels, "checks")]), ax, "checks")


def _among(wanted: Names, known: Iterable[str], what: str) -> list[str]:
    """In the order asked for, and all by default."""
    if not (names := list(known)):
        raise InputError(f"There are no {what} to plot.")
    chosen = names if wanted is None else [wanted] if isinstance(wanted, str) else list(dict.fromkeys(wanted))
    if (unknown := [name for name in chosen if name not in names]) or not chosen:
        raise InputError(f"The {what} are {listing(names, 30)}, but you asked for {listing(unknown) or 'none'}.")
    return chosen


def _learner(result: Result, name: str | None, preferred: Iterable[str] = ()) -> LearnerRecord:
    records = {record.name: record for record in result.ranked_learners}
    usual = next((own for own in records if own in set(preferred)), of_result.leading_in(result)[0])
    return records[_among(usual if name is None else name, records, "learners of this result")[0]]


def _sampled(result: Result) -> Result:
    if not result.posterior_fits:
        raise InputError("This plot needs a posterior, but the result has MAP fits only. Fit it with method='both'.")
    return result
