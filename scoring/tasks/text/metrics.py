"""The metrics of the text task."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from scoring.metrics.base import Metric
from scoring.metrics.standard_errors import estimate_accuracy_error
from scoring.metrics.statistic import make_formula
from scoring.metrics.weights import Formula
from scoring.tasks.text import scores

BATCH_ROWS = 2048  # bounds the memory of the tokens, and changes no result

_STATISTICS: dict[str, Callable[[scores.Segments], np.ndarray]] = {
    "bleu": scores.compute_bleu_statistics,
    "chrf": scores.compute_chrf_statistics,
    "rouge_l": scores.compute_rouge_l_statistics,
    "wer": scores.compute_wer_statistics,
    "cer": scores.compute_cer_statistics,
    "exact_match": scores.compute_exact_match_statistics,
    "token_f1": scores.compute_token_f1_statistics,
}


def compute_statistics(
    targets: pl.DataFrame, predictions: pl.DataFrame, metric_names: Iterable[str]
) -> pl.DataFrame:
    """A column of per-segment statistics for each built-in metric."""
    return pl.DataFrame(
        {
            f"statistics_{name}": pl.Series(
                np.column_stack(_prepare_terms(name, targets, predictions))
            )
            for name in metric_names
            if name in _STATISTICS
        }
    )


def _prepare_terms(name: str, targets: pl.DataFrame, predictions: pl.DataFrame) -> list[np.ndarray]:
    if (column := f"statistics_{name}") in predictions:
        return list(predictions[column].to_numpy().T)
    batches = zip(targets.iter_slices(BATCH_ROWS), predictions.iter_slices(BATCH_ROWS), strict=True)
    return list(np.hstack([_STATISTICS[name](_build_segments(*batch)) for batch in batches]))


def _build_segments(targets: pl.DataFrame, predictions: pl.DataFrame) -> scores.Segments:
    """The options are constant columns of `targets`."""
    options, target = targets.row(0, named=True), targets["target"]
    counts = target.list.len().to_numpy()
    indices = np.arange(counts.max())
    references = [target.list.get(int(i), null_on_oob=True).fill_null("") for i in indices]
    streams = [series.to_list() for series in (predictions["prediction"], *references)]
    if options["lowercase"]:
        streams = [list(map(str.lower, stream)) for stream in streams]
    return scores.Segments(
        streams,
        has_reference=indices[:, None] < counts,
        tokenizer=options["tokenizer"],
        normalize_answers=options["normalize_answers"],
    )


def _build_metric(name: str, formula: Formula, **properties: Any) -> Metric:
    statistic = make_formula(partial(_prepare_terms, name), formula)
    return Metric(name, statistic, task="text", **properties)


_build_percentage = partial(
    _build_metric, higher_is_better=True, value_range=(0, 100), example_range=100
)
_build_error_rate = partial(
    _build_metric,
    formula=scores.compute_error_rate,
    higher_is_better=False,
    value_range=(0, np.inf),
    example_range=1,
)
_build_mean = partial(
    _build_metric,
    formula=scores.compute_mean,
    higher_is_better=True,
    value_range=(0, 1),
    example_range=1,
    standard_error=estimate_accuracy_error,
)

METRICS = [
    _build_percentage(
        "bleu",
        scores.compute_bleu,
        label="BLEU",
        description="The precision of word n-grams with a brevity penalty, from 0 to 100, "
        "as sacreBLEU computes it.",
    ),
    _build_percentage(
        "chrf",
        scores.compute_chrf,
        label="chrF",
        description="The F-score of character n-grams, from 0 to 100, as sacreBLEU computes it.",
    ),
    _build_mean(
        "rouge_l",
        label="ROUGE-L",
        description="The F1 of the longest common subsequence of words, averaged over segments.",
    ),
    _build_error_rate(
        "wer",
        label="WER",
        description="The word error rate: the substituted, deleted and inserted words, divided by "
        "the words of the references.",
    ),
    _build_error_rate(
        "cer",
        label="CER",
        description="The character error rate: the substituted, deleted and inserted characters, "
        "divided by the characters of the references.",
    ),
    _build_mean(
        "exact_match",
        label="Exact match",
        description="The share of predictions that equal one of their references.",
    ),
    _build_mean(
        "token_f1",
        label="Token F1",
        description="The F1 of the words shared with the best reference, averaged over segments.",
    ),
]
