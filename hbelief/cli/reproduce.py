"""`hbelief reproduce`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option, Typer

import hbelief as hb
from hbelief.cli import options as shared
from hbelief.cli import printing

papers = Typer(no_args_is_help=True, help="Repeat a paper's analyses, claim by claim.")


@papers.command()
def lefebvre2022(
    out: shared.Out,
    data: Annotated[
        Path | None, Option(metavar="DIR", help="A folder with Palminteri's P2017b.mat. Default: download it.")
    ] = None,
    download: Annotated[bool, Option(help="Without it or --data, that one section is left out.")] = True,
    full: Annotated[bool, Option("--full", help="Use the paper's numbers of runs.")] = False,
    seed: shared.Seed = 0,
    workers: shared.WorkerCount = None,
    scheduler: shared.Scheduler = None,
    overwrite: shared.Overwrite = False,
    quiet: shared.Quiet = False,
) -> None:
    """Lefebvre, Summerfield and Bogacz (2022): when a confirmation bias earns more."""
    claims = hb.reproduce(
        "lefebvre2022", out, data=data, download=download, full=full, seed=seed, workers=workers,
        scheduler=scheduler, overwrite=overwrite, progress=not quiet,
    )  # fmt: skip
    print()
    for claim in claims.itertuples():
        print(f"{claim.reproduced:<8}{claim.claim}")
    printing.report(out / "report.html")


@papers.command()
def schubert2024(
    out: shared.Out,
    data: Annotated[
        Path | None,
        Option(metavar="DIR", help="A folder with the authors' repository and Chambon's. Default: download them."),
    ] = None,
    download: Annotated[bool, Option(help="Without it or --data, only files fetched earlier are used.")] = True,
    method: Annotated[
        Literal["map", "both"], Option(help="map is the quick version, with no posterior, LOO or search for rivals.")
    ] = "both",
    seed: shared.Seed = 0,
    workers: shared.WorkerCount = None,
    overwrite: shared.Overwrite = False,
    quiet: shared.Quiet = False,
) -> None:
    """Schubert, Jagadish, Binz and Schulz (2024): asymmetric learning in LLMs, people and meta-RL."""
    found = hb.reproduce(
        "schubert2024", out, data=data, download=download, method=method, seed=seed, workers=workers,
        overwrite=overwrite, progress=not quiet,
    )  # fmt: skip
    printing.headline(f"{found.headline}.")
    printing.report(out / "report.html")
