from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path
from typing import Any

from baselines.management.commands._base import ModelCommand, add_metrics_option, select_metrics
from baselines.runner.stopwatch import Stopwatch
from baselines.runner.text_tables import format_confusion_tables, format_table
from baselines.runner.training import predict_split
from client.errors import FileError
from client.progress import show_progress_bar
from scoring.metrics import evaluate_metrics
from scoring.tasks import TASKS


class Command(ModelCommand):
    help = "Score a model that you trained, on a split whose labels you have."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--labels", type=Path, metavar="DIR", help="holds NAME_SPLIT.labels, if not the dataset"
        )
        add_metrics_option(parser, "those to print")

    def handle(self, *args: Any, **options: Any) -> None:
        model, dataset, split = self.load_inputs(options)
        metrics = select_metrics(dataset, options["metrics"])
        labelled = replace(dataset, directory=options["labels"] or dataset.directory)
        if not (path := labelled.path(split, "labels")).is_file():
            message = "This file is missing. Give its directory with --labels, or use `predict`."
            raise FileError(str(path), message)
        truth = labelled.labels(split)
        with show_progress_bar() as progress, Stopwatch() as watch:
            progress("Predicting", 0)
            prediction = predict_split(model, dataset, split)
        values = evaluate_metrics(dataset.task, metrics, truth, prediction)
        cells = {m.name: m.format_value(values[m.name]) for m in metrics if m.name in values}
        self.stdout.write(f"Predicted {len(truth):,} rows of the {split} split in {watch}.")
        self.stdout.write("\n" + format_table([m.label, cells.get(m.name)] for m in metrics))
        if TASKS[dataset.task].has_classes:
            self.stdout.write("\n" + format_confusion_tables(truth, prediction.values))
