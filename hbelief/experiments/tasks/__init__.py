"""Bandit tasks, and the schedule that each subject meets in one."""
