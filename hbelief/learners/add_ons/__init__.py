"""Add-ons: mechanisms that compose with any learner, as in `rw+trace+v0`. Several can pass for an asymmetry."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from hbelief._util.errors import InputError, in_prose, listing
from hbelief.learners.add_ons import other_options, perseveration, time_course, uncertainty
from hbelief.learners.contract import Learner
from hbelief.learners.step import step_of

# They are applied in this order, whatever the name says. So forgetting returns to the fitted start, all that learns
# from an outcome sees it as `relative` codes it, and a lapse overrides every bonus.
ADD_ONS = {
    "v0": time_course.V0,
    "decay": time_course.DECAY,
    "fictive": other_options.FICTIVE,
    "risk": uncertainty.RISK,
    "explore": uncertainty.EXPLORE,
    "relative": other_options.RELATIVE,
    "forget": time_course.FORGET,
    "forget-to": time_course.FORGET_TO,
    "trace": perseveration.TRACE,
    "habit": perseveration.HABIT,
    "sticky": perseveration.STICKY,
    "side": perseveration.SIDE,
    "lapse": uncertainty.LAPSE,
}


def parameters_added_by(add_ons: Sequence[str]) -> list[str]:
    return [parameter.name for name in add_ons for parameter in ADD_ONS[name].parameters]


@lru_cache(maxsize=256)
def with_add_ons(learner: Learner, *names: str) -> Learner:
    if not names:
        return learner
    base, names = learner.base or learner, (*learner.add_ons, *names)
    full_name = "+".join([base.name, *names])
    if unknown := [name for name in names if name not in ADD_ONS]:
        raise InputError(f"There is no add-on {listing(unknown)}, in {full_name!r}. Use {listing(ADD_ONS)}.")
    added = [parameter for name in names for parameter in ADD_ONS[name].parameters]
    every = [*base.parameter_names, *parameters_added_by(names)]
    if twice := sorted({name for name in every if every.count(name) > 1}):
        raise InputError(f"{full_name!r} would have the parameter {listing(twice)} twice. Leave out an add-on.")
    for name in names:
        for need in ADD_ONS[name].needs:
            if problem := need(step_of(base)):
                raise InputError(f"+{name} {problem.replace('{}', repr(base.name), 1)}.")
    wrapped = base
    for name in (name for name in ADD_ONS if name in names):
        wrapped = ADD_ONS[name].wrap(wrapped)
    return replace(
        wrapped,
        name=full_name,
        parameters=[*base.parameters, *added],
        description=f"{base.name} with {in_prose(ADD_ONS[name].description for name in names)}.",
        base=base,
        add_ons=names,
    )
