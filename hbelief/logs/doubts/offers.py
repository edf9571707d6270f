"""Columns that say which options were on show, in a log that has not named them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, islice, permutations
from typing import NamedTuple

import numpy as np
import pandas as pd

from hbelief._util.arrays import Integers
from hbelief._util.errors import in_prose, listing
from hbelief.logs import cells
from hbelief.logs.column_names import PER_OPTION, STANDARD
from hbelief.logs.limits import MAX_OPTIONS, ROWS_TO_JUDGE_BY
from hbelief.logs.log import lane_codes
from hbelief.logs.refusal import Refusal, by_rules, column_option
from hbelief.logs.rules.columns import ColumnMap
from hbelief.logs.rules.rule import Rule
from hbelief.logs.sheet import Sheet

_SIDES = (("left", "right"), ("top", "bottom"), ("upper", "lower"), ("l", "r"))
_AMOUNT = r"rew|pay|out|prob|val|mag|point|^p_"
_SEPARATORS = (r"\|", "[,;]", r"\s+", "_", "-", "/", r"\.", r"[\W_]+", "")
_MOST_PLACES = 4
_MOST_CANDIDATES = 24
_EMPTY = -1


class _Played(NamedTuple):
    """Trials in lane order. All columns share one number for each label."""

    lane: Integers
    choice: Integers
    reward: np.ndarray
    columns: dict[str, Integers]
    labels: pd.Index


def check_offers(table: pd.DataFrame, sheet: Sheet, mapping: ColumnMap) -> None:
    """`table` was made from `sheet`."""
    rules, name, response = mapping.rules, sheet.name, sheet.saved_as.get("choice", "choice")
    offers = {frozenset(text.split("|")) for text in cells.distinct(sheet["offered"])} if "offered" in sheet else set()
    varies = len(offers - {frozenset([""])}) > 1
    # A log that was saved with `offered=none` has an empty column.
    denied = rules.get("offered") == Rule() or offers == {frozenset([""])}
    some = table.head(ROWS_TO_JUDGE_BY)
    some = some[some["choice"] != ""]
    if denied or (varies and "offered" in rules) or rules.get("choice", Rule()).by_value or not len(some):
        return
    some = some.take(np.argsort(lane_codes(some), kind="stable"))
    played = _numbered(some)
    as_it_is = sheet.saved_as.get("offered", "offered") if varies else "none"
    if not (rule := rules.get("choice", Rule())).expression and not rule.picks:
        _check_choice_is_no_side(played, name, response, as_it_is if offers else None)
    if not offers and (
        listed := _columns_of_offers(
            played, {name: sheet[name][some.index] for name in played.columns if name in sheet}
        )
    ):
        raise Refusal(
            f"{name}: every choice is among the options in {in_prose(map(repr, listed))}, which change from trial to "
            f"trial. If only those were on offer, pass {column_option('offered', ','.join(listed))}. If all options "
            "always were, pass --column offered=none.",
            by_rules(offered=",".join(listed)),
        )


def as_lists(column: pd.Categorical, choice: pd.Categorical) -> pd.Categorical | None:
    """Written as `1|3`, if each cell lists its row's choice among others, as `[1, 3]`, `1_3` or `13` may."""
    texts, keys = column.categories.tolist(), cells.label_keys(cells.distinct(choice)).tolist()
    pairs = (divmod(pair, len(keys)) for pair in pd.unique(column.codes.astype(np.int64) * len(keys) + choice.codes))
    chosen = [(text, keys[label]) for text, label in pairs if texts[text] and keys[label]]
    if not chosen or not all(key in texts[text].lower() for text, key in chosen):
        return None
    for separator in _SEPARATORS:
        parts = [[part.strip(" '\"") for part in re.split(separator, text.strip("[](){}"))] for text in texts]
        spellings = sorted({part for listed in parts for part in listed})
        key_of = dict(zip(spellings, cells.label_keys(pd.Series(spellings, dtype="str")), strict=True))
        lists = [[key_of[part] for part in listed if part] for listed in parts]
        if all(key in lists[text] and len(set(lists[text])) == len(lists[text]) for text, key in chosen):
            # A word that is in every cell and is never chosen, such as `vs`, is no option.
            filler = set.intersection(*(set(lists[text]) for text, _ in chosen)) - set(keys)
            written = ["|".join(part for part in listed if part and key_of[part] not in filler) for listed in parts]
            return cells.text(pd.Series(written, dtype="str"))[column.codes]
    return None


def _numbered(trials: pd.DataFrame) -> _Played:
    texts = {}
    for name in ["choice", *(name for name in trials if name not in STANDARD and not name.startswith(PER_OPTION))]:
        if name == "choice" or 1 < trials[name].nunique() <= min(4 * MAX_OPTIONS, len(trials) / 3):
            texts[name] = cells.recode(cells.text(trials[name]), cells.label_keys)
    labels = pd.Index(sorted({label for column in texts.values() for label in column.categories} - {""}))
    columns = {name: labels.get_indexer(column.categories)[column.codes] for name, column in texts.items()}
    return _Played(lane_codes(trials), columns.pop("choice"), trials["reward"].to_numpy(), columns, labels)


def _apart(played: _Played, names: Sequence[str], size: int) -> Iterator[tuple[str, ...]]:
    """Groups of columns that draw on the same labels, yet never hold the same one in a row."""

    def go_together(first: str, second: str) -> bool:
        one, other = played.columns[first], played.columns[second]
        clash = (one == other) & (one != _EMPTY)
        return not clash[:100].any() and not clash.any() and bool((np.intersect1d(one, other) != _EMPTY).any())

    pairs = {pair for pair in combinations(names, 2) if go_together(*pair)}
    paired = [name for name in names if any(name in pair for pair in pairs)][:_MOST_CANDIDATES]
    return islice((group for group in combinations(paired, size) if pairs.issuperset(combinations(group, 2))), 100)


def _named_as_sides(left: str, right: str) -> bool:
    for one, other in _SIDES:
        # A single letter counts only at the edge of a word, as in machine_l or lstim.
        marks = re.finditer(one if len(one) > 1 else f"(?<![a-z]){one}|{one}(?![a-z])", left)
        if any(left[: mark.start()] + other + left[mark.end() :] == right for mark in marks):
            return not re.search(_AMOUNT, left)
    return False


def _check_choice_is_no_side(played: _Played, name: str, response: str, offered: str | None) -> None:
    """Naming the column does not settle what it holds. `offered` is the rule that keeps the log's own lists, if any."""
    sides, side = np.unique(played.choice, return_inverse=True)
    if not 2 <= len(sides) <= _MOST_PLACES:
        return
    full = [column for column, labels in played.columns.items() if (labels != _EMPTY).mean() > 0.9]
    named = [pair for pair in permutations(full, 2) if len(sides) == 2 and _named_as_sides(*pair)]
    # A pair that always holds the choice, and changes sides, shows that choices name options.
    says_options = any(_lists_the_choice(played, *pair) for pair in named)
    for group in [*named, *_apart(played, full, len(sides))]:
        shown = np.array([played.columns[column] for column in group])
        if _are_amounts(played, side, shown):
            continue
        evidence = {order: _evidence(played, side, shown[list(order)]) for order in permutations(range(len(group)))}
        best = max(evidence.values())
        by_name = group in named and (shown[0] != shown[1]).all() and not (shown == played.choice).any(axis=0).all()
        if best > 4 or (by_name and best > -3 and not says_options):
            # With two options, either coding explains the choices equally well.
            orders = [order for order, z_score in evidence.items() if z_score > best - 3]
            rules = [
                ",".join(f"{played.labels[label]}={group[place]}" for label, place in zip(sides, order, strict=True))
                for order in orders
            ]
            in_place = f" {column_option('offered', ','.join(group))}" if offered else ""
            first, *others = (column_option("choice", f"{response}:{rule}") + in_place for rule in rules)
            raise Refusal(
                f"{name}: the choices ({listing(played.labels[sides])}) look like sides, with the options in "
                f"{in_prose(map(repr, group))}. If so, pass {first}"
                + "".join(f", or {other} if that is the coding" for other in others)
                + f". If they are the options, pass {column_option('offered', offered or 'none')}.",
                by_rules(choice=f"{response}:{rules[0]}", **({"offered": ",".join(group)} if offered else {})),
            )


def _lists_the_choice(played: _Played, left: str, right: str) -> bool:
    on_left, on_right = (played.columns[name] == played.choice for name in (left, right))
    return bool((on_left != on_right).all() and np.ptp(played.columns[left]))


def _are_amounts(played: _Played, side: Integers, shown: Integers) -> bool:
    """Whether the columns hold stakes or payoffs: under some coding, every outcome but 0 is the chosen one's."""
    paid = np.flatnonzero(np.nan_to_num(played.reward))
    amounts = np.abs(cells.numbers(pd.Categorical(played.labels)))[shown]
    picked = (amounts[list(order)][side[paid], paid] for order in permutations(range(len(shown))))
    return len(paid) >= 20 and any(np.array_equal(chosen, np.abs(played.reward[paid])) for chosen in picked)


def _evidence(played: _Played, side: Integers, shown: Integers) -> float:
    """A z-score: when an option that paid well moves to another side, does the choice follow it or stay?"""
    option = shown[side, np.arange(len(side))]
    was_there = shown[:, 1:] == option[:-1]
    moved = (np.diff(played.lane) == 0) & was_there.any(axis=0) & (was_there.argmax(axis=0) != side[:-1])
    moved &= ~np.isnan(played.reward[:-1])
    if moved.sum() < 20:
        return 0.0
    follows = ((option[1:] == option[:-1]).astype(float) - (side[1:] == side[:-1]))[moved]
    outcome = pd.Series(played.reward[:-1][moved]).rank().to_numpy()
    learning = (follows - follows.mean()) * (outcome - outcome.mean())
    z_score = float(learning.sum() / max(np.sqrt((learning**2).sum()), 1e-9))
    return z_score if follows[outcome >= outcome.mean()].mean() > 0 else min(z_score, 0.0)


def _columns_of_offers(played: _Played, as_saved: Mapping[str, pd.Categorical]) -> Sequence[str]:
    """Those that always hold the choice, and leave out options that are chosen at other times in the same lane."""
    most = int(pd.Series(played.choice).groupby(played.lane).nunique().max())
    if most <= 2 or len(played.choice) < 10:
        return ()
    chosen = cells.in_use(pd.Categorical.from_codes(played.choice, played.labels))
    for name, column in as_saved.items():
        if (lists := as_lists(cells.in_use(column), chosen)) is not None:
            offers = {
                (frozenset(text.split("|")), choice) for text, choice in set(zip(lists, played.choice, strict=True))
            }
            # A column that only describes the choice, as `A_win` does, leaves nothing to choose.
            if (
                len({offer for offer, _ in offers}) < len(offers)
                and min(len(offer) for offer, _ in offers) < most
                and (lists != "").all()
            ):
                return (name,)
    holds_choice = {name: labels == played.choice for name, labels in played.columns.items()}
    candidates = [name for name, holds in holds_choice.items() if 0.02 < holds.mean() < 0.98]
    for size in range(2, _MOST_PLACES + 1):
        for group in _apart(played, candidates, size):
            fewest = np.sum([played.columns[name] != _EMPTY for name in group], axis=0).min()
            if fewest < most and np.any([holds_choice[name] for name in group], axis=0).all():
                return group
    return ()
