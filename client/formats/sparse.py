"""A matrix written as its non-zero cells: `index` if binary, otherwise `index:value`."""

import re
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from ..errors import FileError
from .param import Param
from .text import decode_text, quote_text

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_CELL_FORMATS = {
    "sparse-binary": (r"[0-9]{1,9}+", "feature numbers such as 3 17"),
    "sparse-integer": (r"[0-9]{1,9}+:[+-]?[0-9]{1,15}+", "index:value pairs such as 3:1 17:42"),
}


def read_matrix(content: bytes, file: str, param: Param) -> "csr_matrix":
    from scipy.sparse import csr_matrix

    values, columns, row_starts = _parse_csr_arrays(content, file, param)
    shape = len(row_starts) - 1, param.features
    return csr_matrix((values, columns, row_starts), shape=shape, dtype=np.float64)


def count_rows(content: bytes, file: str, param: Param) -> int:
    _, _, row_starts = _parse_csr_arrays(content, file, param)
    return len(row_starts) - 1


def write_binary(matrix: "csr_matrix") -> bytes:
    matrix = matrix.sorted_indices()
    return _join_rows(list(map(str, (matrix.indices + 1).tolist())), matrix.indptr)


def write_integer(matrix: "csr_matrix") -> bytes:
    matrix = matrix.sorted_indices()
    pairs = zip(matrix.indices.tolist(), matrix.data.tolist(), strict=True)
    return _join_rows([f"{column + 1}:{int(value)}" for column, value in pairs], matrix.indptr)


def _join_rows(cells: list[str], row_starts: np.ndarray) -> bytes:
    lines = (" ".join(cells[start:end]) + "\n" for start, end in pairwise(row_starts))
    return "".join(lines).encode()


def _parse_csr_arrays(content: bytes, file: str, param: Param) -> tuple[np.ndarray, ...]:
    """The values, column indices and row offsets of a CSR matrix."""
    text = decode_text(content)
    cell, example = _CELL_FORMATS[param.kind]
    valid = re.match(rf"[ \t\n]*+(?:{cell}(?:[ \t\n]++|\Z))*+", text)
    if valid and valid.end() < len(text):
        found = re.split(r"[ \t\n]", text[valid.end() :], maxsplit=1)[0]
        message = f"Found {quote_text(found)}. Write {example}, separated by spaces."
        raise FileError(file, message, text.count("\n", 0, valid.end()) + 1)

    lines = text.removesuffix("\n").split("\n") if text else []
    row_starts = np.cumsum([0, *(len(line.split()) for line in lines)])
    numbers = np.fromstring(text.replace(":", " ").strip(), dtype=np.int64, sep=" ")
    if param.kind == "sparse-binary":
        indices, values = numbers, np.ones_like(numbers)
    else:
        indices, values = numbers[::2], numbers[1::2]

    rows = np.repeat(np.arange(len(lines)), np.diff(row_starts))
    is_invalid = (indices < 1) | (indices > (param.features or 0))
    is_invalid[1:] |= (np.diff(indices) <= 0) & (np.diff(rows) == 0)
    if is_invalid.any():
        first = is_invalid.argmax()
        message = (
            f"Feature {indices[first]} is out of order or range. List each feature once, "
            f"in ascending order, from 1 to {param.features}."
        )
        raise FileError(file, message, int(rows[first]) + 1)
    return values, indices - 1, row_starts
