"""What the offline commands on a dataset directory share."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand

from baselines.errors import LearnerError
from baselines.registry import LEARNERS, Job, Learner
from baselines.runner.model_files import PICKLE_WARNING, load_model
from baselines.runner.training import get_supported_learner
from client.data import Dataset, load_dataset
from client.formats.param import SPLITS
from scoring.metrics import Metric
from scoring.offline import get_named_metrics
from scoring.tasks import TASKS

DATASET_HELP = "the directory that holds NAME.param"


def add_metrics_option(parser: ArgumentParser, use: str) -> None:
    parser.add_argument("--metrics", nargs="+", help=f"{use}; by default the task's usual ones")


def select_metrics(dataset: Dataset, names: list[str] | None) -> list[Metric]:
    return get_named_metrics(dataset.task, names or TASKS[dataset.task].default_metrics)


class LearnerCommand(BaseCommand):
    """Takes a learner and a dataset."""

    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("learner", help=f"one of {', '.join(LEARNERS)}")
        parser.add_argument("dataset", type=Path, help=DATASET_HELP)
        add_metrics_option(parser, "decision thresholds optimize the first")
        parser.add_argument("--seed", type=int, default=0)

    def load_inputs(self, options: dict[str, Any]) -> tuple[Learner, Job, list[Metric]]:
        if not 0 <= (seed := options["seed"]) < 2**31:
            raise LearnerError(f"The seed is {seed}. Give one from 0 to {2**31 - 1:,}.")
        dataset = load_dataset(options["dataset"])
        learner = get_supported_learner(options["learner"], [dataset])
        metrics = select_metrics(dataset, options["metrics"])
        job = Job(dataset, metrics[0].name, seed)
        learner.build(job)  # imports its libraries, so that the training time excludes that
        return learner, job, metrics


class ModelCommand(BaseCommand):
    """Takes a model file, and one split of a dataset."""

    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("model", type=Path, help=f"a file from train_model. {PICKLE_WARNING}")
        parser.add_argument("dataset", type=Path, help=DATASET_HELP)
        parser.add_argument("--split", choices=SPLITS, default="test")

    def load_inputs(self, options: dict[str, Any]) -> tuple[Any, Dataset, str]:
        dataset, split = load_dataset(options["dataset"]), options["split"]
        model = load_model(options["model"], dataset)
        if split == "train" and not TASKS[dataset.task].supervised:
            raise LearnerError("This training split has no labels. Choose valid or test.")
        return model, dataset, split
