"""How the rival explanations of an asymmetry were chosen and weighed, and what each of them is."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hbelief._util.errors import counted, in_prose
from hbelief._util.numerals import percent
from hbelief._util.versions import versions
from hbelief.inference.priors import default_priors
from hbelief.learners.add_ons import ADD_ONS
from hbelief.learners.add_ons.add_on import USUAL_CHANCE
from hbelief.learners.library.rates import SYMMETRIC
from hbelief.learners.lookup import RIVALS, get_learner
from hbelief.report.equations.describing import INDICES, Describer
from hbelief.report.equations.reading import model_of
from hbelief.report.methods import priors
from hbelief.report.methods.learners import introduction, on_the_scale
from hbelief.report.names import learner_name
from hbelief.report.references import cite
from hbelief.report.writing.document import Block, Heading, paragraph, run_on
from hbelief.verdict.averaging import MOST_CHANCE_OF_NO_ASYMMETRY, MOST_CHANCE_OF_NO_EFFECT, NEGLIGIBLE, Search
from hbelief.verdict.claims import BAD_MISS

if TYPE_CHECKING:
    from hbelief.results.result import Result


def search(result: Result) -> list[str]:
    if result.search:
        return [_candidates(result.search), _weighing(result, result.search), _claiming(result)]
    return [
        "We did not search for rival explanations, so we report asymmetries as the learners' estimates and draw no "
        "conclusion from them about the subjects."
    ] * any(learner.contrasts for learner in result.learners)


def _tried(search: Search) -> list[str]:
    """In words. What a base learner is called among them is left out."""
    accounts = search.accounts
    of_bases = {
        name for names in accounts.loc[accounts["learner"] == accounts["base"], "explanations"] for name in names
    }
    return [
        name for name in dict.fromkeys(n for names in accounts["explanations"] for n in names) if name not in of_bases
    ]


def _candidates(search: Search) -> str:
    accounts, tried = search.accounts, _tried(search)
    bases = in_prose((f"{learner_name(name)} ({name})" for name in dict.fromkeys(accounts["base"])), "or")
    mechanisms = (
        f", with any set of these mechanisms: {'; '.join(tried)}. We did not pick the mechanisms by hand. They were "
        "all those in hbelief's list that the design of the trials could show, and any that we added"
    )
    return (
        f"Other mechanisms, such as perseveration, can be mistaken for a difference between learning rates "
        f"{cite('katahira2018')}. We therefore let the data choose among rival accounts of the choices. An account was "
        f"one of the learners {bases}{mechanisms * bool(tried)}. The search started from the plain learners and moved "
        "stepwise, by adding, removing or exchanging a mechanism or by changing the learner, until no neighbour was "
        "clearly more probable. It ran separately among accounts with an asymmetry and among those without, and tried "
        f"{counted(len(accounts), 'account')} in all."
    )


def _weighing(result: Result, search: Search) -> str:
    chances = {add_on.description: add_on.chance_on(result.log.lanes) for add_on in ADD_ONS.values()}
    unusual = [
        f"{chances[name]} for {name}" for name in _tried(search) if chances.get(name, USUAL_CHANCE) != USUAL_CHANCE
    ]
    given = [f"{text} for {name}" for name, text in result.settings.priors.items() if not name.endswith("_map")]
    return (
        "We approximated each account's hierarchical posterior and marginal likelihood by Gaussian variational "
        f"inference {cite('khan2017')} with an importance-sampling correction, taking subjects' parameters as "
        "uncorrelated. Accounts with and without an asymmetry were equally likely beforehand, and each mechanism had a "
        f"prior probability of {USUAL_CHANCE}{f' ({in_prose(unusual)})' if unusual else ''}. The priors on the "
        f"parameters were hbelief's defaults{f', but for {in_prose(given)}' if given else ''}."
    )


def _claiming(result: Result) -> str:
    sampled = " Where an account was also sampled, its draws replaced the approximate ones."
    effects = (
        f" Each account also stood without each effect, at the odds that BIC gives {cite('wagenmakers2007')}, and an "
        f"effect's interval was extended to 0 if those had {percent(MOST_CHANCE_OF_NO_EFFECT)} of the probability."
    )
    return (
        "We report Bayesian model averages over the accounts, each weighted by its posterior probability."
        f"{sampled * bool(result.posterior_fits)} Their 95% credible intervals are equal-tailed over the accounts that "
        f"had the quantity, and were extended to 0 if those with equal rates had "
        f"{100 * MOST_CHANCE_OF_NO_ASYMMETRY:g}% of the probability.{effects * bool(result.design.fixed_terms)} We "
        f"claimed an asymmetry only if its interval excluded 0, its mean was further than {NEGLIGIBLE} from 0, and the "
        f"best account that had it missed no predictive check by a probability of {BAD_MISS} or more."
    )


def can_be_described(result: Result) -> bool:
    """A result saves the equations of only the learners that it fitted in full. The rest come from today's code."""
    return result.packages.get("numerical code") == versions()["numerical code"]


def supplement(result: Result) -> list[Block]:
    """The equations and priors of each built-in rival that the search tried."""
    if not result.search or not can_be_described(result):
        return []
    parts = [name.split("+") for name in result.search.accounts["learner"]]
    added = {name for _, *names in parts for name in names} - set(result.settings.add_ons)
    names = [name for name in RIVALS if name == SYMMETRIC or any(name == base for base, *_ in parts)]
    names += [f"{SYMMETRIC}{'+ddm' * (name == 'caution')}+{name}" for name in ADD_ONS if name in added]
    learners, scale, describer = list(map(get_learner, names)), result.log.scale, Describer()
    opening = (
        "These are the rivals that the search tried. Each mechanism is shown as it changes the plain delta rule. The "
        "search also combined them, and added them to the other learners. "
    )
    if result.settings.fix or result.settings.vary:
        opening += "What we fixed or let vary in the learners was treated so here too, which is not shown. "
    blocks: list[Block] = [paragraph(opening, on_the_scale(scale, True), " ", *INDICES)]
    for learner in learners:
        opening_words = introduction(learner.name, learner.description, None)
        own_blocks = run_on([opening_words, *describer.blocks(model_of(learner).on(scale), learner)])
        blocks += [Heading(learner_name(learner)), *own_blocks]
    priored: list[priors.Priored] = [
        (
            own,
            {name: result.settings.priors.get(name, text) for name, text in default_priors(own).items()},
            model_of(own),
        )
        for own in learners
    ]
    return [*blocks, priors.table("priors-of-rivals", priored, priors.kinds_of_hierarchy(result))]
