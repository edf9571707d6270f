"""A learner for each capability of the contract, beside the same model in plain Python that shares no code with it.

Each plain model takes parameters and one subject's rows, and yields the log-probability of each scored choice. Complex
parameters give exact gradients.
"""

from collections import defaultdict

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from scipy import special

import hbelief as hb
from tests.support.examples import example_learner
from tests.support.studies import awkward

ALPHA, LOW, HIGH = hb.Parameter("alpha", "unit"), -2.0, 3.0
CASES = {}


def rich_log(rng, n_options, lengths):
    """Ragged, with misses, forced trials, hidden outcomes and further columns. Rewards lie from LOW to HIGH."""
    frame, options = awkward(rng, n_options, lengths, continuous=True)
    size, played = len(frame), frame["choice"] != ""
    offered = frame["offered"].str.split("|")
    frame = frame.assign(
        stake=rng.integers(1, 5, size),
        cue=rng.choice(["sun", "moon", "star"], size),
        phase=np.where(frame.groupby("subject").cumcount() < 9, "early", "late"),
        listed_first=[rng.choice(own) for own in offered],
        **{f"bonus_{option}": rng.normal(size=size).round(3) for option in options},
    )
    frame.loc[~played, ["stake", "cue", "listed_first"]] = [np.nan, "", ""]
    outcomes = frame.filter(regex="^(reward|forgone)").columns
    frame[outcomes] = LOW + frame[outcomes] * (HIGH - LOW)
    return frame, options


def read(frame):
    return hb.read_log(frame, outcome_range=(LOW, HIGH), initial_value=(LOW + HIGH) / 2)


class Row:
    def __init__(self, cells, options):
        self.__dict__ |= cells
        self.offered, self.lane = cells["offered"].split("|"), (cells["block"], cells["context"])
        self.counts = bool(self.choice and not self.forced and self.scored)
        raw = {option: cells.get(f"forgone_{option}") for option in self.offered} | {self.choice: self.reward}
        self.raw = {option: value for option, value in raw.items() if option and not pd.isna(value)}
        self.shown = {option: (value - LOW) / (HIGH - LOW) for option, value in self.raw.items()}
        self.options = options


def softmax(logits):
    top = max(np.real(logit) for logit in logits.values())
    weights = {option: np.exp(logit - top) for option, logit in logits.items()}
    return {option: weight / sum(weights.values()) for option, weight in weights.items()}


def scored(row, logit):
    return np.log(softmax({option: logit(option) for option in row.offered})[row.choice]) if row.counts else 0.0


def table(first):
    return defaultdict(lambda: first)


def magnitude(number):
    return number * np.sign(np.real(number))


def delta(state, trial, p):
    return {"value": state["value"] + p["alpha"] * (trial.outcome - state["value"])}


def case(learner, two_options=False, **parts):
    """Register a plain model, beside a learner or the parts of one."""

    def register(plain):
        name = plain.__name__.replace("_", "-")
        made = (
            hb.Learner(name, learner, **{"learn": delta} | parts)
            if isinstance(learner, list)
            else hb.get_learner(learner)
        )
        CASES[name] = made, plain, two_options
        return plain

    return register


@case(
    [ALPHA, hb.BETA, hb.Parameter("pull", "real"), hb.Parameter("liking", (-1, 4))],
    choice=lambda s, t, p: hb.Softmax(
        p["beta"] * s["value"] / t["stake"]
        + p["pull"] * t.of_option("bonus") * t.equals("cue", "Moon")
        + p["liking"] * (t.is_option("A") + 2 * t.named_in("listed_first"))
    ),
)
def inputs(p, rows):
    q = table(0.5)
    for row in (row for row in rows if row.choice):
        yield scored(
            row,
            lambda o, row=row: (
                p["beta"] * q[row.lane, o] / row.stake
                + p["pull"] * getattr(row, f"bonus_{o}") * (row.cue == "moon")
                + p["liking"] * ((o == "A") + 2 * (o == row.listed_first))
            ),
        )
        for o, x in row.shown.items():
            q[row.lane, o] += p["alpha"] * (x - q[row.lane, o])


@case(
    [ALPHA, hb.Parameter("power", (0, 2)), hb.Parameter("loss", (0.1, np.inf))],
    start=lambda *_: {"worth": 0},
    learn=lambda s, t, p: {
        "worth": s["worth"]
        + p["alpha"] * (pt.switch(t.raw_outcome >= 0, 1, -p["loss"]) * abs(t.raw_outcome) ** p["power"] - s["worth"])
    },
    logit=lambda s, p: s["worth"],
)
def raw_outcomes(p, rows):
    q = table(0.0)
    for row in (row for row in rows if row.choice):
        yield scored(row, lambda o, row=row: q[row.lane, o])
        for o, r in row.raw.items():
            q[row.lane, o] += p["alpha"] * ((1 if r >= 0 else -p["loss"]) * abs(r) ** p["power"] - q[row.lane, o])


@case(
    [ALPHA, hb.BETA, hb.Parameter("mood_rate", "unit"), hb.Parameter("spread", "real")],
    start=lambda first, p: {"value": first * p["alpha"], "mood": hb.State(0.1, shared=True)},
    learn=lambda s, t, p: delta(s, t, p) | {"mood": s["mood"] + p["mood_rate"] * t.mean(t.outcome, among=t.shown)},
    after_trial=lambda s, t, p: {
        "value": s["value"] + 0.1 * p["spread"] * (t.max(s["value"]) - t.of_chosen(s["value"]))
    },
    choice=lambda s, t, p: hb.Softmax(
        p["beta"]
        * (s["value"] - t.min(s["value"]))
        * t.mean(s["value"])
        / (1 + s["mood"] ** 2 + t.sum(s["value"] ** 2))
    ),
)
def across_options(p, rows):
    q, mood = table(0.5 * p["alpha"]), table(0.1)
    for row in (row for row in rows if row.choice):
        values = [q[row.lane, o] for o in row.offered]
        scale = np.mean(values) / (1 + mood[row.lane] ** 2 + sum(value**2 for value in values))
        least = min(values, key=np.real)
        yield scored(row, lambda o, row=row, scale=scale, least=least: p["beta"] * (q[row.lane, o] - least) * scale)
        for o, x in row.shown.items():
            q[row.lane, o] += p["alpha"] * (x - q[row.lane, o])
        if row.shown:
            mood[row.lane] += p["mood_rate"] * np.mean(list(row.shown.values()))
        gap = max((q[row.lane, o] for o in row.offered), key=np.real) - q[row.lane, row.choice]
        for o in row.options:
            q[row.lane, o] += 0.1 * p["spread"] * gap


@case(
    [ALPHA, hb.BETA, hb.Parameter("slow", "unit")],
    start=lambda first, p: {
        "value": hb.State(first, by="cue"),
        "of_block": hb.State(0.2, lasts="block"),
        "for_good": hb.State(p["slow"], lasts="subject"),
        "of_context": hb.State(0.3, lasts="subject", by="context", shared=True),
    },
    learn=lambda s, t, p: (
        delta(s, t, p)
        | {name: s[name] + p["slow"] * (t.outcome - s[name]) for name in ("of_block", "for_good")}
        | {"of_context": 0.9 * s["of_context"] + p["slow"]}
    ),
    logit=lambda s, p: p["beta"] * (s["value"] * s["of_context"] + s["of_block"] - 0.5 * s["for_good"]),
)
def keys_and_lifetimes(p, rows):
    q, of_block, for_good, of_context = table(0.5), table(0.2), table(p["slow"]), table(0.3)
    for row in (row for row in rows if row.choice):
        yield scored(
            row,
            lambda o, row=row: (
                p["beta"]
                * (q[row.lane, row.cue, o] * of_context[row.context] + of_block[row.block, o] - 0.5 * for_good[o])
            ),
        )
        for o, x in row.shown.items():
            q[row.lane, row.cue, o] += p["alpha"] * (x - q[row.lane, row.cue, o])
            of_block[row.block, o] += p["slow"] * (x - of_block[row.block, o])
            for_good[o] += p["slow"] * (x - for_good[o])
        if row.shown:
            of_context[row.context] = 0.9 * of_context[row.context] + p["slow"]


def _remember(s, t, p):
    def memory(held, is_current):
        faded = held + p["forget"] * (0.5 - held)
        return pt.switch(is_current & t.shown, t.outcome, faded)

    return {"memory": memory}


@case(
    [ALPHA, hb.BETA, hb.Parameter("forget", "unit"), hb.Parameter("rho", "unit"), hb.Parameter("slip", "unit")],
    start=lambda first, p: {name: hb.State(first, by="cue") for name in ("value", "memory")},
    after_trial=_remember,
    choice=lambda s, t, p: hb.Lapse(
        hb.Mixture(p["rho"] / t["stake"], hb.Softmax(25 * s["memory"]), hb.Softmax(p["beta"] * s["value"])), p["slip"]
    ),
)
def working_memory(p, rows):
    q, w = table(0.5), table(0.5)
    for row in (row for row in rows if row.choice):
        by_w, by_q = (
            softmax({o: beta * held[row.lane, row.cue, o] for o in row.offered})[row.choice]
            for beta, held in ((25, w), (p["beta"], q))
        )
        m = p["rho"] / row.stake
        yield np.log(p["slip"] / len(row.offered) + (1 - p["slip"]) * (m * by_w + (1 - m) * by_q)) * row.counts
        for key in [key for key in w if key[0] == row.lane]:
            w[key] += p["forget"] * (0.5 - w[key])
        for o, x in row.shown.items():
            q[row.lane, row.cue, o] += p["alpha"] * (x - q[row.lane, row.cue, o])
            w[row.lane, row.cue, o] = x


def _delta_rule(p, rows, log_probability, on_misses=False):
    q = table(0.5)
    for row in (row for row in rows if row.choice or on_misses):
        if row.counts:
            yield log_probability(row, {o: q[row.lane, o] for o in row.offered})
        for o, x in row.shown.items():
            q[row.lane, o] += p["alpha"] * (1 if row.choice else 0.5) * (x - q[row.lane, o])


@case([ALPHA, hb.BETA], two_options=True, choice=lambda s, t, p: hb.Probit(p["beta"] * s["value"]))
def probit(p, rows):
    def log_probability(row, q):
        z = p["beta"] * (2 * q[row.choice] - sum(q.values()))
        value = special.log_ndtr(np.real(z))
        return value + 1j * np.imag(z) * np.exp(-(np.real(z) ** 2) / 2 - value) / np.sqrt(2 * np.pi)

    return _delta_rule(p, rows, log_probability)


@case([ALPHA, hb.Parameter("epsilon", "unit")], choice=lambda s, t, p: hb.EpsilonGreedy(s["value"], p["epsilon"]))
def epsilon_greedy(p, rows):
    def log_probability(row, q):
        steep = softmax({o: 50 * value for o, value in q.items()})
        return np.log(p["epsilon"] / len(q) + (1 - p["epsilon"]) * steep[row.choice])

    return _delta_rule(p, rows, log_probability)


class Matching(hb.Rule):
    def __init__(self, strength):
        self.strength = strength

    def probability(self, trial):
        return self.strength / trial.sum(self.strength)


@case([ALPHA, hb.Parameter("floor", (0, 0.2))], choice=lambda s, t, p: Matching(s["value"] + p["floor"]))
def own_rule(p, rows):
    return _delta_rule(
        p, rows, lambda row, q: np.log((q[row.choice] + p["floor"]) / (sum(q.values()) + len(q) * p["floor"]))
    )


@case(
    [ALPHA, hb.BETA],
    learns_on_misses=True,
    learn=lambda s, t, p: {"value": s["value"] + p["alpha"] * pt.switch(t.missed, 0.5, 1) * (t.outcome - s["value"])},
)
def on_misses(p, rows):
    return _delta_rule(p, rows, lambda row, q: scored(row, lambda o: p["beta"] * q[o]), on_misses=True)


@case("rw+v0+fictive+risk+explore+relative+forget-to+side+lapse")
def add_ons(p, rows):
    q, variance, seen, level, spread, side = table(p["v0"]), table(0.25), table(0), table(0.5), table(0.5), table(0)
    for row in (row for row in rows if row.choice):
        lane = row.lane
        logits = {
            o: p["beta"] * q[lane, o]
            - p["risk_aversion"] * variance[lane, o]
            + p["exploration"] / np.sqrt(1 + seen[lane, o])
            + (o == row.listed_first) * (p["side_bias"] + p["side_repeat"] * side[row.block])
            for o in row.offered
        }
        yield np.log(p["lapse"] / len(logits) + (1 - p["lapse"]) * softmax(logits)[row.choice]) * row.counts
        side[row.block], coded = 1 if row.choice == row.listed_first else -1, {}
        if row.shown:
            distance = np.mean([magnitude(x - level[lane]) for x in row.shown.values()])
            spread[lane] += p["context_rate"] * (distance - spread[lane])
            for o, x in row.shown.items():
                relative = 0.5 + (x - level[lane]) / (2 * (spread[lane] + 0.01))
                coded[o] = (1 - p["relative_weight"]) * x + p["relative_weight"] * relative
            level[lane] += p["context_rate"] * (np.mean(list(row.shown.values())) - level[lane])
        for o in row.options:
            if o in coded:
                variance[lane, o] += p["risk_rate"] * ((coded[o] - q[lane, o]) ** 2 - variance[lane, o])
                q[lane, o] += p["alpha"] * (coded[o] - q[lane, o])
                seen[lane, o] += 1
                continue
            if o in row.offered and row.choice in coded:
                q[lane, o] += p["fictive_rate"] * (1 - coded[row.choice] - q[lane, o])
            q[lane, o] += p["forget"] * (p["forget_level"] - q[lane, o])


@case("rw+unchosen+forced+stakes+sharpen+favourite+win-stay")
def further_add_ons(p, rows):
    q, stake, n, last, zero = table(0.5), table(0.0), table(1), {}, -LOW / (HIGH - LOW)
    for row in (row for row in rows if row.choice):
        lane = row.lane
        beta = p["beta"] * (n[lane] / 10) ** p["sharpening"] * (stake[lane] or 1) ** p["stake_power"]
        by_value = softmax({o: beta * q[lane, o] + p["option_bias"] * (o == min(row.offered)) for o in row.offered})
        liked = {o: 1.0 if lane not in last or (o == last[lane][0]) == last[lane][1] else 1e-9 for o in row.offered}
        by_rule = liked[row.choice] / sum(liked.values())
        yield np.log(p["win_stay_share"] * by_rule + (1 - p["win_stay_share"]) * by_value[row.choice]) * row.counts
        n[lane], stake[lane] = n[lane] + 1, max([stake[lane], *(abs(raw) / HIGH for raw in row.raw.values())])
        for o, x in row.shown.items():
            coded = x + p["stake_weight"] * (zero + (x - zero) / (stake[lane] or 1) - x)
            share = (1 if o == row.choice else p["unchosen_share"]) * (p["forced_share"] if row.forced else 1)
            q[lane, o] += share * p["alpha"] * (coded - q[lane, o])
        if row.choice in row.shown:
            last[lane] = row.choice, row.shown[row.choice] > 0.5


@case("rw+surprise")
def attending(p, rows):
    q, attention = table(0.5), table(1.0)
    for row in (row for row in rows if row.choice):
        yield scored(row, lambda o, row=row: p["beta"] * q[row.lane, o])
        for o, x in row.shown.items():
            at, error = (row.lane, o), x - q[row.lane, o]
            q[at] += p["alpha"] * (1 - p["surprise_weight"] + p["surprise_weight"] * attention[at]) * error
            size = error * np.sign(np.real(error))
            attention[at] += p["surprise_rate"] * (min(size, 1, key=np.real) - attention[at])


@case("rw+utility+matching")
def curved(p, rows):
    q, zero, power = table(0.5), -LOW / (HIGH - LOW), p["value_power"] + 1e-6

    def logit(value):
        return p["beta"] * ((value + np.sqrt(value**2 + 0.04**2)) ** power - 1) / (2 * power)

    for row in (row for row in rows if row.choice):
        yield scored(row, lambda o, row=row: logit(q[row.lane, o]))
        for o, raw in row.raw.items():
            utility = zero + raw / (HIGH - LOW) * (abs(raw) / HIGH + 0.02) ** (p["utility_power"] - 1)
            q[row.lane, o] += p["alpha"] * (utility - q[row.lane, o])


@case(example_learner("hidden_state"))
def hidden_state(p, rows):
    beliefs = {}
    for row in (row for row in rows if row.choice):
        there = sorted({o for other in rows if other.lane == row.lane for o in other.offered})
        b = beliefs.setdefault(row.lane, dict.fromkeys(there, 1 / len(there)))
        yield scored(row, lambda o, b=b: p["beta"] * b[o])
        for good in there:
            for o, x in row.shown.items():
                wins = p["reliability"] if o == good else 1 - p["reliability"]
                b[good] *= wins if x > 0.5 else 1 - wins
        total = sum(b.values())
        for o in there:
            b[o] = (1 - p["hazard"]) * b[o] / total + p["hazard"] * (1 - b[o] / total) / (len(there) - 1)


def go_nogo_log(rng, lengths):
    rows = [
        {"subject": f"s{subject}", "cue": rng.integers(1, 5), "choice": rng.choice(["0", "1", ""], p=[0.45, 0.45, 0.1])}
        | {"reward": rng.integers(-1, 2)}
        for subject, length in enumerate(lengths)
        for _ in range(length)
    ]
    return pd.DataFrame(rows)


def go_nogo(p, rows):
    q, v = table(0.0), table(0.0)
    for row in (row for row in rows if row["choice"]):
        cue, action = row["cue"], row["choice"]
        weights = softmax({"0": q[cue, "0"], "1": q[cue, "1"] + p["go_bias"] + p["pavlovian"] * v[cue]})
        yield np.log(p["lapse"] / 2 + (1 - p["lapse"]) * weights[action])
        q[cue, action] += p["alpha"] * (p["sensitivity"] * row["reward"] - q[cue, action])
        v[cue] += p["alpha"] * (p["sensitivity"] * row["reward"] - v[cue])


def two_step_log(rng, lengths):
    rows = []
    for subject, length in enumerate(lengths):
        for _ in range(length):
            first, second, left = rng.integers(1, 3, 3)
            row = {"subject": f"s{subject}", "left1": left, "choice": first}
            row |= {"state2": first if rng.random() < 0.7 else 3 - first, "choice2": second, "reward": rng.integers(2)}
            rows.append(dict(list(row.items())[: rng.choice([2, 4, 6], p=[0.07, 0.07, 0.86])]))
    return pd.DataFrame(rows)


def two_step(p, rows):
    u, v, n, last, last_left = table(0.0), table(0.0), 0, None, None
    for row in (row for row in rows if not pd.isna(row["choice2"])):
        a, s, b, usual = row["choice"], row["state2"], row["choice2"], 0.5 + 0.2 * np.sign(n)
        best = {state: max(v[state, 1], v[state, 2], key=np.real) for state in (1, 2)}
        logits = {
            o: p["w"] * (usual * best[o] + (1 - usual) * best[3 - o])
            + (1 - p["w"]) * u[o]
            + p["stick_stimulus"] * (o == last)
            + p["stick_side"] * ((o == row["left1"]) == last_left)
            for o in (1, 2)
        }
        yield np.log(softmax({o: p["beta"] * logit for o, logit in logits.items()})[a])
        yield np.log(softmax({o: p["beta"] * v[s, o] for o in (1, 2)})[b])
        u[a] += p["alpha"] * (v[s, b] - u[a] + p["eligibility"] * (row["reward"] - v[s, b]))
        v[s, b] += p["alpha"] * (row["reward"] - v[s, b])
        n, last, last_left = n + (1 if a == s else -1), a, a == row["left1"]


def value_and_gradient(plain, p, rows):
    step = 1e-40
    return np.real(sum(plain(p, rows))), [
        np.imag(sum(plain(p | {name: p[name] + step * 1j}, rows))) / step for name in p
    ]
