"""All of a fit's formulas, evaluated on its log."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from hashlib import sha256
from itertools import product

import numpy as np
import pandas as pd

from hbelief._util.arrays import Floats
from hbelief.inference.formulas.conditions import Conditions, varies_within
from hbelief.inference.formulas.formula import SUBJECT, Formula, Term
from hbelief.inference.formulas.labels import bare_label_of
from hbelief.inference.formulas.occasions import Occasions
from hbelief.inference.formulas.predictor import Predictor
from hbelief.logs.lanes import Lanes

type Scenario = Mapping[str, Floats]
"""Predictors set to other values than those observed."""


@dataclass(frozen=True, eq=False)
class Design:
    """With no formulas, each subject is one condition and there are no terms."""

    formulas: Sequence[Formula]
    conditions: Conditions
    lanes: Lanes
    predictors: Mapping[str, Predictor]
    factors: Mapping[tuple[str, ...], pd.Categorical]
    terms: Sequence[Term]
    """Of all formulas, each once."""
    shared: bool
    correlated: bool
    occasions: Sequence[Occasions] = ()
    """Their terms are among `terms`, but their formulas, which name no parameter, are not among `formulas`."""

    @property
    def weights(self) -> Floats:
        return self.conditions.weights

    @property
    def fixed_terms(self) -> list[Term]:
        return [term for term in self.terms if not term.factor]

    @property
    def splits_subjects(self) -> bool:
        """Whether any subject has several conditions."""
        return len(self.conditions.subject) > self.lanes.n_subjects

    @cached_property
    def within_terms(self) -> list[Term]:
        """The fixed terms that vary within some subject."""
        return [term for term in self.fixed_terms if varies_within(self.matrix(term), self.conditions.subject)]

    @property
    def between_terms(self) -> list[Term]:
        return [term for term in self.fixed_terms if term not in self.within_terms]

    @property
    def asks_about_conditions(self) -> bool:
        """Whether a term varies within subjects, other than those that every parameter takes for its reliability."""
        return not all(map(self.is_of_occasions, self.within_terms))

    def is_of_occasions(self, term: Term) -> bool:
        return any(term.same_as(own) for occasions in self.occasions for own in occasions.formula.terms)

    @property
    def has_groupings(self) -> bool:
        """Whether there is a grouping factor besides the subject."""
        return any(factor != SUBJECT for factor in self.factors)

    def labels(self, term: Term) -> list[str]:
        return [":".join(labels) or "1" for labels in product(*(self.predictors[n].labels for n in term.predictors))]

    def matrix(self, term: Term, scenario: Scenario | None = None) -> Floats:
        """(condition, label). Its columns average 0 as observed, unless it is an intercept or is of occasions."""
        if not term.predictors:
            return np.ones((len(self.weights), 1))
        observed, values = self._product(term, {}), self._product(term, scenario or {})
        if not self.is_of_occasions(term):
            return values - self.weights @ observed
        # Subjects spread more widely the further a slope's columns are from 0, and two occasions are more alike the
        # closer their columns are. So all lie equally far from 0 and from each other, however few attended one.
        levels = np.unique(observed, axis=0)
        centre = levels.mean(axis=0)
        squares, axes = np.linalg.eigh(2 * (levels - centre).T @ (levels - centre))
        return (values - centre) @ (axes / np.sqrt(squares) @ axes.T) if term.factor else values - centre

    def _product(self, term: Term, scenario: Scenario) -> Floats:
        observed = {name: self.predictors[name].values for name in term.predictors}
        values = [np.broadcast_to(scenario.get(name, values), values.shape) for name, values in observed.items()]
        return reduce(lambda left, right: (left[:, :, None] * right[:, None]).reshape(len(left), -1), values)

    @cached_property
    def effects(self) -> dict[str, tuple[Term, list[tuple[float, Scenario]]]]:
        """Each effect's term, and the weighted scenarios that add up to it: a difference, or one of differences."""
        effects = {}
        for term in self.fixed_terms:
            for compared in product(*(self.predictors[name].comparisons.items() for name in term.predictors)):
                scenarios: list[tuple[float, Scenario]] = []
                for settings in product(*(values for _, values in compared)):
                    weights, values = zip(*settings, strict=True)
                    scenarios.append((np.prod(weights), dict(zip(term.predictors, values, strict=True))))
                effects[":".join(label for label, _ in compared)] = term, scenarios
        return effects

    def effects_in(self, formula: Formula) -> list[str]:
        return [name for name, (term, _) in self.effects.items() if any(map(term.same_as, formula.terms))]

    @cached_property
    def relabelled(self) -> dict[str, str]:
        """The predictors' labels, by what hbelief 0.1 saved in their place."""
        parts = {name: part for formula in self.formulas for name, part in formula.parsed.items()}
        bare = {bare_label_of(parts[name]): name for name in self.predictors if name in parts}
        return {old: name for old, name in bare.items() if old not in self.predictors}

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all in it that a fit depends on."""
        named = [(formula.target, formula.terms) for formula in self.formulas]
        digest = sha256(repr((named, self.shared or not named, self.correlated)).encode())
        digest.update("".join(occasions.option for occasions in self.occasions).encode())
        digest.update(self.conditions.table.to_csv(index=False).encode() + self.conditions.of_lane.tobytes())
        return digest.hexdigest()
