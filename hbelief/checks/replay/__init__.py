"""Let a learner play a log's trials again."""
