"""What the PyMC model and the compiled density both need to know of a hierarchy's free variables."""

from hbelief.inference.hierarchy import Hierarchy, Variable
from hbelief.inference.priors import Priors
from hbelief.logs.log import ChoiceLog


def prior_text(variable: Variable, priors: Priors) -> str:
    return priors.get(variable.prior, variable.prior)


def dims_and_coords(hierarchy: Hierarchy, log: ChoiceLog) -> tuple[dict[str, tuple[str, ...]], dict[str, list[str]]]:
    vectors = {variable.name: list(variable.labels) for variable in hierarchy.variables if variable.labels is not None}
    dims: dict[str, tuple[str, ...]] = {name: (f"{name}_dim",) for name in vectors}
    dims["z"] = ("coordinate", "subject")
    coords = {f"{name}_dim": labels for name, labels in vectors.items()}
    return dims, coords | {"coordinate": hierarchy.offset_names, "subject": log.subjects}
