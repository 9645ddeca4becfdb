"""The launch check: baseline scores, error bars, warnings and label leaks of a challenge."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from pydantic import BaseModel

from client.errors import InputError
from client.formats.text import quote_text
from datasets.label_leaks import find_label_leaks
from datasets.launch_entries import (
    PERFECT,
    RANDOM,
    make_entries,
    score_as_upload,
    select_split,
)
from datasets.launch_power import (
    POWER_EXPLANATION,
    DetectableDifference,
    describe_detectable_difference,
)
from datasets.launch_programs import SAMPLE, ProgramRunReport, run_sample_entry
from datasets.loader import ChallengeDirectory, LoadedDataset, TableDataset
from datasets.public_files import list_train_candidates, select_listed_files
from datasets.recipes import is_recipe_spec
from datasets.repeated_rows import find_rows_in_train
from datasets.row_lookups import Matches
from datasets.spec import DatasetSpec
from datasets.table_consistency import find_inconsistencies
from scoring.analysis.simulated_entries import simulate_pair
from scoring.metrics import Metric, evaluate_metrics
from scoring.metrics.standard_errors import Z_95
from scoring.programs.sandbox import Sandbox
from scoring.split_names import SPLIT_LABELS
from scoring.statistics.bootstrap_bars import estimate_standard_errors
from scoring.statistics.examples import Examples
from scoring.tasks import TASKS

MIN_CLASS_ROWS = 10
ERROR_BAR = "Error bar"
# Below this share of the perfect score, a value is shown as 0, as is the R² of a constant entry.
NEGLIGIBLE_RATIO = 5e-5


class ReportRow(BaseModel):
    split: str
    label: str
    values: dict[str, float]
    """By metric name."""
    cells: list[str] = []
    """`values` as text, one cell for each of the report's columns."""


class TrackDatasetReport(BaseModel):
    dataset: str
    track: str
    columns: list[str]
    rows: list[ReportRow]
    differences: list[DetectableDifference] = []
    warnings: list[str]
    runs: list[ProgramRunReport] = []


class LaunchReport(BaseModel):
    views: list[TrackDatasetReport]
    warnings: list[str]
    """About the challenge as a whole."""
    leaks: list[str] = []
    errors: list[str] = []
    """Causes for which correct entries would be rejected or not ranked."""
    explanation: str = (
        "The error bar is about two standard errors, from resampling this split, for an entry that "
        "is halfway between random and perfect."
    )
    power_explanation: str = POWER_EXPLANATION

    @property
    def blockers(self) -> list[str]:
        """With any, the challenge is not ready. It launches only if an organizer accepts them."""
        return self.leaks + self.errors


def check_launch(
    directory: ChallengeDirectory, leaks: list[str] | None = None, sandbox: Sandbox | None = None
) -> LaunchReport:
    """The report depends on the test labels, so it is for organizers only.

    `leaks` is the result of `find_label_leaks`, if the caller has it. This runs any scoring
    program or metric file, by default within the default limits.
    """
    spec, warnings = directory.spec, []
    if spec.source == "public":
        warnings.append(
            "The rows come from public sources, where their labels can be looked up. "
            "Where prizes or grades depend on it, use private or synthetic data."
        )
    views, errors, sandbox = [], list[str](), sandbox or Sandbox()
    for key in [(track, dataset.name) for dataset in spec.datasets for track in spec.tracks]:
        messages = list(find_inconsistencies(directory, key))
        dataset = directory.track_datasets[key].spec
        view = TrackDatasetReport(dataset=key[1], track=key[0], columns=[], rows=[], warnings=[])
        if dataset.runs_programs:
            view.runs = run_sample_entry(sandbox, directory, key, messages, view.warnings)
        if not dataset.is_program:
            # Code that fails on the sample could take its whole time limit for each entry.
            is_runnable = bool(view.runs) and not any(run.failure for run in view.runs)
            _check_dataset(directory, view, messages, sandbox if is_runnable else None)
        view.rows += [ReportRow(split=r.split, label=SAMPLE, values=r.scores) for r in view.runs]
        _fill_table(view, dataset)
        views.append(view)
        errors += [f"{directory.describe_dataset(key)}: {message}" for message in messages]
    leaks = find_label_leaks(directory) if leaks is None else leaks
    return LaunchReport(views=views, warnings=warnings, leaks=leaks, errors=errors)


def _list_metrics(dataset: DatasetSpec) -> list[Metric]:
    """In the order of `dataset.metrics`, so the ranking metric is first."""
    metrics = map(dataset.get_metrics().__getitem__, dataset.metrics)
    return [metric for metric in metrics if not metric.takes_guess]


def _fill_table(view: TrackDatasetReport, dataset: DatasetSpec) -> None:
    metrics = _list_metrics(dataset)
    view.columns = [metric.label for metric in metrics]
    view.rows = [row for row in view.rows if row.values or row.label == SAMPLE]
    view.rows.sort(key=lambda row: (dataset.scored_splits.index(row.split), row.label == ERROR_BAR))
    perfect = {row.split: row.values for row in view.rows if row.label == PERFECT}
    for row in view.rows:
        row.cells = [_format_cell(row, metric, perfect.get(row.split, {})) for metric in metrics]


def _format_cell(row: ReportRow, metric: Metric, perfect_values: dict[str, float]) -> str:
    if (value := row.values.get(metric.name)) is None:
        return "–"
    if row.label == ERROR_BAR:
        return f"± {metric.format_value(value)}"
    is_negligible = abs(value) < NEGLIGIBLE_RATIO * abs(perfect_values.get(metric.name, 0))
    return metric.format_value(0.0 if is_negligible else value)


def _check_dataset(
    directory: ChallengeDirectory,
    view: TrackDatasetReport,
    errors: list[str],
    sandbox: Sandbox | None,
) -> None:
    """Appends to the lists of `view`, and to `errors`. Metric files run only with a `sandbox`."""
    key, warnings = (view.track, view.dataset), view.warnings
    source, rng = directory.track_datasets[key], np.random.default_rng(0)
    task, splits = TASKS[source.task], source.spec.scored_splits
    listed = _list_metrics(source.spec)
    metrics = [metric for metric in listed if metric.name in source.spec.builtin_metrics]
    ranks_by_builtin = bool(metrics) and source.spec.metrics[0] in source.spec.builtin_metrics
    entries = make_entries(source, rng)
    # A recipe's repeated rows and rare classes are part of its design, and cannot be changed.
    is_recipe = is_recipe_spec(directory.spec)
    checks_repeats = task.supervised and not (task.is_native or is_recipe)
    in_train = find_rows_in_train(source) if checks_repeats else {}

    uploaded = {}
    if isinstance(source, TableDataset) and not source.train_file and not task.is_native:
        warnings += (
            f"Found no targets in {path}, so it does not count as training data."
            for path in list_train_candidates(select_listed_files(source.file_sizes))[:1]
        )
    for label, entry in entries.items() if isinstance(source, TableDataset) else ():
        try:
            uploaded[label] = score_as_upload(directory, key, entry, sandbox)
        except InputError as error:
            # A hidden label that the public files rule out lowers the best score for everyone.
            messages = warnings if label == PERFECT else errors
            messages.append(f"A {label.lower()} is rejected: {error.problems[0].message}")
    for split in splits:
        targets, noun = source.get_targets(split), SPLIT_LABELS[split]
        frames = {label: select_split(entry, split, targets) for label, entry in entries.items()}
        scores = {
            label: uploaded[label][split]
            if label in uploaded
            else evaluate_metrics(task.name, metrics, targets, predictions)
            for label, predictions in frames.items()
        }
        if source.spec.is_table and ranks_by_builtin and metrics[0].name not in scores[PERFECT]:
            errors.append(
                f"{metrics[0].label} is undefined on the {noun} split, so no entry can be ranked. "
                "Give that split rows with other targets, or rank by another metric."
            )
        else:
            scored = [m for m in listed if m in metrics or m.name in scores[PERFECT]]
            warnings += _check_metric_directions(scored, scores, noun)
        examples = Examples(targets, task)
        if metrics:
            halfway, _ = simulate_pair(examples, frames[PERFECT], [frames[RANDOM]] * 2, rng)
            standard_errors = estimate_standard_errors(metrics, targets, halfway)
            scores[ERROR_BAR] = {name: Z_95 * error for name, error in standard_errors.items()}
        view.rows += [ReportRow(split=split, label=k, values=v) for k, v in scores.items()]

        if ranks_by_builtin and metrics[0].name in scores[PERFECT]:
            view.differences.append(
                describe_detectable_difference(source, split, metrics[0], frames[PERFECT])
            )

        if task.has_classes and not is_recipe:
            warnings += _check_classes(source, split)
        if matches := in_train.get(split):
            warnings.append(_describe_matches(matches, len(targets), noun))


def _describe_matches(matches: Matches, row_count: int, split_noun: str) -> str:
    count = matches.row_count
    finding = (
        "are in the training split too, where their labels can be looked up"
        if matches.reveals_labels
        else "have the same features as a training row, which may be a coincidence"
    )
    return (
        f"{count:,} of the {row_count:,} {split_noun} rows ({count / row_count:.1%}) {finding}. If "
        "they are repeats of one example, remove them or keep them together as a group."
    )


def _check_metric_directions(
    metrics: list[Metric], scores: dict[str, dict[str, float]], split_noun: str
) -> Iterator[str]:
    for metric in metrics:
        sign = 1 if metric.higher_is_better else -1
        perfect, *others = (sign * values.get(metric.name, np.nan) for values in scores.values())
        if np.isnan(perfect) or any(other > perfect for other in others):
            yield (
                f"On the {split_noun} split, a perfect entry does not get the best {metric.label}. "
                "Check how that metric is defined, and its direction."
            )


def _check_classes(source: LoadedDataset, split: str) -> Iterator[str]:
    def list_labels(targets: pl.DataFrame) -> pl.Series:
        """As the organizer wrote them."""
        if isinstance(source, TableDataset):
            return TASKS[source.task].format_targets(targets, source.get_schema()).to_series()
        return targets["target"]

    labels, train = list_labels(source.get_targets(split)), source.get_train_targets()
    counts, noun = labels.alias("label").value_counts().sort("count", "label"), SPLIT_LABELS[split]
    if train is not None:
        known = list_labels(train.select(pl.col("target").unique()))
        if unseen := sorted(set(counts["label"]) - set(known)):
            yield (
                f"The {noun} split has the class {quote_text(str(unseen[0]))}, which the training "
                "split lacks, so no entry can predict it. Move some of its rows there."
            )
    rarest, count = counts.row(0)
    if count < MIN_CLASS_ROWS:
        yield (
            f"The class {quote_text(str(rarest))} has only {count} of the {noun} rows, so luck "
            "will weigh heavily there. Give that split more rows."
        )
