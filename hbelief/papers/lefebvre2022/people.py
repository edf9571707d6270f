"""The subjects of Palminteri et al. (2017), fitted and placed on the landscape of their own task."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
from scipy.io import loadmat

from hbelief.logs.log import ChoiceLog
from hbelief.logs.read import read_log
from hbelief.normative.adaptive import adaptiveness
from hbelief.normative.adaptive_figure import on_the_landscape
from hbelief.papers.downloads import Pinned, Repository
from hbelief.papers.lefebvre2022.claims import Above, Section
from hbelief.papers.lefebvre2022.common import CONFIRMATORY, Simulations, lead_of_bias, rates_of
from hbelief.papers.parts import Statement, picture
from hbelief.results.fitting import fit

TITLE = "Palminteri's experiment"
DATA = Pinned(
    Repository("spalminteri/conf-bias-meta-analysis", "af23797a27d8eda542b57e260e2f1de1c4ebd2b2", "palminteri2023"),
    path="P2017b.mat",
    sha256="84a8bbcbd73266bd2b08808fdf429e810b62fcc4b8add120194ae770fefef114",
)
_TASK = "palminteri2017"
_COLUMNS = {"context": "sta", "choice": "cho", "reward": "out", "forgone": "cou"}


def read_experiment(path: Path) -> ChoiceLog:
    """Each variable of the file is a row of cells, with one subject's trials in each."""
    cells = loadmat(path)
    subjects = [
        pd.DataFrame({name: cells[key][0, number].ravel() for name, key in _COLUMNS.items()}).assign(subject=number + 1)
        for number in range(cells["cho"].size)
    ]
    return read_log(pd.concat(subjects, ignore_index=True))


def people(simulations: Simulations, log: ChoiceLog) -> Section:
    simulations = replace(simulations, runs=10 * simulations.runs)
    found = adaptiveness(
        fit(log, "confirmatory", method="map", progress=False), _TASK, **vars(simulations), progress=False
    )
    subjects = found.fitted.subjects.isel(draw=0)
    grid = {"beta": subjects["beta"]}
    landscape = simulations.sweep(grid=grid, task=_TASK).mean("subject")
    lead, (confirming, disconfirming) = lead_of_bias(landscape["reward_by_batch"]), (subjects[n] for n in CONFIRMATORY)
    earned, best = found.summary.at["best", "reward"], found.summary.loc["best"]
    claims = [
        Statement(
            "People learn more from news that confirms their choice.",
            f"Their mean rates are {float(confirming.mean()):.2f}/{float(disconfirming.mean()):.2f}, and the first is "
            f"the larger in {int((confirming > disconfirming).sum())} of {confirming.size} people. These estimates "
            "have no control for perseveration, which can pass for such a bias.",
            [Above(confirming - disconfirming)],
        ),
        Statement(
            "At the decision noise that people show, confirmatory rates earn more than unbiased ones.",
            f"With that noise, the best confirmatory rates of the grid ({rates_of(lead.ahead)}) would earn "
            f"{lead.ahead.mean:.3f} per choice, and the best unbiased rate {lead.behind.mean:.3f}, if everyone used "
            f"them. Those are not the people's own rates, which earn {earned:.3f}.",
            [lead.test],
        ),
    ]
    chart = on_the_landscape(replace(found, landscape=landscape), "averaged over the subjects’ fitted temperatures")
    on_people = (
        f"The {confirming.size} people of Palminteri et al. (2017) won or lost one point on each choice. With their "
        f"own fitted rates they earn {earned:.3f} per choice, and with the unbiased rate that suits each best they "
        f"would earn {best['baseline_reward']:.3f}. "
        + ("The difference is clear." if found.sign() else "That difference may be due to chance.")
    )
    alt = f"A heat map of reward over the two rates, with a dot for each subject, beside their gains. {on_people}"
    return Section(
        TITLE,
        f"{confirming.size} people played eight pairs of options for 24 trials each, and saw both outcomes, which were "
        "−1 or 1. Two of the pairs reversed halfway. We go beyond the paper, and also compare each person with "
        f"unbiased learners that have that person's decision noise. {found.headline} {' '.join(found.sentences)}",
        claims,
        [picture(chart, "The subjects on their landscape", "", alt)],
        [
            "each subject's parameters are our MAP estimates; the paper uses those that Palminteri et al. report.",
            "the two claims are the paper's general ones, applied to this experiment.",
        ],
        findings={"In people": on_people},
    )
