"""One random trial, worked out twice: from a learner's own expressions, and by reading its printed MathML.

The reader knows only what the page shows: the symbols, the key, and the usual order of operations.
"""

import math
import re
from collections import defaultdict
from xml.etree import ElementTree

import numpy as np
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import toposort
from scipy import special

from hbelief.learners.step import clock_of, step_of
from hbelief.learners.symbols import Across, source_of
from hbelief.learners.trial import ON_THE_LEFT
from hbelief.report.writing import markup
from hbelief.report.writing.mathematics import Scripts, name
from tests.support.accumulators import wiener

ELSEWHERE = 99
"""A key that is never the trial's own."""


def code_of(label):
    """Options and the levels of columns are 1, 2 and so on."""
    return int(label) if label.isdecimal() else 1 + len(label) % 2


class Trial:
    def __init__(self, learner, rng):
        self.step = step = step_of(learner)
        limits = [step.most_options, *(rule.most_options for stage in step.stages for rule in stage.rule.parts)]
        self.options = np.arange(1, 1 + min(limit or 3 for limit in limits))
        size, self.missed = len(self.options), step.learns_on_misses and rng.random() < 0.3
        self.offered = np.isin(self.options, rng.choice(self.options, rng.integers(2, size + 1), replace=False))
        self.choice, self.left = rng.choice(self.options[self.offered]), rng.choice(self.options)
        self.shown = self.offered & (rng.random(size) < 0.6)
        self.outcome = np.where(rng.random(size) < 0.4, rng.integers(0, 2, size), rng.random(size))
        self.forced, self.time = rng.random() < 0.4, rng.uniform(1.1, 2)
        self.zero, self.span, self.start = rng.choice([0, 0.5, -0.3]), rng.uniform(0.5, 300), rng.random()
        self.parameters = {own.name: float(own.natural(rng.normal(-1, 0.5, 1))[0]) for own in learner.parameters}
        self.parameters |= {own: rng.uniform(0.1, 0.5) for own in self.parameters if own.startswith("non_decision")}
        numbers = {source.column for source in step.columns if source.kind == "number"}
        self.columns = defaultdict(lambda: rng.choice(self.options[self.offered]), choice=self.choice)
        self.columns |= {own: rng.uniform(0.5, 4) for own in sorted(numbers - {"block", "context"})}
        self.of_options = defaultdict(lambda: rng.uniform(0.5, 4, size))
        self._states = defaultdict(lambda: rng.uniform(0.1, 0.9, size))

    def state(self, state, *keys):
        held = self._states[state, keys]
        return held[[0] * len(held)] if self.step.states[state].declared.shared else held

    def keys(self, state):
        return [self.columns[key] for key in self.step.states[state].declared.own_keys]

    def _input(self, source):
        fields = {
            "outcome": self.outcome, "shown": self.shown, "offered": self.offered, "forced": self.forced,
            "chosen": (self.options == self.choice) & (not self.missed), "missed": self.missed, "played": True,
            "exists": True, "zero": self.zero, "span": self.span, "initial_value": self.start,
        }  # fmt: skip
        return {
            "field": lambda: fields[source.column],
            "number": lambda: self.columns[source.column],
            "equals": lambda: self.columns[source.column] == code_of(source.label),
            "of_option": lambda: self.of_options[source.column],
            "named_in": lambda: self.options == self.columns[source.column],
            "response": lambda: self.options == self.columns[source.column],
            "is_option": lambda: self.options == code_of(source.label),
            "first": lambda: self.options == self.left,
            "sorts_first": lambda: self.options == self.options[self.offered][0],
        }[source.kind]()

    def of_learner(self, expression, still=()):
        """For each option. A state in `still` holds its first value."""
        step = self.step
        known = dict(zip(step.parameters, self.parameters.values(), strict=True))
        known |= {ON_THE_LEFT: self.options == self.left} | {
            clock_of(own.column).seconds: self.time for own in step.stages
        }
        for state, own in step.states.items():
            known |= {own.variable: self.state(state, *self.keys(state)), own.other: self.state(state, ELSEWHERE)}
            known |= {at: self.state(state, code_of(key)) for key, at in own.at_keys.items()}
            known |= {own.variable: self.of_learner(own.declared.start)} if state in still else {}

        def value(own):
            found = (
                known[own] if own in known else own.data if isinstance(own, Constant) else self._input(source_of(own))
            )
            return np.broadcast_to(found, self.options.shape).astype(own.dtype)

        for node in toposort([expression]):
            given = list(map(value, node.inputs))
            with np.errstate(all="ignore"):
                known[node.out] = (
                    _across(node.op.kind, *given)
                    if isinstance(node.op, Across)
                    else [node.op.scalar_op.impl(*own) for own in zip(*given, strict=True)]
                )
        return value(expression)


def _across(kind, value, among):
    top = value[among].max(initial=-np.inf)
    if kind == "weights":
        return np.where(among, np.exp(value - top), 0)
    return top if kind in ("max", "top") else value[among].prod() if kind == "product" else value[among].sum()


def _wald(time, drift, distance):
    return distance / math.sqrt(2 * math.pi * time**3) * math.exp(-((drift * time - distance) ** 2) / (2 * time))


def _wald_so_far(time, drift, distance):
    near, far = ((drift * time + sign * distance) / math.sqrt(time) for sign in (-1, 1))
    return special.ndtr(near) + math.exp(2 * drift * distance) * special.ndtr(-far)


_FUNCTIONS = {
    "exp": lambda own: np.exp(np.longdouble(own)), "ln": np.log, "max": max, "min": min, "sgn": np.sign,
    "logistic": special.expit, "tanh": np.tanh, "Φ": special.ndtr, "f": _wald, "F": _wald_so_far,
    "Wiener": lambda *given: wiener(*given)[0], "∅": set(),
}  # fmt: skip
_SIGNS = {
    "\u2062": "*", "⋅": "*", "\u2061": "", "−": "-", "=": "==", "≠": "!=", "≤": "<=", "≥": ">=",
    "∈": "in", "∉": "not in", "true": "True", "false": "False",
}  # fmt: skip
_FENCES = {"(": "({})", "[": "float({})", "|": "size({})"}
_OVER = {"∑": "sum", "∏": "math.prod", "max": "largest", "min": "smallest"}


def _id(element):
    """Equal for symbols that look alike."""
    return element.text or f"{element.tag}({' '.join(map(_id, element))})"


def _parsed(formula):
    return ElementTree.fromstring(markup.formula(formula))


class Reader:
    def __init__(self, printed, trial):
        self._trial, self._names = trial, {}
        self._scope = {
            "math": math, "size": lambda own: len(own) if isinstance(own, set) else abs(own), "OPTIONS": trial.options,
            "largest": lambda own: max(own, default=-np.inf), "smallest": lambda own: min(own, default=np.inf),
        }  # fmt: skip
        for word, function in _FUNCTIONS.items():
            self._learn(word, function)
        for meaning in printed.key:
            self._read_key(meaning)
        self._symbols = {state.name: symbol for state, symbol in printed.states}
        for state, symbol in self._symbols.items():
            self._learn(self._at(symbol, "t"), self._held(state))
        self._chances, self._definitions = [], defaultdict(list)
        equations = [
            ElementTree.fromstring(markup.equation(own))[0]
            for own in (*printed.choosing, *printed.learning, *printed.starting)
        ]
        for left, _, right in equations:
            self._define(left, right)

    def _learn(self, symbol, value):
        self._scope[self._names.setdefault(symbol, f"symbol_{len(self._names)}")] = value

    def _at(self, symbol, *when):
        base, above = (symbol.base, symbol.above) if isinstance(symbol, Scripts) else (symbol, None)
        element = _parsed(Scripts(base, name("t"), above))
        element[1] = ElementTree.fromstring(f"<mrow>{''.join(f'<mi>{own}</mi>' for own in when)}</mrow>")
        element[1] = element[1] if len(when) > 1 else element[1][0]
        return _id(element)

    def _held(self, state):
        trial, declared = self._trial, self._trial.step.states[state].declared
        if declared.shared:
            return (lambda *keys: trial.state(state, *keys)[0]) if declared.own_keys else trial.state(state)[0]
        return _of_option(lambda *given: trial.state(state, *given[:-1])[given[-1] - 1])

    def _read_key(self, meaning):
        trial, element = self._trial, _parsed(meaning.symbol)
        symbol = _id(element[0] if element.tag == "mrow" and len(element) == 3 else element)
        sets = {"options on offer": trial.offered, "outcomes are shown": trial.shown, "context’s options": slice(None)}
        facts = {
            "the option chosen": lambda: None if trial.missed else trial.choice,
            "the option’s outcome, on": lambda: _of_option(lambda own: trial.outcome[own - 1]),
            "the option’s reward": lambda: _of_option(lambda own: (trial.outcome[own - 1] - trial.zero) * trial.span),
            r"the option’s number in the columns (\w+)_<": lambda own: lambda which: trial.of_options[own][which - 1],
            r"the (?:trial’s|number in the column|option that the column) (\w+)(?: names)?$": trial.columns.__getitem__,
            "the option on the left": lambda: trial.left,
            "the option on offer whose": lambda: trial.options[trial.offered][0],
            "the response time": lambda: trial.time,
            "the log’s starting": lambda: trial.start,
            "the outcome that stands for": lambda: trial.zero,
            "the difference in reward": lambda: trial.span,
            **{f"the set of .*{text}": lambda own=own: set(trial.options[own]) for text, own in sets.items()},
        }  # fmt: skip
        if meaning.code:
            assert symbol not in self._names, f"{symbol} has two meanings"
            self._learn(symbol, trial.parameters[meaning.code])
        for pattern, fact in facts.items():
            if found := re.match(pattern, meaning.text):
                self._learn(symbol, fact(*found.groups()))

    def _define(self, left, right):
        head, arguments = (left[0], left[2][1]) if left.tag == "mrow" else (left, None)
        if _id(head) in ("P", "p"):
            self._chances.append(eval(f"lambda i: {self._source(right)}", self._scope))
            return
        symbol, listed = (
            _id(head),
            [] if arguments is None else list(arguments) if arguments.tag == "mrow" else [arguments],
        )
        names = [_id(own) if _id(own) in ("i", "s") else f"_{place}" for place, own in enumerate(listed[::2])]
        assert symbol not in self._names or ("s" in names) != any("s" in own for own, _ in self._definitions[symbol])
        function = eval(f"lambda {', '.join(names)}: {self._source(right)}", self._scope)
        self._definitions[symbol].append((names, function))

        def either(*given):
            own = self._definitions[symbol]
            return next((call for names, call in own if ("s" in names) == (ELSEWHERE in given)), own[0][1])(*given)

        with np.errstate(all="ignore"):
            self._learn(symbol, _of_option(either) if names else function())

    def _source(self, element):
        symbol, parts = _id(element), list(element)
        if symbol in self._names and element.tag not in ("mo", "mn"):
            return self._names[symbol]
        if symbol == "msup(i \N{PRIME})":
            return f"({self._trial.options[self._trial.offered].sum()} - i)"
        if not parts:
            return self._token(element.tag, element.text.replace("\xa0", " "))
        if element.tag == "mrow" and parts[0].tag == "munder":
            return f"{_OVER[parts[0][0].text]}([{self._source(parts[1])} {self._range(parts[0][1])}])"
        if element.tag == "mrow" and parts[0].text == "{":
            if parts[1].tag != "mtable":
                return f"{{{self._range(parts[1]).split()[1]} {self._range(parts[1])}}}"
            return (
                "("
                + " ".join(f"{self._source(value[0])} {self._source(when[0])} else" for value, when in parts[1])[:-5]
                + ")"
            )
        if element.tag == "mrow" and parts[0].text in _FENCES:
            return _FENCES[parts[0].text].format(self._source(parts[1]))
        pattern = {"mfrac": "(({}) / ({}))", "msup": "({}) ** ({})", "msqrt": "math.sqrt({})"}.get(element.tag)
        sources = list(map(self._source, parts))
        return pattern.format(*sources) if pattern else " ".join(sources)

    def _range(self, below):
        index, condition = (below.text, "True") if below.text else (below[0].text, self._source(below))
        return f"for {index} in OPTIONS if {condition.removeprefix(f'{index} :').replace(' , j', ' and j')}"

    def _token(self, tag, text):
        if found := re.fullmatch("the trial is (forced|free|missed|not missed)", text):
            trial = self._trial
            return str(
                {"forced": trial.forced, "free": not trial.forced, "missed": trial.missed}.get(
                    found[1], not trial.missed
                )
            )
        assert tag != "mi" or text in "ijmns", f"{text} is not explained"
        return (
            str(code_of(text[1:-1])) if text.startswith("“") else "" if text == "otherwise" else _SIGNS.get(text, text)
        )

    def chance(self, stage, option):
        return self._chances[stage](option)

    def state(self, state, *when, keys):
        """For each option."""
        declared, found = (
            self._trial.step.states[state].declared,
            self._scope[self._names[self._at(self._symbols[state], *when)]],
        )
        with np.errstate(all="ignore"):
            return [
                found(*keys, *[own] * (not declared.shared)) if callable(found) else found
                for own in self._trial.options
            ]


def _of_option(function):
    """On a missed trial, a term of the chosen option is 0."""
    return lambda *given: 0.0 if None in given else function(*given)
