"""Leave-one-out cross-validation, of subjects and of trials."""
