"""Tables whose rows or columns mean something other than they seem to. Each test follows the advice that it gets."""

import json
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import hbelief as hb
from tests.support.advice import Checker, assert_same_trials, options_in, saved
from tests.support.breaks import HABITS, study_in_blocks
from tests.support.studies import study

LOG = study_in_blocks(seed=0, kept=1, n_subjects=20, n_blocks=1, per_block=96).drop(columns="block")
SHORT = LOG.query("subject <= 2 and trial <= 12").reset_index(drop=True)


@pytest.fixture
def check(hbelief_command):
    return Checker(hbelief_command)


def random(seed=0):
    return np.random.default_rng(seed)


def sided(frame, left, right):
    first_left = random().random(len(frame)) < 0.5
    places = {left: np.where(first_left, 4, 5), right: np.where(first_left, 5, 4)}
    return frame.assign(**places, side=((frame["choice"] == 1) == first_left).astype(int)).drop(columns="choice")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("frame", "left", "right"),
    [
        (SHORT, "machine_id_L", "machine_id_R"),
        (SHORT, "stimL", "stimR"),
        (SHORT, "top", "bottom"),
        (LOG, "img1", "img2"),
    ],
)
def test_sides_are_noticed_under_any_names(check, frame, left, right):
    path = saved(sided(frame, left, right)) + " --column choice=side"
    *codings, as_options = check.offers(path)
    assert f"--column choice=side:0={right},1={left}".lower() in codings
    for coding in codings:
        assert_same_trials(check.read(f"log.csv {coding}"), frame)
    assert set(check.read(f"{path} {as_options} --column context=none").table["choice"]) == {"0", "1"}


def two_of_four(seed=0):
    rng, rows = random(seed), []
    for subject in range(20):
        value = np.full(4, 0.5)
        for _ in range(96):
            pair = rng.permutation(4)[:2]
            choice = pair[(6 * value[pair] + rng.gumbel(size=2)).argmax()]
            reward = float(rng.random() < (0.2, 0.4, 0.6, 0.8)[choice])
            value[choice] += 0.4 * (reward - value[choice])
            rows.append((subject, *(pair + 1), choice + 1, reward))
    return pd.DataFrame(rows, columns=["subject", "left_offer", "right_offer", "choice", "reward"])


OFFERS = two_of_four()
LISTED = OFFERS.assign(offered=OFFERS["left_offer"].astype(str) + "|" + OFFERS["right_offer"].astype(str))


def test_the_coding_of_sides_is_found_where_the_choices_show_it(check):
    frame = OFFERS.assign(response=np.where(OFFERS["choice"] == OFFERS["left_offer"], "z", "m")).drop(columns="choice")
    assert check.offers(saved(frame))[0] == "--column choice=response:m=right_offer,z=left_offer"
    assert_same_trials(check.following("log.csv"), LISTED)


@pytest.mark.slow
@pytest.mark.parametrize(
    "frame",
    [
        OFFERS,
        OFFERS.rename(columns={"left_offer": "a", "right_offer": "b"}),
        LISTED.rename(columns={"offered": "arms"}).drop(columns=["left_offer", "right_offer"]),
    ],
)
def test_columns_of_offers_are_no_context(check, frame):
    assert_same_trials(check.following(saved(frame)), LISTED)


def in_one_column(pattern):
    lists = [pattern.format(*pair) for pair in zip(OFFERS["left_offer"], OFFERS["right_offer"], strict=True)]
    return OFFERS.drop(columns=["left_offer", "right_offer"]).assign(stimuli=lists)


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["[{}, {}]", "('{}', '{}')", "{}_{}", "{},{}", "{}-{}", "{} vs {}", "{}{}"])
def test_options_listed_in_one_column_are_no_context(check, pattern):
    assert check.offers(saved(in_one_column(pattern))) == ["--column offered=stimuli", "--column offered=none"]
    assert_same_trials(check.following("log.csv"), LISTED)


def test_a_column_that_holds_the_choice_in_a_way_that_cannot_be_read_is_no_context(check):
    assert check.offers(saved(in_one_column("img{}img{}"))) == ["--column context=none"]


def test_a_column_that_describes_the_choice_lists_no_offers():
    frame = OFFERS.drop(columns=["left_offer", "right_offer"])
    choice = frame["choice"].astype(str)
    event = choice + np.where(frame["reward"], "_win", "_loss")
    described = frame.assign(event=event, deck="deck_" + choice, move=choice.shift().fillna("1") + "_" + choice)
    assert_same_trials(hb.read_log(described, columns={"context": "none"}), frame)


@pytest.mark.slow
@pytest.mark.parametrize("given", ["", "--column offered=offered"])
def test_sides_are_noticed_beside_a_list_of_the_sides(check, given):
    frame = OFFERS.assign(choice=np.where(OFFERS["choice"] == OFFERS["left_offer"], "L", "R"), offered="L|R")
    as_sides, as_options = check.offers(f"{saved(frame)} {given}")
    assert_same_trials(check.read(f"log.csv {as_sides}"), LISTED)
    assert set(check.read(f"log.csv {as_options} --column context=none").table["choice"]) == {"L", "R"}


def test_stakes_payoffs_and_positions_are_no_options():
    flip = random().random(len(LOG)) < 0.5
    chose_first = LOG["choice"] == 1
    pays_first = LOG["reward"].where(chose_first, 1 - LOG["reward"])
    frame = LOG.assign(
        win_l=pays_first,
        win_r=1 - pays_first,
        first=1 + flip,
        second=2 - flip,
        x=np.where(flip, 7, 8),
        y=np.where(flip, 8, 7),
    )
    assert_same_trials(hb.read_log(frame), LOG)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changed", "given"),
    [
        (lambda frame: frame, ""),
        (lambda frame: frame.assign(trial=(frame["trial"] - 1) % 24), ""),
        (lambda frame: frame.drop(columns="trial"), ""),
        (
            lambda frame: frame.assign(trial=(frame["trial"] - 1) % 24).rename(columns={"block": "part"}),
            "--column block=part",
        ),
        (lambda frame: frame.assign(block=frame["block"].map({1: "d", 2: "b", 3: "c", 4: "a"})), ""),
    ],
)
def test_rest_breaks_are_stopped_where_values_carry_over(check, changed, given):
    frame = study_in_blocks(seed=1, kept=1)
    path = saved(changed(frame))
    unbroken, resetting = check.offers(f"{path} {given}")
    assert_same_trials(check.read(f"{path} {unbroken}"), frame.drop(columns="block"))
    assert len(check.read(f"{path} {given} {resetting}").lanes.length) == 30 * 4


@pytest.mark.slow
@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("same_better", [True, False])
def test_habits_that_cross_a_break_are_not_taken_for_values(habit, same_better):
    frame = study_in_blocks(seed=2, kept=0, n_subjects=100, same_better=same_better, **HABITS[habit])
    assert hb.read_log(frame).reading.notes == []


def test_a_log_too_short_to_tell_gets_a_note(check):
    frame = SHORT.assign(block=(SHORT["trial"] + 3) // 4)
    (note,) = hb.read_log(frame).reading.notes
    assert_same_trials(check.read(f"{saved(frame)} {options_in(note)[0]}"), SHORT)
    assert check.read(f"log.csv {options_in(note)[1]}").reading.notes == []
    assert hb.read_log(frame.assign(choice=frame["choice"] + 2 * frame["block"]), options=2).reading.notes == []


def test_a_written_log_names_the_answer_that_its_blocks_come_back(check):
    frame = SHORT.assign(block=(SHORT["trial"] + 3) // 4 % 2)
    assert len(check.following(saved(frame), 1).lanes.length) == 4


def clock_of(frame, name):
    seconds = 3 * frame["trial"] + 3600 * frame["subject"]
    dates = pd.Timestamp("2025-03-14 09:00") + pd.to_timedelta(seconds, "s")
    return {
        "timestamp": dates.astype(str),
        "saved": dates.dt.strftime("%d/%m/%Y %H:%M:%S"),
        "ms": 1_700_000_000_000 + 1000 * seconds,
        "trials.thisN": frame["trial"] - 1,
    }.get(name, frame["trial"])


DISORDERS = {
    "newest first": lambda frame, name: frame[::-1],
    "sorted as text": lambda frame, name: frame.sort_values(name, key=lambda column: column.astype(str), kind="stable"),
    "shuffled": lambda frame, name: frame.sample(frac=1, random_state=0),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("frame", "name", "disorder"),
    [
        *(
            (frame, name, disorder)
            for frame in (LOG, SHORT)
            for name in ("round", "trials.thisN")
            for disorder in DISORDERS
        ),
        *(
            (frame, name, "newest first")
            for frame in (LOG, SHORT)
            for name in ("timestamp", "saved", "ms", "durchgang")
        ),
        *((frame, name, "shuffled") for frame in (LOG, SHORT) for name in ("timestamp", "ms")),
        (SHORT, "durchgang", "sorted as text"),
        (LOG, "durchgang", "shuffled"),
    ],
)
def test_rows_out_of_order_are_noticed(check, frame, name, disorder):
    timed = frame.assign(**{name: clock_of(frame, name)}).drop(columns="trial")
    assert_same_trials(hb.read_log(timed), frame)
    disordered = DISORDERS[disorder](timed, name)
    assert_same_trials(check.following(saved(disordered)), frame)
    assert_same_trials(check.following("log.csv", 1), disordered.drop(columns=name))


def test_a_counter_that_starts_again_is_read_with_its_outer_loop(check):
    frame = LOG.assign(part=(LOG["trial"] - 1) // 24, round=(LOG["trial"] - 1) % 24).drop(columns="trial")
    assert_same_trials(hb.read_log(frame), LOG)
    assert_same_trials(check.following(saved(frame[::-1])), LOG)


@pytest.mark.parametrize("frame", [LOG, SHORT])
def test_other_numbers_that_go_up_and_down_are_no_clocks(frame):
    own = frame.groupby("subject")["trial"]
    others = {
        "trials.thisIndex": own.transform(random().permutation),
        "stimulus": (frame["trial"] + 5 * frame["subject"]) % own.transform("size"),
        "trials_left": 100 - frame["trial"],
        "onset_time": 2.5 * (frame["trial"] % 5) + frame["trial"] / 1000,
        "rt": random().integers(300, 900, len(frame)),
        "budget": 1000 - (frame["reward"] + 1).groupby(frame["subject"]).cumsum(),
    }
    losses = frame.assign(reward=-frame["reward"] - 1)
    assert_same_trials(hb.read_log(losses.assign(**others).drop(columns="trial")), losses)


def test_a_countdown_under_any_name_is_told_by_the_choices():
    assert_same_trials(hb.read_log(LOG.assign(n=100 - LOG["trial"]).drop(columns="trial")), LOG)


def test_a_shuffled_stimulus_is_not_taken_for_the_trial_number(check):
    frame = LOG.assign(trial_id=LOG.groupby("subject")["trial"].transform(random().permutation)).drop(columns="trial")
    assert_same_trials(check.following(saved(frame)), LOG)


def test_dates_whose_order_hangs_on_their_layout_are_refused():
    frame = SHORT.head(2).assign(when=["01/02/2025 10:00", "02/01/2025 10:00"], reward=[0, 1])
    with pytest.raises(hb.InputError, match="day or its month first"):
        hb.read_log(frame, columns={"trial": "when"})


ONE = LOG.query("subject == 1")


def event_list(trial_fields, screen, every=24):
    events = []
    for number, row in enumerate(ONE.itertuples()):
        events += [{"trial_type": "html-button-response", "rt": 4000, **screen}] * (number % every == 0)
        fields = {name: number if value == "number" else value for name, value in trial_fields.items()}
        events.append(
            {"trial_type": "html-button-response", "rt": 600, "response": row.choice, "outcome": row.reward, **fields}
        )
    Path("1.json").write_text(json.dumps(events))
    return "1.json"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trial_fields", "screen", "every"),
    [
        ({}, {"response": 1}, 24),
        ({}, {"response": 1}, 1),
        ({"stimulus": "Choose"}, {"response": 1, "stimulus": "<p>Take a break</p>"}, 24),
        ({"task": "bandit", "block": 1}, {"response": "enter"}, 24),
        ({"round": "number"}, {"response": 2}, 24),
    ],
)
def test_breaks_of_the_trials_own_type_are_asked_about(check, trial_fields, screen, every):
    log = check.following(event_list(trial_fields, screen, every))
    assert_same_trials(log, ONE)
    assert len(log.table) == 96


@pytest.mark.parametrize(
    ("trial_fields", "screen"),
    [
        ({}, {"response": " "}),
        ({"stimulus": "Choose"}, {"stimulus": "+", "rt": None}),
        ({"trial": "number"}, {"response": 1}),
    ],
)
def test_screens_that_can_be_nothing_else_are_skipped(check, trial_fields, screen):
    log = check.read(event_list(trial_fields, screen))
    assert_same_trials(log, ONE)
    assert len(log.table) == 96


def test_trials_without_feedback_stay_trials(check):
    assert len(check.read(event_list({"stimulus": "Choose"}, {"response": 1, "stimulus": "Choose"})).table) == 100
    assert len(check.following(event_list({}, {"response": 1}), 1).table) == 100


def test_psychopys_own_table(check):
    late = ONE["trial"] % 20 == 0
    keys = ONE["choice"].map({1: "left", 2: "right"})
    trials = pd.DataFrame(
        {
            "trials.thisN": ONE["trial"] - 1,
            "trials.thisIndex": random().permutation(96),
            "key_resp.corr": (keys == "left").astype(int),
            "key_resp.keys": keys.mask(late, "None"),
            "key_resp.rt": pd.Series(random().gamma(4, 0.2, 96)).mask(late),
            "feedback.started": 3.1 * ONE["trial"],
            "total_points": ONE["reward"].cumsum(),
            "points": ONE["reward"].mask(late),
        }
    )
    screen = pd.DataFrame({"instr_resp.keys": ["space"], "instr_resp.rt": [5.2]})
    practice = pd.DataFrame({"practice.thisN": range(6), "practice_resp.keys": ["left", "right"] * 3})
    frame = pd.concat([screen, practice, trials[:48], screen, trials[48:], screen]).assign(participant="p1")
    log = check.read(f"{saved(frame)} {check.offers('log.csv')[0]}")
    assert_same_trials(log, ONE[~late])
    assert (len(log.table), (log.table["choice"] == "").sum()) == (96, 4)


def test_a_column_of_payoffs_for_each_arm_is_offered_as_such(check):
    first = SHORT["choice"] == 1
    frame = SHORT.assign(reward1=SHORT["reward"].where(first, 7), reward2=SHORT["reward"].mask(first, 7))
    assert_same_trials(check.following(saved(frame.drop(columns="reward"))), SHORT)


TIMED = SHORT.assign(subject=SHORT["subject"].map({1: "007", 2: "07"}), rt=random().gamma(4, 0.2, len(SHORT)).round(3))


@pytest.mark.slow
@pytest.mark.parametrize(
    "second",
    [
        TIMED[12:][["rt", "reward", "trial", "choice", "subject"]],
        TIMED[12:][["subject", "trial", "choice", "rt", "reward"]].rename(columns=str.upper),
        TIMED[12:].drop(columns="rt").rename(columns={"reward": "outcome"}),
        TIMED[12:].assign(age=30, hand="left", forced=0)[["age", "hand", "forced", *TIMED]],
    ],
)
def test_each_pasted_file_is_read_by_its_own_header(tmp_path, second):
    first = TIMED[:12]
    (tmp_path / "log.csv").write_text(first.to_csv(index=False) + second.to_csv(index=False))
    with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
        first.to_excel(book, index=False)
        second.to_excel(book, index=False, startrow=13)
    for name in ("log.csv", "log.xlsx"):
        assert hb.read_log(tmp_path / name).fingerprint == hb.read_log(TIMED).fingerprint


@pytest.mark.parametrize("delimiter", ",\t ")
@pytest.mark.parametrize("lost", ["choice", "reward"])
def test_a_row_that_lost_a_cell_is_refused(tmp_path, delimiter, lost):
    frame = TIMED.astype(str)
    frame.loc[5, lost] = "LOST"
    text = frame.to_csv(sep=delimiter, index=False)
    (tmp_path / "log.txt").write_text(text.replace(f"LOST{delimiter}", ""))
    with pytest.raises(hb.InputError, match=r"row 7: there are 4 cells under a header of 5.*Write NA"):
        hb.read_log(tmp_path / "log.txt")
    (tmp_path / "log.txt").write_text(text.replace("LOST", "NA"))
    assert_same_trials(hb.read_log(tmp_path / "log.txt"), TIMED.assign(**{lost: TIMED[lost].mask(TIMED.index == 5)}))


def test_an_empty_cell_between_spaces(tmp_path):
    frame = TIMED.assign(reward=TIMED["reward"].mask(TIMED.index == 5))
    assert_same_trials(hb.read_log(saved(frame, tmp_path / "log.txt", sep=" ")), frame)
    (tmp_path / "log.txt").write_text(frame.to_string(index=False, na_rep="NA"))
    assert_same_trials(hb.read_log(tmp_path / "log.txt"), frame)
    for text in (frame.to_string(index=False, na_rep=""), TIMED.to_string(index=False).replace("trial", "trial nr")):
        (tmp_path / "log.txt").write_text(text)
        with pytest.raises(hb.InputError, match="cells under a header of"):
            hb.read_log(tmp_path / "log.txt")


def test_empty_cells_left_off_the_end_do_no_harm(tmp_path):
    frame = study(n_subjects=3, forgone=True)
    frame = frame.assign(forgone=frame["forgone"].mask(frame["context"] == "x"), comment=None)
    frame.loc[[4, 9], ["choice", "reward", "forgone"]] = None
    (tmp_path / "log.csv").write_text("\n".join(line.rstrip(",") for line in frame.to_csv(index=False).splitlines()))
    assert hb.read_log(tmp_path / "log.csv").fingerprint == hb.read_log(frame).fingerprint


@pytest.mark.parametrize(
    ("one", "other"), [("1", "1.0"), ("Zoë", unicodedata.normalize("NFD", "Zoë")), ("s1", "s1\u200b")]
)
def test_two_spellings_of_a_name_are_one_subject(one, other):
    frame = ONE.assign(subject=np.where(ONE["trial"] > 40, other, one))
    log = hb.read_log(frame, covariates=pd.DataFrame({"subject": [other], "age": [31]}))
    assert (log.subjects, log.lanes.length.tolist(), set(log.table["age"])) == ([one], [96], {31})


@pytest.mark.slow
@pytest.mark.parametrize("copy", ["s002 - Copy.csv", "s002 (1).csv", "Kopie von s002.csv", "old/s002.csv", "s003.csv"])
@pytest.mark.parametrize("named", [True, False])
def test_a_copied_file_is_no_subject(check, copy, named):
    Path("logs/old").mkdir(parents=True)
    for name, subject in (("s001.csv", 1), ("s002.csv", 2), (copy, 2)):
        saved(LOG[LOG["subject"] == subject].drop(columns=[] if named else "subject"), f"logs/{name}")
    assert_same_trials(check.following("logs"), LOG.query("subject <= 2"))
    assert len(check.following("logs", 1).subjects) == 3


def test_downloads_that_share_a_name_are_different_subjects(tmp_path):
    for subject, name in enumerate(["data.csv", "data (1).csv", "data (2).csv"], 1):
        saved(LOG[LOG["subject"] == subject].drop(columns="subject"), tmp_path / name)
    assert len(hb.read_log(tmp_path).subjects) == 3


def test_kept_columns_are_written_as_they_were(check):
    def cycled(*texts):
        return np.resize(texts, len(LOG))

    kept = {
        "correct": cycled("true", "false", ""),
        "code": cycled("007", "07", "12345678901234567890"),
        "count": cycled("3", "", "NA", "-4"),
        "version": cycled("1.10", "1.1", "0.500"),
        "hand": cycled("Left", "left", "none", "a, b"),
        "rt": random().gamma(4, 0.2, len(LOG)).astype(str),
        "key": LOG["choice"].astype(str).mask(LOG.index == 5, "timeout"),
    }
    path = saved(LOG.drop(columns="choice").assign(**kept))
    check.read(f"{path} --column choice=key --missed timeout --column context=none")
    written = pd.read_csv("clean.csv", dtype=str, keep_default_na=False)
    assert {name: written[name].tolist() for name in kept} == {name: list(texts) for name, texts in kept.items()}


BY_SUBJECT = [rows for _, rows in SHORT.groupby("subject")]


@pytest.mark.parametrize(
    "source",
    [
        BY_SUBJECT,
        (rows.drop(columns="subject") for rows in BY_SUBJECT),
        {"1": BY_SUBJECT[0].drop(columns="subject"), "2": BY_SUBJECT[1].drop(columns="subject").to_dict("list")},
        SHORT.to_dict("list"),
        SHORT.to_dict(),
        SHORT.to_dict("records"),
        pa.table(SHORT),
        [pa.record_batch(rows.reset_index(drop=True)) for rows in BY_SUBJECT],
    ],
)
def test_tables_in_memory(source):
    assert hb.read_log(source).fingerprint == hb.read_log(SHORT).fingerprint


@pytest.mark.parametrize(
    "source",
    [
        None,
        3,
        b"log.csv",
        SHORT.to_numpy(),
        SHORT["choice"],
        [SHORT, "log.csv"],
        {"a": "log.csv"},
        [[1, 2]],
        hb.read_log(SHORT),
    ],
)
def test_anything_else_is_explained(source):
    with pytest.raises(hb.InputError, match=r"cannot be read from .*Give a path"):
        hb.read_log(source)


def test_other_faulty_arguments_are_explained():
    with pytest.raises(hb.InputError, match="The dict that was given is no table"):
        hb.read_log({"choice": [1, 2], "reward": [1]})
    with pytest.raises(hb.InputError, match="Covariates cannot be read from a value of type int"):
        hb.read_log(SHORT, covariates=3)
