"""What is asked of a measure's cells. Each effect is a set of weights on them."""

import numpy as np
import pandas as pd

from hbelief._util.arrays import Floats

type Effects = dict[str, Floats]


def _difference(cells: pd.DataFrame, factor: str, first: str, second: str, among: pd.Series | bool = True) -> Floats:
    """First minus second, averaged over the settings of the other factors under which both occur."""
    sign = ((cells[factor] == first).astype(float) - (cells[factor] == second)) * among
    others = [cells[name] for name in ("agency", "forgone", "outcome") if name != factor]
    paired = (sign * (sign.abs().groupby(others).transform("sum") == 2)).to_numpy()
    return paired / max(1, (paired > 0).sum())


def _on_staying(cells: pd.DataFrame) -> Effects:
    free, seen = cells["agency"] == "free", cells["forgone"] != "unseen"
    effects = {
        f"{factor}{suffix}": _difference(cells, factor, "good", "bad", among)
        for suffix, among in (("", free), ("_forced", ~free))
        for factor in ("outcome", "forgone")
    }
    own = _difference(cells, "outcome", "good", "bad", free & seen)
    if own.any() and effects["forgone"].any():
        # Good news of another option lowers staying, so the sum compares the two effects' sizes.
        effects["outcome_over_forgone"] = own + effects["forgone"]
    effects["agency"] = _difference(cells, "agency", "free", "forced")
    after_good, after_bad = (
        _difference(cells, "agency", "free", "forced", _in_both(cells) & (cells["outcome"] == outcome))
        for outcome in ("good", "bad")
    )
    effects["outcome_by_agency"] = after_good - after_bad
    return {name: weights for name, weights in effects.items() if weights.any()}


def _in_both(cells: pd.DataFrame) -> pd.Series:
    """Cells whose kind of forgone outcome occurs with both outcomes and both kinds of agency."""
    return cells.groupby("forgone")["outcome"].transform("size") == 4


def _on_learning(cells: pd.DataFrame) -> Effects:
    if len(cells) < 2:
        return {}
    stages = np.eye(len(cells))
    return {"gain": stages[-1] - stages[0]}


def ways_to_differ(cells: pd.DataFrame) -> Floats:
    """The (cell, contrast) columns in which subjects differ: one for each effect, so that its interval is honest."""
    if "agency" in cells:
        outcome, forgone = ((cells[name] == "good") / 2 - (cells[name] == "bad") / 2 for name in ("outcome", "forgone"))
        seen, forced = (
            indicator - indicator.mean() for indicator in (cells["forgone"] != "unseen", cells["agency"] == "forced")
        )
        columns = [outcome, forgone, seen, forced, outcome * forced, forgone * forced]
    else:
        # From 0, since subjects start alike and then draw apart.
        stage = cells["first"].rank(method="dense") - 1
        columns = [np.sqrt(stage / max(1, stage.max()))]
    columns = [np.ones(len(cells)), *columns]
    members = [cells["group"] == group for group in cells["group"].unique()[1:]]
    columns += [column * (group - group.mean()) for group in members for column in columns]
    kept: list[Floats] = []
    for column in columns:
        if np.linalg.matrix_rank(np.column_stack([*kept, column])) > len(kept):
            kept.append(np.asarray(column, dtype=float))
    return np.column_stack(kept)


def effects_on(measure: str, cells: pd.DataFrame) -> dict[tuple[str, str, str], Floats]:
    """By effect, group, and the group that it is compared with. A cell's `kind` is the same in every group."""

    def among(own: pd.DataFrame) -> Effects:
        weights = (_on_staying if measure == "staying" else _on_learning)(own)
        weights |= {"level": np.full(len(own), 1 / len(own))} if len(own) else {}
        return {effect: np.bincount(own.index, weight, len(cells)) for effect, weight in weights.items()}

    (reference, first), *others = groups = list(cells.groupby("group", sort=False))
    effects = {
        (effect, group, ""): weights
        for group, own in groups
        for effect, weights in among(own).items()
        if effect != "level"
    }
    for group, own in others:
        # Groups are compared on the kinds of trial that both have.
        mine, theirs = among(own[own["kind"].isin(first["kind"])]), among(first[first["kind"].isin(own["kind"])])
        effects |= {(effect, group, reference): weights - theirs[effect] for effect, weights in mine.items()}
    return effects
