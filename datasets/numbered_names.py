from collections.abc import Iterator
from itertools import count


def iter_numbered_names(stem: str, separator: str = "-") -> Iterator[str]:
    """Candidates for an unused name, without end: `stem`, `stem-2`, `stem-3` and so on."""
    yield stem
    yield from (f"{stem}{separator}{number}" for number in count(2))
