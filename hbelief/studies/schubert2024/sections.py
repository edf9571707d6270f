"""The paper's claims and figures, in the order of the page."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hbelief.report.drawing import embed
from hbelief.studies.picture import Picture
from hbelief.studies.schubert2024 import figures, regret
from hbelief.studies.schubert2024.claims import Claim, asymmetry, llama_effect, preference
from hbelief.studies.schubert2024.conventions import Step
from hbelief.studies.schubert2024.evidence import Dossier, Evidence
from hbelief.studies.schubert2024.experiments import LLMS, VARIANTS, llm_name, variant_name
from hbelief.studies.schubert2024.posteriors import Posterior

_DIFFERENCE = "α+ minus α−"
_BLOCKS_APART = "Top: regret in each type of block, and Claude beside people. Bottom:"


class Section(NamedTuple):
    title: str
    text: str
    claims: Sequence[Claim]
    pictures: Sequence[Picture]


def sections(dossier: Dossier, regressions: Sequence[Step], posteriors: Mapping[str, Posterior]) -> list[Section]:
    return [
        _partial(dossier),
        _full(dossier),
        _agency(dossier),
        _meta_rl(dossier),
        _llms(dossier, regressions, posteriors),
        _variants(dossier),
    ]


def _asymmetry(
    text: str, measure: str, everyone: Sequence[Evidence], learner: str, sign: int = 1, quantity: str = "asymmetry"
) -> Claim:
    rows = [asymmetry(each, learner, sign, quantity) for each in everyone]
    printed = all(each.experiment.published is not None for each in everyone)
    return Claim(text, f"{measure}, under {learner}", rows, is_printed_asymmetry=bool(sign) and printed)


def _preference(text: str, everyone: Sequence[Evidence], learner: str) -> Claim:
    measure = f"By BIC, the mean posterior probability of {learner}. By LOO, its lead in elpd ± 2 standard errors"
    return Claim(text, measure, [preference(each, learner) for each in everyone])


def _partial(dossier: Dossier) -> Section:
    everyone = figures.on_task(dossier, "partial")
    return Section(
        "Partial feedback",
        "Four casinos are visited 24 times each, and only the chosen machine’s outcome is shown. The paper’s RW and "
        "RW± are hbelief’s rw and asymmetric.",
        [
            _asymmetry(
                "With partial feedback, good news counts for more than bad.", _DIFFERENCE, everyone, "asymmetric"
            ),
            _preference("Two rates fit those choices better than one.", everyone, "asymmetric"),
            *regret.of_claude(dossier, "partial"),
        ],
        [Picture(embed(figures.partial_feedback(dossier)), "Figure 2", "Regret, the model comparison and the rates.")],
    )


def _full(dossier: Dossier) -> Section:
    everyone = figures.on_task(dossier, "full")
    with_forced = [dossier[name] for each in everyone if (name := f"{each.experiment.name}-with-forced") in dossier]
    confirming = "α for confirming news minus α for disconfirming news"
    return Section(
        "Full feedback",
        "Half of 16 casinos also show what the other machine would have paid. The paper fits the free choices in "
        "those, with its 4α and 2α models, which are four-rate and confirmatory here. It drops the forced trials "
        "between the choices, although their outcomes were shown, so we also fit the same blocks with them put back.",
        [
            _asymmetry(
                "With full feedback, the chosen option is still learned optimistically.",
                _DIFFERENCE,
                everyone,
                "four-rate",
            ),
            _asymmetry(
                "For the unchosen option, the bias reverses.",
                _DIFFERENCE,
                everyone,
                "four-rate",
                -1,
                "asymmetry_unchosen",
            ),
            _asymmetry("Together these are a confirmation bias.", confirming, everyone, "confirmatory"),
            _asymmetry(
                "Our check: that bias remains when forced trials are learned from.", confirming, with_forced, "agency-3"
            ),
            _preference("Two rates, confirming and disconfirming, fit better than four.", everyone, "confirmatory"),
            *regret.of_claude(dossier, "full"),
        ],
        [
            Picture(
                embed(figures.in_blocks(dossier, "full", "four-rate")), "Figure 3", f"{_BLOCKS_APART} the four rates."
            ),
            Picture(
                embed(figures.confirmation(dossier)),
                "Figure 8",
                "The confirmatory learner’s rates, and how it compares with four-rate.",
            ),
        ],
    )


def _agency(dossier: Dossier) -> Section:
    everyone = figures.on_task(dossier, "agency")
    return Section(
        "Agency",
        "In half of 12 casinos, someone else makes half of the choices. The paper’s 3α model, agency-3, has one rate "
        "for those forced trials, and its 4α model, agency-4, has two. The paper infers from the first one’s win that "
        "forced trials are learned from evenly. We also estimate that difference directly; its published figure "
        "comes from the authors’ 4α fits, and is not in the paper.",
        [
            _asymmetry(
                "Beside forced trials, free choices are learned from optimistically.", _DIFFERENCE, everyone, "agency-3"
            ),
            _preference("One rate for forced trials fits better than two.", everyone, "agency-3"),
            _asymmetry(
                "Without agency, there is no asymmetry.",
                f"{_DIFFERENCE} on forced trials",
                everyone,
                "agency-4",
                0,
                "asymmetry_forced",
            ),
            *regret.of_claude(dossier, "agency"),
        ],
        [
            Picture(
                embed(figures.in_blocks(dossier, "agency", "agency-3")),
                "Figure 4",
                f"{_BLOCKS_APART} the rates of agency-3.",
            ),
            Picture(
                embed(figures.agency_comparison(dossier)),
                "Figure 9",
                "Top: the rates of agency-4, which the paper does not plot. Bottom: how agency-3 compares with it.",
            ),
        ],
    )


def _meta_rl(dossier: Dossier) -> Section:
    return Section(
        "Meta-RL",
        "These are the choices of the authors’ own transformers. The claims about their rates are in the tables above.",
        [regret.of_meta_rl(dossier)],
        [
            Picture(embed(figures.meta_rl(dossier)), "Figure 5", "The meta-RL agents’ rates."),
            Picture(
                embed(figures.performance(dossier)),
                "Figure 11",
                "Regret on the free choices of the blocks that were fitted.",
            ),
        ],
    )


def _llms(dossier: Dossier, regressions: Sequence[Step], posteriors: Mapping[str, Posterior]) -> Section:
    everyone = [dossier[llm_name(each)] for each in LLMS]
    rlhf, size = (llama_effect(regressions, posteriors, *each) for each in (("rlhf", 1), ("size", -1)))
    effects = {"RLHF": [rlhf], "Size, for each billion parameters": [size]}
    return Section(
        "Eight LLMs",
        "Each played the partial-feedback task 50 times, for 1 or 0. The paper regresses the asymmetry of the 200 "
        "Llama runs on RLHF and size. The posterior estimates those effects inside the hierarchy. Only four models "
        "stand behind the runs, so one more rival explanation is that models simply differ.",
        [
            _asymmetry("Each of eight LLMs is optimistic.", _DIFFERENCE, everyone, "asymmetric"),
            Claim("RLHF raises the optimism.", "Its effect on α+ minus α−", [rlhf]),
            Claim("Size lowers the optimism.", "The effect of a billion parameters on α+ minus α−", [size]),
        ],
        [
            Picture(embed(figures.rates_of_each(everyone)), "Figure 6", "The rates of each LLM."),
            Picture(
                embed(figures.forest(effects, "Effect on α+ minus α−", share_scale=False)),
                "The regression",
                "Its two coefficients.",
            ),
        ],
    )


def _variants(dossier: Dossier) -> Section:
    everyone = [dossier[variant_name(*each)] for each in VARIANTS]
    return Section(
        "More arms",
        "Claude 1.2 played 50 runs of each of six variants of the partial-feedback task.",
        [_asymmetry("Claude is optimistic with more arms and other rewards.", _DIFFERENCE, everyone, "asymmetric")],
        [Picture(embed(figures.rates_of_each(everyone)), "Figure 7", "Claude’s rates on each variant.")],
    )
