"""The library's learners in plain NumPy, in the published form and the log's own units. No code is the package's.

Each takes parameters and one subject's rows, and yields the log-probability of each scored choice. A parameter that a
variant holds is in `MODELS`. Complex parameters give exact gradients.
"""

from collections import defaultdict
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd

import hbelief as hb
from tests.support.capabilities import magnitude, softmax, table, two_step_log
from tests.support.studies import awkward, rows_by_subject

LOW, HIGH = -150.0, 100.0
SPAN, MIDDLE = HIGH - LOW, (HIGH + LOW) / 2


def bandit_log(rng, n_options, lengths):
    """Ragged, with misses, forced trials, hidden and forgone outcomes, outcomes of 0, and every learner's columns."""
    frame, letters = awkward(rng, n_options, lengths, continuous=True)
    digits, size = str.maketrans("ABC", "123"), len(frame)
    frame = frame.rename(columns=lambda name: name.translate(digits))
    frame = frame.assign(**{name: frame[name].str.translate(digits) for name in ("choice", "offered")})
    outcomes, options = frame.filter(regex="^(reward|forgone)").columns, list("123"[: len(letters)])
    frame[outcomes] = LOW + (frame[outcomes] * 10).round() * SPAN / 10
    frame = frame.assign(
        gain=rng.integers(3, size=size),
        loss=-rng.integers(3, size=size),
        set_size=rng.integers(2, 7, size),
        **{name: rng.choice(["x", "y"], size) for name in ("cue", "stimulus", "pair")},
        **{f"stake_{option}": rng.integers(1, 9, size) / 4 for option in options},
    )
    log = hb.read_log(frame, outcome_range=(LOW, HIGH), initial_value=MIDDLE, blocks_reset=True)
    return log, [[_bandit_row(cells, rows, options) for cells in rows] for rows in rows_by_subject(frame)]


def _bandit_row(cells, rows, options):
    row = SimpleNamespace(**cells)
    row.offered, row.lane, row.options = row.offered.split("|"), (row.block, row.context), options
    row.counts = bool(row.choice and not row.forced and row.scored)
    shown = {option: cells.get(f"forgone_{option}") for option in row.offered} | {row.choice: row.reward}
    row.shown = {option: reward for option, reward in shown.items() if option and not pd.isna(reward)}
    row.unshown = [option for option in row.offered if option not in row.shown] * (row.choice in row.shown)
    row.stake = {option: cells[f"stake_{option}"] for option in options}
    there = (other["offered"] for other in rows if (other["block"], other["context"]) == row.lane)
    row.there = sorted({option for offered in there for option in offered.split("|")})
    return row


def stages_log(rng, _, lengths):
    frame = two_step_log(rng, lengths)
    frame["reward"] = LOW + SPAN * frame["reward"]
    return hb.read_log(frame, columns={"context": "none", "left": "left1"}), rows_by_subject(frame)


def played(rows):
    return (row for row in rows if row.choice)


def scored(row, logits, lapse=0):
    return np.log(lapse / len(row.offered) + (1 - lapse) * chance(row, logits)) if row.counts else 0.0


def chance(row, logits):
    return softmax({option: logits[option] for option in row.offered})[row.choice]


def rate(p, name, news, chosen=True):
    good = np.real(news) > 0
    if f"{name}_pos" in p:
        return p[f"{name}_pos" if good else f"{name}_neg"]
    if f"{name}_conf" in p:
        return p[f"{name}_conf" if good == chosen else f"{name}_disconf"]
    return p[name]


def towards(values, option, target, p, row, name="alpha", share=1):
    error = target - values[option]
    values[option] += share * rate(p, name, error, option == row.choice) * error


def tables(*firsts):
    """For each key, one table over the options for each first value."""
    return defaultdict(lambda: [table(first) for first in firsts])


def shift(p):
    return p.get("v0", 0.5) - 0.5


def times(weight, values, row):
    return {option: weight * values[option] for option in row.offered}


def fictitious(p, rows):
    lanes = tables(0.0)
    for row in played(rows):
        (q,) = lanes[row.lane]
        yield scored(row, times(p["beta"] / SPAN, q, row))
        for option, reward in row.shown.items():
            towards(q, option, reward - MIDDLE, p, row)
        for option in row.unshown:
            towards(q, option, MIDDLE - row.reward, p, row)


def ewa(p, rows):
    lanes = tables(0.0, 0.0)
    for row in played(rows):
        q, n = lanes[row.lane]
        yield scored(row, times(p["beta"] / SPAN, q, row))
        for option, reward in row.shown.items():
            before, n[option] = n[option], p["experience_kept"] * n[option] + 1
            q[option] = (p["value_kept"] * before * q[option] + reward - MIDDLE) / n[option]


def hidden_state(p, rows):
    lanes, wins = {}, {True: p["good_chance"], False: p.get("bad_chance", 1 - p["good_chance"])}
    for row in played(rows):
        b = lanes.setdefault(row.lane, dict.fromkeys(row.there, 1 / len(row.there)))
        yield scored(row, times(p["beta"], b, row))
        for good in b:
            for option, reward in row.shown.items():
                b[good] *= wins[option == good] if reward > MIDDLE else 1 - wins[option == good]
        b |= {option: b[option] / sum(b.values()) for option in b}
        b |= {option: (1 - p["hazard"]) * b[option] + p["hazard"] * (1 - b[option]) / (len(b) - 1) for option in b}


def pearce_hall(p, rows):
    lanes = tables(MIDDLE, 1.0)
    for row in played(rows):
        q, attention = lanes[row.lane]
        yield scored(row, times(p["beta"] / SPAN, q, row))
        for option, reward in row.shown.items():
            surprise = magnitude(reward - q[option]) / SPAN
            towards(q, option, reward, p, row, "kappa", attention[option])
            attention[option] += p["eta"] * (surprise - attention[option])


def kalman(p, rows, noise=4):
    lanes = tables(MIDDLE + SPAN * shift(p), (noise * p["start_sd"]) ** 2)
    for row in played(rows):
        q, variance = lanes[row.lane]
        yield scored(row, times(p["beta"] / SPAN, q, row))
        for option, reward in row.shown.items():
            gain = variance[option] / (variance[option] + noise**2)
            towards(q, option, reward, {"alpha": 1} | p, row, share=gain)
            variance[option] *= 1 - gain
        for option in row.options:
            q[option] = p["persistence"] * q[option] + (1 - p["persistence"]) * (LOW + SPAN * p["drift_level"])
            variance[option] = p["persistence"] ** 2 * variance[option] + (noise * p["drift_sd"]) ** 2


def hgf(p, rows, first=0.0, lagged=False):
    lanes, kappa = {}, p["kappa"]
    for row in played(rows):
        m2, s2, m3, s3, last = lanes.get(row.lane, (first, 0.1, 1.0, 1.0, 0.0))
        yield scored(row, {"1": p["beta"] * (last if lagged else m2), "2": 0})
        predicted, g, last = 1 / (1 + np.exp(-m2)), np.exp(kappa * m3 + p["omega"]), m2
        s2, s3 = s2 + g, s3 + np.exp(p["omega_volatility"])
        if row.choice in row.shown:
            prior, s2 = s2, 1 / (1 / s2 + predicted * (1 - predicted))
            d = s2 * (((row.choice == "1") == (row.reward > MIDDLE)) - predicted)
            w, surprise = g / prior, (s2 + d**2) / prior - 1
            s3 = 1 / (1 / s3 + kappa**2 * w * (w + (2 * w - 1) * surprise) / 2)
            m2, m3 = m2 + d, m3 + s3 * kappa * w * surprise / 2
        lanes[row.lane] = m2, s2, m3, s3, last


def gain_loss(p, rows):
    lanes, rates = tables(0.0, 0.0), (p["alpha_gain"], p.get("alpha_loss", p["alpha_gain"]))
    for row in played(rows):
        gains, losses = lanes[row.lane]
        yield scored(row, {option: gains[option] + losses[option] for option in row.offered}, p.get("lapse", 0))
        felt = p["gain_weight"] * row.gain, p["loss_weight"] * row.loss
        for values, target, alpha in zip((gains, losses), felt, rates, strict=True):
            for option in row.offered:
                if option != row.choice:
                    values[option] -= p.get("fade", alpha) * values[option]
                elif option in row.shown:
                    values[option] += alpha * (target - values[option])


def go_nogo(p, rows):
    cues = tables(p["beta"] * shift(p), p["beta"] * shift(p))
    for row in played(rows):
        q, v = cues[row.lane, row.cue]
        urge = p["go_bias"] + p["pavlovian"] * v[row.cue]
        yield scored(row, {option: q[option] + urge * (option == "1") for option in row.offered}, p["lapse"])
        for option, reward in row.shown.items():
            felt = p["beta"] / SPAN * (1 if reward >= 0 else p["loss_weight"]) * reward
            towards(q, option, felt, p, row)
            if option == row.choice:
                v[row.cue] += rate(p, "alpha", felt - v[row.cue]) * (felt - v[row.cue])


def prospect(p, rows, adds_up=False):
    lanes, weight = tables(shift(p), 0.0), p.get("value_weight", 1)
    for row in played(rows):
        q, c = lanes[row.lane]
        mixed = {option: weight * q[option] + (1 - weight) * c[option] for option in row.offered}
        yield scored(row, times(3 ** p["consistency"] - 1, mixed, row))
        for option in row.options:
            (q if adds_up else c)[option] *= p.get("retention", 0)
        for option, reward in row.shown.items():
            utility = abs(reward / 100) ** p["curvature"] * (1 if reward > 0 else -p["loss_aversion"]) if reward else 0
            if adds_up:
                q[option] += utility
            else:
                towards(q, option, utility, p, row)
            c[option] += p.get("gain_push" if reward >= 0 else "loss_push", 0) * (option == row.choice)


def orl(p, rows):
    lanes, rates = tables(0.0, 0.0, 0.0), {True: p["alpha_gain"], False: p.get("alpha_loss", p["alpha_gain"])}
    for row in played(rows):
        q, f, c = lanes[row.lane]
        yield scored(
            row, {o: q[o] + p["frequency_weight"] * f[o] + p["perseverance_weight"] * c[o] for o in row.offered}
        )
        for option, reward in row.shown.items():
            q[option] += rates[reward >= 0] * (reward / 100 - q[option])
            f[option] += rates[reward >= 0] * (np.sign(reward) - f[option])
        for option in row.unshown:
            f[option] += rates[row.reward < 0] * (-np.sign(row.reward) / (len(row.offered) - 1) - f[option])
        c[row.choice] = 1
        c |= {option: c[option] / 3 ** p["fading"] for option in c}


def two_step(p, rows, as_hbayesdm=False):
    u, v, n, last, last_left = table(0.0), table(0.0), 0, None, None
    second_rate = "alpha_second" if "beta_second" in p else "alpha"
    for row in (row for row in rows if not pd.isna(row["choice2"])):
        q = 0.7 if as_hbayesdm else 0.5 + 0.2 * np.sign(n)
        best = {state: max(v[state, 1], v[state, 2], key=np.real) for state in (1, 2)}
        logits = {}
        for o in (1, 2):
            value = p["w"] * (q * best[o] + (1 - q) * best[3 - o]) + (1 - p["w"]) * u[o]
            value += p.get("stick_stimulus", 0) * (o == last) + p.get("stick_side", 0) * (
                (o == row["left1"]) == last_left
            )
            logits[o] = p["beta"] * value + p.get("stickiness", 0) * (o == last)
        yield np.log(softmax(logits)[row["choice"]])
        a, s = row["choice"], row["state2"]
        yield np.log(softmax({o: p.get("beta_second", p["beta"]) * v[s, o] for o in (1, 2)})[row["choice2"]])
        b, r = row["choice2"], row["reward"] / SPAN
        u[a] += rate(p, "alpha", v[s, b] - u[a]) * (v[s, b] - u[a])
        error = r - v[s, b]
        v[s, b] += rate(p, second_rate, error) * error
        u[a] += p["eligibility"] * rate(p, "alpha", error) * (r - v[s, b] if as_hbayesdm else error)
        n, last, last_left = n + (1 if a == s else -1), a, a == row["left1"]


def rlwm(p, rows):
    share = 1 / len(rows[0].options)
    stimuli, previous = tables(share, share), {}
    for row in played(rows):
        q, w = stimuli[row.block, row.stimulus]
        by_q, by_w = (
            chance(row, {o: 25 * (x[o] + p["stick"] * (o == previous.get(row.block))) for o in row.offered})
            for x in (q, w)
        )
        m = p["rho"] * min(1, p["capacity"] / row.set_size, key=np.real)
        yield np.log(p["lapse"] * share + (1 - p["lapse"]) * (m * by_w + (1 - m) * by_q)) * row.counts
        previous[row.block] = row.choice
        for memory in (memory for (block, _), (_, memory) in stimuli.items() if block == row.block):
            memory |= {option: held + p["forget"] * (share - held) for option, held in memory.items()}
        for option, reward in row.shown.items():
            won = reward > MIDDLE
            w[option] = 1 if won else w[option] * (1 - p["bias_wm"])
            towards(q, option, 1 if won else p["r0"], p, row, share=1 if won else p.get("bias_rl", p["bias_wm"]))


def range_adaptation(p, rows):
    lanes, ceiling, floor = tables(0.0), table(0.0), table(0.0)
    for row in played(rows):
        (q,), pair = lanes[row.lane], (row.lane, row.pair)
        yield scored(row, times(p["beta"], q, row))
        if (highest := max(row.shown.values(), default=-np.inf)) > np.real(ceiling[pair]):
            ceiling[pair] += p["alpha_range"] * (highest - ceiling[pair])
        if (lowest := min(row.shown.values(), default=np.inf)) < np.real(floor[pair]):
            floor[pair] += p["alpha_range"] * (lowest - floor[pair])
        for option, reward in row.shown.items():
            share = 1 if option == row.choice else p.get("unchosen_share", 1)
            towards(q, option, (reward - floor[pair]) / (1 + ceiling[pair] - floor[pair]), p, row, share=share)


def relative(p, rows):
    lanes, weight = tables(0.5), p["relative_weight"]
    for row in rows:
        (q,) = lanes[row.lane]
        yield scored(row, times(p["beta"], q, row))
        for option, reward in row.shown.items():
            low, high = min(row.shown.values()), max(row.shown.values())
            place = (reward - low) / (high - low) if high > low else 1 / len(row.offered)
            towards(q, option, (1 - weight) * (reward - LOW) / SPAN + weight * place, p, row)


def aversive(p, rows, for_each=False):
    def f(x):
        return min(max(p["gamma"] * (x - 0.5) + 0.5, 0, key=np.real), 1, key=np.real)

    lanes = tables(0.0 if for_each else 0.5, 0.0)
    for row in played(rows):
        danger, threat = lanes[row.lane]
        if not for_each:
            threat = {"1": f(danger["both"]) * row.stake["1"], "2": f(1 - danger["both"]) * row.stake["2"]}
        yield scored(row, times(-p["beta"], threat, row))
        for option in (option for option in row.shown if for_each or option == row.choice):
            key = option if for_each else "both"
            error = (row.shown[option] - LOW) / SPAN - danger[key]
            danger[key] += rate(p, "alpha", -error, option == row.choice) * error
            threat[option] = f(danger[key]) * row.stake[option]


def _model(plain, n_options=3, make=bandit_log, links=(-1.5, 0.5), **held):
    return SimpleNamespace(plain=lambda p, rows: plain(held | p, rows), n_options=n_options, make=make, links=links)


_of_stages = partial(_model, make=stages_log)
# Lower down, the third level hardly moves.
_volatile = partial(_model, n_options=2, links=(0.8, 1.8))
MODELS = {
    "fictitious": _model(fictitious),
    "ewa": _model(ewa),
    "hidden-state": _model(hidden_state),
    "hidden-state-free": _model(hidden_state),
    "pearce-hall": _model(pearce_hall),
    "kalman": _model(kalman),
    "hgf": _volatile(hgf),
    "hgf-2": _model(hgf, 2, kappa=0, omega_volatility=0),
    "hgf-ibrb": _volatile(partial(hgf, first=0.5)),
    "hgf-ibrb-lagged": _volatile(partial(hgf, first=0.5, lagged=True)),
    "gain-loss": _model(gain_loss),
    "gain-loss-symmetric": _model(gain_loss),
    "gain-loss-decay": _model(gain_loss),
    "go-nogo": _model(go_nogo, 2),
    "go-nogo-pavlovian": _model(go_nogo, 2, loss_weight=1),
    "go-nogo-bias": _model(go_nogo, 2, loss_weight=1, pavlovian=0),
    "go-nogo-plain": _model(go_nogo, 2, loss_weight=1, pavlovian=0, go_bias=0),
    "pvl-delta": _model(prospect),
    "pvl-decay": _model(partial(prospect, adds_up=True)),
    "vpp": _model(prospect),
    "orl": _model(orl),
    "orl-symmetric": _model(orl),
    "two-step": _of_stages(two_step),
    "two-step-side": _of_stages(two_step),
    "two-step-stages": _of_stages(partial(two_step, as_hbayesdm=True)),
    "two-step-simple": _of_stages(partial(two_step, as_hbayesdm=True), eligibility=1),
    "rlwm": _model(rlwm, 2, bias_wm=1, r0=0),
    "rlwm-classic": _model(rlwm, 2, bias_wm=0, r0=0),
    "rlwm-wm-bias": _model(rlwm, 2, bias_rl=0, r0=0),
    "rlwm-shared-bias": _model(rlwm, 2, r0=0),
    "rlwm-habit": _model(rlwm, 2, r0=1),
    "rlwm-free-r0": _model(rlwm, 2, bias_wm=1),
    "range": _model(range_adaptation),
    "relative": _model(relative),
    "aversive": _model(aversive, 2),
    "aversive-each": _model(partial(aversive, for_each=True)),
}
