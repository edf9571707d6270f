"""The claims and figures of appendix B: more LLMs, the regression on RLHF and size, and more arms."""

from collections.abc import Mapping, Sequence

from hbelief.inference.map.two_stage import NEAR_BOUND
from hbelief.papers.parts import Statement, picture
from hbelief.papers.schubert2024 import figures, llama
from hbelief.papers.schubert2024.claims import DIFFERENCE, asymmetry, causes, rates_in_words
from hbelief.papers.schubert2024.conventions import Step
from hbelief.papers.schubert2024.evidence import Dossier, estimate_from
from hbelief.papers.schubert2024.experiments import LLMS, VARIANTS, llm_name, variant_name
from hbelief.papers.schubert2024.outcomes import (
    SURVIVES,
    UNCLEAR,
    Cell,
    Row,
    Section,
    against_rivals,
    in_words,
    outcome_of,
    sampled,
)
from hbelief.papers.schubert2024.posteriors import Posterior

_DIGITS = 4


def sections(dossier: Dossier, regressions: Sequence[Step], posteriors: Mapping[str, Posterior]) -> list[Section]:
    return [_llms(dossier, regressions, posteriors), _variants(dossier)]


def _llms(dossier: Dossier, regressions: Sequence[Step], posteriors: Mapping[str, Posterior]) -> Section:
    everyone = [dossier[llm_name(llm)] for llm in LLMS]
    rlhf, size = (llama_effect(regressions, posteriors, *expected) for expected in (("rlhf", 1), ("size", -1)))
    paragraphs = [
        "Each LLM played the partial-feedback task 50 times, for rewards of 1 or 0. The paper regresses the "
        "asymmetry of the 200 Llama 2 runs on their size and on whether they were tuned by reinforcement learning "
        "from human feedback (RLHF). It limits its conclusion to that family."
    ]
    if by_runs := posteriors.get(llama.BY_RUNS):
        on_beta = in_words(by_runs.estimates[llama.LEARNER, "beta:rlhf"], digits=1)
        at_bound = regressions[-1].table.loc["asymmetry:rlhf", "at_bound"]
        paragraphs.append(
            f"The posterior estimates those effects inside the hierarchy, and lets them move β too. RLHF’s effect on β "
            f"is {on_beta}. In the MAP fits, {at_bound:.0%} of the runs have a "
            f"rate within {NEAR_BOUND} of 0 or 1, which is the likely reason where the two methods part. One more "
            "rival explanation is that models simply differ. Four models leave one degree of freedom to test that, so "
            "failing it mostly says that four are too few."
        )
    claims = [
        asymmetry("Each of eight LLMs is optimistic.", everyone, "asymmetric"),
        Statement("In Llama 2, RLHF tends to raise the optimism.", f"RLHF’s effect on {DIFFERENCE}", [rlhf]),
        Statement(
            "In Llama 2, size tends to lower the optimism.",
            f"the effect of a billion parameters on {DIFFERENCE}",
            [size],
        ),
    ]
    effects = {"RLHF": [rlhf], "Size, for each billion parameters": [size]}
    coefficients = figures.forest(effects, "Effect on the asymmetry (difference of rates)", share_scale=False)
    pictures = [
        picture(
            figures.rates_of_each(everyone),
            "The paper’s figure 6, redrawn",
            "Each panel has one LLM’s learning rates for good and for bad news.",
            rates_in_words(everyone, "asymmetric"),
        ),
        picture(
            coefficients,
            "The regression on RLHF and size",
            "The two effects on the asymmetry are shown by each method.",
            "The effects of RLHF and of size on the asymmetry, by each method. The last two tables of this section "
            "have the same numbers.",
        ),
    ]
    return Section("Eight LLMs", paragraphs, claims, pictures)


def llama_effect(steps: Sequence[Step], posteriors: Mapping[str, Posterior], predictor: str, expected: int) -> Row:
    quantity = f"asymmetry:{predictor}"
    published, ours = (estimate_from(step.table.loc[quantity]) for step in (steps[0], steps[-1]))
    row = Row(
        "Four models",
        Cell(published, digits=_DIGITS),
        Cell(ours, outcome_of(ours, expected), digits=_DIGITS),
        why=causes(steps, lambda effects: effects.loc[quantity, "mean"], _DIGITS),
    )
    if llama.BY_RUNS not in posteriors:
        return row
    by_runs, by_models = (posteriors[unit] for unit in (llama.BY_RUNS, llama.BY_MODELS))
    joint, grouped = (posterior.estimates[llama.LEARNER, quantity] for posterior in (by_runs, by_models))
    controls = against_rivals(by_runs, quantity, expected)
    if grouped.sign != expected and controls.outcome == SURVIVES:
        controls = controls._replace(outcome=UNCLEAR)
    by_model = f"With a term for each model instead, it is {in_words(grouped, _DIGITS)}." if grouped.trusted else ""
    controls = controls._replace(detail=f"{controls.detail} {by_model}".strip(), digits=_DIGITS)
    return row._replace(posterior=sampled(joint, expected, _DIGITS), controls=controls)


def _variants(dossier: Dossier) -> Section:
    everyone = [dossier[variant_name(*variant)] for variant in VARIANTS]
    return Section(
        "More arms",
        ["Claude 1.2 played 50 runs of each of six variants of the partial-feedback task."],
        [asymmetry("Claude is optimistic with more arms and other rewards.", everyone, "asymmetric")],
        [
            picture(
                figures.rates_of_each(everyone),
                "The paper’s figure 7, redrawn",
                "Each panel has Claude’s learning rates on one variant.",
                rates_in_words(everyone, "asymmetric"),
            )
        ],
    )
