"""The kinds of data file, each with its reader and its writer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from . import dense, letters, records, sparse, symbols
from .param import Param


@dataclass(frozen=True)
class Format:
    read: Callable[[bytes, str, Param], Any]
    write: Callable[[Any], bytes]
    help: str
    """How a data card describes the files, in Markdown."""
    row_counter: Callable[[bytes, str, Param], int] | None = None
    """Checks a file and counts its rows, for kinds whose matrix is costly to build."""
    is_streamable: bool = False
    """Whether any run of a file's lines can be read on its own, by `read_blocks`."""

    def count_rows(self, content: bytes, file: str, param: Param) -> int:
        if self.row_counter:
            return self.row_counter(content, file, param)
        return len(self.read(content, file, param))


FORMATS: Mapping[str, Format] = {
    "dense": Format(
        dense.read_matrix,
        dense.write_matrix,
        "Each line is an example: its features, separated by spaces.",
        dense.count_rows,
    ),
    "sparse-binary": Format(
        sparse.read_matrix,
        sparse.write_binary,
        "Each line is an example: the numbers of its features that are 1, counted from 1, "
        "in ascending order. An empty line is an example with none.",
        sparse.count_rows,
    ),
    "sparse-integer": Format(
        sparse.read_matrix,
        sparse.write_integer,
        "Each line is an example: `index:value` for its features that are not 0, counted from 1, "
        "in ascending order. An empty line is an example with none.",
        sparse.count_rows,
    ),
    "letters": Format(
        letters.read_letters,
        letters.write_letters,
        "Each line is an example: a string of letters. The `.param` file gives the alphabet, "
        "and the length as the number of features.",
        is_streamable=True,
    ),
    "symbols": Format(
        symbols.read_symbols,
        symbols.write_symbols,
        "The first line gives the number of sequences and the size of the alphabet, which the "
        "`.param` file calls the number of features. Each other line is a sequence: its length, "
        "then its symbols, counted from 0. `0` alone is the empty sequence.",
    ),
    "table": Format(
        records.read_table,
        records.write_table,
        "Each file is a CSV table in UTF-8 with a header row. An empty cell is a missing value.",
    ),
    "smiles": Format(
        records.read_smiles, records.write_smiles, "Each line is a molecule, written in SMILES."
    ),
    "text": Format(
        records.read_texts,
        records.write_texts,
        "Each line is a document, written as a JSON string so that it keeps its line breaks.",
    ),
}
