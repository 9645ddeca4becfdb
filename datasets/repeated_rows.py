"""Find the validation and test rows that repeat training rows."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np
import polars as pl

from client.data import Dataset, load_dataset
from client.formats.text import open_text
from datasets.loader import SECRET_SPLITS, LoadedDataset, TableDataset
from datasets.public_tables import PublicTable, hash_ids, open_public_table
from datasets.row_lookups import Matches, RowReader, find_matches
from scoring.entries import BOTH_SPLITS
from scoring.tasks import TASKS


def find_rows_in_train(source: LoadedDataset) -> dict[str, Matches | None]:
    """By split. Of a table dataset, only the heads of the tables are compared."""
    if (train := source.get_train_targets()) is None:
        return {}
    match_rows = partial(find_matches, train["target"], TASKS[source.task].has_classes)
    if isinstance(source, TableDataset):
        return {
            split: match_rows(labels, *_convert_frames(frames))
            for split, labels, frames in _iter_public_tables(source)
        }
    dataset, matches = load_dataset(source.public_directory), {}
    train_frame = dataset.features("train") if dataset.kind == "table" else None
    for split in SECRET_SPLITS:
        readers: Sequence[RowReader]
        if train_frame is None:
            readers = [partial(_iter_lines, dataset, each) for each in ("train", split)]
        else:
            readers = _convert_frames([train_frame, dataset.features(split)])
        matches[split] = match_rows(source.get_targets(split)["target"], *readers)
    return matches


def _iter_lines(dataset: Dataset, split: str) -> Iterator[str]:
    with open_text(dataset.path(split).open("rb")) as lines:
        yield from map(str.strip, islice(lines, dataset.rows[split]))


def _convert_frames(frames: Sequence[pl.DataFrame]) -> list[RowReader]:
    """Columns are matched by position."""
    renamed = [
        frame.rename({name: str(index) for index, name in enumerate(frame.columns)})
        for frame in frames
    ]
    # Concatenate, so that a column has one type in both frames and equal rows have equal text.
    cells = pl.concat(renamed, how="diagonal_relaxed").cast(pl.String).fill_null("")
    rows = cells.select(pl.concat_str(pl.all(), separator="| ")).to_series()
    return [rows[: len(frames[0])].__iter__, rows[len(frames[0]) :].__iter__]


def _iter_public_tables(
    source: TableDataset,
) -> Iterator[tuple[str, pl.Series, list[pl.DataFrame]]]:
    """A split, the labels of its rows, and the common features of the training rows and those."""
    schema = source.get_schema()
    if not (train := open_public_table(source, source.train_file) if source.train_file else None):
        return
    train_rows = _select_labelled_rows(source, train)
    for split in source.spec.scored_splits:
        path = source.find_data_file(split if split in schema.rows else BOTH_SPLITS)
        table = open_public_table(source, path) if path else None
        if not table or (key := table.find_column(schema.id_column)) is None:
            continue
        pairs = [
            (str(index), str(other))
            for index, name in enumerate(table.column_names[: table.head.width])
            if index != key
            and (other := train.find_column(name)) is not None
            and other < train.head.width
        ]
        if pairs and key < table.head.width:
            own, theirs = zip(*pairs, strict=True)
            targets = source.get_targets(split)
            labels = pl.DataFrame([hash_ids(targets["id"]), targets["target"]])
            rows = table.head.with_columns(hash_ids(table.head[str(key)])).join(labels, "id")
            yield split, rows["target"], [train_rows.select(theirs), rows.select(own)]


def _select_labelled_rows(source: TableDataset, train: PublicTable) -> pl.DataFrame:
    """The rows of the head that `get_train_targets` has."""
    indices = map(train.find_column, source.get_schema().target_columns)
    cells = train.read_columns([index for index in indices if index is not None])
    is_labelled = np.ones(len(train.head), bool)
    for column in cells.head(len(train.head)):
        is_labelled &= ~column.is_in(list(TASKS[source.task].missing_cells)).to_numpy()
    return train.head.filter(is_labelled)
