from typing import Any

import numpy as np

from baselines.management.commands._base import LearnerCommand
from baselines.runner.text_tables import format_confusion_tables, format_table
from client.progress import show_progress_bar
from scoring.metrics import evaluate_metrics
from scoring.tasks import TASKS


class Command(LearnerCommand):
    help = "Cross-validate a learner in five folds of a dataset's training split."

    def handle(self, *args: Any, **options: Any) -> None:
        from baselines.runner.cross_validation import cross_validate  # slow to import, for --help

        learner, job, metrics = self.load_inputs(options)
        task = job.dataset.task
        with show_progress_bar() as progress:
            folds = list(cross_validate(learner, job, progress))
        results = [evaluate_metrics(task, metrics, f.truth, f.prediction) for f in folds]
        columns: list[list[Any]] = [
            ["Fold", *range(1, len(folds) + 1), "Mean", "Standard deviation"],
            ["Rows", *(len(fold.rows) for fold in folds), "", ""],
        ]
        for metric in metrics:
            values = [result.get(metric.name, np.nan) for result in results]
            values += [float(np.mean(values)), float(np.std(values, ddof=1))]
            cells = (None if np.isnan(value) else metric.format_value(value) for value in values)
            columns.append([metric.label, *cells])
        columns.append(["Training", *(fold.training for fold in folds), "", ""])
        columns.append(["Testing", *(fold.testing for fold in folds), "", ""])
        self.stdout.write(format_table(zip(*columns, strict=True)))
        if TASKS[task].has_classes:
            truth = np.concatenate([fold.truth for fold in folds])
            predicted = np.concatenate([fold.prediction.values for fold in folds])
            self.stdout.write("\n" + format_confusion_tables(truth, predicted))
