"""A rerun makes again what other code made, and loses nothing by it."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import hbelief as hb
from hbelief._util import versions
from tests.support.studies import study

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_reports")]


@pytest.fixture
def change_the_code(monkeypatch):
    def change():
        monkeypatch.setitem(versions.versions(), "numerical code", "mended")

    return change


def fit(table, out, **options):
    return hb.fit(table, ["rw", "asymmetric"], method="map", out=out, progress=False, **options)


@pytest.mark.parametrize(("file", "counts"), [("engine/scan.py", True), ("report/page.py", False)])
def test_the_key_follows_the_code_that_computes(tmp_path, file, counts):
    shutil.copytree(Path(hb.__file__).parent, tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__"))
    assert versions.hash_of_numerical_code(tmp_path / "copy") == versions.versions()["numerical code"]
    with (tmp_path / "copy" / file).open("a") as source:
        source.write("MENDED = True\n")
    assert (versions.hash_of_numerical_code(tmp_path / "copy") != versions.versions()["numerical code"]) == counts


def test_a_fix_is_applied_on_a_rerun_and_the_earlier_result_is_kept(tmp_path, monkeypatch, change_the_code):
    table = study(n_subjects=5)
    earlier = fit(table, tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    monkeypatch.setattr("hbelief.inference.map.fit.bic_of", lambda k, n, log_likelihood: -log_likelihood)
    pd.testing.assert_frame_equal(fit(table, tmp_path).map, earlier.map)

    change_the_code()
    fit(table, tmp_path)
    assert (hb.load(tmp_path).map["bic"] == -earlier.map["log_likelihood"]).all()
    (kept,) = (tmp_path / "superseded").iterdir()
    pd.testing.assert_frame_equal(hb.load(kept).map, earlier.map)
    assert (kept / "map.csv").exists() and (tmp_path / "notes.txt").exists()


def test_other_code_does_not_excuse_another_log(tmp_path, change_the_code):
    fit(study(n_subjects=5), tmp_path)
    change_the_code()
    with pytest.raises(hb.InputError, match="another log"):
        fit(study(n_subjects=5, seed=1), tmp_path)
    fit(study(n_subjects=5, seed=1), tmp_path, overwrite=True)
    assert not (tmp_path / "superseded").exists()


def test_replicates_by_other_code_are_made_again_and_kept(tmp_path, change_the_code, capsys):
    result = fit(study(n_subjects=5), None)
    hb.bootstrap(result, replicates=2, workers=1, out=tmp_path, progress=False)
    earlier = sorted(path.name for path in (tmp_path / "replicates").iterdir())
    change_the_code()
    hb.bootstrap(result, replicates=2, workers=1, out=tmp_path)
    said = capsys.readouterr().err
    assert "made again" in said and "Reusing" not in said
    (kept,) = (tmp_path / "superseded").iterdir()
    assert sorted(path.name for path in (kept / "replicates").iterdir()) == earlier
