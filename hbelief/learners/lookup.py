"""From what a user names, `rw` or `my_file.py:name`, to a learner."""

from collections.abc import Container, Sequence
from difflib import get_close_matches
from pathlib import Path

from hbelief._util.errors import InputError, listing
from hbelief._util.files import run_python
from hbelief.learners.add_ons import ADD_ONS, with_add_ons
from hbelief.learners.add_ons.add_on import AddOn
from hbelief.learners.asymmetries import ASYMMETRIES
from hbelief.learners.contract import Learner
from hbelief.learners.library import (
    aversive,
    delta_rule,
    gain_loss,
    go_nogo,
    heuristics,
    hgf,
    iowa,
    relative,
    reversal,
    rlwm,
    surprise,
    two_step,
)
from hbelief.learners.library.rates import SYMMETRIC
from hbelief.learners.timings import TIMINGS

type LearnerLike = Learner | str

BUILT_IN = {learner.name: learner for family in (delta_rule, heuristics) for learner in family.LEARNERS}
"""The learners for any log. They all need the same of it, and start where it says."""
FAMILIES = {
    "Delta rules": delta_rule.LEARNERS,
    "Baselines": heuristics.LEARNERS,
    "Reversal learning": reversal.LEARNERS,
    "Rates that follow uncertainty": [*surprise.LEARNERS, *hgf.LEARNERS],
    "Gains and losses": gain_loss.LEARNERS,
    "Go/no-go": go_nogo.LEARNERS,
    "Iowa gambling task": iowa.LEARNERS,
    "Two-step task": two_step.LEARNERS,
    "Working memory": rlwm.LEARNERS,
    "Outcomes in context": relative.LEARNERS,
    "Aversive learning": aversive.LEARNERS,
}
LIBRARY = {learner.name: learner for family in FAMILIES.values() for learner in family}
"""All that can be named. The search treats those beyond `BUILT_IN` as it does a user's own."""
RIVALS = {SYMMETRIC: None, "bayes": "Bayesian learning"}
"""The learners with no asymmetry that every search builds on, and what each is called where it explains a log."""
_EQUAL_RATES = "-symmetric"
"""Ends the name of a learner that `with_equal_rates` has made."""


def name_in_library(learner: Learner) -> str | None:
    """That of the library's learner which it is, but for any asymmetry, timing and add-ons."""
    base = learner.base or learner
    name, *parts = (part if part in LIBRARY else part.removesuffix(_EQUAL_RATES) for part in base.name.split("+"))
    if name not in LIBRARY or not {*ASYMMETRIES, *TIMINGS} >= set(parts):
        return None
    is_ours = all(getattr(base, part) is getattr(LIBRARY[name], part) for part in ("start", "learn", "after_trial"))
    return name if is_ours else None


def is_built_in(learner: Learner, among: Container[str | None] = BUILT_IN) -> bool:
    """Whether it is one of these with only built-in add-ons, so that its name is enough to make it again."""
    ours = all(add_on is ADD_ONS.get(add_on.name) for add_on in learner.mechanisms)
    return ours and name_in_library(learner) in among


def learning_rates_of(learner: Learner) -> list[str]:
    """Those that it lists as `rates`, compares or calls alpha, but for those of add-ons.

    Of a user's learner with none such, any parameter between 0 and 1 may be one.
    """

    def is_among(name: str, stems: Sequence[str]) -> bool:
        """With --vary, a label follows the name."""
        return any(name == stem or name.startswith(f"{stem}_") for stem in stems)

    unit = [own.name for own in learner.parameters if own.support == "unit"]
    unit = [name for name in unit if not is_among(name, learner.added_parameters)]
    paired = [name for pair in learner.contrasts for name in (pair.first, pair.second)]
    known = [name for name in unit if is_among(name, ["alpha", *learner.rates, *paired])]
    return known if known or learner.rates or name_in_library(learner) else unit


def get_add_on(wanted: AddOn | str) -> AddOn:
    """A built-in add-on by name, or the user's own by `FILE.py:NAME`. The file is run as Python."""
    if isinstance(wanted, AddOn):
        return wanted
    file, _, name = (wanted, "", "") if str(wanted).endswith(".py") else str(wanted).strip().rpartition(":")
    known = {key: value for key, value in run_python(Path(file)).items() if isinstance(value, AddOn)} if file else {}
    known = {add_on.name: add_on for add_on in known.values()} | known if file else ADD_ONS
    if name not in known:
        choices = f"Use one of {listing(known, 30)}" if known else "It makes no AddOn"
        raise InputError(f"{file or 'hbelief'} has no add-on {name!r}. {choices}. Name your own as FILE.py:NAME.")
    return known[name]


def get_learner(wanted: LearnerLike, *add_ons: AddOn | str) -> Learner:
    """Look up a learner, and give it any add-ons.

    Parameters
    ----------
    wanted : str or Learner
        A name that `hbelief learners` lists, or `FILE.py:NAME` for your own, whose file is run as Python. Add-ons may
        follow the name, as in `rw+trace`.
    *add_ons : str or AddOn
        Further add-ons.

    Returns
    -------
    Learner
        Ready to be fitted or simulated.

    Examples
    --------
    >>> learner = hb.get_learner("rw+trace", "v0")
    >>> learner.name, learner.parameter_names
    ('rw+trace+v0', ['alpha', 'beta', 'trace_rate', 'trace_weight', 'v0'])
    """
    if isinstance(wanted, Learner):
        return with_add_ons(wanted, *add_ons)
    wanted = str(wanted).strip()
    file, _, name = (wanted, "", "") if wanted.endswith(".py") else wanted.rpartition(":")
    if file.endswith(".py"):
        return with_add_ons(_from_file(Path(file), name), *add_ons)
    name, *named = (part.strip() for part in wanted.lower().split("+"))
    unequal, is_equalised, rest = wanted.lower().partition(_EQUAL_RATES)
    if is_equalised and unequal + is_equalised not in LIBRARY and (whole := get_learner(unequal)).contrasts:
        return with_add_ons(whole.with_equal_rates(), *filter(None, rest.split("+")), *add_ons)
    if name not in LIBRARY:
        close = "".join(f" Did you mean {match!r}?" for match in get_close_matches(name, LIBRARY, n=1))
        raise InputError(
            f"There is no learner {wanted!r}.{close} Use one of {listing(BUILT_IN, 20)}, another that "
            "`hbelief learners` lists, or FILE.py:NAME for your own."
        )
    return with_add_ons(LIBRARY[name], *named, *add_ons)


def get_learners(wanted: LearnerLike | Sequence[LearnerLike]) -> list[Learner]:
    """Several learners, from a list or from one text with commas."""
    if isinstance(wanted, str):
        wanted = [name for name in wanted.split(",") if name.strip()]
    learners = [get_learner(learner) for learner in ([wanted] if isinstance(wanted, Learner) else wanted)]
    names = [learner.name for learner in learners]
    if not names:
        raise InputError(f"The list of learners is empty. Name some of {listing(BUILT_IN, 20)}.")
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"The learner {listing(repeated)} is named twice. Give each learner its own name.")
    return learners


def _from_file(path: Path, name: str) -> Learner:
    by_variable = {key: value for key, value in run_python(path).items() if isinstance(value, Learner)}
    learners = {learner.name: learner for learner in by_variable.values()} | by_variable
    name, *add_ons = [name] if name in learners else name.split("+")
    if name not in learners:
        fix = f"Write {path}:NAME with one of {listing(by_variable)}" if learners else "It makes no Learner"
        raise InputError(f"{path} has no learner {name!r}. {fix}.")
    return with_add_ons(learners[name], *add_ons)
