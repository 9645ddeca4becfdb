from client.errors import InputError


class LearnerError(InputError):
    """A learner cannot run with the given dataset or options."""


class UnlearnableError(ValueError):
    """The training labels rule out learning. A ValueError, as scikit-learn expects of `fit`."""
