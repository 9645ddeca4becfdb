"""Read a text file as one column, with a cell for each line."""

import numpy as np

from client.formats.text import decode_text, split_lines
from scoring.column import Column
from scoring.tables.column_reader import InputFile


def read_lines(file: InputFile, keeps_empty_lines: bool) -> Column:
    """`file` is decompressed. With `keeps_empty_lines`, those at its end are rows too."""
    text = decode_text(file.content)
    text = text if keeps_empty_lines else text.rstrip()
    cells = split_lines(text).str.strip_chars()[: None if text else 0]
    return Column(file.name, cells, np.arange(1, len(cells) + 1, dtype=np.int32))
