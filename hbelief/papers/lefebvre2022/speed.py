"""Reward per unit of time, when a diffusion process decides."""

from typing import Any

from hbelief.normative.batches import reward_rate
from hbelief.normative.figures import KEY, heat_maps
from hbelief.papers.lefebvre2022.claims import Above, Section
from hbelief.papers.lefebvre2022.common import CONFIRMATORY, ON_ONE_SIDE, Simulations, lead_of_bias, percent, rates_of
from hbelief.papers.parts import Statement, picture

_DIFFUSION: dict[str, Any] = {"bound": 2, "drift_scale": 5, "delay": [0.3, 3.0]}


def reward_rates(simulations: Simulations) -> Section:
    timed = simulations.sweep(grid=_DIFFUSION).mean("probabilities")
    reward, time = (timed[f"{name}_by_batch"].isel(delay=0, drop=True) for name in ("reward", "decision_time"))
    rates = {delay: reward_rate(reward, time + delay) for delay in _DIFFUSION["delay"]}
    plain, leads = lead_of_bias(reward), {delay: lead_of_bias(rate) for delay, rate in rates.items()}
    biased, unbiased = (time.sel(alpha_conf=peak.first, alpha_disconf=peak.second) for peak in plain)
    gain, *rate_gains = ((ahead.by_batch - behind.by_batch) / behind.mean for ahead, behind in [plain, *leads.values()])
    claims = [
        Statement(
            "The bias shortens decisions.",
            f"They take {float(biased.mean()):.3f} at the confirmatory rates that earn most per trial "
            f"({rates_of(plain.ahead)}), against {float(unbiased.mean()):.3f} at the best unbiased rate.",
            [Above(unbiased - biased, ON_ONE_SIDE)],
        ),
        Statement(
            "The bias raises the reward rate even more than the reward per trial.",
            "The gain is "
            + " and ".join(f"{percent(lead.share)} with a delay of {delay:g}" for delay, lead in leads.items())
            + f", against {percent(plain.share)} per trial.",
            [Above(rate_gain - gain, ON_ONE_SIDE) for rate_gain in rate_gains],
        ),
    ]
    maps = {"Reward per trial": reward} | {f"Reward rate, delay {delay:g}": rate for delay, rate in rates.items()}
    return Section(
        "Reward rate",
        "A drift-diffusion process makes each choice, with a drift of m times the difference in value and bounds a "
        "apart. The reward rate is total reward over total time: the decisions' own, and a delay on every trial.",
        claims,
        [picture(heat_maps(maps, *CONFIRMATORY, columns=3), "Reward and reward rate", KEY)],
        [
            f"a = {_DIFFUSION['bound']}, m = {_DIFFUSION['drift_scale']}, and both delays.",
            "128 trials of the 45 stable pairs.",
        ],
    )
