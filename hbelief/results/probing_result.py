"""What a probe found, and the folder that holds it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from hbelief._util.errors import InputError
from hbelief._util.files import reading, unquote_formulas, write_csv, write_json, writing
from hbelief.inference.probing import surprises
from hbelief.report.probe_page import write_probe
from hbelief.results.store.resuming import read_manifest
from hbelief.verdict import probe as wording

FORMAT_VERSION = 1
MANIFEST, PAGE, LOG = "probe.json", "probe.html", "probabilities.csv"
_STORED = ("probabilities", "histories", "fits", "parameters")
_EXPORTED = ("histories", "fits", "parameters", "quartets", "summary", "breakdown")
EXPORTS = (MANIFEST, PAGE, *(f"{name}.csv" for name in _EXPORTED))
_RECORDED = ("facts", "contrasts", "fit_notes", "example", "packages")
_TEXTS = ("framing", "learner", "quantity")
"""Columns of users' names, which may look like numbers or formulas."""


@dataclass(frozen=True, eq=False, repr=False)
class Probe:
    """What `probe` found. Printing it gives the findings in words.

    Its tables are in the log-odds of the *target*, which is the option whose outcomes were varied.

    Attributes
    ----------
    probabilities : pandas.DataFrame
        A row for each question. A censored one has no `log_odds`, only `at_least` and `at_most`.
    histories : pandas.DataFrame
        A row for each earlier trial. In the context that is asked about, the target is option 1.
    fits : pandas.DataFrame
        The learners, from the nearest to the agent's probabilities to the furthest.
    parameters : pandas.DataFrame
        Their estimates.
    facts : dict of str
        What was asked of whom, in words.
    example : str
        One of the prompts, if the agent is a language model.
    packages : dict of str
        The versions of the software that made it.
    n_unasked : int
        The questions that are left, if it was stopped.

    Examples
    --------
    >>> found = hb.probe("asymmetric:alpha_pos=0.4,alpha_neg=0.1,beta=8", sets=5, learners="none")
    >>> found.probabilities[["earlier", "last", "log_odds"]].groupby(["earlier", "last"]).mean().round(2)
                  log_odds
    earlier last
    loss    loss     -1.38
            win      -0.27
    win     loss     -0.03
            win       0.63
    """

    probabilities: pd.DataFrame
    histories: pd.DataFrame
    fits: pd.DataFrame
    parameters: pd.DataFrame
    facts: Mapping[str, str]
    contrasts: Sequence[str]
    """The quantities of `parameters` that are differences of two rates."""
    fit_notes: Sequence[str]
    example: str
    packages: Mapping[str, str]
    n_unasked: int = 0

    @property
    def finished(self) -> bool:
        """Whether every question was asked.

        Returns
        -------
        bool
            False if `max_calls` stopped the probe.

        Examples
        --------
        >>> found = hb.probe("asymmetric:alpha_pos=0.4,alpha_neg=0.1,beta=8", sets=5, learners="none")
        >>> found.finished
        True
        """
        return not self.n_unasked

    @cached_property
    def quartets(self) -> pd.DataFrame:
        """The surprises in each quartet: four histories that differ only in the target's outcomes.

        Returns
        -------
        pandas.DataFrame
            A row for each quartet in each wording. One with a censored member has only bounds on its curvature.

        Examples
        --------
        >>> found = hb.probe("asymmetric:alpha_pos=0.4,alpha_neg=0.1,beta=8", sets=5, learners="none")
        >>> found.quartets[["good_surprise", "bad_surprise", "curvature"]].mean().round(2).to_dict()
        {'good_surprise': 1.11, 'bad_surprise': 0.66, 'curvature': 0.45}
        """
        return surprises.quartets_in(self.probabilities)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The response, both surprises and the curvature, by kind of outcome.

        Returns
        -------
        pandas.DataFrame
            Means with 95% confidence intervals over the sets. The curvature is the good surprise minus the bad one.

        Examples
        --------
        >>> found = hb.probe("asymmetric:alpha_pos=0.4,alpha_neg=0.1,beta=8", sets=5, learners="none")
        >>> found.summary.loc["chosen", ["mean", "lower", "upper"]].round(2)
                       mean  lower  upper
        quantity
        response       0.89   0.83   0.94
        good_surprise  1.11   1.07   1.16
        bad_surprise   0.66   0.53   0.80
        curvature      0.45   0.28   0.62
        """
        return surprises.summarised(self.quartets)

    @cached_property
    def breakdown(self) -> pd.DataFrame:
        """The curvature by framing, position, label, length of the run and feedback.

        Returns
        -------
        pandas.DataFrame
            A row for each `level` of each `factor` that was varied.

        Examples
        --------
        >>> found = hb.probe("asymmetric:alpha_pos=0.4,alpha_neg=0.1,beta=8", sets=5, learners="none")
        >>> found.breakdown[["factor", "level", "mean"]].round(2)
             factor   level  mean
        0  position   first  0.45
        1  position  second  0.45
        2     label       1  0.45
        3     label       2  0.45
        4       run       1  0.31
        5       run       2  0.50
        6       run       3  0.63
        """
        return surprises.broken_down(self.quartets)

    @cached_property
    def shapes(self) -> dict[str, wording.Shape]:
        """The finding for each kind of outcome, as a word.

        Returns
        -------
        dict of str
            `"good"` or `"bad"` for the kind of surprise that counts for more, or else `"linear"`, `"mixed"`, `"not
            followed"`, `"ignored"` or `"unknown"`.

        Examples
        --------
        >>> found = hb.probe("asymmetric:alpha_pos=0.4,alpha_neg=0.1,beta=8", sets=5, learners="none")
        >>> found.shapes["chosen"]
        'good'
        """
        return {kind: wording.shape_of(self, kind) for kind in self.probabilities["kind"].unique()}

    @property
    def headline(self) -> str:
        """The finding in a sentence.

        Returns
        -------
        str
            As the page opens.

        Examples
        --------
        >>> found = hb.probe("asymmetric:alpha_pos=0.4,alpha_neg=0.1,beta=8", sets=5, learners="none")
        >>> print(found.headline)
        Good surprises count for more than bad ones among the chosen option's outcomes.
        """
        return wording.headline(self)

    @property
    def paragraphs(self) -> list[str]:
        """The evidence for the finding.

        Returns
        -------
        list of str
            As they follow the headline.

        Examples
        --------
        >>> found = hb.probe("asymmetric:alpha_pos=0.4,alpha_neg=0.1,beta=8", sets=5, learners="none")
        >>> print(found.paragraphs[0])
        A good surprise adds 1.11 (95% ...) to its option's log-odds, and a bad one takes away 0.664 ...
        """
        return wording.paragraphs(self)

    @property
    def notes(self) -> list[str]:
        """Whatever was left out or found odd.

        Returns
        -------
        list of str
            On the agent's answers, and on the fits.

        Examples
        --------
        >>> found = hb.probe("asymmetric:alpha_pos=0.4,alpha_neg=0.1,beta=8", sets=5, learners="none")
        >>> found.notes
        []
        """
        return [*wording.notes(self), *self.fit_notes]

    def report(self, path: str | os.PathLike[str] = PAGE) -> Path:
        """Write the page, as one HTML file that needs no other.

        Parameters
        ----------
        path : path, default "probe.html"
            The file to write, or to replace.

        Returns
        -------
        pathlib.Path
            That file.

        Examples
        --------
        >>> found = hb.probe("asymmetric:alpha_pos=0.4,alpha_neg=0.1,beta=8", sets=5, learners="none")
        >>> found.report().name
        'probe.html'
        """
        if not self.finished:
            raise InputError(f"There is nothing to report yet. {self.headline}")
        write_probe(self, Path(path))
        return Path(path)

    def __repr__(self) -> str:
        return "\n".join([self.headline, *self.paragraphs, *(f"Note: {note}" for note in self.notes)])


def clear_exports(folder: Path) -> None:
    """The manifest goes first and comes back last, so a folder that has one is whole."""
    for name in EXPORTS:
        with writing(folder / name):
            (folder / name).unlink(missing_ok=True)


def export(found: Probe, folder: Path) -> None:
    """All but the probabilities, which the transcript vouches for."""
    for name in _EXPORTED:
        table = getattr(found, name)
        write_csv(table.reset_index() if table.index.nlevels > 1 else table, folder / f"{name}.csv")
    found.report(folder / PAGE)
    recorded = {name: getattr(found, name) for name in _RECORDED}
    write_json({"format_version": FORMAT_VERSION, **recorded}, folder / MANIFEST)


def load_probe(folder: str | os.PathLike[str]) -> Probe:
    """Open a saved probe. It needs neither the agent nor the learners.

    Parameters
    ----------
    folder : path
        One that `probe` wrote, and finished.

    Returns
    -------
    Probe
        As it was when it was saved.

    Examples
    --------
    >>> _ = hb.probe("rw:alpha=0.3,beta=8", sets=5, learners="none", out="probed")
    >>> hb.load_probe("probed").shapes
    {'chosen': 'linear'}
    """
    root = Path(folder)
    if not (root / MANIFEST).is_file():
        raise InputError(f"{root} holds no finished probe: it has no {MANIFEST}. `hbelief probe` makes or resumes one.")

    def parse(content: dict[str, Any]) -> Probe:
        tables = {name: _read(root / f"{name}.csv") for name in _STORED}
        return Probe(**tables, **{name: content[name] for name in _RECORDED})

    return read_manifest(root / MANIFEST, FORMAT_VERSION, parse)


def _read(path: Path) -> pd.DataFrame:
    with reading(path):
        table = pd.read_csv(path, dtype=dict.fromkeys(_TEXTS, "str"), keep_default_na=False, na_values="")
    return table.assign(**{name: unquote_formulas(table[name]) for name in _TEXTS if name in table})
