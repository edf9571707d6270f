"""The symbol of everything in one learner's equations, no two alike, and the key that explains them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hbelief.report import glossary, names
from hbelief.report.equations import vocabulary
from hbelief.report.equations.arranging import NEXT, OTHER, RATE, STEP
from hbelief.report.equations.model import Model
from hbelief.report.equations.terms import Source, Term
from hbelief.report.writing.mathematics import (
    Fenced,
    Math,
    Scripts,
    Token,
    applied,
    name,
    operator,
    row,
    symbol_in,
)

OPTION, TRIAL, ANY_KEY = map(name, "its")
NEXT_TRIAL, FIRST_TRIAL = row(TRIAL, operator("+"), name("1")), name("1")
BOUND = "jmn"
_RESERVED = "crsROSETPpx"
_PRIME = "\N{PRIME}"


class Meaning(NamedTuple):
    """One entry of the key."""

    symbol: Math
    text: str
    code: str = ""
    """A parameter's name in hbelief."""


class _Stem(NamedTuple):
    """A symbol, before its trial and its option."""

    base: Math
    above: Math | None = None

    def marked(self, mark: Math) -> "_Stem":
        return _Stem(self.base, row(self.above, mark))

    def at(self, when: Math | None, *arguments: Math) -> Math:
        return applied(Scripts(self.base, when, self.above) if when or self.above else self.base, *arguments)


def _stem(symbol: str) -> _Stem:
    core, _, word = symbol.partition("_")
    return _Stem(name(core), Token("word", word) if word else None)


def label(text: str) -> Math:
    """Of an option or of a column's level."""
    return name(text) if text.isdecimal() else Token("text", f"“{text}”")


class Notation:
    def __init__(self, model: Model, learner: names.Described, defined: Iterable[Term]) -> None:
        self._learner, self._states = learner, {state.name: state for state in model.states}
        base, *added = learner.name.split("+")
        is_ours = base.removesuffix("-symmetric") in glossary.LEARNERS
        self._words = vocabulary.OF_ANY_LEARNER | (vocabulary.OF_ADD_ONS if added or is_ours else {})
        self._words |= vocabulary.OF_THE_LIBRARY if is_ours else {}
        self.key: dict[Math, Meaning] = {}
        self.parameters = {own: self._parameter(own) for own in model.parameters}
        self._taken = {_Stem(name(letter)) for letter in _RESERVED}
        self.states = {state: self._new(state) for state in self._states}
        self._named: dict[Term, _Stem] = {}
        own_lines = [own for own in defined if not own.data.startswith(NEXT)]
        in_all, so_far, stems = Counter(own.data for own in own_lines), Counter[str](), dict[str, _Stem]()
        for own in own_lines:
            so_far[own.data] += 1
            if own.data.startswith(STEP):
                self._named[own] = self.states[own.data.removeprefix(STEP)].marked(operator(_PRIME * so_far[own.data]))
                continue
            stem = stems[own.data] = stems.get(own.data) or self._new(own.data)
            self._named[own] = stem.marked(Fenced(name(str(so_far[own.data])))) if in_all[own.data] > 1 else stem

    def _parameter(self, code: str) -> Math:
        symbol = symbol_in(names.quantity(code, self._learner).html)
        is_an_index = symbol in (OPTION, TRIAL, ANY_KEY, *map(name, BOUND))
        return Scripts(symbol, Token("word", "par")) if is_an_index else symbol

    def _new(self, called: str) -> _Stem:
        if called == OTHER:
            return _Stem(name("x"))
        own = called.removeprefix(RATE)
        word = _Stem(name(names.GREEK.get(own, own)))
        wanted = [_stem(self._words[called][0])] if called in self._words else []
        if called.startswith(RATE):
            symbol = symbol_in(names.quantity(own, self._learner).html)
            wanted = [
                _Stem(symbol.base, row(symbol.below, symbol.above)) if isinstance(symbol, Scripts) else _Stem(symbol)
            ]
        numbered = (word.marked(name(str(number))) for number in range(2, len(self._taken) + 3))
        stem = next(
            own for own in (*wanted, word, *numbered) if own not in self._taken and not self._is_parameter(own, called)
        )
        self._taken.add(stem)
        return stem

    def _is_parameter(self, stem: _Stem, called: str) -> bool:
        """What a user has named may be printed with no trial, and then must not look like a parameter."""
        is_theirs = called not in self._words and not called.startswith(RATE)
        return is_theirs and stem.at(None) in self.parameters.values()

    def explained(self, symbol: Math, text: str, code: str = "") -> Math:
        self.key.setdefault(symbol, Meaning(symbol, text, code))
        return symbol

    def of_trial(self, letters: str, meaning: str, option: Math | None = None) -> Math:
        """Something that the log says of each trial."""
        stem = _Stem(name(letters))
        self.explained(stem.at(TRIAL, *[OPTION] * bool(option)), meaning)
        return stem.at(TRIAL, *filter(None, [option]))

    def column(self, column: str, meaning: str, option: Math | None = None) -> Math:
        """One whose name is a letter is set apart from the symbols that have it."""
        return self.of_trial(column if len(column) > 1 else f"{column}-column", meaning, option)

    def choice(self, column: str = "choice") -> Math:
        if column == "choice":
            return self.of_trial("c", "the option chosen")
        return self.column(column, f"the option that the column {column} names")

    def keys_of(self, state: str) -> list[Math]:
        is_alone = len({key for own in self._states.values() for key in own.keys}) == 1
        return [
            self.of_trial("s", f"the trial’s {key}") if is_alone else self.column(key, f"the trial’s {key}")
            for key in self._states[state].keys
        ]

    def state(self, state: str, option: Math, when: Math = TRIAL, keys: Sequence[Math] | None = None) -> Math:
        return self._with_arguments(self.states[state], state, option, when, keys)

    def _with_arguments(self, stem: _Stem, state: str, option: Math, when: Math, keys: Sequence[Math] | None) -> Math:
        per_option = not self._states[state].shared
        if state in self._words:
            plain = self.states[state].at(TRIAL, *self.keys_of(state), *[OPTION] * per_option)
            self.explained(plain, self._words[state][1])
        return stem.at(when, *(self.keys_of(state) if keys is None else keys), *[option] * per_option)

    def named(self, own: Term, option: Math) -> Math:
        elsewhere = [ANY_KEY] if any(source.kind == "elsewhere" for source in own.sources) else None
        if own.data.startswith(NEXT):
            return self.state(own.data.removeprefix(NEXT), option, NEXT_TRIAL)
        if own.data.startswith(STEP):
            state = own.data.removeprefix(STEP)
            self.explained(Token("text", "a primed state"), "that state part-way through its update")
            return self._with_arguments(self._named[own], state, option, TRIAL, elsewhere)
        is_constant = all(source.kind == "parameter" or _is_constant(source) for source in own.sources)
        stem, when = self._named[own], None if is_constant and not own.data.startswith(RATE) else TRIAL
        meaning = self._words.get(own.data, ("", ""))[1]
        if own.data.startswith(RATE):
            meaning = f"the {names.quantity(own.data.removeprefix(RATE), self._learner).name} that applies"
        if meaning:
            self.explained(stem.at(when, *elsewhere or [], *[OPTION] * own.per_option), meaning)
        return stem.at(when, *elsewhere or [], *[option] * own.per_option)

    def symbol(self, source: Source, option: Math) -> Math:
        match source:
            case ("parameter", code, *_):
                called = names.quantity(code, self._learner).name
                return self.explained(self.parameters[code], f"the {called}" * (called != code), code)
            case ("state", state, *_):
                return self.state(state, option)
            case ("elsewhere", state, *_):
                return self.state(state, option, keys=[ANY_KEY])
            case ("at key", state, key, _):
                return self.state(state, option, keys=[label(key)])
            case ("field", "outcome", *_):
                return self.of_trial("r", "the option’s outcome, on the learner’s scale", option)
            case ("field", constant, *_):
                letter, word = _stem(vocabulary.CONSTANTS[constant][0])
                return self.explained(Scripts(letter, word), vocabulary.CONSTANTS[constant][1])
            case ("reward", *_):
                return self.of_trial("R", "the option’s reward, in the log’s own units", option)
            case ("time", column, *_):
                stem = _Stem(name("T"), None if column == "choice" else Token("word", column))
                return self.explained(stem.at(TRIAL), "the response time in seconds")
            case ("number", column, *_):
                return self.column(column, f"the number in the column {column}")
            case ("of_option", column, *_):
                return self.column(column, f"the option’s number in the columns {column}_<option>", option)
        return Token("text", source.name)


def _is_constant(source: Source) -> bool:
    return source.kind == "field" and source.name in vocabulary.CONSTANTS
