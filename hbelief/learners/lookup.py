"""From what a user names, `rw` or `my_file.py:name`, to a learner."""

from collections.abc import Sequence
from pathlib import Path

from hbelief.errors import InputError, listing
from hbelief.files import run_python
from hbelief.learners.builtin import BUILT_IN
from hbelief.learners.contract import Learner

type LearnerLike = Learner | str


def get_learner(wanted: LearnerLike) -> Learner:
    """A built-in learner by name, or the user's own by `FILE.py:NAME`. The file is run as Python."""
    if isinstance(wanted, Learner):
        return wanted
    wanted = str(wanted).strip()
    if wanted.lower() in BUILT_IN:
        return BUILT_IN[wanted.lower()]
    file, _, name = (wanted, "", "") if wanted.endswith(".py") else wanted.rpartition(":")
    if not file.endswith(".py"):
        raise InputError(
            f"There is no learner {wanted!r}. Use one of {listing(BUILT_IN)}, or FILE.py:NAME for your own."
        )
    return _from_file(Path(file), name)


def get_learners(wanted: LearnerLike | Sequence[LearnerLike]) -> list[Learner]:
    """Several learners, from a list or from one text with commas."""
    if isinstance(wanted, str):
        wanted = [each for each in wanted.split(",") if each.strip()]
    learners = [get_learner(each) for each in ([wanted] if isinstance(wanted, Learner) else wanted)]
    names = [learner.name for learner in learners]
    if not names:
        raise InputError(f"The list of learners is empty. Name some of {listing(BUILT_IN)}.")
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"The learner {listing(repeated)} is named twice. Give each learner its own name.")
    return learners


def _from_file(path: Path, name: str) -> Learner:
    by_variable = {key: value for key, value in run_python(path).items() if isinstance(value, Learner)}
    learners = {learner.name: learner for learner in by_variable.values()} | by_variable
    if name not in learners:
        fix = f"Write {path}:NAME with one of {listing(by_variable)}" if learners else "It makes no Learner"
        raise InputError(f"{path} has no learner {name!r}. {fix}.")
    return learners[name]
