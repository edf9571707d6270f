"""Published papers, reproduced."""
