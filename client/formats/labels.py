"""NAME_SPLIT.labels and NAME_train.mlabels: one label per line."""

import sys
from collections.abc import Callable, Iterator, Mapping
from itertools import chain, pairwise

import numpy as np

from ..errors import FileError
from .symbols import read_next_symbols
from .text import (
    cast_to_floats,
    iter_text_blocks,
    make_empty_line_error,
    quote_text,
    read_non_empty_lines,
    split_lines,
)

MAX_CLASS_NAME_LENGTH = 200
MAX_TARGET = 1e100  # its square is still a float


def read_binary(content: bytes, file: str) -> np.ndarray:
    blocks = _iter_numbers(content, file, lambda values: abs(values) == 1, "1 or -1")
    return np.concatenate([block.astype(np.int8) for block in blocks])


def read_targets(content: bytes, file: str) -> np.ndarray:
    blocks = _iter_numbers(content, file, lambda x: abs(x) <= MAX_TARGET, "a number like 2.5")
    return np.concatenate(list(blocks))


def read_classes(content: bytes, file: str) -> np.ndarray:
    names = read_non_empty_lines(content, file, "one class")
    longest = max(names, key=len, default="")
    if len(longest) > MAX_CLASS_NAME_LENGTH:
        advice = f"A class name has at most {MAX_CLASS_NAME_LENGTH} characters."
        raise FileError(file, f"Found {quote_text(longest)}. {advice}", names.index(longest) + 1)
    # A fixed-width dtype would give every row the size of the longest name, and scikit-learn's
    # metrics reject StringDType. Interning keeps one string per class.
    return np.fromiter(map(sys.intern, names), dtype=object, count=len(names))


LABEL_READERS: Mapping[str, Callable[[bytes, str], np.ndarray]] = {
    "binary": read_binary,
    "multiclass": read_classes,
    "regression": read_targets,
    "next_symbol": read_next_symbols,
}


def write_labels(labels: np.ndarray) -> bytes:
    return "".join(f"{label}\n" for label in labels.tolist()).encode()


def _iter_numbers(
    content: bytes, file: str, is_valid: Callable[[np.ndarray], np.ndarray], expected: str
) -> Iterator[np.ndarray]:
    line = 1
    for block, following in pairwise(chain(iter_text_blocks(content), [""])):
        text = block if following else block.rstrip()
        cells = split_lines(text).str.strip_chars()
        values = cast_to_floats(cells if text else cells.clear())
        if not (valid_mask := is_valid(values)).all():
            row = int(valid_mask.argmin())
            if not cells[row]:
                raise make_empty_line_error(file, line + row, expected)
            message = f"Found {quote_text(cells[row])}. Write {expected} on each line."
            raise FileError(file, message, line + row)
        line += len(values)
        yield values
