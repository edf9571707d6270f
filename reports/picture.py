"""Draw the README's picture from the claims.csv that `hbelief reproduce schubert2024` wrote."""

import sys
from pathlib import Path

import pandas as pd

from hbelief.papers.schubert2024.evidence import estimate_from
from hbelief.papers.schubert2024.figures import forest
from hbelief.papers.schubert2024.outcomes import Cell, Row
from hbelief.papers.schubert2024.page import METHODS
from hbelief.report.charts.files import save_chart

TITLES = {
    "With partial feedback, good news counts for more than bad.": "Three kinds of agent",
    "Each of eight LLMs is optimistic.": "Eight LLMs",
}


def rows_of(claim: pd.DataFrame) -> list[Row]:
    return [
        Row(agent, *(Cell(estimate_from(rows.set_index("method").loc[method])) for method in METHODS))
        for agent, rows in claim.groupby("agent", sort=False)
    ]


if __name__ == "__main__":
    claims = pd.read_csv(sys.argv[1])
    groups = {title: rows_of(claims[claims["claim"] == claim]) for claim, title in TITLES.items()}
    chart = forest(groups, "Learning rate for good news minus that for bad, α⁺ − α⁻, with its 95% interval")
    save_chart(chart, Path(__file__).with_name("asymmetries.png"), dpi=170)
