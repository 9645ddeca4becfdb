"""Parse file names with a language pair and a language suffix, such as `newstest.de-en.de`."""

import re
from typing import NamedTuple

_NAME = re.compile(
    r"(?P<stem>(?:.*[^a-z])?(?P<source>[a-z]{2,3})[-_2](?P<target>[a-z]{2,3})(?:[^a-z/][^/]*)?)"
    r"\.(?P<language>(?P=source)|(?P=target))(?:\.txt)?(?:\.(?:gz|bz2|xz|zst))?"
)


class ParallelName(NamedTuple):
    stem: str
    """The path before the language suffix, which both files of a pair share."""
    language: str
    is_source: bool


def parse_parallel_name(path: str) -> ParallelName | None:
    """Return None unless the suffix of `path` is one language of a pair in `path`."""
    match = _NAME.fullmatch(path.lower())
    if not match or match["source"] == match["target"]:
        return None
    return ParallelName(match["stem"], match["language"], match["language"] == match["source"])
