"""Metrics of a probability for each class."""

import re
from functools import cache, partial

import numpy as np
import polars as pl

from scoring.metrics import standard_errors
from scoring.metrics.base import Metric, MetricFamily
from scoring.metrics.binary_scores import reduce_mean_auc, to_log_losses
from scoring.metrics.bootstrap_conditions import LightTail
from scoring.metrics.frames import list_columns
from scoring.metrics.statistic import Statistic, make_mean
from scoring.metrics.thresholds import ScoredExamples

NO_COLUMN = -1  # for a true class that is not among the public ones; its probability is 0


class ClassProbabilities:
    """`columns` are in the order of the classes, and `truth` holds indexes into them."""

    def __init__(self, targets: pl.DataFrame, predictions: pl.DataFrame) -> None:
        classes = targets["target"]
        by_name = {column.name: column for column in list_columns(predictions["score"])}
        names = sorted(
            by_name, key=int if all(re.fullmatch(r"-?[0-9]{1,18}", x) for x in by_name) else str
        )
        self.columns = [by_name[name].to_numpy() for name in names]
        keys = pl.Series(names).cast(classes.dtype)
        self.truth = classes.replace_strict(keys, range(len(names)), default=NO_COLUMN).to_numpy()

    def select_true_probabilities(self) -> np.ndarray:
        probabilities = np.zeros(len(self.truth))
        for index, column in enumerate(self.columns):
            np.copyto(probabilities, column, where=self.truth == index)
        return probabilities


def compute_log_losses(targets: pl.DataFrame, predictions: pl.DataFrame) -> np.ndarray:
    """Each row is divided by its sum, or a probability of 1 for every class would be perfect."""
    probabilities = ClassProbabilities(targets, predictions)
    sums = sum(probabilities.columns)
    return to_log_losses(probabilities.select_true_probabilities() / np.where(sums > 0, sums, 1))


def pair_class_scores(targets: pl.DataFrame, predictions: pl.DataFrame) -> list[ScoredExamples]:
    probabilities = ClassProbabilities(targets, predictions)
    columns = enumerate(probabilities.columns)
    return [ScoredExamples(probabilities.truth == index, column) for index, column in columns]


def flag_top_hits(k: int, targets: pl.DataFrame, predictions: pl.DataFrame) -> np.ndarray:
    """Of two classes with equal probabilities the later ranks first, as in scikit-learn."""
    probabilities = ClassProbabilities(targets, predictions)
    truth, own = probabilities.truth, probabilities.select_true_probabilities()
    ahead_count = sum(
        (column > own) | ((column == own) & (index > truth))
        for index, column in enumerate(probabilities.columns)
    )
    return (truth != NO_COLUMN) & (ahead_count < k)


@cache
def build_top_accuracy(k: int) -> Metric:
    return Metric(
        f"accuracy@{k}",
        make_mean(partial(flag_top_hits, k), is_exact=True),
        task="multiclass",
        label=f"Top-{k} accuracy",
        description=f"The share of rows whose class is among the {k} with the highest probability.",
        higher_is_better=True,
        reads="probabilities",
        standard_error=standard_errors.estimate_accuracy_error,
        weighs_rows_equally=True,
    )


METRIC_FAMILIES = [MetricFamily("multiclass", "accuracy", build_top_accuracy)]

METRICS = [
    Metric(
        "log_loss",
        make_mean(compute_log_losses),
        task="multiclass",
        label="Log loss",
        description="The mean of minus the logarithm of the probability given to the true class.",
        higher_is_better=False,
        bounded=False,
        reads="probabilities",
        bootstrap_condition=LightTail(compute_log_losses),
    ),
    Metric(
        "auc",
        Statistic(pair_class_scores, reduce_mean_auc),
        task="multiclass",
        label="AUC",
        description="The mean over the classes present of the AUC of one against the rest.",
        higher_is_better=True,
        reads="probabilities",
    ),
    build_top_accuracy(3),
    build_top_accuracy(5),
]
