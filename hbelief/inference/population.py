"""What is reported of the population: means, effects and correlations, for arrays or PyTensor expressions."""

import numpy as np

from hbelief._util.arrays import Floats, Values
from hbelief.inference.formulas.design import Scenario
from hbelief.inference.hierarchy import Hierarchy, Population
from hbelief.inference.individual_differences import from_the_sample, in_the_population

_FEW_CONDITIONS = 4
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def _nodes(n_conditions: int) -> tuple[Floats, Floats]:
    """(condition, node) standard normal points and their weights.

    The trapezoid rule converges exponentially under a normal weight, and unlike Gauss-Hermite it copes with a wide
    population, over which the logistic is nearly a step. Many conditions share the work: each gets a coarser grid,
    shifted so that their errors cancel.
    """
    n_nodes = max(13, 48 * _FEW_CONDITIONS // max(n_conditions, _FEW_CONDITIONS))
    shifts = (0.5 + _GOLDEN_RATIO * np.arange(n_conditions)) % 1
    nodes = 12 * (np.arange(n_nodes) + shifts[:, None]) / n_nodes - 6
    weights = np.exp(-(nodes**2) / 2)
    return nodes, weights / weights.sum(axis=1, keepdims=True)


def _distinct(hierarchy: Hierarchy, scenario: Scenario) -> tuple[list[Floats], Floats]:
    """The fixed, offset and grouped columns on the conditions that differ, and those conditions' weights."""
    parts = [hierarchy.values(columns, scenario) for columns in (hierarchy.fixed, hierarchy.offsets, hierarchy.grouped)]
    _, first, which = np.unique(np.vstack(parts).round(12), axis=1, return_index=True, return_inverse=True)
    return [part[:, first] for part in parts], np.bincount(which, hierarchy.design.weights)


def means(hierarchy: Hierarchy, population: Population, scenario: Scenario) -> dict[str, Values]:
    """Over new subjects, in new levels of any grouping factor, whose other predictors are like those observed.

    They differ from the transformed intercepts because the links are not linear.
    """
    (fixed, offsets, grouped), shares = _distinct(hierarchy, scenario)
    nodes, weights = _nodes(len(shares))
    by_fixed, by_offset, by_group = map(hierarchy.loadings, (hierarchy.fixed, hierarchy.offsets, hierarchy.grouped))
    natural, links = [], []
    for place, parameter in enumerate(hierarchy.learner.parameters):
        centre = population.coefficients[..., : len(fixed)] @ (fixed * by_fixed[:, [place]])
        variance = ((population.scale.mT @ (offsets * by_offset[:, [place]])) ** 2).sum(axis=-2)
        if hierarchy.grouped:
            variance = variance + population.group_sigma**2 @ (grouped * by_group[:, [place]]) ** 2
        values = parameter.natural(centre[..., None] + variance[..., None] ** 0.5 * nodes)
        natural.append((values * (weights * shares[:, None])).sum(axis=(-2, -1)))
        links.append(centre @ shares)
    return {**hierarchy.reported(natural), **hierarchy.on_link_scale(links)}


def overall(hierarchy: Hierarchy, population: Population) -> dict[str, Values]:
    return {name: mean for name, mean in means(hierarchy, population, {}).items() if not name.endswith("_link")}


def effect_names(hierarchy: Hierarchy) -> dict[str, list[str]]:
    """For each effect, the quantities that its term can move."""
    names = {}
    for label, (term, _) in hierarchy.design.effects.items():
        loadings = hierarchy.loadings([column for column in hierarchy.fixed if column.term == term]).T
        on_links = hierarchy.on_link_scale(list(loadings))
        names[label] = [*hierarchy.moved_by(term), *(name for name, values in on_links.items() if values.any())]
    return names


def subject_quantity(effect: str) -> str:
    """`asymmetry_logit:group[b]` is an effect on `asymmetry`."""
    return effect.partition(":")[0].removesuffix("_link").removesuffix("_logit")


def effects(hierarchy: Hierarchy, population: Population) -> dict[str, Values]:
    """Differences between population means, named like `asymmetry:group[patient]`."""
    found: dict[str, Values] = {}
    for label, quantities in effect_names(hierarchy).items():
        scenarios = hierarchy.design.effects[label][1] if quantities else []
        weighted = [(weight, means(hierarchy, population, scenario)) for weight, scenario in scenarios]
        found |= {f"{name}:{label}": sum(weight * means[name] for weight, means in weighted) for name in quantities}
    return found


def correlation_names(hierarchy: Hierarchy) -> dict[str, tuple[int, int]]:
    names = hierarchy.offset_names if hierarchy.design.correlated else []
    return {f"correlation[{names[j]}, {names[i]}]": (i, j) for i in range(len(names)) for j in range(i)}


def correlations(hierarchy: Hierarchy, population: Population, z: Floats) -> dict[str, Floats]:
    """Of every kind, for arrays of draws."""
    between_subjects = from_the_sample(hierarchy, population, z) | in_the_population(hierarchy, population)
    return between_coordinates(hierarchy, population) | between_subjects


def between_coordinates(hierarchy: Hierarchy, population: Population) -> dict[str, Values]:
    """Their correlations between subjects, on the link scale."""
    covariance = population.scale @ population.scale.mT
    return {
        name: covariance[..., i, j] / (covariance[..., i, i] * covariance[..., j, j]) ** 0.5
        for name, (i, j) in correlation_names(hierarchy).items()
    }
