"""The standard columns, and what else labs call them."""

import re
from collections.abc import Set

REQUIRED = ("subject", "choice", "reward")
STANDARD = (
    "subject", "block", "context", "trial", "choice", "reward", "forced", "forgone", "offered", "scored", "regret"
)  # fmt: skip
LABELS = ("block", "context", "choice")
"""Their cells name things, whatever their case. Subjects are plain text."""
PER_OPTION = ("forgone_", "payoff_")
OF_LEARNERS = ("cue", "gain", "loss", "state2", "choice2", "left", "stimulus", "set_size", "pair")
STAKES = "stake_"
"""What some of the library's learners read."""
NUMBERED = "column"
"""A table with no header has `column1`, `column2` and so on."""

# hBayesDM's and HSSM's names, taken only where the standard name is absent.
ALIASES = {
    "subject": ("subjid", "participant_id", "subj_idx"),
    "choice": ("response",),
    "reward": ("outcome", "feedback"),
    "trial": ("trial_id",),
}
RIVALS = {
    "subject": r"subj|participant|ppt|subject_(id|nr)",
    "choice": r"chosen|actions?|arm|option",
    "reward": r"rewards|points|payout|gain",
    "trial": r"trials?_?(n|nr|no|num|number|idx)",
}
"""Names with as good a claim as those."""
# Names that are only ever suggested, never taken.
LIKELY = {
    "subject": r"(subj?|subject|participant|ppt|pp|run|worker|prolific|user|agent)s?_?(p?id|nr|no|num|number)?|[ps]?id",
    "choice": r".*(choice|chosen|action|resp|key|arm|selected).*|cho|deck",
    "reward": r".*(reward|outcome|points|feedback|win|payout|gain).*|rew|out|fb",
}
LOSS = r"(?!.*\.(c?resp|keys|rt|acc)$).*(loss|lost|penalt|punish).*"


def holds_outcomes(name: str) -> bool:
    """Whether learners see a standard column's numbers."""
    return name in ("reward", "forgone") or name.startswith("forgone_")


def holds_numbers(name: str) -> bool:
    return name in ("reward", "forgone", "regret", "forced", "scored") or name.startswith(PER_OPTION)


def is_likely(name: str, column: str) -> bool:
    """Whether a column is named as the subject, the choice or the reward might be."""
    return column == name or column in ALIASES[name] or bool(re.fullmatch(LIKELY[name], column))


def is_extra(name: str, known: Set[str]) -> bool:
    """Whether a column can only be there for filters."""
    return bool(name) and name not in known and not name.startswith(PER_OPTION)


BLOCK_IN_FILE = "block_in_file"
"""Added to a log whose blocks were saved in another order than their labels have, which sorting would lose."""
