"""What a simulated study is asked, how large the answers truly are, and who judges them."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import NamedTuple

from hbelief._util.errors import InputError, column_hint, listing
from hbelief.checks.candidates import Candidate
from hbelief.checks.effect_sizes import quantities_of, varies, varying_part, with_sizes, with_spreads
from hbelief.checks.populations import Population
from hbelief.inference.formulas.design import Design
from hbelief.inference.population import subject_quantity
from hbelief.learners.add_ons import ADD_ONS
from hbelief.learners.contract import Learner
from hbelief.learners.library.rates import distinguishable
from hbelief.learners.lookup import get_learners, is_built_in
from hbelief.logs.log import ChoiceLog
from hbelief.results.records import LearnerRecord, Settings
from hbelief.results.result import Result
from hbelief.verdict.claims import concerns_rates, held_rivals
from hbelief.verdict.power import Judge, is_absent

type Size = float | tuple[float, float]
"""A value, or a mean and its standard deviation between subjects."""

USUAL_SPREAD = 0.5
"""Of an effect within subjects, relative to its size."""


class Questions(NamedTuple):
    """The quantities on which a verdict would pronounce, and the sizes that the user stated."""

    effects: Sequence[str]
    contrasts: Sequence[str]
    of_rates: Sequence[str]
    sizes: Mapping[str, float]
    spreads: Mapping[str, float]

    def stated_in(self, population: Population, design: Design) -> Population:
        """The population with those stated sizes that its learner can have. A spread that a fit gave is kept."""
        own = quantities_of(population.learner, design)
        sizes, spreads = {name: size for name, size in self.sizes.items() if name in own}, dict[str, float]()
        for name, size in sizes.items():
            if part := varying_part(design, name):
                if name in self.spreads:
                    spreads[part] = self.spreads[name]
                elif not varies(population, design, part):
                    spreads.setdefault(part, USUAL_SPREAD * abs(size))
        return with_sizes(with_spreads(population, design, spreads), design, sizes)

    def ranked(self, truths: Sequence[Mapping[str, float]], effects_first: bool) -> list[str]:
        """Those with a stated size come first, and then the effects that are there."""
        stated = [name for name in self.sizes if name in (*self.effects, *self.contrasts)]
        present = [name for name in self.effects if any(own.get(name) for own in truths)]
        rest = [*self.effects, *self.contrasts] if effects_first else [*self.contrasts, *self.effects]
        return list(dict.fromkeys([*stated, *present, *rest]))

    def answers(self, ranked: Sequence[str], learner: Learner, truths: Mapping[str, float]) -> dict[str, float]:
        """The truth about each question that has one. A learner with equal rates has no contrast, nor effect on one."""
        none = [name for name in ranked if subject_quantity(name) in self.contrasts and not learner.contrasts]
        known = {name: truths.get(name, 0.0) for name in ranked if name in truths or name in none}
        return {name: 0.0 if is_absent(name, truth) else truth for name, truth in known.items()}


def questions_of(
    chosen: Sequence[Candidate], log: ChoiceLog, design: Design, effect: Size | Mapping[str, Size] | None
) -> Questions:
    records = [LearnerRecord.of(candidate.likelihood(log), candidate.priors) for candidate in chosen]
    asked = (
        f"{target}:{label}"
        for formula in design.formulas
        for record in records
        for target in record.named_by(formula.target)
        for label in design.effects_in(formula)
    )
    effects = list(dict.fromkeys(asked))
    contrasts = list(dict.fromkeys(pair.name for record in records for pair in record.contrasts))
    of_rates = [name for name in (*effects, *contrasts) if any(concerns_rates(record, name) for record in records)]
    stated = {} if effect is None else effect if isinstance(effect, Mapping) else {_only(effects, contrasts): effect}
    every = [name for candidate in chosen for name in quantities_of(candidate.learner, design)]
    known = list(dict.fromkeys([*effects, *contrasts, *(name for name in every if ":" in name)]))
    sizes, spreads = {}, {}
    for name, size in stated.items():
        if name not in known:
            hint = column_hint(name, known).replace("It has", "They have")
            raise InputError(f"--effect names {name!r}, which these learners and formulas do not have. {hint}")
        numbers = list(size) if isinstance(size, tuple | list) and len(size) == 2 else [size]
        if not all(isinstance(own, Real) and math.isfinite(own) for own in numbers) or min([0, *numbers[1:]]) < 0:
            raise InputError(f"--effect gives {name} as {size!r}, but takes a number, or one like 0.2+-0.1.")
        if numbers[1:] and not varying_part(design, name):
            raise InputError(
                f"--effect gives {name} a standard deviation, which only an effect within subjects has. "
                "--population says how subjects differ."
            )
        sizes[name] = float(numbers[0])
        if numbers[1:]:
            spreads[name] = float(numbers[1])
    return Questions(effects, contrasts, of_rates, sizes, spreads)


def _only(effects: Sequence[str], contrasts: Sequence[str]) -> str:
    if len(effects) > 1:
        raise InputError(
            f'The formulas have the effects {listing(effects)}. Name one, as in --effect "{effects[0]}=0.1".'
        )
    if not (effects or contrasts):
        raise InputError("--effect needs a learner with an asymmetry, or a --formula about a parameter of a learner.")
    return [*effects, *contrasts][0]


def check_size_is_known(questions: Questions, design: Design, result: Result | None) -> None:
    """For formulas that the user wrote for this study."""
    fitted = result.design.terms if result else []
    is_fitted = any(term.same_as(own) for term in design.fixed_terms for own in fitted)
    if questions.effects and not (questions.sizes or is_fitted):
        raise InputError(
            f'Say how large the effect is, as in --effect "{questions.effects[0]}=0.1". With 0, you get the rate of '
            "false claims."
        )


def judge_for(
    wanted: Sequence[Learner], powered: Sequence[Candidate], questions: Questions, log: ChoiceLog, result: Result | None
) -> tuple[Judge, list[str]]:
    """The fit's own search if it had one, or else a default fit's. Learners of one's own are what it builds on."""
    settings = result.settings if result else Settings()
    names = {candidate.name for candidate in powered}
    bases = [learner.base or learner for learner in wanted if learner.name in names]
    if not all(is_built_in(learner) and not learner.timing for learner in wanted):
        learners, contrasts = list(wanted), questions.contrasts
    elif result and settings.searches and not settings.default_learners:
        named = [record.name for record in result.learners if record.built_in]
        learners, contrasts = [*(get_learners(named) if named else ()), *bases], questions.contrasts
    else:
        learners, contrasts = [*get_learners(distinguishable(log.lanes) or wanted), *bases], []
    notes, held = [], held_rivals(settings)
    played = {add_on.name for learner in learners for add_on in learner.mechanisms}
    if missing := [name for name in settings.add_ons if name not in ADD_ONS and name not in played]:
        notes.append(f"Your own add-on {listing(missing)} did not join the search: a result holds no code.")
    if held and questions.of_rates:
        notes.append(f"The verdict claims nothing about rates. {held.removeprefix('But ')}")
    add_ons = [ADD_ONS[name] for name in settings.add_ons if name in ADD_ONS]
    withheld = questions.of_rates if held else ()
    return Judge(learners, add_ons, settings.adjustments, settings.priors, contrasts, withheld), notes
