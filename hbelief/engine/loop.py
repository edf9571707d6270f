"""The one compiled loop over trials: any program, on eight lanes at once, with its states held in registers."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from itertools import count
from operator import or_
from typing import Any, Literal, NamedTuple

from llvmlite import ir

from hbelief._util.arrays import Tensor
from hbelief.engine import simd
from hbelief.engine.gradients import Forward, Reverse, gradient_for
from hbelief.engine.lowering import Lowering, Value, vectors_of
from hbelief.engine.private_apis import cgutils
from hbelief.engine.program import Program
from hbelief.engine.simd import WIDTH, Register, Vector
from hbelief.engine.totals import Total

type Mode = Literal["totals", "gradient", "trace"]


class Loop(NamedTuple):
    """What one loop is compiled for."""

    program: Program
    n_options: int
    mode: Mode
    points: int = 1
    """How many sets of parameters run side by side. Each trial waits for the last, so one leaves the processor idle."""
    adds: bool = False
    """Whether it adds to the totals, rather than replace them."""

    def width(self, variables: Sequence[Tensor]) -> int:
        return sum(self.n_options if variable.tag.per_option else 1 for variable in variables)

    @property
    def flags(self) -> list[Tensor]:
        return [variable for variable in self.program.inputs if variable.dtype == "bool"]

    @property
    def numbers(self) -> list[Tensor]:
        return [variable for variable in self.program.inputs if variable.dtype != "bool"]

    @property
    def n_totals(self) -> int:
        """The program's, and then the first one's derivative by each parameter."""
        return len(self.program.totals) + len(self.program.parameters) * (self.mode == "gradient")

    @property
    def n_fields(self) -> int:
        """Vectors written for each trial: the trace, or what reverse mode keeps."""
        if self.mode == "trace":
            return sum(self.n_options if by_option else 1 for by_option in self.program.traced_by_option)
        return 2 * self.width(self.program.state) if self.mode == "gradient" else 0


class Pointers(NamedTuple):
    parameters: ir.Value  # (set, parameter, WIDTH)
    constants: ir.Value  # (constant, WIDTH)
    flags: ir.Value  # (row, flag), one bit a lane
    numbers: ir.Value  # (row, number, WIDTH)
    totals: ir.Value  # (set, total, WIDTH)
    fields: ir.Value  # (row, field, WIDTH); for the gradient, a row more than the longest lane has


class _Point(NamedTuple):
    """One set of parameters on its way through the trials."""

    given: dict[Tensor, Value]
    """Parameters, constants, and all that is made of them alone."""
    before: Lowering
    """What made those."""
    state: list[Register]
    totals: list[Total]
    gradient: Forward | Reverse | None
    stored_at: ir.Value


class _Writer:
    def __init__(self, loop: Loop, builder: ir.IRBuilder, at: Pointers, first_row: ir.Value, n_rows: ir.Value) -> None:
        self._loop, self._program, self._builder, self._at = loop, loop.program, builder, at
        self._first_row, self._n_rows = first_row, n_rows
        self._unbounded: set[Vector] = set()

    def write(self, parameter_set: ir.Value, total_set: ir.Value, first_field_row: ir.Value) -> None:
        loop, builder = self._loop, self._builder
        points = [
            self._point(*(builder.add(first, first.type(number)) for first in (parameter_set, total_set)))
            for number in range(loop.points)
        ]
        fields = simd.at_row(builder, self._at.fields, first_field_row, loop.n_fields * WIDTH)
        fields = simd.aligned(builder, fields) if loop.mode == "gradient" else fields
        with self._trials(fields) as (trial, inputs, own_fields):
            for known in self._branches(inputs):
                for point in points:
                    self._forward(point, trial, known, own_fields)
        for point in points:
            results = [total.value for total in point.totals]
            if self._program.sound is not None:
                last = [register.vector for register in point.state]
                (sound,) = self._lowering(point.given, last, {}, None)([self._program.sound])
                results = [sound.where(result, math.nan) for result in results]
            if isinstance(point.gradient, Reverse):
                self._backward(point, point.gradient, fields)
            if point.gradient:
                derivatives = point.before.pull_back(point.gradient.sums)
                results += [derivatives[parameter] for parameter in self._parameters(point.given)]
            for place, result in enumerate(results):
                result.store(point.stored_at, place)

    def _grouped(self, variables: Sequence[Tensor], vectors: Iterator[Vector]) -> dict[Tensor, Value]:
        size = self._loop.n_options
        return {
            variable: [next(vectors) for _ in range(size)] if variable.tag.per_option else next(vectors)
            for variable in variables
        }

    def _loaded(self, variables: Sequence[Tensor], pointer: ir.Value, load: Any = simd.load) -> dict[Tensor, Value]:
        places = range(self._loop.width(variables))
        return self._grouped(variables, (load(self._builder, pointer, place) for place in places))

    def _lowering(
        self, given: dict[Tensor, Value], state: list[Vector], inputs: dict[Tensor, Value], by: Iterable[Vector] | None
    ) -> Lowering:
        """Of one trial, with derivatives `by` these and by the states."""
        known = given | self._grouped(self._program.state, iter(state)) | inputs
        lowering = Lowering(self._builder, self._loop.n_options, known, [] if by is None else [*by, *state])
        lowering.unbounded |= self._unbounded
        return lowering

    def _parameters(self, given: dict[Tensor, Value]) -> list[Vector]:
        return vectors_of([given[parameter] for parameter in self._program.parameters])

    def _of_state(self, lowering: Lowering, expressions: Sequence[Tensor]) -> list[Vector]:
        pairs = zip(self._program.state, lowering(expressions), strict=True)
        return vectors_of([lowering.for_each_option(new) if old.tag.per_option else new for old, new in pairs])

    def _point(self, parameter_set: ir.Value, total_set: ir.Value) -> _Point:
        builder, program = self._builder, self._program
        parameters = simd.at_row(builder, self._at.parameters, parameter_set, len(program.parameters) * WIDTH)
        stored_at = simd.at_row(builder, self._at.totals, total_set, self._loop.n_totals * WIDTH)
        given = self._loaded(program.parameters, parameters) | self._loaded(program.constants, self._at.constants)
        varying = self._parameters(given) if self._loop.mode == "gradient" else []
        before = Lowering(builder, self._loop.n_options, given, varying)
        given |= zip(program.invariants, before(program.invariants), strict=True)
        start = self._of_state(before, program.start)
        self._unbounded |= before.unbounded
        varying = list(filter(before.varies, [*vectors_of(list(given.values())), *start]))
        gradient = self._gradient(given, varying, start) if varying else None
        totals = [
            Total(total, simd.load(builder, stored_at, place) if self._loop.adds else simd.constant(builder, 0))
            for place, total in enumerate(program.totals)
        ]
        state = [Register(builder, vector.floats) for vector in start]
        return _Point(given, before, state, totals, gradient, stored_at)

    def _gradient(self, given: dict[Tensor, Value], by: list[Vector], start: list[Vector]) -> Forward | Reverse:
        # Any trial shows what each state is made of. LLVM drops its instructions.
        blanks = (simd.constant(self._builder, 0) for _ in count())
        state = [next(blanks) for _ in start]
        lowering = self._lowering(given, state, self._grouped(self._program.inputs, blanks), by)
        return gradient_for(by, lowering, start, state, self._of_state(lowering, self._program.next))

    @contextmanager
    def _trials(
        self, fields: ir.Value, backwards: bool = False
    ) -> Iterator[tuple[ir.Value, dict[Tensor, Value], ir.Value]]:
        """The body of a loop, with the trial's number, its inputs and its row of the fields."""
        builder, loop = self._builder, self._loop
        with cgutils.for_range(builder, self._n_rows) as counter:
            last = builder.sub(self._n_rows, self._n_rows.type(1))
            trial = builder.sub(last, counter.index) if backwards else counter.index
            row = builder.add(self._first_row, trial)
            flags = simd.at_row(builder, self._at.flags, row, loop.width(loop.flags))
            numbers = simd.at_row(builder, self._at.numbers, row, loop.width(loop.numbers) * WIDTH)
            inputs = self._loaded(loop.flags, flags, simd.load_mask) | self._loaded(loop.numbers, numbers)
            yield trial, inputs, simd.at_row(builder, fields, trial, loop.n_fields * WIDTH)

    def _branches(self, inputs: dict[Tensor, Value]) -> Iterator[dict[Tensor, Value]]:
        """A trial's inputs in each version of its body. Where no rare flag can hold, LLVM drops what they need."""
        if not (rare := self._program.rare):
            yield inputs
            return
        flagged = reduce(or_, vectors_of([inputs[flag] for flag in rare]))
        with self._builder.if_else(flagged.holds_anywhere, likely=False) as (seldom, usually):
            with seldom:
                yield inputs
            with usually:
                yield inputs | dict.fromkeys(rare, Vector(self._builder, simd.NEVER))

    def _forward(self, point: _Point, trial: ir.Value, inputs: dict[Tensor, Value], fields: ir.Value) -> None:
        state = [register.vector for register in point.state]
        lowering = self._lowering(point.given, state, inputs, point.gradient.by_parameter if point.gradient else None)
        seeds = [total.add(lowering, trial) for total in point.totals]
        following = self._of_state(lowering, self._program.next)
        if point.gradient:
            point.gradient.on_trial(lowering, state, following, point.gradient.pull_back(lowering, seeds[0]), fields)
        for place, vector in enumerate(
            vectors_of(lowering(self._program.traced)) if self._loop.mode == "trace" else ()
        ):
            vector.store(fields, place)
        for register, vector in zip(point.state, following, strict=True):
            register.set(vector.floats)

    def _backward(self, point: _Point, gradient: Reverse, fields: ir.Value) -> None:
        with self._trials(fields, backwards=True) as (_, inputs, own_fields):
            state = [simd.load(self._builder, own_fields, place) for place in range(len(point.state))]
            lowering = self._lowering(point.given, state, inputs, gradient.by_parameter)
            gradient.on_the_way_back(lowering, state, self._of_state(lowering, self._program.next), own_fields)


def write_loop(loop: Loop, builder: ir.IRBuilder, pointers: Sequence[ir.Value], integers: Sequence[ir.Value]) -> None:
    """The integers are the first row and the number of rows, and then where the parameters, totals and fields begin."""
    _Writer(loop, builder, Pointers(*pointers), *integers[:2]).write(*integers[2:])
