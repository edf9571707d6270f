"""Formulas: from their text and a log to design matrices. Knows no learner, and compiles nothing."""
