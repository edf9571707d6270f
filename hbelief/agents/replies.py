"""Reading a choice out of a reply. A doubtful reply is no choice: asking again is safer than guessing."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

_THOUGHTS = re.compile(r"<think>.*?(?:</think>|\Z)", re.DOTALL)
_DECORATION = re.compile(r"```\w*|[*_`\"“”()\[\]#]")
_LEAD_IN = (
    r"(?:(?:my |the )?(?:final )?(?:answer|choice|reply|a)(?: is:?|:) *)?"
    r"(?:i(?:['’]ll| will|['’]d| would)? (?:choose|pick|play|select|give|take|go with) )?"
)


def schema_for(options: Sequence[str]) -> dict[str, Any]:
    """A JSON schema that allows only the options, in the order in which the prompt lists them."""
    choice = {"type": "string", "enum": list(options)}
    return {"type": "object", "properties": {"choice": choice}, "required": ["choice"], "additionalProperties": False}


def choice_in(reply: str, options: Sequence[str], option_word: str) -> str | None:
    """The option that the reply's first or last sentence names, if it says nothing else and they agree."""
    reply = _THOUGHTS.sub("", reply).strip()
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        reply = str(json.loads(reply.removeprefix("```json").strip("`"))["choice"])
    sentences = [each.strip() for each in re.split(r"[.!\n]", _DECORATION.sub("", reply)) if each.strip()]
    pattern = rf"{_LEAD_IN}(?:{re.escape(option_word)} *)?'?([a-z])'?"
    named = [re.fullmatch(pattern, each, re.IGNORECASE) for each in sentences]
    letters = {each[1].upper() for each in named if each}
    if len(letters) == 1 and (named[0] or named[-1]) and letters <= set(options):
        return letters.pop()
    return None
