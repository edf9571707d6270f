"""The subjects of Palminteri et al. (2017), fitted and placed on the landscape of their own task."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
from scipy.io import loadmat

from hbelief.logs.log import ChoiceLog
from hbelief.logs.read import read_log
from hbelief.normative.adaptive import adaptiveness
from hbelief.normative.figures import KEY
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
    claims = [
        Statement(
            "People learn more from news that confirms their choice.",
            f"Their mean rates are {float(confirming.mean()):.2f}/{float(disconfirming.mean()):.2f}, and the first is "
            f"the larger in {int((confirming > disconfirming).sum())} of {confirming.size}. These estimates have no "
            "control for perseveration, which can pass for such a bias.",
            [Above(confirming - disconfirming)],
        ),
        Statement(
            "At the decision noise that people show, confirmatory rates earn more than unbiased ones.",
            f"With that noise, the best confirmatory rates of the grid ({rates_of(lead.ahead)}) would earn "
            f"{lead.ahead.mean:.3f}, and the best unbiased rate {lead.behind.mean:.3f}. Those are not the people's own "
            "rates, whose reward is given above.",
            [lead.test],
        ),
    ]
    caption = f"Left: the landscape, averaged over the subjects' fitted temperatures. {KEY} Right: each subject's gain."
    return Section(
        TITLE,
        f"{confirming.size} people saw both outcomes, −1 or 1, of eight pairs for 24 trials each; two of the pairs "
        f"reversed halfway. Beyond the paper, each is also held against unbiased learners with their own noise. "
        f"{found.headline} {' '.join(found.sentences)}",
        claims,
        [picture(replace(found, landscape=landscape).figure(), "The subjects on their landscape", caption)],
        [
            "each subject's parameters are our MAP estimates; the paper uses those that Palminteri et al. report.",
            "the two claims are the paper's general ones, applied to this experiment.",
        ],
        finding=f"People were tested on a task of this kind. {found.headline}",
    )
