"""The five likeliest symbols to follow a prefix. Targets and rankings are both held as text."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from client.entry import Prediction
from client.errors import InputError
from client.formats.symbols import (
    END,
    RANKING_LENGTH,
    SYMBOL,
    format_target,
    parse_target,
    read_next_symbols,
)
from client.formats.text import quote_text
from scoring.analysis.label_errors import find_suspected_items
from scoring.column import Column
from scoring.tasks.base import TaskType

if TYPE_CHECKING:
    from scoring.entries.schema import PredictionSchema


class NextSymbol(TaskType):
    name = "next_symbol"
    default_metrics = ("ndcg5",)
    whole_lines = True
    supervised = False
    format_help = (
        "`NAME_SPLIT.resu` holds one ranking a line, for each prefix in the order of the data "
        "file, with no header. A ranking is up to five symbols, the likeliest first, such as "
        "`3 11 -1 0 7`. Symbols are whole numbers counted from 0, and `-1` is the end of the "
        "sequence. An empty line scores 0. The training split needs no predictions."
    )

    def read_labels(self, content: bytes, file: str) -> np.ndarray:
        return read_next_symbols(content, file)

    def read_values(self, column: Column, labels: np.ndarray | None) -> np.ndarray:
        # Spreadsheets add separators and quotes, and a printed list has brackets.
        cells = column.cells.str.replace_all(r'[\s,;"\[\]]+', " ").str.strip_chars()
        column.refuse(
            ~cells.str.contains(rf"^(?:{SYMBOL}(?: {SYMBOL})*)?$").to_numpy(),
            "Write symbols as whole numbers without a decimal point, and -1 for the end, "
            "like this: 3 11 -1 0 7.",
        )
        column.refuse(
            cells.str.count_matches(" ").to_numpy() >= RANKING_LENGTH,
            f"Write at most {RANKING_LENGTH} symbols, with no row number before them.",
        )
        return np.array(cells.to_list(), dtype=str)

    def check_against_features(self, column: Column, values: np.ndarray, features: int) -> None:
        symbols = pl.Series(values).str.extract_all(SYMBOL).cast(pl.List(pl.Int64))
        column.refuse(
            symbols.list.max().fill_null(END).to_numpy() >= features,
            f"This dataset's symbols run from 0 to {features - 1}. For the end, write -1.",
        )

    def to_categories(self, values: np.ndarray) -> np.ndarray:
        """The first symbol of each ranking."""
        return np.strings.partition(values.astype(str), " ")[0]

    def find_errors(self, labels: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Rows whose likeliest symbol is not ranked first."""
        return self.to_categories(values) != self.to_categories(self.predict_perfect(labels).values)

    def find_suspected_errors(
        self, targets: pl.DataFrame, entries: Sequence[pl.DataFrame], schema: PredictionSchema
    ) -> pl.DataFrame:
        """Only the first symbols are compared."""
        perfect = self.make_perfect_predictions(targets, schema)
        first = pl.col("prediction").str.split(" ").list.first()
        symbols = [frame.select(first) for frame in (perfect, *entries)]
        found = find_suspected_items(symbols[0].to_series(), symbols[1:])
        return found.filter(pl.col("corrected") != "")

    def correct_target(
        self, target: Any, item: str, corrected: str, schema: PredictionSchema
    ) -> Any:
        if not re.fullmatch(SYMBOL, corrected):
            raise InputError(f"Found {quote_text(corrected)}. Write one symbol, or -1 for the end.")
        return format_target({int(corrected): 1.0})

    def predict_perfect(self, labels: np.ndarray) -> Prediction:
        rankings = [_format_ranking(Counter(parse_target(target))) for target in labels]
        return Prediction(np.array(rankings))

    def predict_constant(self, train_labels: np.ndarray, rows: int) -> Prediction:
        return Prediction(np.full(rows, _format_ranking(_sum_probabilities(train_labels))))

    def predict_random(
        self, train_labels: np.ndarray, rows: int, rng: np.random.Generator
    ) -> Prediction:
        """Symbols drawn as often as they follow in training."""
        symbols, totals = map(np.array, zip(*_sum_probabilities(train_labels).items(), strict=True))
        drawn = rng.choice(symbols, (rows, RANKING_LENGTH), p=totals / totals.sum())
        return Prediction(np.array([_format_ranking(Counter(row)) for row in drawn.tolist()]))


def _sum_probabilities(targets: np.ndarray) -> Counter[int]:
    totals: Counter[int] = Counter()
    for target in targets:
        totals.update(parse_target(target))
    return totals


def _format_ranking(weights: Counter[int]) -> str:
    return " ".join(str(symbol) for symbol, _ in weights.most_common(RANKING_LENGTH))


TASK = NextSymbol()
