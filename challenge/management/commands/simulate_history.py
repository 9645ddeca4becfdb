import tempfile
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError
from django.urls import reverse

from challenge.management.base import SiteCommand
from challenge.usecases.challenges.editing import require_unused_slug
from challenge.usecases.challenges.simulation import simulate_challenge
from client.progress import show_progress_bar
from datasets import recipes
from datasets.loader import open_directory

MAX_ENTRANTS = 1000


class Command(SiteCommand):
    help = "Create a demonstration challenge, with a simulated history and published results."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "path", nargs="?", type=Path, metavar="DIR_OR_ZIP", help="by default a synthetic alvspk"
        )
        parser.add_argument("--slug", default="simulated", help="of the new challenge")
        parser.add_argument("--entrants", type=int, default=9)
        parser.add_argument("--seed", type=int, default=0, help="of the history, not of the data")

    def handle(
        self, *, path: Path | None, slug: str, entrants: int, seed: int, **options: Any
    ) -> None:
        if not 1 <= entrants <= MAX_ENTRANTS or seed < 0:
            raise CommandError(f"Give 1 to {MAX_ENTRANTS:,} entrants, and a seed of 0 or more.")
        require_unused_slug(slug)
        with tempfile.TemporaryDirectory() as parent, show_progress_bar() as progress:
            if path is None:
                progress("Building a synthetic challenge", 0)
                recipes.build_recipe("alvspk", path := Path(parent) / "demo", synthetic=True)
            with open_directory(path) as directory:
                challenge = simulate_challenge(directory, slug, entrants, seed, progress)
        url = self.build_url(reverse("report", args=[slug]))
        self.stdout.write(f"Created {slug}, with {challenge.entries.count()} entries: {url}")
