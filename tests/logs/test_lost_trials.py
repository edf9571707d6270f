"""Files in which a trial could be lost, made up or misread without a word, and input that could take for ever."""

import json
import struct
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest
from matio import save_to_mat
from scipy.io import savemat

import hbelief as hb
from hbelief.logs import limits
from hbelief.logs.rules import patterns
from tests.support import lab_files as lab
from tests.support.advice import Checker, saved
from tests.support.lab_files import R, assert_reads_as, cell, eprime, r_frame, small_study, struct_array, trials_of

LOG = small_study().drop(columns="context")
ONE = LOG[LOG["subject"] == 1]
BARE = ONE[["choice", "reward"]]
VECTORS = {name: LOG[name].to_numpy(float) for name in LOG}
WIDE = LOG.pivot(index="subject", columns="trial").pipe(
    lambda frame: frame.set_axis([f"{name}_{trial}" for name, trial in frame], axis=1).reset_index()
)


@pytest.fixture(autouse=True)
def check(hbelief_command):
    return Checker(hbelief_command)


def written(text, name="log.csv"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    return name


@pytest.mark.parametrize(
    ("frame", "footer"),
    [
        (BARE, "Total,17"),
        (BARE, "Total points: 17,"),
        (BARE.assign(phase="main")[["phase", "choice", "reward"]], "TOTAL:,,17\nMean,1.4,0.9"),
        (ONE[["trial", "choice", "reward"]], "Median,1,2"),
        (LOG, "Grand Total,234,50,17"),
        (LOG.drop(columns="trial"), "3,Sum,17"),
        (WIDE, "Mean" + ",1.5,2" * 12),
        (BARE, f",{BARE['reward'].sum()}"),
        (BARE, f"{BARE['choice'].sum()},{BARE['reward'].sum()}"),
        (BARE, f"{BARE['choice'].mean():.2f},{BARE['reward'].mean():.2f}"),
        (LOG, f",,,{LOG['reward'].sum()}"),
        (LOG, ",".join(map(str, LOG.sum()))),
    ],
)
def test_totals_are_no_trials(frame, footer):
    text = frame.to_csv(index=False, na_rep="NA")
    log, clean = hb.read_log(written(f"{text}{footer}\n")), hb.read_log(written(text))
    assert trials_of(log) == trials_of(clean)
    assert "totals or means" in " ".join(log.reading.notes)


def test_a_spreadsheets_subtotals_are_no_subjects():
    parts = [f"{rows.to_csv(index=False, header=False)}{name} Total,78,16,9\n" for name, rows in LOG.groupby("subject")]
    assert_reads_as(LOG, written("subject,trial,choice,reward\n" + "".join(parts)))


@pytest.mark.parametrize(
    "columns",
    [
        {"subject": LOG["subject"].map({1: "AB", 2: "CD", 3: "SD"})},
        {"choice": LOG["choice"].map({1: "mean", 2: "kind"})},
        {"phase": np.where(LOG["trial"] > 10, "total", "partial")},
        {"screen": np.where(LOG["choice"].isna(), "Too slow. Total: 7", "Well done")},
        {"remark": [""] * 35 + ["average"]},
    ],
)
def test_trials_may_have_the_words_of_totals(columns):
    assert len(hb.read_log(LOG.assign(**columns)).table) == len(LOG)


@pytest.mark.parametrize("named", [False, True])
def test_sums_below_each_subject_need_no_label(named):
    parts = [
        f"{rows.to_csv(index=False, header=False)}{name if named else ''},,,{rows['reward'].sum()}\n"
        for name, rows in LOG.groupby("subject")
    ]
    log = assert_reads_as(LOG, written("subject,trial,choice,reward\n" + "".join(parts)))
    assert "3 rows of totals or means: log.csv, row 14;" in " ".join(log.reading.notes)


@pytest.mark.parametrize("last", ["NA,0", "NA,1", "3,0", "2,1"])
def test_a_last_trial_is_no_sum_by_chance(last):
    log = hb.read_log(written("choice,reward\n" + "1,0\n2,0\n" * 6 + f"1,1\n{last}\n"))
    assert len(log.table) == 14


def events():
    kinds = [("cue", "press", "feedback"), *[(None, row.choice, row.reward) for row in ONE.itertuples()]]
    return pd.DataFrame({"subject": 1, "event": kinds[0] * len(ONE), "value": np.array(kinds[1:], object).ravel()})


BY_EVENT = {"choice": "first(value, event == 'press')", "reward": "first(value, event == 'feedback')"}


@pytest.mark.parametrize(
    "form", ["<b>%s</b>", '"%s"', "**%s**", "[%s]", "%s&nbsp;", "%s_x000D_", "b'%s'", "- %s", "ï»¿%s"]
)
@pytest.mark.parametrize("row", [12, 13])
def test_an_event_in_markup_is_not_passed_over(form, row):
    frame = events()
    frame.loc[row, "event"] = form % frame.loc[row, "event"]
    with pytest.raises(
        hb.InputError, match=rf"row {row + 1}, column 'event'.* may or may not be the label '(cue|press)'"
    ):
        hb.read_log(frame, columns=BY_EVENT, trial_start="event == 'cue'")


@pytest.mark.parametrize("rule", ["event:win=1,loss=0", "event~^(win|loss)$", "any(event.str.startswith('win'))"])
def test_an_outcome_in_markup_is_not_passed_over(rule):
    frame = {"subject": 1, "event": ["Left", "win", "Right", "loss", "Left", "<i>win</i>"]}
    with pytest.raises(hb.InputError, match=r"row 6.* may or may not be the label 'win'"):
        hb.read_log(frame, columns={"choice": "event", "reward": rule}, trial_start="event in ['Left', 'Right']")


def test_a_rare_spelling_stops_a_filter_or_a_context_unless_it_is_named():
    frame = LOG.assign(phase=["main*"] + ["main"] * 35)
    for options in ({"where": "phase == 'main'"}, {"columns": {"context": "phase"}}):
        with pytest.raises(hb.InputError, match=r"row 1.* may or may not be the label 'main'"):
            hb.read_log(frame, **options)
    assert len(hb.read_log(frame, where="phase == 'main' and phase != 'main*'").table) == 35
    assert len(hb.read_log(LOG.assign(cue=["A", "A*"] * 18), where="cue == 'A'").table) == 18
    assert len(hb.read_log(LOG.assign(cue=["CS+"] + ["CS"] * 35), where="cue == 'CS'").table) == 35


def test_a_trial_that_lost_its_first_row_is_not_merged():
    assert_reads_as(ONE, events(), columns=BY_EVENT, trial_start="event == 'cue'")
    assert_reads_as(ONE, events().iloc[sorted([*range(36), 4, 5])], columns=BY_EVENT, trial_start="event == 'cue'")
    with pytest.raises(hb.InputError, match="row 16, column 'event': 'press' comes twice in one trial"):
        hb.read_log(events().drop(index=15), columns=BY_EVENT, trial_start="event == 'cue'")


@pytest.mark.parametrize("blank", ["''", "'n/a'"])
def test_an_empty_cell_may_be_named_as_it_is_written(blank):
    assert len(hb.read_log(LOG.assign(key=["f", "n/a", ""] * 12), where=f"key != {blank}").table) == 12


def test_the_keys_f_and_n_are_not_both_false():
    frame = LOG.assign(key=["f", "n"] * 18, right=["f", "f", "n", "n"] * 9)
    assert len(hb.read_log(frame, where="key == right").table) == 18


@pytest.mark.parametrize("wrapper", ["(%s).between(1, 1)", "0 < (%s) < 2"])
def test_nested_comparisons_work_each_part_out_once(wrapper):
    condition = "trial > 6"
    for _ in range(40):
        condition = wrapper % condition
    assert len(hb.read_log(LOG, where=condition).table) == 18


def test_rules_that_share_their_sources_are_ordered_quickly():
    rules = {"x0": "trial + 0", "x1": "trial * 1"} | {f"x{n}": f"min(x{n - 1}, x{n - 2})" for n in range(2, 50)}
    assert hb.read_log(LOG, columns=rules).table["x49"].tolist() == LOG["trial"].tolist()


def test_a_long_list_takes_no_more_memory_than_a_short_one():
    frame, peaks = small_study(2, 2500), []
    for length in (10, 10, 500):
        tracemalloc.start()
        hb.read_log(frame, where=f"trial in {list(range(length))}")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 5e6


@pytest.mark.parametrize("pattern", ["^(a|aa)+$", "((a{999}){999}){999}"])
def test_no_pattern_searches_for_ever(monkeypatch, pattern):
    monkeypatch.setattr(patterns, "_SECONDS", 0.05)
    for options in ({"where": f"text.str.contains('{pattern}')"}, {"columns": {"part": f"text~{pattern}"}}):
        with pytest.raises(hb.InputError, match=r"too intricate|repeats too much"):
            hb.read_log(LOG.assign(text="a" * 60 + "b"), **options)


def test_other_wide_tables():
    Path("log.rds").write_bytes(lab.rds(r_frame({name: WIDE[name].to_numpy(float) for name in WIDE})))
    assert_reads_as(LOG, "log.rds")
    assert_reads_as(LOG, "log.rds", axes="subject,trial")
    assert "bdi_21" in assert_reads_as(LOG, WIDE.assign(**{f"bdi_{item}": 1 for item in range(1, 22)})).table
    assert_reads_as(LOG, pd.read_csv(saved(WIDE, header=[name.partition("_")[0] for name in WIDE])))


def test_wide_headings_that_cannot_be_matched():
    with pytest.raises(hb.InputError, match="'choice' is numbered from 0 to 11, but 'reward' from 1 to 12"):
        hb.read_log(WIDE.rename(columns={f"choice_{trial + 1}": f"choice_{trial}" for trial in range(12)}))
    names = [f"{name}_b{block}_t{trial}" for name in ("choice", "reward") for block in (1, 2) for trial in range(6)]
    with pytest.raises(hb.InputError, match="two numbers in headings such as 'choice_b1_t0'"):
        hb.read_log(WIDE.set_axis(["subject", *names], axis=1))


def test_a_miss_among_vectors_is_a_trial():
    savemat("log.mat", {name: np.append(ONE[name], [np.nan] * 3) for name in BARE})
    assert_reads_as(ONE, "log.mat")


def test_items_of_a_list_that_differ():
    first, *others = (
        {name: rows[name].to_numpy() for name in ("choice", "reward")} for _, rows in LOG.groupby("subject")
    )
    savemat("log.mat", {"data": cell([{"Choice": first["choice"], "reward": first["reward"]}, *others])})
    assert_reads_as(LOG, "log.mat", axes="subject,trial")
    savemat("log.mat", {"data": cell([{"resp": first["choice"], "out": first["reward"]}, *others])})
    with pytest.raises(hb.InputError, match=r"item 1 has 'data\.resp' but no 'data\.choice'"):
        hb.read_log("log.mat", axes="subject,trial")
    savemat("log.mat", {"data": struct_array([*BARE.to_dict("records"), {"choice": [1.0, 2.0], "reward": 2.0}])})
    with pytest.raises(hb.InputError, match=r"item 13 of 'data\.choice' has 2 values"):
        hb.read_log("log.mat")


def test_matlabs_big_endian_files():
    def element(kind, body):
        return struct.pack(">II", kind, len(body)) + body + b"\0" * (-len(body) % 8)

    version_4, version_5 = b"", b"MATLAB 5.0 MAT-file".ljust(116) + b"\0" * 8 + b"\1\0MI"
    for name, values in VECTORS.items():
        numbers = values.astype(">f8").tobytes()
        version_4 += struct.pack(">5i", 1000, len(values), 1, 0, len(name) + 1) + name.encode() + b"\0" + numbers
        about = element(6, struct.pack(">II", 6, 0)) + element(5, struct.pack(">ii", len(values), 1))
        version_5 += element(14, about + element(1, name.encode()) + element(9, numbers))
    for content in (version_4, version_5):
        Path("log.mat").write_bytes(content)
        assert_reads_as(LOG, "log.mat")


@pytest.mark.parametrize("words", [("win", "loss"), ("Gewinn", "Verlust")])
def test_codes_that_only_number_their_labels_are_no_outcomes(words):
    coded = LOG.assign(reward=LOG["reward"].map({2.0: 1, 0.1: 2}))
    coded.loc[0, "reward"] = 9
    pyreadstat.write_sav(coded, "log.sav", variable_value_labels={"reward": dict(enumerate(words, 1))})
    with pytest.raises(hb.InputError, match="To give words their values"):
        hb.read_log("log.sav", no_outcome=9)
    expected = LOG.assign(reward=LOG["reward"].mask(LOG.index == 0))
    assert_reads_as(expected, "log.sav", no_outcome=9, columns={"reward": f"reward:{words[0]}=2,{words[1]}=0.1"})


def test_codes_for_a_miss_beside_labels_or_without_them():
    coded = LOG.fillna({"choice": 9})
    pyreadstat.write_sav(coded, "log.sav", variable_value_labels={"choice": {1: "1", 2: "2", 9: "no answer"}})
    assert_reads_as(LOG, "log.sav", missed=9)
    Path("log.rds").write_bytes(lab.rds(r_frame(VECTORS | {"choice": R(coded["choice"].to_numpy(), na_values=9.0)})))
    assert_reads_as(LOG, "log.rds")


def test_files_have_all_labels_or_all_codes():
    for name, rows in LOG.assign(drug=[3] + [1, 2] * 17 + [1]).groupby("subject"):
        pyreadstat.write_sav(rows, f"s{name}.sav", variable_value_labels={"drug": {1: "on", 2: "off"}})
    assert hb.read_log("s*.sav").table["drug"].tolist() == [3] + [1, 2] * 17 + [1]


def test_eprimes_procedures_with_responses_of_their_own(check):
    kinds = zip(["Gain", "Loss"] * 6, BARE.astype(object).fillna("").to_numpy(), strict=True)
    frames = [(3, {"Procedure": kind, f"{kind}.RESP": choice, "Points": points}) for kind, (choice, points) in kinds]
    written(eprime(1, [*frames, (2, {"Procedure": "Block"})]), "log.txt")
    assert trials_of(check.read(check.suggested("log.txt"))) == trials_of(hb.read_log(ONE))


def test_what_eprimes_block_logs_does_not_hide_its_trials():
    frames = []
    for choice, points in BARE.astype(object).fillna("").to_numpy():
        frames += [(4, {"Procedure": "Feedback", "Points": points}), (3, {"Procedure": "Trial", "Slide.RESP": choice})]
    written(eprime(1, [*frames, (2, {"Procedure": "Block", "Slide.RESP": "{SPACE}", "Points": 17})]), "log.txt")
    assert_reads_as(ONE, "log.txt", columns={"choice": "Slide.RESP", "reward": "Points"})


def test_a_table_with_no_header_may_begin_with_a_miss():
    frame = ONE[2:].assign(choice=ONE["choice"].map({1: "L", 2: "R"}))
    saved(frame[["choice", "reward"]], header=False, na_rep="NaN")
    assert_reads_as(frame, "log.csv", columns={"subject": "source", "choice": "1", "reward": "2"})


def test_a_lone_event_with_a_list_is_one_trial():
    trials = [{"subject": 1, "choice": choice, "reward": choice, "offered": [1, 2]} for choice in (1, 2)]
    written(json.dumps(trials), "logs/1.json")
    written(json.dumps([trials[0] | {"subject": 2}]), "logs/2.json")
    assert len(hb.read_log("logs").table) == 3


@pytest.mark.parametrize(("name", "text"), [("cy.xlsx", "PK\3\4"), ("cy.txt", "choice,reward\n1,0\n2,1,1\n")])
def test_a_faulty_log_with_another_name_and_ending_stops_its_folder(name, text):
    written(LOG.to_csv(index=False), "logs/ann.csv")
    with pytest.raises(hb.InputError, match=name):
        hb.read_log(Path(written(text, f"logs/{name}")).parent)


def test_a_study_file_in_the_place_of_a_log():
    with pytest.raises(hb.InputError, match="after --study"):
        hb.read_log(written('logs = "log.csv"\n', "study.toml"))


def test_what_is_repeated_counts_each_time(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 1_000_000)
    pd.DataFrame(np.zeros((200_000, 4), np.int8)).add_prefix("x").to_parquet("log.parquet")
    save_to_mat("cells.mat", VECTORS | {"many": cell([np.zeros(5000), *[np.zeros(1)] * 40])})
    with h5py.File("cells.mat", "r+") as file:
        file["many"][...] = np.full(file["many"].shape, file["many"][0, 0])
    ragged = cell([np.zeros(2000), *[np.zeros(2)] * 30])
    savemat("ragged.mat", VECTORS | dict.fromkeys(["a", "b", "c"], ragged))
    for name in ("log.parquet", "cells.mat", "ragged.mat"):
        with pytest.raises(hb.InputError, match="over 1 MB when unpacked"):
            hb.read_log(name)


def test_parquets_repeated_text_is_not_written_out(monkeypatch):
    frame = small_study(2, 1000)
    text = pa.DictionaryArray.from_arrays(np.zeros(len(frame), np.int32), ["x" * 100_000])
    pyarrow.parquet.write_table(pa.table(frame).append_column("text", text), "log.parquet", store_schema=False)
    sizes, read = [], pd.read_parquet

    def measured(*arguments, **options):
        table = read(*arguments, **options)
        sizes.append(table.memory_usage(deep=True).sum())
        return table

    monkeypatch.setattr(pd, "read_parquet", measured)
    assert_reads_as(frame, "log.parquet")
    assert sizes[0] < 1e6
