"""`hbelief reproduce schubert2024`."""

import json
import os
from pathlib import Path
from typing import Literal, NamedTuple

import pandas as pd

from hbelief.errors import InputError
from hbelief.files import atomically, claimed, write_csv
from hbelief.inference.records import Settings
from hbelief.progress import Progress
from hbelief.report.drawing import house_style
from hbelief.studies.schubert2024 import llama, page
from hbelief.studies.schubert2024.archive import CLAUDES_LOGS, Archive, open_archive
from hbelief.studies.schubert2024.evidence import Dossier, gather, with_posteriors
from hbelief.studies.schubert2024.experiments import read_experiments
from hbelief.studies.schubert2024.posteriors import fit_posteriors, jobs_for
from hbelief.studies.schubert2024.sections import sections
from hbelief.workers import Workers

FORMAT_VERSION = 1
RECORD = "reproduction.json"
FILES = [RECORD, "report.html", "claims.csv", "conventions.csv"]


class Reproduction(NamedTuple):
    headline: str
    claims: pd.DataFrame


def reproduce_schubert2024(
    out: str | os.PathLike[str],
    *,
    data: str | os.PathLike[str] | None = None,
    download: bool = True,
    method: Literal["map", "both"] = "both",
    seed: int = 0,
    workers: int | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Reproduction:
    """Write report.html, claims.csv and conventions.csv to `out`, and a result folder for each log to `out/fits`.

    Args:
        data: A folder with the authors' repository and Chambon's. Without it, they are downloaded if `download` allows.
        method: "map" leaves out the posteriors, LOO and the controls.
    """
    if method not in ("map", "both"):
        raise InputError(f"There is no method {method!r} here. Use 'map' or 'both'.")
    settings, cores, shown = Settings(method, seed), Workers(count=workers), Progress(progress)
    ours = overwrite or _continues(Path(out) / RECORD, settings)
    with claimed(out, FILES, ours) as (record, report, claims, conventions):
        archive = open_archive(data, download, shown)
        experiments = read_experiments(archive)
        dossier, pooled = gather(experiments, shown), llama.pooled_log(experiments)
        for note in (notes := notes_on(archive, dossier)):
            shown.say(f"Note: {note}")
        with atomically(record) as temporary:
            temporary.write_text(json.dumps(_record(settings), indent=2) + "\n", encoding="utf-8")
        posteriors = {}
        if method == "both":
            jobs = jobs_for(experiments.values(), pooled)
            posteriors = fit_posteriors(jobs, Path(out) / "fits", seed, overwrite, cores, shown)
        with shown.bar("Writing the tables and the report"), house_style():
            dossier = with_posteriors(dossier, posteriors)
            audits = {name: each.audit for name, each in dossier.items() if each.audit}
            parts = sections(dossier, llama.regressions(pooled, audits), posteriors)
            write_csv(table := page.claims_table(parts), claims)
            write_csv(page.conventions_table(dossier), conventions)
            page.write(report, parts, dossier, posteriors, notes, seed)
    return Reproduction(page.headline([claim for part in parts for claim in part.claims]), table)


def _record(settings: Settings) -> dict[str, object]:
    # MAP fits draw nothing at random, so any full run may follow a quick one.
    sampled = {"seed": int(settings.seed)} if settings.method == "both" else {}
    return {"format_version": FORMAT_VERSION, "paper": "schubert2024", "method": settings.method} | sampled


def _continues(record: Path, settings: Settings) -> bool:
    """Whether the folder holds this very run, or the quick version, so that nothing is lost by going on."""
    try:
        return json.loads(record.read_bytes()) in (_record(settings), _record(Settings("map")))
    except (OSError, ValueError):
        return False


def notes_on(archive: Archive, dossier: Dossier) -> list[str]:
    notes = [
        f"Claude’s log of the {task} task is missing, so only its published fits are shown. {archive.missing[path]}"
        for task, path in CLAUDES_LOGS.items()
        if path in archive.missing
    ]
    return notes + [
        f"The log {name} does not give the authors’ published nll and bic, so it may not be the one that they fitted."
        for name, each in dossier.items()
        if each.audit and not each.audit.matches
    ]
