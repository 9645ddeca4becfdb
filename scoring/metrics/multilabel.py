"""Metrics of a set of labels for each example: a struct of flags, or a list of names."""

from typing import NamedTuple

import numpy as np
import polars as pl

from scoring.metrics import standard_errors
from scoring.metrics.base import Metric
from scoring.metrics.binary_scores import reduce_mean_auc
from scoring.metrics.frames import encode_values, pair_columns
from scoring.metrics.statistic import Statistic, average_defined, make_formula, make_mean
from scoring.metrics.thresholds import ScoredExamples
from scoring.metrics.weights import Tally


class LabelTallies(NamedTuple):
    """By label: the rows that have it, those predicted to, and those that are both."""

    true: Tally
    predicted: Tally
    hits: Tally


def tally_labels(targets: pl.DataFrame, predictions: pl.DataFrame) -> LabelTallies:
    truth, predicted, row_count = targets["target"], predictions["prediction"], len(targets)
    encode = _encode_flags if truth.dtype == pl.Struct else _encode_lists
    label_count, true_cells, predicted_cells = encode(truth, predicted)
    hit_cells = np.intersect1d(true_cells, predicted_cells, assume_unique=True)
    pairs = (np.divmod(cells, row_count) for cells in (true_cells, predicted_cells, hit_cells))
    return LabelTallies(*(Tally(labels, label_count, rows) for labels, rows in pairs))


def count_row_labels(targets: pl.DataFrame, predictions: pl.DataFrame) -> list[np.ndarray]:
    """For each row, the number of its true and predicted labels, and that of its hits."""
    rows = (np.arange(len(targets))[tally.rows] for tally in tally_labels(targets, predictions))
    true, predicted, hits = (np.bincount(each, minlength=len(targets)) for each in rows)
    return [true + predicted, hits]


def compute_row_f1(targets: pl.DataFrame, predictions: pl.DataFrame) -> np.ndarray:
    label_counts, hits = count_row_labels(targets, predictions)
    return 2 * hits / np.maximum(label_counts, 1)


def pair_label_scores(targets: pl.DataFrame, predictions: pl.DataFrame) -> list[ScoredExamples]:
    truth, scores = targets["target"], predictions["score"]
    if truth.dtype == pl.Struct:
        pairs = pair_columns(truth, scores)
    else:
        pairs = [(truth.list.contains(each.name), each) for each in scores.struct.unnest()]
    return [ScoredExamples(flags.to_numpy(), column.to_numpy()) for flags, column in pairs]


def _reduce_macro_f1(
    total: np.ndarray, true: np.ndarray, predicted: np.ndarray, hits: np.ndarray
) -> np.ndarray:
    """A label that is neither present nor predicted has an F1 of 0, as in scikit-learn."""
    return average_defined(2 * hits / np.maximum(true + predicted, 1))


def _encode_flags(truth: pl.Series, predicted: pl.Series) -> tuple[int, np.ndarray, np.ndarray]:
    """The label count, then the true and the predicted cells, as label * row count + row."""
    columns = list(zip(*pair_columns(truth, predicted), strict=True))
    true_cells, predicted_cells = (
        pl.concat(each).arg_true().to_numpy().astype(np.int64) for each in columns
    )
    return len(columns[0]), true_cells, predicted_cells


def _encode_lists(truth: pl.Series, predicted: pl.Series) -> tuple[int, np.ndarray, np.ndarray]:
    """As `_encode_flags`, for the labels that are present or predicted."""
    lists = pl.concat([each.cast(pl.List(pl.String)) for each in (truth, predicted)])
    pairs = lists.list.unique().to_frame("label").with_row_index("row")
    pairs = pairs.filter(pl.col("label").list.len() > 0).explode("label")
    labels, codes = encode_values(pairs["label"])
    is_predicted, rows = np.divmod(pairs["row"].to_numpy().astype(np.int64), len(truth))
    cells = codes * len(truth) + rows
    return len(labels), cells[is_predicted == 0], cells[is_predicted == 1]


METRICS = [
    Metric(
        "micro_f1",
        make_formula(
            count_row_labels,
            lambda total, label_count, hits: 2 * hits / np.maximum(label_count, 1),
            is_exact=True,
        ),
        task="multilabel",
        label="Micro F1",
        description="The F1 of all pairs of a row and a label together.",
        higher_is_better=True,
        weighs_rows_equally=True,
    ),
    Metric(
        "macro_f1",
        make_formula(tally_labels, _reduce_macro_f1),
        task="multilabel",
        label="Macro F1",
        description="The mean F1 of the labels.",
        higher_is_better=True,
    ),
    Metric(
        "sample_f1",
        make_mean(compute_row_f1),
        task="multilabel",
        label="Sample F1",
        description="The mean over rows of the F1 between the true and the predicted labels.",
        higher_is_better=True,
        standard_error=standard_errors.estimate_accuracy_error,
        weighs_rows_equally=True,
    ),
    Metric(
        "auc",
        Statistic(pair_label_scores, reduce_mean_auc),
        task="multilabel",
        label="AUC",
        description="The mean AUC of the labels that some rows have and others lack.",
        higher_is_better=True,
        reads="probabilities",
    ),
]
