"""Letting an agent play a task, and keeping every answer."""
