"""Opening a result folder, with no refitting and none of the learners' code."""

from pathlib import Path
from typing import Any

from hbelief._util.errors import InputError
from hbelief.inference.formulas.building import design_of
from hbelief.results.analysis import Analysis
from hbelief.results.store.layout import Layout
from hbelief.results.store.manifest import Manifest


def read_folder[T: Analysis](root: Path, kind: type[T]) -> T:
    """A run that was cut short opens with the learners that it finished."""
    layout = Layout(root)
    if not layout.manifest.is_file():
        raise InputError(f"{root} is not a folder of results: it has no manifest.json. `hbelief fit` makes one.")
    manifest = Manifest.read(layout.manifest)
    unfinished = list(
        dict.fromkeys(name for name, method in manifest.planned if (name, method) not in manifest.finished)
    )
    learners = [each for each in manifest.learners if each.name not in unfinished]
    cut_short = f"The run was cut short before it finished {', '.join(unfinished)}. The same command completes it."
    if not learners:
        raise InputError(f"{root} has nothing to show yet. {cut_short}")
    fits: dict[str, dict[str, Any]] = {"map": {}, "posterior": {}}
    for learner in learners:
        for method in manifest.settings.methods:
            fits[method][learner.name] = layout.read_fit(learner.name, method)
    log, settings = manifest.log_of(layout.read_log()), manifest.settings
    return kind(
        log=log,
        design=design_of(log, settings.formulas, settings.share_predictors, settings.correlated, saved=True),
        settings=settings,
        learners=learners,
        map_fits=fits["map"],
        posterior_fits=fits["posterior"],
        fit_notes=[*manifest.notes, *([cut_short] if unfinished else [])],
        created=manifest.created,
        packages=manifest.packages,
        behaviour={name: layout.read_behaviour(name) for name in manifest.behaviour},
        replay_hash=manifest.replay_hash,
    )
