from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError
from django.urls import reverse

from challenge.management.base import SiteCommand
from challenge.usecases.challenges.loading import load_directory
from challenge.usecases.corrections.rescoring import get_pending_version
from client.progress import show_progress_bar
from datasets.loader import open_directory


class Command(SiteCommand):
    help = "Check a challenge directory, then create or update its challenge."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", type=Path, metavar="DIR_OR_ZIP")
        parser.add_argument(
            "--accept-leaks",
            action="store_true",
            help="load although the launch check finds leaked labels or inconsistent files",
        )
        parser.add_argument(
            "--yes",
            action="store_true",
            help="apply changes that conflict with the site's, expose something or affect entries",
        )

    def handle(self, *, path: Path, accept_leaks: bool, yes: bool, **options: Any) -> None:
        with show_progress_bar() as progress:
            progress("Checking the directory", 0)
            with open_directory(path) as directory:
                progress("Checking for leaks, and storing the data", 0.4)
                result = load_directory(directory, accept_leaks=accept_leaks, is_confirmed=yes)
        challenge = result.challenge
        for note in result.notes:
            self.stdout.write(note)
        verb = "Created" if result.is_new else "Updated"
        url = self.build_url(reverse("overview", args=[challenge.spec.slug]))
        self.stdout.write(f"{verb} {challenge.spec.slug}: {url}")
        for phase in filter(get_pending_version, challenge.phases):
            review = self.build_url(reverse("correction", args=[phase.slug]))
            self.stdout.write(f"The correction is not in use yet. Review it at {review}")
        if result.blockers:
            heading = "Launch check: not ready, so the challenge is a draft."
            advice = "Correct the files and load them again, or add --accept-leaks."
            raise CommandError("\n".join([heading, *result.blockers, advice]))
        if (report := result.report) and not report.blockers:
            for view in report.views:
                for warning in view.warnings:
                    self.stdout.write(f"Warning for {view.dataset}: {warning}")
            self.stdout.write("Launch check: ready.")
