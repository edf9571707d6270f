"""What users call and get back: fits, comparisons, simulations and trainings, and their folders."""
