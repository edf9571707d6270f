"""The learners in plain NumPy, one trial at a time, sharing no code with the package.

Complex parameters give exact gradients, by the complex-step method.
"""

import numpy as np
import pandas as pd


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
    values, attention, traced = {}, {}, []
    for row in rows:
        lane = (row.get("block"), row.get("context"))
        value = values.setdefault(lane, dict.fromkeys(options, (low + high) / 2))
        associability = attention.setdefault(lane, dict.fromkeys(options, 1.0))
        choice, log_probability = row["choice"], 0.0
        before = dict(value)
        if choice:
            offered = row["offered"].split("|") if "offered" in row else options
            if not row.get("forced") and row.get("scored", 1):
                logits = np.array([p["beta"] * (value[each] - value[choice]) for each in offered])
                top = logits.real.max()
                log_probability = -top - np.log(np.exp(logits - top).sum())
            for option in offered:
                outcome = row["reward"] if option == choice else row.get(f"forgone_{option}", row.get("forgone"))
                if pd.isna(outcome):
                    continue
                error = outcome - value[option]
                if name == "pearce-hall":
                    value[option] += p["kappa"] * associability[option] * error
                    surprise = error * np.sign(np.real(error)) / (high - low)
                    associability[option] += p["eta"] * (surprise - associability[option])
                else:
                    value[option] += error * rate(name, p, np.real(error) > 0, option == choice, row.get("forced"))
        traced.append((log_probability, before))
    return traced


def log_likelihood(name, p, rows, options, low=0.0, high=1.0):
    return sum(each for each, _ in run(name, p, rows, options, low, high))


def gradient(name, p, rows, options):
    step = 1e-40
    return [np.imag(log_likelihood(name, p | {key: p[key] + step * 1j}, rows, options)) / step for key in p]
