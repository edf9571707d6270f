"""A chart in the house style: as a file for a manuscript, or as images for a page."""

import base64
import io
import re
import zlib
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from hbelief._util.files import atomically
from hbelief.report.charts.chart import DOUBLE_COLUMN, SINGLE_COLUMN, Chart
from hbelief.report.charts.layout import Drawn, key_alone, key_of, lay_out
from hbelief.report.charts.style import house_style

PIXELS_PER_INCH = 120
"""On a page, at which a double column fills the text's width and a single one shrinks little on a phone."""
_RASTER_DPI, _PRINT_DPI = 150, 300
# No dates, so that the same chart gives the same bytes.
_METADATA: dict[str, dict[str, Any]] = {
    "svg": dict.fromkeys(("Creator", "Date", "Format", "Type")),
    "pdf": dict.fromkeys(("Creator", "Producer", "CreationDate")),
    "png": {"Software": None},
}


class Image(NamedTuple):
    """An SVG as a data URI, and its size in CSS pixels."""

    source: str
    width: int
    height: int
    alt: str = ""
    """What the part is. The first panel of a figure gets the figure's alt text."""
    left: int = 0
    top: int = 0
    """Where it lies in the whole figure."""
    narrow: "Image | None" = None
    """The same for a phone, where this one is too wide."""


class Images(NamedTuple):
    """A page wraps the panels to its own width. The image of a lone panel has the key too."""

    panels: list[Image]
    key: Image | None = None


def save_chart(chart: Chart, path: Path, width: float = DOUBLE_COLUMN, dpi: float = _PRINT_DPI) -> None:
    """As PDF, SVG or PNG, by the path's ending. `width` is in inches."""
    kind = path.suffix.removeprefix(".")
    with house_style(), atomically(path) as temporary:
        lay_out(chart, width).figure.savefig(temporary, format=kind, dpi=dpi, metadata=_METADATA[kind])


def images_of(chart: Chart) -> Images:
    """All the work of drawing one chart for a page. Both ends can be pickled, so any process can do it."""
    with house_style():
        is_lone = len(chart.panels) == 1
        drawn = lay_out(chart, DOUBLE_COLUMN / 2 if is_lone and chart.across > 1 else DOUBLE_COLUMN)
        panels = _panels(drawn)
        if chart.across == 1:
            narrow = _panels(lay_out(chart, SINGLE_COLUMN))
            panels = [wide._replace(narrow=own) for wide, own in zip(panels, narrow, strict=True)]
        if is_lone or not drawn.key:
            return Images(panels)
        key = _alone(drawn, *drawn.key)._replace(alt=f"Key: {'; '.join(key_of(drawn.figure.axes))}.")
        if drawn.key[1].width > SINGLE_COLUMN:
            key = key._replace(narrow=_image(key_alone(drawn.figure.axes, SINGLE_COLUMN)))
        return Images(panels, key)


def embed(chart: Chart) -> dict[str, Any]:
    """What the pages' macro `figure` needs."""
    described = {field.name: getattr(chart, field.name) for field in fields(chart)}
    return described | images_of(chart)._asdict()


def embed_all(charts: Iterable[Chart]) -> dict[str, dict[str, Any]]:
    """By id."""
    return {chart.id: embed(chart) for chart in charts}


def _panels(drawn: Drawn) -> list[Image]:
    if len(drawn.panels) == 1:
        return [_image(drawn.figure)]
    images = []
    for number, (ax, box) in enumerate(drawn.panels, 1):
        labels = " against ".join(filter(None, (ax.get_ylabel(), ax.get_xlabel())))
        alt = ". ".join(filter(None, (f"Panel {number} of {len(drawn.panels)}", ax.get_title(), labels)))
        images.append(_alone(drawn, ax, box)._replace(alt=" ".join(f"{alt}.".split())))
    return images


def _alone(drawn: Drawn, shown: Artist, box: Bbox) -> Image:
    for artist in (*drawn.figure.axes, *drawn.figure.legends):
        artist.set_visible(artist is shown)
    left, top = (round(PIXELS_PER_INCH * inches) for inches in (box.x0, drawn.figure.get_figheight() - box.y1))
    return _image(drawn.figure, box)._replace(left=left, top=top)


def _image(figure: Figure, box: Bbox | None = None) -> Image:
    saved = io.StringIO()
    FigureCanvasSVG(figure).print_figure(saved, _RASTER_DPI, format="svg", bbox_inches=box, metadata=_METADATA["svg"])
    source = f"data:image/svg+xml;base64,{base64.b64encode(_compact(saved.getvalue()).encode()).decode()}"
    width, height = (box or figure.bbox_inches).size * PIXELS_PER_INCH
    return Image(source, round(width), round(height))


def _compact(svg: str) -> str:
    """A third of the bytes. Only tags are changed, so text stays as it is."""
    classes: dict[str, str] = {}

    def as_class(style: re.Match[str]) -> str:
        # Named by its content, so that panels can be joined in one file.
        return f'class="{classes.setdefault(style[1], f"s{zlib.crc32(style[1].encode()):x}")}"'

    def shortened(tag: re.Match[str]) -> str:
        text = re.sub(r'style="([^"]*)"', as_class, " ".join(tag[0].split()))
        text = re.sub(r'^<g id="[^"]*"', "<g", text)
        return text if text.startswith("<image") else re.sub(r"(\.\d\d)\d+", r"\1", text)

    body = re.sub(r">\s*\n\s*<", "><", re.sub(r"<[^>]*>", shortened, svg[svg.index("<svg") :]))
    rules = "".join(f".{name}{{{style}}}" for style, name in classes.items())
    return body.replace("</style>", f"{rules}</style>", 1)
