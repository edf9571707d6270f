"""Priors as text, such as "Normal(0, 1.5)": the same on the command line, in Python, in files and in reports."""

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.graph import rewrite_graph, vectorize_graph

from hbelief._util.arrays import Floats, Tensor
from hbelief._util.errors import InputError, listing, raise_if_out_of_memory
from hbelief._util.versions import version_of
from hbelief.engine.compiling import cache_key
from hbelief.engine.rows import compile_expressions, on_rows
from hbelief.inference.coordinates import coordinates_of
from hbelief.learners.contract import Learner
from hbelief.learners.parameters import Kind, Parameter

type Priors = Mapping[str, str]

_WHOLE_SUPPORT: dict[Kind, list[float]] = {
    "unit": [1e-6, 0.5, 1 - 1e-6],
    "positive": [1e-6, 1, 1e3],
    "real": [-100, 0, 100],
}


@dataclass(frozen=True)
class Prior:
    """Its compiled code is found by its text, so PyMC is imported only for a prior that is new to this machine."""

    family: str
    arguments: tuple[float, ...]
    keywords: Mapping[str, float]

    @cached_property
    def key(self) -> str:
        return cache_key(__name__, self, *map(version_of, ("pymc", "pytensor")))

    @property
    def _distribution(self) -> Any:
        import pymc as pm

        if self.family not in pm.distributions.continuous.__all__:
            raise ValueError(f"{self.family} is not one of PyMC's continuous distributions")
        return getattr(pm, self.family)

    def variable(self, name: str, **options: Any) -> Tensor:
        """Add it to the PyMC model in context."""
        return self._distribution(name, *self.arguments, **self.keywords, **options)

    def _expressions(self) -> tuple[list[Tensor], list[Tensor]]:
        import pymc as pm

        value = pt.dscalar()
        density = rewrite_graph(pm.logp(self._distribution.dist(*self.arguments, **self.keywords), value))
        return [value], [density, pt.grad(density, value, disconnected_inputs="ignore")]

    @cached_property
    def _on_row(self) -> Callable[[Floats], Sequence[Floats] | Floats]:
        if function := compile_expressions(self._expressions, self.key):
            return lambda values: on_rows(function, values[None], 2)
        ([value], outputs), row = self._expressions(), pt.dvector()
        on_row = [pt.broadcast_to(output, row.shape) for output in vectorize_graph(outputs, {value: row})]
        return pytensor.function([row], on_row, mode="FAST_COMPILE")

    def density_and_slope(self, values: Floats) -> list[Floats]:
        """The log-density, and its derivative."""
        return [result.reshape(values.shape) for result in self._on_row(values.ravel())]

    def at(self, values: Sequence[float] | Floats) -> Floats:
        with np.errstate(all="ignore"):
            return self.density_and_slope(np.array(values, np.float64))[0]

    def allows(self, values: Sequence[float]) -> np.ndarray:
        return np.isfinite(self.at(values))


@cache
def parse_prior(text: str) -> Prior:
    try:
        call = ast.parse(text.strip().removeprefix("pm."), mode="eval").body
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
            raise ValueError("it is not a name followed by numbers in parentheses")
        prior = Prior(
            call.func.id,
            tuple(float(ast.literal_eval(argument)) for argument in call.args),
            {str(keyword.arg): float(ast.literal_eval(keyword.value)) for keyword in call.keywords},
        )
        prior.allows([0.5])
    except InputError:
        raise
    except Exception as error:
        raise_if_out_of_memory(error)
        reason = str(error).partition("\n")[0]
        raise InputError(f"The prior {text!r} is not valid: {reason}. Write one like 'Normal(0, 1.5)'.") from error
    return prior


def default_priors(learner: Learner) -> dict[str, str]:
    priors = {f"{parameter.name}_map": parameter.priors.map for parameter in learner.parameters}
    for direction in coordinates_of(learner):
        priors |= {f"{direction.name}_{kind}": getattr(direction.priors, kind) for kind in ("mu", "sigma", "effect")}
    return priors


def resolve_priors(learners: Sequence[Learner], replaced: Priors | None) -> list[dict[str, str]]:
    """Every prior of each learner. A replacement applies to each learner that has a prior of that name."""
    replaced = dict(replaced or {})
    defaults = [default_priors(learner) for learner in learners]
    known = dict.fromkeys(name for default in defaults for name in default)
    for name, text in replaced.items():
        if name not in known:
            raise InputError(f"There is no prior {name!r} to replace. These learners have {listing(known, 40)}.")
        if not isinstance(text, str):
            raise InputError(f"Give the prior {name!r} as text, such as 'Normal(0, 1.5)'.")
    resolved = [{name: replaced.get(name, text) for name, text in default.items()} for default in defaults]
    for learner, priors in zip(learners, resolved, strict=True):
        by_map_prior = {f"{parameter.name}_map": parameter for parameter in learner.parameters}
        for name, text in priors.items():
            _check(name, text, by_map_prior.get(name))
    return resolved


def priors_of(learner: Learner, replaced: Priors | None) -> dict[str, str]:
    """One learner's, passing over the replacements that are meant for others."""
    own = default_priors(learner)
    return resolve_priors([learner], {name: text for name, text in (replaced or {}).items() if name in own})[0]


def priors_for(method: str, priors: Priors) -> dict[str, str]:
    return {name: text for name, text in priors.items() if name.endswith("_map") == (method == "map")}


@cache
def _check(name: str, text: str, parameter: Parameter | None) -> None:
    prior = parse_prior(text)
    if name.endswith("_sigma") and prior.allows([-1e-6, -1.0]).any():
        raise InputError(f"{name} is a standard deviation, but {text} allows negative values. Try 'HalfNormal(1)'.")
    if parameter is None:
        return
    if not prior.allows(parameter.within_bounds(np.array(_WHOLE_SUPPORT[parameter.kind]))).all():
        raise InputError(
            f"The prior {name}={text} rules out part of the parameter's range ({parameter.support}), and the optimiser "
            "cannot follow such an edge. Use one that fades instead, such as a Beta, Gamma or Normal."
        )
    at_edges, near_edges = (prior.at(parameter.within_bounds(np.array([gap, 1 - gap]))) for gap in (1e-14, 1e-7))
    if parameter.kind != "real" and (at_edges > near_edges + 0.01).any():
        raise InputError(
            f"The prior {name}={text} is infinite at an edge of the parameter's range, so every MAP estimate would "
            "lie there. Use shape parameters of at least 1."
        )
