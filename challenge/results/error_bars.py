"""Error bars for displayed values. Reads training labels only."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from challenge.files.aligned_predictions import read_samples
from challenge.models import Challenge
from scoring.metrics.standard_errors import Sample
from scoring.standings import Results
from scoring.statistics.error_bars import compute_error_bars

SerializedSamples = dict[str, dict[str, dict[str, Any]]]
"""The fields of a `Sample`, by dataset and split. A dataset with grouped rows has none."""


def serialize_samples(challenge: Challenge) -> SerializedSamples:
    samples: SerializedSamples = {}
    for (dataset, split), sample in read_samples(challenge).items():
        fields = asdict(sample) | {"class_rows": sample.class_rows.tolist()}
        samples.setdefault(dataset, {})[split] = fields
    return samples


class ErrorBars:
    def __init__(self, challenge: Challenge, samples: SerializedSamples) -> None:
        self.rules = challenge.scheme
        self._samples = {
            (dataset, split): replace(Sample(**fields), class_rows=np.array(fields["class_rows"]))
            for dataset, splits in samples.items()
            for split, fields in splits.items()
        }

    def compute_bars(
        self, values: Results, bootstrap_bars: Mapping[str, Mapping[str, float]] | None = None
    ) -> Results:
        """Return error bars by dataset, split and metric, like `values`.

        `bootstrap_bars` are those of the final split, by dataset and metric.
        """
        bars: Results = {}
        for dataset, splits in values.items():
            for split in (split for split in self.rules.splits if split in splits):
                is_final = split == self.rules.final_split
                measured = bootstrap_bars.get(dataset, {}) if bootstrap_bars and is_final else {}
                split_bars = self._compute_split_bars(dataset, split, splits[split], measured)
                bars.setdefault(dataset, {})[split] = split_bars
        return bars

    def _compute_split_bars(
        self, dataset: str, split: str, values: dict[str, float], measured: Mapping[str, float]
    ) -> dict[str, float]:
        if split == "valid" and self.rules.ladder_step:
            return {}  # the Ladder shows a rounded best so far, which is no estimate of the entry
        sample = self._samples.get((dataset, split))
        return compute_error_bars(self.rules.metrics[dataset][split], values, sample, measured)
