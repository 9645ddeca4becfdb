from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand

from client.progress import show_progress_bar
from datasets.recipes import RECIPES, build_recipe


class Command(BaseCommand):
    help = "Write the directory of a built-in challenge."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("recipe", choices=list(RECIPES))
        parser.add_argument("directory", type=Path, help="a new or empty directory")
        origin = parser.add_mutually_exclusive_group()
        origin.add_argument(
            "--sources", type=Path, metavar="DIR", help="read the sources here, with no download"
        )
        origin.add_argument("--synthetic", action="store_true", help="generate the data, offline")
        parser.add_argument(
            "--seed",
            type=int,
            help="to repeat a build; whoever knows or guesses it can rebuild the secret labels",
        )

    def handle(self, *args: Any, recipe: str, directory: Path, **options: Any) -> None:
        choices = {name: options[name] for name in ("sources", "synthetic", "seed")}
        with show_progress_bar() as progress:
            build_recipe(recipe, directory, progress=progress, **choices)
        self.stdout.write(f"Wrote {directory}. To host it: heldout load_challenge {directory}")
        if not options["synthetic"] and RECIPES[recipe].spec.source == "public":
            self.stdout.write(
                "Its rows can be looked up in their public sources. "
                "Where prizes or grades depend on it, use private or synthetic data."
            )
