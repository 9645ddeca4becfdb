"""The learners use no deprecated scikit-learn parameter, whose warning `serve` would print."""

import numpy as np
import pytest

from baselines.prior import ada
from baselines.runner.training import run_learner


@pytest.mark.parametrize("kind", ["table", "sparse-binary"])
@pytest.mark.parametrize("learner", ["logistic", "naive_bayes", "majority"])
def test_demo_learners_emit_no_warning(toy, recwarn, learner, kind):
    run_learner(learner, [toy(kind)[0]])
    assert [str(warning.message) for warning in recwarn] == []


def test_ada_logistic_regression_emits_no_warning(recwarn):
    dict(ada.build_members())["logistic regression"].fit(np.eye(4), [0, 1, 0, 1])
    assert [str(warning.message) for warning in recwarn] == []
