"""`hbelief reproduce lefebvre2022`."""

import os

import pandas as pd

from hbelief._util.errors import ServiceError
from hbelief._util.files import claimed, write_csv
from hbelief._util.progress import Progress
from hbelief._util.workers import Workers
from hbelief.normative.batches import BATCHES
from hbelief.normative.sweeping import check_counts
from hbelief.papers.downloads import obtain
from hbelief.papers.lefebvre2022 import against_mean, landscapes, people, settling, speed, values, variations
from hbelief.papers.lefebvre2022.claims import Section, count_tests, judge
from hbelief.papers.lefebvre2022.common import Simulations
from hbelief.report.rendering import write_page

ALPHA = 0.001
QUICK_RUNS, PAPERS_RUNS = 80, 1000

_INTRODUCTION = (
    "A confirmation bias is learning more from news that favours one's choice than from news against it. Lefebvre, "
    "Summerfield and Bogacz argue that such a learner earns more than an unbiased one, because it pushes its values "
    "apart and so resists its own decision noise. This is what we find."
)
_REFERENCES = [
    "Lefebvre, Summerfield and Bogacz (2022). A normative account of confirmation bias during reinforcement learning. "
    "Neural Computation 34.",
    "Palminteri, Lefebvre, Kilford and Blakemore (2017). Confirmation bias in human reinforcement learning: evidence "
    f"from counterfactual feedback processing. PLoS Computational Biology 13. "
    f"Data: {people.DATA.repository.name} on GitHub.",
]


def reproduce(
    out: str | os.PathLike[str],
    *,
    data: str | os.PathLike[str] | None = None,
    download: bool = True,
    full: bool = False,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> pd.DataFrame:
    """Write report.html and claims.csv to `out`, and return the claims.

    Args:
        data: A folder with Palminteri's P2017b.mat. Without it, the file is downloaded if `download` allows.
        full: Use the paper's numbers of runs.
    """
    shown, simulations = Progress(progress), Simulations(PAPERS_RUNS if full else QUICK_RUNS, seed, workers, scheduler)
    check_counts(simulations.runs, seed)
    Workers(scheduler, workers)
    notes = [] if full else [f"This is the quick version, with {QUICK_RUNS} runs where --full has {PAPERS_RUNS:,}."]
    with claimed(out, ["report.html", "claims.csv"], overwrite) as (page, table):
        try:
            log = people.read_experiment(*obtain([people.DATA], data, download, shown))
        except ServiceError as error:
            log = None
            notes.append(f"Palminteri's data is missing: {error} Name a folder that holds it with --data.")
            shown.say(f"Note: {notes[-1]}")
        with shown.bar("Reward landscapes", sum(landscapes.LENGTHS)) as advance:
            reward = landscapes.simulate_landscapes(simulations, advance)
            sections = [landscapes.landscapes(reward), against_mean.running_mean(simulations, reward)]
        others = [
            values.values_over_time, settling.settled_values, speed.reward_rates, variations.four_learners,
            variations.more_options,
            lambda simulations: people.people(simulations, log) if log else Section(people.TITLE, notes[-1]),
        ]  # fmt: skip
        with shown.bar("The other analyses", len(others)) as advance:
            for done, analyse in enumerate(others, 1):
                sections.append(analyse(simulations))
                advance(done)
        claims = judge(sections, ALPHA)
        write_csv(claims, table)
        write_page(
            "lefebvre2022.html", page, paper="Lefebvre, Summerfield and Bogacz (2022)",
            introduction=_INTRODUCTION, notes=notes, sections=sections, claims=claims,
            methods=_methods(simulations, count_tests(sections)), references=_REFERENCES,
        )  # fmt: skip
    return claims


def _methods(simulations: Simulations, n_tests: int) -> list[str]:
    return [
        "Unless a section says otherwise, outcomes are 0 or 1, values start at 0.5, and both rates run from 0.05 to "
        "0.95 in steps of 0.05. The paper's β is a temperature, the inverse of hbelief's beta. Each pair of rates "
        f"played each set of probabilities {simulations.runs:,} times, and at least "
        f"{landscapes.WALKS_PER_RUN * simulations.runs:,} random walks, under seed {simulations.seed}. The values over "
        "time and the people's landscape had ten times as many runs, and the fixed points half as many. A choice is "
        "scored by its option's expected outcome, which has the same mean as the outcome itself and less noise.",
        f"Runs fall into {BATCHES} independent batches, within which all rates meet the same random draws. Each test "
        "is Wilcoxon's signed-rank test of the batches' paired differences, or of the subjects'. As in the paper, a "
        f"result counts at p < {ALPHA} after Bonferroni's correction: every p is multiplied by the {n_tests} tests on "
        "this page, and again by the number of cells searched where the best was picked.",
        "“Yes” means that every check of a claim agrees, “Partly” that some do, and “No” that none does and some go "
        "the other way. “Unclear” means that no test is significant. Settings marked as assumed are ours: do not "
        "attribute them to the paper.",
    ]
