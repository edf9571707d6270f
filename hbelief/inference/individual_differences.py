"""A parameter's correlation with a trait, or with itself on another occasion: inside the hierarchy, and two-stage.

Both are one partial correlation on the natural scale. The first is computed in each draw, in which parameters are known
exactly. The second takes subjects' MAP estimates, whose noise weakens it.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
import scipy
from scipy import special

from hbelief._util.arrays import Flags, Floats
from hbelief.inference.formulas.design import Design
from hbelief.inference.formulas.pairings import Pairing, has_enough, pairings_of, takes_part
from hbelief.inference.hierarchy import Hierarchy, Population
from hbelief.inference.intervals import INTERVAL

_NEW_SUBJECTS, _FEWEST_FOR_EACH = 256, 4
"""In all, and with each real subject's predictors. Each also stands with the opposite offsets."""
_CELLS_AT_ONCE = 500_000
_NEARLY_ONE = 1 - 1e-12


def _partial_correlation(design: Design, pairing: Pairing, values: Floats, weights: Floats) -> Floats:
    """From (..., point, condition) values and (..., subject) weights. A subject's points share their predictors."""
    starts, shares = design.conditions.starts, weights / weights.sum(axis=-1, keepdims=True)
    sides = [
        np.add.reduceat(values * side, starts, axis=-1) / np.add.reduceat(side, starts, dtype=float).clip(1)
        for side in pairing.sides
    ]
    sides += [] if pairing.trait is None else [pairing.trait[None]]
    weighted = pairing.held.T * shares[..., None, :]
    solver = np.linalg.pinv(weighted @ pairing.held) @ weighted
    left, right = (side - (np.matvec(solver, side.mean(axis=-2)) @ pairing.held.T)[..., None, :] for side in sides)

    def covariance(first: Floats, second: Floats) -> Floats:
        return np.vecdot((first * second).mean(axis=-2), shares)

    with np.errstate(all="ignore"):
        return covariance(left, right) / np.sqrt(covariance(left, left) * covariance(right, right))


def _new_subjects(hierarchy: Hierarchy, population: Population, z: Floats) -> dict[str, Floats]:
    """(draw, point, condition) values, in new levels of any grouping factor. `z` is (point, varying, subject)."""
    size, of_subject = len(hierarchy.offsets), hierarchy.design.conditions.subject
    is_fixed = np.arange(population.coefficients.shape[-1]) < len(hierarchy.fixed)
    at_no_level = population._replace(coefficients=population.coefficients * is_fixed)
    links = hierarchy.links(Population(*(values[:, None] for values in at_no_level)), z[:, :size])
    if grouped := hierarchy.grouped:
        of_levels = population.group_sigma[:, None, :, None] * z[:, size:, of_subject] * hierarchy.values(grouped)
        links += hierarchy.loadings(grouped).T @ of_levels
    parameters = hierarchy.learner.parameters
    return hierarchy.reported([parameter.natural(links[:, :, place]) for place, parameter in enumerate(parameters)])


def _normal_points(size: int, n_subjects: int) -> Floats:
    """(point, coordinate, subject), evenly spread within each subject and over all."""
    for_each = max(_FEWEST_FOR_EACH, 2 ** int(np.ceil(np.log2(_NEW_SUBJECTS / n_subjects).clip(0))))
    uniform = scipy.stats.qmc.Sobol(size, rng=0).random_base2((for_each * n_subjects - 1).bit_length())[
        : for_each * n_subjects
    ]
    half = special.ndtri(uniform.clip(1e-9, 1 - 1e-9)).reshape(n_subjects, for_each, size).transpose(1, 2, 0)
    return np.concatenate([half, -half])


def _batches(n_draws: int, cells_of_each: int) -> Iterator[slice]:
    at_once = max(1, _CELLS_AT_ONCE // cells_of_each)
    return (slice(first, first + at_once) for first in range(0, n_draws, at_once))


def is_of_sample(pairing: Pairing, design: Design) -> bool:
    """Fisher's error is that of independent subjects, which those who come in groups are not."""
    return pairing.trait is not None and not design.has_groupings


def from_the_sample(hierarchy: Hierarchy, population: Population, z: Floats) -> dict[str, Floats]:
    """The real subjects' correlation in each draw, plus the error of a sample of their size, on Fisher's scale.

    New subjects would have exactly the model's shape, such as one spread for both rates of a pair. The real ones'
    draws depart from it as far as their choices demand. `z` is (draw, offset, subject).
    """
    design, (n_draws, size, n_subjects) = hierarchy.design, z.shape
    pairings = [pairing for pairing in pairings_of(design).values() if is_of_sample(pairing, design)]
    asked = {f"{name}:{own.label}": (own, name) for own in pairings for name in hierarchy.moved_by(own.term)}
    found, everyone = {quantity: np.empty(n_draws) for quantity in asked}, np.ones(n_subjects)
    for draws in _batches(n_draws, size * len(design.conditions.subject)) if asked else ():
        natural = hierarchy.natural(hierarchy.links(Population(*(values[draws] for values in population)), z[draws]))
        values = hierarchy.reported(list(natural.swapaxes(0, 1)))
        for quantity, (pairing, name) in asked.items():
            found[quantity][draws] = _partial_correlation(design, pairing, values[name][:, None], everyone)
    rng = np.random.default_rng(0)
    for quantity, (pairing, _) in asked.items():
        error = rng.standard_normal(n_draws) / np.sqrt(_degrees_of_freedom(pairing.held) - 1)
        found[quantity] = np.tanh(np.arctanh(found[quantity].clip(-_NEARLY_ONE, _NEARLY_ONE)) + error)
    return found


def in_the_population(hierarchy: Hierarchy, population: Population) -> dict[str, Floats]:
    """The others, among new subjects. For each draw, named like `beta:correlation(age)` or `beta:retest(session)`."""
    design, n_draws = hierarchy.design, len(population.coefficients)
    pairings = [pairing for pairing in pairings_of(design).values() if not is_of_sample(pairing, design)]
    if not (asked := [(pairing, hierarchy.moved_by(pairing.term)) for pairing in pairings]):
        return {}
    n_subjects, rng = len(design.conditions.starts), np.random.default_rng(0)
    z = _normal_points(len(hierarchy.offsets) + len(hierarchy.grouped), n_subjects)
    found = {f"{name}:{pairing.label}": np.empty(n_draws) for pairing, names in asked for name in names}
    for draws in _batches(n_draws, len(z) * len(design.conditions.subject) * len(hierarchy.offsets)):
        some = Population(*(values[draws] for values in population))
        values = _new_subjects(hierarchy, some, z)
        # The trait's own spread is known only from this sample, which the Bayesian bootstrap allows for.
        resampled = rng.exponential(size=(len(some.coefficients), n_subjects))
        for pairing, names in asked:
            weights = takes_part(pairing, design).astype(float) if pairing.trait is None else resampled
            for name in names:
                found[f"{name}:{pairing.label}"][draws] = _partial_correlation(design, pairing, values[name], weights)
    return found


def of_estimates(hierarchy: Hierarchy, estimates: Mapping[str, Floats], unused: pd.DataFrame) -> list[dict]:
    """Pearson's correlation of MAP estimates by condition, with Fisher's interval and the t-test against 0."""
    design, rows = hierarchy.design, list[dict]()
    for pairing in pairings_of(design).values():
        for name in hierarchy.moved_by(pairing.term):
            informed: Flags = ~unused[name].to_numpy()
            own = pairing._replace(sides=[side & informed for side in pairing.sides])
            subjects = takes_part(own, design)
            rows.append({"quantity": f"{name}:{pairing.label}"})
            if has_enough(own, subjects) and np.ptp(estimates[name][informed]) > 1e-6:
                r = _partial_correlation(design, own, estimates[name][None], subjects.astype(float))
                rows[-1] |= _fisher(float(r), _degrees_of_freedom(own.held[subjects]))
    return rows


def _degrees_of_freedom(held: Floats) -> int:
    return len(held) - 1 - int(np.linalg.matrix_rank(held))


def _fisher(r: float, df: int) -> dict[str, float]:
    with np.errstate(all="ignore"):
        lower, upper = np.tanh(np.arctanh(r) + special.ndtri(INTERVAL) / np.sqrt(df - 1))
        t = r * np.sqrt(df / np.float64(1 - r**2))
    return {"mean": r, "lower": lower, "upper": upper, "t": t, "df": df, "p": 2 * special.stdtr(df, -abs(t))}
