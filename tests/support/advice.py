"""Following the reader's advice as a user would: by pasting it into the command."""

import re
import shlex

import numpy as np

import hbelief as hb

_WORD = r"""(?:'[^']*'(?:"'"'[^']*')*|"[^"]*"|[^\s'"]+?(?=[.,]?(?:\s|$)))"""
_OPTION = rf"--(?:(?:column|where|options) {_WORD}|(?:no-outcome|real-outcome|missed)={_WORD}|blocks-reset)"


def options_in(message):
    """Each run of options that a message offers."""
    return re.findall(rf"{_OPTION}(?: {_OPTION})*", " ".join(message.split()))


def _keywords(options):
    keywords, words = {"columns": {}, "real_outcome": []}, iter(shlex.split(options))
    for word in words:
        if word == "--column":
            keywords["columns"].update([next(words).split("=", 1)])
        elif word == "--blocks-reset":
            keywords["blocks_reset"] = True
        elif word == "--options":
            keywords["options"] = int(next(words))
        else:
            keywords["real_outcome"].append(word.removeprefix("--real-outcome="))
    return keywords


def _counts(summary):
    return re.findall(
        r"^(?:Subjects|Trials|Choices|Missed|Forced|Without|Forgone|Options|Blocks|Outcomes)  *\w.*", summary, re.M
    )


class Checker:
    def __init__(self, command):
        self.command = command

    def offers(self, arguments):
        """The answers that a stop offers."""
        code, out, error = self.command(f"check {arguments}")
        assert code == 2, out
        return options_in(error.partition("\n\n")[0])

    def read(self, arguments):
        """The log as `check --out` writes it, having seen that it reads back alike with the options that it names."""
        code, out, error = self.command(f"check {arguments} --out clean.csv --overwrite")
        assert code == 0, error
        needed = "".join(re.findall(r"It still needs (.*) when read", out))
        code, again, error = self.command(f"check clean.csv {needed}")
        assert code == 0, error
        assert _counts(again) == _counts(out) != []
        return hb.read_log("clean.csv", **_keywords(needed))

    def suggested(self, arguments):
        """The arguments of the command that a stop suggests."""
        code, out, error = self.command(f"check {arguments}")
        assert code == 2 and "this reads the log" in error, out + error
        return error.rpartition("hbelief check ")[2].strip()

    def following(self, arguments, answer=0):
        return self.read(f"{arguments} {self.offers(arguments)[answer]}")


def saved(frame, name="log.csv", **options):
    frame.to_csv(name, index=False, **options)
    return name


def assert_same_trials(log, expected, **options):
    """Missed trials aside, which teach nothing."""
    ours, theirs = log.lanes, hb.read_log(expected, **options).lanes
    assert np.array_equal(ours.trial_lane[ours.played], theirs.trial_lane[theirs.played])
    for name in ("chosen", "offered", "shown", "outcome", "scored"):
        np.testing.assert_allclose(getattr(ours, name)[ours.played], getattr(theirs, name)[theirs.played], atol=1e-12)
