"""Reward per unit of time, when a diffusion process decides."""

from typing import Any

from hbelief.normative.batches import reward_rate
from hbelief.normative.figures import KEY, heat_maps
from hbelief.papers.lefebvre2022.claims import Above, Section
from hbelief.papers.lefebvre2022.common import (
    CONFIRMATORY,
    ON_ONE_SIDE,
    Simulations,
    lead_of_bias,
    more_or_less,
    rates_of,
)
from hbelief.papers.parts import Statement, picture

_DIFFUSION: dict[str, Any] = {"bound": 2, "drift_scale": 5, "delay": [0.3, 3.0]}


def reward_rates(simulations: Simulations) -> Section:
    timed = simulations.sweep(grid=_DIFFUSION).mean("probabilities")
    reward, time = (timed[f"{name}_by_batch"].isel(delay=0, drop=True) for name in ("reward", "decision_time"))
    rates = {delay: reward_rate(reward, time + delay) for delay in _DIFFUSION["delay"]}
    plain, leads = lead_of_bias(reward), {delay: lead_of_bias(rate) for delay, rate in rates.items()}
    biased, unbiased = (time.sel(alpha_conf=peak.first, alpha_disconf=peak.second) for peak in plain)
    gain, *rate_gains = ((ahead.by_batch - behind.by_batch) / behind.mean for ahead, behind in [plain, *leads.values()])
    by_delay = (f"{more_or_less(lead.share)} with a delay of {delay:g}" for delay, lead in leads.items())
    gains = (
        f"Per trial, the best confirmatory rates earn {more_or_less(plain.share)} than the best unbiased rate. Per "
        f"unit of time, the best ones earn {' and '.join(by_delay)}."
    )
    claims = [
        Statement(
            "The bias shortens decisions.",
            f"A decision takes {float(biased.mean()):.3f} units of time at the confirmatory rates that earn most per "
            f"trial ({rates_of(plain.ahead)}), against {float(unbiased.mean()):.3f} at the best unbiased rate.",
            [Above(unbiased - biased, ON_ONE_SIDE)],
        ),
        Statement(
            "The bias raises the reward rate even more than the reward per trial.",
            gains,
            [Above(rate_gain - gain, ON_ONE_SIDE) for rate_gain in rate_gains],
        ),
    ]
    maps = {"Reward per trial": reward} | {f"Reward rate, delay {delay:g}": rate for delay, rate in rates.items()}
    return Section(
        "Reward rate",
        "A drift-diffusion process makes each choice. Its drift is m times the difference in value, and the distance "
        "between its bounds is a. The reward rate is the total reward divided by the total time, which is that of the "
        "decisions plus a delay on every trial.",
        claims,
        [
            picture(
                heat_maps(
                    maps, *CONFIRMATORY, columns=3, measure="reward per trial, or per unit of time, as each title says"
                ),
                "Reward and reward rate",
                KEY,
                f"Heat maps over the two learning rates, of reward per trial and of the reward rate. {gains}",
            )
        ],
        [
            f"a is {_DIFFUSION['bound']}, m is {_DIFFUSION['drift_scale']}, and the delays are "
            f"{' and '.join(f'{delay:g}' for delay in rates)} units of time.",
            "each of the 45 stable pairs is played for 128 trials.",
        ],
    )
