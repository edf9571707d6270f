"""What figures, pages and manuscripts call a quantity or a learner. It needs a learner's record, never its code."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from html import escape
from itertools import groupby
from typing import TYPE_CHECKING, Protocol

from hbelief.report import glossary

if TYPE_CHECKING:
    from hbelief.learners.contrast import Contrast
    from hbelief.logs.scale import Scale

_GREEK_NAMES = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi"
GREEK = {
    name: unicodedata.lookup(f"GREEK SMALL LETTER {name.replace('lambda', 'lamda').upper()}")
    for name in f"{_GREEK_NAMES} chi psi omega".split()
}
_CAPITALS = ("gamma", "delta", "theta", "lambda", "xi", "pi", "sigma", "phi", "psi", "omega")
_COMMANDS = {letter: rf"\{name} " for name, letter in GREEK.items()} | {"−": "-"}
_COMMANDS |= {GREEK[name].upper(): rf"\{name.title()} " for name in _CAPITALS}
_HALVES = {
    "pos": ("⁺", "good news"), "neg": ("⁻", "bad news"), "conf": ("ᶜ", "confirming news"),
    "disconf": ("ᵈ", "disconfirming news"),
}  # fmt: skip


class Described(Protocol):
    """A `Learner`, or the record that a result keeps of one."""

    @property
    def name(self) -> str: ...
    @property
    def contrasts(self) -> Sequence[Contrast]: ...
    @property
    def parameter_names(self) -> Sequence[str]: ...
    @property
    def wording(self) -> Mapping[str, Mapping[str, str]]: ...


@dataclass(frozen=True)
class Quantity:
    """All of it is plain text, but for `html` and `latex`, in which users' text is escaped."""

    code: str
    """As in `alpha_pos`."""
    name: str
    """As in "learning rate for good news"."""
    unit: str
    """As in "per unit of reward". Empty where none is known."""
    symbol: str
    """As in α⁺, or "w (trace)". Matplotlib draws it as it is."""
    html: str
    latex: str
    """For mathematics mode, without dollar signs."""

    @property
    def title(self) -> str:
        """The name, to start a line."""
        return _upper(self.name)

    @property
    def heading(self) -> str:
        """The name with its symbol, unless that would only repeat it."""
        repeats = "(" in self.symbol or (len(self.symbol) > 1 and self.symbol in self.name) or self.symbol == self.name
        return self.title if repeats else f"{self.title}, {self.symbol}"

    @property
    def label(self) -> str:
        """For an axis."""
        return f"{self.heading} ({self.unit})" if self.unit else self.heading

    @property
    def short_label(self) -> str:
        """For an axis under a title that gives the name."""
        symbol = "Estimate" if self.heading == self.title else self.symbol
        return f"{symbol} ({self.unit})" if self.unit else symbol


def quantity(code: str, learner: Described | str | None = None, scale: Scale | None = None) -> Quantity:
    """Of a parameter, a contrast, either on its link scale, an effect such as `asymmetry:group[b]`, or a correlation.

    A learner settles what a name means and what a contrast compares. The log's scale puts rewards in a value's unit.
    """
    target, is_effect, predictor = code.partition(":")
    if is_effect:
        whole = quantity(target, learner, scale)
        return replace(whole, code=code, name=f"{whole.name}: {predictor}")
    if pair := re.fullmatch(r"correlation\[(\w+), ?(\w+)\]", code):
        first, second = (quantity(part, learner, scale) for part in pair.groups())
        name = f"correlation of {first.name} and {second.name}"
        return _joined(code, name, "−1 to 1", "r({}, {})", "r({}, {})", first, second)
    if code.endswith(("_logit", "_link")):
        return _on_link_scale(code, learner, scale)
    if contrast := _contrast(code, learner):
        first, second = (quantity(rate, learner, scale) for rate in contrast)
        return _joined(code, _in_words(code), "difference of rates", "{} − {}", "{} - {}", first, second)
    symbol, name, unit = _entry(code, learner)
    if unit == glossary.ON_THE_SCALE:
        ends = [f"a reward of {end:.4g}".replace("-", "−") for end in (scale.low, scale.high)] if scale else []
        low, high = ends or ("the low outcome", "the high outcome")
        unit = unit.format(low=low, high=high)
    return Quantity(code, name, unit, *_typeset(symbol))


def learner_name(learner: Described | str) -> str:
    """As in "Rescorla–Wagner + choice trace". A user's learner or add-on keeps the name that they gave it."""
    base, *added = (learner if isinstance(learner, str) else learner.name).split("+")
    parts = []
    for part, known in [(base, glossary.LEARNERS), *((add_on, glossary.ADD_ONS) for add_on in added)]:
        unequal = part.removesuffix("-symmetric")
        parts.append(known[unequal] + ", equal rates" * (unequal != part) if unequal in known else part)
    return " + ".join(parts)


def _upper(text: str) -> str:
    return text[:1].upper() + text[1:] if text[:1].isascii() else text


def _in_words(code: str) -> str:
    """Of a contrast, or its level."""
    stem, _, rest = code.partition("_")
    return f"{stem}, {rest.replace('_', ' ')}" if rest and stem in ("asymmetry", "level") else code.replace("_", " ")


def _contrast(code: str, learner: Described | str | None) -> tuple[str, str] | None:
    if learner is None or isinstance(learner, str):
        return None
    return next(((pair.first, pair.second) for pair in learner.contrasts if pair.name == code), None)


def _on_link_scale(code: str, learner: Described | str | None, scale: Scale | None) -> Quantity:
    stem, _, ending = code.rpartition("_")
    if contrast := _contrast(stem, learner):
        rates = [quantity(rate, learner, scale) for rate in contrast]
        latex = r"\mathrm{{logit}}\,{} - \mathrm{{logit}}\,{}"
        return _joined(
            code, f"{_in_words(stem)} in logits", "difference of logits", "logit {} − logit {}", latex, *rates
        )
    whole = quantity(stem, learner, scale)
    return _joined(code, f"{whole.name} on the {ending} scale", f"{ending} scale", "g({})", "g({})", whole)


def _joined(code: str, name: str, unit: str, text: str, latex: str, *parts: Quantity) -> Quantity:
    symbol, html = (text.format(*(getattr(part, form) for part in parts)) for form in ("symbol", "html"))
    return Quantity(code, name, unit, symbol, html, latex.format(*(part.latex for part in parts)))


def _entry(code: str, learner: Described | str | None) -> glossary.Entry:
    """What the parameter declares comes first, then the glossary, then what its name suggests."""
    declared = {} if learner is None or isinstance(learner, str) else learner.wording.get(code, {})
    symbol, name, unit = _known(code, _glossary_of(learner)) or _suggested(code, learner)
    return declared.get("symbol", symbol), declared.get("label", name), declared.get("unit", unit)


def _glossary_of(learner: Described | str | None) -> dict[str, glossary.Entry]:
    base, *added = ("rw" if learner is None else learner if isinstance(learner, str) else learner.name).split("+")
    if base.removesuffix("-symmetric") not in glossary.LEARNERS:
        # A user's `gamma` or `decay` need not mean what ours does, nor their beta be per unit of reward.
        usual = glossary.CONVENTIONAL | {"beta": (*glossary.CONVENTIONAL["beta"][:2], "")}
        return usual | (glossary.ADDED if added else {})
    own = next((entries for family, entries in glossary.IN_FAMILIES.items() if base.startswith(family)), {})
    return glossary.CONVENTIONAL | glossary.ADDED | glossary.OF_THE_LIBRARY | own


def _known(code: str, entries: Mapping[str, glossary.Entry]) -> glossary.Entry | None:
    """An asymmetry, a stage or --vary puts more words after a known name."""
    stem = max((name for name in entries if f"{code}_".startswith(f"{name}_")), key=len, default=None)
    if stem is None:
        return None
    symbol, name, unit = entries[stem]
    core, _, subscript = symbol.partition("_")
    words = code.removeprefix(stem).split("_")[1:]
    if words and words[0] in _HALVES:
        mark, news = _HALVES[words.pop(0)]
        core, name = core + mark, f"{name} for {news}"
    phase = " ".join(words).replace("minus ", "−")
    subscript = ", ".join(filter(None, (subscript, phase)))
    return f"{core}_{subscript}".removesuffix("_"), f"{name}, {phase}" if phase else name, unit


def _suggested(code: str, learner: Described | str | None) -> glossary.Entry:
    stem, _, rest = code.partition("_")
    others = () if learner is None or isinstance(learner, str) else learner.parameter_names
    if stem in glossary.OF_A_PAIR and code not in others:
        symbol, name, unit = glossary.OF_A_PAIR[stem]
        return f"{symbol}_{rest}".removesuffix("_"), name + f", {rest.replace('_', ' ')}" * bool(rest), unit
    symbol = f"{GREEK.get(stem, stem)}_{rest.replace('_', ' ')}".removesuffix("_")
    entries = _glossary_of(learner)
    is_taken = any(entries[other][0] == symbol for other in others if other in entries)
    words = code.replace("_", " ").strip() or code
    return symbol if stem in GREEK and not is_taken else words, words, ""


def _typeset(symbol: str) -> tuple[str, str, str]:
    """As plain text, HTML and LaTeX."""
    core, _, word = symbol.partition("_")
    parts = {"": "", "<sub>": "", "<super>": ""}
    for letter in core:
        place = unicodedata.decomposition(letter).partition(" ")[0]
        is_shifted = place in ("<sub>", "<super>")
        parts[place if is_shifted else ""] += unicodedata.normalize("NFKC", letter) if is_shifted else letter
    base, below, above = parts[""], ", ".join(filter(None, (parts["<sub>"], word))), parts["<super>"]
    is_letter = len(base) == 1 or not any(letter.isascii() for letter in base)
    html = f"<i>{escape(base)}</i>" if is_letter else escape(base)
    html += f"<sup>{escape(above)}</sup>" * bool(above) + f"<sub>{escape(below)}</sub>" * bool(below)
    latex = base if len(base) == 1 and base.isascii() and base.isalpha() else _upright(base)
    latex += f"^{{{_upright(above)}}}" * bool(above) + f"_{{{_upright(below)}}}" * bool(below)
    return f"{core} ({word})" if word else core, html, latex


def _upright(text: str) -> str:
    """In LaTeX's mathematics mode, where nothing of a user's may act as a command."""
    special = {" ": r"\ ", "\\": r"\backslash ", "^": r"\wedge ", "~": r"\sim ", **{s: f"\\{s}" for s in "#$%&_{}"}}
    runs = []
    for is_word, letters in groupby(text, lambda letter: letter.isalpha() and letter not in _COMMANDS):
        run = "".join(_COMMANDS.get(letter) or special.get(letter, letter) for letter in letters)
        runs.append(run if not is_word else rf"\mathrm{{{run}}}" if run.isascii() else rf"\text{{{run}}}")
    written = "".join(runs)
    return written if written.endswith(r"\ ") or not written.endswith(" ") else f"{{{written[:-1]}}}"
