"""Validate JSON against a type, within limits on its nesting and on the size of a list's item."""

import json
import re
from collections.abc import Iterator
from typing import NoReturn

import numpy as np
from pydantic import TypeAdapter, ValidationError

from client.errors import FileError
from client.formats.text import decode_text, quote_text
from scoring.decompression import MB
from scoring.tables import InputFile

MAX_DEPTH = 32
MAX_ITEM_BYTES = 4 * MB
BLOCK_BYTES = MB // 4  # bounds memory, and changes no result

_OPENING, _CLOSING, _QUOTE, _COMMA = 1, -1, 2, 3
_CODES = {"[": _OPENING, "{": _OPENING, "]": _CLOSING, "}": _CLOSING, '"': _QUOTE, ",": _COMMA}
_CODE_TABLE = bytes(_CODES.get(chr(byte), 0) % 256 for byte in range(256))


def encode_as_utf8(file: InputFile) -> InputFile:
    if file.content.isascii():
        return file
    return InputFile(file.name, decode_text(file.content).encode(errors="replace"))


def parse_document[T](file: InputFile, adapter: TypeAdapter[T], advice: str) -> T:
    """`file` is UTF-8. `advice` ends the message for a missing key or a value of the wrong type."""
    for _ in _iter_separators(file):  # checks the depth
        pass
    try:
        return adapter.validate_json(file.content)
    except ValidationError as error:
        _reject(file, error, advice)


def iter_item_batches[T](
    file: InputFile, adapter: TypeAdapter[list[T]], advice: str
) -> Iterator[list[T]]:
    """`parse_document` for a file that starts with `[`, a few thousand items at a time."""
    content, item_count = file.content, 0
    start = content.index(b"[")
    for end in (*_iter_separators(file), len(content)):
        if end - start > MAX_ITEM_BYTES + 2 * BLOCK_BYTES:
            message = f"An item is larger than {MAX_ITEM_BYTES // MB} MB. {advice}"
            raise FileError(file.name, message)
        is_last = end == len(content)
        try:
            items = adapter.validate_json(
                b"[%b%b" % (content[start + 1 : end], b"]" * (not is_last))
            )
        except ValidationError as error:
            _reject(file, error, advice, start, item_count)
        if not items and (item_count or not is_last):
            _reject_syntax(file, "a comma without an item", start)
        start, item_count = end, item_count + len(items)
        yield items


def _iter_separators(file: InputFile) -> Iterator[int]:
    """The offset of each block's last comma of the outermost value. Rejects deep nesting."""
    content = file.content.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    depth, is_in_string = 0, False
    for start in range(0, len(content), BLOCK_BYTES):
        codes = np.frombuffer(content[start : start + BLOCK_BYTES].translate(_CODE_TABLE), np.int8)
        offsets = np.flatnonzero(codes != 0)
        codes = codes[offsets]
        if not len(codes):
            continue
        in_string: np.ndarray = np.logical_xor.accumulate(codes == _QUOTE) ^ is_in_string
        codes *= ~in_string
        depths: np.ndarray = depth + (codes * (codes <= _OPENING)).cumsum(dtype=np.int32)
        if depths.max() > MAX_DEPTH:
            message = f"This JSON is nested more than {MAX_DEPTH} levels deep. Remove unused keys."
            raise FileError(file.name, message)
        depth, is_in_string = int(depths[-1]), bool(in_string[-1])
        if len(commas := offsets[(codes == _COMMA) & (depths == 1)]):
            yield start + int(commas[-1])


def _reject(
    file: InputFile, error: ValidationError, advice: str, offset: int = 0, item_count: int = 0
) -> NoReturn:
    """The parsed text starts at `offset` in `file`, after `item_count` items."""
    details = error.errors()[0]
    if syntax := re.fullmatch(r"Invalid JSON: (.*) at line (\d+) column (\d+)", details["msg"]):
        for _ in range(int(syntax[2]) - 1):
            offset = file.content.index(b"\n", offset) + 1
        _reject_syntax(file, syntax[1], offset + max(int(syntax[3]) - 1, 0))
    path = list(details["loc"])
    if details["type"] == "missing" and isinstance(path[-1], str):
        found = f"The key {quote_text(str(path.pop()))} is missing"
    else:
        value = details["input"]
        found = f"Found {quote_text(value if isinstance(value, str) else json.dumps(value))}"
    location = ""
    if index := next((i for i, key in enumerate(path, 1) if isinstance(key, int)), 0):
        location = describe_item(
            item_count + int(path[index - 1]) + 1, *map(str, path[: index - 1])
        )
    if keys := [key for key in path[index : index + 1] if isinstance(key, str)]:
        found += f" as `{keys[0]}`"
    raise FileError(file.name, f"{location}{found}. {advice}")


def describe_item(number: int, key: str = "") -> str:
    """The start of a message about an item of the list at `key`."""
    return f"Item {number:,} of `{key}`: " if key else f"Item {number:,}: "


def _reject_syntax(file: InputFile, cause: str, offset: int) -> NoReturn:
    column = offset - file.content.rfind(b"\n", 0, offset)
    advice = "It may be truncated." if "EOF" in cause else "Write it with a JSON library."
    message = f"This is not valid JSON: {cause} at column {column:,}. {advice}"
    raise FileError(file.name, message, file.content.count(b"\n", 0, offset) + 1)
