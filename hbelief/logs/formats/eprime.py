"""E-Prime's text log: a header, then frames of `Name: value` lines. A frame comes after those that it contains."""

import re
from collections import Counter
from collections.abc import Iterator, Set
from dataclasses import dataclass, field

import pandas as pd

from hbelief._util.errors import InputError, listing
from hbelief.logs.cells import header_key
from hbelief.logs.formats.request import Request
from hbelief.logs.formats.tables import Table
from hbelief.logs.refusal import Refusal, by_rules, column_option
from hbelief.logs.rules.columns import ColumnMap
from hbelief.logs.rules.expressions import in_expression
from hbelief.logs.rules.rule import Rule

_MARK = re.compile(r"\*\*\* (?:Header|LogFrame) (Start|End) \*\*\*", re.IGNORECASE)


@dataclass
class _Frame:
    level: int
    line: int
    values: dict[str, str] = field(default_factory=dict)
    inner: list["_Frame"] = field(default_factory=list)

    @property
    def kind(self) -> tuple[int, str]:
        return self.level, self.values.get("procedure", "").lower()

    def with_all_inner(self) -> Iterator["_Frame"]:
        yield self
        for frame in self.inner:
            yield from frame.with_all_inner()


def is_eprime(text: str) -> bool:
    return bool(re.search(r"(?im)^\W*\*\*\* Header Start \*\*\*", text[:1000]))


def read_eprime(text: str, name: str, request: Request) -> Table:
    """A row for each frame of a procedure that logs the response, with what the frames round it and in it log."""
    sessions, cut_short = _sessions(text, name)
    frames = [frame for session in sessions for frame in session.with_all_inner() if frame.level > 1]
    responses = request.mapping.read_by("choice")
    kinds = {frame.kind for frame in frames if not responses.isdisjoint(frame.values)}
    # A block may log a key press under the same name as its trials do.
    kinds -= {frame.kind for frame in frames if sum(inner.kind in kinds for inner in frame.with_all_inner()) > 2}
    rows = [row for session in sessions for row in _rows(session, {}, kinds, request.every_event)]
    if not rows:
        raise InputError(f"{name} is E-Prime's log of a session that ended before its first trial.")
    lines, values = zip(*rows, strict=True)
    remark = f"{name} ends in the middle of a frame, which was left out." * cut_short
    if not request.every_event:
        remark = f"{remark} {_passed_over(sessions, kinds, name, request.mapping)}".strip()
    return Table(pd.DataFrame(list(values), index=list(lines), dtype=object), remark=remark)


def _passed_over(sessions: list[_Frame], kinds: Set[tuple[int, str]], name: str, mapping: ColumnMap) -> str:
    """Each of a task's procedures may log the response under a name of its own. Stop if they lie among the trials."""
    others: dict[str, str] = {}
    outcomes, responses = mapping.read_by("reward"), mapping.read_by("choice")
    for outer in (frame for session in sessions for frame in session.with_all_inner() if frame.kind not in kinds):
        paid = [frame for frame in outer.inner if frame.kind in kinds and not outcomes.isdisjoint(frame.values)]
        for frame in (frame for frame in outer.inner if kinds and frame.kind not in kinds and not frame.inner):
            if frame.level < 2 or not (key := next((key for key in frame.values if key.endswith(".resp")), None)):
                continue
            others[key] = frame.values.get("procedure", "")
            if paid and paid[0].line < frame.line < paid[-1].line and not outcomes.isdisjoint(frame.values):
                taken = sorted({own for trial in paid for own in responses & trial.values.keys()})
                rule = in_expression(key) + "".join(f".fillna({in_expression(own)})" for own in taken)
                raise Refusal(
                    f"{name}, line {frame.line}: {others[key]!r} comes among the trials and has outcomes, but logs its "
                    f"response as {key!r}. Join the responses, as in {column_option('choice', rule)}. If they are no "
                    "trials, then leave them out with --where.",
                    None if mapping.rules.get("choice", Rule()).picks else by_rules(choice=rule),
                )
    return (
        f"Passed over the frames of {listing(dict.fromkeys(others.values()))}, which log {listing(others)} instead."
        * bool(others)
    )


def _sessions(text: str, name: str) -> tuple[list[_Frame], bool]:
    """Each header with the frames in it, and whether the last frame was left open."""
    sessions: list[_Frame] = []
    frame, level = None, 0
    for number, line in enumerate(re.split(r"\r*\n|\r", text), 1):
        key, colon, value = line.strip().partition(":")
        if mark := _MARK.search(key):
            if (mark[1].lower() == "start") == bool(frame) or not (frame or level or "header" in key.lower()):
                raise InputError(f"{name}, line {number}: E-Prime's frames are out of step here. Lines have been lost.")
            if frame:
                _close(frame, sessions)
            frame, level = None if frame else _Frame(0 if "header" in key.lower() else level, number), 0
        elif frame and colon and key != "LevelName":
            frame.values[header_key(key)] = value.strip()
        elif not frame and key.lower() == "level" and re.fullmatch(r"1?[0-9]", value.strip()):
            level = int(value)
    for session in sessions:
        # A session that crashed never logged its outer frames.
        for outer in range(max((inner.level for inner in session.inner), default=0) - 1, 0, -1):
            if session.inner[-1].level > outer:
                _close(_Frame(outer, session.inner[-1].line), [session])
    return sessions, bool(frame)


def _close(frame: _Frame, sessions: list[_Frame]) -> None:
    if not frame.level:
        sessions.append(frame)
    elif sessions:
        waiting = sessions[-1].inner
        while waiting and waiting[-1].level > frame.level:
            frame.inner.append(waiting.pop())
        frame.inner.reverse()
        waiting.append(frame)


def _rows(
    outer: _Frame, inherited: dict[str, tuple[int, str]], kinds: Set[tuple[int, str]], every_event: bool
) -> Iterator[tuple[int, dict[str, str]]]:
    """`inherited` has each value with its level. One that an inner frame logs again stays, as `procedure_level2`."""
    own = dict(inherited)
    for key, value in outer.values.items():
        if key in own and own[key][0] > 1:
            own[f"{key}_level{own[key][0]}"] = own[key]
        own[key] = outer.level, value
    is_trial = outer.kind in kinds
    if outer.level > 1 and ((not outer.inner and (every_event or not kinds)) or (is_trial and not every_event)):
        row = {key: value for key, (_, value) in own.items()}
        within: dict[str, list[str]] = {}
        for frame in list(outer.with_all_inner())[1:]:
            for key, value in frame.values.items():
                within.setdefault(key, []).extend([value] * bool(value))
        inner = {key: "|".join(dict.fromkeys(values)) for key, values in within.items() if key not in outer.values}
        displaced = {f"{key}_level{own[key][0]}": row[key] for key in inner if key in own and own[key][0] > 1}
        yield outer.line, row | displaced | inner
        return
    counts: Counter[int] = Counter()
    for frame in outer.inner:
        counts[frame.level] += 1
        place = {f"level{frame.level}": (0, str(counts[frame.level]))} if frame.level > 1 else {}
        yield from _rows(frame, own | place, kinds, every_event)
