"""A methods section for a paper, true of one analysis."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from markupsafe import Markup

from hbelief._util.errors import in_prose
from hbelief.report import references
from hbelief.report.methods import behaviour, data, estimation, groups, learners, priors, rivals
from hbelief.report.references import Reference, cite
from hbelief.report.writing import markup
from hbelief.report.writing.document import Block, Heading, Paragraph

if TYPE_CHECKING:
    from hbelief.results.result import Result


def methods_of(result: Result) -> list[Block]:
    sections: dict[str, Sequence[Block | str]] = {
        "Data": [data.analysed(result)],
        "Learning models": learners.learners(result),
        "Priors": priors.priors(result),
        "Per-subject estimation": [estimation.by_map(result)],
        "Hierarchical estimation": estimation.by_posterior(result),
        "Model comparison": [estimation.by_bic(result), estimation.by_loo(result)],
        "Group-level effects": [groups.formulas(result)],
        "Individual differences": [groups.correlations(result)],
        "Rival explanations": rivals.search(result),
        "Model-free regressions": [behaviour.regressions(result)],
        "Predictive checks": [behaviour.predictions(result)],
        "Software": [_software(result)],
    }
    blocks: list[Block] = []
    for heading, parts in sections.items():
        if own := [Paragraph([part]) if isinstance(part, str) else part for part in parts if part]:
            blocks += [Heading(heading), *own]
    return blocks


def cited_by(blocks: Iterable[Block]) -> list[Reference]:
    parts = (part for block in blocks if isinstance(block, Paragraph) for part in block.text)
    return references.cited_in(part for part in parts if isinstance(part, str))


def methods_html(result: Result) -> Markup:
    """With its references."""
    blocks = methods_of(result)
    return Markup(markup.document(blocks, cited_by(blocks)))


def _software(result: Result) -> str:
    runs = [fit.run for fit in result.posterior_fits.values() if fit.convergence.draws]
    libraries = {
        ("pymc", "PyMC", "abrilpla2023"): True,
        ("pytensor", "PyTensor", ""): True,
        ("nutpie", "nutpie", "seyboldt2026"): any(run.tune and not run.blockwise for run in runs),
        ("arviz", "ArviZ", "martin2026"): bool(runs or behaviour.regressions(result)),
    }
    used = [
        " ".join(filter(None, [name, result.packages.get(package), key and cite(key)]))
        for (package, name, key), is_used in libraries.items()
        if is_used
    ]
    return (
        f"We used hbelief {result.packages['hbelief']}, with {in_prose(used)}. The random seed was "
        f"{result.settings.seed}."
    )
