"""The options of a fit, declared once: the keys of a study file, the command's flags, and what a result remembers.

This imports nothing heavy, since `hbelief --help` reads it.
"""

from dataclasses import dataclass, field, fields
from typing import Annotated, Literal, NamedTuple

Method = Literal["map", "posterior", "both"]


class Flag(NamedTuple):
    """How the command takes an option. A list is a flag that may be repeated, and so is a dict, as NAME=VALUE."""

    metavar: str | None
    help: str
    name: str | None = None
    """By default, the key with hyphens."""
    example: str = ""
    """Of a NAME=VALUE, for the message about one that is malformed."""


@dataclass(frozen=True, kw_only=True)
class ReadingOptions:
    """Those of `read_log`."""

    columns: Annotated[
        dict[str, str],
        Flag(
            "NAME=RULE",
            'Where a column comes from, as in subject=run or "late=trial > 50". May be repeated.',
            "--column",
            "subject=run",
        ),
    ] = field(default_factory=dict)
    missed: Annotated[list[str], Flag("VALUE", "A code in the choice column for no response.")] = field(
        default_factory=list
    )
    no_outcome: Annotated[
        list[str], Flag("VALUE", "A code among the outcomes for none shown, as in --no-outcome=-99.")
    ] = field(default_factory=list)
    real_outcome: Annotated[
        list[str], Flag("VALUE", "An outcome that is real, though it looks like a code or a slip.")
    ] = field(default_factory=list)
    blocks_reset: Annotated[
        bool, Flag(None, "Reset values at each block, even if learning seems to carry over.", "--blocks-reset")
    ] = False
    where: Annotated[str | None, Flag("EXPR", "Keep only these trials, as in \"phase == 'main'\".")] = None
    score_where: Annotated[
        str | None, Flag("EXPR", 'Score only these choices, as in "rt > 0.2". The others are still learned from.')
    ] = None
    options: Annotated[int | None, Flag("K", "The number of options in each context.")] = None
    initial_value: Annotated[
        float | None, Flag("V", "Where values start. Default: midway between two outcomes, or the mean of more.")
    ] = None
    outcome_range: Annotated[
        tuple[float, float] | None,
        Flag("LOW HIGH", "The outcomes that learners see as 0 and 1. Default: from the log."),
    ] = None
    covariates: Annotated[str | None, Flag("FILE", "A table with a row for each subject.")] = None
    only_listed: Annotated[bool, Flag(None, "Leave out the subjects that --covariates lacks.", "--only-listed")] = False
    trial_start: Annotated[
        str | None, Flag("EXPR", "Where a trial lies on several rows, its first, as in \"event == 'cue'\".")
    ] = None
    axes: Annotated[
        list[str], Flag("NAMES", "What runs along each axis of an array or a wide table, as in subject,trial.")
    ] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """Those of `fit` that a result remembers as they were given."""

    method: Annotated[Method, Flag(None, "Per-subject MAP with BIC, or the posterior with LOO. Default: both.")] = (
        "both"
    )
    seed: Annotated[int, Flag("N", "The same seed gives the same result. Default: 0.")] = 0
    engine: Annotated[
        Literal["kernel", "scan"], Flag(None, "The fast path (default), or the learners' definition itself.")
    ] = "kernel"
    task: Annotated[str | None, Flag("NAME|FILE", "The task that was played, for the predictive checks.")] = None
    fix: Annotated[
        dict[str, float],
        Flag("NAME=VALUE", "Hold a parameter at a value, as in beta=5. May be repeated.", example="beta=5"),
    ] = field(default_factory=dict)
    vary: Annotated[
        dict[str, str],
        Flag(
            "NAME=COLUMN",
            "Give a parameter a value for each label, as in beta=phase. May be repeated.",
            example="beta=phase",
        ),
    ] = field(default_factory=dict)
    formulas: Annotated[
        list[str], Flag("TEXT", 'Such as "asymmetry ~ group + scale(age)". May be repeated.', "--formula")
    ] = field(default_factory=list)
    share_predictors: Annotated[bool, Flag(None, "Each predictor enters all parameters. Default: yes.")] = True
    correlated: Annotated[bool, Flag(None, "Let subjects' parameters be correlated. Default: no.")] = False
    retest: Annotated[
        str | None, Flag("COLUMN", "Estimate each parameter's reliability between the sessions in this column.")
    ] = None
    split_half: Annotated[
        str | None, Flag("block|context", "Estimate it between each subject's odd and even blocks or contexts.")
    ] = None
    search: Annotated[
        bool | None, Flag(None, "Search for rival explanations, as a claim needs. Default: unless --learners is given.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """The rest of `fit`'s, as text and numbers. A result remembers what they came to."""

    learners: Annotated[
        list[str] | None,
        Flag(
            "NAMES",
            "Such as rw,asymmetric+trace or my_file.py:name. Default: all that the log tells apart.",
        ),
    ] = None
    add_ons: Annotated[
        list[str], Flag("FILE.py:NAME", "An add-on of your own, to join the search. May be repeated.", "--add-on")
    ] = field(default_factory=list)
    priors: Annotated[
        dict[str, str],
        Flag(
            "NAME=PRIOR",
            'Replace a prior, as in "asymmetry_mu=Normal(0, 1)".',
            "--prior",
            '"asymmetry_mu=Normal(0, 1)"',
        ),
    ] = field(default_factory=dict)
    draws: Annotated[int, Flag("N", "To keep from each of four chains. Default: 1000.")] = 1000


@dataclass(frozen=True, kw_only=True)
class StudyOptions(FitOptions, ModelOptions, ReadingOptions):
    """All of them."""


def keys_of(*groups: type) -> list[str]:
    return [option.name for group in groups for option in fields(group)]
