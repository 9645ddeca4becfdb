"""Clipped n-gram matches of many segments at once, for BLEU, chrF and token F1.

Each position of a text gets an integer key: its segment, then the tokens that start there. After
one sort, equal n-grams of a segment are adjacent for every order n, as prefixes of those keys.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, count
from typing import Any

import numpy as np

KEY_BITS = 63
# These change no result. They keep the arrays in the CPU cache, and most keys within `KEY_BITS`.
BATCH_TOKENS, BATCH_SEGMENTS = 2**15, 2**9

type Tokens = str | list[str]
"""The tokens of a string are its characters."""


def count_tokens(streams: Sequence[Sequence[Tokens]]) -> np.ndarray:
    """By stream and segment."""
    return np.array([list(map(len, stream)) for stream in streams], np.int64)


def count_ngrams(lengths: np.ndarray, max_order: int) -> np.ndarray:
    """`lengths` with a first axis for the order."""
    return np.maximum(np.array([lengths - offset for offset in range(max_order)]), 0)


def count_matches(
    streams: Sequence[Sequence[Tokens]], max_order: int, *, merge_references: bool = False
) -> np.ndarray:
    """By order, reference and segment. The first stream holds the predictions.

    With `merge_references`, there is one reference, which has the highest count of each n-gram.
    """
    lengths = count_tokens(streams)
    reference_count = 1 if merge_references else len(streams) - 1
    matches = np.zeros((max_order, reference_count, lengths.shape[1]), np.int64)
    for rows in _split_batches(lengths.sum(axis=0)):
        codes = _encode_tokens([text for stream in streams for text in stream[rows]])
        batch = _iter_ngram_counts(codes, lengths[:, rows], max_order)
        for index, (counts, starts) in enumerate(batch):
            allowed = counts[1:].max(axis=0, keepdims=True) if merge_references else counts[1:]
            clipped: np.ndarray = np.minimum(counts[0], allowed)
            matches[index, :, rows] = np.add.reduceat(clipped, starts, axis=1)
    return matches


def _split_batches(token_counts: np.ndarray) -> list[slice]:
    costs: np.ndarray = np.maximum(token_counts, BATCH_TOKENS // BATCH_SEGMENTS)
    starts = np.unique(costs.cumsum() // BATCH_TOKENS, return_index=True)[1].tolist()
    return list(map(slice, starts, [*starts[1:], None], strict=True))


def _encode_tokens(texts: Sequence[Any]) -> np.ndarray:
    """The concatenated tokens as consecutive integers from 2."""
    if isinstance(texts[0], str):
        code_points = np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32)
        is_used = np.zeros(code_points.max(initial=0) + 1, bool)
        is_used[code_points] = True
        return is_used.cumsum().take(code_points) + 1
    vocabulary = defaultdict[str, int](count(2).__next__)
    return np.fromiter(map(vocabulary.__getitem__, chain.from_iterable(texts)), np.int64)


def _iter_ngram_counts(
    codes: np.ndarray, lengths: np.ndarray, max_order: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each order: the counts by stream and distinct n-gram, and each segment's first n-gram."""
    stream_count, segment_count = lengths.shape
    # A prediction ends with 0 and a reference with 1, so no n-gram across an end matches.
    terminators = np.arange(lengths.size) >= segment_count
    tokens = np.insert(codes, lengths.cumsum(), terminators)
    size, sizes = len(tokens), lengths + 1
    tokens = np.pad(tokens, (0, max_order), constant_values=1)
    streams = np.arange(stream_count).repeat(sizes.sum(axis=1))
    prefixes: np.ndarray = np.tile(np.arange(segment_count), stream_count).repeat(sizes.ravel())
    segment_sizes: np.ndarray = sizes.sum(axis=0)
    segment_starts = segment_sizes.cumsum() - segment_sizes
    token_bits, stream_bits = int(tokens.max()).bit_length(), (stream_count - 1).bit_length()

    order = 0
    while order < max_order:
        if order:  # the keys were full, so their ranks replace them
            prefixes = np.unique(prefixes, return_inverse=True)[1]
        free_bits = KEY_BITS - stream_bits - int(prefixes.max()).bit_length()
        step = min(max_order - order, free_bits // token_bits)
        for offset in range(order, order + step):
            prefixes <<= token_bits
            prefixes |= tokens[offset : offset + size]
        keys: np.ndarray = np.sort(prefixes << stream_bits | streams)
        sorted_streams = keys & ((1 << stream_bits) - 1)
        differences = keys[1:] ^ keys[:-1]
        ngrams = np.zeros(size, np.int64)
        for unused_tokens in reversed(range(step)):
            is_new = differences >= 1 << (stream_bits + unused_tokens * token_bits)
            np.cumsum(is_new, out=ngrams[1:])
            ngram_count = int(ngrams[-1]) + 1
            cells = sorted_streams * ngram_count + ngrams
            counts = np.bincount(cells, minlength=stream_count * ngram_count)
            yield counts.reshape(stream_count, ngram_count), ngrams[segment_starts]
        order += step
