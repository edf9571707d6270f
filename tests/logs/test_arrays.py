"""What MATLAB, R, SPSS and Stata save."""

import bz2
import gzip
import json
import lzma
import struct
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matio import save_to_mat
from scipy.io import savemat

import hbelief as hb
from hbelief.logs import limits
from tests.support import lab_files as lab
from tests.support.advice import Checker
from tests.support.lab_files import R, assert_reads_as, cell, r_array, r_factor, r_frame, small_study, struct_array

LOG = small_study()
NAMES = list(LOG)
VECTORS = {name: LOG[name].to_numpy(float) for name in LOG}
OF_TRIALS = ["context", "choice", "reward"]
SUBJECTS = [{name: rows[name].to_numpy(float) for name in OF_TRIALS} for _, rows in LOG.groupby("subject")]
MATRICES = {name: VECTORS[name].reshape(3, 12) for name in OF_TRIALS}
CUBE = np.stack(list(MATRICES.values()), axis=-1)
BY_NUMBER = {"columns": {"subject": "1", "context": "3", "choice": "4", "reward": "5"}}
IN_CUBE = {"columns": {"context": "1", "choice": "2", "reward": "3"}}
EMPTY = np.zeros((0, 0))


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def records(frame):
    return [{name: EMPTY if np.isnan(value) else value for name, value in row.items()} for _, row in frame.iterrows()]


WORKSPACES = {
    "vectors, with what a loop left": (
        {"data": VECTORS, "trial": 12.0, "choice": 1.0, "keyCode": np.zeros(256), "picture": np.ones((50, 40))},
        {},
    ),
    "a matrix": ({"M": LOG.to_numpy(), "seed": 3.0}, BY_NUMBER),
    "a matrix and its names": ({"M": LOG.to_numpy(), "header": cell(NAMES)}, {}),
    "the same on its side": ({"M": LOG.to_numpy().T, "header": cell(NAMES)}, {}),
    "in single precision": ({"M": LOG.to_numpy(np.float32)}, BY_NUMBER),
    "a cell array under its header": ({"C": np.array([NAMES, *LOG.to_numpy().tolist()], dtype=object)}, {}),
    "a struct for each trial": ({"trials": struct_array(records(LOG))}, {}),
    "a struct for each subject": (
        {"s": struct_array([{"subjID": f"p{n}"} | own for n, own in enumerate(SUBJECTS)])},
        {},
    ),
    "structs in structs": (
        {
            "s": struct_array(
                [{"subject": n, "t": struct_array(records(rows[OF_TRIALS]))} for n, rows in LOG.groupby("subject")]
            )
        },
        {},
    ),
    "a cell for each subject": ({name: cell(list(rows)) for name, rows in MATRICES.items()}, {"axes": "subject,trial"}),
    "a cell of matrices": ({"all": cell(list(CUBE))}, IN_CUBE | {"axes": "subject,trial,column"}),
    "a variable for each subject": (
        {f"s{n}": matrix for n, matrix in enumerate(CUBE)},
        IN_CUBE | {"axes": "subject,trial,column"},
    ),
    "subjects by trials": (MATRICES, {"axes": ["subject", "trial"]}),
    "trials by subjects": ({name: rows.T for name, rows in MATRICES.items()}, {"axes": "trial,subject"}),
    "three axes": ({"D": CUBE.transpose(1, 2, 0)}, IN_CUBE | {"axes": "trial,column,subject"}),
}


def as_hdf5(name, variables):
    def converted(value):
        if isinstance(value, dict):
            return struct_array([{key: converted(own) for key, own in value.items()}])
        if isinstance(value, np.ndarray) and (value.dtype == object or value.dtype.names):
            copy = value.copy()
            for field in [copy[key] for key in value.dtype.names] if value.dtype.names else [copy]:
                for place in np.ndindex(value.shape):
                    field[place] = converted(field[place])
            return copy
        return np.array([value]) if isinstance(value, str) else np.atleast_2d(value)

    save_to_mat(name, {key: converted(value) for key, value in variables.items()}, version="v7.3")


@pytest.mark.parametrize("layout", WORKSPACES)
@pytest.mark.parametrize("save", [savemat, as_hdf5])
def test_matlabs_layouts(layout, save):
    variables, options = WORKSPACES[layout]
    save("log.mat", variables)
    assert_reads_as(LOG, "log.mat", **options)


@pytest.mark.parametrize("version", ["v7", "v7.3"])
def test_matlabs_table_with_strings_and_categories(version):
    frame = LOG.assign(
        subject=LOG["subject"].map("p{}".format), context=pd.Categorical(LOG["context"].map({1: "a", 2: "b"}))
    )
    save_to_mat("log.mat", {"T": frame, "people": pd.DataFrame({"forced": np.ones(36)})}, version=version)
    assert assert_reads_as(frame, "log.mat").subjects == ["p1", "p2", "p3"]


def test_version_4_and_text_from_matlab():
    savemat("log.mat", {"M": LOG.to_numpy()}, format="4")
    assert_reads_as(LOG, "log.mat", **BY_NUMBER)
    np.savetxt("log.mat", LOG.to_numpy(), fmt="%16.7e")
    assert_reads_as(LOG, "log.mat", **BY_NUMBER)


@pytest.mark.slow
@settings(max_examples=10)
@given(lengths=st.lists(st.integers(4, 9), min_size=2, max_size=4), padded=st.booleans(), sideways=st.booleans())
def test_subjects_with_any_numbers_of_trials(lengths, padded, sideways):
    study = small_study(len(lengths), 9)
    frame = study[study["trial"] <= np.repeat(lengths, 9)]
    own = {name: [rows[name].to_numpy(float) for _, rows in frame.groupby("subject")] for name in OF_TRIALS}
    if padded:
        own = {
            name: np.array([np.pad(row, (0, 11 - len(row)), constant_values=np.nan) for row in rows])
            for name, rows in own.items()
        }
        savemat("log.mat", {name: rows.T if sideways else rows for name, rows in own.items()})
    else:
        savemat("log.mat", {name: cell(rows) for name, rows in own.items()}, oned_as="column" if sideways else "row")
    assert_reads_as(frame, "log.mat", axes="trial,subject" if padded and sideways else "subject,trial")


def test_axes_are_asked_for_and_never_guessed(hbelief_command):
    savemat("log.mat", MATRICES)
    assert Checker(hbelief_command).suggested("log.mat") == "log.mat --axes subject,trial"
    with pytest.raises(hb.InputError, match=r"names 3 axes, but log.mat holds choice \(3 × 12\)"):
        hb.read_log("log.mat", axes="subject,block,trial")


def test_a_file_for_each_subject_with_a_column_for_each_block(hbelief_command):
    Path("logs").mkdir()
    for number, own in enumerate(SUBJECTS):
        savemat(
            f"logs/s{number}.mat", {name: values.reshape(2, 6).T for name, values in own.items()} | {"age": 30 + number}
        )
    Path("logs/README.txt").write_text("Two blocks, each of six trials.")
    assert Checker(hbelief_command).suggested("logs") == "logs --axes trial,block"
    log = assert_reads_as(LOG, "logs", axes="trial,block")
    assert (log.table["block"].astype(int).tolist(), set(log.table["age"])) == (([1] * 6 + [2] * 6) * 3, {30, 31, 32})


def test_one_of_several_variables_is_named_after_a_colon():
    savemat("log.mat", {"practice": LOG.to_numpy()[:4], "main": LOG.to_numpy()})
    with pytest.raises(hb.InputError, match=r"main \(36 × 5\) or practice \(4 × 5\). Say which, as in log.mat:main"):
        hb.read_log("log.mat", **BY_NUMBER)
    assert_reads_as(LOG, "log.mat:main", **BY_NUMBER)
    with pytest.raises(hb.InputError, match=r"no variable 'mian'. It has 'practice', 'main'"):
        hb.read_log("log.mat:mian")


def test_vectors_that_do_not_match_are_refused():
    short = [own | {"reward": own["reward"][: 12 - number % 2]} for number, own in enumerate(SUBJECTS)]
    savemat("log.mat", {"s": struct_array(short)})
    with pytest.raises(hb.InputError, match="differ in size in item 2"):
        hb.read_log("log.mat", axes="subject,trial")
    savemat("log.mat", VECTORS | {"context": VECTORS["context"][:-1]})
    with pytest.raises(hb.InputError, match=r"choice \(36\) and context \(35\)"):
        hb.read_log("log.mat")


def in_letters(values, letters):
    return "".join(" " if np.isnan(value) else letters[int(value) - 1] for value in values)


@pytest.mark.parametrize("save", [savemat, as_hdf5])
def test_a_text_with_a_letter_for_each_trial(save):
    expected = LOG.assign(choice=LOG["choice"].map({1: "f", 2: "j"}), context=LOG["context"].map({1: "a", 2: "b"}))
    texts = {"choice": in_letters(LOG["choice"], "fj"), "context": in_letters(LOG["context"], "ab")}
    save("log.mat", VECTORS | texts | {"key": "leftarrow"})
    assert_reads_as(expected, "log.mat")
    each = [own | {key: text[12 * n : 12 * n + 12] for key, text in texts.items()} for n, own in enumerate(SUBJECTS)]
    save("log.mat", {"s": struct_array([own | {"subject": f"0000000{n}"} for n, own in enumerate(each)])})
    assert assert_reads_as(expected, "log.mat").subjects[1].endswith("1")
    save("log.mat", {key: np.array([own[key] for own in each]) for key in OF_TRIALS})
    assert_reads_as(expected, "log.mat", axes="subject,trial")
    save("log.mat", VECTORS | {"choice": texts["choice"].replace(" ", "")})
    with pytest.raises(hb.InputError, match=r"differ in size, as choice \(33\)"):
        hb.read_log("log.mat")


def test_an_empty_cell_is_a_missed_trial_or_a_subject_who_is_named():
    savemat("log.mat", {"s": cell([SUBJECTS[0], EMPTY, *SUBJECTS[1:]])})
    log = assert_reads_as(LOG, "log.mat", axes="subject,trial")
    assert log.subjects == ["1", "3", "4"] and "no trials in item '2'" in " ".join(log.reading.notes)

    def trials(rows):
        return cell([EMPTY if row.isna().any() else dict(row) for _, row in rows[["choice", "reward"]].iterrows()])

    savemat("log.mat", {"t": trials(LOG[:12])})
    assert_reads_as(LOG[:12].drop(columns="context"), "log.mat")
    savemat("log.mat", {"s": cell([trials(rows) for _, rows in LOG.groupby("subject")])})
    assert_reads_as(LOG.drop(columns="context"), "log.mat", axes="subject,trial")


FRAME = r_frame(
    VECTORS
    | {"subject": r_factor(LOG["subject"].astype(str), ["3", "1", "2"]), "trial": LOG["trial"].to_numpy()}
    | {"choice": r_factor(LOG["choice"].map("{:.0f}".format), ["2", "1"])},
    ("tbl_df", "tbl", "data.frame"),
)
PEOPLE = r_frame({"subject": np.array([1, 2, 3]), "group": r_factor("bab", ["a", "b"])})
OF_R = {
    "a tibble with factors": (lab.rds(FRAME), {}),
    "a workspace": (lab.rdata(people=PEOPLE, trials=FRAME, helper=lab.R_FUNCTION, n=lab.r_sequence(50)), {}),
    "a list of data frames": (
        lab.rds([r_frame({"subject": np.full(12, n)} | own) for n, own in enumerate(SUBJECTS)]),
        {},
    ),
    "a named list": (
        lab.rds({name: r_frame(own) for name, own in zip("abc", SUBJECTS, strict=True)}),
        {"axes": "subject,trial"},
    ),
    "a nested tibble": (lab.rds(r_frame({"subject": np.array([1, 2, 3]), "data": list(map(r_frame, SUBJECTS))})), {}),
    "a list for Stan": (
        lab.rds({"N": 3, "T": 12} | {name: r_array(rows) for name, rows in MATRICES.items()}),
        {"axes": "subject,trial"},
    ),
    "a matrix with names": (lab.rds(r_array(LOG.to_numpy(), None, NAMES)), {}),
    "a matrix of text": (lab.rds(r_array(LOG.to_numpy().astype(str), None, NAMES)), {}),
    "an array": (lab.rdata(trials=r_array(CUBE)), IN_CUBE | {"axes": "subject,trial,column"}),
    "an array with names": (
        lab.rds(
            R(
                CUBE.ravel(order="F"),
                dim=np.array(CUBE.shape),
                dimnames={"subj": np.array(list("abc")), "trial": None, "what": np.array(OF_TRIALS)},
            )
        ),
        {},
    ),
}


@pytest.mark.parametrize("layout", OF_R)
def test_rs_layouts(layout):
    content, options = OF_R[layout]
    Path("log.RData").write_bytes(gzip.compress(content))
    assert_reads_as(LOG, "log.RData", **options)


@pytest.mark.parametrize("compress", [bytes, bz2.compress, lzma.compress])
def test_rs_other_compressions_and_covariates_from_the_same_file(compress):
    Path("study.rda").write_bytes(compress(OF_R["a workspace"][0]))
    log = assert_reads_as(LOG, "study.rda:trials", covariates="study.rda:people")
    assert log.table.groupby("subject")["group"].first().tolist() == ["b", "a", "b"]


@pytest.mark.parametrize(
    "document",
    [
        LOG.to_json(),
        json.dumps({"version": 2, "results": LOG.astype(object).where(LOG.notna(), None).to_dict("list")}),
        json.dumps(
            {
                "people": [
                    {"subject": n, "rounds": json.loads(rows[OF_TRIALS].to_json(orient="records"))}
                    for n, rows in LOG.groupby("subject")
                ]
            }
        ),
    ],
)
def test_json_that_holds_arrays(document):
    Path("log.json").write_text(document)
    assert_reads_as(LOG, "log.json")


CODED = LOG.assign(group=LOG["subject"], won=(LOG["reward"] > 1).astype(float), choice=LOG["choice"].fillna(9))
LABELS = {
    "group": {1: "control", 2: "mild", 3: "severe"},
    "won": {0: "loss", 1: "win"},
    "choice": {1: "A", 2: "B", 9: "none"},
}
WORDED = LOG.assign(choice=LOG["choice"].map({1: "A", 2: "B"}))


def in_spss():
    pyreadstat.write_sav(CODED, "log.zsav", compress=True, variable_value_labels=LABELS, missing_ranges={"choice": [9]})
    return "log.zsav"


def in_stata():
    frame = CODED.astype({"reward": np.float32, "group": int, "won": int}).assign(choice=LOG["choice"])
    frame.to_stata("log.dta", value_labels=LABELS, write_index=False, version=118)
    return "log.dta"


def from_haven():
    def labelled(name, **missing):
        labels = R(np.array(list(LABELS[name]), dtype=float), names=np.array(list(LABELS[name].values())))
        return R(CODED[name].to_numpy(float), labels=labels, class_=np.array(["haven_labelled"]), **missing)

    columns = {name: labelled(name) for name in LABELS} | {"choice": labelled("choice", na_values=9.0)}
    Path("log.rds").write_bytes(lab.rds(r_frame(VECTORS | columns)))
    return "log.rds"


@pytest.mark.parametrize("save", [in_spss, in_stata, from_haven])
def test_labels_name_things_and_codes_are_numbers(save):
    table = assert_reads_as(WORDED, path := save()).table
    assert table.drop_duplicates("subject")[["group", "group_code"]].to_numpy().tolist() == [
        ["control", 1],
        ["mild", 2],
        ["severe", 3],
    ]
    for rule in ("won", "won:win=1,loss=0", "won:1=1,0=0", "won == 'win'"):
        assert_reads_as(WORDED.assign(reward=CODED["won"]), path, columns={"reward": rule})


def test_a_wide_tables_columns_have_all_labels_or_all_codes():
    frame = pd.concat([pd.DataFrame(MATRICES[name]).add_prefix(f"{name}_") for name in OF_TRIALS], axis=1)
    labels = {f"choice_{trial}": {1: "A", 2: "B"} for trial in range(12)}
    pyreadstat.write_sav(frame, "log.sav", variable_value_labels=labels)
    assert_reads_as(WORDED, "log.sav")
    pyreadstat.write_sav(frame.assign(choice_2=9), "log.sav", variable_value_labels=labels)
    assert_reads_as(LOG, "log.sav", missed=9)


ZEROS = np.zeros(300_000)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.mat", lambda name: savemat(name, VECTORS | {"z": ZEROS}, do_compression=True)),
        ("a.mat", lambda name: as_hdf5(name, VECTORS | {"z": ZEROS})),
        ("a.rds", lambda name: Path(name).write_bytes(gzip.compress(lab.rds(VECTORS | {"z": ZEROS})))),
        ("a.rds", lambda name: Path(name).write_bytes(lab.rds(VECTORS | {"z": lab.r_sequence(2e9)}))),
        ("a.zsav", lambda name: pyreadstat.write_sav(pd.DataFrame({"choice": ZEROS}), name, compress=True)),
    ],
)
def test_variables_count_as_they_are_when_unpacked(monkeypatch, name, save):
    monkeypatch.setattr(limits, "MAX_BYTES", 1_000_000)
    save(name)
    assert Path(name).stat().st_size < 100_000
    with pytest.raises(hb.InputError, match="over 1 MB when unpacked"):
        hb.read_log(name)


@pytest.mark.parametrize("inner", [cell([1.0] * 7), struct_array([{"a": 1.0}] * 7), np.ones((1, 7))])
def test_an_array_counts_at_the_size_that_it_declares(monkeypatch, inner):
    monkeypatch.setattr(limits, "MAX_BYTES", 1_000_000)
    savemat("log.mat", VECTORS | {"outer": {"name": "abc", "inner": inner}})
    assert_reads_as(LOG, "log.mat")
    content, sizes = Path("log.mat").read_bytes(), struct.Struct("=4i").pack
    Path("log.mat").write_bytes(content.replace(sizes(5, 8, 1, 7), sizes(5, 8, 1000, 1000)))
    with pytest.raises(hb.InputError, match="over 1 MB when unpacked"):
        hb.read_log("log.mat")


def test_a_link_to_another_file_is_not_followed():
    as_hdf5("other.mat", VECTORS)
    as_hdf5("log.mat", {"reward": VECTORS["reward"]})
    with h5py.File("log.mat", "r+") as file:
        file["choice"] = h5py.ExternalLink("other.mat", "choice")
    with pytest.raises(hb.InputError, match="links to other places"):
        hb.read_log("log.mat")


@pytest.mark.parametrize("ending", ["mat", "rds", "zsav", "dta"])
@pytest.mark.slow
@settings(max_examples=10)
@given(share=st.floats(0.01, 0.9))
def test_a_file_that_was_cut_short_is_never_read_in_part(ending, share):
    savemat("log.mat", {"data": VECTORS}, do_compression=True)
    path = Path({"mat": lambda: "log.mat", "rds": from_haven, "zsav": in_spss, "dta": in_stata}[ending]())
    content = path.read_bytes()
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(hb.InputError):
        hb.read_log(path)


def test_the_fields_matlab_files(public):
    rules = {"choice": "cho", "reward": "out", "forgone": "cou", "context": "sta"}
    ours = hb.read_log(public / "data/palminteri2023/P2017b.mat", axes="subject,trial", columns=rules)
    theirs = hb.read_log(public / "data/logs/palminteri2017.csv")
    assert np.array_equal(ours.table[["reward", "forgone"]], theirs.table[["reward", "forgone"]])
    rules = {"choice": "6", "reward": "6:1=column4,0=column5", "forced": "not 7", "block": "cumsum(column3 == 1)"}
    ours = hb.read_log(public / "data/chambon2020/Experiment1", columns=rules)
    theirs = hb.read_log(public / "data/logs/agency-human.csv")
    assert np.array_equal(ours.table[["reward", "forced"]], theirs.table[["reward", "forced"]])
