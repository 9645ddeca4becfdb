"""Segments on which most strong entries are much closer to each other than to any reference."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl

from scoring.analysis.label_errors import select_majority

# Similarities run from 0 to 1, and are about 0.25 between unrelated sentences.
MIN_SIMILARITY, MIN_RATIO = 0.5, 2
MAX_ANSWER_WORDS = 3
MAX_CHARACTERS = 1000  # bounds the quadratic cost of a comparison


def find_suspected_references(
    targets: pl.DataFrame, entries: Sequence[pl.DataFrame]
) -> pl.DataFrame:
    """The consensus is the prediction most similar to the others. An entry votes for it if it is
    `MIN_RATIO` times as similar to it as to any reference. For a short answer, it suffices to
    equal the consensus and no reference."""
    references, rows = targets["target"], np.arange(len(targets))
    outputs = [_normalize_text(entry["prediction"]) for entry in entries]
    similarities = np.ones((len(entries), len(entries), len(targets)), np.float32)
    for first, second in combinations(range(len(entries)), 2):
        values = _compute_similarities(outputs[first], outputs[second])
        similarities[first, second] = similarities[second, first] = values
    chosen = similarities.sum(axis=1).argmax(axis=0)
    to_consensus: np.ndarray = similarities[:, chosen, rows]

    to_reference = np.zeros_like(to_consensus)
    for index in range(references.list.len().to_numpy().max()):
        texts = references.list.get(index, null_on_oob=True).fill_null(references.list.first())
        stream = _normalize_text(texts)
        values = np.array([_compute_similarities(output, stream) for output in outputs])
        to_reference = np.maximum(to_reference, values)
    predictions = pl.concat(entry["prediction"] for entry in entries)
    consensus = predictions.gather(chosen * len(rows) + rows)
    is_short = (consensus.str.count_matches(r"\w{1,20}") <= MAX_ANSWER_WORDS).to_numpy()
    is_close: np.ndarray = to_consensus >= np.maximum(MIN_SIMILARITY, MIN_RATIO * to_reference)
    votes: np.ndarray = is_close | (is_short & (to_consensus == 1) & (to_reference < 1))
    suspects = pl.DataFrame(
        {
            "row": rows,
            "item": "",
            "current": references.list.first(),
            "corrected": consensus,
            "vote_count": votes.sum(axis=0),
            "strength": np.median(to_consensus - MIN_RATIO * to_reference, axis=0),
        }
    )
    return select_majority(suspects, len(entries))


def _normalize_text(texts: pl.Series) -> list[str]:
    """Letter case, punctuation and word order are no label error."""
    words = texts.str.head(MAX_CHARACTERS).str.to_lowercase().str.replace_all(r"[\s\p{P}]+", " ")
    return words.str.strip_chars().str.split(" ").list.sort().list.join(" ").to_list()


def _compute_similarities(first: list[str], second: list[str]) -> np.ndarray:
    """One less the normalized edit distance of each pair."""
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cpdist

    return cpdist(first, second, scorer=Levenshtein.normalized_similarity)
