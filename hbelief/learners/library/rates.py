"""The built-in learners as a table: which rate serves which kind of prediction error. Needs no PyTensor."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from hbelief.learners.contrast import Contrast
from hbelief.logs.lanes import Lanes

type Rate = tuple[str, ...]
"""The mean of the named parameters; none at all means that nothing is learned."""

KINDS_OF_OUTCOME = [(forced, chosen) for forced in (False, True) for chosen in (True, False)]


class Rates(NamedTuple):
    """The rates for a positive and for a negative prediction error."""

    positive: Rate
    negative: Rate


@dataclass(frozen=True)
class Row:
    """Forced trials use the free trials' rates, unless `forced` gives them their own."""

    description: str
    chosen: Rates
    unchosen: Rates
    contrasts: tuple[Contrast, ...] = ()
    forced: Rates | None = None
    unchosen_news: Literal["named", "implied", "ignored"] | None = None
    """For learners that differ only in what they make of unchosen options: how its contrast's wording treats those."""

    def cells(self, kinds: list[tuple[bool, bool]] = KINDS_OF_OUTCOME) -> list[Rate]:
        """For each (forced, chosen) kind of outcome, the rate for a positive and then a negative error."""
        return [
            rate
            for forced, chosen in kinds
            for rate in (self.forced if forced and self.forced else self.chosen if chosen else self.unchosen)
        ]


def names_in(cells: list[Rate]) -> list[str]:
    return list(dict.fromkeys(name for rate in cells for name in rate))


def _pair(positive: str, negative: str) -> Rates:
    return Rates((positive,), (negative,))


def _both(*names: str) -> Rates:
    return Rates(names, names)


def _valence(suffix: str = "") -> Rates:
    return _pair(f"alpha_pos{suffix}", f"alpha_neg{suffix}")


def _news(name: str, suffix: str, about: str) -> Contrast:
    positive, negative = f"good news than from bad news {about}", f"bad news than from good news {about}"
    return Contrast(name, f"alpha_pos{suffix}", f"alpha_neg{suffix}", positive, negative)


_CONFIRMATION = Contrast(
    "asymmetry",
    "alpha_conf",
    "alpha_disconf",
    "news that confirms their choice than from news against it",
    "news against their choice than from news that confirms it",
)
_CHOSEN = _news("asymmetry", "", "about the chosen option")
_FREE = _news("asymmetry", "_free", "about their own free choices")
_FREE_MIRRORED = _pair("alpha_neg_free", "alpha_pos_free")

SYMMETRIC = "rw"
"""What every learner of the table becomes when its rates are equal."""
TABLE = {
    SYMMETRIC: Row("The Rescorla-Wagner rule: one rate for all news.", _both("alpha"), _both("alpha")),
    "asymmetric": Row(
        "One rate for good news and one for bad, about any option.",
        _valence(),
        _valence(),
        (Contrast("asymmetry", "alpha_pos", "alpha_neg"),),
        unchosen_news="implied",
    ),
    "confirmatory": Row(
        "One rate for news that confirms the choice and one for news against it.",
        _pair("alpha_conf", "alpha_disconf"),
        _pair("alpha_disconf", "alpha_conf"),
        (_CONFIRMATION,),
        unchosen_news="named",
    ),
    "four-rate": Row(
        "Rates for good and bad news about the chosen option, and two more for unchosen options.",
        _valence("_chosen"),
        _valence("_unchosen"),
        (
            _news("asymmetry", "_chosen", "about the chosen option"),
            _news("asymmetry_unchosen", "_unchosen", "about unchosen options"),
        ),
    ),
    "hybrid": Row(
        "Rates for good and bad news about the chosen option, and their mean for unchosen options.",
        _valence(),
        _both("alpha_pos", "alpha_neg"),
        (_CHOSEN,),
    ),
    "factual": Row(
        "Rates for good and bad news about the chosen option; ignores forgone outcomes.",
        _valence(),
        _both(),
        (_CHOSEN,),
        unchosen_news="ignored",
    ),
    "agency-3": Row(
        "Confirmatory on free trials, with one rate for all news on forced trials.",
        _valence("_free"),
        _FREE_MIRRORED,
        (_FREE,),
        forced=_both("alpha_forced"),
    ),
    "agency-4": Row(
        "Confirmatory on free trials, with rates for good and bad news on forced trials.",
        _valence("_free"),
        _FREE_MIRRORED,
        (_FREE, _news("asymmetry_forced", "_forced", "on forced trials")),
        forced=_valence("_forced"),
    ),
}


def unchosen_news_of(learner: str) -> str | None:
    return TABLE[learner].unchosen_news if learner in TABLE else None


def of_chosen_option(contrast: Contrast, learner: str) -> Contrast:
    """The contrast, worded so that it speaks of the chosen option alone. Any mention of a phase stays."""
    own = TABLE[learner].contrasts[0].positive
    phase = contrast.positive.removeprefix(own) if contrast.positive.startswith(own) else ""
    return replace(contrast, positive=_CHOSEN.positive + phase, negative=_CHOSEN.negative + phase)


def distinguishable(lanes: Lanes) -> list[str]:
    """The built-in learners that use all their rates on these trials and differ from each other there."""
    matters = lanes.shown & lanes.tested_later[:, None]
    kinds = [
        (forced, chosen)
        for forced, chosen in KINDS_OF_OUTCOME
        if (matters & (lanes.chosen == chosen) & (lanes.forced == forced)[:, None]).any()
    ]
    by_pattern: dict[object, str] = {}
    for name, row in TABLE.items():
        used = names_in(row.cells(kinds))
        if len(used) == len(names_in(row.cells())):
            by_pattern.setdefault(tuple(tuple(map(used.index, rate)) for rate in row.cells(kinds)), name)
    return list(by_pattern.values())
