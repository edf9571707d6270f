"""`+asymmetry` and `+confirmation`: two rates in the place of each that a learner reads through `trial.rate`."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from hbelief._util.errors import InputError
from hbelief.learners.contract import Learner
from hbelief.learners.library import delta_rule
from hbelief.learners.library.rates import SYMMETRIC, TABLE
from hbelief.learners.parameters import Parameter


class _Kind(NamedTuple):
    tabled: str
    """What the plain delta rule becomes. Its contrast is the pattern for all others."""
    description: str


ASYMMETRIES = {
    "asymmetry": _Kind("asymmetric", "with one rate for good news and one for bad"),
    "confirmation": _Kind(
        "confirmatory",
        "with one rate for news that confirms the choice and one for news against it",
    ),
}
_TABLED = {learner.name: learner for learner in delta_rule.LEARNERS}


@lru_cache(maxsize=256)
def with_asymmetry(learner: Learner, name: str) -> Learner:
    kind = ASYMMETRIES[name]
    if learner is _TABLED[SYMMETRIC]:
        return _TABLED[kind.tabled]
    if not learner.rates:
        why = (
            "has a pair of rates already"
            if learner.contrasts
            else "lists none. A learner of your own lists them as `rates`, and reads them with trial.rate"
        )
        raise InputError(f"+{name} splits the rate of a delta rule, but {learner.name!r} {why}.")
    (pattern,), free = TABLE[kind.tabled].contrasts, {parameter.name: parameter for parameter in learner.parameters}
    pairs = {}
    for place, rate in enumerate(learner.rates):
        which = f", in {rate}" * (len(learner.rates) > 1)
        pairs[rate] = replace(
            pattern,
            name=pattern.name + f"_{rate.removeprefix('alpha_')}" * bool(place),
            first=pattern.first.replace("alpha", rate),
            second=pattern.second.replace("alpha", rate),
            positive=pattern.positive + which,
            negative=pattern.negative + which,
        )
    # A rate that the learner holds at a value is set free.
    whole = {rate: Parameter(rate, "unit") for rate in pairs} | free
    halves = [_half_of(whole[rate], half) for rate, pair in pairs.items() for half in (pair.first, pair.second)]
    return replace(
        learner,
        name=f"{learner.name}+{name}",
        parameters=[*halves, *(parameter for parameter in learner.parameters if parameter.name not in pairs)],
        contrasts=[*pairs.values(), *learner.contrasts],
        derived=[(own, derive) for own, derive in learner.derived if own not in pairs],
        rates=(),
        unsplit=learner if pairs.keys() <= free.keys() and not learner.contrasts else None,
        description=learner.described_with(kind.description),
    )


def _half_of(rate: Parameter, name: str) -> Parameter:
    """The population's priors are the pair's."""
    half = rate.split_off(name, name.removeprefix(f"{rate.name}_"))
    return Parameter(name, rate.support, map_prior=rate.map_prior, symbol=half.symbol, label=half.label, unit=half.unit)
