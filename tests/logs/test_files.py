"""Files as people save them."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hbelief as hb
from hbelief.logs import limits
from tests.support.studies import study

CLEAN = study(n_subjects=3, n_trials=8, forced=0.2).replace({"subject": {"s1": "007", "s2": "NA", "s3": "Zoë"}})
CLEAN["reward"] = CLEAN["reward"] * 1.75 - 0.25
EXPECTED = hb.read_log(CLEAN).fingerprint


@pytest.mark.slow
@given(
    delimiter=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from(["", "\n", "Study 2, final; by the lab's choice\n\n", "sep=;\n", '"Exported\n']),
    shouting=st.booleans(),
    filler=st.sampled_from(["", "\n", "HEADER\n", "EMPTY\n"]),
    index=st.booleans(),
)
def test_any_way_of_saving_text_reads_the_same(
    tmp_path, delimiter, decimal, encoding, line_end, title, shouting, filler, index
):
    frame = CLEAN.rename(columns=lambda name: f" {name.upper()} ") if shouting else CLEAN
    header, *rows = frame.to_csv(sep=delimiter, decimal=decimal, index=index).splitlines(keepends=True)
    filler = filler.replace("HEADER\n", header).replace("EMPTY", delimiter * 4)
    text = title + header + "".join(rows[:5]) + filler + "".join(rows[5:]) + filler
    (tmp_path / "log.dat").write_bytes(text.replace("\n", line_end).encode(encoding))
    assert hb.read_log(tmp_path / "log.dat").fingerprint == EXPECTED


def write_workbook(path):
    with pd.ExcelWriter(path) as book:
        CLEAN.groupby("subject")["reward"].mean().to_excel(book, sheet_name="Means")
        CLEAN.to_excel(book, sheet_name="Trials", startrow=2, startcol=1, index=False)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("log.xlsx", write_workbook),
        ("log.parquet", CLEAN.to_parquet),
        ("log.json", lambda path: CLEAN.to_json(path, orient="records")),
        ("log.jsonl", lambda path: CLEAN.to_json(path, orient="records", lines=True)),
        ("log.txt", lambda path: path.write_text(json.dumps({"trials": CLEAN.to_dict("records")}))),
        ("log.txt", lambda path: CLEAN.to_csv(path, sep=" ", index=False)),
        ("log.csv", hb.read_log(CLEAN).write),
    ],
)
def test_other_formats_read_the_same(tmp_path, name, write):
    write(tmp_path / name)
    assert hb.read_log(tmp_path / name).fingerprint == EXPECTED


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", b"\0\1\2" * 9, "not a text table"),
        ("a.xlsx", b"subject,choice", "damaged"),
        ("a.parquet", b"subject,choice", "damaged"),
        ("a.json", b'[{"choice": 1', "not valid JSON"),
        ("a.json", b"[1, 2]", "list of objects"),
        ("a.csv", b"subject,choice,reward\ns,a,0\ns,a,0,5\n", "row 3: there are more cells"),
        ("a.csv", b'subject,choice,reward\ns,"a,0\ns,a,1\n', "stray quote"),
        ("a.csv", b'subject,choice,reward,key\ns,a,0,"\ns,a,1,f\ns,a,1,"\n', "row 2: a stray quote"),
        ("a.csv", b"subject,choice,reward,Reward\ns,a,0,1\n", "two different columns called 'reward'"),
        (
            "a.csv",
            b'title\n\nsubject,choice,reward\ns,a,5\ns,a,"1,000"\n',
            "row 5, column 'reward': '1,000' is ambiguous",
        ),
        ("a.csv", b"subject;choice;reward\ns;a;500\ns;a;1.000\n", "'1.000' is ambiguous"),
    ],
)
def test_a_file_that_cannot_be_read_is_explained(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(hb.InputError, match=message):
        hb.read_log(tmp_path / name)


@pytest.mark.parametrize("name", ["log.xlsx", "log.csv"])
@pytest.mark.parametrize(("column", "error"), [("choice", "#N/A"), ("reward", "#N/A"), ("reward", "#DIV/0!")])
def test_a_failed_formula_is_not_an_empty_cell(tmp_path, name, column, error):
    def saved(**cells):
        frame = CLEAN.astype(object)
        frame.loc[2, list(cells)] = list(cells.values())
        (frame.to_csv if name.endswith(".csv") else frame.to_excel)(tmp_path / name, index=False)
        return tmp_path / name

    with pytest.raises(hb.InputError, match=f"row 4, column '{column}': '{error}' is"):
        hb.read_log(saved(**{column: error}))
    missed = hb.read_log(saved(choice="", reward="")).fingerprint
    assert hb.read_log(saved(choice="#N/A", reward=error), missed="#N/A").fingerprint == missed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("labels", "columns"),
    [
        (["1.1", "1.10"], {"context": "part"}),
        (["1.1", "1.10"], {"block": "subject,part"}),
        (["old", "old."], {"context": "part"}),
        (["set a", "set_a"], {"block": "part"}),
    ],
)
def test_labels_that_may_be_one_or_two_are_refused(tmp_path, labels, columns):
    def read(first, second):
        CLEAN.assign(part=np.where(CLEAN["trial"] < 6, first, second)).to_csv(tmp_path / "log.csv", index=False)
        return hb.read_log(tmp_path / "log.csv", columns=columns)

    with pytest.raises(hb.InputError, match=f"row 7, column 'part': '{labels[1]}' may or may not be .*'{labels[0]}'"):
        read(*labels)
    alike = [len(read(*labels).lanes.length) for labels in (["1", "1.0"], ["0.5", ".5"], ["Old", "old"], ["A+", "A-"])]
    assert alike[0] == alike[1] == alike[2] < alike[3]


def save(folder, files):
    for name, frame in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        frame.to_csv(folder / name, index=False)


ONE = CLEAN[CLEAN["subject"] == "007"]


def test_files_name_their_subjects_and_rows_keep_their_source(tmp_path):
    nameless = ONE.drop(columns="subject")
    save(tmp_path, {"patients/01.csv": nameless, "controls/01.csv": nameless, "controls/.hidden.csv": nameless})
    (tmp_path / "patients" / "01.log").write_text("not a table")
    for source in (
        tmp_path,
        f"{tmp_path}/*/*.csv",
        [tmp_path / "patients", tmp_path / "controls" / "01.csv"],
    ):
        log = hb.read_log(source)
        assert log.subjects == ["controls/01", "patients/01"]
        assert set(log.table["source"]) == {"controls/01.csv", "patients/01.csv"}
    assert hb.read_log(tmp_path, where="folder == 'patients'").subjects == ["patients/01"]


def test_one_subject_in_several_files(tmp_path):
    save(tmp_path, {"007_b.csv": ONE[:3], "007_a.csv": ONE[3:]})
    assert hb.read_log(tmp_path).fingerprint == hb.read_log(ONE).fingerprint
    save(tmp_path, {"007_b.csv": ONE[:3].drop(columns="subject"), "007_a.csv": ONE[3:].drop(columns="subject")})
    assert hb.read_log(tmp_path, columns={"subject": r"source~(\d+)_"}).fingerprint == hb.read_log(ONE).fingerprint


@pytest.mark.slow
@pytest.mark.parametrize("frame", [ONE, ONE.drop(columns="trial")])
def test_two_files_with_the_same_subject_are_refused_and_each_named_fix_works(tmp_path, frame):
    save(tmp_path, {"a.csv": frame, "b.csv": frame})
    with pytest.raises(
        hb.InputError,
        match=r"b.csv, row 2 repeats subject '007'.*subject=source,subject.*block=source.*trial=none",
    ):
        hb.read_log(tmp_path)
    assert hb.read_log(tmp_path, columns={"subject": "source,subject"}).subjects == ["a.csv/007", "b.csv/007"]
    assert len(hb.read_log(tmp_path, columns={"block": "source"}).lanes.length) == 4
    assert len(hb.read_log(tmp_path, columns={"trial": "none"}).lanes.length) == 2


def test_files_are_taken_in_a_readers_order(tmp_path):
    unnumbered = ONE.drop(columns="trial")
    save(tmp_path, {"day2.csv": unnumbered[:3], "day10.csv": unnumbered[3:]})
    assert hb.read_log(tmp_path, columns={"trial": "none"}).fingerprint == hb.read_log(unnumbered).fingerprint


@pytest.mark.parametrize("numbered", [True, False])
def test_an_event_list_keeps_only_its_trials(tmp_path, numbered):
    def bandit(number, **fields):
        return {"trial_type": "bandit", **({"trial": number} if numbered else {}), **fields}

    events = [
        {"trial_type": "instructions", "response": " ", "view_history": [{"page": 0}]},
        {"trial_type": "survey", "response": {"age": "31"}},
        bandit(1, response=0, outcome=1),
        {"trial_type": "fixation", "response": None},
        bandit(2),
        bandit(2, response=1, outcome=0),
    ]
    (tmp_path / "07.json").write_text(json.dumps(events))
    log = hb.read_log(tmp_path)
    assert (log.subjects, log.table["choice"].tolist(), sum(log.reading.skipped.values())) == (
        ["07"],
        ["0", "", "1"],
        3,
    )


@pytest.mark.parametrize(("limit", "message"), [("MAX_BYTES", "MB"), ("MAX_ROWS", "rows")])
def test_past_a_limit_a_file_is_refused(tmp_path, monkeypatch, optimists, limit, message):
    monkeypatch.setattr(limits, limit, 10)
    optimists.to_csv(tmp_path / "log.csv")
    with pytest.raises(hb.InputError, match=message):
        hb.read_log(tmp_path / "log.csv")


def test_a_continue_button_is_no_choice(tmp_path):
    events = [{"trial_type": "bandit", "response": n % 2, "outcome": n // 2} for n in range(4)]
    button = {"trial_type": "button", "response": 0}
    (tmp_path / "a.json").write_text(json.dumps([button, *(event | {"trial": n} for n, event in enumerate(events))]))
    assert len(hb.read_log(tmp_path).table) == 4
    (tmp_path / "a.json").write_text(json.dumps([button, *events]))
    with pytest.raises(hb.InputError, match="trial_type == 'bandit'"):
        hb.read_log(tmp_path)


def test_searching_text_keeps_its_zeros(tmp_path):
    save(tmp_path, {f"P{name}.csv": ONE.drop(columns="subject") for name in ("01", "10", "11")})
    for where in ("source.str.contains('01')", "source.str.startswith('p01')", r"source.str.contains('^\\D0')"):
        assert hb.read_log(tmp_path, where=where).subjects == ["P01"]


def test_a_folder_with_links_transcripts_and_empty_rows(tmp_path):
    save(tmp_path, {"store/blob": ONE.drop(columns=["subject", "trial", "context"]).reindex(range(10))})
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "07.csv").symlink_to(tmp_path / "store" / "blob")
    (tmp_path / "logs" / "07.transcript.jsonl").write_text('{"kind": "settings"}')
    log = hb.read_log(tmp_path / "logs")
    assert (log.subjects, len(log.table), log.reading.skipped) == (["07"], 8, {"empty": 2})
