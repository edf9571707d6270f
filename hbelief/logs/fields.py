"""The one table of a trial's standard fields. Each is an attribute of `Lanes`, and the engines lay out all alike."""

from typing import NamedTuple

UNSHOWN_OUTCOME = 0.5
"""Fills `outcome` where none was shown. Never learned from; mid-range keeps logarithms and ratios finite."""


class Field(NamedTuple):
    per_option: bool
    blank: bool | float
    """Its value on a trial that pads a lane, which must change nothing and keep all finite."""

    @property
    def is_flag(self) -> bool:
        return isinstance(self.blank, bool)


STORED = {
    "chosen": Field(True, False),
    "offered": Field(True, True),
    "shown": Field(True, False),
    "outcome": Field(True, UNSHOWN_OUTCOME),
    "forced": Field(False, False),
    "scored": Field(False, False),
}
DERIVED = {"played": Field(False, False), "missed": Field(False, False), "exists": Field(True, True)}
CONSTANT = {name: Field(False, 0.0) for name in ("initial_value", "zero", "span")}
"""The same on every trial of a log."""
FIELDS = STORED | DERIVED | CONSTANT
