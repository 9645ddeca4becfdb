from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from baselines.errors import LearnerError
from baselines.runner.stopwatch import Stopwatch
from client.progress import show_progress_bar
from datasets.recipes.sticky import TRAIN

MIN_ROWS, MAX_ROWS = 640, 2_000_000


class Command(BaseCommand):
    help = "Study the five-layer network on fresh sticky strings, and print the tables."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--rows", type=int, default=TRAIN, help="the largest training set")
        parser.add_argument("--seed", type=int, default=0)

    def handle(self, *args: Any, rows: int, seed: int, **options: Any) -> None:
        from baselines.runner.sticky_study import StickyStudy  # slow to import, for --help

        if not MIN_ROWS <= rows <= MAX_ROWS or not 0 <= seed < 2**31:
            message = f"Give {MIN_ROWS} to {MAX_ROWS:,} rows, and a seed from 0 to {2**31 - 1:,}."
            raise LearnerError(message)
        with show_progress_bar() as progress, Stopwatch() as watch:
            sections = StickyStudy(rows, seed, progress).format_sections()
        self.stdout.write("\n".join([*sections, f"Seed {seed}. The study took {watch}."]))
