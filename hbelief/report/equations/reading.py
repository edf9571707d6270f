"""From a learner's symbolic step to a model in plain values."""

from collections.abc import Callable
from functools import lru_cache, partial, reduce

import numpy as np
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import toposort

from hbelief._util.arrays import Tensor
from hbelief.learners import rules, timed_rules
from hbelief.learners.contract import Learner
from hbelief.learners.step import PLAYED, TRIAL, Stage, step_of
from hbelief.learners.symbols import ELAPSED, Across, number, source_of
from hbelief.learners.trial import ON_THE_LEFT
from hbelief.report.equations import terms
from hbelief.report.equations.model import NO_REWARD, SPAN, Choice, Memory, Model, Range
from hbelief.report.equations.terms import (
    OFFERED,
    ONE,
    TRUE,
    Term,
    add,
    as_condition,
    as_number,
    call,
    choose,
    divide,
    multiply,
    named,
    subtract,
)

_HALF, _TWO = terms.number(0.5), terms.number(2)
_IN_LOG_UNITS = multiply(subtract(terms.symbol("field", "outcome", per_option=True), NO_REWARD), SPAN)
_RELATIONS = {"LT": "<", "LE": "≤", "GT": ">", "GE": "≥", "EQ": "=", "NEQ": "≠"}
_FUNCTIONS = {"Log": "ln", "Sign": "sgn", "Maximum": "max", "Minimum": "min", "Sigmoid": "logistic"}
_ARITHMETIC: dict[str, Callable[..., Term]] = {
    "Add": lambda *args: reduce(add, args),
    "Sub": subtract,
    "Mul": multiply,
    "TrueDiv": divide,
    "Neg": terms.negative,
    "Pow": terms.power,
    "Sqr": lambda base: terms.power(base, _TWO),
    "Reciprocal": partial(divide, ONE),
    "Log1p": lambda value: call("ln", add(ONE, value)),
    "Expm1": lambda value: subtract(call("exp", value), ONE),
    "Softplus": lambda value: call("ln", add(ONE, call("exp", value))),
    "Clip": lambda value, low, high: call("min", call("max", value, low), high),
    "IntDiv": lambda above, below: call("floor", divide(above, below)),
    "Second": lambda _, value: value,
    **{name: partial(terms.compare, relation) for name, relation in _RELATIONS.items()},
}
_LOGIC: dict[str, Callable[..., Term]] = {
    "AND": terms.both,
    "OR": terms.either,
    "Invert": terms.negated,
    "XOR": lambda first, second: terms.compare("≠", as_number(first), as_number(second)),
}


@lru_cache(maxsize=256)
def model_of(learner: Learner) -> Model:
    step, reader = step_of(learner), _Reader(learner)
    states = [
        Memory(
            name, own.declared.shared, own.declared.own_keys, own.declared.lasts,
            *map(reader.number, (own.declared.start, own.next, own.other_next)),
        )
        for name, own in step.states.items()
    ]  # fmt: skip
    parameters = {own.name: Range(*own.bounds, own.per_outcome) for own in learner.parameters}
    return Model(list(map(reader.choice, step.stages)), states, parameters, step.learns_on_misses, learner.source)


class _Reader:
    def __init__(self, learner: Learner) -> None:
        step = step_of(learner)
        self._learns_on_misses = step.learns_on_misses
        # The equations are those of a trial that is learned from.
        self._read = {PLAYED: TRUE, ON_THE_LEFT: terms.flag("first"), ELAPSED: terms.symbol("elapsed")}
        self._read |= {own: terms.symbol("parameter", own.name) for own in step.parameters}
        for name, state in step.states.items():
            symbol = partial(terms.symbol, name=name, per_option=not state.declared.shared)
            self._read |= {state.variable: symbol("state"), state.other: symbol("elsewhere")}
            self._read |= {own: symbol("at key", label=key) for key, own in state.at_keys.items()}

    def number(self, given: object) -> Term:
        tensor = number(given)
        for node in toposort([tensor], blockers=list(self._read)):
            for output in node.outputs:
                made = self._applied(node.op, output.dtype, list(map(self._leaf, node.inputs)))
                self._read[output] = named(output.name, made) if output.name else made
        return as_number(self._leaf(tensor))

    def _leaf(self, tensor: Tensor) -> Term:
        if tensor in self._read:
            return self._read[tensor]
        if isinstance(tensor, Constant) and np.size(tensor.data) == 1 and np.asarray(tensor.data).dtype.kind in "biuf":
            return terms.number(np.asarray(tensor.data).item())
        if isinstance(tensor, Constant):
            return terms.symbol("constant", str(np.asarray(tensor.data).tolist()))
        if not (source := source_of(tensor)):
            return terms.symbol("constant", str(tensor))
        if source.kind == "field" and source.column == "missed" and not self._learns_on_misses:
            return terms.FALSE
        return (terms.flag if source.is_flag else terms.symbol)(*source, per_option=source.per_option)

    def _applied(self, op: object, dtype: str, args: list[Term]) -> Term:
        if isinstance(op, Across):
            return self._across(op.kind, as_number(args[0]), as_condition(args[1]))
        name = type(getattr(op, "scalar_op", op)).__name__
        if name in ("Cast", "Identity", "DimShuffle", "DisconnectedGrad", "ZeroGrad"):
            return args[0] if dtype != "bool" else as_condition(args[0])
        if name in _LOGIC:
            return _LOGIC[name](*map(as_condition, args))
        if name in ("Switch", "IfElse"):
            return choose(as_condition(args[0]), *map(as_condition if dtype == "bool" else as_number, args[1:]))
        numbers = map(as_number, args)
        if name not in _ARITHMETIC:
            return call(_FUNCTIONS.get(name, name.lower()), *numbers)
        made = _ARITHMETIC[name](*numbers)
        made = as_condition(made) if dtype == "bool" else made
        return terms.symbol("reward", per_option=True) if made is _IN_LOG_UNITS else made

    def _across(self, kind: str, value: Term, among: Term) -> Term:
        if kind == "weights":
            return choose(among, call("exp", subtract(value, terms.across("max", value, among))), terms.ZERO)
        names_one = among is terms.CHOSEN or (among.op == "flag" and among.data.kind == "named_in")
        if names_one and kind in ("sum", "pick"):
            return terms.at(value, among, is_sure=not self._learns_on_misses)
        return terms.across({"top": "max", "pick": "sum"}.get(kind, kind), value, among)

    def choice(self, stage: Stage) -> Choice:
        if isinstance(stage.rule, timed_rules.TimedRule):
            return Choice(stage.column, True, self._density(stage.rule, terms.symbol("time", stage.column)))
        return Choice(stage.column, False, self._probability(stage.rule))

    def _probability(self, rule: rules.Rule) -> Term:
        """The built-in rules as papers write them. Their own expressions are arranged to keep clear of overflow."""
        kind = type(rule).probability
        if isinstance(rule, rules.Softmax) and kind is rules.Softmax.probability:
            logit = self.number(rule.logit)
            if not logit.per_option:
                return divide(ONE, terms.N_OFFERED)
            weight = call("exp", _named_if_long("rule:logit", logit))
            return divide(weight, terms.across("sum", weight, OFFERED))
        if isinstance(rule, rules.Probit) and kind is rules.Probit.probability:
            strength = _named_if_long("rule:strength", self.number(rule.strength))
            return call("Φ", subtract(strength, terms.term("other", strength)))
        if isinstance(rule, rules.EpsilonGreedy) and kind is rules.EpsilonGreedy.probability:
            return self._probability(rules.Lapse(rules.Softmax(rule.steepness * number(rule.value)), rule.epsilon))
        if isinstance(rule, rules.Mixture) and kind is rules.Mixture.probability:
            first, second = (self._probability(own) for own in (rule.first, rule.second))
            if type(rule.first) is rules.AtRandom and type(rule.second) is rules.Softmax:
                return _mixed(self.number(rule.weight), first, second)
            first = first if type(rule.first) is rules.AtRandom else named("rule:policy", first)
            return _mixed(_named_if_long("rule:mixture", self.number(rule.weight)), first, named("rule:policy", second))
        return self.number(rule.probability(TRIAL))

    def _density(self, rule: timed_rules.TimedRule, time: Term) -> Term:
        if type(rule) is timed_rules.Contaminated:
            scale = timed_rules.GUESSING_SCALE
            cube = terms.power(add(terms.number(scale), time), terms.number(3))
            guess = divide(terms.number(2 * scale**2), multiply(terms.N_OFFERED, cube))
            return _mixed(self.number(rule.share), guess, self._density(rule.rule, time))
        deciding = subtract(time, self.number(rule.non_decision))
        if type(rule) is not timed_rules.Diffusion and type(rule) is not timed_rules.Race:
            density = self.number(rule.density(TRIAL, ELAPSED))
            density = terms.substituted([density], {self._read[ELAPSED]: deciding})[density]
            return named("rule:density", choose(terms.compare(">", deciding, terms.ZERO), density, terms.ZERO))
        towards, bias = as_condition(self.number(rule.towards)), self.number(rule.start_bias)
        any_has_it = terms.compare(">", terms.across("sum", ONE, terms.both(OFFERED, towards)), terms.ZERO)
        if towards is self._read[ON_THE_LEFT]:
            any_has_it = terms.at(OFFERED, towards, is_sure=False)
        start = named("rule:start", choose(towards, bias, choose(any_has_it, subtract(ONE, bias), _HALF)))
        drift = _named_if_long("rule:drift", self.number(rule.drift))
        boundary = _named_if_long("rule:boundary", self.number(rule.boundary))
        if type(rule) is timed_rules.Diffusion:
            return call("Wiener", deciding, subtract(drift, terms.term("other", drift)), boundary, start)
        racer = deciding, drift, _named_if_long("rule:distance", multiply(_TWO, boundary, subtract(ONE, start)))
        waiting = terms.term("others", subtract(ONE, call("F", *racer)))
        return named("rule:density", multiply(call("f", *racer), waiting))


def _named_if_long(name: str, value: Term) -> Term:
    is_short = value.op == "named" or (value.op == "multiply" and not any(arg.args for arg in value.args))
    return value if is_short else named(name, value)


def _mixed(share: Term, first: Term, second: Term) -> Term:
    return add(multiply(share, first), multiply(subtract(ONE, share), second))
