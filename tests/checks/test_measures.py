"""The measures of behaviour, against a trial-by-trial reading of their definitions."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hbelief as hb
from hbelief.checks.behaviour.measures import ALIKE, Yardstick, at_random
from tests.support.studies import awkward


def tallies(log, best=None):
    """Hits and choices, by measure and cell."""
    found = {}
    for name, measure in Yardstick.of(log.lanes, best).measures(log.lanes).items():
        rows = zip(
            measure.cells.itertuples(index=False), measure.total(log.lanes.chosen), measure.n_choices, strict=True
        )
        found |= {(name, *cell): (hits, n) for cell, hits, n in rows if n}
    return found


def one_by_one(lanes, stages):
    hits, n = Counter(), Counter()
    for lane in range(len(lanes.length)):
        seen, times, last = [[0.5] for _ in range(lanes.n_options)], Counter(), None
        for step, trial in enumerate(np.flatnonzero(lanes.trial_lane == lane)):
            if not lanes.chosen[trial].any():
                continue
            choice, offered = lanes.chosen[trial].argmax(), set(np.flatnonzero(lanes.offered[trial]))
            usual, targets = np.mean([0.5, *(outcome for own in seen for outcome in own[1:])]), {}
            if last and last[0] in offered:
                targets["staying", *last[1:]] = {last[0]}
            most = max(np.mean(seen[option]) for option in offered)
            best = {option for option in offered if np.mean(seen[option]) >= most - ALIKE - 1e-9}
            favourites = {option for option in offered if times[option] == max(times[other] for other in offered)}
            if best != offered and stages[0] <= step < stages[-1]:
                targets["learning", stages[stages <= step][-1] + 1, stages[stages > step][0]] = best
            elif best == offered and len(favourites) == 1:
                targets["preference", "good" if usual > 0.5 + 1e-9 else "bad"] = favourites
            for cell, target in targets.items() if lanes.scored[trial] else ():
                hits[cell] += choice in target
                n[cell] += 1

            shown = {option: lanes.outcome[trial, option] for option in np.flatnonzero(lanes.shown[trial])}
            news = {option: "good" if value > usual else "bad" for option, value in shown.items()}
            other = max(shown.keys() - {choice}, key=shown.get, default=None)
            agency = "forced" if lanes.forced[trial] else "free"
            last = (choice, agency, news.get(other, "unseen"), news[choice]) if choice in shown else None
            times[choice] += agency == "free"
            for option, value in shown.items():
                seen[option].append(value)
    return {cell: (hits[cell], n[cell]) for cell in n}


@pytest.mark.slow
@given(seed=st.integers(0, 10**6), n_options=st.integers(2, 4), continuous=st.booleans())
def test_counts_on_trials_of_every_kind(seed, n_options, continuous):
    log = hb.read_log(awkward(np.random.default_rng(seed), n_options, [70, 9, 40], continuous)[0])
    assert tallies(log) == one_by_one(log.lanes, Yardstick.of(log.lanes, None).stages)


def lane(choices, rewards):
    return pd.DataFrame({"subject": "s", "choice": [choice.strip() for choice in choices], "reward": rewards})


def test_staying_looks_past_a_miss_but_not_into_another_context():
    frame = pd.concat([lane("A AB", [1, 0, 0, 1]).assign(context=1), lane("BB", [0, 1]).assign(context=2)])
    found = tallies(hb.read_log(frame))
    assert (found["staying", "free", "unseen", "good"], found["staying", "free", "unseen", "bad"]) == ((1, 1), (1, 2))


def test_nothing_is_bad_news_among_gains_and_good_news_among_losses():
    frame = pd.concat([lane("AAB", [1, 0, 1]).assign(context="gain"), lane("CDD", [-1, 0, 0]).assign(context="loss")])
    found = tallies(hb.read_log(frame))
    assert (found["staying", "free", "unseen", "good"], found["staying", "free", "unseen", "bad"]) == ((2, 2), (0, 2))


def test_known_best_options_split_the_trials_between_learning_and_preference(optimists):
    log = hb.read_log(optimists)
    unequal = (log.table["context"].to_numpy()[log.rows] == "x")[:, None]
    best = log.lanes.offered & ~(unequal & (log.option_labels == "A")[log.lanes.trial_lane])
    measures = Yardstick.of(log.lanes, best).measures(log.lanes)
    learning, on_x = measures["learning"], optimists[optimists["context"] == "x"]
    assert (learning.total(log.lanes.chosen).sum(), learning.n_choices.sum()) == (
        (on_x["choice"] == "B").sum(),
        len(on_x),
    )
    assert learning.total(at_random(log.lanes)) == pytest.approx(learning.n_choices / 2)
    assert measures["preference"].counted.any() and not measures["preference"].counted[unequal[:, 0]].any()
