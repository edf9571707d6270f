"""Let a learner play a log's design again."""
