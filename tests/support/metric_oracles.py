"""Small random cases for each task, and each metric's value from scikit-learn or SciPy."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from scipy import stats
from sklearn import metrics as sk

CLASSES = ["1", "2", "4", "10"]  # their order as text differs from that as numbers
GUESS = 0.2


@dataclass(frozen=True)
class Case:
    task: str
    truth: np.ndarray
    predicted: np.ndarray
    scores: np.ndarray | None = None

    def select_rows(self, rows):
        scores = None if self.scores is None else self.scores[rows]
        return replace(self, truth=self.truth[rows], predicted=self.predicted[rows], scores=scores)

    def build_frames(self):
        def build_column(name, values):
            if values.ndim == 2:
                return pl.DataFrame(values, CLASSES[: values.shape[1]], orient="row").to_struct(
                    name
                )
            return pl.Series(name, values.astype(str) if self.task == "multiclass" else values)

        columns = {"prediction": self.predicted, "score": self.scores}
        predictions = [build_column(*item) for item in columns.items() if item[1] is not None]
        return build_column("target", self.truth).to_frame(), pl.DataFrame(predictions)


def draw_case(task, row_count, rng):
    """Every class and label occurs in the first rows, and values have many ties."""
    shape = row_count, len(CLASSES)
    if task == "binary":
        truth, predicted = rng.choice(np.array([-1, 1], np.int8), (2, row_count))
        truth[:2] = -1, 1
        return Case(task, truth, predicted, rng.choice([0.1, 0.3, 0.5, 0.9], row_count))
    if task == "multiclass":
        truth, predicted = rng.choice(list(map(int, CLASSES)), (2, row_count))
        truth[: len(CLASSES)] = CLASSES
        return Case(task, truth, predicted, (1 + rng.multinomial(4, [0.25] * 4, row_count)) / 8)
    if task == "multilabel":
        truth, predicted = rng.random((2, *shape)) < 0.3
        truth[0], truth[1] = True, False
        return Case(task, truth, predicted, rng.choice([0.1, 0.5, 0.9], shape))
    if task == "regression":
        size = (2, *shape) if rng.random() < 0.5 else (2, row_count)
        truth, predicted = rng.choice([0.1, 0.2, 2.5, 7], size)
        truth[0], truth[1], predicted[0], predicted[1] = 0.1, 7, 0, 2.5
        return Case(task, truth, predicted)
    symbols = rng.integers(4, size=row_count)
    rankings = [" ".join(map(str, rng.permutation(4))) for _ in symbols]
    return Case(task, np.array([f"1.0 {symbol} 1.0" for symbol in symbols]), np.array(rankings))


def use_labels(function, **options):
    return lambda case, w: function(case.truth, case.predicted, sample_weight=w, **options)


def use_scores(function, **options):
    return lambda case, w: function(case.truth, case.scores, sample_weight=w, **options)


def use_repeated_columns(function):
    def compute(case, weights):
        truth, predicted = (
            np.atleast_2d(np.repeat(each, weights, axis=0).T)
            for each in (case.truth, case.predicted)
        )
        return np.mean(list(map(function, truth, predicted, strict=True)))

    return compute


def compute_ber(case, weights):
    return 1 - sk.balanced_accuracy_score(case.truth, case.predicted, sample_weight=weights)


def compute_sigma(case, weights):
    repeated = case.select_rows(np.repeat(np.arange(len(weights)), weights))
    is_error = repeated.truth != repeated.predicted
    by_class = (is_error[repeated.truth == label] for label in (-1, 1))
    return math.sqrt(sum(errors.var() / len(errors) for errors in by_class)) / 2


def compute_prediction_score(case, weights):
    ber, sigma = compute_ber(case, weights), compute_sigma(case, weights)
    miss = abs(ber - GUESS)
    return ber + miss * (1 - math.exp(-miss / sigma) if sigma else 1)


def compute_apr(case, weights):
    """In a random order of tied rows, the hits above a positive are hypergeometric."""
    repeated = case.select_rows(np.repeat(np.arange(len(weights)), weights))
    scores, is_positive, precisions = repeated.scores, repeated.truth > 0, []
    for score in scores[is_positive]:
        above, tied = scores > score, scores == score
        offsets = np.arange(tied.sum())
        tied_hits = offsets * (is_positive[tied].sum() - 1) / max(tied.sum() - 1, 1)
        hits = is_positive[above].sum() + 1 + tied_hits
        precisions.append(np.mean(hits / (above.sum() + 1 + offsets)))
    return np.mean(precisions)


def compute_ndcg5(case, weights):
    relevance = np.eye(4)[[int(target.split()[1]) for target in case.truth]]
    ranks = np.argsort([list(map(int, ranking.split())) for ranking in case.predicted])
    return sk.ndcg_score(relevance, -ranks, k=5, sample_weight=weights)


use_f1 = partial(use_labels, sk.f1_score, zero_division=0)

ORACLES = {
    "binary": {
        "ber": compute_ber,
        "sigma": compute_sigma,
        "dber": lambda case, weights: abs(compute_ber(case, weights) - GUESS),
        "prediction_score": compute_prediction_score,
        "accuracy": use_labels(sk.accuracy_score),
        "f1": use_f1(),
        "precision": use_labels(sk.precision_score, zero_division=0),
        "recall": use_labels(sk.recall_score),
        "mcc": use_labels(sk.matthews_corrcoef),
        "auc": use_scores(sk.roc_auc_score),
        "apr": compute_apr,
        "log_loss": use_scores(sk.log_loss),
        "brier": use_scores(sk.brier_score_loss),
    },
    "multiclass": {
        "accuracy": use_labels(sk.accuracy_score),
        "ber": compute_ber,
        "macro_f1": use_f1(average="macro"),
        "micro_f1": use_f1(average="micro"),
        "weighted_f1": use_f1(average="weighted"),
        "mcc": use_labels(sk.matthews_corrcoef),
        "qwk": use_labels(sk.cohen_kappa_score, weights="quadratic"),
        "log_loss": use_scores(sk.log_loss),
        "auc": use_scores(sk.roc_auc_score, multi_class="ovr"),
        **{f"accuracy@{k}": use_scores(sk.top_k_accuracy_score, k=k) for k in (1, 2, 3, 5)},
    },
    "multilabel": {
        "micro_f1": use_f1(average="micro"),
        "macro_f1": use_f1(average="macro"),
        "sample_f1": use_f1(average="samples"),
        "auc": use_scores(sk.roc_auc_score),
    },
    "regression": {
        "rmse": use_labels(sk.root_mean_squared_error),
        "mae": use_labels(sk.mean_absolute_error),
        "r2": use_labels(sk.r2_score),
        "mse": use_labels(sk.mean_squared_error),
        "rmsle": use_labels(sk.root_mean_squared_log_error),
        "mape": use_labels(sk.mean_absolute_percentage_error),
        "smape": use_repeated_columns(lambda x, y: np.mean(200 * abs(x - y) / (abs(x) + abs(y)))),
        "pearson": use_repeated_columns(lambda x, y: stats.pearsonr(x, y).statistic),
        "spearman": use_repeated_columns(lambda x, y: stats.spearmanr(x, y).statistic),
    },
    "next_symbol": {"ndcg5": compute_ndcg5},
}
