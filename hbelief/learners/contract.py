"""What a learner is. Built-in and users' learners are made the same way."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Self

from hbelief._util.arrays import Tensor
from hbelief._util.errors import InputError, listing
from hbelief.learners.contrast import Contrast
from hbelief.learners.parameters import Parameter
from hbelief.learners.rules import Lapse, Rule, Softmax
from hbelief.learners.state import States
from hbelief.learners.trial import Trial

if TYPE_CHECKING:
    from hbelief.learners.add_ons.add_on import AddOn
    from hbelief.learners.timings import Timing

type Named = Mapping[str, Tensor]
type Update = Callable[[States, Trial, Named], Named]
type Choice = Callable[[States, Trial, Named], Rule]

# The name becomes a file name, on file systems that may ignore case.
LEARNER_NAME = re.compile(r"[a-z0-9][a-z0-9_+-]{0,199}")
# Result tables and posteriors use these beside the parameters' names.
RESERVED_NAMES = frozenset(
    {"subject", "learner", "n_choices", "log_likelihood", "log_posterior", "bic", "pp", "unused_parameters"}
    | {"chain", "draw", "coordinate", "z", "included", "choices", "effect", "quantity", "n_parameters"}
)
RESERVED_ENDINGS = ("_mu", "_sigma", "_subject", "_logit", "_link", "_effect", "_group_z", "_dim")


def start_at_initial_value(initial_value: Tensor, parameters: Named) -> Named:
    return {"value": initial_value}


def beta_times_value(state: Named, parameters: Named) -> Tensor:
    return parameters["beta"] * state["value"]


def change_nothing(state: Named, trial: Trial, parameters: Named) -> Named:
    return {}


def as_shown(state: Named, trial: Trial, parameters: Named) -> Tensor:
    return trial.outcome


@dataclass(frozen=True, eq=False, repr=False)
class Learner:
    """A cognitive model, as PyTensor expressions for one option on one trial.

    On each trial the learner chooses, then `learn` runs, and then `after_trial`. Their `state` is a `States`, their
    `trial` is a `Trial`, and their `parameters` is a dict by name.

    Parameters
    ----------
    name : str
        Lower-case letters, digits, `-`, `_` and `+`.
    parameters : list of Parameter
        What is estimated for each subject.
    learn : callable, optional
        `learn(state, trial, parameters)` gives the states that change when the option's outcome is shown.
    start : callable, optional
        `start(initial_value, parameters)` gives each state's first value, or a `State`. The default is one state,
        `value`, which starts at the log's initial value.
    logit : callable, optional
        `logit(state, parameters)` gives the option's logit in a softmax over those on offer. The default is `beta`
        times `value`.
    after_trial : callable, optional
        Like `learn`, and runs after it whether or not the outcome was shown.
    contrasts : list of Contrast, optional
        The pairs of rates to compare.
    description : str, optional
        A sentence for reports, and for `hbelief learners`.
    lapse : callable, optional
        `lapse(parameters)` gives the probability of choosing at random instead.
    choice : callable, optional
        `choice(state, trial, parameters)` gives any `Rule`, in place of `logit` and `lapse`.
    stages : dict of callable, optional
        For each later choice of a trial, its column in the log and a function like `choice`.
    learns_on_misses : bool, default False
        Run `learn` and `after_trial` on missed trials too.
    rates : list of str, optional
        The learning rates that it reads through `Trial.rate`, which `+asymmetry` and `+confirmation` split.
    most_options : int, optional
        How many options may be on offer at once.
    source : str, optional
        Who published it.

    Examples
    --------
    >>> def learn(state, trial, parameters):
    ...     return {"value": state["value"] + parameters["alpha"] * (trial.outcome - state["value"])}
    >>> mine = hb.Learner("mine", [hb.Parameter("alpha", "unit"), hb.BETA], learn)
    >>> hb.fit("hbelief-demo/choices.csv", mine, method="map").map_summary[["quantity", "mean"]].round(2)
      quantity   mean
    0    alpha   0.32
    1     beta  12.09
    """

    name: str
    parameters: Sequence[Parameter]
    learn: Update = change_nothing
    start: Callable[[Tensor, Named], Named] = start_at_initial_value
    logit: Callable[[Named, Named], Tensor] = beta_times_value
    after_trial: Update = change_nothing
    contrasts: Sequence[Contrast] = ()
    description: str = ""
    lapse: Callable[[Named], Tensor] | None = None
    choice: Choice | None = None
    stages: Mapping[str, Choice] = field(default_factory=dict)
    learns_on_misses: bool = False
    base: "Learner | None" = None
    """The learner that `mechanisms` were added to."""
    mechanisms: Sequence["AddOn"] = ()
    derived: Sequence[tuple[str, Callable[[Trial, Named], Tensor]]] = ()
    """Names that the expressions read like parameters, but that are held at a value or made of others."""
    coded_outcome: Callable[[States, Trial, Named], Tensor] = as_shown
    """Set by an add-on that changes what an outcome counts as, for the trial table's prediction errors."""
    rates: Sequence[str] = ()
    most_options: int | None = None
    source: str = ""
    unsplit: "Learner | None" = None
    """The learner whose `rates` were split to make this one."""
    timing: "Timing | None" = None
    """What turns its rules, add-ons and all, into rules that score times."""
    untimed: "Learner | None" = None
    """The learner that `timing` was applied to."""

    def __post_init__(self) -> None:
        if not LEARNER_NAME.fullmatch(self.name):
            raise InputError(
                f"A learner cannot be called {self.name!r}. Use lower-case letters, digits, '-', '_' and '+'."
            )
        if not all(isinstance(parameter, Parameter) for parameter in self.parameters):
            raise InputError(f"Learner {self.name!r} needs a list of hbelief.Parameter.")
        if self.choice and (self.lapse or self.logit is not beta_times_value):
            raise InputError(f"Learner {self.name!r} has a `choice`, which leaves no place for a `logit` or a `lapse`.")
        names = [*self.parameter_names, *(contrast.name for contrast in self.contrasts)]
        for name in names:
            if (
                not name.isidentifier()
                or name in RESERVED_NAMES
                or name.endswith(RESERVED_ENDINGS)
                or names.count(name) > 1
            ):
                raise InputError(
                    f"Learner {self.name!r} cannot use the name {name!r}. Names are identifiers, "
                    f"differ from each other, do not end in {listing(RESERVED_ENDINGS)}, "
                    f"and are none of {listing(sorted(RESERVED_NAMES), 20)}."
                )
        rates = [parameter.name for parameter in self.parameters if parameter.support == "unit"]
        paired = [name for contrast in self.contrasts for name in (contrast.first, contrast.second)]
        if not set(paired) <= set(rates) or len(set(paired)) < len(paired):
            raise InputError(
                f"The contrasts of learner {self.name!r} use {listing(paired)}. Each needs two parameters "
                "with support 'unit' that no other contrast uses."
            )

        if any(
            parameter.name in paired and (parameter.mu_prior or parameter.sigma_prior or parameter.effect_prior)
            for parameter in self.parameters
        ):
            raise InputError(
                f"In learner {self.name!r}, a rate in a contrast has its own prior on the population. A pair has "
                "priors on its level and its contrast instead, as in priors={'level_mu': 'Normal(0, 1)'}."
            )

    @property
    def parameter_names(self) -> list[str]:
        """The names of its parameters.

        Returns
        -------
        list of str
            In order, with those of its add-ons.

        Examples
        --------
        >>> hb.get_learner("asymmetric+trace").parameter_names
        ['alpha_pos', 'alpha_neg', 'beta', 'trace_rate', 'trace_weight']
        """
        return [parameter.name for parameter in self.parameters]

    @property
    def wording(self) -> dict[str, dict[str, str]]:
        """The symbols, labels and units that its parameters declare."""
        return {parameter.name: parameter.wording for parameter in self.parameters if parameter.wording}

    @property
    def add_ons(self) -> list[str]:
        """The names of its add-ons.

        Returns
        -------
        list of str
            In the order in which they were added.

        Examples
        --------
        >>> hb.get_learner("rw+trace+v0").add_ons
        ['trace', 'v0']
        """
        return [add_on.name for add_on in self.mechanisms]

    @property
    def added_parameters(self) -> list[str]:
        """Those of its add-ons, under their own names."""
        return [parameter.name for add_on in self.mechanisms for parameter in add_on.parameters]

    def rule(self, state: States, trial: Trial, parameters: Named) -> Rule:
        """Of the trial's first choice."""
        if self.choice:
            return self.choice(state, trial, parameters)
        softmax = Softmax(self.logit(state, parameters))
        return Lapse(softmax, self.lapse(parameters)) if self.lapse else softmax

    def choosing(self, choice: Choice) -> Self:
        return replace(self, choice=choice, logit=beta_times_value, lapse=None)

    def holding(self, values: Mapping[str, float], how: str = "") -> Self:
        """This learner with some parameters held at given values, and without their contrasts."""
        return replace(
            self,
            parameters=[parameter for parameter in self.parameters if parameter.name not in values],
            contrasts=[pair for pair in self.contrasts if values.keys().isdisjoint({pair.first, pair.second})],
            description=self.described_with(how or f"without {' or '.join(values)}"),
            derived=[*((name, partial(_constant, value)) for name, value in values.items()), *self.derived],
        )

    def with_equal_rates(self) -> "Learner":
        """Make the symmetric twin of a learner that has no add-ons.

        Returns
        -------
        Learner
            The first rate of each contrast serves for the second too.

        Examples
        --------
        >>> twin = hb.get_learner("four-rate").with_equal_rates()
        >>> twin.name, twin.parameter_names
        ('four-rate-symmetric', ['alpha_pos_chosen', 'alpha_pos_unchosen', 'beta'])
        """
        if self.timing and self.untimed:
            return self.timing.applied_to(self.untimed.with_equal_rates())
        seconds = {pair.second: pair.first for pair in self.contrasts}
        return self.unsplit or replace(
            self,
            name=f"{self.name}-symmetric",
            parameters=[parameter for parameter in self.parameters if parameter.name not in seconds],
            contrasts=(),
            description=self.described_with("with equal rates"),
            derived=[*((second, partial(_same_as, first)) for second, first in seconds.items()), *self.derived],
        )

    def described_with(self, change: str) -> str:
        return f"{self.description.rstrip('.')}; here {change}.".removeprefix("; ")

    def _repr_html_(self) -> str:
        from hbelief.report import notebook

        return notebook.of_learner(self)

    def __repr__(self) -> str:
        return f"<Learner {self.name}: {', '.join(self.parameter_names) or 'no parameters'}>"


def _constant(value: float, trial: Trial, parameters: Named) -> float:
    return value


def _same_as(name: str, trial: Trial, parameters: Named) -> Tensor:
    return parameters[name]
