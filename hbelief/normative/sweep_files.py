"""A sweep for its readers: a summary, heat maps, and the files that hold them."""

import math
import os
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path

import pandas as pd
import xarray as xr

from hbelief._util.errors import in_prose
from hbelief._util.files import claimed, write_csv
from hbelief._util.netcdf import write_netcdf
from hbelief.experiments.tasks.task import Task
from hbelief.normative.batches import BATCHES, mean_and_error, reward_rate
from hbelief.normative.figures import KEY, REWARD, heat_maps, profiles
from hbelief.normative.peaks import gain_of, peak
from hbelief.report.charts.chart import Chart
from hbelief.report.charts.files import embed
from hbelief.report.rendering import write_page

FILES = ("sweep.nc", "sweep.csv", "sweep.html")
_MOST_PANELS = 24
_OF_TASKS = ("environment", "feedback", "trials", "probabilities")


@dataclass(frozen=True, eq=False)
class SweepView:
    """Up to two of a sweep's dimensions are axes. The others make panels, or are averaged where too many would."""

    sweep: xr.Dataset

    @property
    def measure(self) -> str:
        return "reward_rate" if "reward_rate" in self.sweep else "reward"

    @cached_property
    def _varied(self) -> list[str]:
        return [str(name) for name in self.sweep["reward"].dims if self.sweep.sizes[name] > 1]

    @property
    def pair(self) -> list[str]:
        """The two rates of a bias, if both are swept."""
        pair = [self.sweep.attrs.get(f"{which}_rate", "") for which in ("first", "second")]
        return pair if set(pair) <= set(self._varied) else []

    @cached_property
    def axes(self) -> list[str]:
        return self.pair or [name for name in self._varied if name not in _OF_TASKS][:2]

    @cached_property
    def averaged(self) -> list[str]:
        others, averaged = [name for name in self._varied if name not in self.axes], []
        while math.prod(self.sweep.sizes[name] for name in others) > _MOST_PANELS:
            averaged.append(others.pop())
        return averaged

    @cached_property
    def panels(self) -> dict[str, xr.DataArray]:
        by_batch = self.sweep["reward_by_batch"].mean(self.averaged)
        if self.measure == "reward_rate":
            time = (self.sweep["decision_time_by_batch"] + self.sweep["delay"]).mean(self.averaged)
            by_batch = reward_rate(by_batch, time)
        by_batch = by_batch.squeeze().assign_coords({name: by_batch[name] for name in self.axes})
        across = [name for name in self._varied if name not in self.axes + self.averaged]
        return {
            "\n".join(_named(name, by_batch[name][at].item()) for name, at in zip(across, place, strict=True)): (
                by_batch.isel(dict(zip(across, place, strict=True)))
            )
            for place in product(*(range(self.sweep.sizes[name]) for name in across))
        }

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Each panel's best cell, and its gain over the best unbiased one."""
        rows = {}
        for title, by_batch in self.panels.items():
            best = by_batch.isel(by_batch.mean("batch").argmax(self.axes)) if self.axes else by_batch
            row = {name: best[name].item() for name in self.axes}
            row[self.measure], row["se"] = map(float, mean_and_error(best))
            if self.pair and (unbiased := peak(by_batch, self.pair[0], self.pair[1], side=0)):
                row["best unbiased rate"] = unbiased.first
                row["gain"], row["gain_se"] = gain_of(unbiased._replace(by_batch=best), unbiased)
            rows[title.replace("\n", ", ") or self.sweep.attrs["learner"]] = row
        return pd.DataFrame.from_dict(rows, orient="index")

    def table(self, form: str = ".4f") -> pd.DataFrame:
        """The summary as text, with means in that format and their standard errors in brackets."""
        found = self.summary

        def with_error(mean: str, error: str) -> list[str]:
            return [f"{estimate:z{form}} ({se:.4f})" for estimate, se in found[[mean, error]].to_numpy()]

        cells = {"": found.index, **{name: found[name].map("{:g}".format) for name in self.axes}}
        cells[f"{self.measure.replace('_', ' ').capitalize()} (SE)"] = with_error(self.measure, "se")
        if "gain" in found:
            cells["Unbiased"] = found["best unbiased rate"].map("{:g}".format)
            cells["Gain (SE)"] = with_error("gain", "gain_se")
        return pd.DataFrame(cells)

    @property
    def caption(self) -> str:
        what = "Reward per unit of time" if self.measure == "reward_rate" else "Mean reward per free choice"
        averaged = f", averaged over {in_prose(self.averaged)}" if self.averaged else ""
        held = [
            _named(str(name), coordinate.item())
            for name, coordinate in self.sweep.coords.items()
            if coordinate.size == 1
        ]
        return (
            what
            + (" in the best cell" if self.axes else "")
            + averaged
            + (f". These settings were held fixed: {', '.join(held)}." if held else ".")
            + (" “Unbiased” is the best single rate, and the gain is over that." * ("gain" in self.summary))
        )

    def chart(self) -> Chart | None:
        if not self.axes:
            return None
        measure = "reward per unit of time" if self.measure == "reward_rate" else REWARD
        learner = self.sweep.attrs["learner"]
        if len(self.axes) == 1:
            chart, key = profiles(self.panels, self.axes[0], measure, learner), ""
        else:
            last = [self.sweep.sizes[name] for name in self._varied if name not in self.axes + self.averaged][-1:]
            columns = last[0] if last and last[0] <= 4 else min(4, len(self.panels))
            chart = heat_maps(self.panels, self.axes[0], self.axes[1], columns, bool(self.pair), measure, learner)
            key = KEY if self.pair else "The star is the best cell."
        alt = f"{chart.alt} The table above gives the best cell of each panel."
        return replace(
            chart, id="grid", title="Reward over the grid", caption=f"{chart.caption} {key}".strip(), alt=alt
        )

    def write(self, netcdf: Path, table: Path, page: Path) -> None:
        write_netcdf(self.sweep, netcdf)
        cells = self.sweep.drop_dims("batch")
        cells = cells if cells.sizes else cells.expand_dims("cell")
        write_csv(cells.to_dataframe().reset_index()[[*self.sweep.coords, *cells.data_vars]], table)
        figure = embed(chart) if (chart := self.chart()) else None
        settings = {str(name): _described(values) for name, values in self.sweep.coords.items()}
        settings |= {name: value for name, value in self.sweep.attrs.items() if name in ("initial_value", "seed")}
        played = Task.model_validate_json(self.sweep.attrs["task"]) if "task" in self.sweep.attrs else None
        write_page("sweep.html", page, view=self, figure=figure, settings=settings, played=played, batches=BATCHES)


def _named(dimension: str, label: object) -> str:
    if dimension == "environment":
        return str(label)
    return f"{dimension} {label:g}" if isinstance(label, float) else f"{dimension} {label}"


def _described(values: xr.DataArray) -> str:
    written = [str(value) for value in values.to_numpy().ravel()[[0, 1, -1] if values.size > 8 else slice(None)]]
    return (
        f"{written[0]}, {written[1]}, …, {written[2]} ({values.size:,} values)"
        if values.size > 8
        else ", ".join(written)
    )


def save_sweep(sweep: xr.Dataset, folder: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
    """Write a sweep as `sweep.nc`, `sweep.csv` and, with heat maps, `sweep.html`.

    Parameters
    ----------
    sweep : xarray.Dataset
        What `sweep` returned.
    folder : path
        It is made if it does not exist.
    overwrite : bool, default False
        Replace those files.

    Returns
    -------
    pathlib.Path
        That folder.

    Examples
    --------
    >>> grid = {"alpha_conf": [0.1, 0.4], "alpha_disconf": [0.1, 0.4], "temperature": 0.3}
    >>> swept = hb.normative.sweep("confirmatory", grid, probabilities=[0.75, 0.25], workers=1)
    >>> sorted(file.name for file in hb.normative.save_sweep(swept, "landscape").glob("sweep.*"))
    ['sweep.csv', 'sweep.html', 'sweep.nc']
    """
    with claimed(folder, FILES, overwrite) as paths:
        SweepView(sweep).write(*paths)
    return Path(folder)
