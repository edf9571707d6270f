"""Tables that have no header, or not one row for each trial."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hbelief as hb
from tests.support.advice import Checker, saved
from tests.support.lab_files import assert_reads_as, eprime, small_study, trials_of

LOG = small_study()
ONE = LOG[LOG["subject"] == 1]
BY_NUMBER = {"subject": "1", "context": "3", "choice": "4", "reward": "5"}
SAVING = st.fixed_dictionaries(
    {
        "marks": st.sampled_from([",.", ";,", ";.", "\t.", "\t,", "|."]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "line_end": st.sampled_from(["\n", "\r\n", "\r"]),
        "title": st.sampled_from(["", "\n", "Study 2, final\n\n"]),
        "ending": st.sampled_from(["", "\n\n"]),
        "quoting": st.sampled_from([0, 1]),
    }
)
"""Ways in which people and spreadsheets save text."""


@pytest.fixture(autouse=True)
def check(hbelief_command):
    return Checker(hbelief_command)


def resaved(frame, name, way, **options):
    text = frame.to_csv(
        sep=way["marks"][0], decimal=way["marks"][1], quoting=way["quoting"], **{"index": False} | options
    )
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes((way["title"] + text + way["ending"]).replace("\n", way["line_end"]).encode(way["encoding"]))
    return name


@pytest.mark.slow
@settings(max_examples=10)
@given(way=SAVING, words=st.booleans(), start=st.sampled_from([0, 2]))
def test_a_table_with_no_header(way, words, start):
    frame = LOG[start:].assign(context=LOG["context"].map({1: "forced", 2: "free"})) if words else LOG[start:]
    assert_reads_as(frame, resaved(frame, "log.csv", way, header=False), columns=BY_NUMBER)


def test_columns_by_number_are_explained():
    LOG.to_excel("log.xlsx", header=False, index=False, startrow=1, startcol=1)
    assert_reads_as(LOG, "log.xlsx", columns=BY_NUMBER)
    with pytest.raises(hb.InputError, match=r"has no header, so its 5 columns go by number.*\(2\) 1, 2, 3, 4;"):
        hb.read_log(saved(LOG, header=False))
    with pytest.raises(hb.InputError, match="--column subject=source"):
        hb.read_log("log.csv", columns={"choice": "4", "reward": "5"})
    with pytest.raises(hb.InputError, match=r"row 1, column 'column5': '#DIV/0!'"):
        faulty = LOG.assign(reward=LOG["reward"].astype(object).mask(LOG.index == 0, "#DIV/0!"))
        hb.read_log(saved(faulty, "faulty.csv", header=False), columns=BY_NUMBER)
    with pytest.raises(hb.InputError, match="5 may be a column or a value"):
        hb.read_log("log.csv", columns=BY_NUMBER | {"reward": "4:1=5,2=3"})


def test_a_header_of_numbers_is_still_a_header():
    path = saved(LOG.set_axis(range(5), axis=1))
    assert_reads_as(LOG, path, columns={"subject": "0", "context": "2", "choice": "3", "reward": "4"})


def test_rs_row_names_have_no_heading():
    rows = LOG.to_csv(sep=" ", header=False, na_rep="NA").splitlines()
    lines = [" ".join(f'"{name}"' for name in LOG), *('"{}" {}'.format(*row.split(" ", 1)) for row in rows)]
    Path("log.txt").write_text("\n".join(lines))
    assert_reads_as(LOG, "log.txt")


def wide(name, heading="{name}_{trial}"):
    grid = LOG.pivot(index="subject", columns="trial", values=name)
    return grid.rename(columns=lambda trial: heading.format(name=name, trial=trial))


@pytest.mark.slow
@settings(max_examples=10)
@given(way=SAVING, heading=st.sampled_from(["{name}_{trial}", "{name}.{trial}", "{name}{trial:02}", "T{trial}_{name}"]))
def test_a_row_for_each_subject(way, heading):
    frame = pd.concat([wide(name, heading) for name in ("context", "choice", "reward")], axis=1).sort_index(axis=1)
    log = assert_reads_as(LOG, resaved(frame.assign(age=[30, 40, 50]), "log.csv", way, index=True))
    assert log.table["age"].tolist() == np.repeat([30, 40, 50], 12).tolist()


@pytest.mark.slow
@settings(max_examples=10)
@given(
    way=SAVING, label=st.sampled_from([False, "", "subject"]), heading=st.sampled_from(["{name}_{trial}", "V{trial}"])
)
def test_a_file_for_each_variable(way, label, heading):
    for name, order in (("context", [1, 2, 3]), ("choice", [1, 2, 3]), ("reward", [3, 1, 2])):
        resaved(
            wide(name, heading).loc[order].rename("P_{}".format), f"wide/{name}.csv", way, index=True, index_label=label
        )
    assert assert_reads_as(LOG, "wide").subjects == ["P_1", "P_2", "P_3"]


@pytest.mark.parametrize("axes", ["subject,trial", "trial,subject"])
def test_bare_matrices_in_files_or_sheets(axes):
    Path("wide").mkdir()
    with pd.ExcelWriter("log.xlsx") as book:
        for name in ("context", "choice", "reward"):
            grid = wide(name) if axes.startswith("subject") else wide(name).T
            saved(grid, f"wide/{name}.csv", header=False, na_rep="NaN")
            grid.to_excel(book, sheet_name=name, header=False, index=False, na_rep="NaN")
    assert_reads_as(LOG, "wide", axes=axes)
    assert_reads_as(LOG, "log.xlsx", axes=axes)


def test_wide_files_must_match():
    Path("wide").mkdir()
    wide("choice").to_csv("wide/choice.csv")
    for frame, message in (
        (wide("reward")[:2], "not the same ones: see '3'"),
        (wide("reward").iloc[:, :9], "has 9 trials"),
    ):
        frame.to_csv("wide/reward.csv")
        with pytest.raises(hb.InputError, match=message):
            hb.read_log("wide")


def test_numbered_columns_of_a_trial_do_not_make_a_table_wide():
    frame = LOG.rename(columns={"choice": "key"}).assign(**{f"arm{arm}": arm for arm in range(1, 7)})
    assert_reads_as(LOG, frame, columns={"choice": "key"})


def events_of(frame, sides):
    rows = []
    for number, (row, swapped) in enumerate(zip(frame.itertuples(), sides, strict=True)):
        places = [2, 1] if swapped else [1, 2]
        rows.append((10.0 * number, "Cue (left, right): {},{}".format(*places), row.context))
        if row.choice > 0:
            rows.append((10.0 * number + 1, f"Press: {('left', 'right')[places.index(row.choice)]}", None))
        outcome = {2: "win", 0.1: "loss"}.get(row.reward, "too slow")
        rows.append((10.0 * number + 2.5, f"Outcome: {outcome}", 7))
    return pd.DataFrame([(-5.0, "Start", None), *rows], columns=["onset", "trial_type", "value"])


OF_EVENTS = {
    "choice": "side:left=left,right=right",
    "side": r"trial_type~Press: (\w+)",
    "left": r"trial_type~: (\w+),",
    "right": r"trial_type~,(\w+)$",
    "reward": "trial_type:Outcome: win=2,Outcome: loss=0.1",
    "context": "first(value)",
}
AT_CUES = "trial_type.str.startswith('cue')"


@pytest.mark.slow
@settings(max_examples=10)
@given(way=SAVING, sides=st.lists(st.booleans(), min_size=12, max_size=12), by_kind=st.booleans())
def test_bids_events(way, sides, by_kind):
    events = events_of(ONE, sides).replace("Press: left", "Press:\xa0left")
    path = resaved(events.sort_values("trial_type") if by_kind else events, "sub-01_events.tsv", way, na_rep="n/a")
    log = assert_reads_as(ONE, path, columns=OF_EVENTS, trial_start=AT_CUES)
    assert log.reading.skipped["before the first trial"] == 1
    assert "No rule reads 1 cell of 'trial_type', which hold 'Outcome: too slow'." in log.reading.notes


def test_rows_that_disagree_within_a_trial_are_refused():
    events = events_of(ONE, [False] * 12).assign(subject=1)
    with pytest.raises(
        hb.InputError, match=r"row 4: for the reward, column 'value' gives '7'.*first\(value, CONDITION\)"
    ):
        hb.read_log(events, columns=OF_EVENTS | {"reward": "value"}, trial_start=AT_CUES)
    with pytest.raises(hb.InputError, match=r"for the side.*mend --trial-start"):
        hb.read_log(
            events,
            columns={name: OF_EVENTS[name] for name in list(OF_EVENTS)[:4]} | {"reward": "last(value)"},
            trial_start="onset == 0",
        )
    with pytest.raises(hb.InputError, match=r"holds for none of the 36 rows.*no row has 'cue'"):
        hb.read_log(events, columns=OF_EVENTS, trial_start="trial_type == 'cue'")


@pytest.mark.slow
@settings(max_examples=10)
@given(way=SAVING, pellets=st.lists(st.booleans(), min_size=4, max_size=10))
def test_a_feeders_stream_of_two_animals(way, pellets):
    pokes, rows = (
        [(side, pellet) for side, pellet in zip(["Left", "Right"] * 9, [True, False, *pellets], strict=False)],
        [],
    )
    for side, pellet in pokes:
        own = [side, f"{side}inTimeout", *["Pellet"] * pellet]
        rows += [(device, event) for event in own for device in (4, 5)]
    path = resaved(pd.DataFrame(rows, columns=["Device", "Event"]), "feeder.csv", way)
    rules = {"subject": "device", "choice": "event", "reward": "any(event == 'Pellet')"}
    log = hb.read_log(path, columns=rules, trial_start="event in ['Left', 'Right']")
    assert trials_of(log) == [[[None, side, pellet] for side, pellet in pokes]] * 2


def test_an_event_that_is_spelt_otherwise_is_not_passed_over():
    events = {"subject": 1, "event": ["Left", "Pellet", "Right", "Left.", "Pellet"]}
    with pytest.raises(hb.InputError, match=r"row 4, column 'event': 'Left.' may or may not be the label 'Left'"):
        rules = {"choice": "event", "reward": "any(event == 'Pellet')"}
        hb.read_log(events, columns=rules, trial_start="event in ['Left', 'Right']")


def screens(numbered):
    events = [{"trial_type": "instructions", "rt": 5000}]
    for row in json.loads(ONE.to_json(orient="records")):
        number = {"trial": row["trial"]} if numbered else {}
        events.append({"task": "choice", "context": row["context"], "response": row["choice"]} | number)
        events.append({"task": "feedback", "response": None, "outcome": row["reward"]} | number)
    return [{"trial_type": "html-keyboard-response"} | event for event in events]


@pytest.mark.parametrize("numbered", [True, False])
def test_an_outcome_on_jspsychs_next_row(check, numbered):
    Path("1.json").write_text(json.dumps(screens(numbered)))
    arguments = check.suggested("1.json")
    assert "--trial-start" in arguments
    assert trials_of(check.read(arguments)) == trials_of(hb.read_log(ONE))


def test_a_button_that_ends_the_feedback_is_no_choice(check):
    events = [event | {"response": 1} if event.get("task") == "feedback" else event for event in screens(False)]
    options = {"trial_start": "task == 'choice'"}
    with pytest.raises(hb.InputError, match="for the choice, column 'response'"):
        hb.read_log(events, columns={"subject": "trial_type.notna()"}, **options)
    assert_reads_as(ONE, [events], columns={"choice": "first(response, task == 'choice')"}, **options)
    Path("1.json").write_text(json.dumps([event | {"a": 1, "b": 2} for event in events]))
    for rule in ("", "--column choice=response:1=a,2=b"):
        arguments = check.suggested(f"""1.json --trial-start "task == 'choice'" {rule}""")
        assert trials_of(check.read(arguments)) == trials_of(hb.read_log(ONE))


def test_a_test_phase_in_a_file_with_no_outcomes():
    Path("logs").mkdir()
    saved(ONE[:8].drop(columns="subject"), "logs/p1_learning.csv")
    saved(ONE[8:].drop(columns=["subject", "reward"]), "logs/p1_test.csv")
    subject = {"subject": r"source~(p\d+)"}
    assert_reads_as(ONE.assign(reward=ONE["reward"][:8]), "logs", columns=subject)
    with pytest.raises(hb.InputError, match="subject 'p1_test' is in no file that has one"):
        hb.read_log("logs")
    saved(ONE[8:].drop(columns="subject").rename(columns={"reward": "points"}), "logs/p1_test.csv")
    with pytest.raises(hb.InputError, match=r"p1_test.csv has no 'reward' column"):
        hb.read_log("logs", columns=subject)


WITHIN = LOG.assign(trial=LOG.groupby(["subject", "context"]).cumcount() + 1)


def test_trials_numbered_within_their_context(check):
    assert hb.read_log(WITHIN).fingerprint == hb.read_log(LOG).fingerprint
    assert np.array_equal(
        hb.read_log(WITHIN.sample(frac=1, random_state=0)).lanes.outcome, hb.read_log(LOG).lanes.outcome
    )
    assert check.suggested(saved(WITHIN.rename(columns={"context": "split_by"}))) == "log.csv --column context=split_by"
    with pytest.raises(hb.InputError, match="repeats"):
        hb.read_log(pd.concat([WITHIN, WITHIN[:1]]))


def frames_of(frame, inner=0):
    """Blocks of trials, after instructions. A trial may have frames within it, and the context is its block's."""
    frames = [(2, {"Procedure": "Instructions", "Welcome.RESP": "{SPACE}"})]
    for context, rows in frame.groupby("context"):
        for row in rows.itertuples():
            frames += [(4, {"Procedure": "Flash", "Flash.OnsetTime": number}) for number in range(inner)]
            answered = {"Choice.RESP": int(row.choice), "Points": row.reward} if row.choice > 0 else {}
            frames.append((3, {"Procedure": "TrialProc", "Running": "TrialList", "Note": "at 10:30"} | answered))
        frames += [(3, {"Procedure": "Rest"}), (2, {"Procedure": "BlockProc", "Pair": context})]
    return frames


OF_EPRIME = {"choice": "Choice.RESP", "reward": "Points", "context": "Pair"}
BY_CONTEXT = LOG.sort_values(["subject", "context"]).drop(columns="trial")


@pytest.mark.slow
@settings(max_examples=10)
@given(
    inner=st.integers(0, 2),
    encoding=st.sampled_from(["utf-16", "utf-8", "utf-8-sig"]),
    end=st.sampled_from(["\n", "\r\n", "\r\r\n"]),
)
def test_eprimes_nested_frames_in_logs_that_were_pasted_together(inner, encoding, end):
    text = "".join(eprime(subject, frames_of(rows, inner)) for subject, rows in LOG.groupby("subject"))
    Path("log.txt").write_bytes(text.replace("\r\n", end).encode(encoding))
    table = assert_reads_as(BY_CONTEXT, "log.txt", columns=OF_EPRIME).table
    assert (set(table["procedure_level2"]), set(table["note"])) == ({"BlockProc"}, {"at 10:30"})
    assert (table["level2"] == table["context"].astype(int) + 1).all()


@pytest.mark.slow
@settings(max_examples=10)
@given(lost=st.integers(0, 60))
def test_a_session_that_crashed_keeps_its_whole_trials(lost):
    lines = eprime(1, frames_of(ONE), finished=False).splitlines()
    Path("log.txt").write_text(text := "\n".join(lines[: len(lines) - lost]))
    table = hb.read_log("log.txt", columns={"choice": "Choice.RESP", "reward": "Points"}).table
    whole = text.rpartition("LogFrame End")[0].count("TrialProc")
    assert table["reward"].fillna(0).tolist() == BY_CONTEXT["reward"][:whole].fillna(0).tolist()


def test_eprimes_outcome_in_a_frame_of_its_own():
    frames = []
    for row in ONE.dropna().itertuples():
        frames += [
            (2, {"Procedure": "Choose", "Choice.RESP": row.choice, "Pair": row.context}),
            (2, {"Points": row.reward}),
        ]
    Path("log.txt").write_text(eprime(1, frames))
    assert_reads_as(ONE.dropna(), "log.txt", columns=OF_EPRIME, trial_start="procedure == 'choose'")
