import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils.estimator_checks import check_estimator

from baselines.blending.estimators import BlendClassifier, BlendRegressor
from baselines.vectors.logitboost import LogitBoostClassifier
from baselines.vectors.lssvm import LSSVMClassifier, LSSVMRegressor

ESTIMATORS = [
    LSSVMClassifier(),
    LSSVMRegressor(),
    LogitBoostClassifier(depths=[2], max_rounds=4, stride=2),
    BlendClassifier([("linear", LogisticRegression())], metric="log_loss"),
    BlendRegressor([("linear", Ridge()), ("kernel", LSSVMRegressor())]),
]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda each: type(each).__name__)
@pytest.mark.full_size
def test_estimator_passes_scikit_learn_checks(estimator):
    results = check_estimator(estimator, on_skip=None, on_fail=None)
    failures = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert failures == {}
    assert len(results) > 40
