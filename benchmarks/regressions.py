"""The model-free regressions, against Bambi's own `fit` of the same models with the same sampler and draws."""

import logging
import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd

import hbelief as hb
from benchmarks.common import log_from_arguments, timed
from hbelief.checks.behaviour import binomial, regressions
from hbelief.checks.replay.replay import replay_of


def main() -> None:
    log, fits = hb.read_log(log_from_arguments(__doc__)), []

    def recorded(counts: pd.DataFrame, coding: np.ndarray, effects: np.ndarray, seed: int) -> binomial.CellFit:
        fits.append((binomial.cell_model(counts, coding), binomial.fit_cells(counts, coding, effects, seed)))
        return fits[-1][1]

    with patch.object(regressions, "fit_cells", recorded):
        regressions.regress(replay_of(log))
    ours, _ = timed(lambda: regressions.regress(replay_of(log)))
    logging.disable(logging.INFO)
    warnings.simplefilter("ignore", FutureWarning)
    run = binomial.RUN
    options = {"tune": run.tune, "draws": run.draws, "chains": run.chains, "random_seed": 0, "progressbar": False}
    theirs, trees = timed(lambda: [model.fit(inference_method="nutpie", **options) for model, _ in fits])
    gaps = [
        np.abs(tree.posterior["cell"].mean(["chain", "draw"]) - fit.log_odds.mean((0, 1))) / fit.log_odds.std((0, 1))
        for tree, (_, fit) in zip(trees, fits, strict=True)
    ]
    print(f"Bambi's fit {theirs:.1f} s, hbelief {ours:.1f} s: {theirs / ours:.1f} x as fast")
    print(f"The cells' posterior means differ by at most {max(gap.max() for gap in gaps):.2f} posterior SDs")


if __name__ == "__main__":
    main()
