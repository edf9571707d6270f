"""From rows to trials: which rows are trials, whose they are, and in what order they happened."""
