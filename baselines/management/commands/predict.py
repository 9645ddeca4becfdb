from typing import Any

from baselines.management.commands._base import ModelCommand
from baselines.runner.stopwatch import Stopwatch
from baselines.runner.training import predict_batches
from client.entry import format_prediction_file


class Command(ModelCommand):
    help = "Print the predictions of a model that you trained, in the format of an entry's file."

    def handle(self, *args: Any, **options: Any) -> None:
        model, dataset, split = self.load_inputs(options)
        with Stopwatch() as watch:
            for number, batch in enumerate(predict_batches(model, dataset, split)):
                name, text = format_prediction_file(f"{dataset.name}_{split}", batch)
                repeats_header = number and batch.scores is not None
                self.stdout.write(text.partition("\n")[2] if repeats_header else text)
        report = f"Predicted {dataset.rows[split]:,} rows in {watch}. In an entry, they are {name}."
        self.stderr.write(report, style_func=str)
