"""Results and searches as they might have come out, without another fit."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from hbelief.verdict.averaging import Search

_NORMAL = special.ndtri((np.arange(400) + 0.5) / 400)


def altered(result, learner, group, **variables):
    """The result with some of one learner's saved variables changed."""
    tree = result.posterior[learner].copy(deep=True)
    tree.sample_stats.attrs.pop("diagnostics", None)
    for name, change in variables.items():
        tree[group][name] = change(tree[group][name])
    fits = {**result.posterior_fits, learner: replace(result.posterior_fits[learner], tree=tree)}
    return replace(result, posterior_fits=fits)


def search_of(*accounts, n_subjects=50):
    """Each account is (name, log-odds, {quantity: (mean, standard deviation)}). Its add-ons are its explanations."""
    table = pd.DataFrame(
        {"learner": name, "base": name.split("+")[0], "has_asymmetry": "asymmetry" in quantities}
        | {"explanations": name.split("+")[1:], "log_evidence": log_odds, "log_odds": log_odds}
        for name, log_odds, quantities in accounts
    ).sort_values("log_odds", ascending=False, kind="stable", ignore_index=True)
    draws = [(name, key, mean + sd * _NORMAL) for name, _, own in accounts for key, (mean, sd) in own.items()]
    draws = pd.DataFrame(draws, columns=["learner", "quantity", "draws"])
    return Search(table.assign(support=special.softmax(table["log_odds"])), draws, n_subjects)


def unrivalled(result):
    """As if a search had found that the best learner with an asymmetry is far ahead of every other account."""
    learner = next(record for record in result.ranked_learners if record.contrasts)
    table = (result.summary if result.posterior_fits else result.map_summary).query("learner == @learner.name")
    quantities = {
        row.quantity: (row.mean, (row.upper - row.lower) / 3.92)
        for row in table.itertuples()
        if row.quantity.startswith("asymmetry") and "_logit" not in row.quantity
    }
    accounts = (learner.name, 0, quantities), ("rw", -50, {})
    return replace(result, search=search_of(*accounts, n_subjects=len(result.log.subjects)))


def shown(verdict):
    return verdict.claims["asymmetry"].estimated_sign
