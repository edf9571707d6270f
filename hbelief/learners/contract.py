"""What a learner is. Built-in and users' learners are made the same way."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from hbelief.arrays import Tensor
from hbelief.errors import InputError, listing
from hbelief.learners.contrast import Contrast
from hbelief.learners.parameters import Parameter

type Named = Mapping[str, Tensor]

# The name becomes a file name, on file systems that may ignore case.
LEARNER_NAME = re.compile(r"[a-z0-9][a-z0-9_+-]{0,63}")
# Result tables and posteriors use these beside the parameters' names.
RESERVED_NAMES = frozenset(
    {"subject", "learner", "n_choices", "log_likelihood", "log_posterior", "bic", "pp", "unused_parameters"}
    | {"chain", "draw", "coordinate", "z", "included", "choices", "effect", "quantity"}
)
RESERVED_ENDINGS = ("_mu", "_sigma", "_subject", "_logit", "_link", "_effect", "_group_z", "_dim")


class Trial(NamedTuple):
    """One trial, as one option experiences it. Each field is a PyTensor scalar."""

    outcome: Tensor
    """This option's outcome, on the log's scale: two values are 0 and 1, and more lie about 0.5. Only where `shown`."""
    shown: Tensor
    chosen: Tensor
    offered: Tensor
    forced: Tensor
    zero: Tensor
    """Where a reward of 0 lies on the scale of `outcome`, for learners that tell gains from losses."""


def start_at_initial_value(initial_value: Tensor, parameters: Named) -> Named:
    return {"value": initial_value}


def beta_times_value(state: Named, parameters: Named) -> Tensor:
    return parameters["beta"] * state["value"]


def change_nothing(state: Named, trial: Trial, parameters: Named) -> Named:
    return {}


@dataclass(frozen=True, eq=False)
class Learner:
    """A cognitive model, as PyTensor expressions for one option.

    - `start(initial_value, parameters)` gives the option's state at the top of a lane.
    - `logit(state, parameters)` gives its logit; a softmax over the options on offer makes the choice.
    - `learn(state, trial, parameters)` runs when its outcome is shown, and returns the states that change.
    - `after_trial(state, trial, parameters)` then runs whether or not the outcome was shown: the place
      for choice traces and forgetting. Neither runs on a missed trial.
    - `lapse(parameters)`, if given, is the probability of choosing at random instead of by the softmax.
    """

    name: str
    parameters: Sequence[Parameter]
    learn: Callable[[Named, Trial, Named], Named]
    start: Callable[[Tensor, Named], Named] = start_at_initial_value
    logit: Callable[[Named, Named], Tensor] = beta_times_value
    after_trial: Callable[[Named, Trial, Named], Named] = change_nothing
    contrasts: Sequence[Contrast] = ()
    description: str = ""
    lapse: Callable[[Named], Tensor] | None = None
    base: "Learner | None" = None
    """The learner that `add_ons` were added to."""
    add_ons: Sequence[str] = ()
    fixed: Sequence[tuple[str, float]] = ()
    """Names that the expressions read like parameters, but that are held at a value."""

    def __post_init__(self) -> None:
        if not LEARNER_NAME.fullmatch(self.name):
            raise InputError(
                f"A learner cannot be called {self.name!r}. Use lower-case letters, digits, '-', '_' and '+'."
            )
        if not all(isinstance(each, Parameter) for each in self.parameters):
            raise InputError(f"Learner {self.name!r} needs a list of hbelief.Parameter.")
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
        rates = [each.name for each in self.parameters if each.support == "unit"]
        paired = [name for contrast in self.contrasts for name in (contrast.first, contrast.second)]
        if not set(paired) <= set(rates) or len(set(paired)) < len(paired):
            raise InputError(
                f"The contrasts of learner {self.name!r} use {listing(paired)}. Each needs two parameters "
                "with support 'unit' that no other contrast uses."
            )

        if any(
            each.name in paired and (each.mu_prior or each.sigma_prior or each.effect_prior) for each in self.parameters
        ):
            raise InputError(
                f"In learner {self.name!r}, a rate in a contrast has its own prior on the population. A pair has "
                "priors on its level and its contrast instead, as in priors={'level_mu': 'Normal(0, 1)'}."
            )

    @property
    def parameter_names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    def holding(self, values: Mapping[str, float]) -> Self:
        """This learner with some parameters held at given values, and without their contrasts."""
        return replace(
            self,
            parameters=[each for each in self.parameters if each.name not in values],
            contrasts=[each for each in self.contrasts if values.keys().isdisjoint({each.first, each.second})],
            description=f"{self.description.rstrip('.')}; here without {' or '.join(values)}.".removeprefix("; "),
            fixed=[*self.fixed, *values.items()],
        )
