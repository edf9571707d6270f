"""A learner that plays, or is fitted to, simulated logs."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from hbelief._util.arrays import Floats
from hbelief._util.seeds import stream_of
from hbelief.engine.likelihood import Likelihood
from hbelief.engine.runner import Engine
from hbelief.inference.map.fit import optima
from hbelief.inference.priors import Priors, priors_for
from hbelief.inference.unused import unused_at
from hbelief.learners.contract import Learner
from hbelief.learners.step import definition_of
from hbelief.logs.log import ChoiceLog
from hbelief.logs.scale import Scale

type Estimator = Literal["map", "posterior"]


@dataclass(frozen=True, eq=False)
class Candidate:
    """A learner, with all that decides how it is fitted."""

    learner: Learner
    priors: Priors
    engine: Engine
    columns_hash: str = ""

    @property
    def name(self) -> str:
        return self.learner.name

    @property
    def stream(self) -> int:
        return stream_of(self.name)

    @property
    def definition(self) -> object:
        learner = self.learner
        pairs = [(pair.name, pair.first, pair.second) for pair in learner.contrasts]
        priors = sorted(self.priors.items())
        return self.name, definition_of(learner), learner.parameter_names, pairs, priors, self.engine, self.columns_hash

    def priors_for(self, method: Estimator) -> Priors:
        return priors_for(method, self.priors)

    def reported(self, values: Floats, scale: Scale) -> Floats:
        """(..., parameter, subject) values from what the learner sees to the log's units."""
        return values * np.array([parameter.reported(1.0, scale) for parameter in self.learner.parameters])[:, None]

    def as_seen(self, values: Floats, scale: Scale) -> Floats:
        return values * np.array([parameter.as_seen(1.0, scale) for parameter in self.learner.parameters])[:, None]

    def quantities(self, values: Floats) -> dict[str, Floats]:
        """From (parameter, subject) values, each subject's contrasts and then parameters."""
        named = dict(zip(self.learner.parameter_names, values, strict=True))
        return {pair.name: named[pair.first] - named[pair.second] for pair in self.learner.contrasts} | named

    def likelihood(self, log: ChoiceLog) -> Likelihood:
        return Likelihood(self.learner, log.lanes, self.engine)

    def by_map(self, log: ChoiceLog) -> Floats:
        """(parameter, subject) estimates in the log's units, and NaN where a subject's trials never use one."""
        likelihood = self.likelihood(log)
        return self.informed(likelihood, optima(likelihood, self.priors_for("map")))

    def informed(self, likelihood: Likelihood, optimum: Floats) -> Floats:
        """The optimum in the log's units, with NaN for each estimate that is only a prior."""
        return self.reported(np.where(unused_at(likelihood, optimum), np.nan, optimum), likelihood.lanes.scale)


class Estimates(NamedTuple):
    values: Floats
    """(draw, parameter, subject), on the scale that the learner sees."""
    method: Estimator

    @property
    def description(self) -> str:
        return "each subject's MAP estimates" if self.method == "map" else "draws from each subject's posterior"
