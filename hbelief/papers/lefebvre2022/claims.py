"""A paper's claims, the checks that decide them, and the sections of a report that hold them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from hbelief._util.numerals import p_value
from hbelief.papers.parts import Picture, Statement


class Above(NamedTuple):
    """The check that independent paired differences lie above 0, by Wilcoxon's signed-rank test (two-sided)."""

    differences: ArrayLike
    searched: int = 1
    """Among how many cells the tested one was picked as the best."""

    def outcome(self, n_tests: int, alpha: float) -> tuple[int, float]:
        """The significant direction or 0, and the p-value after Bonferroni's correction."""
        differences = np.round(np.asarray(self.differences), 12)
        if not differences.any():
            return 0, 1.0
        p = min(1.0, float(stats.wilcoxon(differences).pvalue) * n_tests * self.searched)
        direction = np.sign(np.sign(differences) @ stats.rankdata(np.abs(differences)))
        return int(direction) * (p < alpha), p


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    claims: Sequence[Statement] = ()
    """Their checks are `Above`, or a bool that compares numbers, within a tolerance that the statement gives."""
    pictures: Sequence[Picture] = ()
    assumed: Sequence[str] = ()
    """Settings that are ours, not known to be the paper's."""
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """By title."""
    findings: Mapping[str, str] = field(default_factory=dict)
    """What it says of when a bias pays, by topic, for the page's opening."""


def count_tests(sections: Sequence[Section]) -> int:
    return sum(isinstance(check, Above) for section in sections for claim in section.claims for check in claim.checks)


def judge(sections: Sequence[Section], alpha: float) -> pd.DataFrame:
    """One row for each claim. The correction counts every test in all the sections."""
    n_tests, rows = count_tests(sections), []
    for section in sections:
        for claim in section.claims:
            tests = [check.outcome(n_tests, alpha) for check in claim.checks if isinstance(check, Above)]
            signs = [sign for sign, _ in tests] + [
                1 if check else -1 for check in claim.checks if not isinstance(check, Above)
            ]
            verdict = "Yes" if min(signs) > 0 else "Partly" if max(signs) > 0 else "No" if min(signs) < 0 else "Unclear"
            rows.append((section.title, claim.text, claim.ours, _worded(tests, alpha), verdict))
    return pd.DataFrame(rows, columns=["section", "claim", "ours", "tests", "reproduced"])


def _worded(tests: Sequence[tuple[int, float]], alpha: float) -> str:
    if len(tests) < 2:
        return "".join(p_value(p) + (", the other way" if sign < 0 else "") for sign, p in tests)
    agree, against = (sum(sign == wanted for sign, _ in tests) for wanted in (1, -1))
    return f"p < {alpha:g} in {agree} of {len(tests)} tests" + (f", and the other way in {against}" if against else "")
