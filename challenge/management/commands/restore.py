from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from challenge.files.backups import format_missing_files, restore_backup
from challenge.management.base import SiteCommand, migrate_database
from client.progress import show_progress_bar


class Command(SiteCommand):
    help = "Fill an empty site from a backup, on either database and either storage."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("backup", type=Path, metavar="OUT")

    def handle(self, *, backup: Path, **options: Any) -> None:
        with show_progress_bar() as progress:
            missing_files = restore_backup(backup, progress)
        migrate_database()
        if missing_files:
            heading = "These files were already missing when the backup was written:"
            self.stderr.write(f"{heading}\n{format_missing_files(missing_files)}")
        self.stdout.write("Restored. Everyone will need to log in again; API tokens still work.")
