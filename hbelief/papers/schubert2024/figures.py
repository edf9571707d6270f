"""The paper's figures 2 to 9 and 11, and two of our own."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from hbelief._util.errors import in_prose
from hbelief.papers.schubert2024 import panels
from hbelief.papers.schubert2024.evidence import Dossier, Evidence, on_task
from hbelief.papers.schubert2024.experiments import AGENTS, LEARNERS
from hbelief.papers.schubert2024.layouts import BLOCK_TYPES
from hbelief.papers.schubert2024.outcomes import Row
from hbelief.papers.schubert2024.panels import CONTROLLED, OURS, PUBLISHED, SAMPLED, Panel
from hbelief.papers.schubert2024.regret import curves
from hbelief.report.charts import marks
from hbelief.report.charts.chart import Chart
from hbelief.report.names import quantity

_RATES = ("alpha_pos", "alpha_neg", "alpha_conf", "alpha_disconf")


def _chart(shown: Sequence[Panel], **layout: Any) -> Chart:
    """Its caption says what the intervals and the symbols are."""
    data = pd.concat([panel.rows for panel in shown], ignore_index=True)
    series, places = set(data["series"]), " ".join(map(str, data["at"]))
    kinds = {
        "confidence intervals for published and MAP estimates": series & {PUBLISHED, OURS},
        "credible intervals for those from posteriors": series & {SAMPLED, CONTROLLED},
    }
    intervals = ", and ".join(kind for kind, drawn in kinds.items() if drawn)
    exception = ", but for LOO" * bool(data["panel"].str.startswith("LOO").any())
    symbols = [
        f"{own.symbol} for {own.name.partition(' for ')[2]}" for own in map(quantity, _RATES) if own.symbol in places
    ]
    caption = [
        f"The bars{exception}{',' * bool(exception)} are 95% {intervals}." * bool(intervals),
        "Bands are 95% confidence intervals." * bool(series - {PUBLISHED, OURS, SAMPLED, CONTROLLED}),
        f"The learning rates are {in_prose(symbols)}." if symbols else "",
    ]
    return Chart(caption=" ".join(filter(None, caption)), data=data, panels=[own.draw for own in shown], **layout)


def _regret_of(dossier: Dossier, task: str, agents: Sequence[str], title: str) -> Panel:
    return panels.regret({AGENTS[agent]: curves(dossier, task, agent) for agent in agents}, title)


def partial_feedback(dossier: Dossier) -> Chart:
    """Figure 2."""
    both = on_task(dossier, "partial")[:2]
    regret = _regret_of(dossier, "partial", ["claude", "human"], "Regret")
    return _chart(
        [regret, panels.probabilities(both, "asymmetric"), *(panels.rates(own, "asymmetric") for own in both)]
    )


def in_blocks(dossier: Dossier, task: str, learner: str) -> Chart:
    """Figures 3 and 4."""
    shown = []
    for agent in ("claude", "human"):
        lines = {name.capitalize(): curves(dossier, task, agent, place) for place, name in enumerate(BLOCK_TYPES[task])}
        shown.append(panels.regret(lines, AGENTS[agent], by_block_type=True))
    shown.append(_regret_of(dossier, task, ["claude", "human"], BLOCK_TYPES[task][1].capitalize()))
    return _chart([*shown, *(panels.rates(own, learner) for own in on_task(dossier, task)[:2])])


def meta_rl(dossier: Dossier) -> Chart:
    """Figure 5."""
    shown = [("partial", "asymmetric"), ("full", "four-rate"), ("full", "confirmatory"), ("agency", "agency-3")]
    return _chart([panels.rates(dossier[f"{task}-meta-rl"], own, f"The {task} task, by {own}") for task, own in shown])


def rates_of_each(everyone: Sequence[Evidence]) -> Chart:
    """Figures 6 and 7."""
    shown = [panels.rates(evidence, "asymmetric") for evidence in everyone]
    return _chart(shown, across=3 if len(shown) % 3 == 0 else 4, height=1.4)


def comparison(everyone: Sequence[Evidence], learner: str) -> Chart:
    """Figures 8 and 9: one learner's rates, and then the paper's two learners compared."""
    simpler, richer = everyone[0].experiment.learners
    shown = [*(panels.rates(evidence, learner) for evidence in everyone), panels.probabilities(everyone, simpler)]
    if any(evidence.posterior for evidence in everyone):
        shown.append(panels.leads(everyone, simpler, richer))
    return _chart(shown, across=3)


def performance(dossier: Dossier) -> Chart:
    """Figure 11."""
    return _chart([_regret_of(dossier, task, list(AGENTS), f"The {task} task") for task in LEARNERS], across=3)


def forest(groups: Mapping[str, Sequence[Row]], measure: str, share_scale: bool = True) -> Chart:
    """Each row's estimates by every method, in a panel for each group."""
    found = {
        title: [[cell.found if cell else None for cell in row.cells] for row in rows] for title, rows in groups.items()
    }
    ends = [end for rows in found.values() for row in rows for own in row if own for end in own[:3]]
    axes: dict[str, Any] = {"xlabel": measure} | ({"xlim": marks.padded([0, *ends], 0.03)} if share_scale else {})
    shown = []
    for title, rows in groups.items():
        series = dict(zip((PUBLISHED, OURS, SAMPLED, CONTROLLED), zip(*found[title], strict=True), strict=True))
        shown.append(panels.dots(series, [row.agent for row in rows], title, "x", 0, **axes))
    return _chart(shown, across=1, height=0.4, row_height=0.34)
