"""Each learner's equations, made from its definition."""
