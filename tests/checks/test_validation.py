import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import hbelief as hb
from hbelief.results.simulations import bootstrap as bootstrapping
from hbelief.results.simulations import from_fit
from hbelief.results.simulations.bootstrap import bootstrap
from hbelief.results.simulations.recover import recover
from tests.conftest import PEARCE_HALL
from tests.support.pages import inspected

HERE = {"workers": 1, "progress": False}
ALONE = HERE | {"search": False}


@pytest.fixture(scope="module")
def by_map(optimists):
    return hb.fit(optimists, ["rw", "asymmetric"], method="map", progress=False)


def test_the_bootstrap_tells_perseveration_from_a_plain_learner():
    agent = "rw+trace", {"alpha": 0.3, "beta": 12, "trace_rate": 0.3, "trace_weight": 2}
    table = hb.run("partial", hb.LearnerAgent(agent[0], **agent[1]), subjects=24, progress=False).table
    result = hb.fit(table, ["rw", "asymmetric"], method="map", progress=False)
    summary = bootstrap(result, rivals="rw,rw+trace", replicates=15, **HERE).summary.set_index("rival")
    observed = result.map_summary.set_index("quantity").loc["asymmetry", "mean"]
    assert list(summary["observed"]) == pytest.approx([observed] * 2) and observed > 0.15
    assert summary.loc["rw", "p"] == 2 / 16 and abs(summary.loc["rw", "null_mean"]) < 0.08
    assert summary.loc["rw+trace", "null_mean"] == pytest.approx(observed, rel=0.25)
    assert summary.loc["rw+trace", "t_test_rate"] > 0.8


def test_what_the_bootstrap_concludes(by_map):
    found = bootstrap(by_map, rivals="rw,rw+trace", replicates=1, **HERE)
    assert not found.survives and "at least 100 replicates" in found.headline

    def with_nulls(observed, centres):
        spread = np.linspace(-0.1, 0.1, 200)
        nulls = [
            found.replicates.iloc[[place] * 200].assign(replicate=range(200), mean=centre + spread)
            for place, centre in enumerate(centres)
        ]
        return replace(found, observed=found.observed.assign(mean=observed), replicates=pd.concat(nulls))

    for sign in (1, -1):
        beyond = with_nulls(0.3 * sign, [0, 0.1 * sign])
        assert beyond.survives and "Other rivals could still give one" in beyond.sentences[-1]
        for centre in (0.25, 0.6):
            explained = with_nulls(0.3 * sign, [0, centre * sign])
            assert not explained.survives and explained.headline.endswith(": rw+trace.")
            assert "--learners asymmetric+trace" in explained.sentences[-1]


def test_rivals_play_with_their_posterior_where_there_is_one(result):
    found = bootstrap(result, "asymmetric", rivals="rw", replicates=1, **HERE)
    ((rival, source),) = found.rivals.items()
    drawn = from_fit.estimates_of(rival, result).values.mean(axis=0)
    assert "posterior" in source
    assert drawn[0] == pytest.approx(
        result.posterior["rw"].posterior["alpha_subject"].mean(["chain", "draw"]), abs=0.02
    )


@pytest.mark.slow
def test_a_rerun_resumes_and_other_results_are_kept(by_map, tmp_path, monkeypatch):
    monkeypatch.setattr(bootstrapping, "_MOST_IN_A_JOB", 2)
    whole, real, asked = bootstrap(by_map, replicates=7, **HERE), bootstrapping.null_replicates, []

    def noted(*arguments):
        asked.append(list(arguments[-1]))
        if len(asked) == 3:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(bootstrapping, "null_replicates", noted)
    with pytest.raises(KeyboardInterrupt):
        bootstrap(by_map, replicates=5, out=tmp_path, **HERE)
    next(tmp_path.glob("replicates/*-0.parquet")).write_text("damaged")
    resumed = bootstrap(by_map, replicates=7, out=tmp_path, **HERE)
    assert asked[3:] == [[0, 1], [4, 5], [6]]
    pd.testing.assert_frame_equal(resumed.replicates, whole.replicates, check_exact=True)

    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    for change, message in [
        ({"seed": 1}, "another seed"),
        ({"rivals": "bayes"}, "the rival rw, which this run leaves"),
    ]:
        with pytest.raises(hb.InputError, match=message):
            bootstrap(by_map, replicates=7, out=tmp_path, **change, **HERE)
    assert before == {path: path.read_bytes() for path in before}
    bootstrap(by_map, replicates=1, seed=1, out=tmp_path, overwrite=True, **HERE)
    assert len(list(tmp_path.glob("replicates/*"))) == len(pd.read_csv(tmp_path / "null.csv")) == 1


def test_the_fit_s_task_serves_unless_it_was_a_file():
    played = hb.run("partial", "rw:alpha=0.3,beta=5", subjects=3, progress=False).table
    result = hb.fit(played, "asymmetric", method="map", task="partial", progress=False)
    assert from_fit.replay_of_fit(result, None)[0].source == "task"
    replay, notes = from_fit.replay_of_fit(replace(result, settings=replace(result.settings, task="mine.toml")), None)
    assert replay.source == "payoffs" and "Pass it again" in notes[0]


def test_a_learner_of_one_s_own_is_named_again(optimists, tmp_path):
    result = hb.fit(optimists, ["asymmetric", PEARCE_HALL], method="map", progress=False)
    assert "--rivals FILE.py:NAME" in bootstrap(result, replicates=1, **HERE).notes[0]
    with pytest.raises(hb.InputError, match="Name its file again"):
        recover(result, **HERE)
    changed = replace(hb.get_learner(PEARCE_HALL), logit=lambda state, parameters: -parameters["beta"] * state["value"])
    with pytest.raises(hb.InputError, match="not defined as it was"):
        bootstrap(result, rivals=changed, **HERE)


@pytest.mark.slow
def test_recovery_and_power_grow_with_the_data():
    found = recover(task="partial", subjects=[12, 3], trials=[384, 16], replicates=4, method="map", **ALONE)
    recovered = found.parameters.set_index(["learner", "quantity"])
    assert (recovered["correlation"] > 0.65).all()
    assert list(recovered.loc["asymmetric", "true_mean"]) == pytest.approx([0.25, 0.4, 0.15, 12], rel=0.02)
    rows = found.replicates.query("trials == 384 and subjects == 12 and subject > 0 and quantity == 'alpha'").dropna(
        subset="truth"
    )
    assert recovered.loc[("rw", "alpha"), "bias"] == pytest.approx(rows["estimate"].mean() - 0.3, abs=0.002)
    assert len(rows) == 48 and abs((rows["estimate"] - rows["truth"]).mean()) < 0.05
    assert list(found.confusion["leads"]) == [1, 0, 0, 1]
    power = found.power.dropna(subset="power").set_index(["subjects", "trials"])["power"]
    assert len(power) == 4 and power[12, 384] == 1 and power[3, 16] < 0.5
    assert list(found.false_claims["simulated"]) == ["rw"] and "4 of 4 studies" in found.headline


def test_hierarchical_recovery_on_the_design_of_a_fit(browser, by_map, hbelief_command, tmp_path, blank_reports):
    by_map.save("fit")
    code, out, _ = hbelief_command(
        "recover fit --subjects 8 --replicates 1 --draws 300 --workers 1 --population alpha_pos=0.7+-0.1,alpha_neg=0.1"
    )
    out = " ".join(out.split())
    assert code == 0 and "finds an asymmetry of 0.60 in 1 of 1" in out and "MAP estimates stand in" in out
    folder = tmp_path / "fit" / "recover"
    rows = pd.read_csv(folder / "parameters.csv").set_index(["learner", "method", "quantity"])
    assert rows.loc[("asymmetric", "posterior", "asymmetry"), "coverage"] > 0.7
    assert rows.loc[("rw", "map", "beta"), "true_mean"] == pytest.approx(by_map.map_fits["rw"].table["beta"].mean())
    confusion = pd.read_csv(folder / "confusion.csv").set_index(["criterion", "simulated", "learner"])
    assert confusion.loc[("LOO", "asymmetric", "asymmetric"), "leads"] == 1
    assert (folder / "report.html").read_text().count('class="panels"') == 4
    inspected(browser, folder / "report.html")


def test_a_simulated_lead_is_decisive_only_where_a_verdict_would_name_a_winner():
    found = recover(task="partial", subjects=6, trials=16, replicates=1, method="map", **ALONE)
    scores = found.replicates.query("quantity == 'bic'").assign(method="posterior", quantity="elpd")
    scores["estimate"] = 10.0 * (scores["learner"] == scores["simulated"]) + scores["subject"] % 2
    for passed, n_subjects, decisive in [(True, 5, 1), (False, 5, 0), (True, 4, 0)]:
        rows = scores[scores["subject"] <= n_subjects].assign(passed=passed)
        confusion = replace(found, replicates=rows).confusion.query("simulated == learner")
        assert list(confusion["leads"]) == [1, 1] and list(confusion["decisive"]) == [decisive] * 2


def test_the_bootstrap_command_writes_beside_the_fit(browser, optimists, hbelief_command, tmp_path, blank_reports):
    optimists.to_csv("<i>.csv" if sys.platform != "win32" else "i.csv", index=False)
    hb.fit("*.csv", "asymmetric", method="map", out="fit", progress=False)
    code, out, _ = hbelief_command("bootstrap fit --replicates 2 --workers 1")
    assert code == 0 and all(
        phrase in " ".join(out.split()) for phrase in ("When rw plays", "drawn from those observed")
    )
    assert "<i>" not in (tmp_path / "fit" / "bootstrap" / "report.html").read_text()
    inspected(browser, tmp_path / "fit" / "bootstrap" / "report.html")
    assert "holds a fit" in hbelief_command("bootstrap fit --out fit --overwrite")[2]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("recover --out x", "or a task"),
        ("recover --task partial", "Say where"),
        ("recover --task partial --out x --subjects 10,many", "whole numbers"),
        ("recover --task partial --out x --subjects 1", "at least 2"),
        ("recover --task full --out x --trials 2", "for this design"),
        ("recover --task partial --out x --subjects 1000000", "at most 10,000,000"),
        ("recover --task partial --out x --population gamma=1", "names 'gamma'"),
        ("recover --task partial --out x --population alpha=2", "from 0 to 1"),
        ("recover --task partial --out x --replicates 0", "from 1 to 100,000"),
        ("recover --task partial --out x --workers 0", "above 0"),
        ("recover --task partial --out x --seed -1", "0 or more"),
        ("bootstrap x", "not a folder of results"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(hbelief_command, tmp_path, command, message):
    code, _, error = hbelief_command(command)
    assert code == 2 and message in error and not any(tmp_path.iterdir())


def test_learners_on_the_wrong_side_are_refused(by_map):
    for options, message in [
        ({"rivals": "asymmetric"}, "takes learners with no asymmetry"),
        ({"learners": "rw"}, "no pair of rates"),
        ({"estimates": "posterior"}, "no converged posterior"),
    ]:
        with pytest.raises(hb.InputError, match=message):
            bootstrap(by_map, **options, **HERE)
