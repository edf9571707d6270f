"""A chain's compiled moves: generalised Hamiltonian Monte Carlo, in which the population and each subject is a block.

Given the population, subjects are independent. So one gradient serves a leapfrog step of every subject, and each
accepts or rejects their own. The population then steps with them held. Momenta persist, so that the steps together
follow the joint dynamics, but one subject's hard geometry shortens no one else's.

Each block has `slack`, an exponential variable that pays for its errors in energy. A block that cannot pay for a step
turns round instead. This is a Metropolis rule, so every step and every jump leaves the posterior exactly as it is.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np

from hbelief._util.arrays import Floats, Integers
from hbelief._util.errors import interruptible
from hbelief.engine.compiling import cache_key, cacheable
from hbelief.inference.sampler import c_functions, density, density_data, spread
from hbelief.inference.sampler.density import log_density, of_population, of_subjects
from hbelief.inference.sampler.jumps import JumpNoise, Jumps, fill_density, jump_noise, propose
from hbelief.inference.sampler.spread import in_place

ROUNDS = 2
"""In an iteration. In each, subjects jump and then step, and the population steps after both."""
GRADIENTS = 4 * ROUNDS
_FRICTION, _FRICTION_OF_SPREADS = 0.2, 0.06
"""Momenta fade with the distance travelled. The spreads' need little friction, since the subjects already damp them."""
_JITTER_OF_POPULATION, _JITTER_OF_SUBJECTS = 0.1, 0.3
"""Step sizes vary with a long lower tail, so that the narrowest places are reached too."""
_DIVERGENT_ERROR = 1000.0


class State(NamedTuple):
    position: Floats
    momentum: Floats
    step_size: Floats
    """Of each block: the population, and then the subjects."""
    curvature: Floats
    """Of each variable: its mean squared slope, which serves as its mass."""


class Record(NamedTuple):
    """Each begins with the draw."""

    values: Floats
    """The model's own variables."""
    gradient: Floats
    log_density: Floats
    rejection: Floats
    """By block, each iteration's mean chance of rejecting a step, summed since the draw before."""
    divergences: Floats


class _Noise(NamedTuple):
    """NumPy draws it, since Numba's generators are slow to compile."""

    normal: Floats  # (iteration, variable): for the momenta
    exponential: Floats  # (iteration, 2, block): for the slack and for the step sizes
    of_jumps: JumpNoise


# Rows of a proposal by variable, and of an account by block.
_MOVED, _PUSHED, _SIZE, _SLOPE, _KINETIC = range(5)
_SLACK, _ERROR, _REJECTED, _DIVERGED, _DENSITY_NOW, _DENSITY_MOVED = range(6)


@in_place
def _refresh(
    state: State, proposal: Floats, account: Floats, first_spread: int, first: int, normal: Floats, exponential: Floats
) -> None:
    """Subjects' variables begin at `first`."""
    n_subjects = account.shape[1] - 1
    for block in range(1 + n_subjects):
        account[_SLACK, block], distance = exponential[0, block], 2 * ROUNDS * state.step_size[block]
        jitter = _JITTER_OF_SUBJECTS if block else _JITTER_OF_POPULATION
        size = state.step_size[block] * math.exp(jitter * (1 - exponential[1, block]))
        kept = math.exp(-distance * _FRICTION)
        place, stop, stride = (first + block - 1, len(normal), n_subjects) if block else (0, first, 1)
        while place < stop:
            if place == first_spread:
                kept = math.exp(-distance * _FRICTION_OF_SPREADS)
            proposal[_SIZE, place] = size / math.sqrt(state.curvature[place])
            state.momentum[place] = kept * state.momentum[place] + math.sqrt(1 - kept * kept) * normal[place]
            place += stride


@in_place
def _propose_jumps(
    state: State, proposal: Floats, account: Floats, jumps: Jumps, first: int, noise: JumpNoise, number: int
) -> None:
    now, moved, score, spread = state.position[first:], proposal[_MOVED, first:], account[_ERROR], account[_REJECTED]
    propose(jumps, noise, number, moved)
    fill_density(jumps, noise.freedom, now, score, spread, account[_DENSITY_NOW])
    fill_density(jumps, noise.freedom, moved, score, spread, account[_DENSITY_MOVED])
    for place in range(np.uint64(first), np.uint64(len(state.position))):
        proposal[_PUSHED, place] = state.momentum[place]


@in_place
def _read_slopes(pulled: Floats, slopes: Floats, first: int, n_subjects: int) -> None:
    for row in range((len(slopes) - first) // n_subjects):
        for subject in range(n_subjects):
            slopes[np.uint64(first + row * n_subjects + subject)] = pulled[1 + row, subject]


@in_place
def _leap(state: State, proposal: Floats, start: int, stop: int) -> None:
    """The first half of a leapfrog step, for a range of variables."""
    for place in range(np.uint64(start), np.uint64(stop)):
        size = proposal[_SIZE, place]
        proposal[_PUSHED, place] = state.momentum[place] + size * proposal[_SLOPE, place] / 2
        proposal[_MOVED, place] = state.position[place] + size * proposal[_PUSHED, place]


@in_place
def _land(state: State, proposal: Floats, start: int, stop: int, share: float) -> None:
    """Its second half. A jump has a `share` of 0 in it, which still refuses slopes that are not finite."""
    for place in range(np.uint64(start), np.uint64(stop)):
        before, after = state.momentum[place], proposal[_PUSHED, place]
        after += share * proposal[_SIZE, place] * proposal[_SLOPE, place] / 2
        proposal[_PUSHED, place], proposal[_KINETIC, place] = after, (after * after - before * before) / 2


@in_place
def _settle(
    state: State, proposal: Floats, account: Floats, block: int, start: int, stop: int, stride: int, error: float,
    turn: float,
) -> None:  # fmt: skip
    """Accept a block's proposal, whose log-density is lower by `error`, or else multiply its momentum by `turn`."""
    place = start
    while place < stop:
        error, place = error + proposal[_KINETIC, np.uint64(place)], place + stride
    accepted = error < account[_SLACK, block]
    account[_ERROR, block], account[_REJECTED, block] = error, 0.0 if accepted else 1.0
    account[_SLACK, block] -= error if accepted else 0.0
    while start < stop:
        own, start = np.uint64(start), start + stride
        state.position[own] = proposal[_MOVED, own] = proposal[_MOVED, own] if accepted else state.position[own]
        state.momentum[own] = proposal[_PUSHED, own] if accepted else turn * state.momentum[own]


@in_place
def _settle_subjects(
    state: State, proposal: Floats, account: Floats, first: int, before: Floats, after: Floats, jumping: bool
) -> None:
    """`before` and `after` are `OfSubjects.pulled`."""
    n_subjects, stop, turn = account.shape[1] - 1, len(state.position), 1.0 if jumping else -1.0
    _read_slopes(after, proposal[_SLOPE], first, n_subjects)
    _land(state, proposal, first, stop, 0.0 if jumping else 1.0)
    for subject in range(n_subjects):
        loss = before[0, subject] - after[0, subject]
        if jumping:
            loss += math.log(account[_DENSITY_MOVED, subject] / account[_DENSITY_NOW, subject])
        _settle(state, proposal, account, 1 + subject, first + subject, stop, n_subjects, loss, turn)


@in_place
def _tally(account: Floats, rejection: Floats, jumped: bool) -> float:
    """Counts divergences. A subject's step may overshoot into a wall. They are stuck, and it has diverged, if the jump
    after it is rejected and the step back overshoots too."""
    count = 0.0
    for block in range(len(rejection)):
        if jumped and block:
            account[_DIVERGED, block] *= account[_REJECTED, block]
            continue
        error = account[_ERROR, block]
        diverges = not error < _DIVERGENT_ERROR
        count += 1.0 if diverges and (block == 0 or account[_DIVERGED, block] > 0) else 0.0
        account[_DIVERGED, block] = 1.0 if diverges else 0.0
        if not error <= 0:
            rejection[block] += (1.0 if diverges else 1 - math.exp(-error)) / (ROUNDS if block else 2 * ROUNDS)
    return count


# Numba compiles a function again inside each of its callers, so only this one calls the density.
@numba.njit(inline="always")
def _advance(table: Integers, state: State, jumps: Jumps, noise: _Noise, record: Record) -> None:
    position, stop, thin = state.position, len(state.position), len(noise.normal) // len(record.values)
    proposal, account = np.zeros((5, stop)), np.zeros((6, len(state.step_size)))
    moved, slopes, n_subjects = proposal[_MOVED], proposal[_SLOPE], len(state.step_size) - 1
    population = of_population(table, position)
    subjects, first, zero = of_subjects(table, position, population), population.group.shape[1], np.int64(0)
    for draw in range(len(record.values)):
        for iteration in range(draw * thin, (draw + 1) * thin):
            normal, exponential = noise.normal[iteration], noise.exponential[iteration]
            _refresh(state, proposal, account, len(population.precision), first, normal, exponential)
            for move in range(2 * ROUNDS):
                jumping, number = move % 2 == 0, iteration * ROUNDS + move // 2
                if jumping:
                    _propose_jumps(state, proposal, account, jumps, first, noise.of_jumps, number)
                else:
                    _read_slopes(subjects.pulled, slopes, first, n_subjects)
                    _leap(state, proposal, first, stop)
                earlier, subjects = subjects, of_subjects(table, moved, population)
                _settle_subjects(state, proposal, account, first, earlier.pulled, subjects.pulled, jumping)
                density.restore(table, subjects, earlier, account[_REJECTED, 1:])
                before = log_density(table, position, population, subjects, slopes)
                _leap(state, proposal, zero, first)
                proposed = of_population(table, moved)
                following = of_subjects(table, moved, proposed)
                loss = before - log_density(table, moved, proposed, following, slopes)
                _land(state, proposal, zero, first, 1.0)
                _settle(state, proposal, account, zero, zero, first, zero + 1, loss, -1.0)
                if not account[_REJECTED, 0]:
                    population, subjects = proposed, following
                record.divergences[draw] += _tally(account, record.rejection[draw], jumping)
        record.log_density[draw] = log_density(table, position, population, subjects, record.gradient[draw])
        _read_slopes(subjects.pulled, record.gradient[draw], first, n_subjects)
        density.expand(table, population, subjects, record.values[draw])


@cache
def compile_moves() -> Any:
    """Chains call it without Python's lock."""
    modules = c_functions.__name__, density.__name__, density_data.__name__, spread.__name__, Jumps.__module__
    key = cache_key(__name__, *map(cache_key, modules))
    return numba.njit(cacheable(_advance, key), cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)


def advance(table: Integers, state: State, jumps: Jumps, draws: int, thin: int, rng: np.random.Generator) -> Record:
    """Makes `thin` iterations for each draw, and changes `state` in place. With none, it describes the position."""
    shapes = (state.position.shape, state.position.shape, (), state.step_size.shape, ())
    record = Record(*(np.zeros((draws, *shape)) for shape in shapes))
    count, (n_variables,), (n_blocks,) = draws * thin, state.position.shape, state.step_size.shape
    noise = _Noise(
        rng.standard_normal((count, n_variables)),
        rng.standard_exponential((count, 2, n_blocks)),
        jump_noise(jumps, count * ROUNDS, rng),
    )
    with interruptible():
        compile_moves()(table, state, jumps, noise, record)
    return record
