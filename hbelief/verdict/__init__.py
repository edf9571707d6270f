"""Which rivals to try, what may be claimed, and in which words."""
