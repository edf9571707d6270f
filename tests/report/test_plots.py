import base64
import pickle
from dataclasses import replace
from functools import partial
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy import signal, stats

import hbelief as hb
from hbelief.report.charts import effects, estimates, learners, marks
from hbelief.report.charts.chart import DOUBLE_COLUMN, SINGLE_COLUMN, Chart
from hbelief.report.charts.diagnostics import rank_differences
from hbelief.report.charts.files import images_of, save_chart
from hbelief.report.charts.layout import lay_out
from hbelief.report.charts.of_result import charts_of
from hbelief.report.charts.on_axes import draw_on
from hbelief.report.charts.style import house_style
from hbelief.report.names import quantity
from tests.support.studies import study

AWKWARD = ["$5 or $\\frac10", '_<b style="x">&1.23456', "a name that goes on for far longer than any axis has room for"]


def new_axes():
    return Figure().add_subplot()


def svg_of(image):
    return ElementTree.fromstring(base64.b64decode(image.source.partition(",")[2]))


def words_in(svg):
    return " ".join(text.text for text in svg.iter("{http://www.w3.org/2000/svg}text"))


def spilling(chart, width):
    """The labels that leave their panel, or the figure."""
    with house_style():
        drawn = lay_out(chart, width)
        renderer, dpi = FigureCanvasAgg(drawn.figure).get_renderer(), drawn.figure.dpi
        parts = [*drawn.panels, *([drawn.key] if drawn.key else [])]
        extents = [(artist, box.padded(0.01), artist.get_tightbbox(renderer).extents / dpi) for artist, box in parts]
    return [
        (chart.id, artist)
        for artist, box, (x0, y0, x1, y1) in extents
        if not (box.contains(x0, y0) and box.contains(x1, y1))
    ]


@pytest.fixture
def awkward_chart():
    margins = pd.DataFrame(
        [
            {"column": AWKWARD[0], "by": "site", "value": level, "by_value": by, "position": np.nan, "mean": 0.5}
            for level in AWKWARD
            for by in AWKWARD
        ]
    ).assign(lower=0.4, upper=0.6)
    panel = partial(effects._effect_panel, margins=margins, subjects=None, named=quantity("v0"), is_contrast=False)
    return Chart(data=margins, panels=[panel, panel])


@pytest.mark.parametrize("width", [SINGLE_COLUMN, DOUBLE_COLUMN])
def test_every_label_fits_at_a_journals_widths(result, awkward_chart, width):
    assert not [found for chart in (*charts_of(result), awkward_chart) for found in spilling(chart, width)]


def test_every_figure_has_words_data_and_labelled_axes_and_can_be_sent_to_a_worker(result):
    charts = charts_of(result)
    assert len({chart.id for chart in charts}) == len(charts) >= 10
    for chart in pickle.loads(pickle.dumps(charts)):
        assert chart.title and chart.caption and len(chart.alt) > 30 and len(chart.data), chart.id
        for draw in chart.panels:
            draw(ax := new_axes())
            for axis in (ax.xaxis, ax.yaxis):
                labels = [label.get_text().replace("−", "-") for label in axis.get_ticklabels()]
                assert axis.get_label_text() or not pd.to_numeric(pd.Series(labels), errors="coerce").notna().any()
                assert "_" not in axis.get_label_text() + "".join(labels), chart.id


def test_users_text_stays_text(awkward_chart, tmp_path):
    images = images_of(awkward_chart)
    save_chart(awkward_chart, tmp_path / "chart.svg")
    for svg in (svg_of(images.key), ElementTree.parse(tmp_path / "chart.svg").getroot()):
        assert all(text in words_in(svg) for text in AWKWARD[:2])
    # The user's own settings would read the dollar signs as mathematics, and fail on them.
    figure = Figure()
    draw_on(awkward_chart, figure.subplots(2))
    figure.savefig(tmp_path / "own.png")


def test_a_plot_has_the_results_numbers(result):
    ax = hb.plot_forest(result, "asymmetry", ax=new_axes())
    row = result.summary.set_index(["learner", "quantity"]).loc["asymmetric", "asymmetry"]
    drawn = np.concatenate([line.get_xdata() for line in ax.lines])
    assert all(np.isclose(drawn, row[part]).any() for part in ("mean", "lower", "upper"))
    ax = hb.plot_estimates(result, "beta", learner="rw", ax=new_axes())
    betas = result.map.query("learner == 'rw'")["beta"].to_numpy()
    assert any(np.array_equal(line.get_ydata(), betas) for line in ax.lines)
    assert ax.get_ylabel() == "β (per unit of reward)"


def test_a_plot_obeys_the_users_style_and_leaves_it_alone(result):
    with mpl.rc_context({"axes.prop_cycle": mpl.cycler(color=["#123456"]), "font.size": 17, "text.color": "#eeddcc"}):
        before = dict(mpl.rcParams)
        ax = hb.plot_forest(result, ax=new_axes())
        assert dict(mpl.rcParams) == before
    assert {"#123456", "#eeddcc"} <= {to_hex(line.get_color()) for line in ax.lines}
    assert ax.xaxis.label.get_fontsize() == 17


@pytest.mark.parametrize(
    ("plot", "message"),
    [
        (lambda result: hb.plot_estimates(result, ax=new_axes()), "4 panels, but `ax` has 1.*`quantities`"),
        (lambda result: hb.plot_estimates(result, "gamma"), "'asymmetry', 'alpha_pos'.*asked for 'gamma'"),
        (lambda result: hb.plot_rates(result, learner="orl"), "'asymmetric', 'rw'.*asked for 'orl'"),
        (lambda result: hb.plot_forest(replace(result, posterior_fits={})), "needs a posterior"),
        (lambda result: hb.plot_forest(result, ax=Figure()), "must be a Matplotlib Axes"),
        (lambda result: hb.plot_accounts(result), "search=True"),
        (lambda result: hb.plot_effects(result), "no predictors"),
        (lambda result: hb.plot_predictions(result, "times"), "no predictive checks of response times"),
    ],
)
def test_what_cannot_be_plotted_is_refused_with_a_way_out(result, plot, message):
    with pytest.raises(hb.InputError, match=message):
        plot(result)


def test_a_curves_band_is_the_t_interval_over_subjects():
    frame = study(n_subjects=7, n_trials=80).drop(columns="context")
    frame = frame[(frame["subject"] != "s1") | (frame["trial"] <= 30)]
    log = hb.read_log(frame)
    curve = learners.curve_of(log, learners.observed_in(log)["outcome"])
    width = int(2 * curve["trial"][0] - 1)
    means = frame.groupby([(frame["trial"] - 1) // width, "subject"])["reward"].mean()
    expected = [stats.ttest_1samp(own, 0).confidence_interval() for _, own in means.groupby(level=0)]
    np.testing.assert_allclose(curve[["lower", "upper"]], expected)


@pytest.mark.parametrize(
    ("memory", "shift", "least", "most"), [(0, 0, 0.02, 0.08), (0.6, 0, 0.02, 0.1), (0, 0.3, 0.99, 1)]
)
def test_chains_leave_the_rank_band_as_often_as_the_caption_says(memory, shift, least, most):
    rng, left = np.random.default_rng(11), []
    for _ in range(400):
        draws = signal.lfilter([1], [1, -memory], rng.normal(size=(4, 500))) + np.array([[shift], [0], [0], [0]])
        lines, reach = rank_differences(draws, draws.size * (1 - memory) / (1 + memory))
        left.append((abs(lines) > reach + 1e-9).any())
    assert least <= np.mean(left) <= most


def test_thousands_of_subjects_weigh_no_more_than_a_hundred():
    def weight(count):
        means = pd.DataFrame({"mean": [0.5] * 2, "lower": 0.4, "upper": 0.6})
        clouds = {"columns": np.random.default_rng(0).random((count, 2)), "names": ["a", "b"], "joined": [(0, 1)]}
        panel = partial(estimates._clouds, means=means, colours=[0, 1], **clouds)
        return len(images_of(Chart(data=means, panels=[panel])).panels[0].source)

    assert weight(5000) < weight(100) < 30_000
    assert len(marks.some_of(pd.DataFrame(index=range(5000)))) == marks.MOST_IN_A_SCATTER
