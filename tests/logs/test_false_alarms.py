"""Logs that are sound get no stop. The counts are those that the first release read."""

import gzip
from functools import cache

import pandas as pd
import pytest

import hbelief as hb
from hbelief.experiments.tasks.task import built_in_tasks
from tests.conftest import ROOT
from tests.support.advice import Checker, options_in

pytestmark = pytest.mark.slow

AGENTS = ["random", "rw:alpha=0.5,beta=200", "rw+trace:alpha=0.3,beta=3,trace_rate=0.5,trace_weight=3"]


def counts(log):
    """Subjects, trials, choices scored, lanes and options."""
    return len(log.subjects), len(log.table), int(log.lanes.scored.sum()), len(log.lanes.length), log.lanes.n_options


def assert_reads_as_it_stands(frame):
    """With its trial numbers, and without them, when the other columns must vouch for the order."""
    expected = (
        frame["subject"].nunique(),
        len(frame),
        len(frame.groupby(list(frame.filter(["subject", "block", "context"])))),
    )
    for variant in (frame, frame.drop(columns="trial")):
        log = hb.read_log(variant)
        assert (len(log.subjects), len(log.table), len(log.lanes.length)) == expected
        assert all("no sign of learning" in note for note in log.reading.notes)


@pytest.mark.parametrize(
    ("task", "agent"),
    [(task, agent) for task in built_in_tasks() for agent in AGENTS if task != "two-step" or agent == "random"],
)
def test_what_agents_play(task, agent, interpreted):
    assert_reads_as_it_stands(hb.run(task, agent, subjects=12, seed=3, progress=False).table)


@pytest.mark.parametrize("path", sorted((ROOT / "data").glob("*.csv")), ids=lambda path: path.name)
def test_the_shipped_logs(path):
    assert_reads_as_it_stands(pd.read_csv(path))


def test_the_published_logs(public):
    paths = sorted((public / "data" / "logs").glob("*.csv"))
    assert len(paths) >= 11
    for path in paths:
        assert_reads_as_it_stands(pd.read_csv(path))


@pytest.fixture(scope="module")
def field(public, tmp_path_factory):
    folder = tmp_path_factory.mktemp("field")

    @cache
    def path_of(name):
        if not (packed := public / "field" / f"{name}.csv.gz").exists():
            return public / "field" / "hbayesdm" / f"{name}_exampleData.txt"
        (folder / f"{name}.csv").write_bytes(gzip.decompress(packed.read_bytes()))
        return folder / f"{name}.csv"

    return path_of


FIELD = [
    ("ten-experiments", {"where": "experiment == 'L1'"}, (50, 4800, 4780, 200, 2)),
    ("ten-experiments", {"where": "experiment == 'L2'"}, (35, 3360, 3305, 140, 2)),
    ("ten-experiments", {"where": "experiment == 'P1'"}, (20, 3840, 3840, 160, 2)),
    ("ten-experiments", {"where": "experiment == 'P2'"}, (20, 3840, 3840, 160, 2)),
    ("ten-experiments", {"where": "experiment == 'C1'"}, (24, 17280, 11520, 288, 2)),
    ("ten-experiments", {"where": "experiment == 'C2'"}, (24, 15360, 7680, 384, 2)),
    ("ten-experiments", {"where": "experiment == 'C3'"}, (30, 10800, 7200, 306, 2)),
    ("ten-experiments", {"where": "experiment == 'C4'"}, (20, 12000, 12000, 120, 2)),
    ("ten-experiments", {"where": "experiment == 'S1a'"}, (143, 27456, 27148, 1144, 2)),
    ("ten-experiments", {"where": "experiment == 'S1b'"}, (143, 27456, 27157, 1144, 2)),
    ("llm-relative", {"where": "task == 1"}, (240, 18240, 18164, 240, 8)),
    ("llm-relative", {"where": "task == 2"}, (240, 17280, 17200, 240, 4)),
    ("llm-relative", {"where": "task == 3"}, (240, 21120, 21098, 240, 8)),
    ("llm-relative", {"where": "task == 4"}, (240, 25200, 23996, 240, 10)),
    ("llm-relative", {"where": "task == 5"}, (240, 21120, 21101, 240, 8)),
    ("range", {}, (200, 48000, 47986, 200, 8)),
    ("rl-rt", {}, (27, 6464, 6464, 81, 4)),
    ("rlwm", {"columns": {"context": "stimulus"}}, (79, 53573, 53089, 5178, 3)),
    ("two-step", {"columns": {"choice": "choice2", "context": "state2"}}, (197, 24625, 24114, 501, 2)),
    ("bandit2arm", {}, (20, 2000, 2000, 20, 2)),
    ("bandit4arm2", {}, (10, 3000, 3000, 10, 4)),
    ("prl", {}, (20, 2000, 2000, 20, 2)),
    ("prl_multipleB", {}, (3, 1800, 1800, 9, 2)),
    ("alt", {}, (3, 210, 210, 3, 2)),
    ("gng", {"columns": {"choice": "keyPressed", "context": "cue"}}, (10, 2400, 2400, 40, 2)),
    ("pst", {"columns": {"context": "type"}}, (5, 1020, 1020, 15, 2)),
    ("pstRT", {"columns": {"context": "cond"}}, (10, 1200, 1200, 30, 2)),
    ("ts", {"columns": {"choice": "level1_choice"}}, (11, 2190, 2190, 11, 2)),
    ("hgf_ibrb", {"columns": {"choice": "y", "reward": "u"}}, (30, 12000, 12000, 30, 2)),
    ("hgf_ibrb_single", {"columns": {"choice": "y", "reward": "u"}}, (1, 400, 400, 1, 2)),
]


@pytest.mark.parametrize(("name", "options", "expected"), FIELD)
def test_the_fields_data_sets(field, name, options, expected):
    log = hb.read_log(field(name), **options)
    assert (counts(log), log.reading.notes) == (expected, [])


@pytest.mark.parametrize(("name", "expected"), [("igt", (4, 400, 400, 4, 4)), ("bandit4arm", (10, 2000, 2000, 10, 4))])
def test_real_losses_are_no_codes(field, hbelief_command, name, expected):
    log = Checker(hbelief_command).read(str(field(name)))
    assert (counts(log), log.reading.notes) == (expected, [])
    assert log.table["reward"].equals(log.table["gain"] + log.table["loss"])


def test_the_small_cases_that_were_misread(public, hbelief_command):
    check, cases = Checker(hbelief_command), public / "cases"
    rule = "--column choice=side:0=machine_id_r,1=machine_id_l"
    assert rule in check.offers(f"{cases}/sides-l-r.csv --column choice=side")
    sides = check.read(f"{cases}/sides-l-r.csv {rule}")
    assert (counts(sides), sides.table["choice"].value_counts().to_dict()) == ((2, 12, 12, 2, 2), {"4": 9, "5": 3})

    (note,) = hb.read_log(cases / "rest-blocks.csv").reading.notes
    assert counts(check.read(f"{cases}/rest-blocks.csv {options_in(note)[0]}")) == (2, 12, 12, 2, 2)

    net = check.read(f"{cases}/gain-loss.txt")
    assert (counts(net), net.extremes) == ((2, 12, 12, 2, 4), (-820, 80))
