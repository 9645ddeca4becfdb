"""Read each kind of file in an entry: predictions, confidences and a guess."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from client.entry import Prediction
from client.errors import CombinedError, FileError, InputError, Problem, collect_errors
from scoring.column import Column
from scoring.entries.candidate import ParseCandidate, select_candidate
from scoring.entries.parse_candidates import list_candidates
from scoring.entries.receipt_checks import check_domains, check_scores_agree
from scoring.entries.rows import FileShape
from scoring.entries.schema import PredictionSchema
from scoring.metrics.frames import build_prediction_frame
from scoring.tasks import TASKS

USE_A_TABLE = "Send NAME_SPLIT.csv with the columns `prediction` and `score`"


def read_predictions(
    file: str, content: bytes, shape: FileShape, schema: PredictionSchema, is_stored: bool
) -> Prediction:
    task = TASKS[schema.task]
    is_label_text = task.make_label_predicate(schema.known_labels)
    shape = replace(shape, is_label_text=is_label_text, whole_lines=task.whole_lines)
    candidates = list_candidates(content, file, shape, None if is_stored else schema)
    return parse_candidates(candidates, schema, is_stored)


def parse_candidates(
    candidates: list[ParseCandidate], schema: PredictionSchema, is_stored: bool
) -> Prediction:
    candidate, prediction = _select_candidate(candidates, partial(_parse_predictions, schema))
    if not is_stored and (domains := schema.prediction_domains):
        check_domains([candidate.values], build_prediction_frame(prediction)["prediction"], domains)
    if not is_stored and candidate.scores is not None and prediction.scores is not None:
        check_scores_agree(candidate.scores, prediction.scores, prediction.values > 0)
    return prediction


def read_confidences(
    file: str, content: bytes, shape: FileShape, schema: PredictionSchema, is_stored: bool
) -> np.ndarray:
    candidates = list_candidates(content, file, shape, None if is_stored else schema)
    return _select_candidate(candidates, _parse_confidences)[1].values


def read_guess(file: str, content: bytes) -> float:
    candidates = list_candidates(content, file, FileShape(1, {}))
    return float(_select_candidate(candidates, _parse_guess)[1].values[0])


def apply_confidences(prediction: Prediction, confidences: np.ndarray, file: str) -> Prediction:
    if prediction.scores is not None:
        raise FileError(file, "The predictions hold scores too. Keep one of the two.")
    if _looks_like_probabilities(prediction.values > 0, confidences):
        message = (
            "These look like probabilities of the positive class: every -1 row is below every +1 "
            f"row. A .conf says how sure each label is, of either class. {USE_A_TABLE} instead."
        )
        raise FileError(file, message)
    return Prediction(prediction.values, prediction.values * confidences)


def _looks_like_probabilities(positive: np.ndarray, confidences: np.ndarray) -> bool:
    if confidences.max() > 1 or positive.all() or not positive.any():
        return False
    negatives = confidences.compress(~positive)
    # Were the -1 rows all equal, both interpretations would put the rows in the same order.
    return bool(negatives.min() < negatives.max() < confidences.compress(positive).min())


def _select_candidate(
    candidates: list[ParseCandidate], read: Callable[[ParseCandidate], Prediction]
) -> tuple[ParseCandidate, Prediction]:
    def are_equal(first: Prediction, second: Prediction) -> bool:
        has_equal_scores = first.scores is None or (first.scores == second.scores).all()
        return bool(has_equal_scores) and np.array_equal(first.values, second.values)

    return select_candidate(candidates, read, are_equal)


def _parse_predictions(schema: PredictionSchema, candidate: ParseCandidate) -> Prediction:
    task, file = TASKS[schema.task], candidate.values.file
    if schema.needs_only_scores and candidate.scores is None and not _has_labels(candidate, schema):
        raw = _parse_scores(candidate.values, schema)
        threshold = 0.5 if raw.min() >= 0 and raw.max() <= 1 else 0  # no metric reads these labels
        return Prediction((raw > threshold).astype(np.int8) * 2 - 1, raw)
    problems: list[Problem] = []
    with collect_errors(problems):
        values = task.read_values(candidate.values, schema.known_labels)
        if schema.train_labels is not None:
            task.check_values(candidate.values, values, schema.train_labels)
        if schema.features:
            task.check_against_features(candidate.values, values, schema.features)
    scores = None
    with collect_errors(problems):
        if task.has_scores and candidate.scores is not None:
            scores = _parse_scores(candidate.scores, schema)
        elif schema.needs_probabilities:
            message = f"This dataset is scored on probabilities. {USE_A_TABLE}, from 0 to 1."
            raise FileError(file, message)
    if problems:
        raise CombinedError(problems)
    return Prediction(values, scores)


def _has_labels(candidate: ParseCandidate, schema: PredictionSchema) -> bool:
    # Scores usually fail in the first rows, which are cheap to check.
    head = candidate.values.select_rows(np.arange(min(len(candidate.values), 100)))
    try:
        for column in (head, candidate.values):
            TASKS[schema.task].read_values(column, schema.known_labels)
    except InputError:
        return False
    return True


def _parse_scores(column: Column, schema: PredictionSchema) -> np.ndarray:
    scores = column.finite_numbers()
    if schema.needs_probabilities:
        advice = "This dataset needs the probability of the positive class, from 0 to 1."
        column.refuse((scores < 0) | (scores > 1), advice)
    return scores


def _parse_confidences(candidate: ParseCandidate) -> Prediction:
    if candidate.scores is not None:
        raise FileError(candidate.values.file, f"A .conf has one column. {USE_A_TABLE} instead.")
    numbers = candidate.values.to_numbers()
    candidate.values.refuse(
        ~(np.isfinite(numbers) & (numbers >= 0)),
        "A confidence is a finite number, 0 or more. Signed scores go in the `score` column of "
        "a .csv file.",
    )
    return Prediction(numbers)


def _parse_guess(candidate: ParseCandidate) -> Prediction:
    numbers = candidate.values.to_numbers()
    advice = "A guess is one number from 0 to 1: write 12% as 0.12."
    candidate.values.refuse(~((numbers >= 0) & (numbers <= 1)), advice)
    return Prediction(numbers)
