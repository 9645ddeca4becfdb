"""The base classes of errors for invalid input. `client` may import no other package."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    """One defect in the input. `message` states what was found and how to fix it."""

    message: str
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        location = f"{self.file}, line {self.line}" if self.line else self.file
        return f"{location}: {self.message}" if self.file else self.message


class InputError(Exception):
    """Invalid input, reported to the user without a traceback."""

    def __init__(self, message: str) -> None:
        self.problems = [Problem(message)]

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class FileError(InputError):
    """A defect in `file`, at `line` if that is known."""

    def __init__(self, file: str, message: str, line: int | None = None) -> None:
        self.problems = [Problem(message, file, line)]


class CombinedError(InputError):
    """Problems that were collected to be reported together."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        self.args = (self.problems,)  # for pickling, which a generator does not support


@contextmanager
def collect_errors(problems: list[Problem]) -> Iterator[None]:
    """Append the problems of an `InputError` in the block to `problems`, and continue."""
    try:
        yield
    except InputError as error:
        problems += error.problems
