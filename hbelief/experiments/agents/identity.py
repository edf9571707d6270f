"""Whether an agent is the one that began a run, in a new process or after it has played in this one."""

import inspect
import sys
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from hashlib import file_digest, sha256
from pathlib import Path
from threading import RLock
from typing import Any

from hbelief._util.errors import in_prose
from hbelief._util.files import reading
from hbelief.experiments.agents.contract import Agent, Simulation, plain_arguments
from hbelief.experiments.agents.inventory import Inventory, Part
from hbelief.experiments.agents.local_agent import LocalAgent
from hbelief.experiments.agents.lookup import FileAgent, FunctionAgent
from hbelief.experiments.agents.simulated import LearnerAgent

_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_MODEL_FILES = (".safetensors", ".bin", ".json", ".model", ".txt", ".jinja")
_MOST_NAMED = 5


@dataclass(frozen=True)
class Identity:
    parts: Mapping[str, str]
    """Digests, by names that a message can use. Most built-in agents have none: their settings say it all."""
    sources: Mapping[str, str | None]
    """Digests of source text, by the settings that the first release's transcripts keep them in."""

    @property
    def record(self) -> dict[str, Any]:
        return {"python": _PYTHON, "parts": dict(self.parts)}

    def change_from(self, record: Mapping[str, Any]) -> str | None:
        earlier = record["parts"]
        changed = [name for name in self.parts if name in earlier and earlier[name] != self.parts[name]]
        # What an edit brings in or leaves out mostly follows from it.
        changed = changed or sorted(self.parts.keys() ^ earlier.keys())
        if not changed:
            return None
        if len(changed) > _MOST_NAMED:
            changed[_MOST_NAMED - 1 :] = [f"{len(changed) - _MOST_NAMED + 1:,} more parts"]
        change = f"it differs in {in_prose(changed)}"
        if record["python"] != _PYTHON:
            change += f". It ran on Python {record['python']}, and the same code looks different on Python {_PYTHON}"
        return change


@contextmanager
def identified(agent: Agent | Simulation) -> Iterator[Identity]:
    """The agent as it was before any run. What happens to it within this block is put down to playing."""
    outside = _outside(agent)
    before = _changes.undone(_parts_of(agent))
    try:
        yield Identity(before | outside, _sources(agent))
    finally:
        _changes.note(before, _parts_of(agent))


def _parts_of(agent: Agent | Simulation) -> dict[str, Part]:
    if isinstance(agent, FileAgent):
        return _parts_of(agent.agent)
    own = inner = agent.function if isinstance(agent, FunctionAgent) else agent
    while isinstance(inner, partial):
        inner = inner.func
    inventory = Inventory(home=(getattr(inner, "__module__", None) or "").partition(".")[0])
    if isinstance(agent, LearnerAgent):
        for parameter in agent.learner.parameters:
            inventory.add(f"the kind of parameter {parameter.name}", (parameter.support, parameter.per_outcome))
    if own is not agent or not type(agent).__module__.startswith("hbelief."):
        for name, value in plain_arguments(agent).items():
            inventory.add(f"the argument {name}", value, slot=name)
        inventory.add("the agent itself", own)
    return inventory.parts


def _outside(agent: Agent | Simulation) -> dict[str, str]:
    """The files that an agent is made from."""
    if isinstance(agent, FileAgent):
        return {"the agent's file": agent.source_digest} | _outside(agent.agent)
    digests = {}
    if isinstance(agent, LocalAgent) and Path(agent.model).is_dir():
        for path in sorted(path for path in Path(agent.model).iterdir() if path.suffix in _MODEL_FILES):
            with reading(path), path.open("rb") as file:
                digests[f"the model's {path.name}"] = file_digest(file, sha256).hexdigest()
    return digests


def _sources(agent: Agent | Simulation) -> dict[str, str | None]:
    if isinstance(agent, FileAgent):
        return _sources(agent.agent) | {"version of the agent's file": agent.source_digest}
    if isinstance(agent, FunctionAgent):
        with suppress(OSError, TypeError):
            return {"definition": sha256(inspect.getsource(agent.function).encode()).hexdigest()}
        return {"definition": None}
    return {}


type _Digests = tuple[str | None, str | None]
"""Of a part as a run left it, and before any run. None where there was no such part."""


@dataclass
class _Holder:
    """An object that playing has changed."""

    reference: Callable[[], object]
    slots: dict[str, tuple[_Digests, Mapping[str, _Digests]]] = field(default_factory=dict)
    """With each change go the parts that came or went in the same run and have no place to be found by."""


class _ChangesByPlaying:
    """Playing fills caches, counts calls and opens clients. The agent is still the same if only runs have done that.

    A change is remembered with the very object that holds it, so a new agent that merely starts where another ended
    is not mistaken for that one.
    """

    def __init__(self) -> None:
        self._holders: dict[int, _Holder] = {}
        self._lock = RLock()

    def undone(self, parts: Mapping[str, Part]) -> dict[str, str]:
        digests: dict[str, str | None] = {name: part.digest for name, part in parts.items()}
        with self._lock:
            self._forget_unused()
            for name, part in parts.items():
                for holder, slot in part.places:
                    known = self._holders.get(id(holder))
                    if known is None or slot not in known.slots:
                        continue
                    (left, original), others = known.slots[slot]
                    if left == part.digest:
                        digests[name] = original
                        digests |= {other: was for other, (now, was) in others.items() if digests.get(other) == now}
                        break
        return {name: digest for name, digest in digests.items() if digest is not None}

    def note(self, before: Mapping[str, str], after: Mapping[str, Part]) -> None:
        changed = {name: part for name, part in after.items() if part.digest != before.get(name)}
        others: dict[str, _Digests] = {name: (None, before[name]) for name in before.keys() - after.keys()}
        others |= {name: (part.digest, before.get(name)) for name, part in changed.items() if not part.places}
        with self._lock:
            self._forget_unused()
            for name, part in changed.items():
                for holder, slot in part.places:
                    known = self._holders.setdefault(id(holder), _Holder(_reference(holder)))
                    known.slots[slot] = (part.digest, before.get(name)), others

    def _forget_unused(self) -> None:
        """What is remembered must not keep a model in memory."""
        unused = _Holder(_reference([]))
        alone = sys.getrefcount(unused.reference())
        for key, known in list(self._holders.items()):
            weak = isinstance(known.reference, weakref.ref)
            if known.reference() is None if weak else sys.getrefcount(known.reference()) <= alone:
                del self._holders[key]


def _reference(holder: object) -> Callable[[], object]:
    try:
        return weakref.ref(holder)
    except TypeError:
        # Lists, dicts and closures' cells take no weak reference.
        return lambda: holder


_changes = _ChangesByPlaying()
