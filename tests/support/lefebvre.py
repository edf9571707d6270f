"""The reproduction of Lefebvre et al. (2022), small enough for a test."""

import numpy as np

from hbelief.papers.lefebvre2022 import landscapes, reproduction, settling, variations


def shrink_reproduction(monkeypatch):
    monkeypatch.setattr(reproduction, "QUICK_RUNS", 40)
    monkeypatch.setattr(landscapes, "LENGTHS", [8, 32])
    monkeypatch.setattr(landscapes, "WALKS_PER_RUN", 1)
    monkeypatch.setattr(settling, "_BIASES", np.array([1.0, 4.0]))
    monkeypatch.setattr(variations, "_OPTIONS", [3])
