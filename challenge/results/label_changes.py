"""The examples whose labels a correction changes, with cells by which to recognize them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from zipfile import ZipFile

import polars as pl

from challenge.files import dataset_files
from challenge.files.dataset_sources import StoredSource, get_sources
from challenge.models import Challenge, DatasetFiles, LabelVersion
from challenge.rules_text import join_words
from client.errors import InputError
from client.formats import FORMATS
from client.formats.param import read_param
from scoring.entries import BOTH_SPLITS
from scoring.entries.public_files import ORGANIZER_LIMITS
from scoring.split_names import SPLIT_LABELS
from scoring.tables import ColumnReader, InputFile
from scoring.tasks import TASKS

PREVIEW_COLUMN_COUNT = 6
MAX_PREVIEWED_BYTES = 16 << 20  # no cells are shown from a larger table

type Cells = tuple[list[str], Sequence[Sequence[object]]]
"""The names of the first columns, and their cells in each requested row."""


@dataclass(frozen=True)
class LabelChanges:
    source: StoredSource
    split: str
    rows: pl.DataFrame
    """Sorted by `id`, which is null without an order file. `index` is the row in the split."""

    @property
    def files(self) -> DatasetFiles:
        return self.source.file_set


@dataclass(frozen=True)
class ChangedExample:
    id: int | str | None
    split_row_number: int  # from 1
    old_label: str | None  # None if the example was in another split
    new_label: str
    cells: Sequence[object]


@dataclass(frozen=True)
class LabelPreview:
    changes: LabelChanges
    column_names: list[str]
    examples: list[ChangedExample]


def find_label_changes(challenge: Challenge, label_version: LabelVersion) -> Iterator[LabelChanges]:
    current = get_sources(challenge.spec, challenge.file_sets)
    for key, source in get_sources(challenge.spec, label_version.file_sets.all()).items():
        files, is_table = source.file_set, source.spec.is_table
        if is_table and files.track != challenge.spec.tracks[0]:
            continue  # all tracks share the solution
        for split in source.spec.scored_splits if is_table else files.rows:
            old, new = current[key].get_targets(split), source.get_targets(split)
            if not old.equals(new) and len(rows := _compare_targets(source, split, old, new)):
                yield LabelChanges(source, split, rows)


def summarize_label_changes(challenge: Challenge, label_version: LabelVersion) -> str:
    """A sentence with the number of changed labels in each dataset and split."""
    parts = []
    for changes in find_label_changes(challenge, label_version):
        dataset, count = changes.source.spec, len(changes.rows)
        has_track = len(challenge.spec.tracks) > 1 and not dataset.is_table
        labels = f"{count:,} {SPLIT_LABELS[changes.split]} label{'s' * (count > 1)}"
        parts.append(f"{labels} of {dataset.label}" + f" ({changes.files.track})" * has_track)
    return f"They change {join_words(parts)}." if parts else "No label differs."


def preview_label_changes(
    all_changes: Sequence[LabelChanges], start: int, stop: int
) -> Iterator[LabelPreview]:
    """Describe the examples `start:stop` of the concatenation of `all_changes`."""
    offset = 0
    for changes in all_changes:
        rows = changes.rows[max(start - offset, 0) : max(stop - offset, 0)]
        offset += len(changes.rows)
        if rows.is_empty():
            continue
        read_cells = _read_table_cells if changes.files.is_table else _read_2006_cells
        names, cells = read_cells(changes, rows) or ([], [()] * len(rows))
        examples = [
            ChangedExample(row["id"], row["index"] + 1, row["old"], row["new"], row_cells)
            for row, row_cells in zip(rows.iter_rows(named=True), cells, strict=True)
        ]
        yield LabelPreview(changes, names, examples)


def _compare_targets(
    source: StoredSource, split: str, old: pl.DataFrame, new: pl.DataFrame
) -> pl.DataFrame:
    is_table = source.spec.is_table
    old, new = (frame.with_row_index() for frame in (old, new))
    key = "id" if is_table else "index"
    rows = new.select("index", "id", new="target").join(
        old.select(key, old="target"), key, "left", maintain_order="left"
    )
    rows = rows.filter(pl.col("old").ne_missing(pl.col("new")))
    if is_table:
        return rows.with_columns(_format_labels(source, rows[name]) for name in ("old", "new"))
    if dataset_files.read_example_numbers(source.file_set, split) is None:
        rows = rows.with_columns(id=None)
    return rows.cast({"id": pl.Int64, "old": pl.String, "new": pl.String}).sort("id", "index")


def _format_labels(source: StoredSource, targets: pl.Series) -> pl.Series:
    """The organizer's labels, with commas between those of several columns."""
    frame = targets.to_frame("target")
    columns = TASKS[source.spec.task].format_targets(frame.drop_nulls(), source.get_schema())
    texts = columns.select(pl.concat_str(pl.all(), separator=", ")).to_series()
    nulls = pl.Series(targets.name, [None] * len(targets), pl.String)
    return nulls.scatter(targets.is_not_null().arg_true(), texts)


def _read_table_cells(changes: LabelChanges, rows: pl.DataFrame) -> Cells | None:
    manifest, id_column = changes.files.manifest, changes.files.manifest.id_column
    part = manifest.parts.get(changes.split) or manifest.parts[BOTH_SPLITS]
    file = manifest.get_file(part.data_file or "")
    if not (file and id_column) or file.size > MAX_PREVIEWED_BYTES:
        return None
    with dataset_files.open_public_file(changes.files, file.path) as stream:
        content = stream.read()
    with suppress(InputError):  # public files are not validated
        reader = ColumnReader(InputFile(file.path, content), ORGANIZER_LIMITS, [id_column])
        [id_index], names = reader.names.require_indices([id_column], ""), reader.names.names
        indices = [i for i in range(len(names)) if i != id_index][:PREVIEW_COLUMN_COUNT]
        columns = reader.read_columns([id_index, *indices], as_text=True)
        table = pl.DataFrame({str(i): column.cells for i, column in enumerate(columns)})
        matches = table.filter(pl.col("0").is_in(rows["id"].implode())).iter_rows()
        by_id = {row[0]: row[1:] for row in matches}
        blank = [""] * len(indices)
        return [names[i] for i in indices], [by_id.get(each, blank) for each in rows["id"]]
    return None


def _read_2006_cells(changes: LabelChanges, rows: pl.DataFrame) -> Cells | None:
    files = changes.files
    prefix = f"{files.dataset.upper()}/{files.dataset}"
    param_name, data_name = f"{prefix}.param", f"{prefix}_{changes.split}.data"
    with files.download.open() as file, ZipFile(file) as archive:
        param = read_param(archive.read(param_name), param_name)
        if param.kind != "table":
            return None
        table = FORMATS["table"].read(archive.read(data_name), data_name, param)
    table = table[rows["index"], :PREVIEW_COLUMN_COUNT]
    return table.columns, table.rows()
