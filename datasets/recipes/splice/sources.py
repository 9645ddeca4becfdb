"""The real sources of the splice challenge, as blocks of windows for each split."""

import bz2
import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import zip_longest
from pathlib import Path

import numpy as np

from client.errors import FileError
from client.formats import letters
from client.formats.blocks import read_blocks
from client.formats.labels import read_binary
from client.formats.param import Param
from client.progress import Progress
from datasets.sources import SourceFile, fetch_sources
from datasets.streaming_writer import Block

BASES, LENGTH = "ACGT", 200
SITE_INDEX = 98  # of the AG in every window
BLOCK_ROWS = 1 << 16

_SHOGUN = (
    "https://raw.githubusercontent.com/shogun-toolbox/shogun-data/"
    "8b407372f396a95f4b8fafdbee5e7b7755fddef9/easysvm"
)
_CHECKSUMS = {
    "C_elegans_acc_100000": "d83d8337e824eb902a072f6540a267215a098ddccac57855d35aea532bece1ec",
    "C_elegans_acc_modsel": "e5d59444e1d8659fbc08fba67a7c5b70288cab2bea15decff2263e528feb9b31",
}
WORM_FILES = [
    SourceFile(f"splice-celegans/{stem}.fasta.bz2", f"{_SHOGUN}/{stem}.fasta.bz2", sha256)
    for stem, sha256 in _CHECKSUMS.items()
]
WORM_WINDOW = slice(99, 299)

PASCAL_DIRECTORY = "splice-pascal"
PASCAL_BASES, PASCAL_LABELS = "dna_train.dat.bz2", "dna_train.lab.bz2"
MAX_VALID_ROWS = 500_000
"""The test split has twice as many. This keeps an entry small enough to upload."""


def read_worm_splits(sources: Path | None, progress: Progress) -> dict[str, Iterator[Block]]:
    """Neighbouring windows overlap, so no chromosome is in two splits."""
    first, second = map(_parse_chromosomes, fetch_sources(WORM_FILES, sources, progress).values())
    valid, test = sorted(second, key=lambda block: len(block[1]))
    return {"train": iter(first), "valid": iter([valid]), "test": iter([test])}


def _parse_chromosomes(content: bytes) -> list[Block]:
    """The file has passed its checksum, so its format needs no validation."""
    chromosomes: dict[str, tuple[list[str], list[int]]] = {}
    with bz2.open(io.BytesIO(content), "rt") as lines:
        for header, bases in zip(lines, lines, strict=True):
            fields = dict(re.findall(r"(\w+)=([^,\s]+)", header))
            windows, labels = chromosomes.setdefault(fields["chr_num"], ([], []))
            windows.append(bases[WORM_WINDOW])
            labels.append(int(fields["label"]))
    return [
        (letters.parse_letters(windows, BASES, LENGTH, "the source"), np.array(labels))
        for windows, labels in chromosomes.values()
    ]


def read_pascal_splits(directory: Path, progress: Progress) -> dict[str, Iterator[Block]]:
    """This layout names no chromosome, so each split is a contiguous range of the file.

    The splits share one pass over it: read them in order.
    """
    progress("Counting the labels", 0)
    rows = sum(map(len, _read_bz2_blocks(directory / PASCAL_LABELS, read_binary)))
    if not (valid_rows := min(rows // 10, MAX_VALID_ROWS)):
        raise FileError(str(directory / PASCAL_LABELS), f"Found {rows} labels. Give 10 or more.")
    blocks = _read_pascal_blocks(directory, rows, progress)
    remainder: Block = np.empty((0, LENGTH), np.uint8), np.empty(0, np.int8)

    def take_rows(count: int) -> Iterator[Block]:
        nonlocal remainder
        while count:
            windows, labels = remainder if len(remainder[1]) else next(blocks)
            remainder = windows[count:], labels[count:]
            yield windows[:count], labels[:count]
            count -= min(count, len(labels))

    def take_test_rows() -> Iterator[Block]:
        yield from take_rows(2 * valid_rows)
        yield from blocks  # none is left, unless there are surplus windows to reject

    train = take_rows(rows - 3 * valid_rows)
    return {"train": train, "valid": take_rows(valid_rows), "test": take_test_rows()}


def _read_pascal_blocks(directory: Path, rows: int, progress: Progress) -> Iterator[Block]:
    read = partial(letters.read_letters, param=Param("letters", LENGTH, {}, alphabet=BASES))
    bases = _read_bz2_blocks(directory / PASCAL_BASES, read)
    label_blocks, done = _read_bz2_blocks(directory / PASCAL_LABELS, read_binary), 0
    for windows, labels in zip_longest(bases, label_blocks, fillvalue=np.empty(0)):
        done += len(windows)
        if len(windows) != len(labels):
            message = (
                f"Found {done + sum(map(len, bases)):,} windows, but {PASCAL_LABELS} has "
                f"{rows:,} labels. Use both files whole."
            )
            raise FileError(str(directory / PASCAL_BASES), message)
        progress("Shuffling the windows", done / rows)
        yield windows, labels


def _read_bz2_blocks(path: Path, read: Callable[[bytes, str], np.ndarray]) -> Iterator[np.ndarray]:
    if not path.is_file():
        raise FileError(str(path), "This file is missing. Add it, or remove its directory.")
    try:
        with bz2.open(path) as stream:
            yield from read_blocks(stream, str(path), read, BLOCK_ROWS)
    except (OSError, EOFError) as error:
        message = f"This cannot be read as bzip2: {error}. Use the whole file, still compressed."
        raise FileError(str(path), message) from None
