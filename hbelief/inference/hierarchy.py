"""The hierarchical model as arrays. On each parameter's link scale, a condition's value is

    coefficients @ their columns + the subject's offsets @ theirs,

where a subject's offsets are `scale @ z` and `z` is standard normal. The formulas here take NumPy arrays or
PyTensor expressions, with any leading axes. The PyMC model and the summaries of draws are written in them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, groupby
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt

from hbelief._util.arrays import Floats, Integers, Values
from hbelief.inference.coordinates import Coordinate, coordinates_of, directions_of
from hbelief.inference.formulas.design import Design, Scenario
from hbelief.inference.formulas.formula import SUBJECT, Term
from hbelief.learners.contract import Learner

LKJ_ETA = 2.0
STANDARD_NORMAL = "Normal(0, 1)"
_INTERCEPT = Term(())


class Column(NamedTuple):
    """One column of a term's matrix, moving the parameters in one direction."""

    direction: Coordinate
    term: Term
    place: int
    label: str


class Variable(NamedTuple):
    """One of the population's free variables."""

    name: str
    prior: str
    """The name of a prior that users can replace, or else the text of a fixed one."""
    labels: Sequence[str] | None = None

    @property
    def size(self) -> int:
        return 1 if self.labels is None else len(self.labels)


class Population(NamedTuple):
    coefficients: Values  # (..., coefficient): intercepts, fixed effects, then the levels of grouping factors
    scale: Values  # (..., offset, offset), lower triangular
    group_sigma: Values  # (..., grouped column)


def _library(values: Values) -> Any:
    return np if isinstance(values, np.ndarray) else pt


@dataclass(frozen=True, eq=False)
class Hierarchy:
    learner: Learner
    design: Design
    within: Learner | None = None
    """A learner with all of its parameters, whose kernel then says which of them the log uses."""

    @cached_property
    def _intercepts(self) -> list[Column]:
        return [Column(direction, _INTERCEPT, 0, "") for direction in coordinates_of(self.learner)]

    def _columns(self, terms: Sequence[Term]) -> list[Column]:
        columns = [
            Column(direction, term, place, f"{label} | {':'.join(term.factor)}" if term.factor else label)
            for term in terms
            for direction in directions_of(term, self.learner, self.design, self.within)
            for place, label in enumerate(self.design.labels(term))
        ]
        order = list(dict.fromkeys(column.direction.name for column in columns))
        return sorted(columns, key=lambda column: order.index(column.direction.name))

    @cached_property
    def fixed(self) -> list[Column]:
        return self._intercepts + self._columns(self.design.fixed_terms)

    @cached_property
    def offsets(self) -> list[Column]:
        """What varies between subjects."""
        return self._intercepts + self._columns([term for term in self.design.terms if term.factor == SUBJECT])

    @cached_property
    def grouped(self) -> list[Column]:
        """What varies between the levels of other factors."""
        return self._columns([term for term in self.design.terms if term.factor not in ((), SUBJECT)])

    @property
    def offset_names(self) -> list[str]:
        return [":".join(filter(None, [e.direction.name, e.label.removesuffix(" | subject")])) for e in self.offsets]

    def _levels(self, column: Column) -> Any:
        return self.design.factors[column.term.factor]

    @cached_property
    def group_of(self) -> Integers:
        """For each coefficient that is a factor's level, its place in `grouped`."""
        return np.repeat(
            np.arange(len(self.grouped)), [len(self._levels(column).categories) for column in self.grouped]
        )

    @cached_property
    def variables(self) -> list[Variable]:
        """In the order in which `population` reads them. Subjects' `z` follows."""
        n_own, size = len(self._intercepts), len(self.offsets)

        def vectors(columns: Sequence[Column], ending: str, prior: str = "") -> list[Variable]:
            found = []
            for name, same in groupby(columns, lambda column: column.direction.name):
                own = list(same)
                if prior:
                    found.append(
                        Variable(f"{name}_{ending}", f"{own[0].direction.priors_name}_{prior}", [e.label for e in own])
                    )
                else:
                    labels = [f"{column.label}[{level}]" for column in own for level in self._levels(column).categories]
                    found.append(Variable(f"{name}_{ending}", STANDARD_NORMAL, labels))
            return found

        def scalars(kind: str) -> list[Variable]:
            names = [f"{intercept.direction.name}_{kind}" for intercept in self._intercepts]
            return [Variable(name, prior=name) for name in names]

        # Independent betas on the partial correlations make an LKJ prior (Lewandowski et al. 2009).
        shapes = [LKJ_ETA + (size - 2 - column) / 2 for column in range(size - 1)] if self.design.correlated else []
        return [
            *scalars("mu"),
            *vectors(self.fixed[n_own:], "effect", "effect"),
            *vectors(self.grouped, "group_z"),
            *scalars("sigma"),
            *vectors(self.offsets[n_own:], "slope_sigma", "sigma"),
            *vectors(self.grouped, "group_sigma", "sigma"),
            *(
                Variable(f"partial_correlation_{column}", f"Beta({shape}, {shape})", self.offset_names[column + 1 :])
                for column, shape in enumerate(shapes)
            ),
        ]

    def population(self, flat: Values) -> Population:
        """From the values of `variables`, end to end along the last axis."""
        xp, size = _library(flat), len(self.offsets)
        ends = np.cumsum([0, len(self.fixed), len(self.group_of), size, len(self.grouped)]).tolist()
        fixed, z, sigma, group_sigma = (flat[..., ends[n] : ends[n + 1]] for n in range(4))
        coefficients = xp.concatenate([fixed, z * group_sigma[..., self.group_of]], axis=-1) if self.grouped else fixed
        factor = np.eye(size)
        if self.design.correlated and size > 1:
            # Ones on the diagonal, and each partial correlation below it.
            columns, rows = np.triu_indices(size, 1)
            placed = np.zeros((size, size), dtype=np.int64)
            placed[rows, columns] = np.arange(len(rows))
            partial = (2 * flat[..., ends[-1] :] - 1)[..., placed] * np.tri(size, k=-1)
            left = xp.exp(xp.log1p(-(partial**2)) @ np.tri(size, k=-1).T / 2)
            factor = (partial + factor) * left
        return Population(coefficients, sigma[..., :, None] * factor, group_sigma)

    def loadings(self, columns: Sequence[Column]) -> Floats:
        """(column, parameter)."""
        names = self.learner.parameter_names
        found = [column.direction.loadings.get(name, 0) for column in columns for name in names]
        return np.array(found, dtype=np.float64).reshape(len(columns), len(names))

    def moved_by(self, term: Term) -> list[str]:
        """The contrasts and the parameters that a fixed term can move."""
        by_parameter = self.loadings([column for column in self.fixed if column.term.same_as(term)]).any(axis=0)
        moved = list(compress(self.learner.parameter_names, by_parameter))
        return [*(pair.name for pair in self.learner.contrasts if {pair.first, pair.second} & set(moved)), *moved]

    def values(self, columns: Sequence[Column], scenario: Scenario | None = None) -> Floats:
        """(column, condition)."""
        matrices = {term: self.design.matrix(term, scenario) for term in {column.term for column in columns}}
        found = [matrices[column.term][:, column.place] for column in columns]
        return np.array(found).reshape(len(columns), len(self.design.conditions.subject))

    @cached_property
    def coefficient_arrays(self) -> tuple[Floats, Floats]:
        """The `values` and `loadings` of every coefficient."""
        of_levels = [
            values * (self._levels(column).codes == np.arange(len(self._levels(column).categories))[:, None])
            for column, values in zip(self.grouped, self.values(self.grouped), strict=True)
        ]
        loadings = np.vstack([self.loadings(self.fixed), self.loadings(self.grouped)[self.group_of]])
        return np.vstack([self.values(self.fixed), *of_levels]), loadings

    @cached_property
    def offset_arrays(self) -> tuple[Floats, Floats]:
        return self.values(self.offsets), self.loadings(self.offsets)

    def links(self, population: Population, z: Values, subjects: slice = slice(None)) -> Values:
        """(..., parameter, condition) for some subjects, from everyone's (..., offset, subject) `z`."""
        of_subject = self.design.conditions.subject
        first, last, _ = subjects.indices(of_subject[-1] + 1)
        conditions = slice(*np.searchsorted(of_subject, [first, last]).tolist())
        (values, loadings), (own_values, own_loadings) = self.coefficient_arrays, self.offset_arrays
        offsets = (population.scale @ z[..., first:last])[..., of_subject[conditions] - first]
        common = (loadings.T * population.coefficients[..., None, :]) @ values[:, conditions]
        return common + own_loadings.T @ (offsets * own_values[:, conditions])

    def natural(self, links: Values) -> Values:
        """The parameters on the scale that the learner sees. Both have them on the last axis but one."""
        each_one = [parameter.natural(links[..., place, :]) for place, parameter in enumerate(self.learner.parameters)]
        return _library(links).stack(each_one, axis=-2) if each_one else links

    def of_subjects(self, natural: Values) -> dict[str, Values]:
        """Each subject's mean over their conditions."""
        subject = self.design.conditions.subject
        if len(subject) > subject[-1] + 1:
            counts = np.bincount(subject)
            running = _library(natural).cumsum(natural, axis=-1)
            last, first = np.cumsum(counts) - 1, np.cumsum(counts) - counts
            natural = (running[..., last] - running[..., first] + natural[..., first]) / counts
        return self.reported([natural[..., place, :] for place in range(len(self.learner.parameters))])

    def reported(self, natural: Sequence[Values]) -> dict[str, Values]:
        pairs = zip(self.learner.parameters, natural, strict=True)
        values = {parameter.name: parameter.reported(value, self.design.lanes.scale) for parameter, value in pairs}
        return values | {
            contrast.name: values[contrast.first] - values[contrast.second] for contrast in self.learner.contrasts
        }

    def on_link_scale(self, links: Sequence[Values]) -> Mapping[str, Values]:
        values = dict(zip(self.learner.parameter_names, links, strict=True))
        logits = {
            f"{contrast.name}_logit": values[contrast.first] - values[contrast.second]
            for contrast in self.learner.contrasts
        }
        return {f"{name}_link": value for name, value in values.items()} | logits
