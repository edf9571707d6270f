"""The logs that benchmarks run on, and how they are timed."""

import argparse
import os
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

import hbelief as hb
from hbelief.cli.demo_log import simulate_optimists
from hbelief.engine.likelihood import Likelihood
from hbelief.inference.priors import default_priors
from hbelief.inference.sampler.learner import Sampler
from hbelief.learners.adjusting import Adjustments


def log_from_arguments(description: str | None) -> pd.DataFrame:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("log", nargs="?", help="a two-option log with equal trial counts; default: the demo's")
    path = parser.parse_args().log
    return pd.read_csv(path) if path else simulate_optimists()


class Rectangle(NamedTuple):
    """A log as the baselines want it: (subject, trial) arrays, with outcomes from 0 to 1."""

    context: np.ndarray
    choice: np.ndarray
    reward: np.ndarray
    played: np.ndarray

    @classmethod
    def of(cls, log: hb.ChoiceLog) -> "Rectangle":
        table = log.table
        played = (table["choice"] != "").to_numpy()
        columns = (
            table["context"].cat.codes.astype(int),
            (table["choice"] == table["choice"][played].iloc[0]).astype(int),
            log.scale.as_seen(table["reward"]).fillna(0),
            played,
        )
        return cls(*(np.reshape(np.array(column), (len(log.subjects), -1)) for column in columns))


def sampler_for(log: hb.ChoiceLog, name: str = "asymmetric") -> Sampler:
    learner = Adjustments().applied(hb.get_learner(name), log.lanes)
    return Sampler(log, Likelihood(learner, log.lanes), default_priors(learner))


def timed[T](work: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


class Cost(NamedTuple):
    seconds: float
    processor_seconds: float
    """Of all threads, and of the processes that were started and have ended."""


def cost_of[T](work: Callable[[], T]) -> tuple[Cost, T]:
    before = sum(os.times()[:4])
    seconds, result = timed(work)
    return Cost(seconds, sum(os.times()[:4]) - before), result


def seconds_per_call(contenders: Mapping[str, Callable[[], object]], rounds: int = 15) -> dict[str, float]:
    """Medians over interleaved rounds, so that a slow spell of the machine falls on all alike."""
    for work in contenders.values():
        work()
    repeats = {name: max(1, int(0.05 / timed(work)[0])) for name, work in contenders.items()}
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, work in contenders.items():
            start = time.perf_counter()
            for _ in range(repeats[name]):
                work()
            times[name].append((time.perf_counter() - start) / repeats[name])
    return {name: float(np.median(seconds)) for name, seconds in times.items()}
