"""The verdict's power: who judges a simulated study, the curve through the studies, and the command."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import hbelief as hb
from hbelief.results.simulations import from_fit
from hbelief.results.simulations.questions import judge_for, questions_of
from hbelief.verdict.power import Judge, verdict_power_in
from hbelief.verdict.power_curve import curves_of, sample_sizes_in
from hbelief.verdict.power_wording import sample_in_words
from tests.support.pages import inspected
from tests.support.subjects import simulate

EFFECT = "asymmetry:group[b]"


def true_power(subjects, trials):
    """Not quite of the curve's form, since the threshold grows with the sample."""
    error = np.sqrt((0.1 + 14 / trials) / subjects)
    return stats.norm.cdf(0.2 / error - np.sqrt(np.log(subjects) + 4.4))


def samples_from(hits, studies=20, quantity=EFFECT, truth=0.2):
    """`hits` is by subjects and trials."""
    rows = [
        ("asymmetric", quantity, truth, *size, int(number < count))
        for size, count in hits.items()
        for number in range(studies)
    ]
    verdicts = pd.DataFrame(rows, columns=["simulated", "quantity", "truth", "subjects", "trials", "claimed"])
    return sample_sizes_in(curves_of(verdict_power_in(verdicts))).set_index("trials")


@pytest.mark.slow
@pytest.mark.parametrize(("subjects", "extrapolated"), [((30, 60, 120), False), ((20, 40), True)])
def test_the_sample_for_80_percent_is_right_within_its_interval(subjects, extrapolated):
    rng, sizes = np.random.default_rng(0), [(n, trials) for n in subjects for trials in (48, 96, 192)]
    needed = optimize.brentq(lambda n: true_power(n, 96) - 0.8, 5, 1000)
    found = pd.DataFrame(
        samples_from({size: rng.binomial(20, true_power(*size)) for size in sizes}).loc[96] for _ in range(30)
    )
    upper = found["subjects_upper"].map(lambda value: np.inf if pd.isna(value) else value)
    assert ((found["subjects_lower"] <= needed) & (needed <= upper)).sum() >= 26
    assert found["subjects"].median() == pytest.approx(needed, rel=0.1)
    assert (found["extrapolated"] == extrapolated).all() and found["curve_fits"].sum() >= 28


def test_studies_that_all_end_alike_give_only_a_bound():
    (never,), (always,) = (samples_from({(20, 96): hits, (40, 96): hits}).itertuples() for hits in (0, 20))
    assert sample_in_words(never) == f"at least {never.subjects_lower} subjects" and never.subjects_lower > 40
    assert sample_in_words(always) == f"at most {always.subjects_upper} subjects" and always.subjects_upper < 20


def test_the_curve_says_when_it_does_not_serve():
    assert not samples_from({(20, 96): 50, (80, 96): 52, (320, 96): 30}, studies=100)["curve_fits"].any()
    assert samples_from({(20, 96): 3}, quantity="asymmetry", truth=0.04).empty
    assert samples_from({(4, 96): 0}).empty


def test_a_claim_on_the_wrong_side_is_no_power_and_any_claim_of_nothing_is_false():
    verdicts = pd.DataFrame({"truth": [-0.2] * 4 + [0] * 4, "claimed": [-1, 1, 0, 0] * 2})
    table = verdict_power_in(verdicts.assign(simulated="asymmetric", quantity=EFFECT, subjects=9, trials=9))
    assert table[["power", "false_claims"]].fillna(-1).to_numpy().tolist() == [[0.25, -1], [-1, 0.5]]


@pytest.mark.slow
@pytest.mark.parametrize("fix", [{}, {"lapse": 0.01}])
def test_a_study_is_judged_as_fit_judges_it(fix):
    optimists, pessimists = (
        simulate("partial", ["plain"] * n, 1, rates)[0] for n, rates in [(14, (0.6, 0.1)), (6, (0.15, 0.6))]
    )
    table = pd.concat([optimists.assign(group="a"), pessimists.assign(group="b", subject=pessimists["subject"] + 14)])
    result = hb.fit(table, formulas="asymmetry ~ group", method="map", fix=fix, progress=False)
    wanted, log = [hb.get_learner("asymmetric")], result.log
    chosen, _ = from_fit.candidates_for(wanted, from_fit.replay_of_fit(result, None)[0], result)
    judge, notes = judge_for(wanted, chosen, questions_of(chosen, log, result.design, None), log, result)
    claims = judge.claims(result.design, [EFFECT, "asymmetry"])
    for quantity, claim in result.verdict.claims.items():
        assert [claims[quantity][key] for key in ("claimed", "lower", "upper")] == [claim.sign, *claim.estimate[1:3]]
    assert claims[EFFECT]["claimed"] == (0 if fix else -1) and len(notes) == len(fix)


def test_the_command_gives_power_and_false_claims_and_resumes(browser, hbelief_command, tmp_path, monkeypatch):
    judged, real = [], Judge.claims
    monkeypatch.setattr(Judge, "claims", lambda *arguments: judged.append(1) or real(*arguments))
    command = (
        "recover --task partial --learners asymmetric --formula 'asymmetry ~ group' --between 'group=a,b<i>' "
        "--population alpha_pos=0.6+-0.05,alpha_neg=0.1+-0.03 --replicates 1 --workers 1 --out power"
    )
    code, out, _ = hbelief_command(f"{command} --effect 0 --subjects 4")
    assert code == 0 and "falsely claims" in out and "takes at least 5 subjects" in " ".join(out.split())
    assert "another population or effect" in hbelief_command(f"{command} --effect 0.1 --subjects 4")[2]

    command += " --effect -0.9"
    code, out, _ = hbelief_command(f"{command} --subjects 12 --overwrite")
    said = " ".join(out.split())
    assert code == 0 and "the verdict finds the effect of group[b<i>] against a on asymmetry, which is −0.900" in said
    assert "in 1 of 1 studies. A power of 80% takes a sample that so few studies cannot tell" in said
    assert "With no such effect, the verdict falsely claims one in 0 of 1" in said
    before, n_judged = pd.read_csv("power/verdicts.csv"), len(judged)
    effects = before.query("quantity != 'asymmetry'")
    # The priors pull so large an effect in.
    assert effects["truth"].tolist() == [-0.9, 0] and effects["mean"].iloc[0] < -0.5
    assert abs(effects["mean"].iloc[1]) < 0.25

    assert hbelief_command(f"{command} --subjects 12,6")[0] == 0 and len(judged) == n_judged + 1
    after = pd.read_csv("power/verdicts.csv")
    pd.testing.assert_frame_equal(after.query("subjects == 12").reset_index(drop=True), before)
    inspected(browser, tmp_path / "power" / "report.html")
    assert "<i>" not in (tmp_path / "power" / "report.html").read_text(encoding="utf-8")
    recovered = pd.read_csv("power/parameters.csv").set_index("quantity").loc["asymmetry:group[b<i>]"]
    assert recovered["true_mean"] == -0.9 and abs(recovered["bias"]) < 0.3


@pytest.mark.slow
def test_the_plain_question_is_judged_against_a_symmetric_learner_too():
    found = hb.recover(task="partial", effect=0.6, subjects=10, replicates=1, workers=1, progress=False)
    rows = found.verdicts[["simulated", "quantity", "truth", "claimed"]].to_numpy().tolist()
    assert rows == [["asymmetric", "asymmetry", 0.6, 1], ["rw", "asymmetry", 0, 0]]
    assert "When rw plays, the verdict falsely claims one in 0 of 1 studies." in found.sentences


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--formula 'asymmetry ~ group'", "Say how large"),
        ("--formula 'asymmetry ~ feedbak' --effect 0.1", "Did you mean 'feedback'"),
        ("--formula 'asymmetry ~ age' --effect 0.1", "--between age=40+-12"),
        ("--formula 'gamma ~ group' --effect 0.1", "no learner"),
        ("--formula 'asymmetry ~ group' --effect 1.5", "No population of asymmetric"),
        ("--formula 'asymmetry ~ group' --effect 0.1+-0.1", "only an effect within subjects"),
        ("--formula 'asymmetry ~ group' --effect asymmetry:group[a]=0.1", "Did you mean 'asymmetry:group[b]'"),
        ("--formula 'asymmetry ~ group' --between group=a,b,c --effect 0.1", "Name one"),
        ("--formula 'asymmetry ~ group' --between group=a --effect 0.1", "at least two values"),
        ("--formula 'asymmetry ~ day' --within day=1,1,2 --effect 0.1", "one value twice"),
        ("--formula 'asymmetry ~ day' --within day=1+-2 --effect 0.1", "Only --between"),
        ("--formula 'asymmetry ~ day' --within day=1,2 --between day=1,2 --effect 0.1", "Keep one"),
        ("--formula 'asymmetry ~ context' --between context=a,b --effect 0.1", "has that column"),
        ("--between group=a,b", "no formula uses it"),
        ("--effect large", "should look like"),
        ("--effect nan", "takes a number"),
        ("--effect 0.1 --effect 0.2", "its own name"),
        ("--effect 0.1 --learners rw", "needs a learner with an asymmetry"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(hbelief_command, tmp_path, options, message):
    code, _, error = hbelief_command(f"recover --task partial --out x {options}")
    assert code == 2 and message in " ".join(error.split()) and not any(tmp_path.iterdir())
