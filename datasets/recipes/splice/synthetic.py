"""Synthetic DNA windows: a site has a motif, with an intron before it and an exon after it."""

from collections.abc import Iterator

import numpy as np

from client.formats.letters import decode_letters, encode_letters
from datasets.recipes.splice.sources import BASES, BLOCK_ROWS, LENGTH, SITE_INDEX
from datasets.streaming_writer import Block

ROWS = {"train": 100_000, "valid": 38_556, "test": 61_444}
POSITIVE_SHARE, DECOY_SHARE = 0.035, 0.03
MOTIF, MOTIF_CONSERVATION = b"TTTTC", 0.7
INTRON, EXON = (0.33, 0.17, 0.15, 0.35), (0.29, 0.22, 0.22, 0.27)
_TABLE_SIZE = 100
_BASE_COUNTS = np.rint(np.multiply((INTRON, EXON), _TABLE_SIZE)).astype(int)
_SAMPLING_TABLE = np.array([np.repeat(np.arange(4), counts) for counts in _BASE_COUNTS], np.uint8)


def generate_windows(rows: int, rng: np.random.Generator) -> Iterator[Block]:
    for start in range(0, rows, BLOCK_ROWS):
        yield _generate_block(min(BLOCK_ROWS, rows - start), rng)


def _generate_block(rows: int, rng: np.random.Generator) -> Block:
    is_site = rng.random(rows) < POSITIVE_SHARE
    # Any other window lies wholly in an intron or in an exon, and a few have the motif too.
    is_after_site = np.arange(LENGTH) > SITE_INDEX
    in_exon = np.where(is_site[:, None], is_after_site, rng.random((rows, 1)) < 0.4)
    draws = rng.integers(_TABLE_SIZE, size=(rows, LENGTH), dtype=np.uint8)
    codes = _SAMPLING_TABLE[in_exon.view(np.uint8), draws]
    has_motif = is_site | (rng.random(rows) < DECOY_SHARE)
    is_conserved = has_motif[:, None] & (rng.random((rows, len(MOTIF))) < MOTIF_CONSERVATION)
    motif = encode_letters(BASES, np.frombuffer(MOTIF, np.uint8))
    np.copyto(codes[:, SITE_INDEX - len(MOTIF) : SITE_INDEX], motif, where=is_conserved)
    codes[:, SITE_INDEX : SITE_INDEX + 2] = BASES.index("A"), BASES.index("G")
    return decode_letters(codes, BASES), np.where(is_site, 1, -1)
