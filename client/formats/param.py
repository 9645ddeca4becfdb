"""NAME.param: what kind of data a dataset holds, and how much."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..errors import FileError
from .text import decode_text, quote_text

SPLITS = ("train", "valid", "test")
COLUMN_TYPES = ("integer", "number", "text")
DENSE_DATA_TYPE = "non-sparse"
Settings = dict[str, tuple[int, str]]  # the line number and the value, by key


@dataclass(frozen=True)
class Param:
    kind: str
    features: int | None
    rows: Mapping[str, int]
    task: str = "binary"
    positives: Mapping[str, int] = field(default_factory=dict)
    checksums: Mapping[str, float] = field(default_factory=dict)
    column_types: tuple[str, ...] = ()
    """For a table, so that a column has the same type in every split."""
    alphabet: str = ""
    """For strings of letters, in upper case."""


def read_param(content: bytes, file: str) -> Param:
    settings: Settings = {}
    counts: dict[str, dict[str, float]] = {}
    columns: list[str] = []
    for number, line in enumerate(decode_text(content).lower().split("\n"), 1):
        words = line.split()
        if ":" in line:
            key, _, value = line.partition(":")
            settings[" ".join(key.split())] = number, value.strip()
        elif "tot_ex" in words:
            columns = words
        elif words and words[0] in SPLITS:
            counts[words[0]] = _parse_counts(words[1:], columns, file, number)

    if missing := [split.title() for split in SPLITS if split not in counts]:
        raise FileError(file, f"Add a row of counts for {', '.join(missing)}.")

    def get_column(name: str) -> dict[str, float]:
        return {split: counts[split][name] for split in SPLITS if name in counts[split]}

    kind = _parse_kind(settings, file)
    return Param(
        kind=kind,
        features=_parse_feature_count(settings, kind, file),
        rows={split: int(count) for split, count in get_column("tot_ex").items()},
        task=settings.get("task", (0, "binary"))[1],
        positives={split: int(count) for split, count in get_column("pos_ex").items()},
        checksums=get_column("check_sum"),
        column_types=_parse_column_types(settings, file),
        alphabet=_parse_alphabet(settings, file) if kind == "letters" else "",
    )


def _parse_counts(words: list[str], columns: list[str], file: str, line: int) -> dict[str, float]:
    if not columns:
        raise FileError(file, "Put a header with a Tot_ex column above the counts.", line)
    patterns = [r"-?\d{1,30}(\.\d*)?" if name == "check_sum" else r"\d{1,12}" for name in columns]
    if len(words) != len(columns) or not all(map(re.fullmatch, patterns, words)):
        message = f"Found {quote_text(' '.join(words))}. Give a number for each of {columns}."
        raise FileError(file, message, line)
    return dict(zip(columns, map(float, words), strict=True))


def _parse_kind(settings: Settings, file: str) -> str:
    from . import FORMATS  # whose readers take a Param

    line, text = settings.get("data type", (None, ""))
    kind = re.sub(r"[\s_]+", "-", text).replace(DENSE_DATA_TYPE, "dense")
    if kind not in FORMATS:
        message = f"The data type is {quote_text(text)}. After 'Data type:', write one of "
        raise FileError(file, message + ", ".join(FORMATS) + ".", line)
    return kind


def _parse_feature_count(settings: Settings, kind: str, file: str) -> int | None:
    line, text = settings.get("number of features", (None, ""))
    if line is None and not kind.startswith(("dense", "letters", "sparse")):
        return None
    if not re.fullmatch(r"[1-9]\d{0,8}", text):
        message = f"Found {quote_text(text)}. After 'Number of features:', write a whole number."
        raise FileError(file, message, line)
    return int(text)


def _parse_column_types(settings: Settings, file: str) -> tuple[str, ...]:
    line, text = settings.get("column types", (None, ""))
    if unknown := [word for word in text.split() if word not in COLUMN_TYPES]:
        message = f"Found {quote_text(unknown[0])}. A column's type is one of "
        raise FileError(file, message + ", ".join(COLUMN_TYPES) + ".", line)
    return tuple(text.split())


def _parse_alphabet(settings: Settings, file: str) -> str:
    line, text = settings.get("alphabet", (None, ""))
    alphabet = re.sub(r"[\s,]", "", text)
    if not re.fullmatch(r"[!-~]+", alphabet) or len(set(alphabet)) < len(alphabet):
        advice = "After 'Alphabet:', write each letter once, like ACGT."
        raise FileError(file, f"Found {quote_text(text)}. {advice}", line)
    return alphabet.upper()


def write_param(param: Param) -> bytes:
    """A binary task on a matrix comes out as in the 2006 challenge, byte for byte."""
    lines = [f"Data type: {DENSE_DATA_TYPE if param.kind == 'dense' else param.kind}"]
    if param.task != "binary":
        lines.append(f"Task: {param.task}")
    if param.features is not None:
        lines.append(f"Number of features: {param.features}")
    if param.alphabet:
        lines.append(f"Alphabet: {param.alphabet}")
    if param.column_types:
        lines.append(f"Column types: {' '.join(param.column_types)}")

    negatives = {split: param.rows[split] - count for split, count in param.positives.items()}
    columns: list[tuple[str, Mapping[str, float], str]] = [
        ("Pos_ex", param.positives, "5d"),
        ("Neg_ex", negatives, "5d"),
        ("Tot_ex", param.rows, "5d"),
        ("Check_sum", param.checksums, ".2f"),
    ]
    columns = [column for column in columns if column[1]]
    lines.append("Number of examples and check-sums:")
    lines.append("\t".join(["     ", *(name for name, _, _ in columns)]))
    for title, splits in [*((split.title(), [split]) for split in SPLITS), ("All  ", SPLITS)]:
        cells = (format(sum(values[s] for s in splits), style) for _, values, style in columns)
        lines.append("\t".join([title, *cells]))
    return "\n".join([*lines, ""]).encode()
