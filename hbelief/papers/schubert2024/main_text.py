"""The claims and figures of the paper's main text, task by task."""

from hbelief.papers.parts import picture
from hbelief.papers.schubert2024 import figures, regret
from hbelief.papers.schubert2024.claims import DIFFERENCE, asymmetry, preference, stronger
from hbelief.papers.schubert2024.evidence import Dossier, on_task
from hbelief.papers.schubert2024.experiments import with_forced_name
from hbelief.papers.schubert2024.outcomes import Section, in_words

_CONFIRMING = "α for confirming news minus α for disconfirming news"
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
        "RW± are hbelief’s rw and asymmetric. It shows people for reference, from Lefebvre et al. (2017)."
    )
    claims = [
        asymmetry("With partial feedback, good news counts for more than bad.", everyone, "asymmetric"),
        preference("Two rates fit those choices better than one.", everyone, "asymmetric"),
        stronger("People’s optimism is less pronounced than Claude’s.", claude, people, "asymmetric"),
        *regret.of_claude(dossier, "partial"),
    ]
    caption = f"Regret, the model comparison and the rates. {_LOWER_REGRET}"
    return Section(
        "Partial feedback", [text], claims, [picture(figures.partial_feedback(dossier), "Figure 2", caption)]
    )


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
    our_check = "Our check: that bias remains when forced trials are learned from."
    claims = [
        asymmetry("With full feedback, the chosen option is still learned optimistically.", everyone, "four-rate"),
        asymmetry("For the unchosen option, the bias reverses.", everyone, "four-rate", -1, "asymmetry_unchosen"),
        asymmetry("Together these are a confirmation bias.", everyone, "confirmatory", measure=_CONFIRMING),
        asymmetry(our_check, with_forced, "agency-3", measure=_CONFIRMING),
        preference("Two rates, confirming and disconfirming, fit better than four.", everyone, "confirmatory"),
        stronger("The meta-RL agent’s bias is more pronounced than Claude’s.", meta_rl, claude, "confirmatory"),
        *regret.of_claude(dossier, "full"),
    ]
    pictures = [
        picture(
            figures.in_blocks(dossier, "full", "four-rate"),
            "Figure 3",
            "Top: regret, with people’s blocks typed as in Chambon’s files. Bottom: the four rates.",
        ),
        picture(
            figures.comparison(everyone, "confirmatory"),
            "Figure 8",
            "Top: the confirmatory learner’s rates. Bottom: how it compares with four-rate.",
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
            figures.in_blocks(dossier, "agency", "agency-3"), "Figure 4", "Top: regret. Bottom: the rates of agency-3."
        ),
        picture(
            figures.comparison(everyone, "agency-4"),
            "Figure 9",
            "Top: the rates of agency-4, which the paper does not plot. Bottom: how agency-3 compares with it.",
        ),
    ]
    return Section("Agency", paragraphs, claims, pictures)


def _meta_rl(dossier: Dossier) -> Section:
    text = (
        "These are the choices of the authors’ own transformers. The claims about their rates are in the tables "
        "above. The agent of the agency task nearly always opens with one arm, which was always the worse one at "
        "test. That explains its high first regret, and the search allows for it as a bias towards one option."
    )
    caption = f"Regret on the free choices of the blocks that were fitted. {_LOWER_REGRET}"
    pictures = [
        picture(figures.meta_rl(dossier), "Figure 5", "The meta-RL agents’ rates."),
        picture(figures.performance(dossier), "Figure 11", caption),
    ]
    return Section("Meta-RL", [text], [regret.of_meta_rl(dossier)], pictures)
