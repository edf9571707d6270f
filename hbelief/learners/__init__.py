"""The learner contract and the built-in learners."""
