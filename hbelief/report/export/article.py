"""The LaTeX that holds an export together: a float for each figure, and an article with everything in it."""

from collections.abc import Collection, Mapping, Sequence

from matplotlib import font_manager

from hbelief.report.charts.chart import Chart
from hbelief.report.writing import latex

_PACKAGES = "amsmath,array,booktabs,graphicx,longtable"
NEEDS = f"% Needs the packages {_PACKAGES} and natbib and, under pdflatex, \\usepackage[T1]{{fontenc}}.\n"
_USUAL_FONT = "DejaVu Serif"
_MOST_FLOATS = 12
"""LaTeX can hold back only so many."""


def figure(chart: Chart) -> str:
    return (
        "\\begin{figure}[htbp]\n\\centering\n"
        f"\\includegraphics[width=\\linewidth,height=0.8\\textheight,keepaspectratio]{{figures/{chart.id}.pdf}}\n"
        f"\\caption{{\\textbf{{{latex.escaped(chart.title)}.}} {latex.escaped(chart.caption)}}}"
        f"{latex.label('fig', chart.id)}\n\\end{{figure}}\n"
    )


def font_for(letters: Collection[str]) -> str | None:
    """An installed font that has them all, and Latin letters too."""
    wanted = {*map(ord, letters), ord("a")}
    regular = (own for own in font_manager.fontManager.ttflist if own.style == "normal" and own.weight == 400)
    for font in sorted(regular, key=lambda own: (own.name != _USUAL_FONT, "Serif" not in own.name, own.name)):
        # Matplotlib's own fonts are not installed, and its last resort has a box for every letter.
        if "mpl-data" not in font.fname and wanted <= font_manager.get_font(font.fname).get_charmap().keys():
            return str(font.name)
    return None


def article(sections: Mapping[str, Sequence[str]], beyond_pdflatex: Collection[str]) -> str:
    """`sections` has the files of each."""
    program, fonts = "pdflatex", [r"\usepackage[T1]{fontenc}", r"\usepackage{lmodern}"]
    if beyond_pdflatex:
        program, font = "lualatex", font_for(beyond_pdflatex) or _USUAL_FONT
        fonts = [
            r"\usepackage{fontspec}",
            "% Any font with all the letters of your labels will do. A lost one is an error.",
        ]
        fonts += [rf"\setmainfont{{{font}}}[Scale=MatchLowercase]", r"\tracinglostchars=3"]
    lines = [
        f"% !TeX program = {program}",
        f"% Run {program} article, then bibtex article, and then {program} article twice.",
        r"\documentclass[10pt]{article}",
        r"\usepackage[a4paper,margin=2cm]{geometry}",
        *fonts,
        rf"\usepackage{{{_PACKAGES},url}}",
        r"\usepackage[round]{natbib}",
        r"\allowdisplaybreaks",
        r"\emergencystretch=3em",
        r"\begin{document}",
    ]
    for heading, names in sections.items():
        lines += [r"\clearpage", rf"\section{{{heading}}}"] * bool(names)
        for place, name in enumerate(names, start=1):
            lines += [rf"\input{{{name}}}", *[r"\clearpage"] * (place % _MOST_FLOATS == 0)]
    ending = [r"\clearpage", r"\bibliographystyle{plainnat}", r"\bibliography{references}", r"\end{document}", ""]
    return "\n".join(lines + ending)
