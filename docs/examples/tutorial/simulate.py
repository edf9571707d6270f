"""Makes the tutorial's files: python docs/examples/tutorial/simulate.py

The learner is written out here in plain NumPy, so that the truth owes nothing to the code that estimates it.
"""

from pathlib import Path

import numpy as np
import pandas as pd

MEAN_RATES = {"healthy": (0.45, 0.15), "patient": (0.25, 0.30)}
"""For good news and for bad. So the asymmetry is 0.30 in healthy people and -0.05 in patients."""
GROUP_SIZE = 20
PAIRS = {
    "practice": {1: {"cup": 0.75, "hat": 0.25}},
    "main": {
        1: {"owl": 0.25, "fox": 0.25},
        2: {"sun": 0.75, "key": 0.25},
        3: {"bee": 0.25, "oak": 0.75},
        4: {"car": 0.75, "pen": 0.75},
    },
}
TRIALS_PER_PAIR = {"practice": 4, "main": 24}
WIN = 10


def play(rng: np.random.Generator, phase: str, rates: np.ndarray, beta: float) -> list[dict[str, object]]:
    pairs, rows = PAIRS[phase], []
    values = {picture: WIN / 2 for chances in pairs.values() for picture in chances}
    for trial, pair in enumerate(rng.permutation(np.repeat(list(pairs), TRIALS_PER_PAIR[phase])), 1):
        left, right = rng.permutation(list(pairs[pair]))
        row = {"Phase": phase, "Trial": trial, "Pair": pair, "Left": left, "Right": right}
        if rng.random() < 0.015:
            rows.append(row | {"Key": "timeout", "RT": 3000, "Points": 0})
            continue
        went_left = rng.random() < 1 / (1 + np.exp(beta * (values[right] - values[left])))
        chosen = left if went_left else right
        points = WIN * int(rng.random() < pairs[pair][chosen])
        error = points - values[chosen]
        values[chosen] += rates[0 if error > 0 else 1] * error
        rows.append(row | {"Key": "f" if went_left else "j", "RT": round(rng.lognormal(6.6, 0.3)), "Points": points})
    return rows


def simulate(folder: Path) -> None:
    rng = np.random.default_rng(0)
    trials, people = [], []
    for number, group in enumerate(rng.permutation(np.repeat(list(MEAN_RATES), GROUP_SIZE)), 1):
        name, means = f"P{number:02}", np.array(MEAN_RATES[group])
        rates, beta = rng.beta(20 * means, 20 * (1 - means)), rng.gamma(9, 6 / 9) / WIN
        people.append({"Participant": name, "group": group, "age": rng.integers(19, 66)})
        trials += [{"Participant": name} | row for phase in PAIRS for row in play(rng, phase, rates, beta)]
    pd.DataFrame(trials).to_csv(folder / "export.csv", sep=";", index=False, lineterminator="\n")
    pd.DataFrame(people).to_csv(folder / "participants.csv", index=False, lineterminator="\n")


if __name__ == "__main__":
    simulate(Path(__file__).parent)
