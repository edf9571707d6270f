"""What a user may change of any learner for one log: fix a parameter, or let it differ by phase."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from numbers import Real

import pytensor.tensor as pt

from hbelief._util.arrays import Tensor
from hbelief._util.errors import InputError, column_hint, in_prose, listing
from hbelief.learners.contract import Learner, Named
from hbelief.learners.timings import START_BIAS
from hbelief.learners.trial import Trial
from hbelief.logs import cells
from hbelief.logs.lanes import Lanes
from hbelief.logs.scale import Scale

MAX_PHASES = 8


@dataclass(frozen=True)
class Adjustments:
    """Each applies to every learner that has a parameter of that name."""

    fix: Mapping[str, float] = field(default_factory=dict)
    """Values in the log's units. A phase's own parameter, such as `beta_test`, can be fixed too."""
    vary: Mapping[str, str] = field(default_factory=dict)
    """For a parameter, the column at each of whose labels it has a value of its own."""

    def check_names(self, learners: Sequence[Learner], lanes: Lanes) -> None:
        varied = [replace(self, fix={})._as_asked(learner, lanes) for learner in learners]
        for option, names, having in (("--vary", self.vary, learners), ("--fix", self.fix, varied)):
            known = list(dict.fromkeys(name for learner in having for name in learner.parameter_names))
            if unknown := [name for name in names if name not in known]:
                hint = column_hint(unknown[0], known).replace("It has", "They have")
                raise InputError(f"{option} names {unknown[0]!r}, which no learner of this fit has. {hint}")

    def applied(self, learner: Learner, lanes: Lanes) -> Learner:
        """A start bias is towards a side, so it goes where the log knows none."""
        if learner.timing and START_BIAS.name in learner.parameter_names and not lanes.on_the_left.any():
            learner = _unbiased(learner)
        return self._as_asked(learner, lanes)

    def _as_asked(self, learner: Learner, lanes: Lanes) -> Learner:
        varied = [(name, column) for name, column in self.vary.items() if name in learner.parameter_names]
        phases = tuple((name, cells.header_key(column), _phases(column, lanes)) for name, column in varied)
        if not (varied or self.fix):
            return learner
        return _adjusted(learner, phases, tuple(self.fix.items()), lanes.scale)


@lru_cache(maxsize=1024)
def _unbiased(learner: Learner) -> Learner:
    return replace(learner.holding({START_BIAS.name: 0.5}), description=learner.description)


def _phases(column: str, lanes: Lanes) -> tuple[str, ...]:
    if lanes.columns is None or (name := cells.header_key(column)) not in lanes.columns.table:
        hint = column_hint(column, list(lanes.columns.table) if lanes.columns else [])
        raise InputError(f"--vary names the column {column!r}, which the log does not have. {hint}")
    labels = sorted(set(lanes.columns.labels(name)) - {""}, key=cells.natural_key)
    if not 2 <= len(labels) <= MAX_PHASES:
        raise InputError(f"--vary needs a column with 2 to {MAX_PHASES} labels, but {column!r} has {listing(labels)}.")
    return tuple(labels)


@lru_cache(maxsize=256)
def _adjusted(
    learner: Learner,
    phases: tuple[tuple[str, str, tuple[str, ...]], ...],
    fix: tuple[tuple[str, float], ...],
    scale: Scale,
) -> Learner:
    if phases:
        learner = _by_phase(learner, {name: (column, labels) for name, column, labels in phases})
    parameters = {parameter.name: parameter for parameter in learner.parameters}
    held: dict[str, float] = {}
    for name, value in fix:
        if parameter := parameters.get(name):
            low, high = parameter.bounds
            if not (isinstance(value, Real) and math.isfinite(value) and low <= value <= high):
                raise InputError(
                    f"--fix gives {name} as {value!r}, but it must be a finite number from {low} to {high}."
                )
            held[name] = parameter.as_seen(float(value), scale)
    how = in_prose(f"{name} fixed at {value:g}" for name, value in fix if name in held) if held else ""
    return learner.holding(held, f"with {how}") if held else learner


def _at(name: str, label: str) -> str:
    return f"{name}_{re.sub(r'\W', '_', label.replace('-', 'minus_', label.startswith('-')))}"


def _by_phase(learner: Learner, phases: Mapping[str, tuple[str, Sequence[str]]]) -> Learner:
    parameters, contrasts = [], []
    for parameter in learner.parameters:
        _, labels = phases.get(parameter.name, ("", ()))
        parameters += [parameter.split_off(_at(parameter.name, label), label) for label in labels] or [parameter]
    for pair in learner.contrasts:
        if phases.get(pair.first) != phases.get(pair.second):
            raise InputError(
                f"--vary must give {pair.first} and {pair.second} the same column, since they are compared."
            )
        column, labels = phases.get(pair.first, ("", ()))
        contrasts += [
            replace(
                pair, name=_at(pair.name, label), first=_at(pair.first, label), second=_at(pair.second, label),
                positive=f"{pair.positive} where {column} is {label}",
                negative=f"{pair.negative} where {column} is {label}",
            )
            for label in labels
        ] or [pair]  # fmt: skip
    return replace(
        learner,
        parameters=parameters,
        contrasts=contrasts,
        derived=[*((name, partial(_of_phase, name, *phase)) for name, phase in phases.items()), *learner.derived],
        description=learner.described_with(
            in_prose(f"with {name} for each {column}" for name, (column, _) in phases.items())
        ),
    )


def _of_phase(name: str, column: str, labels: Sequence[str], trial: Trial, parameters: Named) -> Tensor:
    value = parameters[_at(name, labels[0])]
    for label in labels[1:]:
        value = pt.switch(trial.equals(column, label), parameters[_at(name, label)], value)
    return value
