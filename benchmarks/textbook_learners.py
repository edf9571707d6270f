"""Add-ons and the example learners as one would first write them: a scan over trials that indexes tables of states.

Each function takes the subjects' parameters by name and (trial, subject) columns, and gives the log-likelihood.
"""

from collections.abc import Callable, Mapping

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

type Named = Mapping[str, Tensor]
type Columns = Mapping[str, np.ndarray]

ADD_ONS = [
    "v0", "decay", "fictive", "risk", "explore", "relative", "forget", "forget-to", "trace", "habit", "sticky", "side",
    "lapse",
]  # fmt: skip


def _scanned(trial: Callable[[Named, dict[str, Tensor]], Tensor], columns: Columns, start: Named) -> Tensor:
    """`trial` gives a log-probability, and changes the states in place."""

    def step(*arguments: Tensor) -> list[Tensor]:
        state = dict(zip(start, arguments[len(columns) :], strict=True))
        log_probability = trial(dict(zip(columns, arguments, strict=False)), state)
        return [*state.values(), log_probability]

    sequences, first = list(map(pt.as_tensor, columns.values())), [*map(pt.as_tensor, start.values()), None]
    return pytensor.scan(step, sequences, first, return_updates=False)[-1].sum()


def _log_sigmoid(gap: Tensor) -> Tensor:
    return -pt.softplus(-gap)


def asymmetric(p: Named, columns: Columns) -> Tensor:
    """With whichever add-on has its parameters in `p`."""
    n_subjects, n_contexts = columns["choice"].shape[1], columns["context"].max() + 1
    everyone, table = np.arange(n_subjects), np.ones((n_subjects, n_contexts, 2))
    first = p["v0"] if "v0" in p else pt.as_tensor(np.full(n_subjects, 0.5))
    start = {"value": first[:, None, None] * table}
    needs = {
        "decay": {"seen": 0 * table},
        "exploration": {"seen": 0 * table},
        "trace_rate": {"trace": 0 * table},
        "stickiness": {"trace": 0 * table},
        "risk_rate": {"variance": 0.25 * table},
        "context_rate": {"level": 0.5 * table[..., 0], "spread": 0.5 * table[..., 0]},
        "side_bias": {"side": np.zeros(n_subjects)},
    }
    start |= {name: state for parameter, states in needs.items() if parameter in p for name, state in states.items()}

    def trial(now: Named, s: dict[str, Tensor]) -> Tensor:
        lane, outcome = (everyone, now["context"]), now["reward"]
        own, other = (*lane, now["choice"]), (*lane, 1 - now["choice"])
        gap = p["beta"] * (s["value"][own] - s["value"][other])
        if "trace" in s:
            gap += p.get("trace_weight", p.get("stickiness")) * (s["trace"][own] - s["trace"][other])
            rate = p.get("trace_rate", 1.0) * (
                pt.switch(now["forced"], p["trace_forced"], 1) if "trace_forced" in p else 1
            )
            s["trace"] = s["trace"][own].inc(rate * (1 - s["trace"][own]))[other].inc(-rate * s["trace"][other])
        if "exploration" in p:
            gap += p["exploration"] * (1 / pt.sqrt(1 + s["seen"][own]) - 1 / pt.sqrt(1 + s["seen"][other]))
        if "variance" in s:
            gap -= p["risk_aversion"] * (s["variance"][own] - s["variance"][other])
            surprise = (outcome - s["value"][own]) ** 2 - s["variance"][own]
            s["variance"] = s["variance"][own].inc(p["risk_rate"] * surprise)
        if "side" in s:
            side = 2.0 * pt.eq(now["choice"], now["listed_first"]) - 1
            gap, s["side"] = gap + side * (p["side_bias"] + p["side_repeat"] * s["side"]), side
        if "level" in s:
            news = outcome - s["level"][lane]
            s["spread"] = s["spread"][lane].inc(p["context_rate"] * (abs(news) - s["spread"][lane]))
            s["level"] = s["level"][lane].inc(p["context_rate"] * news)
            outcome += p["relative_weight"] * (0.5 + news / (2 * (s["spread"][lane] + 0.01)) - outcome)
        error = outcome - s["value"][own]
        change = pt.switch(error > 0, p["alpha_pos"], p["alpha_neg"]) * error
        s["value"] = s["value"][own].inc(change / (1 + p["decay"] * s["seen"][own]) if "decay" in p else change)
        if "seen" in s:
            s["seen"] = s["seen"][own].inc(1)
        if "forget" in p:
            s["value"] = s["value"][other].inc(p["forget"] * (p.get("forget_level", first) - s["value"][other]))
        if "fictive_rate" in p:
            s["value"] = s["value"][other].inc(p["fictive_rate"] * (1 - outcome - s["value"][other]))
        return pt.log(p["lapse"] / 2 + (1 - p["lapse"]) * pt.sigmoid(gap)) if "lapse" in p else _log_sigmoid(gap)

    return _scanned(trial, columns, start)


def hidden_state(p: Named, columns: Columns) -> Tensor:
    everyone = np.arange(columns["choice"].shape[1])

    def trial(now: Named, s: dict[str, Tensor]) -> Tensor:
        belief = s["belief"][everyone, now["context"]]
        favours_second = pt.eq(now["choice"], now["reward"])
        if_second = pt.switch(favours_second, p["reliability"], 1 - p["reliability"])
        updated = belief * if_second / (belief * if_second + (1 - belief) * (1 - if_second))
        s["belief"] = s["belief"][everyone, now["context"]].set(updated + p["hazard"] * (1 - 2 * updated))
        return _log_sigmoid(p["beta"] * (2 * belief - 1) * (2 * now["choice"] - 1))

    return _scanned(trial, columns, {"belief": np.full((len(everyone), columns["context"].max() + 1), 0.5)})


def go_nogo(p: Named, columns: Columns) -> Tensor:
    everyone, n_cues = np.arange(columns["choice"].shape[1]), columns["cue"].max() + 1

    def trial(now: Named, s: dict[str, Tensor]) -> Tensor:
        cue, worth = (everyone, now["cue"]), p["sensitivity"] * now["reward"]
        gap = s["q"][*cue, 1] - s["q"][*cue, 0] + p["go_bias"] + p["pavlovian"] * s["v"][cue]
        s["q"] = s["q"][*cue, now["choice"]].inc(p["alpha"] * (worth - s["q"][*cue, now["choice"]]))
        s["v"] = s["v"][cue].inc(p["alpha"] * (worth - s["v"][cue]))
        return pt.log(p["lapse"] / 2 + (1 - p["lapse"]) * pt.sigmoid(gap * (2 * now["choice"] - 1)))

    return _scanned(trial, columns, {"q": np.zeros((len(everyone), n_cues, 2)), "v": np.zeros((len(everyone), n_cues))})


def two_step(p: Named, columns: Columns) -> Tensor:
    everyone = np.arange(columns["choice"].shape[1])

    def trial(now: Named, s: dict[str, Tensor]) -> Tensor:
        a, state, b = now["choice"], now["state2"], now["choice2"]
        best, side = pt.maximum(s["v"][..., 0], s["v"][..., 1]), 2.0 * pt.eq(a, now["left1"]) - 1
        u, v = s["u"][everyone, a], s["v"][everyone, state, b]
        planned = 0.4 * pt.sign(s["n"]) * (best[everyone, a] - best[everyone, 1 - a])
        gap = p["w"] * planned + (1 - p["w"]) * (u - s["u"][everyone, 1 - a])
        gap += p["stick_stimulus"] * s["last"] * (2 * a - 1) + p["stick_side"] * s["side"] * side
        second_gap = v - s["v"][everyone, state, 1 - b]
        s["u"] = s["u"][everyone, a].inc(p["alpha"] * (v - u + p["eligibility"] * (now["reward"] - v)))
        s["v"] = s["v"][everyone, state, b].inc(p["alpha"] * (now["reward"] - v))
        s["n"], s["last"], s["side"] = s["n"] + 2 * pt.eq(a, state) - 1, 2.0 * a - 1, side
        return _log_sigmoid(p["beta"] * gap) + _log_sigmoid(p["beta"] * second_gap)

    size = len(everyone)
    start = {"u": np.zeros((size, 2)), "v": np.zeros((size, 2, 2))} | dict.fromkeys(
        ("n", "last", "side"), np.zeros(size)
    )
    return _scanned(trial, columns, start)
