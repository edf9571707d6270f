"""What a fit is asked, checked before anything compiles."""

from collections.abc import Sequence
from typing import NamedTuple

from hbelief._util.errors import InputError
from hbelief.inference.coordinates import check_targets
from hbelief.inference.formulas.design import Design
from hbelief.inference.priors import Priors, resolve_priors
from hbelief.learners.add_ons.add_on import AddOn
from hbelief.learners.contract import Learner
from hbelief.learners.library.rates import SYMMETRIC, distinguishable
from hbelief.learners.lookup import LearnerLike, get_add_on, get_learners
from hbelief.logs.log import ChoiceLog
from hbelief.results.records import Settings
from hbelief.verdict.accounts import Accounts
from hbelief.verdict.findings import MIN_SUBJECTS

type Learners = LearnerLike | Sequence[LearnerLike] | None


class Question(NamedTuple):
    """What a fit is asked, once it is known to make sense."""

    log: ChoiceLog
    design: Design
    learners: list[Learner]
    accounts: Accounts | None
    """To search, if there is to be a search."""
    priors: Priors
    add_ons: list[AddOn]


def checked_question(
    log: ChoiceLog, learners: Learners, add_ons: AddOn | str | Sequence[AddOn | str], settings: Settings,
    priors: Priors | None = None,
) -> Question:  # fmt: skip
    """Formulas, adjustments and priors are held against every learner that might be fitted. This compiles nothing."""
    design = settings.design_of(log)
    wanted = get_learners((distinguishable(log.lanes) or SYMMETRIC) if learners is None else learners)
    own = [get_add_on(add_on) for add_on in ([add_ons] if isinstance(add_ons, AddOn | str) else add_ons)]
    if own and not settings.searches:
        raise InputError("--add-on joins the search for rival explanations, which is off here. Add --search.")
    accounts = Accounts(design, wanted, own, settings.adjustments) if settings.searches else None
    possible = [*wanted, *(accounts.with_one_mechanism if accounts else ())]
    settings.adjustments.check_names(possible, log.lanes)
    if fixed := [formula for formula in design.formulas if formula.target in settings.fix]:
        raise InputError(f"The formula {fixed[0].text!r} is about a parameter that --fix holds at one value.")
    adjusted = [settings.adjustments.applied(learner, log.lanes) for learner in possible]
    check_targets(design, adjusted)
    resolve_priors(adjusted, priors)
    # Nothing can be claimed of so few, whatever the rivals.
    is_worth_it = accounts and accounts.bases and len(log.subjects) >= MIN_SUBJECTS
    return Question(log, design, wanted, accounts if is_worth_it else None, priors or {}, own)
