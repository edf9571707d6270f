"""Other learners at low and high probabilities, and more than two options."""

from itertools import product

import pandas as pd

from hbelief.normative.environments import LEVELS, unequal_sets
from hbelief.normative.figures import KEY, heat_maps
from hbelief.papers.lefebvre2022.claims import Section
from hbelief.papers.lefebvre2022.common import (
    CONFIRMATORY,
    Lead,
    Simulations,
    best,
    lead_of_bias,
    more_or_less,
    noise_name,
    rates_of,
)
from hbelief.papers.parts import Statement, picture

_LEARNERS = {"confirmatory": "confirmation", "asymmetric": "valence", "hybrid": "hybrid", "factual": "partial feedback"}
_LEVELS = {"low": LEVELS[:5], "high": LEVELS[5:]}
_TEMPERATURE, _TRIALS = 0.3, 256
_OPTIONS, _OPTIONS_TEMPERATURES = (3, 4), [0.1, 0.3]


def four_learners(simulations: Simulations) -> Section:
    maps = {
        (learner, level): simulations.reward(
            learner, {"temperature": _TEMPERATURE}, probabilities=unequal_sets(2, _LEVELS[level]), trials=_TRIALS
        )
        for level, learner in product(_LEVELS, _LEARNERS)
    }
    top = {key: best(rewards) for key, rewards in maps.items()}

    def pays(paper: str, learner: str, **sides: int) -> Statement:
        leads = {level: lead_of_bias(maps[learner, level], side) for level, side in sides.items()}
        ours = [
            f"{more_or_less(lead.share)} at {level} probabilities (b = {lead.ahead.bias:.2g})"
            for level, lead in leads.items()
        ]
        return Statement(
            paper,
            f"Compared with the best unbiased rate, the best such bias earns {' and '.join(ours)}.",
            [lead.test for lead in leads.values()],
        )

    rivals = [("asymmetric", "low"), ("asymmetric", "high"), ("hybrid", "high"), ("hybrid", "low")]
    *ahead, level = (Lead(top["confirmatory", rival[1]], top[rival]) for rival in rivals)
    hybrid, valence, partial = (top[name, "high"].bias for name in ("hybrid", "asymmetric", "factual"))
    claims = [
        pays(
            "In the confirmation model, the bias pays at both low and high probabilities.",
            "confirmatory",
            low=1,
            high=1,
        ),
        pays(
            "In the valence model, optimism pays at low probabilities and pessimism at high ones.",
            "asymmetric",
            low=1,
            high=-1,
        ),
        pays(
            "Under partial feedback too, optimism pays at low probabilities and pessimism at high ones.",
            "factual",
            low=1,
            high=-1,
        ),
        pays("In the hybrid model, optimism pays at low probabilities.", "hybrid", low=1),
        Statement(
            "At high probabilities, the hybrid's best bias is close to 1.",
            f"The best b is {hybrid:.2g}. We count anything within a factor of 1.5 as agreeing.",
            [1 / 1.5 <= hybrid <= 1.5],
        ),
        Statement(
            "At its best rates the confirmation model beats the valence model, and at high probabilities the hybrid.",
            f"It earns {more_or_less(ahead[0].share)} than the valence model at low probabilities and "
            f"{more_or_less(ahead[1].share)} at high ones, where it also earns {more_or_less(ahead[2].share)} than the "
            "hybrid.",
            [lead.test for lead in ahead],
        ),
        Statement(
            "At low probabilities, the confirmation model and the hybrid do about equally well.",
            f"Their best rewards differ by {abs(level.share):.2%}. We count anything under 1% as agreeing.",
            [abs(level.share) < 0.01],
        ),
        Statement(
            "At high probabilities, partial feedback calls for less pessimism than the valence model does.",
            f"The best b is {partial:.2g} with partial feedback, and {valence:.2g} in the valence model.",
            [valence < partial < 1],
        ),
    ]
    rates = ("Rate for good news", "Rate for bad news")
    titled = {
        f"{_LEARNERS[learner]}\n{level} probabilities": rewards.rename(dict(zip(rewards.dims, rates, strict=False)))
        for (learner, level), rewards in maps.items()
    }
    columns = {
        f"{level.capitalize()}: {heading}": [show(top[learner, level]) for learner in _LEARNERS]
        for level in _LEVELS
        for heading, show in {"best rates": rates_of, "reward": lambda cell: f"{cell.mean:.4f}"}.items()
    }
    return Section(
        "Four learners",
        "All four learners have one rate for good news about the chosen option and one for bad news. The bias b is the "
        "first divided by the second, so a learner is optimistic if b is above 1. For the option that was not chosen, "
        "the confirmation model swaps the rates, the valence model keeps them, the hybrid takes their mean, and the "
        "partial-feedback model learns nothing. Low probabilities are the 10 pairs below 0.5, and high ones the 10 "
        f"above. The temperature is {_TEMPERATURE}.",
        claims,
        [
            picture(
                heat_maps(titled, *rates, columns=4),
                "Mean reward of the four learners",
                KEY,
                "Heat maps of reward over the two learning rates, for each learner at low and at high probabilities. "
                "The table below has each one's best rates and their reward.",
            )
        ],
        [f"each pair is played for {_TRIALS} trials."],
        {
            "The best rates, and their reward per trial, at low and at high probabilities": pd.DataFrame(
                columns,
                pd.Index(
                    [f"{theirs} ({ours})" for ours, theirs in _LEARNERS.items()], name="Model (hbelief's learner)"
                ),
            )
        },
    )


def more_options(simulations: Simulations) -> Section:
    maps = {
        f"{options} options\n{noise_name(temperature)}": rewards
        for options in _OPTIONS
        for temperature, rewards in zip(
            _OPTIONS_TEMPERATURES,
            simulations.reward(grid={"temperature": _OPTIONS_TEMPERATURES}, options=options).transpose(
                "temperature", ...
            ),
            strict=True,
        )
    }
    leads = list(map(lead_of_bias, maps.values()))
    claim = Statement(
        "The bias also raises reward with more than two options.",
        f"The best confirmatory rates earn {more_or_less(*(lead.share for lead in leads))} than the best "
        "unbiased rate.",
        [lead.test for lead in leads],
    )
    return Section(
        "More options",
        "Every option that was not chosen is updated as the unchosen one is when there are two.",
        [claim],
        [
            picture(
                heat_maps(maps, *CONFIRMATORY, columns=4),
                "Mean reward with more options",
                KEY,
                f"Heat maps of reward over the two learning rates, by number of options and temperature. {claim.ours}",
            )
        ],
        [
            "the numbers of options and the temperatures are those in the figure, and every set of unequal "
            "probabilities is played for 128 stable trials."
        ],
    )
