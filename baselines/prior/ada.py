"""Census attributes, with features derived from their meaning."""

import polars as pl
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from baselines.blending.estimators import Members
from baselines.features.transformers import Scaler
from baselines.features.vectorizers import TableVectorizer
from baselines.vectors.logitboost import LogitBoostClassifier


def derive_features(people: pl.DataFrame) -> pl.DataFrame:
    """The sampling weight says nothing about a person, and `educationNum` repeats `education`."""
    age, gain = pl.col("age"), pl.col("capitalGain")
    return people.drop("fnlwgt", "education").with_columns(
        # Pay climbs through youth, peaks near fifty, and follows ordinary hours and degrees.
        youth=age.clip(0, 35),
        from_peak=(age - 50).abs(),
        ordinary_hours=pl.col("hoursPerWeek").clip(30, 55),
        degree=pl.col("educationNum").clip(9, 16),
        large_gain=gain > 7000,
        # Few distinct amounts occur, and each marks a kind of taxpayer.
        gain_amount=gain.cast(pl.String),
        loss_amount=pl.col("capitalLoss").cast(pl.String),
    )


def build_features() -> BaseEstimator:
    return make_pipeline(FunctionTransformer(derive_features), TableVectorizer(), Scaler())


def build_members() -> Members:
    return [
        ("logistic regression", LogisticRegression(alpha=0.5, max_iter=500)),
        ("boosted trees", LogitBoostClassifier(depths=(2, 4), max_rounds=500)),
    ]
