"""Mapping a lab's columns, and the checks that catch a wrong mapping."""

import numpy as np
import pandas as pd
import pytest

import hbelief as hb
from hbelief.logs.fields import STORED
from tests.support.studies import study

LOG = study(n_subjects=20, n_trials=80, forced=0.2)


def same_trials(frame, expected=LOG, **options):
    ours, theirs = hb.read_log(frame, **options).lanes, hb.read_log(expected, blocks_reset=True).lanes
    compared = (*STORED, "length", "subject", "initial_value", "zero")
    return all(np.array_equal(getattr(ours, name), getattr(theirs, name)) for name in compared)


@pytest.mark.parametrize(
    "names",
    [
        {"subject": "subjID", "reward": "outcome"},
        {"subject": "participant_id", "trial": "trial_id", "choice": "response", "reward": "feedback"},
    ],
)
def test_hbayesdm_and_hssm_names_need_no_options(names):
    assert same_trials(LOG.rename(columns=names).sample(frac=1, random_state=0))


def test_columns_may_be_renamed_and_swapped():
    swapped = LOG.rename(columns={"subject": "Run Nr", "choice": "reward", "reward": "choice"})
    assert same_trials(swapped, columns={"subject": "run nr", "choice": "reward", "reward": "choice"})


def test_a_block_of_several_columns():
    frame = LOG.assign(session=(LOG["trial"] - 1) // 40, block=(LOG["trial"] - 1) // 20 % 2)
    expected = LOG.assign(block=(LOG["trial"] - 1) // 20)
    assert same_trials(frame, expected, columns={"block": "session,block"}, blocks_reset=True)


@pytest.mark.parametrize("labels", [[9, 10], ["morning", "evening"]])
def test_a_block_that_does_not_reset_values_still_orders_the_trials(labels):
    frame = LOG.assign(block=np.array(labels)[(LOG["trial"] - 1) // 40], trial=(LOG["trial"] - 1) % 40)
    assert same_trials(frame, columns={"block": "none"})


def test_an_inverted_flag():
    assert same_trials(LOG.assign(free=1 - LOG["forced"]).drop(columns="forced"), columns={"forced": "not free"})


def sided():
    a_left = np.random.default_rng(0).random(len(LOG)) < 0.5
    side = np.where((LOG["choice"] == "A") == a_left, "f", "j")
    return LOG.assign(choice=side, left_image=np.where(a_left, "A", "B"), right_image=np.where(a_left, "B", "A"))


def test_a_side_becomes_an_option():
    with pytest.raises(hb.InputError, match=r"look like sides.*f=left_image,j=right_image"):
        hb.read_log(sided())
    assert same_trials(sided(), columns={"choice": "choice:f=left_image,j=right_image"})


def test_naming_the_column_of_sides_does_not_make_them_options():
    frame, named = sided().rename(columns={"choice": "key"}), {"choice": "key"}
    with pytest.raises(hb.InputError, match=r"look like sides.*choice=key:f=left_image.*offered=none"):
        hb.read_log(frame, columns=named, options=2)
    assert set(hb.read_log(frame, columns=named | {"offered": "none"}).table["choice"]) == {"f", "j"}


def test_a_miss_code_among_sides():
    frame, rule = sided(), {"choice": "choice:f=left_image,j=right_image"}
    frame.loc[5, "choice"] = "timeout"
    with pytest.raises(hb.InputError, match=r"row 6, column 'choice': 'timeout'.*--missed"):
        hb.read_log(frame, columns=rule)
    assert same_trials(frame, LOG.assign(choice=LOG["choice"].mask(LOG.index == 5)), columns=rule, missed="timeout")


def test_the_outcome_from_one_column_per_arm():
    chose_a = LOG["choice"] == "A"
    frame = LOG.assign(pays_a=LOG["reward"].where(chose_a, 7), pays_b=LOG["reward"].mask(chose_a, 7)).drop(
        columns="reward"
    )
    assert same_trials(frame, columns={"reward": "choice:A=pays_a,B=pays_b"})


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"run": "subject"}, "no standard column"),
        ({"subject": "subjet"}, "Did you mean 'subject'"),
        ({"choice": "none"}, "needs a choice"),
        ({"reward": "trial,forced"}, "is one column"),
        ({"contxt": "trial > 4"}, "Did you mean 'context'"),
        ({"subject": "subject~s\\d"}, "exactly one group"),
        ({"subject": "subject~x(\\d)"}, "'s1' does not match"),
    ],
)
def test_a_faulty_rule_is_explained(columns, message):
    with pytest.raises(hb.InputError, match=message):
        hb.read_log(LOG, columns=columns)


def test_a_likely_column_is_suggested_and_not_taken(tmp_path):
    LOG.rename(columns={"subject": "participant"}).drop(columns="trial").to_csv(tmp_path / "all.csv")
    with pytest.raises(hb.InputError, match="--column subject=participant"):
        hb.read_log(tmp_path / "all.csv")


def test_a_forgotten_context_is_noticed():
    frame = LOG.rename(columns={"context": "casino"})
    with pytest.raises(hb.InputError, match=r"--column context=casino.*--column context=none"):
        hb.read_log(frame)
    assert same_trials(frame, columns={"context": "casino"})
    assert len(hb.read_log(frame, columns={"context": "none"}).lanes.length) == 20


def test_a_context_with_options_of_its_own_is_noticed():
    frame = LOG.assign(choice=LOG["choice"] + LOG["context"]).rename(columns={"context": "pair"})
    with pytest.raises(hb.InputError, match="--column context=pair"):
        hb.read_log(frame)


def test_copies_and_noise_are_not_taken_for_a_context():
    frame, rng = (
        study(n_subjects=30, n_trials=200).query("context == 'x'").drop(columns="context"),
        np.random.default_rng(0),
    )
    frame = frame.assign(
        correct=(frame["choice"] == "B") ^ (frame["trial"] > 100),
        message=frame["reward"].map({0: "sorry", 1: "well done"}),
        switched=frame["choice"] != frame["choice"].shift(),
        side=rng.choice(["left", "right"], len(frame)),
        jitter=rng.choice([1, 2, 3], len(frame)),
    )
    assert len(hb.read_log(frame).lanes.length) == 30


@pytest.mark.parametrize(("share", "reward"), [(0.005, 1), (0.15, 0)])
def test_a_miss_code_is_not_taken_for_an_option(share, reward):
    late = np.random.default_rng(0).random(len(LOG)) < share
    frame = LOG.assign(choice=LOG["choice"].mask(late, "-9"), reward=LOG["reward"].mask(late, reward))
    with pytest.raises(hb.InputError, match=r"'-9' \(\d+ choices\).*--missed=-9.*--options 3"):
        hb.read_log(frame)
    assert [hb.read_log(frame, **fix).lanes.n_options for fix in ({"missed": -9}, {"options": 3})] == [2, 3]


def test_a_code_beside_options_that_count_from_one_is_noticed_in_a_short_log():
    frame = pd.DataFrame({"subject": 1, "choice": [1, 2, -1, 3, 2, 1], "reward": [1, 0, 0, 1, 1, 0]})
    with pytest.raises(hb.InputError, match="--missed=-1"):
        hb.read_log(frame)
    assert hb.read_log(frame.replace({"choice": {2: 0, 3: 0}})).lanes.n_options == 3


def test_contexts_of_different_sizes_are_not_evened_out():
    third = (LOG["context"] == "y") & (LOG["trial"] % 3 == 0)
    with pytest.raises(hb.InputError, match="add an `offered` column"):
        hb.read_log(LOG.assign(choice=(LOG["choice"] + LOG["context"]).mask(third, "Cy")))


@pytest.mark.parametrize("digits", [2, 6])
def test_a_response_time_is_not_taken_for_a_choice(digits):
    frame = LOG.assign(rt=np.random.default_rng(0).gamma(4, 0.2, len(LOG)).round(digits))
    with pytest.raises(hb.InputError, match="response time"):
        hb.read_log(frame, columns={"choice": "rt"})


@pytest.mark.parametrize(
    ("frame", "note"),
    [
        (LOG, None),
        (sided().drop(columns=["left_image", "right_image"]), "no sign of learning"),
        (
            LOG.assign(reward=LOG["reward"].mask(LOG["subject"] == "s3", LOG["reward"] * 100)),
            "0 to 100 for 's3'",
        ),
        (
            LOG.assign(choice=LOG["choice"].mask((LOG["subject"] == "s3") & (LOG["choice"] == "A"), "C")),
            "3 option labels",
        ),
    ],
)
def test_signs_of_a_wrong_mapping_are_flagged(frame, note):
    notes = hb.read_log(frame).reading.notes
    assert note in notes[0] if note else not notes


def test_too_many_options_are_refused():
    frame = pd.DataFrame({"subject": "s", "choice": np.tile(np.arange(200), 5), "reward": np.arange(1000) % 3})
    with pytest.raises(hb.InputError, match="at most 128"):
        hb.read_log(frame)


def test_a_block_that_comes_back_is_not_merged_with_its_namesake():
    frame = LOG.assign(session=(LOG["trial"] - 1) // 40, block=(LOG["trial"] - 1) // 20 % 2)
    for variant in (frame, frame.drop(columns="trial")):
        with pytest.raises(hb.InputError, match=r"row 41, column 'block'.*block=session,block"):
            hb.read_log(variant)
    assert len(hb.read_log(frame, columns={"block": "block"}, blocks_reset=True).lanes.length) == 20 * 2 * 2


def test_blocks_that_were_played_out_of_order_stay_so():
    frame = LOG.assign(block=np.array([3, 1, 4, 2])[(LOG["trial"] - 1) // 20])
    assert same_trials(frame, columns={"block": "none"})
    restarting = frame.assign(trial=(LOG["trial"] - 1) % 20)
    with pytest.raises(hb.InputError, match="--column trial=none"):
        hb.read_log(restarting, columns={"block": "none"})
    assert same_trials(restarting, columns={"block": "none", "trial": "none"})


def test_an_alias_is_declared_and_gives_way_to_a_rival():
    frame = LOG.rename(columns={"reward": "feedback"})
    assert hb.read_log(frame).reading.columns == {"reward": "feedback"}
    with pytest.raises(hb.InputError, match="--column reward=feedback or --column reward=points"):
        hb.read_log(frame.assign(points=1))


def test_trial_numbers_under_another_name_are_not_overruled_by_the_rows():
    frame = LOG.rename(columns={"trial": "trial_number"})
    assert same_trials(frame)
    with pytest.raises(hb.InputError, match="--column trial=trial_number"):
        hb.read_log(frame.sort_values("reward"))


def test_an_outcome_is_picked_by_the_choice_as_mapped():
    chose_a = LOG["choice"] == "A"
    frame = LOG.assign(
        arm=LOG["choice"], choice="B", a=LOG["reward"].where(chose_a, 7), b=LOG["reward"].mask(chose_a, 7)
    )
    assert same_trials(frame, columns={"reward": "choice:A=a,B=b", "choice": "arm"})


@pytest.mark.parametrize(
    ("changed", "note"),
    [
        ({"reward": LOG.groupby("subject")["reward"].cumsum()}, "running total"),
        ({"forgone": LOG["reward"]}, "`forgone` equals `reward`"),
        ({"choice": LOG["choice"].mask(LOG["trial"] % 2 == 0)}, "50% of the rows"),
    ],
)
def test_bad_data_is_flagged(changed, note):
    assert note in " ".join(hb.read_log(LOG.assign(**changed)).reading.notes)


def test_a_written_log_keeps_the_answer_that_it_has_one_context(tmp_path):
    hb.read_log(LOG, columns={"context": "none"}).write(tmp_path / "clean.csv")
    assert len(hb.read_log(tmp_path / "clean.csv").lanes.length) == 20
