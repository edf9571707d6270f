"""Numbers only: formulas, the hierarchical model, MAP, sampling and LOO."""
