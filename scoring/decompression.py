"""Bounded decompression, for every reader of untrusted archives."""

import io
import lzma
import struct
import tarfile
import zipfile
import zlib
from compression import zstd
from typing import IO

from client.errors import FileError

MB = 2**20
# For the other methods, zipfile cannot bound the output of one read.
BOUNDED_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
CORRUPTION_ERRORS = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, zstd.ZstdError),
    *(struct.error, EOFError, OSError, OverflowError, RuntimeError, ValueError),
)


def check_zip_member(member: zipfile.ZipInfo, file: str) -> None:
    if member.flag_bits & 1:
        raise FileError(file, "This zip is encrypted. Create it without a password.")
    if member.compress_type not in BOUNDED_ZIP_METHODS:
        raise FileError(file, "This zip's compression method is unsupported. Use Deflate.")


def read_bounded(stream: IO[bytes], max_bytes: int) -> bytes:
    """Read to the end, or until the result exceeds `max_bytes`. The caller checks its length."""
    content = io.BytesIO()  # grows in place; joining chunks would take twice the memory
    while content.tell() <= max_bytes and (chunk := stream.read(MB)):
        content.write(chunk)
    return content.getvalue()
