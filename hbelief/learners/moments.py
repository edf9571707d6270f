"""A parameter's mean and standard deviation in a simulated population: as written, checked, and drawn from."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hbelief._util.errors import InputError
from hbelief.learners.parameters import Parameter


def parse_parameters(written: str, option: str = "--agent") -> Mapping[str, tuple[float, float]]:
    """From "alpha=0.3+-0.1,beta=8"."""
    parameters = {}
    for pair in filter(str.strip, written.split(",")):
        name, _, value = pair.partition("=")
        try:
            mean, spread = map(float, [*re.split(r"\+-|±", value, maxsplit=1), "0"][:2])
        except ValueError as error:
            raise InputError(f"{option}: {pair!r} should look like alpha=0.3, or alpha=0.3+-0.1.") from error
        if name.strip() in parameters:
            raise InputError(f"{option} gives {name.strip()} twice.")
        parameters[name.strip()] = mean, spread
    return parameters


def checked_moments(parameter: Parameter, given: float | tuple[float, float]) -> list[float]:
    mean, spread = map(float, given if isinstance(given, tuple | list) else (given, 0))
    low, high = parameter.bounds
    if not (math.isfinite(mean + spread) and low <= mean <= high and spread >= 0):
        raise InputError(f"{parameter.name} is {mean:g}+-{spread:g}, but must be a finite number from {low} to {high}.")
    if spread and not spread**2 < (mean - low) * (high - mean):
        raise InputError(f"{parameter.name} cannot have a mean of {mean:g} and a standard deviation of {spread:g}.")
    return [mean, spread]


def draw_value(
    parameter: Parameter, moments: Sequence[float], rng: np.random.Generator, size: int | None = None
) -> Any:
    mean, spread = moments
    if not spread:
        return mean if size is None else np.full(size, mean)
    origin, stretch = parameter.origin_and_stretch
    mean, spread = (mean - origin) / stretch, spread / abs(stretch)
    if parameter.kind == "unit":
        count = mean * (1 - mean) / spread**2 - 1
        return parameter.within_bounds(rng.beta(mean * count, (1 - mean) * count, size))
    if parameter.kind == "positive":
        return parameter.within_bounds(rng.gamma((mean / spread) ** 2, spread**2 / mean, size))
    return rng.normal(mean, spread, size)
