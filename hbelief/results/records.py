"""What a result remembers of its settings and learners: enough to report it without their code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from hbelief._util.errors import InputError
from hbelief._util.seeds import check_seed
from hbelief.engine.likelihood import Likelihood
from hbelief.engine.runner import Engine
from hbelief.inference.coordinates import level_name
from hbelief.inference.formulas.building import design_of
from hbelief.inference.formulas.design import Design
from hbelief.inference.posterior import Sampling
from hbelief.inference.priors import Priors, priors_for
from hbelief.learners.adjusting import Adjustments
from hbelief.learners.contract import Learner
from hbelief.learners.contrast import Contrast
from hbelief.learners.lookup import LIBRARY, is_built_in, learning_rates_of
from hbelief.learners.step import definition_of, step_of
from hbelief.logs.log import ChoiceLog
from hbelief.logs.scale import Scale
from hbelief.report.equations.reading import model_of
from hbelief.report.names import Quantity, quantity
from hbelief.results.options import FitOptions


@dataclass(frozen=True, kw_only=True)
class Settings(FitOptions):
    """Of a task, they hold only the name."""

    sampling: Sampling = field(default_factory=Sampling)
    default_learners: bool = False
    priors: dict[str, str] = field(default_factory=dict)
    """Those that were replaced. Some may bear on the search alone."""
    add_ons: list[str] = field(default_factory=list)
    """The names of those that joined the search."""

    def __post_init__(self) -> None:
        if self.method not in ("map", "posterior", "both"):
            raise InputError(f"There is no method {self.method!r}. Use 'map', 'posterior' or 'both'.")
        check_seed(self.seed)

    @property
    def searches(self) -> bool:
        return self.default_learners if self.search is None else self.search

    @property
    def adjustments(self) -> Adjustments:
        return Adjustments(self.fix, self.vary)

    def design_of(self, log: ChoiceLog, saved: bool = False) -> Design:
        occasions = {"retest": self.retest, "split_half": self.split_half}
        return design_of(log, self.formulas, self.share_predictors, self.correlated, **occasions, saved=saved)

    @property
    def methods(self) -> list[str]:
        return ["map", "posterior"] if self.method == "both" else [self.method]


@dataclass(frozen=True)
class LearnerRecord:
    """What a result remembers of a learner, which is enough to report it without its code.

    Attributes
    ----------
    name, description : str
        As the learner gave them.
    base : str
        Its name without the add-ons.
    add_ons, parameters : list of str
        Their names.
    contrasts : list of Contrast
        The pairs of rates that it compares.
    priors : dict of str
        Those that it was fitted with, by name.

    Examples
    --------
    >>> records = {learner.name: learner for learner in hb.load("hbelief-demo").learners}
    >>> records["asymmetric"].priors["asymmetry_mu"]
    'Normal(0, 1.5)'
    """

    name: str
    description: str
    built_in: bool
    base: str
    add_ons: Sequence[str]
    parameters: Sequence[str]
    rates: Sequence[str]
    """Its learning rates, but for those of add-ons."""
    contrasts: Sequence[Contrast]
    priors: Priors
    engine: Engine
    fingerprint: str
    """From `definition_of`."""
    stages: Sequence[str] = ("choice",)
    """The columns of the choices that it scores."""
    columns_hash: str = ""
    """Of what it reads of the log beyond the standard fields and, if it came from PyMC, of its draws."""
    rules: Sequence[str] = ("Softmax",)
    """The classes of its choice rules, those within others included."""
    lifetimes: Sequence[str] = ("context",)
    """How long its states last."""
    learns_on_misses: bool = False
    times_hash: str = ""
    """Of the response times that it scores. Empty if it scores none."""
    extension: Sequence[str] = ()
    """The variables that a user added to its model in PyMC, each with its distribution."""
    informed_by: Sequence[str] = ()
    """The names of those that depend on subjects' own parameters."""
    added_quantities: Sequence[str] = ()
    """Their numbers that are reported of the population."""
    model: str = ""
    """What it computes, from which its equations are printed. hbelief 0.1 saved none."""
    wording: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """The symbols, labels and units that its parameters declare."""

    @property
    def parameter_names(self) -> Sequence[str]:
        return self.parameters

    @classmethod
    def of(cls, likelihood: Likelihood, priors: Priors) -> Self:
        learner, step = likelihood.learner, step_of(likelihood.learner)
        return cls(
            name=learner.name,
            description=learner.description,
            built_in=is_built_in(learner, LIBRARY),
            base=(learner.base or learner).name,
            add_ons=list(learner.add_ons),
            parameters=learner.parameter_names,
            rates=learning_rates_of(learner),
            contrasts=list(learner.contrasts),
            priors=priors,
            engine=likelihood.engine,
            fingerprint=definition_of(learner),
            stages=likelihood.stages,
            columns_hash=likelihood.binding.columns_hash,
            rules=sorted({type(rule).__name__ for stage in step.stages for rule in stage.rule.parts}),
            lifetimes=sorted({state.declared.lasts for state in step.states.values()}),
            learns_on_misses=learner.learns_on_misses,
            times_hash=likelihood.binding.times_hash,
            model=model_of(learner).to_text(),
            wording=learner.wording,
        )

    @property
    def quantities(self) -> list[str]:
        """What is reported of the population."""
        return [*self.parameters, *(name for pair in self.contrasts for name in (pair.name, f"{pair.name}_logit"))]

    @property
    def of_subjects(self) -> list[str]:
        """What is reported of each subject."""
        return [*self.parameters, *(pair.name for pair in self.contrasts)]

    def called(self, code: str, scale: Scale | None = None) -> Quantity:
        """The plain name, symbol and unit of one of its quantities."""
        return quantity(code, self, scale)

    def describes(self, learner: Learner) -> bool:
        """Whether the learner is defined as it was for this fit."""
        return list(self.parameters) == learner.parameter_names and self.fingerprint == definition_of(learner)

    def named_by(self, target: str) -> list[str]:
        """The quantities that a formula's left side stands for."""
        if target in self.quantities:
            return [target]
        return [rate for pair in self.contrasts if level_name(pair) == target for rate in (pair.first, pair.second)]

    def priors_for(self, method: str) -> dict[str, str]:
        return priors_for(method, self.priors)
