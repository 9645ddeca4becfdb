"""An entry's confusion matrices and ROC curves on the final split, coarsened to limit leakage."""

import math
from dataclasses import dataclass, replace

import polars as pl

from challenge.errors import ForbiddenError
from challenge.files.dataset_sources import StoredSource, get_sources
from challenge.files.entry_files import StoredEntryReader
from challenge.results.entry_reports import EntryReport
from challenge.results.hidden_test_results import VisibleResults
from datasets.evaluation import select_predictions
from scoring.analysis import diagnostics
from scoring.tasks import TASKS

MAX_LABEL_SHARE = 0.05
"""The fraction of the secret labels' information that all of an entrant's charts may reveal."""


@dataclass(frozen=True)
class Diagnosis:
    guess: float | None
    confusion: diagnostics.CoarseConfusion | None = None
    roc: diagnostics.CoarseRoc | None = None
    is_withheld: bool = False


def get_diagnoses(results: VisibleResults, report: EntryReport) -> dict[str, Diagnosis]:
    """By dataset. `MAX_LABEL_SHARE` is divided among an entrant's counted entries. These were
    fixed before it saw any chart, so repeated and adaptive queries are impossible.
    """
    viewer, challenge, entry = results.viewer, results.challenge, report.entry
    if not results.can_view_test:
        raise ForbiddenError("An entry's errors are secret until the results are published.")
    if not (viewer.owns_entry(entry) or viewer.is_organizer):
        raise ForbiddenError("Only its entrant and the organizers see an entry's errors.")
    if viewer.is_organizer or challenge.test_labels_released:
        share = math.inf
    elif challenge.scheme.final_split == "valid" and challenge.spec.rules.ladder_step:
        share = 0
    else:
        share = MAX_LABEL_SHARE / challenge.spec.rules.last_entries if report.counted else 0

    split, diagnoses = challenge.scheme.final_split, {}
    parsed = StoredEntryReader(challenge).read_entry(entry, [split])
    sources = get_sources(challenge.spec, challenge.file_sets)
    for name in (name for name in challenge.scheme.metrics if split in entry.splits.get(name, ())):
        source, diagnoses[name] = sources[entry.tracks[name], name], Diagnosis(None)
        if TASKS[source.spec.task].has_classes:
            targets = source.get_targets(split)
            predictions = select_predictions(parsed, name, split, targets)
            assert predictions is not None
            diagnoses[name] = _diagnose_classes(source, targets, predictions, share)
        diagnoses[name] = replace(diagnoses[name], guess=parsed.guesses.get(name))
    return diagnoses


def _diagnose_classes(
    source: StoredSource, targets: pl.DataFrame, predictions: pl.DataFrame, share: float
) -> Diagnosis:
    """Without training labels the leak has no public bound, so a finite `share` is 0 bits."""
    train = source.get_train_targets()
    classes, counts = (targets if train is None else train)["target"].value_counts().sort("target")
    bits = share
    if share < math.inf:
        label_bits = diagnostics.estimate_label_bits(counts.to_numpy(), len(targets))
        bits = 0 if train is None else share * label_bits
    matrix, curve = diagnostics.compute_diagnostics(targets, predictions, classes, bits)
    if matrix and (schema := source.get_schema()).is_table:
        names = TASKS[schema.task].format_targets(classes.to_frame(), schema).to_series()
        matrix = replace(matrix, classes=names.cast(pl.String).to_list())
    is_incomplete = not matrix or (diagnostics.has_roc_scores(predictions) and not curve)
    return Diagnosis(None, matrix, curve, is_incomplete and share < math.inf)
