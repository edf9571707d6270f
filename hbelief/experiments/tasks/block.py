"""One kind of block in a task file, and the phases that it runs through."""

import re
from collections import Counter
from itertools import accumulate, combinations, pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, FiniteFloat, PositiveInt, model_validator

from hbelief._util.errors import counted
from hbelief._util.toml_files import Strict
from hbelief.experiments.tasks.payout import ROUNDED_CHANCES, Option, Payout, Probability, optional
from hbelief.logs.column_names import STANDARD

LETTERS = "ABCDEFGHJKLMNOPQRSTVW"
"""What machines are called. Language models favour I and U, and shun X, Y and Z (Schubert et al. 2024)."""

_RUNNERS_COLUMNS = re.compile(r"feedback|agent|listed_first|source|folder|(forgone|payoff|chance|probability|true)_.*")

type Feedback = Literal["partial", "full", "none"]
type _Offer = Annotated[list[PositiveInt], Field(min_length=2)]
type _Label = str | int | FiniteFloat


class Phase(Strict):
    """Some sets of options, shuffled together. Each is on offer on so many `trials`."""

    trials: PositiveInt
    feedback: Feedback = "partial"
    forced: Annotated[float, Field(ge=0, lt=1)] = 0.0
    labels: dict[str, _Label | list[_Label]] = {}
    """A list has one for each set on offer."""
    offers: Annotated[list[_Offer], Field(min_length=1)] | None = optional()
    """Options are numbered from 1, through all of the block's contexts."""
    all_pairs: bool | None = optional()
    order: list[PositiveInt] | None = optional()

    @property
    def n_forced(self) -> int:
        return round(self.forced * self.trials)

    @property
    def shows_forgone(self) -> bool:
        return self.feedback == "full"

    @property
    def has_own_offers(self) -> bool:
        return bool(self.offers or self.all_pairs)

    @model_validator(mode="after")
    def _is_a_phase(self) -> Self:
        if self.n_forced == self.trials or abs(self.n_forced - self.forced * self.trials) > 0.25:
            raise ValueError(f"forced = {self.forced} is not a whole number of the {self.trials} trials")
        if self.offers and self.all_pairs:
            raise ValueError("give either offers or all_pairs")
        for name in self.labels:
            if not re.fullmatch(r"[a-z][a-z0-9_]*", name) or name in STANDARD or _RUNNERS_COLUMNS.fullmatch(name):
                raise ValueError(f"the label {name!r} must be a lower-case name that the log does not already use")
        return self


class Block(Phase):
    """It is its own first phase, and only in that one do options reverse or drift."""

    contexts: Annotated[
        list[Annotated[list[Option], Field(min_length=2, max_length=len(LETTERS))]], Field(min_length=1)
    ]
    repeat: PositiveInt = 1
    reversals: list[PositiveInt] = []
    reversal: Literal["swap", "complement"] = "swap"
    reversing: Annotated[list[PositiveInt], Field(min_length=1)] | None = None
    drift: Annotated[float, Field(ge=0, le=1)] = 0.0
    pull: Annotated[float, Field(ge=0, le=1)] = 0.0
    stakes: list[Annotated[FiniteFloat, Field(gt=0)]] | None = optional()
    phases: list[Phase] | None = optional()
    option_order: Literal["fixed"] | None = optional()
    losses: list[list[Option]] | None = optional()
    """Laid out as `contexts` is. What each of these pays is taken from what the option in its place does."""
    punishments: Payout | None = optional()
    """A win is then a punishment, whose size is drawn for each option and shown before the choice."""
    transitions: list[list[Probability]] | None = optional()
    """For each option of a first choice, the chance of reaching each context. A second choice is made there."""

    @property
    def all_phases(self) -> list[Phase]:
        return [self, *(self.phases or [])]

    @property
    def options(self) -> list[float | Payout]:
        return [option for context in self.contexts for option in context]

    @property
    def loss_of_options(self) -> list[float | Payout]:
        return [loss for context in self.losses or [] for loss in context] or [Payout(sure=0)] * len(self.options)

    @property
    def options_of_contexts(self) -> list[list[int]]:
        """As places in `options`."""
        return [list(range(*ends)) for ends in pairwise(accumulate(map(len, self.contexts), initial=0))]

    @property
    def stake_of_options(self) -> list[float]:
        stakes = self.stakes or [1.0] * len(self.contexts)
        return [stake for stake, context in zip(stakes, self.contexts, strict=True) for _ in context]

    @property
    def mixes_options(self) -> bool:
        """If so, an option keeps its value from one set to another, and a log has all of them in one context."""
        return any(phase.has_own_offers for phase in self.all_phases)

    @property
    def sizes(self) -> list[int]:
        """How many options each context has, in a log."""
        return [len(self.options)] if self.mixes_options else list(map(len, self.contexts))

    @property
    def n_trials(self) -> int:
        return sum(phase.trials * self._n_sets(phase) for phase in self.all_phases)

    @property
    def n_free_trials(self) -> int:
        return sum((phase.trials - phase.n_forced) * self._n_sets(phase) for phase in self.all_phases)

    def _n_sets(self, phase: Phase) -> int:
        return 1 if self.transitions else len(self.offers_in(phase))

    def offers_in(self, phase: Phase) -> list[list[int]]:
        """As places in `options`."""
        if phase.all_pairs:
            return list(map(list, combinations(range(len(self.options)), 2)))
        return [[number - 1 for number in offer] for offer in phase.offers or []] or self.options_of_contexts

    def reversals_of(self, context: int) -> list[int]:
        """`context` counts from 0."""
        return sorted(self.reversals) if self.reversing is None or context + 1 in self.reversing else []

    @model_validator(mode="after")
    def _changes_can_be_made(self) -> Self:
        if len(set(self.reversals)) < len(self.reversals) or any(
            reversal >= self.trials for reversal in self.reversals
        ):
            raise ValueError(f"reversals must be different trials, before the last of {self.trials}")
        if self.reversing and not (self.reversals and max(self.reversing) <= len(self.contexts)):
            raise ValueError(f"reversing needs reversals, and numbers of contexts from 1 to {len(self.contexts)}")
        if self.pull and not self.drift:
            raise ValueError("pull is part of a random walk, so it needs a drift above 0")
        if self.has_own_offers and (self.drift or self.reversals):
            raise ValueError("reversals and drift count a context's trials, so they cannot go with offers or all_pairs")
        for number, context in enumerate(self.contexts):
            payouts, reverses = [option for option in context if isinstance(option, Payout)], self.reversals_of(number)
            if payouts and (self.drift or (reverses and self.reversal == "complement")):
                raise ValueError('drift and reversal = "complement" need options that are plain probabilities')
            if reverses and any(payout.sequence for payout in payouts):
                raise ValueError(f"context {number + 1} has a fixed sequence, which cannot reverse")
        return self

    @model_validator(mode="after")
    def _extras_suit_it(self) -> Self:
        sizes = list(map(len, self.contexts))
        for number, phase in enumerate(self.all_phases, 1):
            for name, label in (self.labels | phase.labels).items():
                if isinstance(label, list) and len(label) != self._n_sets(phase):
                    raise ValueError(
                        f"the label {name!r} lists {len(label)}, but phase {number} has "
                        f"{counted(self._n_sets(phase), 'set')} on offer"
                    )
        if self.losses is not None:
            payouts = [loss for loss in self.loss_of_options if isinstance(loss, Payout)]
            if list(map(len, self.losses)) != sizes:
                raise ValueError("losses needs one entry for each option, laid out as contexts is")
            if self.reversals or any(loss.sequence for loss in payouts) or (self.drift and payouts):
                raise ValueError("losses cannot reverse or be sequences, and with drift must be plain probabilities")
            if any(min(loss.amounts, default=loss.expected) < 0 for loss in payouts):
                raise ValueError("losses are taken away, so write them without a minus sign")
        if self.punishments and (self.losses or self.stakes or self.punishments.sequence or self.punishments.drift):
            raise ValueError("punishments cannot go with losses or stakes, nor drift or be a sequence")
        if self.transitions is not None:
            if {*sizes} != {len(self.transitions)} or any(len(row) != len(sizes) for row in self.transitions):
                raise ValueError(
                    "transitions needs a row for each option of the first choice, with a chance for each context. "
                    "Each context has as many options as there are rows"
                )
            if any(abs(sum(row) - 1) > ROUNDED_CHANCES for row in self.transitions):
                raise ValueError("each row of transitions must add up to 1")
            barred = ("forced", "offers", "all_pairs", "order", "stakes", "phases", "losses", "punishments")
            if given := [key for key in barred if getattr(self, key)] + ["feedback"] * (self.feedback != "partial"):
                raise ValueError(f"transitions cannot go with {given[0]}")
        return self

    @model_validator(mode="after")
    def _counts_agree(self) -> Self:
        n_options, n_outcomes = len(self.options), Counter[int]()
        if self.stakes is not None and len(self.stakes) != len(self.contexts):
            raise ValueError(f"stakes needs one number for each of the {counted(len(self.contexts), 'context')}")
        if self.mixes_options and n_options > len(LETTERS):
            raise ValueError(f"offers and all_pairs can mix at most {len(LETTERS)} options, and this has {n_options}")
        for phase in self.all_phases:
            offers = self.offers_in(phase)
            if any(max(offer) >= n_options or len(set(offer)) < len(offer) for offer in offers):
                raise ValueError(f"each of the offers must name different options, from 1 to {n_options}")
            wanted = dict.fromkeys(range(1, len(offers) + 1), phase.trials)
            if phase.order is not None and Counter(phase.order) != wanted:
                raise ValueError(f"order must hold each number from 1 to {len(offers)} exactly {phase.trials} times")
            for place in (place for offer in offers for place in offer):
                n_outcomes[place] += phase.trials * (phase.feedback != "none")
        for place, option in enumerate(self.options):
            if place not in n_outcomes:
                raise ValueError(f"option {place + 1} is never on offer")
            if isinstance(option, Payout) and option.sequence and len(option.sequence) != n_outcomes[place]:
                raise ValueError(
                    f"the sequence of option {place + 1} has {counted(len(option.sequence), 'outcome')}, but the "
                    f"option is on offer on {counted(n_outcomes[place], 'trial')} with feedback"
                )
        return self
