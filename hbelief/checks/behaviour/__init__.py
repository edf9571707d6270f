"""What subjects did, measured without a learner, and whether fitted learners do the same."""
