"""Numbers among the outcomes that may be none: codes such as -99, and stray cells.

A rare loss or a jackpot is told from a stray cell by recurring, and from a code by where it falls and what it teaches.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hbelief._util.arrays import Flags, Floats, Integers
from hbelief._util.errors import counted, in_prose
from hbelief.logs import cells
from hbelief.logs.column_names import holds_outcomes
from hbelief.logs.doubts.recurring import traces_of
from hbelief.logs.lanes import count_within
from hbelief.logs.refusal import Refusal
from hbelief.logs.rules.columns import ColumnMap
from hbelief.logs.sheet import Sheet

_SMALL_CODES = (-1, -9, 9)
_CODE = re.compile(r"-?(99+|9+\.99+|99+\.9|99+[78]|777+|888+|32767|65535|2147483647)|-32768|-2147483648|4294967295")
_RARE = 0.1
_RECURS = 3
_ENOUGH_TO_TELL = 30
_FAR = 5
_MOST_STRAYS = 4
_FEW_VALUES = 10


class Shown(NamedTuple):
    trials: pd.DataFrame
    outcomes: dict[str, Floats]  # by column, with NaN in the cells that no learner sees


def check_outcomes(table: pd.DataFrame, sheet: Sheet, mapping: ColumnMap, real: Sequence[str]) -> list[str]:
    """Notes on values that the log cannot settle. `table` was made from `sheet`, and those in `real` are outcomes."""
    shown = shown_outcomes(table).outcomes
    for name, rule in mapping.rules.items():
        if name in shown and (rule.terms or rule.expression):
            for source in (source for source in rule.sources if source in sheet):
                # A code is hidden by what is done to it. But 99 may be a score or a trial's number, which is no term.
                values = cells.numbers(sheet[f"original_{source}" if f"original_{source}" in sheet else source])
                codes = [value for value in pd.unique(values) if _CODE.fullmatch(_written(value))]
                codes = [
                    code for code in codes if rule.terms or (_stands_alone(code, values) and _written(code) not in real)
                ]
                shown[name] = np.where(np.isin(values, codes) & ~np.isnan(shown[name]), values, shown[name])
    doubtful, unsure = _judged(Shown(table, shown), real)
    if not doubtful:
        return [
            f"The outcome {value} stands apart from the others, and the log cannot show whether subjects got it. It is "
            f"read as real. If it is a code, pass --no-outcome={value}. If not, --real-outcome={value} ends this note."
            for value in unsure
        ]
    first = float(doubtful[0])
    name = next(name for name, values in shown.items() if first in values)
    others = np.concatenate(list(shown.values()))
    n_cells, others = int((others == first).sum()), others[~np.isin(others, np.array(doubtful, dtype=float))]
    also = f" The same goes for {in_prose(doubtful[1:])}." if doubtful[1:] else ""
    raise Refusal(
        f"{sheet.place(int((shown[name] == first).argmax()))}, column {sheet.saved_as.get(name, name)!r}: "
        f"{doubtful[0]} ({counted(n_cells, 'cell')}) stands apart from the other outcomes, which lie from "
        f"{np.nanmin(others):g} to {np.nanmax(others):g}.{also} If it is a code or a slip, mend it or pass "
        f"{' '.join(f'--no-outcome={value}' for value in doubtful)}. If subjects really got it, pass "
        f"{' '.join(f'--real-outcome={value}' for value in doubtful)}.",
        {"no_outcome": doubtful},
    )


def _stands_alone(value: float, values: Floats) -> bool:
    others = values[(values != value) & ~np.isnan(values)]
    return bool(len(others) and np.abs(others - value).min() > np.ptp(others) / 2)


def shown_outcomes(table: pd.DataFrame) -> Shown:
    choice = table["choice"].array
    labels = cells.label_keys(cells.distinct(choice))
    shown = {}
    for name in filter(holds_outcomes, table):
        # An option's forgone outcome is not read where it was chosen.
        own = labels.map(cells.header_key) == cells.label_key(name.removeprefix("forgone_"))
        shown[name] = np.where(cells.rows_with(choice, (labels == "") | (own & ("_" in name))), np.nan, table[name])
    return Shown(table, shown)


def doubtful_outcomes(shown: Shown, real: Sequence[str]) -> list[str]:
    return _judged(shown, real)[0]


def _judged(shown: Shown, real: Sequence[str]) -> tuple[list[str], list[str]]:
    """The values to stop at, and those to remark on."""
    ordered = np.sort(np.concatenate([values[~np.isnan(values)] for values in shown.outcomes.values()]))
    first = np.flatnonzero(np.diff(ordered, prepend=-np.inf))
    values, counts = ordered[first], np.diff(first, append=len(ordered))
    if len(values) < 3:
        return [], []
    settled = np.isin(values, cells.numbers(cells.text(pd.Series(real, dtype="str")))) | _would_be_paid(
        values, shown.trials
    )
    doubtful, unsure = _codes(values, counts, settled, shown)
    rest = ~doubtful
    for sign in (1, -1):
        places = np.flatnonzero(rest)[::sign]
        doubtful[places[len(places) - _n_strays(sign * values[places], counts[places]) :]] = True
    return [_written(value) for value in values[doubtful & ~settled]], [_written(value) for value in unsure]


def _would_be_paid(values: Floats, trials: pd.DataFrame) -> Flags:
    """Which values an option that was not chosen would have paid. They are real, unless they are written like codes."""
    paid, choice = np.zeros(len(values), dtype=bool), trials["choice"].array
    labels = cells.label_keys(cells.distinct(choice)).map(cells.header_key)
    for name in (name for name in trials.select_dtypes(float) if name.startswith("payoff_")):
        others = cells.rows_with(choice, (labels != "") & (labels != cells.label_key(name.removeprefix("payoff_"))))
        paid |= np.isin(values, trials[name].to_numpy()[others])
    large = np.flatnonzero(paid & (np.abs(values) >= 9) & (np.round(values, 4) == values))
    paid[large] = [not _CODE.fullmatch(_written(value)) for value in values[large]]
    return paid


def _written(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _codes(values: Floats, counts: Integers, settled: Flags, shown: Shown) -> tuple[Flags, list[float]]:
    """Which of these distinct outcomes, in order, seem to be codes, and which cannot be told from real ones."""
    spelled, outlying, unsure = np.zeros(len(values), dtype=bool), _outlying(values, counts), []
    for place in np.flatnonzero((np.round(values, 4) == values) & (np.abs(values) >= 9)):
        spelled[place] = bool(_CODE.fullmatch(_written(values[place])))
    suspect = (spelled | outlying | np.isin(values, _SMALL_CODES)) & ~settled
    # A log has at least two real outcomes.
    while (~suspect).sum() < 2:
        suspect[np.where(suspect, np.abs(values), np.inf).argmin()] = False
    usual, n_usual = values[~suspect], counts[~suspect]
    for place in np.flatnonzero(suspect):
        value, count = values[place], counts[place]
        gap, small = max(usual[0] - value, value - usual[-1]), value in _SMALL_CODES
        if gap < 0:
            suspect[place] = spelled[place] and _sticks_out(value, count, usual, n_usual)
        elif spelled[place] or not (outlying[place] or _is_detached(value, count, usual, n_usual)):
            suspect[place] = _is_detached(value, count, usual, n_usual)
        elif count >= _RECURS:
            traces = traces_of(value, shown.trials, shown.outcomes, 1 if value > usual[-1] else -1)
            far = len(usual) > _FEW_VALUES or gap > _FAR * (usual[-1] - usual[0])
            telling = not traces.confined and (far or count >= _ENOUGH_TO_TELL)
            rare_code = small and count < _RARE * counts.sum()
            suspect[place] = traces.unshown or (not traces.real and (telling or rare_code))
            unsure += [value] * (not suspect[place] and not traces.real)
    return suspect, unsure


def _outlying(values: Floats, counts: Integers) -> Flags:
    """Up to three outermost values, which recur, and lie further from the rest than those do from one another."""
    outlying, low, high = np.zeros(len(values), dtype=bool), 0, len(values) - 1
    centre = values[high // 2] if len(values) > _FEW_VALUES else 0
    for n_outside in range(1, min(3, len(values) - 2) + 1):
        low, high = (low + 1, high) if centre - values[low] > values[high] - centre else (low, high - 1)
        gap = np.concatenate([values[low] - values[:low], values[high + 1 :] - values[high]]).min()
        times = 0.5 if high - low >= _FEW_VALUES else 1 if n_outside == 1 else _FAR
        if gap > times * (values[high] - values[low]) and counts[low : high + 1].sum() >= 20:
            outlying[:low] = outlying[high + 1 :] = True
    return outlying & (counts >= _RECURS) & (values != 0)


def _is_detached(value: float, count: int, usual: Floats, n_usual: Integers) -> bool:
    """Outside the range of the other outcomes, which are in order: whether it lies too far off to be one of them."""
    end = 0 if value < usual[0] else -1
    gap, extent, n_others = abs(value - usual[end]), usual[-1] - usual[0], n_usual.sum()
    if value in _SMALL_CODES:
        # The next step of a scale such as 1 to 8 is no code, and nor is the last of a thinning tail.
        in_tail = len(usual) > 4 and gap <= 1 and count <= max(_RECURS, 2 * n_usual[end])
        off_scale = value != -1 and gap > max(extent / 2, np.diff(usual).min())
        return bool(n_others >= 20 and not in_tail and (value < 0 <= usual[0] or off_scale))
    if count >= _RARE * n_others and len(usual) <= _FEW_VALUES:
        return bool(gap > extent)
    tail = np.repeat(usual, n_usual)[:: 1 if end else -1][-max(20, int(n_others) // 20) :]
    return bool(gap > max(2 * abs(tail.mean() - tail[0]), extent / 20))


def _sticks_out(value: float, count: int, usual: Floats, n_usual: np.ndarray) -> bool:
    """Within the outcomes' range: whether it is off their round steps, or far commoner than its neighbours."""
    whole = (usual % 1 == 0).all() and np.abs(usual).max() < cells.LONGEST_EXACT
    if whole and (step := np.gcd.reduce(usual.astype(np.int64))) >= 5 and value % step:
        return True
    place = int(np.searchsorted(usual, value))
    return len(usual) > _FEW_VALUES and count >= 10 * n_usual[max(0, place - 3) : place + 3].max()


def _n_strays(values: Floats, counts: np.ndarray) -> int:
    """How many of the highest values are lone cells, beyond where the others' tail could reach."""
    for n_values in range(min(_MOST_STRAYS, len(values) - 2), 0, -1):
        lone = counts[-n_values:].max() < _RECURS and counts[-n_values:].sum() <= _MOST_STRAYS
        if lone and _is_beyond(values[-n_values], values[:-n_values], counts[:-n_values]):
            return n_values
    return 0


def _is_beyond(value: float, values: Floats, counts: np.ndarray) -> bool:
    """`values` are the other outcomes, in order, and all less than `value`."""
    n_others, highest = counts.sum(), values[-1]
    if counts[-1] >= (10 if len(values) == 2 else max(30, n_others / 20)):
        # So common a highest outcome is a ceiling, as 1 is among 0 and 1.
        return bool(value - highest >= (highest - values[0]) / 5)
    others = np.repeat(values, counts)
    middle, above = others[n_others // 2], others[n_others // 2 :].clip(max=others[-1 - n_others // 100])
    spread = np.sqrt(((above - middle) ** 2).mean())
    # Nothing at all is an outcome of almost any task.
    if n_others < 50 or value - middle < (5 if value else 7) * spread:
        return False
    # Rounded outcomes are spread over their step again, since ties would make the tail look short.
    unrounded = others + np.diff(values).min() * ((count_within(counts) + 0.5) / np.repeat(counts, counts) - 0.5)
    tail = unrounded[others > middle][-max(21, n_others // 100) :]
    if len(tail) <= 10:
        return False

    def expected(on_scale: Floats) -> float:
        """How many cells would lie so far out, if the tail fell exponentially on this scale."""
        excesses, reached = on_scale[1:-1] - on_scale[0], on_scale[-1] - on_scale[0]
        return float(len(excesses) * (excesses.sum() / (excesses.sum() + reached)) ** len(excesses))

    # Any tail may fall as slowly as a power, unless many cells show it to be light.
    light = n_others >= 1000 and others[-3] - middle < 4 * spread
    reach = np.append(tail, value) - others[n_others // 10]
    return expected(np.log(reach)) < 0.005 or bool(light and expected(reach) < 0.05)
