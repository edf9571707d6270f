"""One MAP fit of all a subject's conditions, in which some parameters differ between those and the rest are shared."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg

from hbelief._util.arrays import Flags, Floats, Integers
from hbelief.inference.coordinates import parameters_split_by
from hbelief.inference.formulas.formula import Term
from hbelief.inference.hierarchy import Hierarchy


@dataclass(frozen=True, eq=False)
class Split:
    """A subject's free values are a parameter's links in a few of their conditions, from which the others follow.

    A shared parameter has one. Labels give one for each level, and a number two, between which the link is a line.
    """

    subject: Integers  # (condition,)
    parameter: Integers  # (free,)
    basis: Floats
    """(free, condition). A subject who lacks a level has only zeros for one free value."""
    leverage: Floats
    """(parameter, condition): its share of the priors, of which a subject has one for each free value."""

    @cached_property
    def _starts(self) -> Integers:
        return np.flatnonzero(np.diff(self.subject, prepend=-1))

    @property
    def n_free(self) -> Integers:
        """Of each subject."""
        return (self.by_subject(abs(self.basis)) > 0).sum(axis=0)

    def by_subject(self, values: Floats | Flags) -> Floats:
        """Sums over the last axis."""
        return np.add.reduceat(values, self._starts, axis=-1, dtype=np.float64)

    def links(self, free: Floats) -> Floats:
        """From (..., free, subject) to (..., parameter, condition)."""
        first_of_parameter = np.flatnonzero(np.diff(self.parameter, prepend=-1))
        return np.add.reduceat(free[..., self.subject] * self.basis, first_of_parameter, axis=-2)

    def pulled_back(self, by_links: Floats) -> Floats:
        """The transpose of `links`."""
        return self.by_subject(by_links[..., self.parameter, :] * self.basis)

    def near(self, links: Floats) -> Floats:
        """Free values that give each level the mean of these (parameter, condition) links."""
        weights = self.basis**2
        return self.by_subject(links[self.parameter] * weights) / self.by_subject(weights).clip(1e-12)

    def conditions_of(self, subjects: Integers) -> Integers:
        return np.flatnonzero(np.isin(self.subject, subjects))

    def take(self, subjects: Integers) -> Self:
        """Some that follow one another."""
        own = self.conditions_of(subjects)
        return type(self)(self.subject[own] - subjects[0], self.parameter, self.basis[:, own], self.leverage[:, own])

    def uninformed(self, unused: Flags) -> Flags:
        """(parameter, condition): of the values that a condition never uses, those that no other one fixes."""
        left = unused.copy()
        for place, subject in np.argwhere(self.by_subject(unused)):
            own = self.conditions_of(subject)
            rows = self.basis[self.parameter == place][:, own].T
            used = rows * ~unused[place, own, None]
            left[place, own] = abs(rows - rows @ np.linalg.pinv(used) @ used).max(axis=1) > 1e-8
        return left


def terms_that_split(hierarchy: Hierarchy) -> dict[str, list[Term]]:
    """For each parameter."""
    learner, design = hierarchy.learner, hierarchy.design
    split = {term: parameters_split_by(term, learner, design) for term in design.within_terms}
    return {name: [term for term in split if name in split[term]] for name in learner.parameter_names}


def split_of(hierarchy: Hierarchy) -> Split:
    design, bases, leverages = hierarchy.design, [], []
    subject = design.conditions.subject
    for terms in terms_that_split(hierarchy).values():
        columns = np.hstack([design.matrix(term) for term in (Term(()), *terms)])
        of_subjects = [_anchored(own) for own in np.split(columns, design.conditions.starts[1:])]
        width = max(own.shape[1] for own in of_subjects)
        bases.append(np.vstack([np.pad(own, ((0, 0), (0, width - own.shape[1]))) for own in of_subjects]).T)
        leverages.append(np.concatenate([(np.linalg.qr(own)[0] ** 2).sum(axis=1) for own in of_subjects]))
    parameter = np.repeat(np.arange(len(bases)), list(map(len, bases)))
    return Split(subject, parameter, np.vstack(bases), np.array(leverages))


def _anchored(columns: Floats) -> Floats:
    """The same span, as the weights of those conditions that lie furthest apart."""
    anchors = linalg.qr(columns.T, mode="r", pivoting=True)[1][: np.linalg.matrix_rank(columns, rtol=1e-9)]
    return (columns @ np.linalg.pinv(columns[np.sort(anchors)])).round(12)
