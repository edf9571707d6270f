"""The size of text, from the font's table of widths, and labels that are wrapped to fit."""

import re
from functools import cache

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ft2font import LoadFlags
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator

_POINTS, _LINE = 72, 1.22
_SLANT = 40


@cache
def _advance(letter: str) -> float:
    """In ems. A letter that the font lacks is taken to be a wide one."""
    font = font_manager.get_font(font_manager.findfont("DejaVu Sans"))
    font.set_size(_POINTS, _POINTS)
    index = font.get_char_index(ord(letter))
    return font.load_glyph(index, LoadFlags.NO_HINTING).linearHoriAdvance / 65536 / _POINTS if index else 1.0


def width_of(text: str, points: float) -> float:
    """In inches, as are all lengths here."""
    return max(sum(map(_advance, line)) for line in text.split("\n")) * points / _POINTS


def height_of(text: str, points: float) -> float:
    return (text.count("\n") + 1) * _LINE * points / _POINTS if text else 0.0


def points_of(text: Text) -> float:
    """As far as its width goes."""
    return float(text.get_fontsize()) * (1.13 if text.get_fontweight() == "bold" else 1.0)


def wrapped(text: str, width: float, points: float, most_lines: int = 4) -> str:
    """It breaks before a unit in brackets, or else at a comma, if that takes no more lines."""
    if width_of(text, points) <= width:
        return text
    breaks = re.sub(r" (\([^()]*\))$", r"\n\1", text), re.sub(r", ([^,]{7,})$", r",\n\1", text)
    ways = [*(way for way in breaks if way != text), text]
    lines = min(([line for part in way.split("\n") for line in _lines(part, width, points)] for way in ways), key=len)
    if len(lines) > most_lines:
        # Long names often differ only at their ends.
        lines = [*lines[: most_lines - 2], f"{lines[most_lines - 2][:-1]}…", lines[-1]]
    return "\n".join(lines)


def _lines(text: str, width: float, points: float) -> list[str]:
    lines = [""]
    # A symbol such as α⁺ − α⁻ stays whole and is never alone on a line, and an add-on keeps its plus sign.
    for word in re.split(r"(?<![+−=]) (?![−=] |\S\S?$)", text):
        if lines[-1] and width_of(f"{lines[-1]} {word}", points) > width:
            lines.append("")
        lines[-1] = f"{lines[-1]} {word}".lstrip(" ")
        while width_of(lines[-1], points) > width and len(lines[-1]) > 1:
            line = lines.pop()
            cut = next(n for n in range(2, len(line) + 1) if width_of(line[:n], points) > width) - 1
            cut = max(line.rfind(mark, 1, cut) + 1 for mark in " _-") or cut
            lines += [line[:cut].rstrip(), line[cut:]]
    return lines


def tick_labels(axis: Axis) -> list[str]:
    """Those in view."""
    places = axis.get_majorticklocs()
    low, high = sorted(axis.get_view_interval())
    slack = 1e-9 * (high - low)
    labels = axis.get_major_formatter().format_ticks(list(places))
    return [label for place, label in zip(places, labels, strict=True) if low - slack <= place <= high + slack]


def tick_text(axis: Axis) -> Text:
    """One that is styled as all are."""
    return axis.get_major_ticks(1)[0].label1


def is_named(axis: Axis) -> bool:
    """Whether its ticks were given one by one, as categories are."""
    return isinstance(axis.get_major_locator(), FixedLocator) and len(axis.get_majorticklocs()) > 0


def wrap_rows(ax: Axes, width: float) -> None:
    if is_named(ax.yaxis):
        places, texts = ax.yaxis.get_majorticklocs(), (tick.label1 for tick in ax.yaxis.get_major_ticks())
        labels = ax.yaxis.get_major_formatter().format_ticks(list(places))
        fitted = [wrapped(label, width, points_of(text), 3) for label, text in zip(labels, texts, strict=True)]
        if fitted != labels:
            ax.set_yticks(places, fitted)


def wrap_columns(ax: Axes, width: float) -> float:
    """Wrap the x axis's named ticks, or slant them where a word is too long. Gives the height that they take."""
    labels, points = tick_labels(ax.xaxis), points_of(tick_text(ax.xaxis))
    if is_named(ax.xaxis) and labels:
        slot = 0.96 * width / len(labels)
        places = ax.xaxis.get_majorticklocs()
        every = ax.xaxis.get_major_formatter().format_ticks(list(places))
        if max(width_of(word, points) for label in labels for word in label.split(" ")) > slot:
            short = [wrapped(label, 1.0, points, 2) for label in every]
            is_crowded = slot < 1.5 * max(height_of(label, points) for label in short)
            slant = 90 if is_crowded or max(map(len, short)) > 9 else _SLANT
            ax.set_xticks(places, short, ha="right", va="center", rotation_mode="anchor", rotation=slant)
            return max(width_of(label, points) for label in short) * (1 if slant == 90 else 0.65) + 0.05
        if (fitted := [wrapped(label, slot, points) for label in every]) != every:
            ax.set_xticks(places, labels := fitted)
    return max((height_of(label, points) for label in labels), default=0.0)


def wrap_text(text: Text, width: float) -> float:
    """Gives its height."""
    text.set_text(wrapped(text.get_text(), width, points_of(text)))
    return height_of(text.get_text(), float(text.get_fontsize()))
