"""Several columns of forgone outcomes, whose options change from row to row, become a column for each option."""

import numpy as np
import pandas as pd

from hbelief._util.arrays import Floats, Integers
from hbelief._util.errors import InputError
from hbelief.logs import cells
from hbelief.logs.limits import MAX_ROWS_TIMES_OPTIONS
from hbelief.logs.ordering import combined_codes
from hbelief.logs.refusal import Refusal, by_rules, column_option
from hbelief.logs.rules.rule import Rule
from hbelief.logs.sheet import Sheet

_NONE = -1


def forgone_by_option(rule: Rule, shown: Floats, sheet: Sheet) -> dict[str, pd.Categorical]:
    """`shown` is (row, column of the rule), and `sheet` has the choices and any offers."""
    offers, chosen, labels = _options(sheet)
    if len(sheet) * len(labels) > MAX_ROWS_TIMES_OPTIONS:
        raise InputError(
            f"The log has too many rows and options ({len(labels):,}) for several columns of forgone outcomes."
        )
    others, n_columns = np.where(offers == chosen[:, None], _NONE, offers), shown.shape[1]
    shown = np.where(chosen[:, None] == _NONE, np.nan, shown)
    as_listed = np.take_along_axis(others, np.argsort(others == _NONE, axis=1, kind="stable"), axis=1)
    by_label = np.take_along_axis(others, np.argsort(np.where(others == _NONE, len(labels), others), axis=1), axis=1)
    if n_columns == offers.shape[1]:
        # There is a column for the chosen option too.
        by_label = np.take_along_axis(
            offers, np.argsort(np.where(offers == _NONE, len(labels), offers), axis=1), axis=1
        )
        as_listed = offers
    elif n_columns != offers.shape[1] - 1:
        raise InputError(
            f"--column forgone= names {n_columns} columns, but up to {offers.shape[1]} options are on offer. Name one "
            "for each, or one for each that was not chosen."
        )
    order = rule.order or ("place" if n_columns == offers.shape[1] else "label")
    taken, rival = (
        options[:, :n_columns] for options in ([as_listed, by_label] if order == "place" else [by_label, as_listed])
    )
    if not rule.order and _fits_better(rival, taken, shown, chosen, sheet):
        written = {way: f"{','.join(rule.sources)} by {way}" for way in sorted(("label", "place"), key=order.__eq__)}
        better, worse = (column_option("forgone", text) for text in written.values())
        raise Refusal(
            f"{sheet.name}: the forgone outcomes suit the options better in the order of their {next(iter(written))}s. "
            f"If that is their order, pass {better}. If not, pass {worse}.",
            by_rules(forgone=next(iter(written.values()))),
        )
    for place, source in enumerate(rule.sources):
        spare = (taken[:, place] == _NONE) & ~np.isnan(shown[:, place])
        sheet.refuse(spare, source, "is shown for no option on offer", "Empty it, or pass it to --no-outcome.")
    outcomes = np.full((len(sheet), len(labels) + 1), np.nan, order="F")
    np.put_along_axis(outcomes, taken, np.where(taken == chosen[:, None], np.nan, shown), axis=1)
    return {
        f"forgone_{cells.header_key(label)}": cells.of_numbers(outcomes[:, place]) for place, label in enumerate(labels)
    }


def _options(sheet: Sheet) -> tuple[Integers, Integers, pd.Index]:
    """(row, place) offers and each row's choice, as numbers that follow the order of the labels."""
    choice = cells.recode(cells.labels(sheet["choice"]), cells.label_keys)
    everything = "|".join(sorted(filter(None, choice.categories), key=cells.natural_key))
    offered = sheet["offered"] if "offered" in sheet else pd.Categorical([""] * len(sheet))
    # A row with no choice, such as an instruction's, says nothing of how many options there are.
    played = np.asarray(choice != "")
    offered = cells.in_use(offered[np.where(played, np.arange(len(sheet)), played.argmax())])
    parts = cells.distinct(offered).replace("", everything).str.split("|", regex=False, expand=True).fillna("")
    keys = parts.apply(lambda texts: cells.label_keys(texts.astype("str").str.strip()))
    named = {*keys.to_numpy().flat, *choice.categories} - cells.NOTHING
    in_order = pd.Series(sorted(named, key=cells.natural_key), dtype="str")
    labels = pd.Index(in_order[np.argsort(cells.numbers(pd.Categorical(in_order)), kind="stable")])
    offers = labels.get_indexer(keys.to_numpy().ravel()).reshape(keys.shape)[offered.codes]
    return offers, labels.get_indexer(choice.categories)[choice.codes], labels


def _fits_better(rival: Integers, taken: Integers, shown: Floats, chosen: Integers, sheet: Sheet) -> bool:
    """Whether the outcomes lie clearly nearer (z > 3) to what their options paid when chosen, in the rival order."""
    lane = pd.factorize(combined_codes([sheet[name] for name in ("subject", "block", "context") if name in sheet]))[0]
    paid = pd.Series(cells.numbers(sheet["reward"])).groupby([lane, chosen]).mean()

    def misses(options: Integers) -> Floats:
        places = pd.MultiIndex.from_arrays([np.repeat(lane, options.shape[1]), options.ravel()])
        return (shown - paid.reindex(places).to_numpy().reshape(options.shape)) ** 2

    gain = np.nansum(misses(taken) - misses(rival), axis=1)
    return bool(gain.sum() > 3 * np.sqrt((gain**2).sum()))
