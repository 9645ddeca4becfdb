"""A task type's part in the 2006 layout, whose files hold one value a line."""

from collections.abc import Callable

import numpy as np

from client.entry import Prediction
from scoring.column import Column


class PositionalFormat:
    """A task supports the layout if it implements `read_labels` and `read_values`."""

    format_help: str
    has_scores = False
    # Whether every line, an empty one too, is one prediction, with no header and no columns.
    whole_lines = False
    # False where the training rows are their own labels, as whole sequences are. Then nobody
    # predicts that split, and a table's column cannot be the target.
    supervised = True

    @property
    def supports_2006_layout(self) -> bool:
        return type(self).read_labels is not PositionalFormat.read_labels

    def read_labels(self, content: bytes, file: str) -> np.ndarray:
        raise NotImplementedError

    def read_values(self, column: Column, labels: np.ndarray | None) -> np.ndarray:
        """Predicted values, in the form of the example `labels`. Raises InputError."""
        raise NotImplementedError

    def make_label_predicate(self, labels: np.ndarray | None) -> Callable[[str], bool]:
        """A predicate for whether non-numeric text is a prediction, and so not a header."""
        return lambda cell: False

    def check_values(self, column: Column, values: np.ndarray, train_labels: np.ndarray) -> None:
        """Reject values that the training labels rule out."""

    def check_against_features(self, column: Column, values: np.ndarray, features: int) -> None:
        """Reject values that the .param file's number of features rules out."""

    def to_categories(self, values: np.ndarray) -> np.ndarray:
        """Labels or predictions in groups that can be compared for equality."""
        return values

    def find_errors(self, labels: np.ndarray, values: np.ndarray) -> np.ndarray:
        """A mask of the mispredicted rows, for the similarity report."""
        return values != self.predict_perfect(labels).values

    def predict_perfect(self, labels: np.ndarray) -> Prediction:
        return Prediction(labels)

    def predict_constant(self, train_labels: np.ndarray, rows: int) -> Prediction:
        """The commonest training label for every row."""
        names, counts = np.unique(train_labels, return_counts=True)
        return Prediction(np.full(rows, names[counts.argmax()], dtype=names.dtype))

    def predict_random(
        self, train_labels: np.ndarray, rows: int, rng: np.random.Generator
    ) -> Prediction:
        """Training labels drawn at random."""
        return Prediction(rng.choice(train_labels, rows))
