"""Holding a public name's docstring to its signature, and running its example as a reader would."""

import doctest
import inspect
import re
import warnings

import pytest
from numpydoc.docscrape import NumpyDocString

import hbelief as hb
from hbelief.learners.step import step_of
from website import public

DECIMAL = r"-?\d+\.\d+"
# Another processor takes other draws, which moves a posterior's summaries by about this much.
TOLERANCE = {"abs": 0.03, "rel": 0.02}


def arguments_of(thing):
    """What a caller passes or, for a class with no `__init__` of ours, its fields."""
    function = public.function_behind(thing)
    if inspect.isclass(thing):
        function = thing.__init__
        if not getattr(function, "__module__", "").startswith("hbelief."):
            return public.fields_of(thing)
    names = [name for name in inspect.signature(function).parameters if name not in ("self", "cls")]
    return [name for name in names if name not in public.internal_in(thing)] if inspect.isclass(thing) else names


def names_in(entries):
    return [name.strip(" *") for entry in entries for name in entry.name.split(",")]


def faults_in(text, thing):
    with warnings.catch_warnings(action="error"):
        found = NumpyDocString(text)
    faults = [] if len(found["Summary"]) == 1 and found["Summary"][0] else ["It needs a summary of one line."]
    if ">>>" not in "".join(found["Examples"]) or "doctest:" in text:
        faults.append("It needs Examples that run, with no directive.")
    entries = [*found["Parameters"], *found["Attributes"], *found["Returns"]]
    faults += [f"{own.name or own.type} needs a type and a text." for own in entries if not (own.type and own.desc)]
    if public.is_constant(thing):
        return faults
    wanted, given, attributes = arguments_of(thing), names_in(found["Parameters"]), names_in(found["Attributes"])
    if inspect.isclass(thing) and not given:
        # Users receive such a class, so the order of its fields is of no concern to them.
        given, wanted = sorted(name for name in attributes if name in wanted), sorted(wanted)
    if given != wanted:
        faults.append(f"It describes {given}, but there are {wanted}.")
    faults += [f"There is no attribute {name}." for name in attributes if not (name in wanted or hasattr(thing, name))]
    if function := public.function_behind(thing):
        returns = function.__annotations__["return"] not in (None, "None")
        if returns != bool(found["Returns"]):
            faults.append("It needs Returns." if returns else "It returns nothing.")
    return faults


class NearlyEqual(doctest.OutputChecker):
    """Words match exactly and decimals nearly. Spaces are free, and three dots stand for what was left out."""

    def check_output(self, want, got, optionflags):
        want, got = (" ".join(text.replace("<BLANKLINE>", "").split()) for text in (want, got))
        parts = (f"({DECIMAL})".join(map(re.escape, re.split(DECIMAL, part.strip()))) for part in want.split("..."))
        found = re.fullmatch(".*?".join(parts), got)
        expected = pytest.approx(list(map(float, re.findall(DECIMAL, want))), **TOLERANCE)
        return bool(found) and list(map(float, found.groups())) == expected


def run_examples(text, name):
    """In the working folder. Gives doctest's account of those that failed."""
    test, account = doctest.DocTestParser().get_doctest(text, {"hb": hb}, name, None, 0), []
    doctest.DocTestRunner(NearlyEqual(), verbose=False).run(test, out=account.append, clear_globs=False)
    # A learner's functions run only when it is traced, which an example that merely defines one never does.
    for made in test.globs.values():
        if isinstance(made, hb.Learner | hb.AddOn):
            step_of(made if isinstance(made, hb.Learner) else hb.get_learner("rw", made))
    return "".join(account)
