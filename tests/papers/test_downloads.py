"""Pinned files, from a folder, the cache or a local server."""

from dataclasses import replace
from hashlib import sha256

import pytest

import hbelief as hb
from hbelief._util.progress import SILENT
from hbelief.papers.downloads import CACHE_VARIABLE, Pinned, Repository, obtain
from tests.support.github import publish, serving

CONTENT = b"as,published\n1,2\n"
FILE = Pinned(Repository("lab/their-study", "0" * 40, "study2024"), "data/log.csv", sha256(CONTENT).hexdigest())


@pytest.fixture(autouse=True)
def served(tmp_path):
    with serving(tmp_path / "served", tmp_path / "cache") as folder:
        yield folder


def test_a_download_is_checked_and_kept(served):
    file = publish(served, FILE, CONTENT)
    with pytest.raises(hb.ServiceError, match="downloading is off"):
        obtain([FILE], None, False, SILENT)
    [kept] = obtain([FILE], None, True, SILENT)
    file.write_bytes(b"altered")
    assert obtain([FILE], None, False, SILENT)[0].read_bytes() == CONTENT
    kept.write_bytes(b"damaged")
    with pytest.raises(hb.ServiceError, match="differs from the published file"):
        obtain([FILE], None, True, SILENT)
    file.unlink()
    with pytest.raises(hb.ServiceError, match=r"could not be downloaded \(HTTP 404\)"):
        obtain([FILE], None, True, SILENT)


def test_downloading_goes_on_from_where_it_failed(served):
    files = [replace(FILE, path=f"runs/{number}.csv") for number in range(9)]
    first = [publish(served, file, CONTENT) for file in files[:-1]]
    with pytest.raises(hb.ServiceError, match=r"runs/8\.csv"):
        obtain(files, None, True, SILENT)
    for path in first:
        path.unlink()
    publish(served, files[-1], CONTENT)
    assert [path.read_bytes() for path in obtain(files, None, True, SILENT)] == [CONTENT] * 9


def test_a_cache_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(hb.InputError, match=CACHE_VARIABLE):
        obtain([FILE], None, True, SILENT)


@pytest.mark.parametrize("copy", ["study2024", "their-study", ""])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_a_clone_serves_on_any_system_but_an_edited_file_does_not(tmp_path, copy, newline):
    with pytest.raises(hb.InputError, match=r"has neither data/log\.csv"):
        obtain([FILE], tmp_path / "data", True, SILENT)
    file = tmp_path / "data" / copy / FILE.path
    file.parent.mkdir(parents=True)
    file.write_bytes(CONTENT.replace(b"\n", newline))
    assert obtain([FILE], tmp_path / "data", True, SILENT) == [file]
    file.write_bytes(CONTENT.replace(b"2", b"3"))
    with pytest.raises(hb.InputError, match="differs from the published file"):
        obtain([FILE], tmp_path / "data", True, SILENT)
