"""Measure a Parquet file from its page headers, before anything is decompressed.

polars allocates what a page header declares, and exposes neither those nor the footer. Both are
structs in Thrift's compact protocol, whose field ids are defined in parquet.thrift.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

MAX_THRIFT_VALUES = 3_000_000
# The encoding in which a value repeats a prefix of the last: its size has no bound.
DELTA_BYTE_ARRAY = 7

_TRUE, _FALSE, _BYTE, _DOUBLE, _BINARY, _LIST, _SET, _STRUCT = 1, 2, 3, 7, 8, 9, 10, 12
_INTEGERS = (4, 5, 6)
# By the field id of each page type in PageHeader: the field id of its encoding.
_ENCODING_FIELDS = {5: 2, 7: 2, 8: 4}


class Page(NamedTuple):
    byte_count: int
    """After decompression."""
    value_count: int
    encoding: int


def iter_pages(content: bytes) -> Iterator[Page]:
    """Raises ValueError if `content` is corrupt."""
    reader = _ThriftReader(content)
    try:
        footer = reader.read_struct(len(content) - 8 - int.from_bytes(content[-8:-4], "little"))
        if sum(abs(row_group[3]) for row_group in footer[4]) != footer[3]:
            raise ValueError("the row groups do not add up to the file's row count")
        for chunk in (column[3] for row_group in footer[4] for column in row_group[1]):
            position = chunk.get(11) or chunk[9]  # the dictionary page, or the first data page
            end = position + chunk[7]
            while position < end:
                header = reader.read_struct(position)
                kind = next(field for field in _ENCODING_FIELDS if field in header)
                page = Page(header[2], header[kind][1], header[kind][_ENCODING_FIELDS[kind]])
                if min(header[3], *page) < 0:
                    raise ValueError("negative size")
                position = reader.position + header[3]
                yield page
    except (LookupError, TypeError, AttributeError, StopIteration, RecursionError) as error:
        raise ValueError("invalid Parquet metadata") from error


class _ThriftReader:
    def __init__(self, content: bytes) -> None:
        self.content, self.position, self.value_count = content, 0, 0

    def read_struct(self, position: int) -> dict[int, Any]:
        if position < 0:
            raise ValueError("negative offset")
        self.position = position
        fields, field_id = {}, 0
        while header := self._read_byte():
            field_id = field_id + (header >> 4) if header >> 4 else self._read_integer()
            kind = header & 15
            fields[field_id] = self._read_value(kind, is_field=True)
        return fields

    def _read_value(self, kind: int, is_field: bool = False) -> Any:
        self.value_count += 1
        if self.value_count > MAX_THRIFT_VALUES:
            raise ValueError("too much metadata")
        if kind in _INTEGERS:
            return self._read_integer()
        if kind == _STRUCT:
            return self.read_struct(self.position)
        if kind in (_LIST, _SET):
            header = self._read_byte()
            length = self._read_varint() if header >> 4 == 15 else header >> 4
            return [self._read_value(header & 15) for _ in range(length)]
        if kind == _BINARY:
            size = self._read_varint()
        else:  # a boolean field has its value in the header
            size = {_TRUE: not is_field, _FALSE: not is_field, _BYTE: 1, _DOUBLE: 8}[kind]
        self.position += size
        return None

    def _read_integer(self) -> int:
        zigzag = self._read_varint()
        return (zigzag >> 1) ^ -(zigzag & 1)

    def _read_varint(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self._read_byte()
            value |= (byte & 127) << shift
            if byte < 128:
                return value
        raise ValueError("varint too long")

    def _read_byte(self) -> int:
        self.position += 1
        return self.content[self.position - 1]
