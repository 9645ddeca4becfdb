"""Detect public files of a challenge directory that reveal its validation or test labels."""

import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import zip_longest
from pathlib import Path

import numpy as np
import polars as pl

from client.data import Dataset, load_dataset
from client.errors import InputError
from client.formats import dense
from client.formats.blocks import read_blocks
from client.formats.param import SPLITS
from client.formats.text import cast_to_floats, quote_text
from client.zips import is_ignored_path
from datasets.label_order import compute_order_p_value, discretize_labels
from datasets.loader import SECRET_SPLITS, ChallengeDirectory, LoadedDataset, TableDataset
from datasets.program_leaks import find_reference_copies
from datasets.public_files import list_files
from datasets.public_tables import list_public_paths
from datasets.table_leaks import TableLeakFinder
from datasets.tables.leaks import LeakDetector
from scoring.split_names import SPLIT_LABELS
from scoring.tables import MAX_TABLE_BYTES, read_first_rows, read_text_table
from scoring.tasks import TASKS

FALSE_POSITIVE_RATE = 1e-4  # for the row orders of a whole challenge, and for each id column
MIN_ROW_COUNT, SAMPLE_ROW_COUNT, MAX_HEADER_ROW_COUNT = 20, 2000, 5
_ANSWER_FILE_NAME = re.compile(
    r"(?i)(?<![a-z])(solutions?|answers?|(ground)?truth|y[_-](test|val|valid))(?![a-z])"
)
_ANSWER_NAME_FINDING = "is named like a file of answers"
_OPAQUE_SUFFIXES = {".json", ".jsonl", ".mat", ".npy", ".npz", ".pickle", ".pkl", ".xls"}

type LabelsBySplit = Mapping[str, np.ndarray]


def find_label_leaks(directory: ChallengeDirectory) -> list[str]:
    """Return one message for each leak. The messages are for organizers only."""
    leaks = []
    for key, source in directory.track_datasets.items():
        if isinstance(source, TableDataset):
            messages = _check_table_dataset(source, _get_max_p_value(directory))
        else:
            labels, dataset = source.read_all_labels(), load_dataset(source.public_directory)
            messages = [
                *_check_row_order(source.task, labels, _get_max_p_value(directory)),
                *_check_feature_columns(dataset, labels, source.task),
                *_check_extra_files(dataset, labels, source),
            ]
        leaks += [f"{directory.describe_dataset(key)}: {message}" for message in messages]
        leaks += _check_other_datasets(directory, key)
    return leaks


def _check_other_datasets(directory: ChallengeDirectory, key: tuple[str, str]) -> Iterator[str]:
    """Search each other data directory of the track once for the labels of the dataset `key`."""
    own_directory, owners = directory.track_datasets[key].public_directory, {}
    for (track, _), other in directory.track_datasets.items():
        if track == key[0] and not other.public_directory.is_relative_to(own_directory):
            owners[other.public_directory] = other
    for owner in owners.values():
        for leak in find_exposed_labels(directory, key, owner):
            if _ANSWER_NAME_FINDING not in leak:  # the owner's check reports it
                yield f"{leak} That file belongs to the dataset {owner.spec.name}."


def find_exposed_labels(
    directory: ChallengeDirectory, key: tuple[str, str], other: LoadedDataset
) -> list[str]:
    """The leaks of the labels of the dataset `key` through the public files of `other`."""
    source = directory.track_datasets[key]
    max_p_value = _get_max_p_value(directory) / len(directory.spec.datasets)
    if isinstance(source, TableDataset):
        bare = replace(source, file_sizes={}, train_file=None, sample_files=[], split_files=[])
        public = other.public_directory
        exposed = replace(bare, public_directory=public, file_sizes=list_files(public))
        if messages := _check_table_dataset(exposed, max_p_value):
            id_leaks = _check_table_dataset(bare, max_p_value)  # which no file causes
            messages = [message for message in messages if message not in id_leaks]
    else:
        labels, dataset = source.read_all_labels(), load_dataset(source.public_directory)
        messages = list(_check_extra_files(dataset, labels, other))
        if not isinstance(other, TableDataset):
            messages += _check_data_files(dataset, labels, load_dataset(other.public_directory))
    return [f"{directory.describe_dataset(key)}: {message}" for message in messages]


def _get_max_p_value(directory: ChallengeDirectory) -> float:
    return FALSE_POSITIVE_RATE / (len(directory.track_datasets) * len(SECRET_SPLITS))


def _check_table_dataset(source: TableDataset, max_p_value: float) -> list[str]:
    if source.spec.is_program:
        messages = _check_references(source)
    else:
        messages = TableLeakFinder(source, max_p_value).find_leaks()
    return [*messages, *_check_file_names(list_public_paths(source))]


def _check_references(source: TableDataset) -> Iterator[str]:
    for split in source.spec.scored_splits:
        if paths := find_reference_copies(source, split):
            others = f" So do {len(paths) - 1:,} more." if len(paths) > 1 else ""
            yield (
                f"The public file {paths[0]} holds a file of the {SPLIT_LABELS[split]} reference."
                f"{others} Remove it, or if it holds no answers, move it from the reference to "
                "the program."
            )


def _check_file_names(names: Iterable[str]) -> Iterator[str]:
    for name in filter(_ANSWER_FILE_NAME.search, names):
        path = Path(name)
        if path.suffix.lower() in _OPAQUE_SUFFIXES and _ANSWER_FILE_NAME.search(path.stem):
            yield f"The public file {name} {_ANSWER_NAME_FINDING}. Remove or rename it."


def _check_row_order(task: str, labels: LabelsBySplit, max_p_value: float) -> Iterator[str]:
    for split in SECRET_SPLITS:
        classes = discretize_labels(labels[split], TASKS[task].has_classes)
        if compute_order_p_value(classes) < max_p_value:
            noun = SPLIT_LABELS[split]
            yield f"A row's position in the {noun} split predicts its label. Shuffle the rows."


def _check_data_files(dataset: Dataset, labels: LabelsBySplit, other: Dataset) -> Iterator[str]:
    """Search the splits of `other` for the `labels` of `dataset`: by position, then by a join."""
    yield from (messages := list(_check_feature_columns(other, labels, dataset.task)))
    if messages or not dataset.kind == other.kind == "table":
        return
    read_split = cache(partial(_read_split, dataset))
    for split in SPLITS:
        rows, name = _read_split(other, split), other.path(split).name
        if split == "train" and len(rows) == other.rows[split]:
            rows = rows.with_columns(Label=pl.Series(other.labels().tolist()))
            name += ", with its training labels,"
        if _has_joined_labels(rows, read_split, labels, dataset.task):
            yield f"The public file {name} holds validation or test labels. Remove them."


def _check_feature_columns(dataset: Dataset, labels: LabelsBySplit, task: str) -> Iterator[str]:
    """`labels` and `task` may be another dataset's."""
    if dataset.kind not in ("table", "dense"):
        return
    read_dense = partial(dense.read_matrix, param=dataset.param)
    for split in SECRET_SPLITS:
        targets = labels[split][:SAMPLE_ROW_COUNT]
        if len(targets) < MIN_ROW_COUNT or len(labels[split]) != dataset.rows[split]:
            continue
        if dataset.kind == "table":
            features = dataset.features(split)[:SAMPLE_ROW_COUNT]
            found = _find_revealing_columns(features, targets, task)
        else:
            with dataset.path(split).open("rb") as stream:
                features = next(read_blocks(stream, split, read_dense, SAMPLE_ROW_COUNT))
            found = {
                str(index + 1): "it is the target"
                for index in _find_copied_columns(features, targets, task)
            }
        for column, reason in found.items():
            name = f"{quote_text(column)} of {dataset.path(split).name}"
            yield f"The column {name} reveals the labels: {reason}. Remove it."


def _are_numbers(targets: np.ndarray, task: str) -> bool:
    """Targets in text, such as distributions of symbols, are compared as classes."""
    return not TASKS[task].has_classes and np.issubdtype(targets.dtype, np.number)


def _find_revealing_columns(table: pl.DataFrame, targets: np.ndarray, task: str) -> dict[str, str]:
    """Return each column that the wizard would withhold, with the reason."""
    target = pl.Series(list(map(str, targets.tolist())))
    detector = LeakDetector(target, not _are_numbers(targets, task), table.iter_columns)
    leaks = detector.find_leaks(None, [], FALSE_POSITIVE_RATE)
    return {leak.column: leak.reason for leak in leaks if leak.is_withheld}


def _find_copied_columns(matrix: np.ndarray, targets: np.ndarray, task: str) -> np.ndarray:
    """Return the indices of columns that equal `targets`, or have one distinct value per class."""
    if _are_numbers(targets, task):
        return np.flatnonzero((matrix == targets[:, None]).all(axis=0))
    _, first_rows, codes = np.unique(targets, return_index=True, return_inverse=True)
    class_values = matrix[first_rows]
    are_distinct = np.diff(np.sort(class_values, axis=0), axis=0).all(axis=0)
    is_conclusive = len(targets) - np.bincount(codes).max() >= MIN_ROW_COUNT // 2
    return np.flatnonzero(
        is_conclusive & are_distinct & (matrix == class_values[codes]).all(axis=0)
    )


def _check_extra_files(
    dataset: Dataset, labels: LabelsBySplit, owner: LoadedDataset
) -> Iterator[str]:
    """Search the public files of `owner` for the `labels` of `dataset`."""
    read_split = cache(partial(_read_split, dataset))
    for name, content in _read_extra_files(owner):
        if _has_label_column(content, name, labels) or (
            dataset.kind == "table"
            and _has_joined_labels(_read_frame(content, name), read_split, labels, dataset.task)
        ):
            yield f"The public file {name} holds validation or test labels. Remove it."
        else:
            yield from _check_file_names([name])


def _read_extra_files(source: LoadedDataset) -> Iterator[tuple[str, bytes]]:
    """Yield the public files that the format does not define, and the members of such zips."""
    directory, defined = source.public_directory, set[Path]()
    if not isinstance(source, TableDataset):
        dataset = load_dataset(directory)
        defined |= {dataset.path(split) for split in SPLITS}
        defined |= {dataset.path("train", suffix) for suffix in ("labels", "mlabels")}
    for path in sorted(set(directory.rglob("*")) - defined):
        name = path.relative_to(directory)
        if not path.is_file() or is_ignored_path(name):
            continue
        if path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                for member in archive.infolist():
                    content = b""
                    with suppress(zipfile.BadZipFile, RuntimeError), archive.open(member) as file:
                        content = file.read(MAX_TABLE_BYTES + 1)
                    yield f"{name}/{member.filename}", content
        else:
            with path.open("rb") as file:
                yield name.as_posix(), file.read(MAX_TABLE_BYTES + 1)


def _has_label_column(content: bytes, name: str, labels: LabelsBySplit) -> bool:
    """Whether a column has the labels of some secret splits, in any order and any spelling."""
    max_row_count = sum(map(len, labels.values())) + MAX_HEADER_ROW_COUNT
    rows = [cells for _, cells in read_first_rows(content, name, max_row_count + 1)]
    for splits in (["valid"], ["test"], SECRET_SPLITS, SPLITS):
        row_count = sum(len(labels[split]) for split in splits)
        if row_count < MIN_ROW_COUNT or not 0 <= len(rows) - row_count <= MAX_HEADER_ROW_COUNT:
            continue
        targets = np.concatenate([labels[split] for split in splits])
        columns = zip_longest(*rows[-row_count:], fillvalue="")
        if any(_is_permutation(column, targets) for column in columns):
            return True
    return False


def _is_permutation(cells: tuple[str, ...], targets: np.ndarray) -> bool:
    if targets.dtype.kind == "f":
        numbers = cast_to_floats(pl.Series(cells).str.strip_chars().str.replace(",", "."))
        return np.allclose(np.sort(numbers), np.sort(targets), rtol=1e-5, atol=0)
    class_counts = sorted(Counter(targets.tolist()).values())
    # An id column has the same counts as labels that are all distinct.
    return 2 * len(class_counts) <= len(targets) and sorted(Counter(cells).values()) == class_counts


def _has_joined_labels(
    extra: pl.DataFrame, read_split: Callable[[str], pl.DataFrame], labels: LabelsBySplit, task: str
) -> bool:
    """Whether joining `extra` to a secret split, on the columns that both have, gives labels."""
    for split in SECRET_SPLITS if len(extra) >= MIN_ROW_COUNT else ():
        public = read_split(split)
        keys = [name for name, dtype in public.schema.items() if extra.schema.get(name) == dtype]
        if not keys or len(public) != len(labels[split]):
            continue
        rows = public.select(keys).with_row_index("Row").unique(keys, keep="none")
        joined = rows.join(extra.unique(keys, keep="none"), keys).sort("Row")
        if len(joined) >= MIN_ROW_COUNT:
            targets = labels[split][joined["Row"].to_numpy()]
            if _find_revealing_columns(joined.drop("Row", *keys), targets, task):
                return True
    return False


def _read_split(dataset: Dataset, split: str) -> pl.DataFrame:
    return _read_frame(dataset.path(split).read_bytes(), split)


def _read_frame(content: bytes, name: str) -> pl.DataFrame:
    """Empty if `content` is no table.

    Column names are lowercased. Numeric columns are floats, so that `7` joins `7.0`.
    """
    try:
        table = read_text_table(content, name)
    except InputError:
        return pl.DataFrame()
    columns = {}
    for header, cells in zip(table.header, table.cells, strict=True):
        numbers = cells.cast(pl.Float64, strict=False)
        is_numeric = numbers.null_count() == (cells == "").sum()
        columns[header.strip().lower()] = numbers if is_numeric else cells
    return pl.DataFrame(columns)
