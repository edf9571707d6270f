"""Whether an export compiles with LaTeX and opens in LibreOffice, with users' text unchanged. It leaves the PDFs.

On Debian it needs texlive-latex-recommended, texlive-luatex, lmodern, fonts-dejavu-core, poppler-utils,
libreoffice-writer-nogui and libreoffice-math-nogui.

    python -m benchmarks.manuscript --out FOLDER [FITS...]
"""

import re
import subprocess
import unicodedata
from argparse import ArgumentParser
from collections.abc import Iterable
from pathlib import Path

import hbelief as hb
from hbelief.learners.add_ons import ADD_ONS
from hbelief.learners.lookup import LIBRARY
from hbelief.report import references
from hbelief.report.equations.describing import blocks_of
from hbelief.report.export.article import article
from hbelief.report.writing import latex, word
from hbelief.report.writing.document import Block, Heading, paragraph
from tests.support.awkward_text import DESCRIPTION, GROUPS, PHASES, awkward_fit

_FAULTS = re.compile(r"^(?:!.*|Overfull \\hbox \(\d\d.*|.*undefined.*|Missing character.*|.*Float too large.*)", re.M)


def run(folder: Path, *command: str) -> str:
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False).stdout


def lacking(pdf: Path, wanted: Iterable[str]) -> list[str]:
    def bare(text: str) -> str:
        return re.sub(r"\s", "", unicodedata.normalize("NFKC", text).replace("’", "'"))

    found = bare(run(pdf.parent, "pdftotext", "-raw", pdf.name, "-"))
    # LibreOffice draws this in the place of whatever it cannot read in an equation.
    return [f"{pdf.name} lacks {text!r}" for text in wanted if bare(text) not in found] + [f"{pdf.name} has ¿"] * (
        "¿" in found
    )


def compiled(folder: Path, wanted: Iterable[str] = ()) -> list[str]:
    program = (folder / "article.tex").read_text(encoding="utf-8").split()[4]
    typeset = program, "-interaction=batchmode", "-no-shell-escape", "article"
    of_bibtex = [run(folder, *step) for step in (typeset, ("bibtex", "article"), typeset, typeset)][1]
    faults = _FAULTS.findall((folder / "article.log").read_text(encoding="utf-8", errors="replace"))
    return [*faults, *re.findall(".*(?:Warning|error).*", of_bibtex), *lacking(folder / "article.pdf", wanted)]


def opened(folder: Path, wanted: dict[str, list[str]]) -> list[str]:
    profile = f"-env:UserInstallation={(folder.parent / 'libreoffice').resolve().as_uri()}"
    run(folder, "soffice", profile, "--headless", "--convert-to", "pdf", "--outdir", "word", *wanted)
    pdfs = {folder / "word" / f"{Path(name).stem}.pdf": texts for name, texts in wanted.items()}
    return [
        fault for pdf, texts in pdfs.items() for fault in lacking(pdf, [" ", *texts]) + ["no PDF"] * (not pdf.exists())
    ]


def of_awkward_text(folder: Path, beyond_latin: bool) -> list[str]:
    result = awkward_fit(beyond_latin)
    result.export(folder, overwrite=True)
    labels, in_methods = [*result.log.subjects, GROUPS[0]], [DESCRIPTION, PHASES[0], "rate in % of $"]
    in_word = {"tables/subjects-my_own-1.docx": labels, "methods.docx": in_methods}
    return compiled(folder, [*labels, *in_methods]) + opened(folder, in_word)


def of_the_library(folder: Path) -> list[str]:
    """Every learner's equations, and every reference."""
    everything = "+".join(name for name in ADD_ONS if name not in ("caution", "forget", "habit"))
    blocks: list[Block] = [paragraph(references.cite(*references.known()))]
    for name in (*LIBRARY, "rw+ddm+caution", "rw+race", f"confirmatory+{everything}"):
        blocks += [Heading(name[:40]), *blocks_of(hb.get_learner(name))]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "methods.tex").write_text(latex.document(blocks), encoding="utf-8")
    (folder / "references.bib").write_text("".join(map(latex.bibtex, references.known().values())), encoding="utf-8")
    (folder / "article.tex").write_text(article({"Learners": ["methods.tex"]}, ()), encoding="utf-8")
    (folder / "methods.docx").write_bytes(word.document(blocks))
    return compiled(folder) + opened(folder, {"methods.docx": []})


def of_a_fit(fit: Path, folder: Path) -> list[str]:
    files = hb.load(fit).export(folder, overwrite=True).files
    return compiled(folder) + opened(folder, {name: [] for name in files if name.endswith(".docx")})


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("fits", nargs="*", type=Path, help="Folders of `hbelief fit`, to check in the place of ours.")
    parser.add_argument("--out", type=Path, required=True)
    asked = parser.parse_args()
    faults = {fit.name: of_a_fit(fit, asked.out / fit.name) for fit in asked.fits} or {
        "signs": of_awkward_text(asked.out / "signs", beyond_latin=False),
        "letters": of_awkward_text(asked.out / "letters", beyond_latin=True),
        "library": of_the_library(asked.out / "library"),
    }
    for name, found in faults.items():
        print(f"{name}: {'; '.join(found) or 'no fault'}")
    raise SystemExit(any(faults.values()))


if __name__ == "__main__":
    main()
