"""Opening a result folder, with no refitting and none of the learners' code."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from hbelief._util.errors import InputError
from hbelief.inference.map.fit import MapFit
from hbelief.results.result import Result
from hbelief.results.store.layout import Fit, Layout
from hbelief.results.store.manifest import Manifest

type ResultLike = Result | str | os.PathLike[str]


def as_result(given: ResultLike) -> Result:
    return given if isinstance(given, Result) else load(given)


def load(folder: str | os.PathLike[str]) -> Result:
    """Open a saved result, with no refitting and none of the learners' code.

    Parameters
    ----------
    folder : path
        One that `fit` or `Result.save` wrote. A run that was cut short opens with the learners that it finished.

    Returns
    -------
    Result
        As it was when it was saved.

    Examples
    --------
    >>> result = hb.load("hbelief-demo")
    >>> result.verdict.answer
    'asymmetry'
    """
    root = Path(folder)
    layout = Layout(root)
    if not layout.manifest.is_file():
        raise InputError(f"{root} is not a folder of results: it has no manifest.json. `hbelief fit` makes one.")
    manifest = Manifest.read(layout.manifest)
    unfinished = list(
        dict.fromkeys(name for name, method in manifest.planned if (name, method) not in manifest.finished)
    )
    learners = [learner for learner in manifest.learners if learner.name not in unfinished]
    cut_short = f"The run was cut short before it finished {', '.join(unfinished)}. The same command completes it."
    if not learners:
        raise InputError(f"{root} has nothing to show yet. {cut_short}")
    log, settings = manifest.log_of(layout.read_log()), manifest.settings
    design = settings.design_of(log, saved=True)
    fits: dict[str, dict[str, Any]] = {"map": {}, "posterior": {}}
    for learner in learners:
        for method in settings.methods:
            fits[method][learner.name] = _relabelled(layout.read_fit(learner.name, method), design.relabelled)
    return Result(
        log=log,
        design=design,
        settings=settings,
        learners=learners,
        map_fits=fits["map"],
        posterior_fits=fits["posterior"],
        fit_notes=[*manifest.notes, *([cut_short] if unfinished else [])],
        created=manifest.created,
        packages=manifest.packages,
        behaviour={name: layout.read_behaviour(name) for name in manifest.behaviour},
        replay_hash=manifest.replay_hash,
        search=layout.read_search(len(log.subjects)) if manifest.searched else None,
    )


def _relabelled(fit: Fit, labels: Mapping[str, str]) -> Fit:
    """hbelief 0.1 saved the names of effects without their brackets."""
    if not labels:
        return fit

    def renamed(quantities: pd.Series | xr.DataArray) -> list[str]:
        names = quantities.to_numpy().tolist()
        for bare, label in labels.items():
            names = [name.replace(bare, label) for name in names]
        return names

    if isinstance(fit, MapFit):
        if len(fit.effects):
            fit.effects["quantity"] = renamed(fit.effects["quantity"])
        return fit
    for group in fit.tree.children.values():
        if "quantity" in group.coords:
            group.dataset = group.to_dataset().assign_coords(quantity=renamed(group.to_dataset()["quantity"]))
    return fit
