"""What is public: the names in `hb` and `hb.normative`, their members, and the classes that users get from those."""

import dataclasses
import inspect
import re
import sys
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any, ForwardRef, TypeAliasType, get_args

from sphinx.pycode import ModuleAnalyzer

import hbelief as hb

INTERNAL = {
    "Adaptiveness": "fitted rewards finding log_hash sentences write",
    "AddOn": "needs searched_on chance_on off costly overlaps added_to",
    "Bootstrap": "tested rivals",
    "ChoiceLog": "reading lanes rows option_labels kept_texts scale has_own_scale",
    "Claim": "finding family needs_search plain vanished reversed",
    "Comparison": "contests",
    "Learner": (
        "base mechanisms derived coded_outcome unsplit timing untimed added_parameters rule choosing holding "
        "described_with wording"
    ),
    "LearnerRecord": (
        "built_in rates engine fingerprint stages columns_hash rules lifetimes learns_on_misses times_hash extension "
        "informed_by added_quantities parameter_names of quantities of_subjects describes named_by priors_for wording "
        "called model"
    ),
    "LearnerAgent": "settings check play",
    "Parameter": "kind origin_and_stretch usual_links neutral within_bounds slope reported as_seen wording split_off",
    "PosteriorFit": (
        "trials convergence run pareto_k_limit unsettled_subjects imprecise_subjects effects unused is_reliable "
        "summarise"
    ),
    "Probe": "contrasts fit_notes",
    "Recovery": "roster populations source sampling curves recovered",
    "Result": (
        "design settings map_fits fit_notes replay_hash search ranked_learners map_estimates posterior_estimates "
        "cautions unused"
    ),
    "Rule": "parts",
    "Sampling": "run",
    "Simulation": "replay conclusion overview sentences exports export check play settings",
    "State": "keys own_keys is_of_lane",
    "States": "current elsewhere",
    "Study": "describe_formulas",
    "Task": (
        "blocks definition features check_suits pays_by_probabilities payout_of amounts_in typical_outcomes scale "
        "phases drifts"
    ),
    "TaskDesign": "question scores export",
    "TimedRule": "density_of_chosen density_of_response log_density_of_response mass",
    "Verdict": "conclusion reasons contrasts search parameters after_failures",
}
"""By class, the members that hbelief's own modules share and that users should not rely on. Any other is public."""


def _is_ours(thing: object) -> bool:
    return getattr(thing, "__module__", "").startswith("hbelief.")


def internal_in(kind: type) -> set[str]:
    return {name for base in kind.__mro__ if _is_ours(base) for name in INTERNAL.get(base.__name__, "").split()}


def all_fields_of(kind: type) -> list[str]:
    if dataclasses.is_dataclass(kind) and not hasattr(kind, "model_fields"):
        return [field.name for field in dataclasses.fields(kind)]
    return list(getattr(kind, "model_fields", getattr(kind, "_fields", ())))


def fields_of(kind: type) -> list[str]:
    return [name for name in all_fields_of(kind) if name not in internal_in(kind)]


def function_behind(member: Any) -> Any:
    """Of a method or a property. None for anything else."""
    if isinstance(member, property | cached_property):
        return member.fget if isinstance(member, property) else member.func
    function = getattr(member, "__func__", member)
    return function if inspect.isfunction(function) else None


def members_of(kind: type) -> dict[str, Any]:
    """Its methods and properties, but for those that a base class in `hb` describes for it."""
    described = [base for base in kind.__mro__[1:] if base in exported().values()]
    hidden = internal_in(kind).union(all_fields_of(kind), *map(dir, described))
    found = {name: member for base in reversed(kind.__mro__) if _is_ours(base) for name, member in vars(base).items()}
    return {
        name: member
        for name, member in sorted(found.items())
        if (name == "__getitem__" or not name.startswith("_"))
        and name not in hidden
        and _is_ours(function_behind(member))
    }


@cache
def exported() -> dict[str, Any]:
    """By the name under which users write it, less the `hb.` in front."""
    found, modules = {}, [("", hb)]
    for prefix, module in modules:
        for name in module.__all__:
            if inspect.ismodule(thing := getattr(module, name)):
                modules.append((f"{prefix}{name}.", thing))
            else:
                found[prefix + name] = thing
    return found


def _classes_in(annotation: Any, module: str) -> Iterator[type]:
    parts = get_args(annotation)
    if isinstance(annotation, str):
        parts = tuple(getattr(sys.modules[module], word, None) for word in re.findall(r"\w+", annotation))
    elif isinstance(annotation, ForwardRef):
        parts = (annotation.__forward_arg__,)
    elif isinstance(annotation, TypeAliasType):
        parts = (annotation.__value__,)
    elif inspect.isclass(annotation) and _is_ours(annotation):
        yield annotation
    for part in parts:
        yield from _classes_in(part, module)


def _handed_out_by(thing: Any) -> Iterator[type]:
    functions = [thing]
    if inspect.isclass(thing):
        functions = list(map(function_behind, members_of(thing).values()))
        for base in thing.__mro__:
            for name, annotation in inspect.get_annotations(base).items():
                if name in fields_of(thing):
                    yield from _classes_in(annotation, base.__module__)
    for function in filter(inspect.isfunction, functions):
        yield from _classes_in(function.__annotations__.get("return"), function.__module__)


@cache
def received() -> dict[str, type]:
    """The classes that users get from public names, and never make themselves."""
    reached = list(exported().values())
    for thing in reached:
        for kind in _handed_out_by(thing):
            if kind not in reached:
                reached.append(kind)
    return {kind.__name__: kind for kind in reached[len(exported()) :]}


@cache
def everything() -> dict[str, Any]:
    """Each name, and after a class its members."""
    found = {}
    for name, thing in (exported() | received()).items():
        members = members_of(thing) if inspect.isclass(thing) else {}
        found |= {name: thing} | {f"{name}.{own}": member for own, member in members.items()}
    return found


def docstring_of(name: str) -> str:
    """Its own, and never a base class's. That of a constant is the text under its assignment."""
    thing = everything()[name]
    if is_constant(thing):
        return "\n".join(ModuleAnalyzer.for_module(thing.__module__).find_attr_docs().get(("", name), []))
    return inspect.cleandoc((function_behind(thing) or thing).__doc__ or "")


def is_constant(thing: object) -> bool:
    return not (inspect.isclass(thing) or function_behind(thing))
