"""Published data sets, each fitted by MAP under its authors' priors and set beside their own fits.

A folder has `NAME.csv.gz` with the trials and `NAME-fits.csv` with the fits. Each function gives, by subject, how far
our log-posterior lies above theirs.
"""

import pandas as pd

import hbelief as hb

_FLAT = "Beta(1, 1)"
CELL = ["task", "llm", "prompt"]


def tables_in(folder, name):
    return [pd.read_csv(folder / f"{name}{ending}") for ending in (".csv.gz", "-fits.csv")]


def _lead(log, name, theirs, priors, flat=(), **adjustments):
    """`theirs` has a row for each subject. Without a log-posterior there, they maximised the likelihood."""
    free = [own for own in hb.get_learner(name).parameter_names if own not in adjustments.get("fix", {})]
    priors = dict.fromkeys(set(flat) & set(free), _FLAT) | priors
    priors = {f"{parameter}_map": prior for parameter, prior in priors.items()}
    ours = hb.fit(log, name, method="map", priors=priors, progress=False, **adjustments).map.set_index("subject")
    score = "log_posterior" if "log_posterior" in theirs else "log_likelihood"
    return ours[score] - theirs.set_index(theirs["subject"].astype("str"))[score][ours.index]


def two_step(trials, theirs, model):
    kind, *sticky = model.split("+")
    fix = {"hybrid": {}, "model-free": {"w": 0}, "model-based": {"w": 1, "eligibility": 0}}[kind]
    fix |= {f"stick_{name}": 0 for name in ("stimulus", "side") if name not in sticky}
    log = hb.read_log(trials, columns={"choice": "choice1", "context": "none", "left": "left1"})
    priors = {"beta": f"Gamma(alpha=4.82, beta={1 / 0.88})"}
    return _lead(log, "two-step-side", theirs, priors, ["alpha", "eligibility", "w"], fix=fix)


def rlwm(trials, theirs, model):
    log = hb.read_log(trials[trials["rt"] > 0.15], columns={"context": "stimulus"})
    flat = ["alpha", "rho", "forget", "lapse", "bias_wm", "r0"]
    priors = {"capacity": "Uniform(1, 6)", "stick": "Uniform(-1, 1)"}
    return _lead(log, f"rlwm-{model}".removesuffix("-no-bias"), theirs, priors, flat)


def range_adaptation(trials, theirs, model):
    """Their priors are our defaults."""
    return _lead(hb.read_log(trials, score_where="phase == 'learning'"), "range", theirs, {})


def relative_coding(trials, theirs, model):
    """They fit a cell's runs as one, so each cell is a subject here, on a scale of its own."""
    coding, *extras = model.split("+")
    trials, theirs = (table.assign(cell=table[CELL].astype("str").agg(" ".join, axis=1)) for table in (trials, theirs))
    outcomes = trials.filter(regex="^(reward|forgone)")
    low, high = (outcomes.agg(end, axis=1).groupby(trials["cell"]).transform(end) for end in ("min", "max"))
    scaled = outcomes.sub(low, axis=0).div(high - low, axis=0)
    trials = trials.assign(**scaled, block=trials["subject"], subject=trials["cell"]).drop(columns="cell")
    name = "relative+confirmation+side" if "asymmetry" in extras else "relative+side"
    fix = {"side_repeat": 0} | ({"relative_weight": 0} if coding == "absolute" else {})
    vary = {"beta": "phase"} if "two-betas" in extras else {}
    priors = dict.fromkeys(["beta_learning", "beta_transfer"] if vary else ["beta"], "HalfNormal(1e6)")
    flat = ["alpha", "alpha_conf", "alpha_disconf", "relative_weight"]
    logs = (
        hb.read_log(runs.dropna(axis=1, how="all"), outcome_range=(0, 1), blocks_reset=True)
        for _, runs in trials.groupby("task")
    )
    theirs, priors = theirs.assign(subject=theirs["cell"]), priors | {"side_bias": "Normal(0, 1e6)"}
    return pd.concat(_lead(log, name, theirs, priors, flat, fix=fix, vary=vary) for log in logs)


LEADS = {"two-step": two_step, "rlwm": rlwm, "range": range_adaptation, "llm-relative": relative_coding}


def lead_over_authors(folder, name, model=None, where=None):
    trials, fits = tables_in(folder, name)
    theirs = fits[fits["model"] == model] if model else fits
    return LEADS[name](trials.query(where) if where else trials, theirs, model)
