"""Find a table's columns by name, and report the missing ones."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NoReturn

from client.errors import FileError
from client.formats.text import quote_text

MAX_NAMES_SHOWN = 8
# The names that pandas, polars and R give a positional index.
INDEX_NAMES = {"", "unnamed: 0", "index", "level_0"}


class ColumnNames:
    """A header. A name matches exactly or, failing that, in any letter case and spacing."""

    def __init__(self, file: str, line: int, names: Sequence[str]) -> None:
        self.file, self.line, self.names = file, line, [name.strip() for name in names]
        self._by_key: defaultdict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(self.names):
            self._by_key[_normalize_name(name)].append(index)

    def has_name(self, name: str) -> bool:
        return _normalize_name(name) in self._by_key

    def find_index(self, *names: str) -> int | None:
        """The column of the first of `names` that the header has."""
        for name in names:
            similar = self._by_key.get(_normalize_name(name), [])
            indices = [i for i in similar if self.names[i] == name.strip()] or similar
            if len(indices) > 1:
                self.reject(f"The column {quote_text(name)} is repeated. Keep one.")
            if indices:
                return indices[0]
        return None

    def require_indices(self, names: Sequence[str], advice: str) -> list[int]:
        """A different column for each of `names`."""
        found = {name: self.find_index(name) for name in names}
        owners: dict[int | None, str] = {}
        for name, index in found.items():  # of names that match one column, the exact one has it
            if index is not None and (index not in owners or self.names[index] == name):
                owners[index] = name
        if missing := [name for name, index in found.items() if owners.get(index) != name]:
            noun = f"{len(missing):,} columns are" if missing[1:] else "A column is"
            self.reject(f"{noun} missing: {join_names(missing)}. {advice}")
        return [index for name in names if (index := found[name]) is not None]

    def without_column(self, index: int) -> ColumnNames:
        """The other columns keep their indices."""
        return ColumnNames(
            self.file, self.line, [*self.names[:index], "", *self.names[index + 1 :]]
        )

    def list_data_indices(self) -> list[int]:
        """All columns but a positional index."""
        return [i for i, name in enumerate(self.names) if name.lower() not in INDEX_NAMES]

    def reject(self, message: str) -> NoReturn:
        raise FileError(self.file, message, self.line)


def join_names(names: Iterable[str]) -> str:
    names = list(names)
    listed = ", ".join(map(quote_text, names[:MAX_NAMES_SHOWN]))
    return listed + ", …" * (len(names) > MAX_NAMES_SHOWN)


def _normalize_name(name: str) -> str:
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFC", name).casefold()).strip()
