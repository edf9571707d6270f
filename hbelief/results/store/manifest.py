"""`manifest.json`: what a result folder holds and how it was made."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from hbelief._util.files import write_json
from hbelief.inference.posterior import Sampling
from hbelief.inference.priors import priors_for
from hbelief.learners.contrast import Contrast
from hbelief.logs.log import ChoiceLog, Reading, assemble
from hbelief.logs.scale import Scale
from hbelief.results.records import LearnerRecord, Settings
from hbelief.results.store.resuming import read_manifest

if TYPE_CHECKING:
    from hbelief.results.result import Result

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Manifest:
    created: str
    packages: Mapping[str, str]
    settings: Settings
    log_hash: str
    design_hash: str
    reading: Reading
    scale: Scale | None
    """Format 1 has none."""
    learners: Sequence[LearnerRecord]
    notes: Sequence[str]
    replay_hash: str = ""
    finished: Sequence[tuple[str, str]] = ()
    """The (learner, method) fits that are wholly on disk."""
    behaviour: Sequence[str] = ()
    """The tables about behaviour that are on disk for these fits."""
    searched: bool = False

    @classmethod
    def of(cls, result: Result) -> Self:
        log = result.log
        return cls(
            result.created, result.packages, result.settings, log.fingerprint, result.design.fingerprint,
            log.reading, log.scale, result.learners, result.fit_notes, result.replay_hash, searched=bool(result.search),
        )  # fmt: skip

    def log_of(self, table: pd.DataFrame) -> ChoiceLog:
        """The folder's log, on the scale that its fits were made on."""
        if self.scale:
            return assemble(table, self.reading, scale=self.scale)
        # Format 1 went from the worst outcome to the best, and by default started midway.
        low, high = assemble(table, self.reading).extremes
        start = (low + high) / 2 if self.reading.initial_value is None else self.reading.initial_value
        return assemble(table, self.reading, scale=Scale(low, high, start))

    @property
    def code(self) -> dict[str, str]:
        """The versions that numbers depend on."""
        return {name: version for name, version in self.packages.items() if name != "python"}

    @property
    def planned(self) -> list[tuple[str, str]]:
        return [(learner.name, method) for learner in self.learners for method in self.settings.methods]

    def inputs_of(self, name: str, method: str) -> dict[str, object]:
        """All that one fit depends on besides the log and the code, under the names by which a message calls it."""
        learner = next(record for record in self.learners if record.name == name)
        pairs = [(pair.name, pair.first, pair.second) for pair in learner.contrasts]
        inputs: dict[str, object] = {
            f"definition of {name}": sha256(repr((learner.fingerprint, learner.parameters, pairs)).encode()).digest(),
            "extension in PyMC": list(learner.extension),
            f"content of the columns that {name} reads": learner.columns_hash,
            "formula or predictor": self.design_hash,
            "set of priors": learner.priors_for(method),
            "engine": learner.engine,
        }
        if method == "posterior":
            inputs |= {"seed": self.settings.seed, "sampler setting": self.settings.sampling}
        return inputs

    @property
    def inputs_of_search(self) -> dict[str, object]:
        return {"set of priors": priors_for("posterior", self.settings.priors), "set of add-ons": self.settings.add_ons}

    @property
    def inputs_of_behaviour(self) -> tuple[object, ...]:
        """All that the tables about behaviour depend on, besides the fits."""
        return self.log_hash, self.design_hash, self.replay_hash, self.settings.seed

    def write(self, path: Path) -> None:
        write_json({"format_version": FORMAT_VERSION, **asdict(self)}, path)

    @classmethod
    def read(cls, path: Path) -> Self:
        return read_manifest(path, FORMAT_VERSION, cls._from_json)

    @classmethod
    def _from_json(cls, content: dict[str, Any]) -> Self:
        learners = [
            LearnerRecord(**record | {"contrasts": [Contrast(**contrast) for contrast in record["contrasts"]]})
            for record in content["learners"]
        ]
        settings = content["settings"] | {"sampling": Sampling(**content["settings"]["sampling"])}
        parsed: dict[str, Any] = {
            "settings": Settings(**settings),
            "reading": Reading(**content["reading"]),
            "scale": content.get("scale") and Scale(**content["scale"]),
            "learners": learners,
            "finished": [tuple(fit) for fit in content["finished"]],
        }
        return cls(**content | parsed)
