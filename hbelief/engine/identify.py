"""What a log can say about learners: which parameters it never uses, and which learners are one model on it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, permutations
from typing import TypeGuard

import numpy as np

from hbelief._util.arrays import Flags, Floats
from hbelief._util.errors import InputError, in_prose, listing
from hbelief.engine.likelihood import Likelihood, obstacles, runner_of
from hbelief.engine.program import program_of
from hbelief.engine.runner import Engine
from hbelief.learners.adjusting import Adjustments
from hbelief.learners.contract import Learner
from hbelief.learners.rules import AtRandom, InProportion, Lapse, Mixture, Probit, Rule, Softmax
from hbelief.learners.step import TRIAL, step_of
from hbelief.learners.symbols import differ_by_option, number
from hbelief.learners.timed_rules import Contaminated, Diffusion, Race, TimedRule
from hbelief.logs.lanes import Lanes
from hbelief.logs.times import lack_of_sides, times_in

_N_PROBES = 8
_MOST_PAIRINGS = 720


def prepare(
    learners: Sequence[Learner],
    lanes: Lanes,
    engine: Engine,
    adjustments: Adjustments | None = None,
    beside: Sequence[Likelihood] = (),
) -> tuple[list[Likelihood], list[str]]:
    """The likelihoods worth fitting beside those given, and a note for each learner that was changed or left out."""
    check_same_responses([*(likelihood.learner for likelihood in beside), *learners])
    bound = [Likelihood((adjustments or Adjustments()).applied(learner, lanes), lanes, engine) for learner in learners]
    prepared = [(likelihood.learner, _without_unused(likelihood)) for likelihood in bound]
    kept = {rival.learner.name: rival for rival in beside}
    notes = [] if beside else _notes_on_times(bound)
    # Of two learners that are one model, keep the one that needed no change.
    for learner, likelihood in sorted(prepared, key=lambda pair: pair[1].learner is not pair[0]):
        twins = [name for name, other in kept.items() if _are_one_model(likelihood, other)]
        if twins:
            notes.append(
                f"{learner.name} and {twins[0]} are the same model on this log, which has no trials that would "
                f"tell them apart. Only {twins[0]} was fitted, and its results hold for both."
            )
            continue
        kept[learner.name] = likelihood
        if unused := [name for name in learner.parameter_names if name not in likelihood.learner.parameter_names]:
            notes.append(
                f"This log never uses {listing(unused)} of {learner.name}, "
                f"so {'it was' if len(unused) == 1 else 'they were'} not estimated or counted in BIC."
            )
        if likelihood.engine != engine:
            notes.append(
                f"{learner.name} ran as a scan, which is slower: the kernel has no form for "
                f"{listing(obstacles(likelihood.runner.program))}."
            )
    return [kept[learner.name] for learner in learners if learner.name in kept], notes


def check_same_responses(learners: Sequence[Learner]) -> None:
    """A density of choices and times is on another scale than a probability of choices, so neither is the better."""
    steps = {learner.name: step_of(learner) for learner in learners}
    scored = {tuple(stage.column for stage in step.stages): name for name, step in steps.items()}
    if len(scored) > 1:
        described = in_prose(f"{name} scores {listing(stages)}" for stages, name in scored.items())
        raise InputError(f"Learners that score different choices cannot be compared: {described}. Fit them apart.")
    timed = {tuple(step.timed_columns): name for name, step in steps.items()}
    if len(timed) > 1:
        fewest, *_, most = (timed[columns] for columns in sorted(timed, key=len))
        raise InputError(
            f"{most} scores response times that {fewest} does not, so the two cannot be compared. Give every learner "
            "+ddm or +race, or fit them apart."
        )


def _notes_on_times(likelihoods: Sequence[Likelihood]) -> list[str]:
    notes = []
    for likelihood in likelihoods:
        lanes = likelihood.lanes
        if lanes.columns and lanes.drawn_times is None:
            notes += [
                note for own in likelihood.binding.step.timed_columns for note in times_in(lanes.columns, own).notes
            ]
        if likelihood.learner.timing and not lanes.on_the_left.any():
            cause = lack_of_sides(lanes.columns) if lanes.columns else ""
            notes.append(f"There is no start bias. {cause.replace('The learner', 'To fit one, the learner')}".rstrip())
    return list(dict.fromkeys(notes))


def parameters_in_use(likelihood: Likelihood) -> Flags:
    """(parameter, subject): whether it changes the probability of any of their choices."""
    return (np.abs(likelihood.value_and_gradient(_probes(likelihood))[1]) > 1e-11).any(axis=0)


def _are_one_model(first: Likelihood, second: Likelihood) -> bool:
    """Whether some pairing of parameters with the same supports and priors gives the same likelihood."""
    mine, theirs = ([replace(parameter, name="") for parameter in one.learner.parameters] for one in (first, second))
    if len(mine) != len(theirs):
        return False
    points = _probes(second)
    expected = second.value(points)
    orders = (list(order) for order in islice(permutations(range(len(mine))), _MOST_PAIRINGS))
    return any(
        _same(first.value(points[:, order]), expected).all() for order in orders if [theirs[n] for n in order] == mine
    )


def _same(first: Floats, second: Floats) -> np.ndarray:
    return np.isclose(first, second, rtol=1e-11, atol=1e-11)


def _probes(likelihood: Likelihood, seed: int = 0) -> Floats:
    """Arbitrary parameter values."""
    points = np.empty((_N_PROBES, len(likelihood.learner.parameters), likelihood.lanes.n_subjects))
    for place, parameter in enumerate(likelihood.learner.parameters):
        rng = np.random.default_rng([seed, place])
        low, high = parameter.usual_links or (-2, 2)
        points[:, place] = parameter.natural(rng.uniform(low, high, points[:, 0].shape))
    return points


def _without_unused(likelihood: Likelihood) -> Likelihood:
    learner, points, others = likelihood.learner, _probes(likelihood), _probes(likelihood, seed=1)
    baseline, gradient = likelihood.value_and_gradient(points)
    if not (finite := np.isfinite(baseline + gradient.sum(axis=1))).all():
        point, subject = np.argwhere(~finite)[0]
        values = zip(learner.parameter_names, points[point, :, subject], strict=True)
        raise InputError(
            f"Learner {learner.name!r} gives no finite likelihood or gradient at "
            f"{', '.join(f'{name}={value:.3g}' for name, value in values)}. Look for a division by 0, the "
            "logarithm or root of a negative number, or a state that grows without bound."
            + " A time that its rule cannot give needs hb.Contaminated."
            * likelihood.binding.step.scores_times
        )
    _check_probabilities_add_up(likelihood, points[:1])
    unused = {}
    for place, parameter in enumerate(learner.parameters):
        moved = points.copy()
        moved[:, place] = others[:, place]
        if _same(likelihood.value(moved), baseline).all():
            unused[parameter.name] = parameter.neutral
    if unused and len(unused) == len(learner.parameters):
        raise InputError(
            f"This log says nothing about learner {learner.name!r}: no parameter changes the probability of any "
            "choice. A log needs choices that follow an outcome in the same subject, block and context."
        )
    return Likelihood(learner.holding(unused), likelihood.lanes, likelihood.engine) if unused else likelihood


def _adds_up_by_construction(rule: Rule) -> bool:
    if type(rule) in (Mixture, Lapse):
        return not differ_by_option([number(vars(rule)["weight"])])[0]
    return type(rule) in (Softmax, Probit, AtRandom, InProportion, Diffusion, Race, Contaminated)


def _is_own_timed(rule: Rule) -> TypeGuard[TimedRule]:
    return isinstance(rule, TimedRule) and not _adds_up_by_construction(rule)


def _check_probabilities_add_up(likelihood: Likelihood, points: Floats) -> None:
    """A rule that gives away more than 1 would win every comparison."""
    binding, step = likelihood.binding, likelihood.binding.step
    if all(_adds_up_by_construction(rule) for stage in step.stages for rule in stage.rule.parts):
        return
    shares = [stage.probability for stage in step.stages]
    shares += [rule.mass(TRIAL) for stage in step.stages for rule in stage.rule.parts if _is_own_timed(rule)]
    program = program_of(step, binding.arrangement.keying, traced=list(map(TRIAL.sum, shares)))
    for place, sums in enumerate(runner_of(program, binding.trials(program), likelihood.engine).trace(points)):
        sums = binding.arrangement.restored(sums)[0, binding["scored"]]
        if place >= len(step.stages):
            # Arbitrary parameters can put a few trials' times beyond the grid, or between its points.
            if abs((typical := np.median(sums)) - 1) > 0.02:
                raise InputError(
                    f"Learner {likelihood.learner.name!r} has a rule whose density adds up to {typical:.3g} over all "
                    "times and the options on offer, and not to 1."
                )
        elif abs((worst := sums[np.abs(sums - 1).argmax()]) - 1) > 1e-6:
            raise InputError(
                f"Learner {likelihood.learner.name!r} has a rule whose probabilities add up to {worst:.3g} over the "
                "options on offer, and not to 1. Divide by trial.sum(...), and give all options the same weight in a "
                "mixture."
            )
