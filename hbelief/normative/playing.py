"""Many settings of one learner playing one lane, round after round."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.graph.replace import clone_replace

from hbelief._util.arrays import Floats, Tensor
from hbelief._util.errors import InputError, listing
from hbelief.engine.binding import Trials
from hbelief.engine.compiling import by_address, cache_key, cacheable, inner_function
from hbelief.engine.kernel import compile_loop
from hbelief.engine.likelihood import obstacles
from hbelief.engine.loop import Loop
from hbelief.engine.packs import aligned
from hbelief.engine.program import Program, program_of
from hbelief.engine.scan import ScanRunner
from hbelief.engine.simd import WIDTH
from hbelief.engine.unshown import refuse_unshown_outcomes
from hbelief.learners.contract import Learner
from hbelief.learners.rules import NOISE, Lapse, Softmax
from hbelief.learners.step import INITIAL_VALUE, PLAYED, TRIAL, Step, step_of
from hbelief.learners.symbols import across, number, roots_of, scalar
from hbelief.learners.trial import field
from hbelief.logs.scale import UNIT_SCALE, Scale
from hbelief.normative.batches import BATCHES, PACKS
from hbelief.normative.luck import Luck, TaskLane

MEASURES = 2
"""The sums over trials of the chosen option's chance of a win, and of `_slowness`."""

_AT_RANDOM, _INSTEAD = scalar("share at random"), scalar("instead")
_CHANCE, _OPTION, _START = (scalar(name, per_option=True) for name in ("chance", "option", "start"))
_CONSTANTS = [_START, _OPTION, TRIAL.zero, field("span")]
_DRAWS = [NOISE.gumbel, TRIAL.outcome, _CHANCE, NOISE.uniform, _INSTEAD]
"""As in `Luck`."""


class _Variant(NamedTuple):
    shows_forgone: bool
    greedy: bool
    forces: bool
    timed: bool


def _slowness(step: Step) -> Tensor:
    """tanh(x / 2) / x for a gap x between two logits. A diffusion with bounds a apart takes a² / 2 times as long."""
    softmaxes = [rule for rule in step.stages[0].rule.parts if isinstance(rule, Softmax)]
    if len(softmaxes) != 1:
        raise InputError("Decision times follow from the logits of one softmax, and this learner has another rule.")
    size = pt.maximum(TRIAL.max(softmaxes[0].logit) - TRIAL.min(softmaxes[0].logit), 1e-6)
    small = pt.exp(-pt.minimum(size, 600.0))
    return (1 - small) / ((1 + small) * size)


@lru_cache(maxsize=128)
def _program(step: Step, variant: _Variant) -> Program:
    """Its parameters are the learner's, and then the share of choices that ε makes at random."""
    yes, stage = number(True, "bool"), step.stages[0]
    forced = NOISE.uniform < 0 if variant.forces else ~yes
    drawn = Lapse(stage.rule, _AT_RANDOM).draw(TRIAL, NOISE) if variant.greedy else stage.draw
    chosen = (forced & NOISE.at_random) | (~forced & drawn)
    totals = [
        across("pick", _CHANCE, chosen),
        pt.switch(forced, 0.0, _slowness(step)) if variant.timed else number(0.0),
    ]
    # A NaN loses every comparison, and would pass for a preference.
    sound = clone_replace(pt.eq(TRIAL.sum(stage.probability), TRIAL.sum(stage.probability)), {TRIAL.forced: ~yes})
    played = {TRIAL.chosen: chosen, TRIAL.shown: yes if variant.shows_forgone else chosen}
    program = program_of(step, (None,) * len(step.states), totals, [chosen], played, sound)
    known = {PLAYED: yes, TRIAL.offered: yes, field("exists"): yes, field("missed"): ~yes, TRIAL.forced: forced}
    known[NOISE.at_random] = pt.eq(_OPTION, _INSTEAD)
    start = [
        clone_replace(first, {INITIAL_VALUE: _START if state.tag.per_option else across("pick", _START, yes)})
        for state, first in zip(program.state, program.start, strict=True)
    ]
    *following, chance, slowness, chosen, sound = clone_replace(
        [*program.next, *program.totals, *program.traced, program.sound], known
    )
    lapses = {NOISE.uniform, _INSTEAD} & set(roots_of([chance, *following]))
    inputs, parameters = _DRAWS[: None if lapses else 3], [*step.parameters, _AT_RANDOM]
    wide = [pt.second(_OPTION, state) for state in following]
    return Program(
        parameters, _CONSTANTS, inputs, program.state, start, following, [chance, slowness], [chosen, *wide], sound
    )


@inner_function
def _play(address: int, stride: int, cells: Any, constants: Any, draws: Any, totals: Any, trace: Any) -> None:
    arrays, n_trials = (cells, constants, np.empty(0, np.uint8), draws, totals, trace), draws.shape[1]
    for pack in range(len(draws)):
        for cell in range(0, len(cells), stride):
            place = pack * len(cells) + cell
            by_address(arrays, (address, pack * n_trials, n_trials, cell, place, place * n_trials))


@cache
def _compiled_play() -> Any:
    return numba.njit(cacheable(_play, cache_key(__name__)), cache=True, nogil=True)


@dataclass(frozen=True, eq=False)
class GridPlayer:
    """Cells are rows of the learner's parameters, on the scale that it sees, and then ε."""

    learner: Learner
    seed: int
    initial_value: float | Sequence[float] = 0.5
    scale: Scale = UNIT_SCALE
    greedy: bool = False
    timed: bool = False

    def check(self, lanes: Sequence[TaskLane]) -> None:
        """Stop unless the learner can play these, the lanes of one task, each on its own."""
        step, about = step_of(self.learner), f"Learner {self.learner.name!r}"
        step.refuse_times(about, "a sweep")
        keys = [
            key for state in step.states.values() for key in state.declared.own_keys if key not in ("block", "context")
        ]
        if needed := [*map(str, step.columns), *keys, *self.learner.stages]:
            raise InputError(
                f"{about} reads {listing(needed)} of a log, and a sweep has only options and their outcomes."
            )
        lasting = [name for name, state in step.states.items() if {"block", "context"} - set(state.declared.keys)]
        if lasting and (len(lanes) > 1 or lanes[0].block.repeat > 1):
            raise InputError(
                f"{about} carries {listing(lasting)} from one block or context to the next, and a sweep plays each on "
                "its own. Use a task with one of each, or `hbelief run`."
            )
        for lane in lanes:
            chosen = np.array([True, False])
            refuse_unshown_outcomes(self.learner, chosen, chosen | True, ~chosen & (not lane.block.shows_forgone))
            step.check_number_on_offer(lane.n_options, about)

    def _program(self, lane: TaskLane) -> Program:
        variant = _Variant(lane.block.shows_forgone, self.greedy, lane.block.forced > 0, self.timed)
        return _program(step_of(self.learner), variant)

    @cached_property
    def obstacles(self) -> list[str]:
        return obstacles(_program(step_of(self.learner), _Variant(False, self.greedy, False, self.timed)))

    def require_compiled(self, wanted: str) -> None:
        if self.obstacles:
            raise InputError(
                f"{wanted} need the compiled loop, which has no form for {listing(self.obstacles)} in learner "
                f"{self.learner.name!r}. Write it with the operations that the kernel supports."
            )

    def draw(self, lane: TaskLane, round_number: int) -> Luck:
        return lane.draw(self.seed, round_number, lapses=_INSTEAD in self._program(lane).inputs)

    def totals(self, cells: Floats, lane: TaskLane, rounds: Iterable[Luck]) -> Floats:
        """(measure, cell, batch): sums over the rounds and the free choices."""
        if self.obstacles:
            return sum((self._by_scan(cells, lane, draws) for draws in rounds), np.zeros(()))
        loop = Loop(self._program(lane), lane.n_options, "totals", adds=True)
        # Too many cells at once would outgrow the processor's registers.
        return self._play(
            loop._replace(points=max(1, min(4, 16 // loop.width(loop.program.state)))), cells, lane, rounds
        )

    def trace(self, cells: Floats, lane: TaskLane, draws: Luck) -> Floats:
        """(cell, trial, option, 1 + state, batch): whether the option was chosen, then its states after the trial."""
        loop = Loop(self._program(lane), lane.n_options, "trace")
        trace = np.empty((PACKS, len(cells), lane.block.trials, len(loop.program.traced), lane.n_options, WIDTH))
        self._play(loop, cells, lane, [draws], trace.ravel())
        return trace.transpose(1, 2, 4, 3, 0, 5).reshape(len(cells), lane.block.trials, lane.n_options, -1, BATCHES)

    def _constants(self, lane: TaskLane) -> list[Any]:
        start = np.broadcast_to(self.initial_value, lane.n_options)
        return [start, np.arange(lane.n_options), self.scale.unrounded(0.0), self.scale.span]

    def _play(
        self, loop: Loop, cells: Floats, lane: TaskLane, rounds: Iterable[Luck], trace: Floats | None = None
    ) -> Floats:
        padded = np.resize(_with_shares(cells, lane), (len(cells) + -len(cells) % loop.points, cells.shape[1]))
        by_run, constants = (
            np.repeat(values[..., None], WIDTH, axis=-1)
            for values in (padded, np.hstack(self._constants(lane), dtype=float))
        )
        packed = aligned((PACKS, lane.block.trials, loop.width(loop.numbers), WIDTH))
        totals, compiled = np.zeros((PACKS, len(padded), MEASURES, WIDTH)), compile_loop(loop)
        for draws in rounds:
            by_pack = [field.reshape(*field.shape[:2], PACKS, WIDTH) for field in draws]
            np.concatenate(by_pack, axis=1, out=packed.transpose(1, 2, 0, 3))
            _compiled_play()(
                compiled.address,
                loop.points,
                by_run,
                constants,
                packed,
                totals,
                np.empty(0) if trace is None else trace,
            )
        return totals.transpose(2, 1, 0, 3).reshape(MEASURES, -1, BATCHES)[:, : len(cells)]

    def _by_scan(self, cells: Floats, lane: TaskLane, draws: Luck) -> Floats:
        """For a learner with an operation that has no vector form."""
        program, at_once = self._program(lane), max(1, 2**15 // (lane.block.trials * lane.n_options))
        fields = [*draws[:3], *draws.lapse.swapaxes(0, 1)]
        totals = []
        for some in np.split(_with_shares(cells, lane), range(at_once, len(cells), at_once)):
            by_lane = (np.concatenate([*np.moveaxis(field, -1, 0)] * len(some)) for field in fields)
            values = dict(zip([*_CONSTANTS, *program.inputs], [*self._constants(lane), *by_lane], strict=True))
            runs = np.arange(len(some) * BATCHES)
            trials = Trials(np.full(len(runs), lane.block.trials), runs, lane.n_options, values)
            totals.append(ScanRunner(program, trials).totals(np.repeat(some, BATCHES, axis=0).T[None])[0])
        return np.hstack(totals).reshape(MEASURES, len(cells), BATCHES)


def _with_shares(cells: Floats, lane: TaskLane) -> Floats:
    """ε is the chance of not taking the best option, but a choice at random may take it too."""
    return np.column_stack([cells[:, :-1], cells[:, -1] * lane.n_options / (lane.n_options - 1)])
