"""The files for a manuscript. `benchmarks/manuscript.py` also compiles them, and opens them in LibreOffice."""

import io
import re
import shutil
from xml.etree import ElementTree

import docx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hbelief as hb
from hbelief.learners.lookup import LIBRARY
from hbelief.report import references
from hbelief.report.export.folder import write_export
from hbelief.report.methods import methods_html
from hbelief.report.tables import tables_of
from hbelief.report.tabular import to_precision
from hbelief.report.writing import latex, word
from hbelief.report.writing.document import paragraph
from tests.conftest import ROOT
from tests.support.awkward_text import DESCRIPTION, GROUPS, SUBJECTS, awkward_fit

RELEASED = ROOT / "tests" / "released" / "0.1.0" / "stored"


def cells_of(path):
    return [[cell.text for cell in row.cells] for table in docx.Document(path).tables for row in table.rows]


@pytest.mark.parametrize(
    "numbers, written",
    [
        ((0.41234, 0.3512, 0.4799), ("0.412", "0.351", "0.480")),
        ((7.0812, 6.341, 7.862), ("7.08", "6.34", "7.86")),
        ((1234.5, 1100.2, 1390.9), ("1,234", "1,100", "1,391")),
        ((0.2, 0.004, 0.5), ("0.200", "0.004", "0.500")),
        ((-0.00021, -0.00045, 0.00003), ("−0.00021", "−0.00045", "0.00003")),
    ],
)
def test_an_estimate_is_rounded_to_its_precision(numbers, written):
    assert to_precision(*numbers) == written


def test_each_format_of_a_table_has_the_results_numbers(result, tmp_path):
    result.export(tmp_path, only="tables")
    assert {path.stem for path in (tmp_path / "tables").iterdir()} == {table.id for table in tables_of(result)}
    stem, expected = tmp_path / "tables" / "estimates-asymmetric", result.summary.query("learner == 'asymmetric'")
    table = pd.read_csv(f"{stem}.csv", dtype=str)
    shown = table.filter(like="Hierarchical posterior: Mean").iloc[:, :3]
    assert list(table["Quantity"]) == list(expected["quantity"]) and "credible" in shown.columns[1]
    width = (expected["upper"] - expected["lower"]).to_numpy()[:, None]
    assert (abs(shown.astype(float).to_numpy() - expected[["mean", "lower", "upper"]].to_numpy()) < width / 40).all()
    mean, lower, upper = shown.iloc[0]
    row = cells_of(f"{stem}.docx")[2]
    assert row[0] == "Learning rate for good news, α+" and row[row.index(mean) + 1] == f"[{lower}, {upper}]"
    assert f"{mean} & {{[}}{lower}, {upper}{{]}}" in stem.with_suffix(".tex").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder, fitted = tmp_path_factory.mktemp("export"), awkward_fit()
    fitted.export(folder)
    return fitted, folder


@pytest.mark.slow
def test_figures_have_text_that_can_be_edited_at_both_widths(awkward):
    figures = awkward[1] / "figures"
    for ending, inches in (("", 7.1), ("-single-column", 3.5)):
        drawing = ElementTree.parse(figures / f"curves{ending}.svg").getroot()
        assert float(drawing.get("width").removesuffix("pt")) == pytest.approx(72 * inches)
        assert any("Trial" in own.text for own in drawing.iter("{http://www.w3.org/2000/svg}text") if own.text)
        assert b"/Type3" not in (figures / f"curves{ending}.pdf").read_bytes()
    assert len(pd.read_csv(figures / "curves.csv"))


@pytest.mark.slow
def test_the_article_has_every_file_and_the_bibliography_every_citation(awkward):
    folder = awkward[1]
    sources = {str(path.relative_to(folder)): path.read_text(encoding="utf-8") for path in folder.rglob("*.tex")}
    assert set(re.findall(r"\\input\{(.*)\}", sources.pop("article.tex"))) == set(sources)
    whole = "".join(sources.values())
    assert all((folder / name).is_file() for name in re.findall(r"\\includegraphics\[.*\]\{(.*)\}", whole))
    cited = {key for keys in re.findall(r"\\cite[pt]\{(.*?)\}", whole) for key in keys.split(",")}
    listed = set(re.findall(r"@\w+\{(.*),", (folder / "references.bib").read_text(encoding="utf-8")))
    assert listed == {*cited, "hbelief"} and "schubert2024" in cited
    # A user's Daw et al. (2011) need not be ours.
    assert "daw2011" not in cited and not latex.letters_beyond_pdflatex(whole)


@pytest.mark.slow
def test_users_text_stays_text(awkward):
    fitted, folder = awkward
    stem = folder / "tables" / "subjects-my_own-1"
    assert {*SUBJECTS, *GROUPS} <= {cell for row in cells_of(f"{stem}.docx") for cell in row}
    assert {"'=1+1", "'@sum", "50%_a&b"} <= set(pd.read_csv(f"{stem}.csv").iloc[:, 0])
    source = stem.with_suffix(".tex").read_text(encoding="utf-8")
    assert r"\textbackslash{}input\{x\}" in source and r"50\%\_a\&b" in source and r"\input" not in source
    assert DESCRIPTION in " ".join(own.text for own in docx.Document(folder / "methods.docx").paragraphs)
    assert DESCRIPTION in (folder / "methods.txt").read_text(encoding="utf-8")
    assert r"\newpage" not in (folder / "methods.tex").read_text(encoding="utf-8")
    assert DESCRIPTION in "".join(ElementTree.fromstring(f"<div>{methods_html(fitted)}</div>").itertext())


@pytest.mark.slow
@given(st.text())
def test_any_text_has_no_commands_but_ours_and_is_sound_xml(text):
    left = re.sub(r"\\(text[a-z]+|kern0pt|ensuremath\{\\[A-Za-z]+\}|[#$%&_{}])", "", latex.escaped(text))
    assert not re.search(r"[\\#$%&_^\n]", left) and left.count("{") == left.count("}")
    assert len(docx.Document(io.BytesIO(word.document([paragraph(text)]))).paragraphs) == 1


def test_letters_that_need_another_engine():
    assert latex.letters_beyond_pdflatex(latex.escaped("Zoë Łuk α⁺ ≤ 3 – “x”")) == set()
    assert latex.letters_beyond_pdflatex(latex.escaped("Ёж 組 ομάδα")) == set("Ёж組ομάδα")


def test_every_source_in_the_library_is_in_the_bibliography():
    for learner in LIBRARY.values():
        assert not re.search(r"\(\d{4}\)", references.with_citations(learner.source)), learner.source
    assert all(re.fullmatch(r"10\.\d{4,5}/\S+", own.doi) for own in references.known().values() if own.doi)


class TestAFolderThatHoldsAnExport:
    FIRST = {"methods.txt": b"one", "tables/a.csv": b"1", "tables/b.csv": b"2"}

    @pytest.fixture
    def again(self, tmp_path):
        write_export(self.FIRST, ("",), tmp_path, False)
        return lambda files, overwrite=False, replacing=("",): write_export(files, replacing, tmp_path, overwrite)

    def held(self, folder):
        return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("[!.]*.*")}

    def test_is_brought_up_to_date(self, again, tmp_path):
        (tmp_path / "tables" / "mine.csv").write_bytes(b"mine")
        assert again({"methods.txt": b"two", "tables/a.csv": b"1"}) == []
        assert self.held(tmp_path) == {"methods.txt": b"two", "tables/a.csv": b"1", "tables/mine.csv": b"mine"}

    def test_is_left_whole_if_an_edit_would_be_lost(self, again, tmp_path):
        (tmp_path / "tables" / "b.csv").write_bytes(b"edited")
        before, new = self.held(tmp_path), dict.fromkeys(self.FIRST, b"new")
        with pytest.raises(hb.InputError, match=r"'tables/b\.csv', which you wrote or changed"):
            again(new)
        assert self.held(tmp_path) == before
        again(new, overwrite=True)
        assert self.held(tmp_path) == new

    def test_keeps_edits_where_nothing_is_new(self, again, tmp_path):
        for name in ("methods.txt", "tables/b.csv"):
            (tmp_path / name).write_bytes(b"edited")
        kept, outdated = again({"methods.txt": b"one", "tables/a.csv": b"new"})
        assert "'methods.txt' were kept" in kept and "no longer has 'tables/b.csv'" in outdated
        assert self.held(tmp_path) == {"methods.txt": b"edited", "tables/a.csv": b"new", "tables/b.csv": b"edited"}
        with pytest.raises(hb.InputError):
            again({"methods.txt": b"two"})

    def test_keeps_the_parts_that_were_not_asked_for(self, again, tmp_path):
        again({"methods.txt": b"two"}, replacing=("methods.",))
        assert self.held(tmp_path) == self.FIRST | {"methods.txt": b"two"}
        assert again({"tables/a.csv": b"new"}, replacing=("tables/",)) == []

    def test_counts_as_the_users_without_its_record(self, again, tmp_path):
        (tmp_path / ".hbelief-export.json").write_text("[1, 2")
        assert again(self.FIRST) == []
        (tmp_path / ".hbelief-export.json").unlink()
        with pytest.raises(hb.InputError):
            again({"methods.txt": b"two"})


@pytest.mark.slow
def test_a_second_export_has_the_same_bytes_and_so_keeps_edits(awkward, tmp_path):
    fitted, folder = awkward
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    edited = ["methods.docx", "figures/curves.pdf", "figures/curves.svg"]
    for name in edited:
        (tmp_path / name).write_bytes(b"edited")
    (note,) = fitted.export(tmp_path).notes
    assert all(name in note and (tmp_path / name).read_bytes() == b"edited" for name in edited)


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(path.parent.name for path in RELEASED.glob("*/manifest.json")))
def test_the_folders_of_the_first_release(name, hbelief_command, tmp_path):
    parts = "" if name == "formulas" else "--only methods --only tables"
    code, said, _ = hbelief_command(f"export {RELEASED / name} --out paper {parts}")
    methods = (tmp_path / "paper" / "methods.txt").read_text(encoding="utf-8")
    assert code == 0 and np.isfinite(pd.read_csv(next((tmp_path / "paper").glob("tables/estimates-*.csv"))).iloc[0, 1])
    is_lacking = name == "own-learner"
    assert ("lack the equations" in said, "did not save its equations" in methods) == (is_lacking, is_lacking)
    assert ("P(cₜ = i)" in methods) != is_lacking


@pytest.mark.parametrize("name, maker", [("recovery", "recover"), ("bootstrap", "bootstrap"), ("sweep", "sweep")])
def test_other_kinds_of_folder_are_told_apart(name, maker, hbelief_command, tmp_path):
    code, _, error = hbelief_command(f"export {RELEASED / name} --out paper")
    assert code == 2 and f"`hbelief {maker}`" in error and not (tmp_path / "paper").exists()


def test_a_part_that_does_not_exist(tmp_path):
    with pytest.raises(hb.InputError, match="no part 'plots'"):
        hb.load(RELEASED / "map").export(tmp_path, only="plots")
