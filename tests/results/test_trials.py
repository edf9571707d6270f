"""The table of trial-wise values."""

import numpy as np

import hbelief as hb
from tests.support import reference
from tests.support.studies import rows_by_subject, study


def test_values_errors_and_probabilities_are_in_the_logs_units_and_order():
    frame = study(n_subjects=2, forgone=True, forced=0.2)
    frame[["reward", "forgone"]] = frame[["reward", "forgone"]] * 30 - 10
    frame.loc[[3, 70], "choice"] = ""
    result = hb.fit(frame.sample(frac=1, random_state=0), "confirmatory", method="map", progress=False)
    trials = result.trials
    assert trials[["subject", "trial"]].astype(str).equals(frame[["subject", "trial"]].astype(str))

    traced = [
        log_probability
        for p, rows in zip(result.map.to_dict("records"), rows_by_subject(frame), strict=True)
        for log_probability in reference.run("confirmatory", p, rows, ["A", "B"], -10, 20)
    ]
    a, b = (np.array([values[option] for _, values in traced]) for option in "AB")
    played, chose_a = frame["choice"] != "", frame["choice"] == "A"
    scored = played & (frame["forced"] == 0)
    np.testing.assert_allclose(trials[["value[A]", "value[B]"]], np.column_stack([a, b]))
    np.testing.assert_allclose(
        trials["prediction_error"], (frame["reward"] - np.where(chose_a, a, b)).where(played), atol=1e-9
    )
    np.testing.assert_allclose(
        trials["prediction_error_unchosen"],
        (frame["forgone"] - np.where(chose_a, b, a)).where(played),
        atol=1e-9,
    )
    np.testing.assert_allclose(
        trials["p_choice"][scored], np.exp([log_probability for log_probability, _ in traced])[scored]
    )
    np.testing.assert_allclose(trials["p[A]"] + trials["p[B]"], 1)
    assert (trials["scored"] == scored).all()


def test_posterior_values_are_means_over_draws(optimists, result):
    posterior = result.posterior["rw"].posterior.sel(subject="s1")
    first_outcome = optimists["reward"][0]
    trials = result.trials.query("learner == 'rw' and estimate == 'posterior' and subject == 's1'")
    second_visit = trials[trials["context"] == optimists["context"][0]].iloc[1]
    expected = 0.5 + float(posterior["alpha_subject"].mean()) * (first_outcome - 0.5)
    np.testing.assert_allclose(second_visit[f"value[{optimists['choice'][0]}]"], expected, atol=0.02)


def test_trials_keep_their_numbers_when_others_are_removed(optimists):
    log = hb.read_log(optimists.rename(columns={"trial": "onset"}), where="onset not in [2, 3]")
    assert hb.fit(log, "rw", method="map", progress=False).trials["trial"][:3].tolist() == [1, 4, 5]
