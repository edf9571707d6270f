"""Learners' equations with the sentences that go round them."""

from collections.abc import Iterable, Sequence

from hbelief.learners.contract import Learner
from hbelief.report.equations.lines import Equations, equations_of
from hbelief.report.equations.model import Memory, Model
from hbelief.report.equations.notation import ANY_KEY, OPTION, TRIAL, Meaning
from hbelief.report.equations.reading import model_of
from hbelief.report.names import Described, learner_name
from hbelief.report.writing import markup
from hbelief.report.writing.document import Block, Code, Display, Inline, Text, listed, paragraph, run_on
from hbelief.report.writing.mathematics import Equation, Math, Row, operator, row

_LIFETIMES = {"block": "shared between a block’s contexts", "subject": "carried over between blocks"}
_DEEPEST = 150
"""Operations within each other. Only a loop that has been written out goes beyond."""
_ON_CONTEXTS = "Unless noted, each block and context has states of its own, which change only on its trials."
INDICES: Text = ("In the equations, ", OPTION, " is an option and ", TRIAL, " a trial. ", _ON_CONTEXTS)


class Describer:
    """It prints no equations that an earlier learner had too, and explains each symbol once."""

    def __init__(self, explained: Iterable[Meaning] = ()) -> None:
        self._explained = set(explained)
        self._printed: dict[object, str] = {}

    def blocks(self, model: Model, learner: Described) -> list[Block]:
        if not _can_be_printed(model):
            return [paragraph("Its equations are too long to print.")]
        found, blocks = equations_of(model, learner), list[Block]()
        is_timed = any(choice.is_timed for choice in model.choices)
        chance = "The density of each choice and its response time" if is_timed else "The probability of each choice"
        for opening, ending, equations in (
            (chance, "is", found.choosing),
            ("After each trial, the update", "is", found.learning),
        ):
            content = tuple((own.left, *own.lines) for own in equations)
            if content in self._printed and equations:
                blocks.append(paragraph(f"{opening} {ending} as for {self._printed[content]}."))
            elif equations:
                blocks += [paragraph(f"{opening} {ending}"), Display(equations)]
                self._printed[content] = f"the {learner_name(learner)} learner"
        new = [meaning for meaning in found.key if meaning not in self._explained]
        are_all_new = all(meaning in new for meaning in found.key if meaning.code)
        self._explained.update(new)
        sentences = [*_key(new, are_all_new), *_starts(found), *_on_states(found.states), _on_misses(model)]
        if text := [part for sentence in sentences if sentence for part in (" ", *sentence)][1:]:
            blocks.append(paragraph(*text))
        return blocks


def key_of(learner: Learner) -> Sequence[Meaning]:
    return equations_of(model_of(learner), learner).key if _can_be_printed(model_of(learner)) else ()


def _can_be_printed(model: Model) -> bool:
    return max(root.depth for root in model.roots) <= _DEEPEST


def blocks_of(learner: Learner, explained: Iterable[Meaning] = ()) -> list[Block]:
    """Of one learner by itself, on no particular log."""
    return run_on([paragraph(*INDICES), *Describer(explained).blocks(model_of(learner), learner)])


def equations_html(learner: Learner) -> str:
    return markup.document(blocks_of(learner))


def _key(meanings: Sequence[Meaning], has_all_parameters: bool) -> Iterable[Text]:
    def in_turn(entries: Sequence[Text]) -> list[Inline]:
        return listed(entries, "; ", "; and " if entries[2:] else ", and ")

    alike: dict[str, list[Text]] = {}
    for own in meanings:
        alike.setdefault(own.text, []).extend([[own.symbol]] * (not own.code))
    if others := [(*listed(own), f" {'are each' if own[1:] else 'is'} {text}") for text, own in alike.items() if own]:
        yield ("Here ", *in_turn(others), ".")
    if free := [
        (own.symbol, f", {own.text}" * bool(own.text), " (", Code(own.code), ")") for own in meanings if own.code
    ]:
        which = "free" if has_all_parameters else "new"
        yield (f"The {which} {'parameters are' if free[1:] else 'parameter is'} ", *in_turn(free), ".")


def _in_a_sentence(equation: Equation) -> Math:
    return row(
        equation.left, operator("="), Row(tuple(equation.lines)) if len(equation.lines) > 1 else equation.lines[0]
    )


def _starts(found: Equations) -> Iterable[Text]:
    if found.starting:
        yield ("At first, ", *listed([_in_a_sentence(own)] for own in found.starting), ".")


def _on_states(states: Sequence[tuple[Memory, Math]]) -> Iterable[Text]:
    def subject(wanted: Sequence[Math]) -> list[Inline]:
        return [*listed([symbol] for symbol in wanted), " is " if len(wanted) == 1 else " are "]

    for lasts, how in _LIFETIMES.items():
        if lasting := [symbol for state, symbol in states if state.lasts == lasts]:
            yield (*subject(lasting), f"{how}.")
    for keys in dict.fromkeys(tuple(state.keys) for state, _ in states if state.keys):
        keyed = [(state, symbol) for state, symbol in states if tuple(state.keys) == keys]
        apart = f"kept apart for each {' and '.join(keys)}, written "
        yield (*subject([symbol for _, symbol in keyed]), apart, ANY_KEY, ".")
        if any(state.next_elsewhere is not state.elsewhere for state, _ in keyed):
            yield ("An update that has ", ANY_KEY, " is for all but the trial’s own.")


def _on_misses(model: Model) -> Text:
    return [
        "The update follows a missed trial too, on which any term of the chosen option is 0."
    ] * model.learns_on_misses
