from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from challenge.files.backups import format_missing_files, write_backup
from challenge.management.base import SiteCommand
from client.progress import show_progress_bar


class Command(SiteCommand):
    help = "Write the whole site to one file, while it runs. The file holds the secret labels."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("out", type=Path, metavar="OUT")

    def handle(self, *, out: Path, **options: Any) -> None:
        with show_progress_bar() as progress:
            missing_files = write_backup(out, progress)
        if missing_files:
            raise CommandError(
                f"Wrote {out} with everything except these files, which are missing or "
                f"unreadable:\n{format_missing_files(missing_files)}"
            )
        self.stdout.write(f"Wrote {out}.")
