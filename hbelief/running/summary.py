"""What a run came to, or would cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from hbelief.agents.contract import Answer
from hbelief.agents.language import LanguageAgent
from hbelief.running.player import Player

# Digits and punctuation make these prompts denser than prose, which has about four.
_CHARACTERS_PER_TOKEN = 2.8


@dataclass(frozen=True, eq=False)
class Played:
    table: pd.DataFrame
    """The log so far, which `fit` takes as it is."""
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
        first, chance = (
            (made["choice"] == made["listed_first"]).mean(),
            (1 / (made["offered"].str.count(r"\|") + 1)).mean(),
        )
        lines["Mean reward"] = f"{made['reward'].mean():.3g}"
        lines["Mean regret"] = f"{made['regret'].mean():.3g}"
        lines["Position bias"] = f"chose the first-listed option on {first:.1%} of trials (chance: {chance:.1%})"
    if answers:
        invalid = sum(each["choice"] is None for each in answers)
        lines["Invalid answers"] = f"{invalid:,} of {len(answers):,} ({invalid / len(answers):.1%})"
    if any(each.get("input_tokens") for each in answers):
        read, written = (sum(each.get(name) or 0 for each in answers) for name in ("input_tokens", "output_tokens"))
        lines["Tokens"] = f"{read:,} in, {written:,} out"
        lines["Model"] = ", ".join(dict.fromkeys(str(each.get("model")) for each in answers))
    return lines


def rehearse(agent: LanguageAgent, player: Player, n_subjects: int) -> str:
    """Play one subject by chance, to show a prompt and count the text. Nothing is called or loaded."""
    example, n_calls, n_characters, longest = "", 0, 0, 0
    while not player.finished:
        situation = player.situation
        text = agent.template.render(situation).text
        example = text if n_calls <= 4 else example
        n_calls, n_characters, longest = n_calls + 1, n_characters + len(text), max(longest, len(text))
        player.take(Answer(str(situation.rng.choice(situation.options))))
    calls, tokens = n_calls * n_subjects, n_characters * n_subjects / _CHARACTERS_PER_TOKEN
    return (
        f"A prompt, after some made-up choices:\n\n{example}\n\n"
        f"Calls: {calls:,} for the whole run, and up to {calls * agent.attempts:,} if no answer is valid.\n"
        f"Input tokens: roughly {float(f'{tokens:.2g}'):,.0f}, with up to {longest / _CHARACTERS_PER_TOKEN:,.0f} in "
        "one prompt. Output: about 10 a call, plus any thinking."
    )
