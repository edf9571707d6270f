"""A small fit in which every text of the user's has signs that LaTeX, XML or a spreadsheet would act on."""

import numpy as np
import pytensor.tensor as pt

import hbelief as hb
from tests.support.studies import study

SUBJECTS = ["=1+1", r"\input{x}", "50%_a&b", "<w:p/>$x$", "[2]*#~^", "a--b''c", "@sum", '"q"|`r`']
GROUPS = ["5% & up_", "$x^2$<b>"]
PHASES = ["a%b", r"c\d"]
DESCRIPTION = r"100% mine & \newpage <i>x</i> $5"
OTHER_LETTERS = ["Ёжик", "ομάδα"]


def awkward_fit(beyond_latin=False, **options):
    subjects = [*SUBJECTS[:-2], *OTHER_LETTERS] if beyond_latin else SUBJECTS
    frame = study(n_subjects=len(subjects), n_trials=40)
    number = frame["subject"].str[1:].astype(int) - 1
    frame = frame.assign(
        subject=np.array(subjects)[number],
        my_group=np.array([GROUPS[0], OTHER_LETTERS[0] if beyond_latin else GROUPS[1]])[number % 2],
        my_phase=np.array(PHASES)[frame["trial"] // 21],
    )

    def learn(state, trial, parameters):
        rate = parameters["my_rate"] * pt.switch(trial.equals("my_phase", PHASES[0]), 1.0, 0.5)
        return {"my_value": state["my_value"] + rate * (trial.outcome - state["my_value"])}

    learner = hb.Learner(
        "my_own-1",
        [hb.Parameter("my_rate", "unit", symbol="r_5%&", label="rate in % of $", unit="#/s^2"), hb.BETA],
        learn,
        start=lambda value, _: {"my_value": value},
        logit=lambda state, parameters: parameters["beta"] * state["my_value"],
        description=DESCRIPTION,
        source="Daw et al. (2011) & me",
    )
    return hb.fit(frame, [learner], formulas=["my_rate ~ my_group"], progress=False, **{"method": "map"} | options)
