"""What a cell's text means. Columns are categorical, so each distinct text is interpreted once."""

import html
import json
import re
import unicodedata
import warnings
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from hbelief._util.arrays import Flags, Floats
from hbelief._util.files import unquote_formulas

BLANKS = frozenset({"", "na", "nan", "null", "n/a", "<na>", "undefined"})
NOTHING = BLANKS | {"none"}
"""`none` is no choice and no outcome, but may well be the name of a condition."""

LOOKALIKES_FIX = "If they are one, spell them alike. If not, give them clearly different names."
LONGEST_EXACT = 1e15
"""Past 15 digits, two identifiers can round to one float."""

_SPREADSHEET_ERROR = r"#(?:N/A|[A-Z][A-Z/0_]*[!?])"
_MARKUP = re.compile(r"""</?[A-Za-z][^<>]*>|_x00[01][0-9A-Fa-f]_|\x1b\[[0-9;]*m|\\[nrt]\b|^[bu](?=['"])""")
_CORE = re.compile(r"(?:[+\-−](?=\d))?[^\W_](?:.*[^\W_])?(?:[+\-](?![+\-]))?", re.DOTALL)
_RARER = 5
_DIGITS = re.compile("[0-9]+")
_TRUTH = {"true": 1.0, "false": 0.0}
_FLAGS = _TRUTH | {"yes": 1.0, "no": 0.0, "y": 1.0, "n": 0.0, "t": 1.0, "f": 0.0}
_NUMBER = r"^[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?$"
_CLOCK = r"[0-9]{1,2}:[0-9]{2}(:[0-9]{2}([.,][0-9]+)?)?"
_DECIMAL_COMMA = r"^([+-]?[0-9]*),([0-9]+(?:e[+-]?[0-9]+)?)$"


def header_key(name: object) -> str:
    """A column's name without regard to case, padding or the kind of gap between its words."""
    return "_".join((name if isinstance(name, str) else _text_of(name)).strip().strip("\ufeff").lower().split())


def text(values: pd.Series) -> pd.Categorical:
    """Any column as trimmed text, with "" for an absent value."""
    if values.dtype == object and pd.api.types.infer_dtype(values, skipna=True) != "string":
        values = values.map(_text_of, na_action="ignore")
    codes, distinct = pd.factorize(values)
    distinct = pd.Series(np.asarray(distinct) if isinstance(distinct, pd.CategoricalIndex) else distinct)
    texts = distinct.astype("str")
    if codes.min(initial=0) < 0:
        codes[codes < 0], texts[len(texts)] = len(texts), ""
    if pd.api.types.is_float_dtype(distinct):
        texts = texts.str.removesuffix(".0")
    return _merged(codes, unquote_formulas(texts.str.strip()))


def of_numbers(values: Floats) -> pd.Categorical:
    """Rounded, so that 0.1 + 0.2 is the same outcome as 0.3."""
    return text(pd.Series(values).round(12) + 0.0)


def one_key(cell: str) -> str:
    """The key in a list such as `['f']`, `['f', 'f']` or `f|f`. Any other cell is left as it is."""
    keys = {key.strip() for key in (cell[1:-1].split(",") if cell[:1] + cell[-1:] == "[]" else cell.split("|"))}
    return re.sub(r"""^u?(['"])(.*)\1$""", r"\2", keys.pop()) if len(keys) == 1 else cell


def _text_of(value: Any) -> str:
    if isinstance(value, list | tuple | np.ndarray):
        return "|".join(map(_text_of, value))
    if isinstance(value, dict):
        return json.dumps(value, default=str)
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _merged(codes: np.ndarray, texts: pd.Series) -> pd.Categorical:
    new_codes, distinct = pd.factorize(texts)
    return pd.Categorical.from_codes(
        codes if len(distinct) == len(texts) else new_codes[codes], pd.Index(distinct, dtype="str"), validate=False
    )


def distinct(column: pd.Categorical) -> pd.Series:
    return pd.Series(column.categories, dtype="str")


def recode(column: pd.Categorical, change: Callable[[pd.Series], pd.Series]) -> pd.Categorical:
    return _merged(column.codes, change(distinct(column)))


def in_use(column: pd.Categorical) -> pd.Categorical:
    """Without the texts that no row holds any more."""
    used = np.zeros(len(column.categories), dtype=bool)
    used[column.codes] = True
    if used.all():
        return column
    return pd.Categorical.from_codes((np.cumsum(used) - 1)[column.codes], column.categories[used], validate=False)


def rows_with(column: pd.Categorical, marked: pd.Series) -> Flags:
    """From a mark on each distinct text to one on each row."""
    return marked.to_numpy(bool).take(column.codes) if marked.any() else np.zeros(len(column), dtype=bool)


def is_blank(column: pd.Categorical, blanks: frozenset[str] = NOTHING) -> Flags:
    return rows_with(column, distinct(column).str.lower().isin(blanks))


def holds(column: pd.Categorical, codes: Sequence[str]) -> Flags:
    """The cells that are one of these codes, in any spelling."""
    return rows_with(column, _are_among(distinct(column), codes))


def without(column: pd.Categorical, codes: Sequence[str]) -> pd.Categorical:
    return recode(column, lambda texts: texts.mask(_are_among(texts, codes), "")) if codes else column


def _are_among(texts: pd.Series, codes: Sequence[str]) -> pd.Series:
    return label_keys(texts).isin([label_key(code) for code in codes]) if codes else texts.isin([])


def _parse(texts: pd.Series) -> Floats:
    plain = pc.replace_substring(pc.utf8_lower(pa.array(texts, pa.large_string())), "−", "-")
    plain = pc.replace_substring_regex(plain, _DECIMAL_COMMA, r"\1.\2")
    valid = pc.if_else(pc.match_substring_regex(plain, _NUMBER), plain, None)
    numbers = pc.cast(valid, pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def numbers(column: pd.Categorical) -> Floats:
    """NaN where a cell is blank or no number. `true` and `false` count as 1 and 0."""
    texts = distinct(column)
    parsed = _parse(texts)
    for place in np.flatnonzero(np.isnan(parsed) & texts.str.len().isin([4, 5]).to_numpy()):
        parsed[place] = _TRUTH.get(texts[place].lower(), np.nan)
    return parsed.take(column.codes)


def maybe_thousands(column: pd.Categorical, mark: str) -> Flags:
    """Cells such as 1,000, unless another cell, such as 0,5, shows the mark to be a decimal one."""
    texts = distinct(column)
    marked = texts.str.contains(mark, regex=False)
    if not marked.any():
        return rows_with(column, marked)
    grouped = texts.str.fullmatch(rf"[+-]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}")
    return rows_with(column, grouped & (grouped == marked).all())


def flags(column: pd.Categorical) -> Floats:
    """1, 0, or NaN where a cell is blank or no flag."""
    texts = distinct(column)
    parsed = _parse(texts)
    words = texts.str.lower().map(_FLAGS).to_numpy(np.float64)
    return np.where((parsed == 0) | (parsed == 1), parsed, words)[column.codes]


def label_keys(texts: pd.Series) -> pd.Series:
    """Equal for texts that are one label: `1` and `1.0`, `left` and `Left`."""
    parsed = _parse(texts)
    exact = ~np.isnan(parsed) & (np.abs(parsed) < LONGEST_EXACT)
    written = pd.Series(parsed[exact] + 0.0).astype("str").str.removesuffix(".0")
    keys = as_seen(texts).str.lower()
    keys[exact] = written.to_numpy()
    return keys


def subject_keys(names: pd.Series) -> pd.Series:
    """Equal for names that a program has saved in two ways: `1` and `1.0`, but not `1` and `01`."""
    return as_seen(names).str.replace(r"(^|/)(-?[0-9]+)[.,]0+(/|$)", r"\1\2\3", regex=True)


def as_seen(texts: pd.Series) -> pd.Series:
    """Equal for texts that look the same, such as an é of one code point and of two."""
    if texts.str.isascii().all():
        return texts
    return texts.str.normalize("NFC").str.replace("[\u200b\u2060\ufeff]", "", regex=True).str.replace("\xa0", " ")


def label_key(label: object) -> str:
    return str(label_keys(pd.Series([_text_of(label).strip()], dtype="str"))[0])


def labels(column: pd.Categorical, blanks: frozenset[str] = NOTHING) -> pd.Categorical:
    """One spelling for each label, and "" for a blank."""

    def respell(texts: pd.Series) -> pd.Series:
        keys = label_keys(texts)
        spelling = texts.where(np.isnan(_parse(texts)), keys)
        return spelling.sort_values().groupby(keys).transform("first").sort_index().mask(keys.isin(blanks), "")

    return recode(column, respell)


def are_errors(texts: pd.Series) -> pd.Series:
    """Such as #N/A and #DIV/0!, which a spreadsheet shows where a formula failed."""
    return texts.str.fullmatch(_SPREADSHEET_ERROR)


def lookalikes(texts: pd.Series) -> list[str]:
    """Spellings that could be one label or two: `old` and `old.`, or `1.1` and `1.10`. Empty if there are none."""
    numbers = _parse(texts)
    spelling = label_keys(texts).mask(numbers % 1 > 0, texts.str.replace(",", ".").str.lstrip("+0"))
    bare = label_keys(texts.where(~np.isnan(numbers), texts.str.strip(".,;: ").str.replace(r"[\s_]+", " ", regex=True)))
    distinct_spellings = bare[~spelling.duplicated() & (bare != "")]
    shared = distinct_spellings[distinct_spellings.duplicated(keep=False)]
    return texts[shared.index[shared == shared.iloc[0]]].tolist() if len(shared) else []


def bare(texts: pd.Series) -> pd.Series:
    """Without markup, or stray characters at either end. Signs stay, as in -5 and CS+."""
    marked = texts.str.contains(r"^[^A-Za-z0-9]|[^A-Za-z0-9]$|_x00|[^ -~]|<") & np.isnan(_parse(texts))
    return texts.mask(marked, texts[marked].map(_bare)).astype("str")


def _bare(text: str) -> str:
    text = _MARKUP.sub("", unicodedata.normalize("NFKC", html.unescape(text).replace("ï»¿", "")))
    core = _CORE.search(text)
    return core[0] if core else ""


def in_disguise(column: pd.Categorical, labels: Collection[str], rare: bool = False) -> Flags:
    """The cells that are none of these labels, but would be one without markup or stray characters.

    With `rare`, only a spelling that is far rarer than the label's own counts, as `A*` may be a label beside `A`.
    """
    texts, keys = distinct(column), label_keys(pd.Series(list(labels), dtype="str"))
    own, plain = label_keys(texts), label_keys(bare(texts))
    alike = plain.isin(set(keys) - {""}) & ~own.isin(keys)
    if rare and alike.any():
        counts = pd.Series(np.bincount(column.codes, minlength=len(texts))).groupby(own).sum()
        alike &= _RARER * own.map(counts) < plain.map(counts)
    return rows_with(column, alike)


def joined(columns: list[pd.Categorical], separator: str) -> pd.Categorical:
    """Each row's texts as one; blank where all of them are."""
    combination = pd.DataFrame(dict(enumerate(columns))).groupby(list(range(len(columns)))).ngroup().to_numpy()
    example = np.unique(combination, return_index=True)[1]
    parts = [pd.Series(column[example]).astype("str") for column in columns]
    texts = parts[0].str.cat(parts[1:], sep=separator)
    return _merged(combination, texts.mask(texts == separator * (len(columns) - 1), ""))


def moments(column: pd.Categorical) -> list[Floats]:
    """Each way to read a column of dates or times of day, in seconds: day first and month first may both fit."""
    texts = distinct(column)
    texts = texts[~texts.str.lower().isin(NOTHING)]
    if not len(texts) or not texts.str.contains(":", regex=False).all():
        return []
    if texts.str.fullmatch(_CLOCK).all():
        texts = "1970-01-01 " + texts.str.replace(",", ".")
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        guesses = [guess_datetime_format(texts.iloc[0], dayfirst=day_first) for day_first in (False, True)]
    layouts = ["ISO8601"] if re.match("[0-9]{4}-", texts.iloc[0]) else dict.fromkeys(filter(None, guesses))
    parsed = [pd.to_datetime(texts, format=layout, errors="coerce", utc=True) for layout in layouts]
    seconds = [(times - pd.Timestamp(0, tz="UTC")).dt.total_seconds() for times in parsed if times.notna().all()]
    return [times.reindex(range(len(column.categories))).to_numpy()[column.codes] for times in seconds]


def natural_key(label: object) -> tuple[str, str]:
    """Sorts as a reader would: 2 before 10."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(24), str(label)), str(label)


def naturally_sorted(column: pd.Categorical) -> pd.Categorical:
    """With its categories in an order that does not depend on the rows'."""
    column = in_use(column)
    return column.reorder_categories(sorted(column.categories.tolist(), key=natural_key))


def typed(column: pd.Categorical) -> Floats | pd.Categorical:
    """Numbers where every cell is one or blank; otherwise labels."""
    column = in_use(column)
    each_once = pd.Categorical.from_codes(np.arange(len(column.categories)), dtype=column.dtype)
    parsed = numbers(each_once)
    if (np.isnan(parsed) & ~is_blank(each_once)).any() or (np.abs(parsed) >= LONGEST_EXACT).any():
        return labels(column, BLANKS)
    return parsed.take(column.codes)
