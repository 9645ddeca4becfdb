"""Error bars: half the width of a 95% interval. A value with no tested interval gets none."""

import math
from collections.abc import Mapping, Sequence

from scoring.metrics import Metric
from scoring.metrics.standard_errors import Z_95, Sample
from scoring.ranking import Overall

MAX_ROUNDING_ERROR = 0.00005  # of a bounded metric, shown to four decimals


def compute_error_bars(
    metrics: Sequence[Metric],
    shown: Mapping[str, float],
    sample: Sample | None,
    bootstrap_bars: Mapping[str, float],
) -> dict[str, float]:
    """For one entry, dataset and split. Where `bootstrap_bars` has none, from `shown` values.

    `sample` is None for grouped rows: formulas assume independent ones.
    """
    bars = {}
    for metric in (metric for metric in metrics if metric.name in shown):
        bar = bootstrap_bars.get(metric.name)
        if sample and bar is None:
            bar = _compute_formula_bar(metric, shown, sample)
        elif sample and bar and metric.bootstrap_margin:
            bar = math.hypot(bar, metric.bootstrap_margin(sample))
        if bar:
            bars[metric.name] = _round_bar(bar + MAX_ROUNDING_ERROR * metric.bounded)
    return bars


def combine_error_bars(bars: Sequence[float | None], rule: Overall) -> float | None:
    """The bar of an overall score, from the bars of its independent datasets.

    A score made of ranks has none: it moves in jumps, and rank intervals describe it instead.
    """
    known_bars = [bar for bar in bars if bar]
    if rule not in ("mean", "sum") or len(known_bars) < len(bars):
        return None
    return _round_bar(math.hypot(*known_bars) / (len(bars) if rule == "mean" else 1))


def format_bar(bar: float) -> str:
    """Two significant digits, written out."""
    return f"{bar:.{max(0, 1 - math.floor(math.log10(bar)))}f}"


def _compute_formula_bar(
    metric: Metric, shown: Mapping[str, float], sample: Sample
) -> float | None:
    if metric.standard_error is None:
        return None
    # Beside a measured error, the formula adds only its minimum: a class without errors has no
    # spread to measure, however small it is.
    is_measured = metric.error_metric in shown
    value = float(metric.higher_is_better) if is_measured else shown[metric.name]
    if (error := metric.standard_error(value, sample)) is None:
        return None
    return Z_95 * math.hypot(error, shown.get(metric.error_metric, 0))


def _round_bar(bar: float) -> float:
    return float(f"{bar:.2g}")
