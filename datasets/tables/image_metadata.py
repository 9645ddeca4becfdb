"""Remove comments and timestamps from PNG and JPEG files, without decoding the pixels."""

import re

_PNG_SIGNATURE, _JPEG_SIGNATURE = b"\x89PNG\r\n\x1a\n", b"\xff\xd8"
_PNG_METADATA_CHUNKS = {b"tEXt", b"zTXt", b"iTXt", b"tIME", b"eXIf"}
_APP1, _APP13, _COMMENT, _START_OF_SCAN = 0xE1, 0xED, 0xFE, 0xDA
_EXIF_ORIENTATION = re.compile(
    rb"\x01\x12\0\x03\0\0\0\x01\0([\x01-\x08])|\x12\x01\x03\0\x01\0\0\0([\x01-\x08])\0"
)
_ORIENTATION_SEGMENT = (
    b"\xff\xe1\0\x22Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0%b\0\0\0\0\0\0"
)


def strip_metadata(content: bytes) -> bytes:
    """Other formats are returned unchanged. A JPEG keeps its Exif orientation."""
    if content.startswith(_PNG_SIGNATURE):
        return _strip_png(content)
    return _strip_jpeg(content) if content.startswith(_JPEG_SIGNATURE) else content


def _strip_png(content: bytes) -> bytes:
    parts, start = [_PNG_SIGNATURE], len(_PNG_SIGNATURE)
    while start < len(content):
        end = start + 12 + int.from_bytes(content[start : start + 4])
        if content[start + 4 : start + 8] not in _PNG_METADATA_CHUNKS:
            parts.append(content[start:end])
        start = end
    return b"".join(parts)


def _strip_jpeg(content: bytes) -> bytes:
    parts, start = [_JPEG_SIGNATURE], len(_JPEG_SIGNATURE)
    while start + 4 <= len(content) and content[start] == 0xFF:
        marker = content[start + 1]
        if marker in (_START_OF_SCAN, 0xFF):
            break
        segment = content[start : start + 2 + int.from_bytes(content[start + 2 : start + 4])]
        if marker not in (_APP1, _APP13, _COMMENT):
            parts.append(segment)
        elif segment[4:8] == b"Exif":
            match = _EXIF_ORIENTATION.search(segment)
            if match and (orientation := match[1] or match[2]) != b"\x01":
                parts.append(_ORIENTATION_SEGMENT % orientation)
        start += len(segment)
    return b"".join([*parts, content[start:]])
