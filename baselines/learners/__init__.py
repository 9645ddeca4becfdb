"""One learner or one family of learners per module. See `baselines.registry`."""
