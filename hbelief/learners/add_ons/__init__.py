"""Add-ons: mechanisms that compose with any learner, as in `rw+trace+v0`. Each can pass for an asymmetry."""

from dataclasses import replace
from functools import lru_cache

from hbelief._util.errors import InputError, in_prose, listing
from hbelief.learners.add_ons import (
    caution,
    curvature,
    kinds_of_outcome,
    other_options,
    perseveration,
    time_course,
    uncertainty,
)
from hbelief.learners.add_ons.add_on import AddOn
from hbelief.learners.asymmetries import ASYMMETRIES, with_asymmetry
from hbelief.learners.contract import Learner
from hbelief.learners.step import step_of
from hbelief.learners.timings import TIMINGS

# They are applied in this order, whatever the name says. So forgetting returns to the fitted start, all that learns
# from an outcome sees it as `relative` codes it, and a lapse overrides every bonus. Users' own come last.
ADD_ONS = {
    add_on.name: add_on
    for add_on in (
        time_course.V0,
        time_course.DECAY,
        kinds_of_outcome.UNCHOSEN,
        kinds_of_outcome.FORCED,
        uncertainty.SURPRISE,
        other_options.FICTIVE,
        uncertainty.RISK,
        uncertainty.EXPLORE,
        other_options.RELATIVE,
        other_options.STAKES,
        curvature.UTILITY,
        curvature.MATCHING,
        time_course.SHARPEN,
        caution.CAUTION,
        time_course.FORGET,
        time_course.FORGET_TO,
        perseveration.TRACE,
        perseveration.HABIT,
        perseveration.STICKY,
        perseveration.SIDE,
        perseveration.FAVOURITE,
        perseveration.WIN_STAY,
        uncertainty.LAPSE,
    )
}


@lru_cache(maxsize=1024)
def with_add_ons(learner: Learner, *wanted: AddOn | str) -> Learner:
    if not wanted:
        return learner
    base, given = learner.base or learner, [*learner.mechanisms, *wanted]
    # An asymmetry is no rival to itself, so it is part of the learner that the others are added to.
    if kind := next((name for name in given if isinstance(name, str) and name in ASYMMETRIES), None):
        given.remove(kind)
        timing = [base.timing.name] if base.timing else []
        return with_add_ons(with_asymmetry(base.untimed or base, kind), *timing, *given)
    if kind := next((name for name in given if isinstance(name, str) and name in TIMINGS), None):
        given.remove(kind)
        return with_add_ons(TIMINGS[kind].applied_to(base), *given)
    full_name = "+".join([base.name, *(add_on if isinstance(add_on, str) else add_on.name for add_on in given)])
    if unknown := [name for name in given if isinstance(name, str) and name not in ADD_ONS]:
        known = listing([*ASYMMETRIES, *TIMINGS, *ADD_ONS], 30)
        raise InputError(f"There is no add-on {listing(unknown)}, in {full_name!r}. Use {known}.")
    add_ons = [ADD_ONS[add_on] if isinstance(add_on, str) else add_on for add_on in given]
    parameters = [*base.parameters, *(parameter for add_on in add_ons for parameter in add_on.parameters)]
    names = [parameter.name for parameter in parameters]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"{full_name!r} would have the parameter {listing(twice)} twice. Leave out an add-on.")
    for add_on in add_ons:
        for need in add_on.needs:
            if problem := need(step_of(base)):
                raise InputError(f"+{add_on.name} {problem.replace('{}', repr(base.name), 1)}.")
    wrapped = base
    for add_on in filter(add_ons.__contains__, dict.fromkeys([*ADD_ONS.values(), *add_ons])):
        wrapped = add_on.added_to(wrapped)
    return replace(
        wrapped,
        name=full_name,
        parameters=parameters,
        description=f"{base.name} with {in_prose(add_on.description for add_on in add_ons)}.",
        base=base,
        mechanisms=add_ons,
    )
