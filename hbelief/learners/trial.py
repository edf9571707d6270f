"""What a learner is told of a trial."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import pytensor.tensor as pt

from hbelief._util.arrays import Tensor
from hbelief.learners.symbols import across, differ_by_option, read, scalar
from hbelief.logs import cells
from hbelief.logs.inputs import Input


def field(name: str) -> Tensor:
    """One of `logs.fields.FIELDS`."""
    return read(Input("field", name))


ON_THE_LEFT = scalar("on the left", per_option=True, flag=True)
"""As `Trial.first`, but it holds of no option where the log does not say."""


@dataclass(frozen=True, eq=False)
class Trial:
    """One trial, as one option experiences it. Everything that it gives is a PyTensor scalar."""

    outcome: Tensor = field("outcome")  # noqa: RUF009
    """This option's outcome on the log's scale, where two values are 0 and 1. Read it only where it is `shown`."""
    shown: Tensor = field("shown")  # noqa: RUF009
    chosen: Tensor = field("chosen")  # noqa: RUF009
    offered: Tensor = field("offered")  # noqa: RUF009
    forced: Tensor = field("forced")  # noqa: RUF009
    zero: Tensor = field("zero")  # noqa: RUF009
    """Where a reward of 0 lies on the scale of `outcome`, for learners that tell gains from losses."""

    @property
    def raw_outcome(self) -> Tensor:
        """This option's outcome in the log's own units."""
        return (self.outcome - self.zero) * field("span")

    @property
    def chosen_outcome(self) -> Tensor:
        """The chosen option's outcome, whichever option asks. Read it only where there is `feedback`."""
        return self.of_chosen(self.outcome)

    @property
    def feedback(self) -> Tensor:
        """Whether the chosen option's outcome is shown."""
        return self.of_chosen(self.shown) > 0

    @property
    def missed(self) -> Tensor:
        """Whether no choice was made. Only a learner with `learns_on_misses` meets such a trial."""
        return field("missed")

    @property
    def exists(self) -> Tensor:
        """Whether this option is on offer on any trial of this block and context."""
        return field("exists")

    @property
    def first(self) -> Tensor:
        """Whether this option is on the left, or listed first."""
        return read(Input("first"))

    @property
    def sorts_first(self) -> Tensor:
        """Whether this option's label sorts first among those on offer."""
        return read(Input("sorts_first"))

    def __getitem__(self, column: str) -> Tensor:
        """The trial's number in a column of the log."""
        return read(Input("number", cells.header_key(column)))

    def of_option(self, prefix: str) -> Tensor:
        """This option's number in the columns `PREFIX_<option>`."""
        return read(Input("of_option", cells.header_key(prefix)))

    def equals(self, column: str, label: object) -> Tensor:
        """Whether a column holds this label."""
        return read(Input("equals", cells.header_key(column), cells.label_key(label)))

    def named_in(self, column: str) -> Tensor:
        """Whether a column holds this option's label."""
        return read(Input("named_in", cells.header_key(column)))

    def is_option(self, label: object) -> Tensor:
        """Whether this option has that label."""
        return read(Input("is_option", label=cells.label_key(label)))

    def stage(self, column: str) -> Self:
        """The same trial, with the choice of a later stage as its `chosen`."""
        return replace(self, chosen=self.named_in(column))

    def rate(self, parameters: Mapping[str, Tensor], name: str, news: Tensor) -> Tensor:
        """One of the learner's `rates`, for news such as a prediction error, which is good if above 0.

        News that is the same for all options is taken to be about the chosen one.
        """
        if name in parameters or not {f"{name}_pos", f"{name}_conf"} & parameters.keys():
            return parameters[name]
        if f"{name}_pos" in parameters:
            return pt.switch(news > 0, parameters[f"{name}_pos"], parameters[f"{name}_neg"])
        confirms = pt.eq(news > 0, self.chosen) if differ_by_option([news])[0] else news > 0
        return pt.switch(confirms, parameters[f"{name}_conf"], parameters[f"{name}_disconf"])

    def of_chosen(self, value: Tensor) -> Tensor:
        """The chosen option's value of an expression, or 0 if none was chosen."""
        return across("sum", value, self.chosen)

    def sum(self, value: Tensor, among: Tensor | None = None) -> Tensor:
        """Over the options on offer, or over those for which `among` holds."""
        return across("sum", value, self.offered if among is None else among)

    def mean(self, value: Tensor, among: Tensor | None = None) -> Tensor:
        """As `sum`. The mean of no options is 0."""
        return self.sum(value, among) / pt.maximum(self.sum(1.0, among), 1.0)

    def max(self, value: Tensor, among: Tensor | None = None) -> Tensor:
        """As `sum`."""
        return across("max", value, self.offered if among is None else among)

    def min(self, value: Tensor, among: Tensor | None = None) -> Tensor:
        """As `sum`."""
        return -self.max(-1.0 * value, among)
