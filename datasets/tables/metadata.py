"""The columns that may group or slice the examples of a ground truth in its own format."""

import re
from contextlib import suppress

import polars as pl

from client.errors import FileError, InputError
from client.formats.text import quote_text
from datasets.tables.columns import MAX_SLICE_VALUES
from datasets.tables.identifiers import has_identifier_name
from datasets.tables.table import name_columns, read_single_column
from scoring.tables import NO_HEADER, InputFile, read_first_rows, read_text_table

UNNAMED_COLUMN = re.compile(r"column [0-9]+")
_GROUP_NAME = re.compile(rf"(?i)doc|group|article|video|scene|{UNNAMED_COLUMN.pattern}")


def read_metadata(
    file: InputFile, ids: pl.Series, id_column: str | None, scored_ids: pl.Series, noun: str
) -> pl.DataFrame:
    """Return text columns with a row for each of `ids`. The file may have a header or none.

    With no `id_column`, rows are matched by position. Otherwise the ids are in the column of that
    name, or in the one that has the most of them. Columns that vary within an id are left out.
    """
    cells = _read_cells(file)
    if id_column is None:
        if len(cells) - len(ids) not in (0, 1):
            message = f"Found {len(cells):,} rows, and the ground truth has {len(ids):,} {noun}."
            advice = (
                "Write a row for each in the same order, the validation rows first. With a ground "
                "truth file for each split, each may have its own metadata file."
            )
            raise FileError(file.name, f"{message} {advice}")
        return _name_columns(cells, has_header=len(cells) > len(ids))
    known = ids.implode()
    as_integers = cells.select(pl.all().str.replace(r"^(-?[0-9]+)\.0+$", "$1"))
    if ids.str.contains(r"^-?[0-9]+$").all():  # the id 7.0 is 7
        cells = cells.with_columns(c for c in as_integers if scored_ids.is_in(c.implode()).all())
    key = max(cells, key=lambda c: (c[0] == id_column, c.filter(c.is_in(known)).n_unique()))
    if len(missing := scored_ids.filter(~scored_ids.is_in(key.implode()))):
        message = f"{len(missing):,} of the {noun} have no row here, such as"
        raise FileError(file.name, f"{message} {quote_text(missing[0])}. Add them.")
    frame = _name_columns(cells, has_header=key[0] not in ids)
    name = frame.columns[int(key.name)]
    id_count = frame[name].n_unique()
    constant = [n for n in frame.columns if frame.n_unique(list({name, n})) == id_count]
    rows = frame.select(constant).unique(name)
    return ids.to_frame(name).join(rows, on=name, how="left", maintain_order="left").drop(name)


def list_slice_candidates(metadata: pl.DataFrame) -> list[str]:
    return [c.name for c in metadata if 2 <= c.drop_nulls().n_unique() <= MAX_SLICE_VALUES]


def list_group_candidates(metadata: pl.DataFrame) -> list[str]:
    return [c.name for c in metadata if 2 <= c.drop_nulls().n_unique() < c.count()]


def suggest_group(metadata: pl.DataFrame) -> str | None:
    """Return the coarsest column that may name documents or subjects, and is no mere category."""
    names = [
        name
        for name in list_group_candidates(metadata)
        if metadata[name].n_unique() > MAX_SLICE_VALUES
        and (has_identifier_name(name) or _GROUP_NAME.search(name))
    ]
    return min(names, key=lambda name: metadata[name].n_unique(), default=None)


def _read_cells(file: InputFile) -> pl.DataFrame:
    """Return all rows below any title, the header included. Columns are named by index."""
    first_rows = read_first_rows(file.content, file.name)
    if {len(cells) for _, cells in first_rows} == {1}:
        return read_single_column(file.content, file.name, NO_HEADER).cells.select(
            pl.nth(0).alias("0")
        )
    header_line = NO_HEADER
    with suppress(InputError):  # the first row may be data
        header_line = read_text_table(file.content, file.name).header_line
    if not first_rows or header_line <= first_rows[0][0]:
        return read_text_table(file.content, file.name, NO_HEADER).cells
    table = read_text_table(file.content, file.name, header_line)
    return pl.concat([pl.DataFrame([table.header], table.cells.schema, orient="row"), table.cells])


def _name_columns(cells: pl.DataFrame, has_header: bool) -> pl.DataFrame:
    frame = cells[int(has_header) :].clone()
    frame.columns, _ = name_columns(cells.row(0) if has_header else [""] * cells.width)
    return frame
