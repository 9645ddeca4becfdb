import numpy as np
import polars as pl

from baselines.features.vectorizers import TableVectorizer


def test_missing_number_is_imputed_and_flagged():
    table = pl.DataFrame({"size": [1.0, None, 2.0, 9.0]})
    assert TableVectorizer().fit_transform(table).tolist() == [[1, 0], [2, 1], [2, 0], [9, 0]]


def test_unseen_category_encodes_as_zeros():
    vectorizer = TableVectorizer().fit(pl.DataFrame({"colour": ["blue", "red"] * 2}))
    later = pl.DataFrame({"colour": ["red", "green", None]})
    assert vectorizer.transform(later).tolist() == [[0, 1], [0, 0], [0, 0]]


def test_iso_dates_become_days():
    table = pl.DataFrame({"seen": ["1970-01-03", "1970-02-01 10:30"]})
    assert TableVectorizer().fit_transform(table).tolist() == [[2], [31]]


def test_identifier_column_is_not_one_hot_encoded():
    table = pl.DataFrame({"id": [f"row{number}" for number in range(500)]})
    assert np.ptp(TableVectorizer().fit_transform(table), axis=0).tolist() == [0]
