"""The claims and figures of the paper's main text, task by task."""

from hbelief.papers.parts import picture
from hbelief.papers.schubert2024 import figures, regret
from hbelief.papers.schubert2024.claims import DIFFERENCE, asymmetry, preference, rates_in_words, stronger
from hbelief.papers.schubert2024.evidence import Dossier, on_task
from hbelief.papers.schubert2024.experiments import with_forced_name
from hbelief.papers.schubert2024.outcomes import Section, in_words

_CONFIRMING = "the learning rate for confirming news minus that for disconfirming news"
_LOWER_REGRET = (
    "Claude’s and people’s regret on the partial task is two thirds of the printed one, as we count a wrong choice "
    "as 0.25."
)


def sections(dossier: Dossier) -> list[Section]:
    return [_partial(dossier), _full(dossier), _agency(dossier), _meta_rl(dossier)]


def _partial(dossier: Dossier) -> Section:
    claude, people, _ = everyone = on_task(dossier, "partial")
    text = (
        "Four casinos are visited 24 times each, and only the chosen machine’s outcome is shown. The paper’s RW and "
        "RW± are hbelief’s rw and asymmetric. It shows people for reference, from Lefebvre et al. (2017). Regret is "
        "the expected reward that a choice loses against the best one."
    )
    claims = [
        asymmetry("With partial feedback, good news counts for more than bad.", everyone, "asymmetric"),
        preference("With partial feedback, two rates fit better than one.", everyone, "asymmetric"),
        stronger("People’s optimism is less pronounced than Claude’s.", claude, people, "asymmetric"),
        *regret.of_claude(dossier, "partial"),
    ]
    rates = rates_in_words([claude, people], "asymmetric")
    caption = f"The panels show regret, the comparison of the two learners, and the learning rates. {_LOWER_REGRET}"
    alt = f"Claude’s and people’s regret over visits, and the probability of two rates against one. {rates}"
    shown = picture(figures.partial_feedback(dossier), "The paper’s figure 2, redrawn", caption, alt)
    return Section("Partial feedback", [text], claims, [shown])


def _full(dossier: Dossier) -> Section:
    claude, _, meta_rl = everyone = on_task(dossier, "full")
    with_forced = [
        dossier[name] for evidence in everyone if (name := with_forced_name(evidence.experiment.name)) in dossier
    ]
    text = (
        "Half of 16 casinos also show what the other machine would have paid. The paper fits the free choices in "
        "those, with its 4α and 2α models, which are four-rate and confirmatory here. It says that it ignores the "
        "forced trials between the choices. Their outcomes were shown, so we also fit the same blocks with them put "
        "back. People, on this task and the next, are those of Chambon et al. (2020), whose own analysis differs."
    )
    our_check = "Our own check: the confirmation bias remains when forced trials are learned from."
    claims = [
        asymmetry("With full feedback, the chosen option is still learned optimistically.", everyone, "four-rate"),
        asymmetry(
            "With full feedback, the bias reverses for the unchosen option.",
            everyone,
            "four-rate",
            -1,
            "asymmetry_unchosen",
            f"{DIFFERENCE} about the unchosen option",
        ),
        asymmetry("With full feedback, there is a confirmation bias.", everyone, "confirmatory", measure=_CONFIRMING),
        asymmetry(our_check, with_forced, "agency-3", measure=_CONFIRMING),
        preference("Two rates, confirming and disconfirming, fit better than four.", everyone, "confirmatory"),
        stronger("The meta-RL agent’s bias is more pronounced than Claude’s.", meta_rl, claude, "confirmatory"),
        *regret.of_claude(dossier, "full"),
    ]
    pictures = [
        picture(
            figures.in_blocks(dossier, "full", "four-rate"),
            "The paper’s figure 3, redrawn",
            "The first panels show regret, with people’s blocks typed as in Chambon’s files. The others show the four "
            "learning rates.",
            f"Regret over choices, with and without forgone outcomes. {rates_in_words(everyone[:2], 'four-rate')}",
        ),
        picture(
            figures.comparison(everyone, "confirmatory"),
            "The paper’s figure 8, redrawn",
            "The first panels show the confirmatory learner’s rates. The rest compare it with four-rate.",
            f"The evidence for two rates against four, for each agent. {rates_in_words(everyone, 'confirmatory')}",
        ),
    ]
    return Section("Full feedback", [text], claims, pictures)


def _agency(dossier: Dossier) -> Section:
    everyone = on_task(dossier, "agency")
    on_forced = f"{DIFFERENCE} on forced trials"
    evenly = asymmetry("Without agency, there is no asymmetry.", everyone, "agency-4", 0, "asymmetry_forced", on_forced)
    paragraphs = [
        "In half of 12 casinos, someone else makes half of the choices. The paper’s 3α model, agency-3, has one rate "
        "for those forced trials, and its 4α model, agency-4, has two. The paper infers from the first one’s win that "
        "forced trials are learned from evenly. We also estimate that difference directly. The paper does not print "
        "it, so under “As published” it is our summary of the authors’ 4α fits."
    ]
    if (claudes := evenly.checks[0].published) and claudes.found and claudes.found.sign < 0:
        paragraphs.append(
            f"In those fits Claude learns more from bad news than from good on forced trials: the difference is "
            f"{in_words(claudes.found)}. That would be a reversal, not an absence of bias. But BIC prefers the 3α "
            "model for most runs, and MAP estimates of weakly determined rates can be biased."
        )
    claims = [
        asymmetry("Beside forced trials, free choices are learned from optimistically.", everyone, "agency-3"),
        preference("One rate for forced trials fits better than two.", everyone, "agency-3"),
        evenly,
        *regret.of_claude(dossier, "agency"),
    ]
    pictures = [
        picture(
            figures.in_blocks(dossier, "agency", "agency-3"),
            "The paper’s figure 4, redrawn",
            "The first panels show regret, and the others the learning rates of agency-3.",
            f"Regret over choices, with and without forced trials. {rates_in_words(everyone[:2], 'agency-3')}",
        ),
        picture(
            figures.comparison(everyone, "agency-4"),
            "The paper’s figure 9, redrawn",
            "The first panels show the rates of agency-4, which the paper does not plot. The rest compare agency-3 "
            "with it.",
            f"The evidence for three rates against four, for each agent. {rates_in_words(everyone, 'agency-4')}",
        ),
    ]
    return Section("Agency", paragraphs, claims, pictures)


def _meta_rl(dossier: Dossier) -> Section:
    text = (
        "These are the choices of the authors’ own transformers. The claims about their rates are in the tables "
        "above. The agent of the agency task nearly always opens with one arm, which was always the worse one at "
        "test. That explains its high first regret, and the search allows for it as a bias towards one option."
    )
    pictures = [
        picture(
            figures.meta_rl(dossier),
            "The paper’s figure 5, redrawn",
            "Each panel has a meta-RL agent’s learning rates, on one task and under one learner.",
            "The meta-RL agents’ learning rates on the three tasks. The tables above give the same rates.",
        ),
        picture(
            figures.performance(dossier),
            "The paper’s figure 11, redrawn",
            f"Each line is the regret on the free choices of the blocks that were fitted. {_LOWER_REGRET}",
            "Each agent’s regret over its choices in a casino, on the three tasks. The table below compares the means.",
        ),
    ]
    return Section("Meta-RL", [text], [regret.of_meta_rl(dossier)], pictures)
