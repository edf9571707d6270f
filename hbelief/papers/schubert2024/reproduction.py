"""`hbelief reproduce schubert2024`."""

import json
import os
from pathlib import Path
from typing import Literal, NamedTuple

import pandas as pd

from hbelief._util.errors import InputError
from hbelief._util.files import claimed, write_csv, write_json
from hbelief._util.progress import Progress
from hbelief._util.workers import Workers
from hbelief.papers.schubert2024 import appendix, llama, main_text, page
from hbelief.papers.schubert2024.archive import Archive, open_archive
from hbelief.papers.schubert2024.evidence import Dossier, audits_in, gather, with_posteriors
from hbelief.papers.schubert2024.experiments import read_experiments
from hbelief.papers.schubert2024.posteriors import fit_posteriors, jobs_for
from hbelief.results.records import Settings

FORMAT_VERSION = 1
RECORD = "reproduction.json"
FILES = [RECORD, "report.html", "claims.csv", "conventions.csv"]


class Reproduction(NamedTuple):
    headline: str
    claims: pd.DataFrame


def reproduce(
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
        method: "map" leaves out the posteriors, LOO and the search for rivals.
    """
    if method not in ("map", "both"):
        raise InputError(f"There is no method {method!r} here. Use 'map' or 'both'.")
    settings, cores, shown = Settings(method=method, seed=seed), Workers(count=workers), Progress(progress)
    archive = open_archive(data, download, shown)
    run = _Run(method, int(settings.seed), sorted(archive.claudes_logs))
    with claimed(out, FILES, overwrite or run.covers(Path(out) / RECORD)) as (record, report, claims, conventions):
        experiments = read_experiments(archive)
        dossier, pooled = gather(experiments, shown), llama.pooled_log(experiments)
        for note in (notes := notes_on(archive, dossier)):
            shown.say(f"Note: {note}")
        posteriors = {}
        if method == "both":
            jobs = jobs_for(experiments.values(), pooled)
            posteriors = fit_posteriors(jobs, Path(out) / "fits", seed, overwrite, cores, shown)
        with shown.bar("Writing the tables and the report"):
            dossier = with_posteriors(dossier, posteriors)
            regressions = llama.regressions(pooled, audits_in(dossier))
            sections = [*main_text.sections(dossier), *appendix.sections(dossier, regressions, posteriors)]
            # The record goes first, so that a stop between these leaves no file that it does not cover.
            write_json({"format_version": FORMAT_VERSION, **run._asdict()}, record)
            write_csv(table := page.claims_table(sections), claims)
            write_csv(page.conventions_table(dossier), conventions)
            page.write(report, sections, dossier, posteriors, notes, seed)
    return Reproduction(page.headline([claim for section in sections for claim in section.claims]), table)


class _Run(NamedTuple):
    method: str
    seed: int
    claudes_logs: list[str]

    def covers(self, record: Path) -> bool:
        """Whether this run gives all that the folder's last one did, so that nothing is lost by replacing it."""
        try:
            content = json.loads(record.read_bytes())
            version, earlier = content.pop("format_version"), _Run(**content)
            # MAP fits draw nothing at random, so any run covers those.
            sampled_alike = earlier.method == "map" or (earlier.method, earlier.seed) == (self.method, self.seed)
            return version == FORMAT_VERSION and sampled_alike and set(earlier.claudes_logs) <= set(self.claudes_logs)
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return False


def notes_on(archive: Archive, dossier: Dossier) -> list[str]:
    missing = [
        f"Claude’s log of the {task} task is missing, so only its published fits are shown. {why}"
        for task, why in archive.missing.items()
    ]
    return missing + [
        f"The log {name} does not give the authors’ published nll and bic. It may not be the one that they fitted, or "
        "we may be misreading it. Its figures are shown, but neither judged nor counted."
        for name, evidence in dossier.items()
        if evidence.unverified and evidence.experiment.published is not None
    ]
