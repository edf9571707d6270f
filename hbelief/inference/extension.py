"""What a user added to a model from `build_model`, checked for whatever would make hbelief's account of it wrong."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pymc.initial_point import make_initial_point_fn
from pymc.model.transform.conditioning import remove_value_transforms
from pytensor import config
from pytensor.graph import ancestors, rewrite_graph, vectorize_graph
from scipy import stats

from hbelief._util.arrays import Floats, Integers, Tensor
from hbelief._util.errors import InputError, listing
from hbelief.engine.scan import interpreted
from hbelief.inference.free_variables import prior_text
from hbelief.inference.model import Origin
from hbelief.inference.observed import NAME, ChoicesRV
from hbelief.inference.priors import parse_prior

type Point = Mapping[str, np.ndarray]
"""A value for each free variable, on its own scale."""

_PROBES = 4
_NO_ONE = -1


class Extension:
    """An added variable is *personal* if it depends on subjects' own parameters, as a symptom may."""

    def __init__(self, model: pm.Model) -> None:
        choices = _choices_in(model)
        self.model, self.responses = model, choices.owner.op.responses
        self.origin: Origin = choices.owner.op.origin
        self.hierarchy = self.responses.hierarchy
        self.own = [*(variable.name for variable in self.hierarchy.variables), "z"]
        self._check_nothing_is_missing(choices)
        self._plain = remove_value_transforms(model)
        everything = [*model.free_RVs, *model.observed_RVs, *model.potentials]
        self.added = [variable.name for variable in everything if variable.name not in (*self.own, NAME)]
        self.derived = [own.name for own in model.deterministics if own.name not in self.origin.deterministics]
        terms = self._plain.logp([self._plain[name] for name in self.added], sum=False) if self.added else []
        # A parameter out of bounds must fail only its own term, once many are computed together.
        self._terms = rewrite_graph(terms, include=("canonicalize", "local_check_parameter_to_ninf_switch"))
        z = self._plain.rvs_to_values[self._plain["z"]]
        self.personal = [name for name, term in zip(self.added, self._terms, strict=True) if z in ancestors([term])]
        self._check_what_was_added(choices)
        with config.change_flags(mode="FAST_COMPILE", cxx=""):
            jittered = set(model.free_RVs) - set(self.discrete)
            point_for = make_initial_point_fn(model=model, jitter_rvs=jittered, return_transformed=False)
        probes = [point_for(seed) for seed in range(_PROBES)]
        self._check_hierarchy_is_unchanged(probes)
        self.owners(probes)

    @property
    def free(self) -> list[str]:
        return [variable.name for variable in self.model.free_RVs]

    @property
    def discrete(self) -> list[Tensor]:
        return [variable for variable in self.model.free_RVs if not variable.dtype.startswith("float")]

    @property
    def with_fixed_priors(self) -> list[str]:
        """The added free variables whose priors depend on no other."""
        added = [self.model[name] for name in self.added if name in self.free]
        return [own.name for own in added if set(self.model.free_RVs).isdisjoint(ancestors(own.owner.inputs))]

    @property
    def description(self) -> list[str]:
        """A line for each added variable, as PyMC prints it."""
        lines = {line.split()[0]: line.strip() for line in self.model.str_repr().splitlines()}
        observed = [variable.name for variable in self.model.observed_RVs]
        return [lines.get(name, name) + " (observed)" * (name in observed) for name in (*self.added, *self.derived)]

    def _check_nothing_is_missing(self, choices: Tensor) -> None:
        if missing := [name for name in self.own if name not in self.free]:
            raise InputError(
                f"In this model, {listing(missing)} is no longer a free variable, so it is not the hierarchy that "
                "hbelief would report. Use build_model's `fix` or `priors` instead."
            )
        if not np.array_equal(self.model.rvs_to_values[choices].data, self.responses.observed):
            raise InputError(
                "This model observes other choices than its log's. Build a model of those with build_model."
            )
        if not (self.model["included"].get_value() == 1).all():
            raise InputError("This model leaves subjects out, through `included`. Leave them out of the log instead.")

    def _check_what_was_added(self, choices: Tensor) -> None:
        if "effect" in (*self.added, *self.derived):
            raise InputError("A result keeps the name 'effect' for the formulas' effects. Rename that variable.")
        if following := [name for name in self.added if choices in ancestors([self.model[name]])]:
            raise InputError(
                f"{listing(following)} depends on the choices themselves, so it would give away those of a subject who "
                "is left out. Let it depend on subjects' parameters instead."
            )
        if potentials := [own.name for own in self.model.potentials if own.name in self.personal]:
            raise InputError(
                f"The potential {listing(potentials)} bears on subjects' parameters. They may then no longer be normal "
                "on the link scale, as the population's means assume. Write it as an observed variable, such as a "
                "pm.CustomDist."
            )

    def _check_hierarchy_is_unchanged(self, probes: Sequence[Point]) -> None:
        plain, hierarchy = self._plain, self.hierarchy
        terms = plain.logp([plain[name] for name in self.own], sum=False)
        evaluate = self._evaluator([*terms, *plain.replace_rvs_by_values(plain[NAME].owner.inputs[:1])])
        priors = [parse_prior(prior_text(variable, self.origin.priors)).at for variable in hierarchy.variables]
        for point in probes:
            *densities, natural = evaluate(point)
            for name, density, expected in zip(self.own, densities, [*priors, stats.norm.logpdf], strict=True):
                if not np.allclose(density, expected(point[name])):
                    raise InputError(f"The prior of {name} was changed in PyMC. Pass it as build_model's `priors`.")
            population = hierarchy.population(np.hstack([point[name] for name in self.own[:-1]]))
            if not np.allclose(natural, hierarchy.natural(hierarchy.links(population, point["z"]))):
                raise InputError(
                    "In this model, the learner's parameters no longer come from hbelief's hierarchy, so a new "
                    "subject's are unknown. Write what they depend on as build_model's `formulas`."
                )

    def _evaluator(self, outputs: Sequence[Tensor]) -> Callable[[Point], list[np.ndarray]]:
        values = self._plain.value_vars
        function = interpreted(values, outputs)
        return lambda point: function(*(np.asarray(point[value.name], value.dtype) for value in values))

    def owners(self, probes: Sequence[Point]) -> Integers:
        """The subject on whom each personal term depends, with the variables' terms end to end.

        Subjects are moved half at a time, by each binary digit of their number. A term that is one subject's
        follows only one of the two halves.
        """
        if not self.personal:
            return np.empty(0, np.int64)
        evaluate = self._evaluator([term.ravel() for term in self._personal_terms])
        numbers, rng = np.arange(len(self.responses.log.subjects)), np.random.default_rng(0)
        names = np.repeat(self.personal, list(map(len, evaluate(probes[0]))))
        follows = np.zeros((max(1, int(numbers[-1]).bit_length()), 2, len(names)), dtype=bool)
        for point in probes:
            with np.errstate(all="ignore"):
                before, step = np.concatenate(evaluate(point)), rng.normal(size=point["z"].shape)
                for digit, half in np.ndindex(follows.shape[:2]):
                    moved = {**point, "z": point["z"] + step * (numbers >> digit & 1 == half)}
                    follows[digit, half] |= ~np.isclose(np.concatenate(evaluate(moved)), before, 1e-8, 1e-8, True)
        if (shared := follows.all(axis=1).any(axis=0)).any():
            raise InputError(
                f"One term of {str(names[shared][0])!r} depends on the parameters of several subjects, so none can be "
                "left out alone. To centre a parameter, subtract its population mean, as in "
                "model['beta_subject'] - model['beta'], and not the mean of the subjects."
            )
        return np.where(follows.any(axis=(0, 1)), 2 ** np.arange(len(follows)) @ follows[:, 1], _NO_ONE)

    @property
    def _personal_terms(self) -> list[Tensor]:
        return [self._terms[self.added.index(name)] for name in self.personal]

    @cached_property
    def _in_batches(self) -> Callable[..., list[Floats]]:
        batches = {
            value: pt.tensor(dtype=value.dtype, shape=(None, None if value.name == "z" else 1, *value.type.shape))
            for value in self._plain.value_vars
        }
        return pm.compile(list(batches.values()), vectorize_graph(self._terms, batches), on_unused_input="ignore")

    def densities(self, draws: Point, z: Floats) -> dict[str, Floats]:
        """Each added variable's (draw, point, term) log-densities, at (draw, point, offset, subject) values of `z`."""
        if not self.added:
            return {}
        values = self._plain.value_vars
        inputs = [z if own.name == "z" else draws[own.name][:, None].astype(own.dtype) for own in values]
        found = self._in_batches(*map(np.ascontiguousarray, inputs))
        # A term that is constant has no leading axes.
        shaped = [
            np.reshape(own, (1, 1)[: 2 * (own.ndim == term.ndim)] + own.shape)
            for own, term in zip(found, self._terms, strict=True)
        ]
        return {name: own.reshape(*own.shape[:2], -1) for name, own in zip(self.added, shaped, strict=True)}

    def checked_draws(self, given: object) -> xr.DataTree:
        """The groups `posterior`, with only the free and the added variables, and `sample_stats`."""
        if not (isinstance(given, xr.DataTree) and "posterior" in given):
            raise InputError("The draws must be what pm.sample returns: a DataTree with the group `posterior`.")
        posterior = given["posterior"].to_dataset()
        if missing := [name for name in self.free if name not in posterior]:
            raise InputError(
                f"The draws lack {listing(missing)}. Sample this very model, and keep every free variable."
            )
        if not ("sample_stats" in given and "diverging" in given["sample_stats"]):
            raise InputError("These draws are not from NUTS, so their convergence cannot be judged. Use pm.sample.")
        if posterior.sizes["chain"] < 2 or posterior.sizes["draw"] < 100:
            raise InputError("Convergence cannot be judged from fewer than 2 chains of 100 draws. Sample for longer.")
        if posterior["subject"].to_numpy().tolist() != self.responses.log.subjects:
            raise InputError("The draws have other subjects than the model. Sample this very model.")
        posterior = posterior[[*self.free, *(name for name in self.derived if name in posterior)]]
        statistics = given["sample_stats"].to_dataset()
        recorded = [statistics[name] for name in ("lp", "logp") if name in statistics]
        # Where several samplers take turns, each records the density halfway through a draw.
        if recorded and not self.discrete:
            self._check_density(posterior, recorded[0])
        numbered = {name: np.arange(posterior.sizes[name]) for name in ("chain", "draw")}
        groups = {"posterior": posterior, "sample_stats": statistics[["diverging"]]}
        return xr.DataTree.from_dict(
            {name: group.assign_coords(numbered).drop_attrs().copy(deep=True) for name, group in groups.items()}
        )

    def _check_density(self, posterior: xr.Dataset, recorded: xr.DataArray) -> None:
        """Draws of another log, or from before a variable was added, have the right names and the wrong density."""
        model, free = self.model, self.model.free_RVs
        transforms = [model.rvs_to_transforms[own] for own in free]
        moved = [how.forward(own, *own.owner.inputs) if how else own for how, own in zip(transforms, free, strict=True)]
        as_sampled, density = interpreted(free, moved), interpreted(model.value_vars, [rewrite_graph(model.logp())])
        draws = np.linspace(0, posterior.sizes["draw"] - 1, _PROBES).astype(int)
        gaps = [
            density(*as_sampled(*(posterior[own.name].to_numpy()[0, draw] for own in free)))[0] - recorded[0, draw]
            for draw in draws
        ]
        if not np.ptp(gaps) < 1e-4:
            raise InputError(
                "These draws are not this model's: its density differs from the one that the sampler recorded. Sample "
                "it again, after every variable has been added."
            )


def _choices_in(model: pm.Model) -> Tensor:
    if not isinstance(model, pm.Model):
        raise InputError(
            "Pass the PyMC model first, and then any draws. Draws alone do not say how what was added bears on a new "
            "subject."
        )
    found = [variable for variable in model.basic_RVs if isinstance(variable.owner.op, ChoicesRV)]
    if [variable.name for variable in found] != [NAME] or found[0] not in model.observed_RVs:
        raise InputError("The model must come from build_model, and still observe its `choices`.")
    return found[0]
