"""Each text metric's statistics, with a row for each term and a column for each segment.

A formula takes the total weight and each term's sum, with an item for each round.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from scoring.tasks.text import tokenizers
from scoring.tasks.text.ngrams import count_matches, count_ngrams, count_tokens

BLEU_ORDER, CHRF_ORDER, CHRF_BETA = 4, 6, 2


@dataclass(frozen=True)
class Segments:
    streams: Sequence[list[str]]
    """The predictions, then each reference."""
    has_reference: np.ndarray
    """By reference and segment. The stream of an absent reference holds an empty string."""
    tokenizer: tokenizers.Tokenizer
    normalize_answers: bool

    def map_streams[T](self, function: Callable[[str], T]) -> list[list[T]]:
        return [list(map(function, stream)) for stream in self.streams]


def compute_bleu_statistics(segments: Segments) -> np.ndarray:
    """The closest reference length, then the matches and the predicted n-grams of each order."""
    words = [tokenizers.tokenize_segments(each, segments.tokenizer) for each in segments.streams]
    lengths = count_tokens(words)
    excess = lengths[1:] - lengths[0]
    distances = 2 * np.abs(excess) + (excess > 0)  # the shorter reference wins a tie
    reference_lengths = _select_best(lengths[1:], -distances, segments.has_reference)
    matches = count_matches(words, BLEU_ORDER, merge_references=True)[:, 0]
    return np.vstack([reference_lengths, matches, count_ngrams(lengths[0], BLEU_ORDER)])


def compute_bleu(_: np.ndarray, reference_length: np.ndarray, *sums: np.ndarray) -> np.ndarray:
    """With exponential smoothing: the k-th order that has no match counts 1 / 2**k of one."""
    matches, totals = np.split(np.array(sums), 2)
    smoothed = np.where(matches > 0, matches, 0.5 ** (matches == 0).cumsum(axis=0))
    log_precision: np.ndarray = np.log(smoothed / totals).mean(axis=0)
    log_brevity_penalty: np.ndarray = np.minimum(1 - reference_length / totals[0], 0)
    score = 100 * np.exp(log_precision + log_brevity_penalty)
    return np.where((matches[0] > 0) & (totals[-1] > 0), score, 0)


def compute_chrf_statistics(segments: Segments) -> np.ndarray:
    """The matched, predicted and reference n-grams of each order, for the best reference."""
    characters = segments.map_streams(lambda segment: "".join(segment.split()))
    totals = count_ngrams(count_tokens(characters), CHRF_ORDER)
    predicted = totals[:, :1] * (totals[:, 1:] > 0)  # not of an order that the reference lacks
    terms = np.concatenate([count_matches(characters, CHRF_ORDER), predicted, totals[:, 1:]])
    return _select_best(terms, compute_chrf(None, *terms), segments.has_reference)


def compute_chrf(_: np.ndarray | None, *sums: np.ndarray) -> np.ndarray:
    """The order of operations is sacreBLEU's, so that the same reference wins a tie."""
    matches, predicted, expected = np.split(np.array(sums), 3)
    order_count = np.count_nonzero(predicted, axis=0)
    precision = _divide(sum(_divide(matches, predicted)), order_count)
    recall = _divide(sum(_divide(matches, expected)), order_count)
    weight = CHRF_BETA**2
    return 100 * _divide((1 + weight) * precision * recall, weight * precision + recall)


def compute_wer_statistics(segments: Segments) -> np.ndarray:
    return _count_edits(segments.map_streams(tokenizers.split_wer_words))


def compute_cer_statistics(segments: Segments) -> np.ndarray:
    return _count_edits(segments.map_streams(str.strip))


def compute_error_rate(_: np.ndarray, edits: np.ndarray, length: np.ndarray) -> np.ndarray:
    """As in jiwer, the number of insertions where all references are empty."""
    return edits / np.maximum(length, 1)


def compute_rouge_l_statistics(segments: Segments) -> np.ndarray:
    from rapidfuzz.distance import LCSseq

    words = list(map(tokenizers.split_rouge_words, segments.streams))
    lengths = count_tokens(words)
    scores = _divide(2 * _compare_streams(words, LCSseq.similarity), lengths[0] + lengths[1:])
    return scores.max(axis=0, keepdims=True)


def compute_exact_match_statistics(segments: Segments) -> np.ndarray:
    answers = _normalize_answers(segments)
    is_equal = _compare_streams(answers, str.__eq__) * _find_usable(count_tokens(answers)[1:])
    return is_equal.max(axis=0, keepdims=True)


def compute_token_f1_statistics(segments: Segments) -> np.ndarray:
    answers = _normalize_answers(segments)
    words = [tokenizers.split_answer_words(stream, segments.tokenizer) for stream in answers]
    lengths = count_tokens(words)
    scores = _divide(2 * count_matches(words, 1)[0], lengths[0] + lengths[1:])
    is_unanswered = ~lengths.any(axis=0)
    return np.where(is_unanswered, 1, scores.max(axis=0, keepdims=True))


def compute_mean(total: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values / total


def _count_edits(streams: Sequence[Sequence[Any]]) -> np.ndarray:
    """The edit distance and the length of the nearest reference. The longest wins a tie."""
    from rapidfuzz.distance import Levenshtein

    edits, lengths = _compare_streams(streams, Levenshtein.distance), count_tokens(streams)[1:]
    ratings = lengths - edits * (1 + lengths.max())
    return _select_best(np.array([edits, lengths]), ratings, _find_usable(lengths))


def _normalize_answers(segments: Segments) -> list[list[str]]:
    normalize = tokenizers.normalize_answer if segments.normalize_answers else str.strip
    return segments.map_streams(normalize)


def _find_usable(reference_lengths: np.ndarray) -> np.ndarray:
    """An empty reference counts only if all of the segment's are empty."""
    return (reference_lengths > 0) | ~reference_lengths.any(axis=0)


def _compare_streams(
    streams: Sequence[Sequence[Any]], compare: Callable[[Any, Any], int]
) -> np.ndarray:
    """By reference and segment."""
    rows = [list(map(compare, streams[0], each, strict=True)) for each in streams[1:]]
    return np.array(rows, np.int64)


def _select_best(terms: np.ndarray, ratings: np.ndarray, is_eligible: np.ndarray) -> np.ndarray:
    """The first reference with the highest rating. The last two axes are reference and segment."""
    best = np.where(is_eligible, ratings, -np.inf).argmax(axis=0)
    return terms[..., best, np.arange(len(best))]


def _divide(numerator: Any, denominator: np.ndarray) -> np.ndarray:
    """Each numerator is 0 where its denominator is, and so is the quotient."""
    return numerator / np.where(denominator > 0, denominator, 1)
