from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from baselines.management.commands._base import LearnerCommand
from baselines.runner.model_files import write_atomically, write_model
from baselines.runner.stopwatch import Stopwatch
from baselines.runner.training import describe_model, train_model
from client.progress import show_progress_bar


class Command(LearnerCommand):
    help = "Train a learner on a dataset's training split, and save the model to a file."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("model", type=Path, help="the file to write")

    def handle(self, *args: Any, **options: Any) -> None:
        learner, job, _ = self.load_inputs(options)
        with write_atomically(options["model"]) as file:
            with show_progress_bar() as progress, Stopwatch() as watch:
                progress("Training", 0)
                model = train_model(learner, job, progress)
            write_model(file, model, learner.name, job.dataset)
        settings, details = describe_model(model)
        self.stdout.write("\n".join([f"{learner.title}: {settings}.", *details]))
        rows = job.dataset.rows["train"]
        self.stdout.write(f"Trained on {rows:,} rows in {watch}. Wrote {options['model']}.")
