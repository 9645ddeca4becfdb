"""The scores by slice that a viewer may see. Each is a further query on the secret labels."""

from collections.abc import Sequence
from dataclasses import dataclass

from challenge.models import Entry, Evaluation
from challenge.results.entry_reports import EntryReport
from challenge.results.hidden_test_results import EntryScore, VisibleResults
from datasets.slices import list_slice_metrics
from scoring.metrics import Metric
from scoring.standings import EntryKind
from scoring.statistics.slices import SliceResults, SliceScore, remove_small_slices

MIN_VALIDATION_ROWS = 50  # of a slice that is shown before publication
MIN_PUBLISHED_ROWS = 10  # until the labels are released; the score of a few rows gives theirs


@dataclass(frozen=True)
class SliceTable:
    dataset: str
    split: str
    metrics: list[Metric]
    scores: list[SliceScore]

    @property
    def rows(self) -> list[tuple[SliceScore, list[str]]]:
        """Each slice, with the text of each metric."""
        return [
            (score, [_format_result(score, metric) for metric in self.metrics])
            for score in self.scores
        ]

    @property
    def has_row_counts(self) -> bool:
        return self.scores[0]["row_count"] is not None


def get_slice_tables(results: VisibleResults, report: EntryReport) -> list[SliceTable]:
    """By dataset and split, for the splits of which the viewer may see a slice."""
    tables: list[SliceTable] = []
    datasets = [dataset for dataset in results.challenge.spec.datasets if dataset.slice_columns]
    stored = _load_slices(results, report.entry) if datasets and report.results else {}
    for dataset in datasets:
        for split in results.splits:
            metrics = list_slice_metrics(dataset, split)
            scores = stored.get(dataset.name, {}).get(split, [])
            scores = _restrict_scores(results, report, split, metrics, scores)
            tables += [SliceTable(dataset.name, split, metrics, scores)] * bool(scores)
    return tables


def load_visible_slices(
    results: VisibleResults, scores: Sequence[EntryScore], dataset_name: str
) -> dict[int, list[SliceScore]]:
    """By entry, on the final split."""
    challenge, split = results.challenge, results.challenge.scheme.final_split
    results.require_split(split)
    dataset, stored = challenge.spec.get_dataset(dataset_name), {}
    if dataset.slice_columns:
        evaluations = Evaluation.objects.filter(label_version_id=challenge.label_version_id)
        evaluations = evaluations.filter(entry__in=[score.entry for score in scores])
        stored = dict(evaluations.values_list("entry", "slices"))
    metrics = list_slice_metrics(dataset, split)[:1]
    return {
        score.entry: _restrict_scores(
            results,
            score,
            split,
            metrics,
            stored.get(score.entry, {}).get(dataset_name, {}).get(split, []),
        )
        for score in scores
    }


def is_fixed_entry(entry: EntryReport | EntryScore) -> bool:
    """These entries are few, and none was chosen with knowledge of a slice's test score."""
    return entry.counted or entry.kind is EntryKind.REFERENCE


def _load_slices(results: VisibleResults, entry: Entry) -> SliceResults:
    evaluations = entry.evaluations.filter(label_version_id=results.challenge.label_version_id)
    return evaluations.values_list("slices", flat=True).first() or {}


def _restrict_scores(
    results: VisibleResults,
    entry: EntryReport | EntryScore,
    split: str,
    metrics: list[Metric],
    scores: list[SliceScore],
) -> list[SliceScore]:
    """Before publication the row counts are secret, since they tell which rows are public."""
    if results.viewer.is_organizer:
        return scores
    min_row_count = _get_min_row_count(results, entry, split)
    if min_row_count is None:
        return []
    return [
        SliceScore(
            column=score["column"],
            value=score["value"],
            row_count=score["row_count"] if results.challenge.published_at else None,
            results={
                metric.name: metric.round_value(score["results"][metric.name])
                for metric in metrics
                if metric.name in score["results"]
            },
        )
        for score in remove_small_slices(scores, min_row_count)
    ]


def _get_min_row_count(
    results: VisibleResults, entry: EntryReport | EntryScore, split: str
) -> int | None:
    """Of a slice that a viewer who is no organizer may see. None if they may see no slice."""
    challenge, rules = results.challenge, results.challenge.spec.rules
    if split == "valid" and rules.ladder_step:
        return None
    if challenge.test_labels_released:
        return 1
    if challenge.published_at and is_fixed_entry(entry):
        return MIN_PUBLISHED_ROWS
    return MIN_VALIDATION_ROWS if split == "valid" and rules.validation_slices else None


def _format_result(score: SliceScore, metric: Metric) -> str:
    value = score["results"].get(metric.name)
    return "" if value is None else metric.format_value(value)
