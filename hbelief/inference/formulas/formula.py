"""One formula's text, parsed by Bambi's `formulae` library and held to what a hierarchy can estimate."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any, NamedTuple

from hbelief._util.errors import InputError, raise_if_out_of_memory
from hbelief.inference.formulas.labels import label_of

SUBJECT = ("subject",)


class Term(NamedTuple):
    """The product of some predictors. With `factor`, its coefficient varies between that factor's levels."""

    predictors: tuple[str, ...]
    factor: tuple[str, ...] = ()

    def __str__(self) -> str:
        product = ":".join(self.predictors) or "1"
        return f"({product} | {':'.join(self.factor)})" if self.factor else product

    def same_as(self, other: "Term") -> bool:
        return set(self.predictors) == set(other.predictors) and set(self.factor) == set(other.factor)


@dataclass(frozen=True, eq=False)
class Formula:
    text: str
    target: str
    terms: Sequence[Term]
    """Without the intercept and `(1 | subject)`, which every parameter has."""
    parsed: dict[str, Any]
    """Each predictor and factor as `formulae` holds it, by name."""
    names_subject: bool
    """Whether it says itself what varies by subject."""


def parse_formula(text: str) -> Formula:
    # Imported only now: it is slow to load, and many fits have no formula.
    from formulae import model_description

    example = 'Write one like "asymmetry ~ group + scale(age)".'
    # Word processors and chat windows swap these for the plain ones.
    plain = re.sub(r"\s+", " ", str(text).translate(str.maketrans("“”‘’∼", "\"\"''~"))).strip()  # noqa: RUF001
    try:
        _check_tokens(plain)
        model = model_description(plain)
        target, common = model.response.term.name if model.response else None, model.common_terms
    except Exception as error:
        raise_if_out_of_memory(error)
        raise InputError(f"Cannot read the formula {text!r}: {str(error).rstrip('.')}. {example}") from error
    if not target:
        raise InputError(f"The formula {text!r} names no parameter before a '~'. {example}")
    if all(_parts(term) for term in common):
        raise InputError(f"The formula {text!r} drops the intercept, which is the population's mean. Keep it.")
    parts = [(_parts(term), []) for term in common] + [(_parts(t.expr), _parts(t.factor)) for t in model.group_terms]
    components = [part for both in parts for side in both for part in side]
    for part in components:
        part.name = label_of(part)
    terms = [Term(*(tuple(term.name for term in side) for side in both)) for both in parts]
    terms = [
        term._replace(factor=SUBJECT) if [n.lower() for n in term.factor] == [*SUBJECT] else term for term in terms
    ]
    names_subject = any(term.factor == SUBJECT for term in terms)
    terms = [term for term in terms if term not in (Term(()), Term((), SUBJECT))]
    for term in terms:
        for size in range(1, len(term.predictors) + bool(term.factor)):
            for needed in map(Term, combinations(term.predictors, size)):
                if not any(map(needed.same_as, terms)):
                    raise InputError(f"The formula {text!r} has {term} without {needed}. Add '+ {needed}'.")
    parsed = by_label(components)
    subject = model_description(SUBJECT[0]).common_terms[-1].components[0]
    return Formula(plain, target, terms, parsed | {subject.name: subject}, names_subject)


def by_label(parts: Iterable[Any]) -> dict[str, Any]:
    """Only a column that is named like a call can share a label with something else."""
    labelled: dict[str, Any] = {}
    for part in parts:
        if type(labelled.setdefault(part.name, part)) is not type(part):
            raise InputError(f"The formulas use {part.name!r} both as a column and as a call. Rename the column.")
    return labelled


def _check_tokens(text: str) -> None:
    """formulae stops at the first thing that it cannot use, and drops the rest without a word."""
    from formulae.parser import Parser
    from formulae.scanner import Scanner

    parser = Parser(tokens := Scanner(text).scan())
    depth = 0
    for before, token in pairwise(tokens):
        depth += token.kind.startswith("LEFT_") - token.kind.startswith("RIGHT_")
        if not depth and token.kind == "PIPE":
            raise ValueError("a term with | needs parentheses, as in (1 | site)")
        if not depth and token.kind == "STAR_STAR" and before.kind != "RIGHT_PAREN":
            raise ValueError(f"** makes interactions, not powers. For a curve, write poly({before.lexeme}, 2)")
    parser.parse()
    if not parser.at_end():
        raise ValueError(
            f"it cannot go on with {parser.peek().lexeme!r}. Join terms with +, and write a gap in a name as _"
        )


def _parts(term: Any) -> list[Any]:
    return list(getattr(term, "components", []))
