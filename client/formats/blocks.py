"""Stream a file with one row per line, in blocks of bounded size."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import IO

from ..errors import CombinedError, InputError
from .text import open_text

BLOCK_ROWS = 8192


def read_blocks[Rows](
    stream: IO[bytes], file: str, read: Callable[[bytes, str], Rows], size: int = BLOCK_ROWS
) -> Iterator[Rows]:
    """Call `read` on `size` lines at a time. It must reject an empty line before the end."""
    line_offset = 0
    with open_text(stream) as text:
        while lines := list(islice(text, size)):
            if lines[-1].isspace():  # let `read` see whether anything follows the gap
                lines += islice((line for line in text if not line.isspace()), 1)
            if all(map(str.isspace, lines)):
                return
            try:
                rows = read("".join(lines).encode(), file)
            except InputError as error:
                shifted = (replace(p, line=p.line and p.line + line_offset) for p in error.problems)
                raise CombinedError(shifted) from None
            yield rows
            line_offset += len(lines)
