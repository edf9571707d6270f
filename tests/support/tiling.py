"""A result of many subjects, made by repeating those of a small one."""

from dataclasses import replace

import numpy as np
import pandas as pd

import hbelief as hb

_TRIALS, _DRAWS = 8, 25


def tiled(result, n_subjects):
    """Each copy keeps a few of the trials and draws, which is enough to write a report of."""
    source = np.array(result.log.subjects)[np.arange(n_subjects) % len(result.log.subjects)]
    names = [f"sub-{number:05}" for number in range(n_subjects)]
    copies = pd.DataFrame({"subject": source, "copy": names})

    def repeated(table):
        rows = copies.merge(table.astype({"subject": "str"}), on="subject")
        return rows.assign(subject=rows.pop("copy"))

    def of_draws(group):
        group = group.isel(draw=slice(_DRAWS), missing_dims="ignore")
        return group.sel(subject=source).assign_coords(subject=names) if "subject" in group.dims else group

    first = result.log.table.groupby("subject").head(_TRIALS)
    log = hb.read_log(repeated(first[["subject", "choice", "reward"]]))

    def shortened(fit):
        return replace(fit, trials=repeated(fit.trials.groupby("subject").head(_TRIALS)))

    return replace(
        result,
        log=log,
        design=result.settings.design_of(log),
        map_fits={name: replace(shortened(fit), table=repeated(fit.table)) for name, fit in result.map_fits.items()},
        posterior_fits={
            name: replace(shortened(fit), tree=fit.tree.map_over_datasets(of_draws))
            for name, fit in result.posterior_fits.items()
        },
    )
