"""The learners in plain NumPy, one trial at a time, sharing no code with the package.

Complex parameters give exact gradients, by the complex-step method.
"""

import numpy as np
import pandas as pd

from tests.support import accumulators


def rate(name, p, positive, chosen, forced):
    sign, mirrored = ("pos", "neg") if positive else ("neg", "pos")
    if name == "rw":
        return p["alpha"]
    if name == "asymmetric" or (name in ("hybrid", "factual") and chosen):
        return p[f"alpha_{sign}"]
    if name == "hybrid":
        return (p["alpha_pos"] + p["alpha_neg"]) / 2
    if name == "factual":
        return 0
    if name == "confirmatory":
        return p["alpha_conf" if positive == chosen else "alpha_disconf"]
    if name == "four-rate":
        return p[f"alpha_{sign}_{'chosen' if chosen else 'unchosen'}"]
    if forced:
        return p["alpha_forced" if name == "agency-3" else f"alpha_{sign}_forced"]
    return p[f"alpha_{sign if chosen else mirrored}_free"]


def run(name, p, rows, options, low=0.0, high=1.0):
    """One subject's rows, in time order -> for each, the log-probability (0 unless scored) and the values."""
    base, first = name.split("+")[0], low + (high - low) * p.get("v0", 0.5)
    lanes, traced = {}, []
    for row in rows:
        value, associability, seen, trace, last, pull = lanes.setdefault(
            (row.get("block"), row.get("context")),
            [dict.fromkeys(options, start) for start in (first, 1.0, 0, 0, 0, 0)],
        )
        choice, log_probability = row["choice"], 0.0
        before = dict(value)
        if choice:
            offered = row["offered"].split("|") if "offered" in row else options
            if not row.get("forced") and row.get("scored", 1):
                weighted = [(p.get("beta", 0), value), (p.get("trace_weight", 0), trace), (1, pull)]
                weighted.append((p.get("stickiness", 0), last))
                logits = np.array([sum(w * (of[option] - of[choice]) for w, of in weighted) for option in offered])
                top = logits.real.max()
                log_probability = -top - np.log(np.exp(logits - top).sum())
                if "boundary" in p:
                    left = offered.index(row["listed_first"]) if "listed_first" in row else None
                    log_probability = accumulators.log_density(p, logits, offered.index(choice), left, row["rt"])
                if "lapse" in p:
                    log_probability = np.log((1 - p["lapse"]) * np.exp(log_probability) + p["lapse"] / len(offered))
            for option in options:
                outcome = row["reward"] if option == choice else row.get(f"forgone_{option}", row.get("forgone"))
                pull[option] = 0
                if option in offered:
                    share = p.get("trace_forced", 1) if row.get("forced") else 1
                    trace[option] += p.get("trace_rate", 0) * share * ((option == choice) - trace[option])
                    last[option] = int(option == choice)
                if option not in offered or pd.isna(outcome):
                    value[option] += p.get("forget", 0) * (first - value[option])
                    continue
                error = outcome - value[option]
                step = error / (1 + p.get("decay", 0) * seen[option])
                seen[option] += 1
                if base == "pearce-hall":
                    value[option] += p["kappa"] * associability[option] * step
                    surprise = error * np.sign(np.real(error)) / (high - low)
                    associability[option] += p["eta"] * (surprise - associability[option])
                elif base == "bayes":
                    value[option] += step / (seen[option] + 2)
                elif base == "wsls" and option == choice:
                    pull[option] = outcome * p["win_stay"] - (1 - outcome) * p["lose_shift"]
                elif base not in ("wsls", "random"):
                    value[option] += step * rate(base, p, np.real(error) > 0, option == choice, row.get("forced"))
        traced.append((log_probability, before))
    return traced


def log_likelihood(name, p, rows, options, low=0.0, high=1.0):
    return sum(log_probability for log_probability, _ in run(name, p, rows, options, low, high))


def gradient(name, p, rows, options):
    step = 1e-40
    return [np.imag(log_likelihood(name, p | {key: p[key] + step * 1j}, rows, options)) / step for key in p]
