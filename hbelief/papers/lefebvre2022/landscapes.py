"""Reward over the two rates by noise, environment and length."""

from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd
import xarray as xr

from hbelief._util.errors import in_prose
from hbelief.normative.environments import REVERSALS, WALK, unequal_sets
from hbelief.normative.figures import KEY, heat_maps
from hbelief.papers.lefebvre2022 import figures
from hbelief.papers.lefebvre2022.claims import Above, Section
from hbelief.papers.lefebvre2022.common import (
    CONFIRMATORY,
    TEMPERATURES,
    Simulations,
    lead_of_bias,
    more_or_less,
    noise_name,
)
from hbelief.papers.parts import Statement, picture

LENGTHS = [2**power for power in range(2, 11)]
ENVIRONMENTS = list(REVERSALS)
WALKS_PER_RUN = 100
_WHERE = {
    "stable": "in a stable environment",
    "1-reversal": "with one reversal",
    "3-reversals": "with three reversals",
    "random-walk": "in a random walk",
}


def simulate_landscapes(simulations: Simulations, advance: Callable[[int], None]) -> xr.DataArray:
    """(alpha_conf, alpha_disconf, temperature, batch, environment, trials). `advance` takes the trials done."""
    walks = -(-simulations.runs * WALKS_PER_RUN // len(unequal_sets()))
    by_length = []
    for done, trials in zip(np.cumsum(LENGTHS), LENGTHS, strict=True):
        by_environment = [
            simulations.reward(
                grid={"temperature": TEMPERATURES}, environment=name, trials=trials,
                runs=walks if name == "random-walk" else simulations.runs,
            )
            for name in ENVIRONMENTS
        ]  # fmt: skip
        by_length.append(xr.concat(by_environment, "environment"))
        advance(int(done))
    return xr.concat(by_length, "trials").transpose(*CONFIRMATORY, ...)


def landscapes(reward: xr.DataArray) -> Section:
    overall = reward.mean("trials")
    maps = {key: overall.sel(temperature=key[0], environment=key[1]) for key in product(TEMPERATURES, ENVIRONMENTS)}
    noisy = [lead_of_bias(rewards) for (temperature, _), rewards in maps.items() if temperature]
    exact = [lead_of_bias(rewards) for (temperature, _), rewards in maps.items() if not temperature]
    by_length = {
        key: lead_of_bias(reward.sel(temperature=key[0], environment=key[1], trials=key[2]))
        for key in product(TEMPERATURES, ENVIRONMENTS, LENGTHS)
    }
    noisy_by_length = {key: lead for key, lead in by_length.items() if key[0]}
    slight = sorted({trials for (*_, trials), lead in noisy_by_length.items() if lead.share < 0.001})
    is_for_short = slight and slight[-1] < LENGTHS[-1]
    matching = sum(lead.share > -0.001 for lead in by_length.values())

    def typical_human(temperature: float, environments: list[str]) -> tuple[str, list[xr.DataArray]]:
        cells = overall.sel(temperature=temperature, environment=environments)
        unbiased = cells.sel(alpha_conf=0.1, alpha_disconf=0.1)
        gains = list((cells.sel(alpha_conf=0.15, alpha_disconf=0.05) - unbiased) / unbiased.mean("batch"))
        said = (f"{more_or_less(float(gain.mean()))} {_WHERE[gain.environment.item()]}" for gain in gains)
        return f"they earn {in_prose(said)}", gains

    (helps, gains), (harms, losses) = typical_human(0.3, ENVIRONMENTS), typical_human(0.0, ENVIRONMENTS[1:])
    with_noise, without_noise = (more_or_less(*(lead.share for lead in leads)) for leads in (noisy, exact))
    at_each_length = (
        f"the best confirmatory rates earn {more_or_less(*(lead.share for lead in noisy_by_length.values()))} than "
        "the best unbiased rate."
        + (f" They gain at least 0.1% in every task of more than {slight[-1]} trials." if is_for_short else "")
    )
    claims: list[Statement] = [
        Statement(
            "When decisions are noisy, confirmatory rates earn the most, in stable and in changing environments.",
            f"Across three temperatures and four environments, the best confirmatory rates earn {with_noise} than the "
            "best unbiased rate.",
            [lead.test for lead in noisy],
        ),
        Statement(
            "The benefit holds across lengths of the task.",
            f"With noisy decisions, and each length taken apart, {at_each_length}",
            [lead.test for lead in noisy_by_length.values()],
        ),
        Statement(
            "In almost all simulations, some biased rates do at least as well as the best unbiased learner.",
            f"Confirmatory rates come within 0.1% of it, or beat it, in {matching} of {len(by_length)} combinations of "
            "noise, environment and length. We take “almost all” to mean nine in ten.",
            [matching >= 0.9 * len(by_length)],
        ),
        Statement(
            "People's typical rates, 0.15/0.05, raise reward in many settings when decisions are noisy.",
            f"At temperature 0.3, and compared with an unbiased rate of 0.1, {helps}.",
            [Above(gain) for gain in gains],
        ),
        Statement(
            "People's typical rates lower reward when decisions are accurate and the environment changes.",
            f"Under hardmax, and compared with an unbiased rate of 0.1, {harms}.",
            [Above(-loss) for loss in losses],
        ),
    ]
    titled = {f"{name}\n{noise_name(temperature)}": rewards for (temperature, name), rewards in maps.items()}
    shares = np.reshape([lead.share for lead in by_length.values()], (len(TEMPERATURES), len(ENVIRONMENTS), -1))
    return Section(
        "Reward landscapes",
        "The confirmatory learner sees the outcomes of both options. It has one learning rate for news that favours "
        "its choice and another for news against it, and a pair of rates such as 0.15/0.05 is written in that order. "
        "An unbiased learner has two equal rates. Reward is averaged over the 45 unequal pairs of win probabilities "
        "from 0.05 to 0.95. A reversal turns each probability p into 1 − p. The temperature is the noise in a softmax "
        "choice. Under “hardmax” there is no noise, and the option with the higher value is always taken.",
        claims,
        [
            picture(
                heat_maps(titled, *CONFIRMATORY, columns=4),
                "Mean reward, averaged over lengths",
                KEY,
                "Heat maps of reward over the two learning rates, for four environments and four levels of noise. The "
                f"best confirmatory rates earn {with_noise} than the best unbiased rate with noise, and "
                f"{without_noise} without.",
            ),
            picture(
                figures.by_length(_by_length(shares)),
                "The gain at each length",
                "Each line is the gain of the best confirmatory rates over the best unbiased rate, at one level of "
                "noise. In the shortest tasks a reversal comes every one or two trials, so that what was learned "
                "only misleads.",
                f"The gain against the number of trials, in each environment. With noisy decisions, {at_each_length}",
            ),
        ],
        [
            f"the tasks have {LENGTHS[0]}, {LENGTHS[1]}, …, {LENGTHS[-1]:,} trials, and each length counts equally.",
            "hardmax breaks ties at random.",
            f"a random walk starts from each of the 45 pairs, and steps by {WALK['pull']} (0.5 − p) + Normal(0, "
            f"{WALK['drift']}²), clipped to 0 to 1.",
            "people's typical rates are compared with the unbiased learner of the same mean rate, 0.1.",
        ],
        findings={
            "With noisy decisions": f"The best confirmatory learning rates earn {with_noise} than the best unbiased "
            "rate, depending on the noise and the environment.",
            "With no noise": "When the option with the higher value is always taken (“hardmax”), the best confirmatory "
            f"rates earn {without_noise}. If the environment also changes, people's typical rates earn "
            f"{more_or_less(*(float(loss.mean()) for loss in losses))} than an unbiased learner with their mean rate.",
        },
    )


def _by_length(shares: np.ndarray) -> dict[str, pd.DataFrame]:
    """From (temperature, environment, length)."""
    noises = list(map(noise_name, TEMPERATURES))
    return {name: pd.DataFrame(100 * shares[:, n].T, LENGTHS, noises) for n, name in enumerate(ENVIRONMENTS)}
