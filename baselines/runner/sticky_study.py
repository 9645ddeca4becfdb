"""Three questions about the five-layer network, answered on freshly generated sticky strings."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from baselines.blending.folds import FOLD_COUNT, split_folds
from baselines.runner.text_tables import format_confusion_tables, format_table
from baselines.vectors.dense_network import WIDTHS, DenseNetwork
from client.progress import Progress, ignore_progress
from datasets.recipes.sticky import MUTATION_RATES, strings
from scoring.confusion import ConfusionMatrix
from scoring.metrics.multiclass import compute_accuracy, compute_multiclass_ber

NETWORK_WIDTHS = ((32, 16, 16, 16), WIDTHS)
ROW_DIVISORS = (64, 16, 4, 1)
"""The training sets have all the rows, divided by these."""
FIT_COUNT = len(NETWORK_WIDTHS) * len(ROW_DIVISORS) + 1 + FOLD_COUNT


class StickyStudy:
    def __init__(self, rows: int, seed: int = 0, progress: Progress = ignore_progress) -> None:
        self.rows, self.seed, self.progress, self.fit_count = rows, seed, progress, 0
        rng, sizes = np.random.default_rng(seed), (rows, rows // 2)
        self.train, self.test = (strings.generate_balanced(size, rng) for size in sizes)
        self.random_train, self.random_test = (strings.generate_uniform(n, rng) for n in sizes)
        rates = MUTATION_RATES.values()
        self.noisy = {rate: strings.generate_mutated(rows // 2, rate, rng) for rate in rates}
        self.get_model = cache(self._fit_first_rows)

    def format_sections(self) -> list[str]:
        X, y = self.test
        return [
            "1. How does accuracy grow with the training set, against the number of weights?\n",
            self.format_learning_curve(),
            "2. Random strings or well-chosen ones, in equal classes: for training, for testing?\n",
            self.format_sampling_table(),
            "3. Does five-fold cross-validation agree with a separate test set?\n",
            self.format_validation_table(),
            "The largest network, on fresh strings at rate 0\n",
            format_confusion_tables(y, self.get_model(self.rows, WIDTHS).predict(X)),
            "The same network by mutation rate: recall, with the rows of each class in brackets\n",
            self.format_noise_table(),
        ]

    def format_learning_curve(self) -> str:
        lines: list[list[object]] = [["Weights", "Rows", "Rows a weight", "Training", "Test"]]
        for widths in NETWORK_WIDTHS:
            for rows in (self.rows // divisor for divisor in ROW_DIVISORS):
                model = self.get_model(rows, widths)
                scores = model.score(*(part[:rows] for part in self.train)), model.score(*self.test)
                lines.append([model.weights_, rows, f"{rows / model.weights_:.2f}", *scores])
        return format_table(lines)

    def format_sampling_table(self) -> str:
        lines: list[list[object]] = [["Trained on", "Tested on", "Accuracy", "BER"]]
        models = {
            "random": self._fit(*self.random_train),
            "well-chosen": self.get_model(self.rows, WIDTHS),
        }
        for trained, model in models.items():
            for tested, (X, y) in zip(models, (self.random_test, self.test), strict=True):
                lines.append([trained, tested, *_compute_scores(y, model.predict(X))])
        return format_table(lines)

    def format_validation_table(self) -> str:
        """On fewer rows, where the network still errs and two estimates can differ."""
        rows = self.rows // ROW_DIVISORS[-2]
        X, y = (part[:rows] for part in self.train)
        scores = [
            self._fit(X[train], y[train]).score(X[test], y[test])
            for train, test in split_folds(y, self.seed)
        ]
        lines: list[list[object]] = [
            [f"Estimate, with {rows:,} training rows", "Accuracy"],
            *([f"Fold {number}", score] for number, score in enumerate(scores, 1)),
            ["Mean of the folds", np.mean(scores)],
            ["Their standard deviation", np.std(scores, ddof=1)],
            ["Separate test set", self.get_model(rows, WIDTHS).score(*self.test)],
        ]
        return format_table(lines)

    def format_noise_table(self) -> str:
        model = self.get_model(self.rows, WIDTHS)
        columns: list[list[object]] = [["Class", *strings.CLASSES, "Accuracy", "BER"]]
        for rate, (X, y) in {0: self.test, **self.noisy}.items():
            matrix = ConfusionMatrix.from_predictions(y, predicted := model.predict(X))
            recalls = [
                f"{matrix.compute_rates(name).true_positive:.4f} ({rows:,})"
                if (rows := np.count_nonzero(y == name))
                else None
                for name in strings.CLASSES
            ]
            columns.append([f"Rate {rate}", *recalls, *_compute_scores(y, predicted)])
        return format_table(zip(*columns, strict=True))

    def _fit_first_rows(self, rows: int, widths: Sequence[int]) -> DenseNetwork:
        return self._fit(self.train[0][:rows], self.train[1][:rows], widths)

    def _fit(self, X: np.ndarray, y: np.ndarray, widths: Sequence[int] = WIDTHS) -> DenseNetwork:
        done, self.fit_count = self.fit_count, self.fit_count + 1
        self.progress(f"Training network {done + 1} of {FIT_COUNT}", done / FIT_COUNT)
        return DenseNetwork(strings.ALPHABET, widths, self.seed).fit(X, y)


def _compute_scores(truth: np.ndarray, predicted: np.ndarray) -> list[float | None]:
    return [compute_accuracy(truth, predicted), compute_multiclass_ber(truth, predicted)]
