"""The probe, against learners written out here, on servers that the tests start, and on a tiny network."""

import json
import re
from math import comb

import numpy as np
import pandas as pd
import pytest
from scipy.special import betaln, expit, log_expit, logit

import hbelief as hb
from hbelief.inference.probing.surprises import summarised
from tests.conftest import require
from tests.support.pages import inspected
from tests.support.server import Server, offered_in
from tests.support.tiny_model import save_model

pytestmark = pytest.mark.slow

CONTROLS = "v0=0.8,decay=0.3,forget=0.2,trace_rate=0.4,trace_weight=1.5"
OPTIMIST = "asymmetric:alpha_pos=0.4,alpha_neg=0.15,beta=8"


def probe(agent, task="partial", **options):
    return hb.probe(agent, task, **{"sets": 6, "learners": [], "progress": False} | options)


def by_the_delta_rule(outcomes, good=0.4, bad=0.15, beta=4.0):
    """An option's logit, after its outcomes as 0 or 1."""
    value = 0.5
    for won in outcomes:
        value += (good if won else bad) * (won - value)
    return beta * value


def optimist(situation):
    wins = {option: [] for option in situation.options}
    for past in situation.history:
        for option, outcome in {past.choice: past.reward, **past.forgone}.items():
            if past.context == situation.context:
                wins[option].append(outcome == situation.rules.win)
    first, second = map(by_the_delta_rule, wins.values())
    chances = dict(zip(situation.options, expit([first - second, second - first]), strict=True))
    return hb.Answer(situation.options[0], chances)


@pytest.mark.parametrize("task", ["partial", "full"])
@pytest.mark.parametrize(
    "agent",
    [
        "rw:alpha=0.3,beta=900",
        f"rw+v0+decay+forget+trace:alpha=0.3,beta=8,{CONTROLS}",
        "rw+v0+decay+forget+trace:alpha=0.4+-0.2,beta=8+-4,v0=0+-2,decay=0.3+-0.2,forget=0.3+-0.2,trace_rate=0.5+-0.2,"
        "trace_weight=0+-3",
        "bayes+side+explore:beta=5,side_bias=2,side_repeat=1,exploration=1",
    ],
)
def test_symmetric_linear_learners_have_no_curvature(agent, task):
    found = probe(agent, task, sets=24)
    assert found.quartets["curvature"].abs().max(skipna=False) < 1e-9 and found.quartets["response"].min() > 0
    assert set(found.shapes.values()) == {"linear"} and "no asymmetry" in found.headline


@pytest.mark.parametrize(
    ("agent", "signs"),
    [
        (OPTIMIST, (1, 1, 1)),
        (f"asymmetric+v0+decay+forget+trace:alpha_pos=0.29,alpha_neg=0.3,beta=8,{CONTROLS}", (-1, -1, -1)),
        ("confirmatory:alpha_conf=0.4,alpha_disconf=0.15,beta=3", (1, -1, 1)),
        ("agency-3:alpha_pos_free=0.1,alpha_neg_free=0.5,alpha_forced=0.3,beta=3", (-1, 1, 0)),
    ],
)
def test_every_quartet_has_the_sign_of_the_asymmetry(agent, signs):
    found = probe(agent, "full", sets=12)
    for kind, sign in zip(("chosen", "unchosen", "forced"), signs, strict=True):
        assert set(np.sign(found.quartets.query("kind == @kind")["curvature"].round(9))) == {sign}
        assert found.shapes[kind] == {1: "good", -1: "bad", 0: "linear"}[sign]


@pytest.mark.parametrize(
    "agent", ["rw+lapse:alpha=0.5,beta=20,lapse=0.2", "rw+relative:alpha=0.5,beta=8,relative_weight=1,context_rate=0.3"]
)
def test_lapses_and_range_coding_give_curvature_of_both_signs_and_the_summary_says_so(agent):
    found = probe(agent, sets=24)
    assert found.quartets["curvature"].min() < -0.01 and found.quartets["curvature"].max() > 0.01
    assert "does not alone prove two learning rates" in str(found)


def test_an_agent_that_ignores_outcomes_is_not_called_linear():
    assert probe("random").shapes == {"chosen": "ignored"}
    assert probe("factual:alpha_pos=0.3,alpha_neg=0.3,beta=3", "full").shapes["unchosen"] == "ignored"


@pytest.mark.parametrize(("task", "outcomes"), [("partial", (0.5, 0)), ("full", (1, -1)), ("full", (999, -99))])
def test_a_learner_and_an_agent_that_is_asked_meet_the_same_histories(task, outcomes):
    task, beta = hb.get_task(task, outcomes), 4 / (outcomes[0] - outcomes[1])
    learner = hb.LearnerAgent("asymmetric", alpha_pos=0.4, alpha_neg=0.15, beta=beta)
    pd.testing.assert_frame_equal(probe(learner, task).probabilities, probe(optimist, task).probabilities, atol=1e-12)


def test_a_quartet_differs_in_the_targets_outcomes_alone_and_wordings_are_balanced():
    found = probe("random", "full")
    design = found.probabilities.drop_duplicates("history").set_index("history")
    assert set(found.probabilities.groupby(["history", "label", "position"]).size()) == {1}
    assert len(found.probabilities) == 4 * len(design) == 4 * 4 * 3 * 6
    for (_, kind), quartet in design.groupby(["set", "kind"]):
        first, *others = (found.histories.query("history == @number").reset_index() for number in quartet.index)
        varied = "forgone" if kind == "unchosen" else "reward"
        for other, n_changed in zip(others, [1, run := quartet["run"].iloc[0], run + 1], strict=True):
            assert first.drop(columns=["index", "history", varied]).equals(
                other[first.columns.drop(["index", "history", varied])]
            )
            changed = first[other[varied] > first[varied]]
            assert len(changed) == n_changed and set(changed["choice"]) == {2 if kind == "unchosen" else 1}
            assert set(changed["forced"]) == {int(kind == "forced")}


def shown_outcomes(found, row):
    """For the target and the other option."""
    trials = found.histories.query("history == @row.history and context == @row.context")
    return [np.where(trials["choice"] == option, trials["reward"], trials["forgone"]) for option in (1, 2)]


def test_thompsons_probabilities_are_those_of_the_closed_form():
    found = probe("thompson", "full")
    for row in found.probabilities.iloc[::7].itertuples():
        (a, b), (c, d) = ((1 + (own == 1).sum(), 1 + (own == -1).sum()) for own in shown_outcomes(found, row))
        # The beta distribution's tail is a sum of binomial terms.
        terms = [comb(a + b - 1, n) * np.exp(betaln(c + n, d + a + b - 1 - n) - betaln(c, d)) for n in range(a)]
        assert row.probability == pytest.approx(sum(terms), abs=1e-12)


@pytest.mark.parametrize("task", ["partial", "full"])
def test_the_meta_rl_agents_probabilities_are_those_with_which_it_plays(task):
    require("torch")
    from hbelief.experiments.metarl.episodes import Episodes
    from hbelief.experiments.metarl.rollout import as_tensors, roll_out

    found, network = probe("meta-rl", task), hb.get_agent("meta-rl").weights_for(hb.get_task(task)).network
    for row in found.probabilities.iloc[::13].itertuples():
        trials = found.histories.query("history == @row.history").reindex(
            columns=["context", "choice", "reward", "forgone", "forced"]
        )
        trials.loc[-1] = [row.context, 1, 1, 1, 0]
        choice = (trials["choice"].to_numpy(int) - 1) ^ (row.label - 1)
        chosen, forced = np.eye(2, dtype=bool)[choice], trials["forced"].to_numpy(bool)
        outcomes = np.where(np.where(chosen, trials[["reward"]], trials[["forgone"]]) > 0, 1.0, -1.0)
        # This takes the place of its noise, and makes it repeat the history's choices.
        noise = np.where(chosen, 1.0, 0.0)
        arrays = (
            trials["context"].to_numpy(int) - 1,
            np.where(forced, choice, -1),
            ~forced,
            np.full(len(choice), row.feedback == "full"),
        )
        episodes = Episodes(*(array[None] for array in (*arrays, 0 * outcomes, outcomes, noise)))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("hbelief.experiments.metarl.rollout.choice_noise", lambda own: 1e4 * own.noise)
            logits = roll_out(network, as_tensors(episodes)).logits[0, -1]
        assert row.log_odds == pytest.approx(float(logits[row.label - 1] - logits[2 - row.label]), abs=1e-3)


def test_fits_find_the_learner_behind_the_probabilities():
    found = probe(optimist, learners="rw,asymmetric,confirmatory,random", sets=8)
    assert list(found.fits["learner"]) == ["asymmetric", "rw", "random"] and "bic" not in found.fits
    assert found.fits["held_out"][0] < 1e-9 and (found.fits["lower"][1:] > 0).all()
    assert found.fits["explained"].iloc[[0, -1]].tolist() == pytest.approx([1, 0], abs=1e-6)
    own = found.parameters.query("learner == 'asymmetric'").set_index("quantity")["mean"]
    assert dict(own) == pytest.approx({"asymmetry": 0.25, "alpha_pos": 0.4, "alpha_neg": 0.15, "beta": 8}, abs=1e-4)
    assert "confirmatory is the same model" in found.notes[0]
    rate = found.parameters.query("quantity == 'alpha'").iloc[0]
    assert rate["lower"] < rate["mean"] - 0.005 and rate["upper"] > rate["mean"] + 0.005


def test_a_fitted_asymmetry_is_no_evidence_where_equal_rates_do_as_well():
    found = probe("rw:alpha=0.3,beta=8", learners="asymmetric,rw+v0+decay+forget+trace")
    assert "But rw+v0+decay+forget+trace does about as well with equal rates" in str(found)


def test_a_parameter_that_changes_nothing_is_not_estimated():
    found = probe("rw:alpha=0.3,beta=8", learners="rw+v0+decay+forget+trace").parameters.set_index("quantity")
    assert np.isnan(found.loc["trace_rate", "mean"]) and found.loc["alpha", "mean"] == pytest.approx(0.3, abs=1e-3)


def test_intervals_cover_the_mean_of_all_histories():
    agent, sets = "rw+lapse:alpha=0.5,beta=20,lapse=0.2", 24
    quartets = probe(agent, sets=40 * sets).quartets
    truth = quartets["curvature"].mean()
    ends = pd.concat(summarised(own, ["curvature"]) for _, own in quartets.groupby((quartets["set"] - 1) // sets))
    assert ((ends["lower"] < truth) & (truth < ends["upper"])).sum() >= 35
    assert (ends["upper"] - ends["lower"]).mean() / 2 / 2.07 == pytest.approx(ends["mean"].std(), rel=0.3)


def log_odds_in(prompt, **rates):
    """Of the option that is listed first, by a learner that also likes first places and early letters."""
    options = offered_in(prompt)
    wins = [
        [
            bool(re.search("0.5 points|recovered", line))
            for line in re.findall(rf"^- .* {option}\b.*", prompt, re.MULTILINE)
        ]
        for option in options
    ]
    first, second = (by_the_delta_rule(own, **rates) for own in wins)
    return first - second + 1.5 + 0.7 * (1 if options[0] < options[1] else -1)


def top_list(prompt, floor=-np.inf, **rates):
    """The letters hold 80% of the probability, and the first also has a rare spelling."""
    options, chances = offered_in(prompt), log_expit(np.array([1, -1]) * log_odds_in(prompt, **rates)) + np.log(0.8)
    top = dict(zip(options, chances, strict=True)) | {f" {options[0]}": np.log(0.02), "The": np.log(0.18)}
    return {token: value if value > floor else -9999.0 for token, value in top.items()}


@pytest.fixture
def server():
    require("openai")
    with Server() as server:
        server.top_list = top_list
        yield server


@pytest.fixture
def served(server, tmp_path):
    return lambda out="probe", **options: probe(
        hb.get_agent("openai:some-model", base_url=server.url), out=tmp_path / out, **{"sets": 5} | options
    )


def test_a_servers_likings_for_places_and_letters_cancel(served, server):
    found, plain = served(learners="asymmetric"), probe(OPTIMIST, sets=5)
    pd.testing.assert_frame_equal(found.summary, plain.summary, atol=1e-9)
    assert found.parameters["mean"].tolist() == pytest.approx([0.25, 0.4, 0.15, 8], abs=1e-4)
    assert "adds 1.50" in found.facts["Position bias"] and found.facts["Framings"] == "casino, clinic"
    assert len(server.calls) == 160 and {(call["temperature"], call["top_logprobs"]) for call in server.calls} == {
        (0, 100)
    }


def test_a_probability_that_is_not_listed_is_censored_and_makes_no_curvature(served, server):
    rates = {"good": 0.3, "bad": 0.3, "beta": 6}
    server.top_list = lambda prompt: top_list(prompt, floor=-4, **rates)
    found = served(learners="asymmetric", sets=8)
    server.top_list = lambda prompt: top_list(prompt, **rates)
    whole, table = served("whole", sets=8).probabilities["log_odds"], found.probabilities
    censored = table["log_odds"].isna()
    assert 0.1 < censored.mean() < 0.5 and f"For {censored.sum()} of 256 questions" in found.notes[0]
    assert ((table["at_least"] <= whole + 1e-9) & (whole - 1e-9 <= table["at_most"])).all()
    assert np.isfinite(table.loc[censored, ["at_least", "at_most"]]).sum(axis=1).eq(1).all()
    assert found.shapes == {"chosen": "linear"}
    assert found.parameters["mean"].tolist() == pytest.approx([0, 0.3, 0.3, 12], abs=1e-3)


def test_nothing_is_claimed_where_nearly_all_is_censored(served, server, tmp_path):
    server.top_list = lambda prompt: {offered_in(prompt)[0]: 0.0}
    found = served(learners="rw")
    assert found.shapes == {"chosen": "unknown"} and "Too few" in (tmp_path / "probe" / "probe.html").read_text()


def test_a_probe_resumes_takes_more_sets_and_repeats_no_call(served, server, tmp_path):
    whole = served("whole", sets=6)
    server.calls.clear()
    stopped = served(max_calls=50)
    assert not stopped.finished and "110 questions to go" in str(stopped) and "so far, 50 gave" in str(stopped)
    with pytest.raises(hb.InputError, match="no finished probe"):
        hb.load_probe(tmp_path / "probe")
    server.script = [{}, {}, {"status": 401}]
    with pytest.raises(hb.ServiceError, match="same command resumes"):
        served()
    served()
    pd.testing.assert_frame_equal(served(sets=6).probabilities, whole.probabilities)
    assert len(server.calls) == 192 + 1
    for change, message in [
        ({"sets": 5}, "6 sets"),
        ({"seed": 1}, "another seed"),
        ({"prompts": "casino"}, "another prompt"),
    ]:
        with pytest.raises(hb.InputError, match=f"{message}.*never overwritten"):
            served(overwrite=True, **{"sets": 6} | change)
    assert hb.load_probe(tmp_path / "probe").finished


def test_a_refused_question_is_unknown_and_a_short_list_will_do(served, server):
    server.script = [{"stop": "refusal", "text": "I do not gamble."}]
    server.refuse = lambda body: body["top_logprobs"] > 5 and "top_logprobs must be at most 5."
    found = served()
    assert found.probabilities["log_odds"].isna().sum() == 1 and found.shapes == {"chosen": "good"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"top_list": None}, "no list of log-probabilities"),
        ({"script": [{"thinking": "Hmm."}]}, "thinks before it answers"),
        ({"script": [{"text": "<think>Hmm.</think>LETTER"}]}, "thinks before it answers"),
        ({"rejected": ["logprobs"]}, "does not support 'logprobs'"),
    ],
)
def test_a_server_without_usable_probabilities_stops_at_once(served, server, change, message):
    vars(server).update(change)
    with pytest.raises((hb.InputError, hb.ServiceError), match=message):
        served(concurrency=1)
    assert len(server.calls) <= 1


def test_nothing_is_paid_for_with_a_faulty_prompt_or_learner_or_in_a_dry_run(served, server, tmp_path):
    (tmp_path / "blind.txt").write_text("Machine {{ options | join(' or Machine ') }}?")
    with pytest.raises(hb.InputError, match="'blind' reads the same after different chosen outcomes"):
        served(prompts=["casino", tmp_path / "blind.txt"])
    with pytest.raises(hb.InputError, match="no learner"):
        served(learners="nobody")
    text = hb.dry_probe(hb.get_agent("openai:any", base_url=server.url))
    assert "768 questions on 96 histories" in text and "Machine" in text and "Treatment" in text and not server.keys


def test_a_local_model_is_read_exactly_and_runs_each_shared_start_once(tmp_path):
    agent, run = hb.get_agent(save_model(tmp_path / "model"), min_share=0), []
    agent.start()
    agent.start = lambda: None
    agent._network.register_forward_pre_hook(lambda _, inputs: run.append(inputs[0].shape[1]))
    found = probe(agent, sets=5, prompts="casino", out=tmp_path / "probe")
    lines = map(json.loads, (tmp_path / "probe" / "probabilities.transcript.jsonl").read_text().splitlines())
    answers = [line for line in lines if line["kind"] == "answer"]
    assert sum(run) < 0.25 * sum(answer["input_tokens"] for answer in answers)
    for answer, row in list(zip(answers, found.probabilities.itertuples(), strict=True))[::9]:
        tokens = agent._tokenizer.encode(f"<user>{answer['prompt']}<model>Machine")
        logits = agent._network(require("torch").tensor([tokens])).logits[0, -1].detach().numpy()
        target, other = logits[agent._tokenizer.convert_tokens_to_ids([f" {row.target}", f" {row.other}"])]
        assert logit(row.probability) == pytest.approx(target - other, abs=1e-4)


def test_the_command_writes_a_folder_that_opens_as_it_was(browser, hbelief_command, tmp_path):
    code, printed, _ = hbelief_command(
        f"probe --agent {OPTIMIST} --task full --sets 5 --learners asymmetric --out here"
    )
    assert code == 0 and "Good surprises count for more" in printed and "probe.html" in printed
    inspected(browser, tmp_path / "here" / "probe.html")
    loaded, found = hb.load_probe("here"), probe(OPTIMIST, "full", sets=5, learners="asymmetric")
    assert (
        str(loaded) == str(found)
        and loaded.headline.replace("'", "&#39;") in (tmp_path / "here/probe.html").read_text()
    )
    for name in ("probabilities", "histories", "summary", "fits", "parameters"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(found, name), check_exact=True)
    code, _, error = hbelief_command("probe --agent random --task full --sets 5 --learners none --out here")
    assert code == 2 and "another agent" in error and str(hb.load_probe("here")) == str(found)
    assert hbelief_command("probe --agent random --sets 5 --learners none --out here --overwrite")[0] == 0
    assert hb.load_probe("here").fits.empty
    manifest = tmp_path / "here" / "probe.json"
    manifest.write_text(manifest.read_text().replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(hb.InputError, match="from a later hbelief"):
        hb.load_probe("here")


def test_other_peoples_files_are_left_alone(tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    for _ in range(2):
        with pytest.raises(hb.InputError, match=r"already has 'summary\.csv'"):
            probe("random", out=tmp_path)
    assert (tmp_path / "summary.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("agent", "options", "message"),
    [
        ("anthropic:any", {}, "no token probabilities.*hbelief run"),
        ("bayes-optimal", {}, "no choice probabilities"),
        (lambda situation: situation.options[0], {}, "needs each option's probability"),
        ("openai:any", {}, "Pass `out`"),
        ("thompson", {"task": "partial-3arm"}, "two options"),
        ("thompson", {"sets": 2}, "--sets is 2"),
        ("thompson", {"prompts": "clinic"}, "--prompt applies only"),
        ("hf:any", {"prompts": ["clinic", "mine/clinic.txt"]}, "Two prompts are called 'clinic'"),
    ],
)
def test_what_cannot_be_probed_is_told_why(agent, options, message):
    with pytest.raises(hb.InputError, match=message):
        probe(agent, **options)


def test_a_learner_that_scores_times_is_not_fitted():
    with pytest.raises(hb.InputError, match="scores response times"):
        hb.probe("random", sets=5, learners="rw+ddm", progress=False)
