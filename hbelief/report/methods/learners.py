"""The learners that were fitted, each with its equations."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from hbelief._util.errors import InputError, counted
from hbelief.learners.lookup import LIBRARY, get_learner
from hbelief.logs.scale import Scale
from hbelief.report.equations.describing import INDICES, Describer
from hbelief.report.equations.model import Model
from hbelief.report.equations.reading import model_of
from hbelief.report.names import learner_name
from hbelief.report.references import cite, with_citations
from hbelief.report.writing.document import Block, Code, Heading, paragraph, run_on

if TYPE_CHECKING:
    from hbelief.results.records import LearnerRecord, Settings
    from hbelief.results.result import Result

_BOUNDARIES = {"ddm": "the whole distance between the two bounds", "race": "the distance that each racer has to go"}
_OF_TIMINGS = {"ddm": ("pedersen2017", "navarro2009"), "race": ("tillman2020",)}
_SOURCES = {own.source for own in LIBRARY.values()}


def model_in(record: LearnerRecord) -> Model | None:
    """hbelief 0.1 saved none. A built-in learner that is still defined as it was then has today's."""
    if record.model:
        return Model.from_text(record.model)
    with suppress(InputError):
        if record.built_in and record.describes(learner := get_learner(record.name)):
            return model_of(learner)
    return None


def learners(result: Result) -> list[Block]:
    records, scale, describer = result.learners, result.log.scale, Describer()
    models = [model_in(record) for record in records]
    opening = f"We fitted {counted(len(records), 'learning model')}, or {'learners' if records[1:] else 'learner'}. "
    has_weights = any(own.per_outcome for model in models if model for own in model.parameters.values())
    blocks: list[Block] = [paragraph(opening, on_the_scale(scale, has_weights), " ", *(INDICES if any(models) else ()))]
    for record, model in zip(records, models, strict=True):
        own = describer.blocks(model.on(scale), record) if model else [paragraph(_without_equations(scale))]
        blocks += [
            Heading(learner_name(record), 2),
            *run_on([introduction(record.name, record.description, model), *own]),
        ]
        blocks += [paragraph(_extension(record))] * bool(record.extension)
    rest = " ".join([*_times(records), *_adjustments(result.settings)])
    return [*blocks, Heading("For all learners", 2), paragraph(rest)] if rest else blocks


def on_the_scale(scale: Scale, has_weights: bool) -> str:
    if (scale.low, scale.high) == (0, 1):
        return "The outcomes that learners saw were the rewards themselves."
    said = f"Learners took a reward of {scale.low:g} as an outcome of 0, and one of {scale.high:g} as 1."
    factor = f" The factor {scale.span:.6g} in the equations puts the weight of values per unit of reward."
    return said.replace("-", "−") + factor * (has_weights and scale.span != 1)


def introduction(name: str, description: str, model: Model | None) -> Block:
    source = model.source if model else ""
    if source in _SOURCES:
        source = with_citations(re.sub("^After |^T(?=he )", lambda found: "t" * (found[0] == "T"), source))
        source += f" {cite('ahn2017')}" * ("hBayesDM" in source)
    base, is_extended, _ = name.partition("+")
    description = "It is " * description.startswith(f"{base} with") + description.rstrip(".")
    see = f" For {base}, see" if is_extended else " See"
    sentences = [f" {description}." * bool(description), f"{see} {source}." * bool(source)]
    return paragraph("This learner is called ", Code(name), " in hbelief.", *sentences)


def _without_equations(scale: Scale) -> str:
    return (
        f"Unless it set its own, its values started at a reward of {scale.start:g} in each block and context. "
        "[The release of hbelief that made this fit did not save its equations. Fit it again to have them here.]"
    )


def _extension(learner: LearnerRecord) -> str:
    known = (
        " In cross-validation we left out only a subject's choices, and took their "
        f"{' and '.join(learner.informed_by)} as known."
    )
    return f"We extended the model of {learner.name} in PyMC, with {'; '.join(learner.extension)}." + known * bool(
        learner.informed_by
    )


def _timing_of(learner: LearnerRecord) -> str | None:
    """A learner of one's own may only be named like one that has a timing."""
    named = (part for part in learner.base.split("+") if part in _BOUNDARIES)
    return next(named, None) if learner.times_hash else None


def units_of_times(learners: Sequence[LearnerRecord]) -> str:
    """Packages differ in these, so an estimate cannot be read or reported without them."""
    timings = dict.fromkeys(filter(None, map(_timing_of, learners)))
    meanings = ", and ".join(_BOUNDARIES[name] + f" under +{name}" * (len(timings) > 1) for name in timings)
    return f"The boundary is {meanings}, and the non-decision time is in seconds." * bool(timings)


def _times(learners: Sequence[LearnerRecord]) -> list[str]:
    rules, parameters = ({name for own in learners for name in getattr(own, part)} for part in ("rules", "parameters"))
    works = dict.fromkeys(key for own in learners for key in _OF_TIMINGS.get(_timing_of(own) or "", ()))
    sentences = {
        "The likelihood was the joint density of each choice and its response time in seconds, or the choice's "
        "probability where it had no time.": learners[0].times_hash,
        f"Drifts followed the learners' logits {cite(*works)}, noise had unit variance, and nothing else varied at "
        "random from trial to trial.": all(map(_timing_of, learners)),
        units_of_times(learners): True,
        "A fitted share of responses were contaminants: random choices at times with the density 8 / (2 + t)³.": (
            "Contaminated" in rules and any(name.startswith("contaminant") for name in parameters)
        ),
    }
    return [sentence for sentence, holds in sentences.items() if sentence and holds]


def _adjustments(settings: Settings) -> list[str]:
    varied = [
        f"Where a learner had {name}, it took a value of its own for each {column}, and that change reset no state."
        for name, column in settings.vary.items()
    ]
    fixed = " and ".join(f"{name} at {value:g}" for name, value in settings.fix.items())
    held = f"We fixed {fixed}, in the units in which they would be reported, and estimated only the rest."
    return varied + [held] * bool(fixed)
