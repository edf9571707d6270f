"""`+ddm` and `+race`: any learner's preferences become drifts, and its response times are scored with its choices.

Like an asymmetry, a timing is part of the learner that add-ons are added to. Its rule is still applied last.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import pytensor.scalar as ps
from pytensor.graph.basic import Constant

from hbelief._util.arrays import Tensor
from hbelief._util.errors import InputError, listing
from hbelief.learners.contract import Learner, Named
from hbelief.learners.parameters import Parameter
from hbelief.learners.rules import Rule
from hbelief.learners.step import TRIAL, Step, step_of
from hbelief.learners.symbols import Across, number, roots_of
from hbelief.learners.timed_rules import Contaminated, Diffusion, Race, TimedRule
from hbelief.learners.trial import ON_THE_LEFT, Trial


def _positive(name: str, map_prior: str, mu: str, sigma: float, usual: tuple[float, float]) -> Parameter:
    return Parameter(name, "positive", False, map_prior, mu, f"HalfNormal({sigma})", f"Normal(0, {2 * sigma})", usual)


BOUNDARY = _positive("boundary", "Gamma(alpha=2, beta=1)", "Normal(-1, 1)", 0.5, (0.6, 4))
# In seconds, and not as a share of the subject's fastest response: one stray keypress would set that, and neither a
# group's effect nor a new subject's prediction could be stated in it. The contaminants take the cliff away.
NON_DECISION = _positive("non_decision", "Gamma(alpha=2, beta=4)", "Normal(-2.8, 0.7)", 0.3, (0.03, 1))
URGENCY = _positive("urgency", "Gamma(alpha=2, beta=1)", "Normal(-0.7, 1)", 0.5, (0.5, 5))
DRIFT_SCALE = _positive("drift_scale", "Gamma(alpha=1.2, beta=0.5)", "Normal(-2, 1.5)", 1, (0.05, 5))
START_BIAS = Parameter(
    "start_bias", (0.01, 0.99), False, "Beta(5, 5)", "Normal(0, 0.5)", "HalfNormal(0.3)", "Normal(0, 0.5)", (0.35, 0.65)
)
CONTAMINANT = Parameter(
    "contaminant", (0, 0.5), False, "Beta(1.5, 30)", "Normal(-3.5, 1)", "HalfNormal(0.75)", "Normal(0, 1)", (0.005, 0.1)
)


@dataclass(frozen=True, eq=False)
class Timing:
    name: str
    description: str
    of_each_stage: list[Parameter]
    accumulation: Callable[..., TimedRule]
    """From the trial, each option's preference, and the rule's other arguments by name."""
    changed: Callable[[Named, Named], Named] = lambda state, parameters: {}
    """Set by an add-on: the arguments that differ from trial to trial, in the first choice."""

    def rule(self, untimed: Rule, state: Named, trial: Trial, parameters: Named, column: str) -> TimedRule:
        """Of the choice in that column. Only the first has a start bias."""
        given = {own.name: parameters[_at(own.name, column)] for own in self.of_each_stage}
        if column == "choice":
            given |= {"start_bias": parameters[START_BIAS.name], "towards": ON_THE_LEFT}
            given |= self.changed(state, parameters)
        preference = parameters.get(DRIFT_SCALE.name, 1.0) * untimed.preference(trial)
        return Contaminated(self.accumulation(trial, preference, **given), parameters[CONTAMINANT.name])

    def applied_to(self, learner: Learner) -> Learner:
        return _timed(learner, self)


def _at(name: str, column: str) -> str:
    return name if column == "choice" else f"{name}_{column}"


def _race(trial: Trial, preference: Tensor, urgency: Tensor, **others: Tensor) -> Race:
    """A logit has no zero of its own. Centred, the drifts add up to more than 0, so some racer always arrives."""
    return Race(urgency + preference - trial.mean(preference), **others)


TIMINGS = {
    timing.name: timing
    for timing in (
        Timing(
            "ddm",
            "with choices and their times from a diffusion between two boundaries",
            [BOUNDARY, NON_DECISION],
            lambda _, preference, **others: Diffusion(preference, **others),
        ),
        Timing(
            "race",
            "with choices and their times from a race of diffusions",
            [URGENCY, BOUNDARY, NON_DECISION],
            _race,
        ),
    )
}


@lru_cache(maxsize=256)
def _timed(learner: Learner, timing: Timing) -> Learner:
    step = step_of(learner)
    if step.scores_times:
        raise InputError(f"+{timing.name} would give {learner.name!r} response times, which it scores already.")
    preferences = [number(stage.rule.preference(TRIAL)) for stage in step.stages]
    # Such as a lapse rate, whose place the contaminants take.
    still_read = set(roots_of([*step.start, *step.updates, *preferences]))
    idle = {parameter.name: 0.0 for parameter in step.parameters if parameter not in still_read}
    kept = learner.holding(idle) if idle else learner
    scale = [] if _has_free_scale(preferences[0], learner, step) else [DRIFT_SCALE]
    of_stages = [
        replace(own, name=_at(own.name, stage.column)) for stage in step.stages for own in timing.of_each_stage
    ]
    added = [*scale, *of_stages, START_BIAS, CONTAMINANT]
    if twice := {parameter.name for parameter in (*added, DRIFT_SCALE)}.intersection(kept.parameter_names):
        raise InputError(f"+{timing.name} needs the name {listing(twice)}, so rename that of {learner.name!r}.")
    return replace(
        kept,
        name=f"{learner.name}+{timing.name}",
        parameters=[*kept.parameters, *added],
        description=learner.described_with(timing.description),
        timing=timing,
        untimed=learner,
    )


def _has_free_scale(preference: Tensor, learner: Learner, step: Step) -> bool:
    """Whether parameters such as `beta` already scale every term, so that a drift scale would only repeat them."""
    pairs = zip(step.parameters, learner.parameters, strict=True)
    weights = {scalar for scalar, parameter in pairs if parameter.support != "unit"}
    states = {state.variable: state for state in step.states.values()}

    def is_scaled(term: Tensor, within: frozenset[Tensor] = frozenset()) -> bool:
        roots, state = set(roots_of([term])), states.get(term)
        if state:
            return term in within or all(is_scaled(own, within | {term}) for own in (state.declared.start, state.next))
        if isinstance(term, Constant) or not term.owner or (roots and roots <= set(step.parameters)):
            return bool(roots & weights) or getattr(term, "data", None) == 0
        operation, operands = getattr(term.owner.op, "scalar_op", term.owner.op), term.owner.inputs
        if isinstance(operation, ps.Mul):
            return any(is_scaled(operand, within) for operand in operands)
        if isinstance(operation, ps.Add | ps.Sub | ps.Switch):
            return all(is_scaled(operand, within) for operand in operands[isinstance(operation, ps.Switch) :])
        return isinstance(operation, ps.TrueDiv | ps.Neg | ps.Cast | Across) and is_scaled(operands[0], within)

    return is_scaled(preference)
