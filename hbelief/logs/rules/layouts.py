"""hBayesDM's files, known by their headers, and the rules that make the standard columns of each."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import pandas as pd

from hbelief.logs import cells
from hbelief.logs.rules.columns import ColumnMap
from hbelief.logs.rules.rule import Rule


class _Layout(NamedTuple):
    header: tuple[str, ...]
    """Beside `subjID`."""
    rules: Mapping[str, Rule | str]
    suits: Callable[[pd.DataFrame], bool] = lambda frame: True
    """Whether the cells are coded as the rules take them to be."""


def _labels(frame: pd.DataFrame, name: str) -> pd.Series:
    return cells.label_keys(cells.distinct(cells.labels(cells.text(frame[name]))))


def _has_sign(sign: int, frame: pd.DataFrame) -> bool:
    return bool((sign * cells.numbers(cells.text(frame["loss"])) > 0).any())


def _are_pairs(frame: pd.DataFrame) -> bool:
    in_pairs = _labels(frame, "type").str.fullmatch("([1-9]{2})?").all()
    return bool(in_pairs and not _labels(frame, "choice").str.fullmatch("[2-9]").any())


def _option_of_pair(choice: pd.Series, pair: pd.Series) -> pd.Series:
    return choice.mask(choice == "1", pair.str[:1]).mask(choice == "0", pair.str[1:])


def _whether_right(response: pd.Series, truth: pd.Series) -> pd.Series:
    return (response == truth).astype(int).astype("str").mask((response == "") | (truth == ""), "")


def _of_second_stage(labels: str) -> Rule:
    """Options 1 and 2 are those of the first state, and 3 and 4 of the second."""
    return Rule(("level2_choice",), made_by=lambda option: option.replace(dict(zip("1234", labels, strict=True))))


_LAYOUTS = [
    _Layout(("choice", "gain", "loss"), {"reward": "gain+loss"}, lambda frame: not _has_sign(1, frame)),
    _Layout(("choice", "gain", "loss"), {"reward": "gain-loss"}, lambda frame: not _has_sign(-1, frame)),
    _Layout(("cue", "keypressed", "outcome"), {"choice": "keypressed", "context": "cue"}),
    _Layout(
        ("type", "choice", "reward"),
        {"choice": Rule(("choice", "type"), made_by=_option_of_pair), "offered": "type", "context": "none"},
        _are_pairs,
    ),
    _Layout(("cond", "prob", "choice", "rt", "feedback"), {"context": "cond"}),
    _Layout(
        ("level1_choice", "level2_choice", "reward"),
        {"choice": "level1_choice", "context": "none"}
        | {"state2": _of_second_stage("1122"), "choice2": _of_second_stage("1212")},
    ),
    _Layout(("choice", "outcome", "bluepunish", "orangepunish"), {"stake_1": "bluepunish", "stake_2": "orangepunish"}),
    _Layout(
        ("trialnum", "u", "y"), {"choice": "y", "reward": Rule(("y", "u"), made_by=_whether_right), "context": "none"}
    ),
]


def with_layout(mapping: ColumnMap, frames: list[pd.DataFrame]) -> ColumnMap:
    """With the rules of a layout that all the tables have, unless the user or the table says any of what they would."""

    def has(layout: _Layout, frame: pd.DataFrame) -> bool:
        present = {*frame, *ColumnMap({}).aliases_in(list(frame)).values()} - set(layout.header)
        return {"subjid", *layout.header} <= set(frame) and present.isdisjoint(layout.rules) and layout.suits(frame)

    for layout in _LAYOUTS:
        if mapping.rules.keys().isdisjoint(layout.rules) and all(has(layout, frame) for frame in frames):
            return ColumnMap({**layout.rules, **mapping.written})
    return mapping
