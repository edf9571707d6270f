"""The symbols and meanings of states and of named terms. Those of parameters are in `report/glossary.py`.

What follows an underscore in a symbol is a word, which is set as a superscript.
"""
# ruff: noqa: RUF001

type Entry = tuple[str, str]

OF_ANY_LEARNER: dict[str, Entry] = {
    "value": ("V", "the option’s value"),
    "error": ("δ", "the prediction error"),
    "rule:logit": ("L", "the option’s logit"),
    "rule:strength": ("L", "the option’s strength"),
    "rule:policy": ("π", "the probability of the option under one policy"),
    "rule:mixture": ("W", "the weight of the first policy"),
    "rule:drift": ("v", "the option’s drift rate"),
    "rule:start": ("z", "the starting point, as a share of the way to the option’s boundary"),
    "rule:boundary": ("a", "the boundary on this trial"),
    "rule:distance": ("D", "the distance that the option’s evidence has to go"),
    "rule:density": ("g", "the density of deciding for the option at that time"),
}

OF_ADD_ONS: dict[str, Entry] = {
    "trace": ("C", "the choice trace"),
    "chosen_last": ("C_last", "1 if the option was chosen last"),
    "variance": ("U_risk", "the estimated variance of the option’s outcomes"),
    "_seen": ("n", "the number of the option’s outcomes seen"),
    "_samples": ("N", "the number of times that the option was sampled"),
    "_attention": ("A", "the option’s associability"),
    "_level": ("μ", "the context’s mean outcome"),
    "_spread": ("σ", "the mean distance of outcomes from the context’s mean"),
    "_stake": ("K", "the context’s stake"),
    "_trial": ("n_trial", "the trial’s number in its context"),
    "_showing": ("n_caution", "the trial’s number in its context"),
    "_last_side": ("C_side", "1 if the last choice was on the left, and −1 if on the right"),
    "_favoured": ("H", "the option’s weight under win-stay, lose-shift"),
    "relative_outcome": ("r_relative", "the outcome relative to its context"),
    "outcome_for_stake": ("r_stake", "the outcome, adapted to the stake"),
    "curved_outcome": ("u", "the outcome’s utility"),
    "curved_value": ("V_curved", "the value as it enters the choice"),
}

OF_THE_LIBRARY: dict[str, Entry] = {
    "_count": ("n_prior", "the number of the option’s outcomes seen, plus those that its first value counts as"),
    "pull": ("H_last", "the pull towards the option"),
    "experience": ("n_exp", "the option’s experience weight"),
    "belief": ("B", "the belief that the option is the good one"),
    "likelihood_ratio": ("Λ", "the likelihood ratio of the option’s outcome"),
    "posterior": ("B_post", "the belief after the outcome, before any reversal"),
    "associability": ("A_PH", "the option’s associability"),
    "uncertainty": ("U", "the variance of the option’s value, in units of the variance of outcomes"),
    "gain": ("G", "the Kalman gain"),
    "tendency": ("m", "the log-odds that the option pays, less any head start"),
    "tendency_variance": ("σ_II", "the variance of the log-odds"),
    "volatility": ("μ_III", "the estimated log-volatility"),
    "volatility_variance": ("σ_III", "the variance of the log-volatility"),
    "_last": ("m_last", "the log-odds with which the last trial began"),
    "log_odds": ("ℓ", "the log-odds that the option pays, kept short of certainty"),
    "predicted": ("p_pays", "the predicted chance that the chosen option pays"),
    "random_walk": ("Ω", "the variance that the log-odds gain in a trial"),
    "prior_variance": ("ς_II", "the variance of the log-odds before the outcome"),
    "prior_volatility_variance": ("ς_III", "the variance of the log-volatility before the outcome"),
    "change": ("Δ", "the change in the chosen option’s log-odds"),
    "volatility_weight": ("W_III", "the share of the prior variance that is new"),
    "volatility_error": ("δ_II", "the volatility prediction error"),
    "precision": ("π_III", "the new precision of the log-volatility"),
    "expected_gain": ("V_gain", "the option’s expected gain"),
    "expected_loss": ("V_loss", "the option’s expected loss"),
    "cue_value": ("V_cue", "the cue’s Pavlovian value"),
    "felt": ("r_felt", "the outcome, with losses weighted"),
    "utility": ("u_PVL", "the outcome’s utility"),
    "total": ("V_sum", "the option’s decaying sum of utilities"),
    "perseverance": ("H_pers", "the option’s perseverance"),
    "frequency": ("V_freq", "the option’s expected frequency of wins"),
    "first_value": ("V_MF", "the option’s model-free value at the first stage"),
    "second_value": ("V_II", "the option’s value in a state of the second stage"),
    "planned": ("V_MB", "the option’s model-based value"),
    "usual_transition": ("p_usual", "the believed chance that an option leads to the state with its number"),
    "reaches_first": ("p_I", "the believed chance that the option leads to state 1"),
    "_common_minus_rare": ("n_common", "the number of common transitions so far, less that of rare ones"),
    "value_above_chance": ("V_RL", "the option’s slowly learned value, less the chance level"),
    "memory_above_chance": ("V_WM", "the option’s value in working memory, less the chance level"),
    "_previous": ("C_prev", "1 if the option was chosen on the last trial"),
    "ceiling": ("R_max", "the top of the range"),
    "floor": ("R_min", "the bottom of the range"),
    "place_in_range": ("r_range", "the outcome’s place in the range"),
    "danger": ("D_pun", "the believed chance of punishment"),
    "_threat": ("V_threat", "the option’s threat when it was last chosen"),
}

CONSTANTS: dict[str, Entry] = {
    "initial_value": ("V_start", "the log’s starting value"),
    "zero": ("r_zero", "the outcome that stands for a reward of 0"),
    "span": ("R_span", "the difference in reward between the outcomes 0 and 1"),
}
SETS: dict[str, Entry] = {
    "offered": ("O", "the set of options on offer"),
    "shown": ("S", "the set of options whose outcomes are shown"),
    "exists": ("E", "the set of all the context’s options"),
}
FUNCTIONS = {
    "Φ": "the standard normal distribution function",
    "Wiener": (
        "the first-passage density at the option’s boundary of a diffusion with unit noise, given the decision time, "
        "the drift rate, the distance between the two boundaries and the starting point"
    ),
    "f": "the Wald density of the time that a diffusion with unit noise takes, given its drift rate and distance",
    "F": "the Wald distribution function, for the same arguments as its density",
}
