"""conlleval's metrics, as ratios of counts that are summed over sentences."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from scoring.metrics.base import Metric
from scoring.metrics.frames import count_effective, sum_by_group
from scoring.metrics.statistic import Statistic, make_formula
from scoring.tasks.tagging.schemes import encode_tags, find_spans

MIN_SENTENCES_WITH_SPANS = 30  # an effective sample size, for a confidence interval


class SentenceCounts(NamedTuple):
    """Each array has an item for each sentence, or after summing, for each round."""

    true_spans: np.ndarray
    predicted_spans: np.ndarray
    correct_spans: np.ndarray
    tokens: np.ndarray
    correct_tokens: np.ndarray


def count_matches(targets: pl.DataFrame, predictions: pl.DataFrame) -> SentenceCounts:
    lengths = targets["target"].list.len().to_numpy().astype(np.int64)
    starts = lengths.cumsum() - lengths
    tags = pl.concat([targets["target"].explode(), predictions["prediction"].explode()])
    names, codes = encode_tags(tags)
    true_codes, predicted_codes = np.split(codes, 2)
    is_plain = "is_plain" in targets and targets["is_plain"].any()
    true = find_spans(names, true_codes, starts, is_plain)
    predicted = find_spans(names, predicted_codes, starts, is_plain)
    is_correct = true.is_start & predicted.is_start
    is_correct &= true.end_indices == predicted.end_indices
    is_correct &= true.type_codes == predicted.type_codes

    def count_by_sentence(flags: np.ndarray) -> np.ndarray:
        return np.add.reduceat(flags, starts, dtype=np.int64)

    return SentenceCounts(
        count_by_sentence(true.is_start),
        count_by_sentence(predicted.is_start),
        count_by_sentence(is_correct),
        lengths,
        count_by_sentence(true_codes == predicted_codes),
    )


def _make_ratio(
    get_fraction: Callable[[SentenceCounts], tuple[np.ndarray, np.ndarray]],
) -> Statistic:
    """As in conlleval, the ratio is 0 where its denominator is."""

    def divide_sums(total: np.ndarray, *sums: np.ndarray) -> np.ndarray:
        numerator, denominator = get_fraction(SentenceCounts(*sums))
        return numerator / np.maximum(denominator, 1)

    return make_formula(count_matches, divide_sums, is_exact=True)


def has_enough_spans(targets: pl.DataFrame, predictions: pl.DataFrame) -> bool:
    """Sentences without spans tell nothing about a span metric, so they do not count."""
    counts = count_matches(targets, predictions)
    return all(
        count_effective(sum_by_group(targets, span_counts)) >= MIN_SENTENCES_WITH_SPANS
        for span_counts in (counts.true_spans, counts.predicted_spans)
    )


declare_metric = partial(
    Metric, task="tagging", higher_is_better=True, value_range=(0.0, 1.0), example_range=1
)
declare_span_metric = partial(declare_metric, bootstrap_condition=has_enough_spans)

METRICS = [
    declare_span_metric(
        "span_f1",
        _make_ratio(lambda sums: (2 * sums.correct_spans, sums.true_spans + sums.predicted_spans)),
        label="Span F1",
        description="The harmonic mean of span precision and span recall, as in conlleval.",
    ),
    declare_span_metric(
        "span_precision",
        _make_ratio(lambda sums: (sums.correct_spans, sums.predicted_spans)),
        label="Span precision",
        description="The share of predicted spans whose first token, last token and type are true.",
    ),
    declare_span_metric(
        "span_recall",
        _make_ratio(lambda sums: (sums.correct_spans, sums.true_spans)),
        label="Span recall",
        description="The share of true spans that are predicted with their boundaries and type.",
    ),
    declare_metric(
        "accuracy",
        _make_ratio(lambda sums: (sums.correct_tokens, sums.tokens)),
        label="Accuracy",
        description="The share of tokens whose predicted tag is the true one.",
    ),
]
