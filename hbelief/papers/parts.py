"""What every reproduction's page is made of: the paper's statements, and figures."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from hbelief.report.charts.chart import Chart
from hbelief.report.charts.files import embed


class Statement[Check](NamedTuple):
    """Something that the paper says, and the checks that decide whether it is reproduced."""

    text: str
    ours: str
    """What we measured or found."""
    checks: Sequence[Check]
    in_headline: bool = False
    is_minor: bool = False
    """It has no place in the page's summary."""
    units: Sequence[str] = ()
    """What each method measures, where they do not all measure the same."""


type Picture = dict[str, Any]
"""From `embed`."""


def picture(chart: Chart, title: str, caption: str, alt: str) -> Picture:
    """The caption goes before the chart's own, which says what its marks and symbols are."""
    return embed(replace(chart, id="", title=title, caption=f"{caption} {chart.caption}".strip(), alt=alt))
