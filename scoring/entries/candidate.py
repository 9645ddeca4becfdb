"""One interpretation of a file's columns, and the choice among several."""

from collections.abc import Callable
from dataclasses import dataclass

from client.errors import FileError, InputError
from scoring.column import Column


@dataclass(frozen=True)
class ParseCandidate:
    """One interpretation of a file, in the order of the dataset's rows."""

    values: Column
    scores: Column | None = None
    comma_meaning: str = "a column separator"
    # One column under a header that names several. Only stored entries are read this way.
    contradicts_header: bool = False


def select_candidate[T](
    candidates: list[ParseCandidate],
    read: Callable[[ParseCandidate], T],
    are_equal: Callable[[T, T], bool],
) -> tuple[ParseCandidate, T]:
    """The candidate that `read` accepts, and its result. Several must agree."""
    parsed: list[tuple[ParseCandidate, T]] = []
    errors = []
    for candidate in candidates:
        if parsed and candidate.contradicts_header:
            continue
        try:
            parsed.append((candidate, read(candidate)))
        except InputError as error:
            errors.append(error)
    if not parsed:
        raise errors[0]
    (candidate, prediction), *others = parsed
    for alternative, other in others:
        if not are_equal(prediction, other):
            message = (
                f"The comma fits as {candidate.comma_meaning} and as {alternative.comma_meaning}. "
                "Write numbers with a decimal point and no thousands mark, and name any index "
                "column `id`."
            )
            raise FileError(candidate.values.file, message)
    return candidate, prediction
