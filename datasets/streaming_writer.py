"""Write a dataset of letter strings that need not fit in memory."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from client.formats import letters
from client.formats.labels import write_labels
from client.formats.param import Param
from datasets.loader import get_labels_path, get_public_path, get_secret_path
from datasets.writer import DirectoryWriter, Features

type Block = tuple[np.ndarray, np.ndarray]
"""Strings, as a matrix of letters, and their labels of ±1."""
BUCKET_COUNT = 256


def add_streamed_dataset(
    directory: DirectoryWriter,
    name: str,
    splits: Mapping[str, Iterable[Block]],
    rng: np.random.Generator,
    *,
    alphabet: str,
    length: int,
    card: str,
) -> None:
    """Like `DirectoryWriter.add_view`, for a challenge of one track. Splits are read in order."""
    [track] = directory.spec.tracks
    dtype = np.dtype([("letters", np.uint8, (length,)), ("label", np.int8), ("number", np.int64)])
    public, rows = get_public_path(directory.root, track, name), dict.fromkeys(splits, 0)
    for split, blocks in splits.items():
        order = get_secret_path(directory.root, track, name, split, "order")
        public.mkdir(parents=True, exist_ok=True)
        order.parent.mkdir(exist_ok=True)
        records = _build_records(blocks, dtype, first=sum(rows.values()) + 1)
        with (
            (public / f"{name}_{split}.data").open("wb") as data_file,
            get_labels_path(directory.root, track, name, split).open("wb") as labels_file,
            order.open("wb") as order_file,
        ):
            for bucket in shuffle_on_disk(records, dtype, directory.root, rng):
                data_file.write(letters.write_letters(bucket["letters"]))
                labels_file.write(write_labels(bucket["label"]))
                order_file.write(write_labels(bucket["number"]))
                rows[split] += len(bucket)
    param = Param("letters", length, rows, alphabet=alphabet)
    directory.write_metadata(track, name, Features(param.kind, None, card), param)


def shuffle_on_disk(
    blocks: Iterable[np.ndarray], dtype: np.dtype, parent: Path, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Assign records to random bucket files, then shuffle each: a uniform permutation."""
    with TemporaryDirectory(dir=parent) as directory:
        buckets = [Path(directory, str(number)) for number in range(BUCKET_COUNT)]
        for block in blocks:
            assignment = rng.integers(BUCKET_COUNT, size=len(block))
            for number in np.unique(assignment):
                with buckets[number].open("ab") as file:
                    file.write(block[assignment == number].tobytes())
        for bucket in filter(Path.exists, buckets):
            records = np.fromfile(bucket, dtype)
            bucket.unlink()
            yield records[rng.permutation(len(records))]


def _build_records(blocks: Iterable[Block], dtype: np.dtype, first: int) -> Iterator[np.ndarray]:
    for strings, labels in blocks:
        records = np.empty(len(labels), dtype)
        records["letters"], records["label"] = strings, labels
        records["number"] = np.arange(first, first := first + len(labels))
        yield records
