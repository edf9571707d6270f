"""Whoever plays a task: learners, language models and users' own agents."""
