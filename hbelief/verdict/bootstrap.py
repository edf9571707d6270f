"""What a bootstrap shows. Its conclusion is about the first learner's first contrast."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from hbelief._util.errors import in_prose
from hbelief._util.numerals import estimate, interval, p_value

if TYPE_CHECKING:
    from hbelief.results.simulations.bootstrap import Bootstrap

LEVEL = 0.05
FEWEST_REPLICATES = 100
"""With fewer, a null distribution's tails are too uncertain for a claim."""


def _leading(found: Bootstrap) -> pd.DataFrame:
    return found.summary.iloc[: len(found.rivals)]


def _ruled_out(found: Bootstrap) -> pd.Series:
    """For each rival. A slight asymmetry on the far side of 0 from a rival's large one is no case against it."""
    rows = _leading(found)
    return (rows["p"] < LEVEL) & (rows["observed"].abs() > rows["null_mean"].abs())


def survives(found: Bootstrap) -> bool:
    return found.n_replicates >= FEWEST_REPLICATES and bool(_ruled_out(found).all())


def on_bootstrap(found: Bootstrap) -> tuple[str, list[str]]:
    """A headline and its sentences."""
    rivals = _leading(found)["rival"]
    if found.n_replicates < FEWEST_REPLICATES:
        headline = f"Cannot tell: a bootstrap takes at least {FEWEST_REPLICATES} replicates."
    elif survives(found):
        headline = f"The asymmetry is larger than {in_prose(rivals, 'or')} would give."
    else:
        enough = in_prose(rivals[~_ruled_out(found)], "or")
        headline = f"A learner with no asymmetry could have given one as large: {enough}."
    return headline, _sentences(found)


def _sentences(found: Bootstrap) -> list[str]:
    leading = _leading(found)
    first, contrast = leading.iloc[0], found.tested[0].learner.contrasts[0]
    sentences = [
        f"Fitted by MAP, {first['learner']} gives a mean {contrast.first} − {contrast.second} of "
        f"{estimate(first['observed'])}."
    ]
    sentences += [
        f"When {row.rival} plays, the same fit gives {estimate(row.null_mean)} (95% of replicates from "
        f"{interval(row.null_lower, row.null_upper)}; {p_value(row.p)})."
        for row in leading.itertuples()
    ]
    others = found.summary.iloc[len(found.rivals) :].groupby(["learner", "quantity"], sort=False)
    sentences += [
        f"The {quantity} of {name} is {estimate(rows['observed'].iloc[0])} "
        f"({p_value(rows['p'].max())} against the closest rival)."
        for (name, quantity), rows in others
    ]
    if survives(found):
        sentences.append("Other rivals could still give one. The verdict of a default fit weighs all that it knows.")
    learner = found.tested[0].learner
    explaining = [rival for rival, out in zip(found.rivals, _ruled_out(found), strict=True) if not out]
    lacking = [name for name in (explaining[0].learner.add_ons if explaining else ()) if name not in learner.add_ons]
    if lacking and not any(set(lacking) <= set(tested.learner.add_ons) for tested in found.tested):
        sentences.append(
            "That does not show the asymmetry to be false, since add-ons that are fitted to truly asymmetric "
            "subjects imitate them. For a sharper and slower test, give the learner the same add-ons: "
            f"--learners {'+'.join([learner.name, *lacking])}."
        )
    if not found.replay.plays_freely:
        sentences.append("The rivals could not play freely, so bias that builds up over trials is not captured.")
    return sentences
