"""Appendix B.1: whether the asymmetry of the four Llama models depends on RLHF and on size."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from hbelief.inference.formulas.building import design_of
from hbelief.inference.hierarchy import Hierarchy
from hbelief.inference.map.fit import point_in
from hbelief.inference.map.two_stage import two_stage
from hbelief.learners.lookup import get_learner
from hbelief.logs.log import ChoiceLog
from hbelief.papers.schubert2024.conventions import Audit, Step
from hbelief.papers.schubert2024.experiments import Experiment, llm_name, log_of

LEARNER = "asymmetric"
BY_RUNS, BY_MODELS = "llama-by-runs", "llama-by-models"
FORMULAS = {BY_RUNS: "asymmetry ~ rlhf + size", BY_MODELS: "asymmetry ~ rlhf + size + (1 | llm)"}
MODELS = {
    llm_name(f"llama-2-{size}{'-chat' * rlhf}"): {"size": size, "rlhf": rlhf} for size in (7, 70) for rlhf in (0, 1)
}


def pooled_log(experiments: Mapping[str, Experiment]) -> ChoiceLog:
    tables = [experiments[name].log.table.assign(llm=name, **about) for name, about in MODELS.items()]
    return log_of(
        pd.concat(table.assign(subject=table["llm"] + "/" + table["subject"].astype("str")) for table in tables)
    )


def regressions(log: ChoiceLog, audits: Mapping[str, Audit]) -> list[Step]:
    """Least squares on the runs' estimates, by quantity, at each step from the published fits to ours."""
    learner, ladders = get_learner(LEARNER), {name: audits[name].steps for name in MODELS}
    hierarchy, found = Hierarchy(learner, design_of(log, FORMULAS[BY_RUNS])), []
    longest: list[Step] = max(ladders.values(), key=len)
    for place, step in enumerate(longest):
        fits = pd.concat(
            steps[min(place, len(steps) - 1)].table.loc[LEARNER].rename(index=f"{name}/{{}}".format)
            for name, steps in ladders.items()
        ).loc[log.subjects]
        estimates = point_in(fits, learner, log.scale)
        effects = two_stage(hierarchy, estimates, np.zeros(estimates.shape, dtype=bool))
        found.append(Step(step.cause, effects.set_index("quantity")))
    return found
