import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from baselines.blending.estimators import BlendClassifier
from baselines.blending.folds import select_setting
from baselines.features.transformers import ImportanceSelector
from baselines.vectors.forests import build_extra_trees
from baselines.vectors.lssvm import LSSVMClassifier


def build_column_member(column):
    select = FunctionTransformer(np.take, kw_args={"indices": [column], "axis": 1})
    return f"column {column}", make_pipeline(select, LogisticRegression())


def test_predictive_member_gets_most_weight():
    X = np.random.default_rng(0).normal(size=(300, 2))
    members = [build_column_member(0), build_column_member(1), ("constant", DummyClassifier())]
    assert BlendClassifier(members).fit(X, X[:, 1] > 0).combination_.shares[1] > 0.5
    assert BlendClassifier(members[:2]).fit(X, X[:, 0] > 0).combination_.shares[0] > 0.8


def test_supervised_feature_selection_does_not_bias_ber_guess():
    """Leave-one-out outputs after this selection would show a signal in pure noise."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 400)), np.arange(100) % 2
    member = make_pipeline(
        ImportanceSelector(build_extra_trees(40, max_features=0.5), 10), LSSVMClassifier()
    )
    blend = BlendClassifier([("selected", member)]).fit(X, y)
    biased_error = np.mean(blend.members_["selected"][-1].held_out_.argmax(axis=1) != y)
    assert biased_error < 0.35
    assert blend.guess_ == pytest.approx(0.5, abs=0.1)


def test_select_setting_returns_unbiased_outputs():
    losses = np.random.default_rng(0).random((2000, 400))
    best, unbiased = select_setting(losses, losses)
    assert losses[best].mean() == losses.mean(axis=1).min() < 0.46
    assert unbiased.mean() == pytest.approx(0.5, abs=0.03)
