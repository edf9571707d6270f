"""The meta-RL agent's network, the blocks that it learns from, its training and its files."""
