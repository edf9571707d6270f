"""Forward-mode derivatives of a step: each state carries its derivative by each parameter that can reach it.

With a handful of parameters this beats reverse mode: one pass over the trials, and nothing to store.
"""

from dataclasses import dataclass

import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors, toposort

from hbelief.arrays import Tensor
from hbelief.learners.step import Step


@dataclass(frozen=True, eq=False)
class Carried:
    """What one option carries from trial to trial: its states, then their tangents."""

    variables: list[Tensor]
    start: list[Tensor]
    next: list[Tensor]
    logit_tangents: list[Tensor]
    """The derivative of the option's logit by each parameter."""
    lapse_tangents: list[Tensor]


def states_only(step: Step) -> Carried:
    return Carried(step.state, step.start, step.next_state, [], [])


def with_tangents(step: Step) -> Carried:
    pairs = _reached(step)
    tangents = {pair: pt.dscalar() for pair in pairs}

    def total_derivatives(expression: Tensor) -> list[Tensor]:
        inputs = set(ancestors([expression]))
        used = [each for each in step.parameters + step.state if each in inputs]
        partial = dict(zip(used, pt.grad(expression, used, disconnected_inputs="ignore") if used else [], strict=True))
        steep = any(
            isinstance(getattr(node.op, "scalar_op", None), ps.Sqrt | ps.Pow) for node in toposort([expression])
        )

        def chained(slope: Tensor, tangent: Tensor) -> Tensor:
            # A root is infinitely steep at 0, but a state that no parameter has yet moved contributes nothing.
            return pt.switch(pt.eq(tangent, 0), 0.0, slope * tangent) if steep else slope * tangent

        totals = []
        for number, parameter in enumerate(step.parameters):
            terms = [partial[parameter]] if parameter in partial else []
            terms += [
                chained(partial[state], tangents[index, number])
                for index, state in enumerate(step.state)
                if state in partial and (index, number) in tangents
            ]
            totals.append(pt.add(*terms) if terms else pt.constant(0.0))
        return totals

    start = [total_derivatives(expression) for expression in step.start]
    following = [total_derivatives(expression) for expression in step.next_state]
    return Carried(
        variables=step.state + list(tangents.values()),
        start=step.start + [start[index][number] for index, number in pairs],
        next=step.next_state + [following[index][number] for index, number in pairs],
        logit_tangents=total_derivatives(step.logit),
        lapse_tangents=[] if step.lapse is None else total_derivatives(step.lapse),
    )


def _reached(step: Step) -> list[tuple[int, int]]:
    """The (state, parameter) pairs in which the parameter affects the state, at once or through others."""
    sources = [set(ancestors(pair)) for pair in zip(step.start, step.next_state, strict=True)]
    for _ in step.state:
        for own in sources:
            own.update(*(theirs for state, theirs in zip(step.state, sources, strict=True) if state in own))
    return [
        (index, number)
        for index, own in enumerate(sources)
        for number, parameter in enumerate(step.parameters)
        if parameter in own
    ]
