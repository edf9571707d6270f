"""MAP/BIC, the hierarchical model, LOO and the verdicts drawn from them."""
