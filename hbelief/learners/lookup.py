"""From what a user names, `rw` or `my_file.py:name`, to a learner."""

from collections.abc import Sequence
from pathlib import Path

from hbelief._util.errors import InputError, listing
from hbelief._util.files import run_python
from hbelief.learners.add_ons import with_add_ons
from hbelief.learners.contract import Learner
from hbelief.learners.library import delta_rule, heuristics

type LearnerLike = Learner | str

BUILT_IN = {learner.name: learner for family in (delta_rule, heuristics) for learner in family.LEARNERS}


def get_learner(wanted: LearnerLike, *add_ons: str) -> Learner:
    """A built-in learner by name, or the user's own by `FILE.py:NAME`. The file is run as Python.

    Add-ons follow the name, as in `rw+trace`, or are further arguments.
    """
    if isinstance(wanted, Learner):
        return with_add_ons(wanted, *add_ons)
    wanted = str(wanted).strip()
    file, _, name = (wanted, "", "") if wanted.endswith(".py") else wanted.rpartition(":")
    if file.endswith(".py"):
        return with_add_ons(_from_file(Path(file), name), *add_ons)
    name, *named = (part.strip() for part in wanted.lower().split("+"))
    if name not in BUILT_IN:
        raise InputError(
            f"There is no learner {wanted!r}. Use one of {listing(BUILT_IN, 20)}, or FILE.py:NAME for your own."
        )
    return with_add_ons(BUILT_IN[name], *named, *add_ons)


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
