"""The reference entry that submits the source text unchanged."""

import re

import polars as pl

from client.errors import FileError
from scoring.language_pairs import parse_parallel_name
from scoring.split_names import SPLIT_WORDS
from scoring.tables import InputFile, get_default_limits
from scoring.tables.file_formats import decompress_table
from scoring.tasks.reference_methods import PublicData, ReferenceMethod
from scoring.tasks.text import lines

SOURCE_COLUMNS = ("source", "src", "input", "text")
_LANGUAGE_SUFFIX = re.compile(r"(?i)\.(?!gz|xz|md|py|sh)[a-z]{2}(\.txt)?(\.gz)?$")


def copy_source(data: PublicData, part: str) -> pl.DataFrame:
    path, schema, limits = _find_source(data, part), data.schema, get_default_limits()
    assert path
    file = InputFile(path, decompress_table(data.read_bytes(path), path, limits))
    if table := lines.open_table(file, schema.id_column or "id", limits):
        index = table.names.find_index(*SOURCE_COLUMNS)
        indices = table.names.list_data_indices() if index is None else [index]
        if len(indices) != 1:
            table.names.reject("Found no column of source text. Name it 'source'.")
        [column] = table.read_columns(indices, as_text=True)
        ids = table.ids.cells
    else:
        column = lines.read_segments(file, limits.max_rows)
        ids = pl.Series(column.lines)
        if schema.id_column or lines.count_used_lines(column) > schema.rows[part]:
            raise FileError(path, f"These lines do not match the {schema.rows[part]:,} segments.")
    sources = dict(zip(ids.cast(pl.String), column.cells, strict=True))
    segments = pl.Series([sources.get(str(each)) for each in schema.ids[part]], dtype=pl.String)
    if segments.has_nulls():
        message = f"This file lacks {segments.null_count():,} of the {len(segments):,} segments."
        raise FileError(path, message)
    return segments.str.head(lines.MAX_SEGMENT_CHARACTERS).to_frame("prediction")


def get_unsupported_reason(data: PublicData) -> str | None:
    has_sources = all(_find_source(data, part) for part in data.schema.rows)
    reason = "it has no public file of source text for each split, named like test.src or test.en"
    return None if has_sources else reason


def _find_source(data: PublicData, part: str) -> str | None:
    words = {path: set(re.findall(r"[a-z]+", path.lower())) for path in data.paths}
    candidates = [path for path in words if "train" not in words[path]]
    split_words = SPLIT_WORDS.get(part, SPLIT_WORDS["test"])
    for paths in (
        [path for path in candidates if words[path] & {"source", "sources", "src"}],
        [path for path in candidates if (name := parse_parallel_name(path)) and name.is_source],
        [path for path in candidates if _LANGUAGE_SUFFIX.search(path)],
    ):
        if len(paths) > 1 or len(data.schema.rows) > 1:
            paths = [path for path in paths if words[path] & split_words]
        if len(paths) == 1:
            return paths[0]
    return data.data_files.get(part)


REFERENCE_METHODS = [
    ReferenceMethod(
        "copy_source",
        copy_source,
        task="text",
        title="Copy the source",
        description="Submits each source segment unchanged.",
        get_unsupported_reason=get_unsupported_reason,
    )
]
