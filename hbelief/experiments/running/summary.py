"""What a run came to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

import pandas as pd


@dataclass(frozen=True, eq=False)
class Played:
    """What `run` returns. Printing it gives the summary.

    Attributes
    ----------
    table : pandas.DataFrame
        The log so far, which `fit` takes as it is.
    finished : bool
        Whether every trial was played.
    summary : dict of str
        The trials, misses, mean reward and regret, position bias and any tokens, in words.

    Examples
    --------
    >>> played = hb.run("partial", "random", subjects=5)
    >>> played.finished, played.summary["Trials"]
    (True, '480 of 480')
    """

    table: pd.DataFrame
    finished: bool
    summary: Mapping[str, str]

    def __repr__(self) -> str:
        return "\n".join(f"{name:<25}{line}" for name, line in self.summary.items())


def summarise_run(table: pd.DataFrame, planned_trials: int, answers: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    free = table[table["forced"] == 0]
    made = free[free["choice"].notna()]
    lines = {
        "Trials": f"{len(table):,} of {planned_trials:,}",
        "Missed": f"{len(free) - len(made):,} of {len(free):,} free trials",
    }
    if len(made):
        first = (made["choice"] == made["listed_first"]).mean()
        chance = (1 / (made["offered"].str.count(r"\|") + 1)).mean()
        lines["Mean reward"] = f"{made['reward'].mean():.3g}"
        if made["regret"].notna().any():
            lines["Mean regret"] = f"{made['regret'].mean():.3g}"
        lines["Position bias"] = f"chose the first-listed option on {first:.1%} of trials (chance: {chance:.1%})"
    return lines | summarise_answers(answers)


def summarise_answers(answers: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    lines = {}
    if answers:
        invalid = sum(answer["choice"] is None for answer in answers)
        lines["Invalid answers"] = f"{invalid:,} of {len(answers):,} ({invalid / len(answers):.1%})"
    if any(answer.get("input_tokens") for answer in answers):
        read, written = (sum(answer.get(name) or 0 for answer in answers) for name in ("input_tokens", "output_tokens"))
        lines["Tokens"] = f"{read:,} in, {written:,} out"
        lines["Model"] = ", ".join(dict.fromkeys(str(answer.get("model")) for answer in answers))
        requests = [answer.get("request") or {} for answer in answers]
        lines["Temperature"] = _used("temperature", requests)
        if any("reasoning_effort" in request for request in requests):
            lines["Reasoning effort"] = _used("reasoning_effort", requests)
    if shares := [answer["share_of_options"] for answer in answers if "share_of_options" in answer]:
        lines["Share of the options"] = (
            f"{median(shares):.1%} of all probability at the median, {min(shares):.1%} at least"
        )
    return lines


def _used(setting: str, requests: Sequence[Mapping[str, Any]]) -> str:
    return ", ".join(dict.fromkeys(str(request.get(setting, "the service's own")) for request in requests))
