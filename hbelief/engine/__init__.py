"""A learner and a log give a likelihood, trial-wise values and simulated choices."""
