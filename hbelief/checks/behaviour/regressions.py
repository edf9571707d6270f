"""Hierarchical regressions of staying and of the learning curve, which need no learner."""

from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hbelief._util.arrays import Floats
from hbelief._util.errors import InputError, counted
from hbelief._util.progress import SILENT, Progress
from hbelief._util.seeds import seed_for
from hbelief.checks.behaviour.binomial import CellFit, fit_cells
from hbelief.checks.behaviour.effects import effects_on, ways_to_differ
from hbelief.checks.behaviour.measures import Measure, Yardstick, at_random
from hbelief.checks.behaviour.tables import CELL, table_of
from hbelief.checks.replay.replay import Replay
from hbelief.inference.intervals import INTERVAL
from hbelief.logs.lanes import Lanes

MIN_CHOICES, MIN_SUBJECTS = 10, 5
"""In one cell, over all subjects."""
MAX_GROUPS, MAX_GROUPS_OF_ONE_SUBJECT = 12, 4
MAX_SUBJECTS = 500
"""More are sampled from: time and memory grow with them, and the intervals are by then narrow."""

_ESTIMATE = {"mean": float, "lower": float, "upper": float}
_CELLS = {"measure": "str", "group": "str", "n_subjects": int, **CELL, **_ESTIMATE}
_EFFECTS = {
    "measure": "str", "effect": "str", "group": "str", "versus": "str", **_ESTIMATE, "p_positive": float,
    **{f"log_odds_{name}": float for name in _ESTIMATE},
}  # fmt: skip
_FITS = {
    "measure": "str", "predictor": "str", "best_known": bool, "fitted": bool, "converged": bool, "r_hat": float,
    "ess_bulk": float, "subject_r_hat": float, "divergences": float, "draws": float, "note": "str",
    "ess_tail": float,
}  # fmt: skip


class Regressions(NamedTuple):
    """`measure` is "staying" or "learning" in each table. `group` is empty where there is no predictor."""

    cells: pd.DataFrame
    """The population's mean probability in each cell, with its 95% interval."""
    effects: pd.DataFrame
    """Differences of those. A row with a `versus` is the effect in `group` minus the same effect in that group."""
    fits: pd.DataFrame
    """One row for each measure: its diagnostics, and what was left out."""


type _Rows = list[dict[str, Any]]


def regress(replay: Replay, seed: int = 0, progress: Progress = SILENT, groups: pd.Series | None = None) -> Regressions:
    """Regress staying on the last trial's outcomes and agency, and choosing the best option on time.

    Args:
        replay: Has the log, and says which options were best.
        groups: A label for each lane, named after the predictor. The first level, by the order of its categories or
            else sorted, is the one that others are compared with. Lanes with no label are left out.
    """
    lanes = replay.log.lanes
    levels, notes = _levels(lanes, groups)
    if lanes.n_subjects > MAX_SUBJECTS:
        drawn = np.random.default_rng(seed).choice(lanes.n_subjects, MAX_SUBJECTS, replace=False)
        levels[~np.isin(lanes.subject, drawn)] = np.nan
        notes.append(f"It uses {MAX_SUBJECTS} of the {lanes.n_subjects:,} subjects, drawn at random.")
    yardstick = Yardstick.of(lanes, replay.best)
    measures = yardstick.measures(lanes)
    predictor = str(groups.name or "group") if groups is not None and list(levels.categories) != [""] else ""
    cells, effects, fits = [], [], []
    for name in ("staying", "learning"):
        with progress.bar(f"Model-free regression: {name}"):
            own_cells, own_effects, fit = _regress(name, measures[name], lanes, levels, seed_for(name, seed))
        cells += [{"measure": name} | row for row in own_cells]
        effects += [{"measure": name} | row for row in own_effects]
        about = {"measure": name, "predictor": predictor, "best_known": name in yardstick.best}
        own_notes = [fit["note"], *(notes if fit["fitted"] else [])]
        fits.append(about | fit | {"note": " ".join(filter(None, own_notes))})
    return Regressions(table_of(cells, _CELLS), table_of(effects, _EFFECTS), table_of(fits, _FITS))


def _levels(lanes: Lanes, groups: pd.Series | None) -> tuple[pd.Categorical, list[str]]:
    everyone = pd.Categorical([""] * len(lanes.length))
    if groups is None:
        return everyone, []
    if len(groups) != len(lanes.length):
        raise InputError(
            f"`groups` has {counted(len(groups), 'label')}, but needs one for each of {len(everyone):,} lanes."
        )
    levels = pd.Categorical(groups).remove_unused_categories().rename_categories(str)
    within = pd.Series(levels).groupby(lanes.subject).nunique().max() > 1
    most = MAX_GROUPS_OF_ONE_SUBJECT if within else MAX_GROUPS
    if not 2 <= (count := len(levels.categories)) <= most:
        why = f"that has {counted(count, 'level')}{' within subjects' if within else ''}, and it takes 2 to {most}"
        return everyone, [f"It is not split by {groups.name or 'group'}: {why}."]
    return levels, []


def _counts(measure: Measure, lanes: Lanes, levels: pd.Categorical) -> pd.DataFrame:
    trials = pd.DataFrame(
        {
            "level": levels.codes[lanes.trial_lane[measure.counted]],
            "kind": measure.cell[measure.counted],
            "subject": lanes.trial_subject[measure.counted],
            "hits": measure.share(lanes.chosen).astype(int),
            "by_chance": measure.share(at_random(lanes)),
            "n": 1,
        }
    )
    return trials[trials["level"] >= 0].groupby(["level", "kind", "subject"], as_index=False).sum()


def _regress(
    name: str, measure: Measure, lanes: Lanes, levels: pd.Categorical, seed: int
) -> tuple[_Rows, _Rows, dict[str, Any]]:
    every_count = _counts(measure, lanes, levels)
    sizes = every_count.groupby(["level", "kind"])["n"]
    counts = every_count[(sizes.transform("size") >= MIN_SUBJECTS) & (sizes.transform("sum") >= MIN_CHOICES)]
    counts = counts[counts.groupby("level")["kind"].transform("nunique") > 1]
    needs = f"two kinds of trial, each with {MIN_CHOICES} choices from {MIN_SUBJECTS} subjects"
    needs = f"{'each group needs' if len(levels.categories) > 1 else 'it needs'} {needs}"
    if counts.empty:
        return [], [], {"fitted": False, "converged": False, "note": f"It was not fitted: {needs}."}

    by_cell = counts.assign(observed=counts["hits"] / counts["n"]).groupby(["level", "kind"])
    cells = by_cell.agg(n_subjects=("n", "size"), n_choices=("n", "sum"), observed=("observed", "mean"))
    cells = cells.assign(chance=by_cell["by_chance"].sum() / cells["n_choices"]).reset_index()
    cells = cells.join(measure.cells, on="kind").assign(group=levels.categories[cells["level"]])
    effects = effects_on(name, cells)
    weights = np.array(list(effects.values())).reshape(-1, len(cells)).T
    fit = _fit(counts.assign(cell=by_cell.ngroup()), cells, weights, seed)

    cell_rows = [row | _estimate(fit.probability[..., at]) for at, row in enumerate(cells.to_dict("records"))]
    effect_rows = [
        dict(zip(("effect", "group", "versus"), key, strict=True))
        | _estimate(fit.probability @ on_cells)
        | _estimate(fit.log_odds @ on_cells, "log_odds_")
        | {"p_positive": (fit.probability @ on_cells > 0).mean()}
        for key, on_cells in effects.items()
    ]
    n_dropped = every_count["n"].sum() - counts["n"].sum()
    note = f"It leaves out {counted(n_dropped, 'choice')} on rare kinds of trial: {needs}." if n_dropped else ""
    found = {"fitted": True, "converged": not fit.convergence.failures, "note": note}
    return cell_rows, effect_rows, found | asdict(fit.convergence)


def _fit(counts: pd.DataFrame, cells: pd.DataFrame, weights: Floats, seed: int) -> CellFit:
    """Groups that share no subject are fitted apart, so that each has its own spread."""
    together = counts.groupby("subject")["level"].nunique().max() > 1
    fits = []
    for level, own in [(0, cells)] if together else cells.groupby("level"):
        rows = counts[counts["cell"].isin(own.index)]
        rows, effects = rows.assign(cell=rows["cell"] - own.index[0]), weights[own.index]
        fits.append(fit_cells(rows, ways_to_differ(own), effects[:, effects.any(axis=0)], seed + 8 * level))
    probability, log_odds, checks = zip(*fits, strict=True)
    worst = max(checks, key=lambda check: check.divergences / check.draws)
    convergence = replace(
        worst,
        r_hat=max(check.r_hat for check in checks),
        ess_bulk=min(check.ess_bulk for check in checks),
        ess_tail=min(check.ess_tail or 0 for check in checks),
        subject_r_hat=max(check.subject_r_hat for check in checks),
    )
    return CellFit(np.concatenate(probability, axis=2), np.concatenate(log_odds, axis=2), convergence)


def _estimate(draws: Floats, prefix: str = "") -> dict[str, float]:
    values = draws.mean(), *np.quantile(draws, INTERVAL)
    return {prefix + name: value for name, value in zip(_ESTIMATE, values, strict=True)}
