"""Tasks, the agents that play them, the runner, and meta-RL."""
