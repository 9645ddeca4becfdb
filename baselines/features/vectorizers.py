"""Convert each kind of data to a float32 matrix. No step uses labels."""

from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from baselines.features.transformers import FrequentColumnSelector, TopicProjector, cast_float32

MAX_CATEGORIES = 50
TOPIC_COUNT = 50


def build_tf_idf() -> Pipeline:
    # Sparse values may be negative, which the logarithm of `sublinear_tf` would not take.
    signed_log = FunctionTransformer(_apply_signed_log)
    return make_pipeline(FrequentColumnSelector(), signed_log, TfidfTransformer())


def _apply_signed_log(X: Any) -> Any:
    X = cast_float32(X)
    return X.sign().multiply(abs(X).log1p()).tocsr()


def build_word_counter(**options: Any) -> HashingVectorizer:
    return HashingVectorizer(alternate_sign=False, norm=None, dtype=np.float32, **options)


def build_vectorizer(kind: str) -> BaseEstimator:
    """Text and sparse data become sparse tf-idf rows; the other kinds become dense."""
    match kind:
        case "sparse-binary" | "sparse-integer":
            return build_tf_idf()
        case "text":
            return make_pipeline(build_word_counter(token_pattern=r"\w+"), build_tf_idf())
        case "letters":
            return OneHotEncoder(handle_unknown="ignore", sparse_output=False, dtype=np.float32)
        case "table":
            return TableVectorizer()
        case "smiles":
            from baselines.features.molecules import compute_fingerprints  # RDKit is slow to import

            return FunctionTransformer(compute_fingerprints)
    return FunctionTransformer(cast_float32)


def _parse_numbers(column: pl.Series) -> np.ndarray:
    values = column.cast(pl.Float32, strict=False).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)[:, None]


def _parse_texts(column: pl.Series) -> list[str]:
    return column.cast(pl.String).fill_null("").to_list()


def _parse_categories(column: pl.Series) -> np.ndarray:
    return np.array(_parse_texts(column), dtype=object)[:, None]


def _parse_dates(column: pl.Series) -> np.ndarray:
    dates = column.cast(pl.String).str.head(10).str.to_date("%Y-%m-%d", strict=False)
    return _parse_numbers(dates.to_physical())


def _build_encoder(column: pl.Series) -> BaseEstimator:
    median = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    if column.dtype.is_numeric():
        return make_pipeline(FunctionTransformer(_parse_numbers), median)
    if np.isnan(_parse_dates(column)).sum() == column.null_count():
        return make_pipeline(FunctionTransformer(_parse_dates), median)
    words = np.mean([len(text.split()) for text in _parse_texts(column) if text] or [0])
    if column.n_unique() > MAX_CATEGORIES and words >= 2:
        topics = TopicProjector(TOPIC_COUNT)
        return make_pipeline(FunctionTransformer(_parse_texts), build_vectorizer("text"), topics)
    one_hot = OneHotEncoder(
        handle_unknown="infrequent_if_exist",
        min_frequency=2,
        max_categories=MAX_CATEGORIES,
        sparse_output=False,
        dtype=np.float32,
    )
    return make_pipeline(FunctionTransformer(_parse_categories), one_hot)


class TableVectorizer(TransformerMixin, BaseEstimator):
    """Imputed and flagged numbers and ISO dates, one-hot categories, and topics of text."""

    def fit(self, X: pl.DataFrame, y: Any = None) -> Self:
        self.encoders_ = {column.name: _build_encoder(column).fit(column) for column in X}
        return self

    def transform(self, X: pl.DataFrame) -> np.ndarray:
        blocks = [encoder.transform(X[name]) for name, encoder in self.encoders_.items()]
        return np.hstack(blocks, dtype=np.float32)
