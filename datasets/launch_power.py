"""The launch check's statement of the smallest difference that a split can detect."""

from functools import partial

import numpy as np
import polars as pl
from pydantic import BaseModel

from datasets.launch_entries import draw_random_predictions
from datasets.loader import LoadedDataset
from scoring.analysis.power import POWER, estimate_detectable_difference
from scoring.analysis.simulated_entries import ENTRY_CORRELATION, GROUP_CORRELATION
from scoring.metrics import Metric
from scoring.statistics.examples import Examples
from scoring.statistics.jackknife import Untestable, get_min_size
from scoring.statistics.paired_tests import SIGNIFICANCE_LEVEL
from scoring.tasks import TASKS

POWER_EXPLANATION = (
    f"The detectable difference is the true one that the paired test finds {POWER:.0%} of the "
    f"time (its power), two-sided at the {SIGNIFICANCE_LEVEL:.0%} level. It assumes two such "
    "entries that predict the same on half of the examples, so that their errors have a "
    f"correlation of about {ENTRY_CORRELATION}, and of {GROUP_CORRELATION} within any group. "
    "For better or more alike entries it is smaller."
)
UNTESTABLE_CAUSES = {
    Untestable.FEW_EXAMPLES: "too few are independent",
    Untestable.SMALL_CLASS: "a class has too few",
    Untestable.UNTESTED_METRIC: "this metric has no paired test",
    Untestable.BLANK: "it is undefined or constant for simulated entries",
}


class DetectableDifference(BaseModel):
    """Of the ranking metric on one split."""

    split: str
    value: float | None
    text: str


def describe_detectable_difference(
    source: LoadedDataset, split: str, metric: Metric, perfect: pl.DataFrame
) -> DetectableDifference:
    examples = Examples(source.get_targets(split), TASKS[source.task])
    rng, row_count = np.random.default_rng(0), len(examples.targets)
    draw_random = partial(draw_random_predictions, source, split, rng)
    found = estimate_detectable_difference(metric, examples, perfect, draw_random, rng)
    size = f"{row_count:,} {examples.task.row_nouns[row_count > 1]}"
    if examples.is_grouped:
        group_count = examples.targets["group"].n_unique()
        size += f" in {group_count:,} group{'s' * (group_count > 1)}"
    if isinstance(found, Untestable):
        cause = UNTESTABLE_CAUSES[found]
        text = f"With {size}, no difference in {metric.label} can be tested: {cause}."
        return DetectableDifference(split=split, value=None, text=text)
    value = np.format_float_positional(found, 2, fractional=False, trim="-")
    text = f"With {size}, the smallest detectable difference in {metric.label} is about {value}."
    if examples.effective_size < (min_size := get_min_size(metric)):
        noun = "groups of equal size" if examples.is_grouped else examples.task.row_nouns[1]
        text += f" Outliers can decide it, so the site tests it only from {min_size:,} {noun}."
    return DetectableDifference(split=split, value=found, text=text)
