"""A grid of a learner's parameters and of decision noise, checked and laid out as cells."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from hbelief._util.arrays import Floats
from hbelief._util.errors import InputError, listing
from hbelief.learners.contract import Learner
from hbelief.learners.parameters import BETA, Parameter
from hbelief.learners.rules import HARDMAX
from hbelief.logs.scale import UNIT_SCALE, Scale

type GridLike = Mapping[str, ArrayLike | xr.DataArray]

RATES = tuple(round(0.05 * step, 2) for step in range(1, 20))
DEFAULT_TEMPERATURE = 0.1
DIFFUSION = ("bound", "drift_scale", "delay")
# Each way to set beta. A learner's own parameter of one of these names stays its own.
_RULES = (("beta",), ("temperature",), ("epsilon",), DIFFUSION)


@dataclass(frozen=True, eq=False)
class Grid:
    learner: Learner
    values: xr.Dataset
    """One coordinate for each setting."""
    sizes: dict[str, int]
    """Of the dimensions, in the order of the learner's parameters."""
    rule: Sequence[str]
    """The settings that stand in for beta."""
    scale: Scale

    @classmethod
    def of(cls, learner: Learner, given: GridLike | None, scale: Scale = UNIT_SCALE) -> Self:
        """A number is held, a list is a dimension, and DataArrays that share a dimension vary together."""
        given, own = dict(given or {}), learner.parameter_names
        rules = [rule for rule in _RULES if "beta" in own and (rule == ("beta",) or not set(rule) & set(own))]
        known = list(dict.fromkeys([*own, *(name for rule in rules for name in rule)]))
        if unknown := given.keys() - set(known):
            raise InputError(f"A sweep of {learner.name} has no {listing(sorted(unknown))}. Use {listing(known, 30)}.")
        chosen = [rule for rule in rules if given.keys() & set(rule)]
        if len(chosen) > 1:
            named = (name for rule in chosen for name in rule if name in given)
            raise InputError(f"{listing(named)} are different ways to set the decision noise. Give one.")
        if not chosen and ("temperature",) in rules:
            given["temperature"], chosen = scale.difference_in_log_units(DEFAULT_TEMPERATURE), [("temperature",)]
        rule = chosen[0] if chosen and chosen[0] != ("beta",) else ()
        given = dict.fromkeys(_default_rates(learner), RATES) | given
        needed = [*(name for name in own if not (rule and name == "beta")), *rule]
        if missing := [name for name in needed if name not in given]:
            raise InputError(
                f"A sweep of {learner.name} also needs {listing(missing)}. Add, say, --grid {missing[0]}=0.5."
            )
        parameters = {parameter.name: parameter for parameter in learner.parameters}
        arrays = {name: _checked(name, given[name], parameters.get(name, BETA)) for name in needed}
        try:
            aligned = xr.align(*arrays.values(), join="exact")
        except ValueError as error:
            raise InputError(
                f"Settings that share a dimension must have the same length and labels: {error}"
            ) from error
        sizes = {str(name): size for array in aligned for name, size in array.sizes.items()}
        return cls(learner, xr.Dataset(coords=dict(zip(arrays, aligned, strict=True))), sizes, rule, scale)

    @property
    def greedy(self) -> bool:
        return "epsilon" in self.rule

    @property
    def timed(self) -> bool:
        return "bound" in self.rule

    def check_options(self, counts: Sequence[int]) -> None:
        if self.timed and max(counts) > 2:
            raise InputError(f"Drift diffusion decides between two options, and this sweep has {max(counts)}.")
        if self.timed and self.values["bound"].min() <= 0:
            raise InputError("bound is 0, but the bounds of a diffusion must lie apart.")
        if self.greedy and (largest := float(self.values["epsilon"].max())) > (chance := 1 - 1 / min(counts)) + 1e-12:
            raise InputError(
                f"epsilon is {largest:g}, but is the chance of not taking the best option: "
                f"among {min(counts)} options, {chance:.3g} is already random choice."
            )

    def cells(self) -> Floats:
        """(cell, parameter + 1), as a `GridPlayer` takes them."""
        columns = [
            np.minimum(parameter.as_seen(self._beta(), self.scale), HARDMAX)
            if self.rule and parameter.name == "beta"
            else parameter.as_seen(self._flat(parameter.name), self.scale)
            for parameter in self.learner.parameters
        ]
        epsilon = self._flat("epsilon") if self.greedy else np.zeros(math.prod(self.sizes.values()))
        return np.column_stack([*columns, epsilon])

    def _flat(self, name: str) -> Floats:
        return self.values[name].variable.set_dims(self.sizes).to_numpy().ravel()

    def _beta(self) -> Floats:
        if self.timed:
            return self._flat("bound") * self._flat("drift_scale")
        temperature = 0 * self._flat("epsilon") if self.greedy else self._flat("temperature")
        with np.errstate(divide="ignore", over="ignore"):
            return 1 / np.abs(temperature)


def _default_rates(learner: Learner) -> list[str]:
    """Those swept unless the grid gives them: the first pair, or else one or two rates of the learner's own."""
    if learner.contrasts:
        return [learner.contrasts[0].first, learner.contrasts[0].second]
    rates = [parameter.name for parameter in (learner.base or learner).parameters if parameter.support == "unit"]
    return rates if len(rates) <= 2 else []


def _checked(name: str, given: ArrayLike | xr.DataArray, like: Parameter) -> xr.DataArray:
    try:
        values = np.asarray(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a number or a list of numbers, but is {given!r}.") from error
    low, high = like.bounds
    if (bad := values[~(np.isfinite(values) & (values >= low) & (values <= high))]).size:
        raise InputError(f"{name} is {bad[0]:g}, but must be a finite number from {low:g} to {high:g}.")
    if isinstance(given, xr.DataArray) and values.size:
        return given.astype(float).reset_coords(drop=True)
    if values.ndim > 1 or not 0 < values.size == len(np.unique(values)):
        raise InputError(f"{name} must be a number, or a flat list of one or more numbers that differ.")
    return xr.DataArray(values, dims=[name] * values.ndim)
