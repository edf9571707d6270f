"""How parameters reach later choices through the states, in compiled code: in forward mode or in reverse.

Forward mode carries each state's derivative by each parameter that reaches it. It needs one pass and stores nothing,
but its cost grows with the parameters. Reverse mode stores each trial's states and goes back over them.
"""

from collections.abc import Iterable, Sequence

from llvmlite import ir

from hbelief.engine import simd
from hbelief.engine.lowering import Lowering
from hbelief.engine.simd import Register, Vector

MOST_DERIVATIVES: float = 10
"""With more to carry, forward mode runs out of registers and reverse mode is quicker: see `benchmarks.growth`."""

type Vectors = Sequence[Vector]


class Gradient:
    """A total's derivative by each parameter, summed over the trials.

    What is made of parameters before the first trial, such as a state's start, counts here as one more parameter.
    """

    def __init__(self, parameters: Vectors) -> None:
        self.by_parameter = {parameter: Register(parameter.builder, simd.FLOATS(None)) for parameter in parameters}

    @property
    def sums(self) -> list[tuple[Vector, Vector]]:
        return [(parameter, register.vector) for parameter, register in self.by_parameter.items()]

    def pull_back(self, lowering: Lowering, seeds: Iterable[tuple[Vector, Vector]]) -> dict[Vector, Vector]:
        """Add what the parameters do directly. Gives the derivative by the states too."""
        derivatives = lowering.pull_back(list(seeds))
        for parameter, register in self.by_parameter.items():
            if parameter in derivatives:
                register.set((register.vector + derivatives[parameter]).floats)
        return derivatives


class Forward(Gradient):
    def __init__(self, parameters: Vectors, reaching: list[list[Vector]], start: Vectors) -> None:
        super().__init__(parameters)
        self._tangents = [
            {parameter: Register(first.builder, first.like(int(parameter is first)).floats) for parameter in own}
            for own, first in zip(reaching, start, strict=True)
        ]

    def on_trial(
        self, lowering: Lowering, state: Vectors, following: Vectors, by_state: dict[Vector, Vector], _: ir.Value
    ) -> None:
        before = [{parameter: register.vector for parameter, register in own.items()} for own in self._tangents]

        def through_state(slopes: dict[Vector, Vector], parameter: Vector, total: Vector) -> Vector:
            for vector, tangents in zip(state, before, strict=True):
                if vector in slopes and parameter in tangents:
                    total = slopes[vector] * tangents[parameter] + total
            return total

        for parameter, register in self.by_parameter.items():
            register.set(through_state(by_state, parameter, register.vector).floats)
        for vector, tangents in zip(following, self._tangents, strict=True):
            slopes = lowering.pull_back([(vector, vector.like(1))])
            for parameter, register in tangents.items():
                register.set(through_state(slopes, parameter, slopes.get(parameter, vector.like(0))).floats)


class Reverse(Gradient):
    """A trial's fields hold its states, and then its total's derivative by them."""

    def __init__(self, parameters: Vectors, start: Vectors) -> None:
        super().__init__(parameters)
        self._start, self._later = start, [Register(first.builder, simd.FLOATS(None)) for first in start]
        self._scored_from: list[int] = []

    @property
    def sums(self) -> list[tuple[Vector, Vector]]:
        return [*super().sums, *self._by_later(self._start)]

    def on_trial(
        self, lowering: Lowering, state: Vectors, _: Vectors, by_state: dict[Vector, Vector], fields: ir.Value
    ) -> None:
        for place, vector in enumerate(state):
            vector.store(fields, place)
            if vector in by_state:
                by_state[vector].store(fields, len(state) + place)
                self._scored_from.append(place)

    def on_the_way_back(self, lowering: Lowering, state: Vectors, following: Vectors, fields: ir.Value) -> None:
        derivatives = self.pull_back(lowering, self._by_later(following))
        for place, (register, vector) in enumerate(zip(self._later, state, strict=True)):
            now = simd.load(vector.builder, fields, len(state) + place) if place in self._scored_from else 0.0
            register.set((derivatives.get(vector, vector.like(0)) + now).floats)

    def _by_later(self, state: Vectors) -> list[tuple[Vector, Vector]]:
        return list(zip(state, (register.vector for register in self._later), strict=True))


def gradient_for(
    parameters: Vectors, lowering: Lowering, start: Vectors, state: Vectors, following: Vectors
) -> Forward | Reverse:
    """The quicker mode. `lowering` has made the states `following` any `state`."""
    sources = [{first, *lowering.made_of(then)} for first, then in zip(start, following, strict=True)]
    fed_by = [[place for place, vector in enumerate(state) if vector in own] for own in sources]
    reaching = [own.intersection(parameters) for own in sources]
    while (
        wider := [own.union(*(reaching[place] for place in fed)) for own, fed in zip(reaching, fed_by, strict=True)]
    ) != reaching:
        reaching = wider
    if sum(map(len, reaching)) > MOST_DERIVATIVES:
        return Reverse(parameters, start)
    return Forward(parameters, [[p for p in dict.fromkeys(parameters) if p in own] for own in reaching], start)
