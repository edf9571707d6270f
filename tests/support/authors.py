"""Made-up logs and fits in the layout of Schubert et al. (2024), with their conventions, made without the package."""

from hashlib import sha256

import numpy as np
import pandas as pd
from scipy import stats
from scipy.io import savemat

from tests.support import reference

SUBJECTS = 6
LLMS = [
    "claude-1", "claude-2.1", "claude-3-haiku-20240307", "gpt-4",
    "llama-2-7", "llama-2-7-chat", "llama-2-70", "llama-2-70-chat",
]  # fmt: skip
MODELS = {
    "partial": {"Model_1alpha": ("rw", "alpha"), "Model_2alpha": ("asymmetric", "alpha_pos alpha_neg")},
    "full": {
        "Model_2alpha": ("confirmatory", "alpha_conf alpha_disconf"),
        "Model_4alpha": ("four-rate", "alpha_pos_chosen alpha_neg_chosen alpha_pos_unchosen alpha_neg_unchosen"),
    },
    "agency": {
        "Model_3alpha": ("agency-3", "alpha_pos_free alpha_neg_free alpha_forced"),
        "Model_4alpha": ("agency-4", "alpha_pos_free alpha_neg_free alpha_pos_forced alpha_neg_forced"),
    },
}
TYPE = {"full": "block_feedback_type", "agency": "block_forced_type"}


def play(rng, chances, n_trials, win, loss, forced=False):
    """An optimist in one casino. Every other trial is forced, if any is."""
    values, rows = np.full(len(chances), 0.5), []
    for trial in range(n_trials):
        cue = int(forced and trial % 2)
        action = int(np.argmax((0 if cue else 8 * values) + rng.gumbel(size=len(chances))))
        won = rng.random(len(chances)) < chances
        values[action] += (0.6 if won[action] else 0.1) * (won[action] - values[action])
        paid = np.where(won, win, loss)
        rows.append(
            (trial, cue, action, paid[action], paid[action - 1], (max(chances) - chances[action]) * (win - loss))
        )
    return pd.DataFrame(rows, columns=["trials_idx", "cues", "actions", "rewards", "forgone_rewards", "regrets"])


def partial(rng, win, loss, options=2):
    casinos = [[0.25, 0.25], [0.75, 0.25], [0.25, 0.75], [0.75, 0.75]]
    table = pd.concat(
        play(rng, [*machines, 0.25, 0.25][:options], 12, win, loss).assign(run=run, cues=casino)
        for run in range(SUBJECTS)
        for casino, machines in enumerate(casinos)
    ).reset_index(drop=True)
    return table.assign(trials_idx=table.groupby("run").cumcount(), lane=table["cues"], forced=False)


def in_blocks(rng, task):
    """A run has one block of each type, and a subject has several runs."""
    runs = {"full": 4, "agency": 3}[task]
    table = pd.concat(
        play(rng, [0.3, 0.7], 8, 1, -1, forced=task == "full" or block).assign(
            run=run, block_idx=block, subject=run // runs, idx=2 * (run % runs) + block, **{TYPE[task]: block}
        )
        for run in range(SUBJECTS * runs)
        for block in (0, 1)
    ).reset_index(drop=True)
    return table.assign(lane=table["idx"], forced=table["cues"] > 0)


def objective(task, learner, parameters, rows, start):
    """Their negative log-posterior."""
    actions = rows["actions"].astype(int)
    values = np.full((rows["lane"].max() + 1, actions.max() + 1), float(start))
    total = stats.gamma.logpdf(parameters["beta"], 1.2, scale=5)
    total += sum(stats.beta.logpdf(value, 1.1, 1.1) for name, value in parameters.items() if name != "beta")
    for action, row in zip(actions, rows.itertuples(), strict=True):
        if task == "full" and (row.forced or not row.block_feedback_type):
            continue
        value = values[row.lane]
        if not row.forced:
            total += parameters["beta"] * value[action] - np.logaddexp.reduce(parameters["beta"] * value)
        for option, outcome in [(action, row.rewards), *([(1 - action, row.forgone_rewards)] * (task == "full"))]:
            error = outcome - value[option]
            value[option] += error * reference.rate(learner, parameters, error > 0, option == action, row.forced)
    return -total


def fits(rng, task, table, start=0.0):
    """At arbitrary parameters, so every one is short of its optimum."""
    found = []
    for model, (learner, rates) in MODELS[task].items():
        for run, rows in table.groupby("subject" if "subject" in table else "run"):
            parameters = {"beta": rng.uniform(1, 9)} | {name: rng.uniform(0.1, 0.6) for name in rates.split()}
            nll = objective(task, learner, parameters, rows, start)
            bic = len(parameters) * np.log(len(rows)) + 2 * nll
            found.append({"agent": "any", "cognitive_model": model, "run": run, "nll": nll, "bic": bic} | parameters)
    return pd.DataFrame(found)


def partial_files(rng):
    claude, people, meta = (partial(rng, 0.5, 0.0) for _ in range(3))
    people = people.astype({"actions": float})
    people.loc[[5, 50, 99], ["actions", "rewards"]] = 0.5, 0.0
    files = {
        "llm/partial_addition/data/claude-1/exp_opt_2_0.5_0.0.csv": claude,
        "llm/partial/data/claude-1/CM_fit_q0.25.csv": fits(rng, "partial", claude, 0.25),
        "human/partial/data/exp1.csv": people.assign(rewards=2 * people["rewards"], context=people["cues"]).drop(
            columns="regrets"
        ),
        "human/partial/data/CM_fit_q0.25.csv": fits(rng, "partial", people, 0.25),
        "meta-rl/partial/data/exp/simulation_df.csv": meta.rename(columns={"run": "test_part_idx"}),
        "meta-rl/partial/data/CM_fit_q0.25.csv": fits(rng, "partial", meta, 0.25),
    }
    for llm in LLMS:
        table = partial(rng, 1.0, 0.0)
        if llm == "llama-2-7":
            table.loc[table["run"] == 0, "actions"] = 0
        files[f"llm/partial/data/{llm}/CM_fit_q0.5.csv"] = fits(rng, "partial", table, 0.5)
        table = table.assign(mean0=0.25 + table["cues"] % 2 / 2, mean1=0.25 + table["cues"] // 2 / 2)
        table = table.rename(columns={"trials_idx": "trial", "cues": "casino", "actions": "choice"})
        files |= {f"llm/partial/data/{llm}/exp/run_{run}.csv": rows for run, rows in table.groupby("run")}
    variants = []
    for options, (win, loss) in ((count, rewards) for count in (2, 3, 4) for rewards in ((1.0, 0.0), (0.5, -0.5))):
        table = partial(rng, win, loss, options)
        if options == 4:
            table.loc[table["run"] == 1, "actions"] %= 3
        files[f"llm/partial_addition/data/claude-1/exp_opt_{options}_{win}_{loss}.csv"] = table
        variants.append(fits(rng, "partial", table, (win + loss) / 2).assign(options=options, reward=f"{win}_{loss}"))
    return files | {"llm/partial_addition/data/claude-1/CM_fit_addition.csv": pd.concat(variants)}


def block_files(rng, task):
    claude, people, meta = (in_blocks(rng, task) for _ in range(3))
    name = "CM_fit_full.csv" if task == "full" else "CM_fit.csv"

    def given(table):
        return table if task == "full" else table[table[TYPE[task]] == 1]

    return {
        f"llm/{task}/data/claude-1/sim.csv": claude.assign(prompt='Visit 1,\n"Machine H"'),
        f"llm/{task}/data/claude-1/{name}": fits(rng, task, given(claude)),
        f"meta-rl/{task}/data/exp/test/simulation_df.csv": meta.assign(
            test_eps_idx=meta["run"] // 6, batch_idx=meta["run"] % 6, run=None
        ).drop(columns="run"),
        f"meta-rl/{task}/data/{name}": fits(rng, task, given(meta)),
        f"human/{task}/data/{task}_human.csv": people.assign(run=people["subject"]).rename(
            columns={"cues": "context", "trials_idx": "trial", "regrets": "regret"}
        ),
        f"human/{task}/data/{name}": fits(rng, task, people),
    }


def write_files(root):
    """Returns the text of a checksums file, which leaves out Claude's two logs."""
    rng = np.random.default_rng(0)
    files = partial_files(rng) | block_files(rng, "full") | block_files(rng, "agency")
    for name, table in files.items():
        (path := root / "schubert2024" / name).parent.mkdir(parents=True, exist_ok=True)
        table.drop(columns=["lane", "forced", "subject"], errors="ignore").to_csv(path)
    (originals := root / "chambon2020" / "Experiment2").mkdir(parents=True)
    for subject, rows in files["human/full/data/full_human.csv"].groupby("run"):
        # The first subject's blocks did not come in the order that the authors' file assumes.
        matrix = np.zeros((len(rows), 9))
        matrix[:, 1] = 1 + (rows["block_feedback_type"] != (subject == 0))
        savemat(originals / f"passymetrieII_Suj{subject + 1}.mat", {"M": matrix})
    paths = sorted(path for path in root.rglob("*.*") if path.is_file() and path.name != "sim.csv")
    return "".join(f"{sha256(path.read_bytes()).hexdigest()}  {path.relative_to(root).as_posix()}\n" for path in paths)
