"""The built-in learners: one delta rule, and a table of which rate serves which prediction error."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pytensor.tensor as pt

from hbelief.arrays import Tensor
from hbelief.learners.contract import Learner, Named, Trial
from hbelief.learners.parameters import BETA, Contrast, Parameter
from hbelief.logs.lanes import Lanes

type Rate = tuple[str, ...]
"""The mean of the named parameters; none at all means that nothing is learned."""


class Rates(NamedTuple):
    """The rates for a positive and for a negative prediction error."""

    positive: Rate
    negative: Rate


def _pair(positive: str, negative: str) -> Rates:
    return Rates((positive,), (negative,))


def _both(*names: str) -> Rates:
    return Rates(names, names)


@dataclass(frozen=True)
class DeltaRule:
    """`value += rate * (outcome - value)`. Forced trials use the free trials' rates unless given their own."""

    chosen: Rates
    unchosen: Rates
    forced_chosen: Rates | None = None
    forced_unchosen: Rates | None = None

    def rates(self, forced: bool, chosen: bool) -> Rates:
        free = self.chosen if chosen else self.unchosen
        own = self.forced_chosen if chosen else self.forced_unchosen
        return own if forced and own is not None else free

    def __call__(self, state: Named, trial: Trial, parameters: Named) -> Named:
        error = trial.outcome - state["value"]

        # Branching only where the table's cells differ keeps the kernel as short as a hand-written one.
        def pick(conditions: Sequence[Tensor], cells: Sequence[Rate]) -> Tensor:
            half = len(cells) // 2
            if not conditions:
                return sum(parameters[name] for name in cells[0]) / len(cells[0]) if cells[0] else 0.0
            if cells[:half] == cells[half:]:
                return pick(conditions[1:], cells[:half])
            return pt.switch(conditions[0], *(pick(conditions[1:], c) for c in (cells[:half], cells[half:])))

        cells = [rate for forced, chosen in _KINDS for rate in self.rates(forced, chosen)]
        return {"value": state["value"] + pick([trial.forced, trial.chosen, error > 0], cells) * error}


_KINDS = [(forced, chosen) for forced in (True, False) for chosen in (True, False)]
_RULES: dict[str, DeltaRule] = {}
BUILT_IN: dict[str, Learner] = {}


def _add(name: str, description: str, rule: DeltaRule, *contrasts: Contrast) -> None:
    names = dict.fromkeys(each for kind in _KINDS[2:] + _KINDS[:2] for r in rule.rates(*kind) for each in r)
    parameters = [*(Parameter(each, "unit") for each in names), BETA]
    _RULES[name] = rule
    BUILT_IN[name] = Learner(name, parameters, rule, contrasts=contrasts, description=description)


def _news_contrast(name: str, suffix: str, about: str) -> Contrast:
    return Contrast(
        name,
        f"alpha_pos{suffix}",
        f"alpha_neg{suffix}",
        f"good news than from bad news {about}",
        f"bad news than from good news {about}",
    )


_VALENCE = _pair("alpha_pos", "alpha_neg")
_ASYMMETRY = Contrast("asymmetry", "alpha_pos", "alpha_neg")
_FREE = _pair("alpha_pos_free", "alpha_neg_free")
_FREE_MIRRORED = _pair("alpha_neg_free", "alpha_pos_free")
_FORCED = _pair("alpha_pos_forced", "alpha_neg_forced")
_FREE_ASYMMETRY = _news_contrast("asymmetry", "_free", "about their own free choices")

_add("rw", "One rate for all news (Rescorla-Wagner).", DeltaRule(_both("alpha"), _both("alpha")))
_add(
    "asymmetric",
    "One rate for good news and one for bad, about any option.",
    DeltaRule(_VALENCE, _VALENCE),
    _ASYMMETRY,
)
_add(
    "confirmatory",
    "One rate for news that confirms the choice and one for news against it.",
    DeltaRule(_pair("alpha_conf", "alpha_disconf"), _pair("alpha_disconf", "alpha_conf")),
    Contrast(
        "asymmetry",
        "alpha_conf",
        "alpha_disconf",
        "news that confirms the choice than from news against it",
        "news against the choice than from news that confirms it",
    ),
)
_add(
    "four-rate",
    "Rates for good and bad news about the chosen option, and two more for unchosen options.",
    DeltaRule(
        _pair("alpha_pos_chosen", "alpha_neg_chosen"), _pair("alpha_pos_unchosen", "alpha_neg_unchosen")
    ),
    _news_contrast("asymmetry", "_chosen", "about the chosen option"),
    _news_contrast("asymmetry_unchosen", "_unchosen", "about unchosen options"),
)
_add(
    "hybrid",
    "Rates for good and bad news about the chosen option, and their mean for unchosen options.",
    DeltaRule(_VALENCE, _both("alpha_pos", "alpha_neg")),
    _news_contrast("asymmetry", "", "about the chosen option"),
)
_add(
    "factual",
    "Rates for good and bad news about the chosen option; ignores forgone outcomes.",
    DeltaRule(_VALENCE, _both()),
    _news_contrast("asymmetry", "", "about the chosen option"),
)
_add(
    "agency-3",
    "Confirmatory on free trials, with one rate for all news on forced trials.",
    DeltaRule(_FREE, _FREE_MIRRORED, _both("alpha_forced"), _both("alpha_forced")),
    _FREE_ASYMMETRY,
)
_add(
    "agency-4",
    "Confirmatory on free trials, with rates for good and bad news on forced trials.",
    DeltaRule(_FREE, _FREE_MIRRORED, _FORCED, _FORCED),
    _FREE_ASYMMETRY,
    _news_contrast("asymmetry_forced", "_forced", "on forced trials"),
)


def distinguishable(lanes: Lanes) -> list[Learner]:
    """The built-in learners that use all their rates on these trials and differ from each other there."""
    matters = lanes.shown & lanes.tested_later[:, None]
    kinds = [
        (forced, chosen)
        for forced, chosen in _KINDS
        if (matters & (lanes.chosen == chosen) & (lanes.forced == forced)[:, None]).any()
    ]
    by_pattern: dict[object, Learner] = {}
    for name, rule in _RULES.items():
        cells = [rate for kind in kinds for rate in rule.rates(*kind)]
        used = list(dict.fromkeys(each for rate in cells for each in rate))
        if {*used, BETA.name} == set(BUILT_IN[name].parameter_names):
            by_pattern.setdefault(tuple(tuple(map(used.index, rate)) for rate in cells), BUILT_IN[name])
    return list(by_pattern.values())
