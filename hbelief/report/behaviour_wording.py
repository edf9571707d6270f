"""The measures of behaviour, their cells and their effects, as the report words them."""

from typing import Any

from hbelief.report.answers import Answer

EFFECTS = {
    "outcome": Answer("Own outcome", "staying after a good one, minus after a bad one"),
    "forgone": Answer("Forgone outcome", "staying after the other option paid well, minus badly"),
    "outcome_over_forgone": Answer("Own over forgone", "by how much the own outcome weighs more"),
    "outcome_forced": Answer(
        "Outcome of a forced choice", "taking that option after a good one, minus after a bad one"
    ),
    "forgone_forced": Answer("Forgone outcome of a forced choice", "the same, by what the other option paid"),
    "agency": Answer("Agency", "staying after a free choice, minus after a forced one"),
    "outcome_by_agency": Answer("Outcome by agency", "the outcome's effect after a free choice, minus a forced one"),
    "gain": Answer("Change over time", "the learning curve’s last stage, minus its first"),
    "staying": Answer("Staying overall", "the mean over the kinds of trial"),
    "learning": Answer("Learning curve overall", "the mean over its stages"),
}
TITLES = {"learning": "Learning curve", "staying": "Staying", "preference": "Preference among equals"}
TIME_TITLES = {"better": "Choices of the best option", "worse": "Choices of a worse one", "learning": "Over learning"}
_DIFFICULTIES = [["all"], ["hard", "easy"], ["hard", "middling", "easy"], ["hardest", "hard", "easy", "easiest"]]


def share_of(measure: str, best_known: bool) -> str:
    """What a measure's probabilities are of."""
    return {
        "learning": "the best option" if best_known else "the option that has paid best so far",
        "staying": "the option played last",
        "preference": "the option chosen most so far, where all "
        + ("are equally good" if best_known else "have paid about alike"),
    }[measure]


def trials(first: float, last: float) -> str:
    return f"on trial {first:,.0f}" if first == last else f"on trials {first:,.0f} to {last:,.0f}"


def after(cell: Any) -> str:
    """A cell of staying."""
    forgone = "" if cell.forgone == "unseen" else f", {cell.forgone} forgone"
    return f"{'forced, ' * (cell.agency == 'forced')}{cell.outcome} outcome{forgone}"


def paid(cell: Any) -> str:
    """A cell of preference."""
    return "rich" if cell.outcome == "good" else "poor"


def difficulty(level: float, n_levels: int) -> str:
    return _DIFFICULTIES[n_levels - 1][int(level) - 1]


def which_times(cell: Any, n_levels: int) -> str:
    quantile = "median" if cell.quantile == 0.5 else f"{cell.quantile:.0%} quantile"
    if cell.measure == "learning":
        return f"at the {quantile} {trials(cell.first, cell.last)}"
    option = "the best option" if cell.measure == "better" else "a worse option"
    return f"at the {quantile} for {option}" + f" in the {difficulty(cell.difficulty, n_levels)} choices" * (
        n_levels > 1
    )


def where(cell: Any) -> str:
    if cell.measure == "learning":
        return trials(cell.first, cell.last)
    if cell.measure == "preference":
        return f"in {paid(cell)} contexts"
    forgone = "" if cell.forgone == "unseen" else f" and a {cell.forgone} forgone one"
    return f"after a {cell.outcome} outcome{forgone}{' on a forced trial' * (cell.agency == 'forced')}"
