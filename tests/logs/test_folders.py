"""Archives, compressed files, and folders that hold more than logs."""

import bz2
import gzip
import io
import lzma
import os
import re
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from scipy.io import savemat

import hbelief as hb
from hbelief.logs import limits
from hbelief.logs.formats import workbooks
from tests.support.advice import Checker
from tests.support.lab_files import assert_reads_as, small_study

LOG = small_study()
TEXT = LOG.to_csv(index=False).encode()
EACH = [rows.drop(columns="subject") for _, rows in LOG.groupby("subject")]
FILES = {f"s{number}.csv": rows.to_csv(index=False).encode() for number, rows in enumerate(EACH, 1)}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, own in files.items():
            archive.writestr(name, own)
    return content.getvalue()


def taped(files):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for name, own in files.items():
            (item := tarfile.TarInfo(name)).size = len(own)
            archive.addfile(item, io.BytesIO(own))
    return content.getvalue()


def lay_out(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("log.csv.gz", gzip.compress(TEXT)),
        ("log.CSV.BZ2", bz2.compress(TEXT)),
        ("log.json.xz", lzma.compress(LOG.to_json(orient="records").encode())),
        ("log.parquet.gz", gzip.compress(LOG.to_parquet())),
        ("log.csv.zip", zipped({"log.csv": TEXT})),
        ("logs.zip", zipped({f"{name}.gz": gzip.compress(own) for name, own in FILES.items()})),
        ("logs.zip", zipped({f"{name}.zip": zipped({name: own}) for name, own in FILES.items()})),
        ("logs.zip", zipped({f"logs\\{name}": own for name, own in FILES.items()})),
        ("logs.tar.gz", taped({f"./{name}": own for name, own in FILES.items()})),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_packed_files_read_the_same(name, content):
    lay_out({name: content, f"folder/{name}": content})
    assert_reads_as(LOG, name)
    assert_reads_as(LOG, "folder")


def test_a_zip_from_macos_and_patterns_within_it():
    files = {f"study/{name.replace('s3', 'Zoe__')}": own for name, own in FILES.items()}
    files |= {f"__MACOSX/study/._{name}": b"\0\5\26\7" for name in FILES} | {"study/.DS_Store": b"\0", "study/": b""}
    lay_out({"study.zip": zipped(files).replace(b"Zoe__", "zoe\u0308".encode())})
    log = assert_reads_as(LOG, "study.zip")
    assert (log.subjects, len(log.reading.notes)) == (["s1", "s2", "zoe\u0308"], 1)
    assert hb.read_log("study.zip/study/s*.csv").subjects == ["s1", "s2"]


def test_nothing_is_left_behind_or_written_where_a_name_points(tmp_path, monkeypatch):
    Path("scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    lay_out({"logs.zip": zipped({f"../../{name}": own for name, own in FILES.items()})})
    assert_reads_as(LOG, "logs.zip")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["logs.zip", "scratch"]


LARGE = TEXT + b"\n" * 600_000


@pytest.mark.parametrize(
    "files",
    [
        {"logs/a.csv.gz": gzip.compress(LARGE * 2)},
        {"logs/a.csv.xz": lzma.compress(gzip.compress(LARGE * 2))},
        {"logs/a.zip": zipped({"a.csv": LARGE, "b.csv": LARGE})},
        {"logs/a.tgz": taped({"a.csv": LARGE * 2})},
        {"logs/a1.csv": LARGE, "logs/a2.csv.gz": gzip.compress(LARGE)},
        {"logs/a.xlsx": zipped({"sheet.xml": LARGE * 2})},
    ],
)
def test_the_limit_is_on_all_files_as_unpacked(monkeypatch, files):
    monkeypatch.setattr(limits, "MAX_BYTES", 1_000_000)
    lay_out(files)
    with pytest.raises(hb.InputError, match="over 1 MB when unpacked"):
        hb.read_log("logs")


def test_what_is_not_read_is_not_unpacked(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 1_000_000)
    lay_out({"logs.zip": zipped(FILES | {"film.mp4": LARGE * 2})})
    assert_reads_as(LOG, "logs.zip")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv.gz", gzip.compress(TEXT)[:-20], "a.csv.gz is damaged"),
        ("a.zip", zipped(FILES)[:-30], "a.zip is damaged"),
        ("a.zip", zipped({"a.csv": TEXT}).replace(b"\x14\0\0\0\x08", b"\x14\0\1\0\x08"), "needs a password"),
        ("a.zip", zipped({"a.pdf": TEXT}), "no file that ends in"),
        ("a.zip", zipped({"x/a.csv": b"choice,reward\na,1\nb,x1\n"}), "a.zip/x/a.csv, row 3"),
        ("a.edat3", b"\xd0\xcf\0", "Give the .txt log"),
        ("a.mat", b"# Created by Octave 8", "save -v7"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_file_gets_one_message(hbelief_command, caplog, name, content, message):
    lay_out({name: content})
    code, out, error = hbelief_command(f"check {name}")
    assert (code, out, error.count("\n"), caplog.text) == (2, "", 1, "") and message in error


def test_what_is_plainly_no_log_is_passed_over():
    others = {
        "participants.csv": "subject,age\ns1,30\ns2,40\ns3,50\n",
        "notes.txt": "Run in May, by two people.\nOne, two, three, four were late.\n",
        "settings.json": '{"screen": 2}',
        "s1.mat": b"\0" * 9,
        "backup.zip": zipped(FILES),
    }
    lay_out({f"logs/{name}": content for name, content in (FILES | others).items()})
    assert "Passed over 5 files" in assert_reads_as(LOG, "logs", covariates="logs/participants.csv").reading.notes[0]


def test_a_subject_in_another_format_is_not_passed_over():
    lay_out({"logs/s1.csv": FILES["s1.csv"], "logs/s3.csv.gz": gzip.compress(FILES["s3.csv"])})
    savemat("logs/s2.mat", {name: values.to_numpy() for name, values in EACH[1].items()})
    assert assert_reads_as(LOG, "logs").subjects == ["s1", "s2", "s3"]


@pytest.mark.parametrize("name", ["s4.csv", "anna.csv"])
@pytest.mark.parametrize(
    "content", [FILES["s1.csv"].partition(b"\n")[2], b"nr,paar,wahl,lohn\n1,1,1,1\n", b"trial,key,reward\n1,a,1\n", b""]
)
def test_a_log_that_cannot_be_read_is_not_passed_over(name, content):
    lay_out({f"logs/{name}": own for name, own in (FILES | {name: content}).items()})
    with pytest.raises(hb.InputError, match=name):
        hb.read_log("logs")


def bids(task="bandit"):
    files = {
        "dataset_description.json": '{"Name": "Cards"}',
        f"task-{task}_events.json": '{"response": {"Levels": {}}}',
    }
    files["participants.tsv"] = "participant_id\tage\nsub-01\t30\nsub-02\tn/a\nsub-03\t50\n"
    for number, rows in enumerate(EACH, 1):
        for run in (1, 2):
            stem = f"sub-0{number}/func/sub-0{number}_task-{task}_run-{run}"
            events = rows[6 * run - 6 : 6 * run].assign(onset=range(6), trial=range(6))
            files[f"{stem}_events.tsv"] = events.to_csv(sep="\t", na_rep="n/a", index=False)
            files |= {f"{stem}_bold.json": '{"RepetitionTime": 2}', f"derivatives/{stem}_events.tsv": "onset\n1\n"}
    return files


@pytest.mark.parametrize("source", ["cards", "cards.zip"])
def test_a_bids_data_set(hbelief_command, source):
    lay_out({f"cards/{name}": content for name, content in bids().items()} | {"cards.zip": zipped(bids())})
    with pytest.raises(hb.InputError, match="block=source, or --column trial=none"):
        hb.read_log(source)
    log = assert_reads_as(LOG, source, columns={"trial": "none"}, covariates=f"{source}/participants.tsv")
    assert log.table.groupby("subject")["age"].max().fillna(0).to_dict() == {"sub-01": 30, "sub-02": 0, "sub-03": 50}


def test_one_of_a_bids_data_sets_tasks(hbelief_command):
    lay_out({f"cards/{name}": content for name, content in (bids() | bids("rest")).items()})
    with pytest.raises(hb.InputError, match="has the tasks 'bandit', 'rest'") as stop:
        hb.read_log("cards")
    pattern = str(stop.value).partition("as in ")[2].partition(", with")[0]
    check = Checker(hbelief_command)
    log = check.read(check.suggested(pattern))
    assert (log.subjects, len(log.table)) == (["sub-01", "sub-02", "sub-03"], 36)


@pytest.mark.parametrize("states_its_corner", [True, False])
def test_a_far_off_cell_is_refused_before_room_is_made_for_the_sheet(monkeypatch, states_its_corner):
    def save(**far_off):
        with pd.ExcelWriter(saved := io.BytesIO(), engine="openpyxl") as book:
            LOG.to_excel(book, index=False)
            for name, value in far_off.items():
                setattr(book.sheets["Sheet1"]["CV2000"], name, value)
        with zipfile.ZipFile(saved) as parts, zipfile.ZipFile("log.xlsx", "w") as copy:
            for name in parts.namelist():
                part = parts.read(name)
                copy.writestr(name, part if states_its_corner else re.sub(rb"<dimension[^>]*>", b"", part))

    monkeypatch.setattr(limits, "MAX_BYTES", 1_000_000)
    save(number_format="0.00")
    assert_reads_as(LOG, "log.xlsx")
    save(value="x")
    monkeypatch.delattr(workbooks, "load_workbook")
    with pytest.raises(hb.InputError, match="as far as row 2,000 and column 100"):
        hb.read_log("log.xlsx")


def test_one_of_a_workbooks_sheets():
    with pd.ExcelWriter("log.xlsx") as book:
        LOG[:5].to_excel(book, sheet_name="Pilot", index=False)
        LOG.to_excel(book, sheet_name="Main study", index=False)
    assert_reads_as(LOG, "log.xlsx:main study")
    with pytest.raises(hb.InputError, match=r"no sheet 'x'. It has 'Pilot', 'Main study'"):
        hb.read_log("log.xlsx:x")


def test_a_pipe_is_read_once():
    reader, writer = os.pipe()
    os.write(writer, TEXT)
    os.close(writer)
    assert_reads_as(LOG, f"/dev/fd/{reader}")
    os.close(reader)
