import fcntl
import logging
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from challenge.management.schema import create_schema
from challenge.models import Challenge
from challenge.models.challenges import PHASE_SEPARATOR
from challenge.phases import find_phases, select_phase
from challenge.serving import checks

URL_FILE = settings.DATA_DIR / "address"


class SiteCommand(BaseCommand):
    """A command that migrates the database first, so it works on a new data directory."""

    requires_system_checks = []
    is_server = False

    def execute(self, *args: Any, **options: Any) -> Any:
        with checks.explain_database_errors():
            migrate_database()
            if self.is_server:
                logging.getLogger("challenge").setLevel(logging.INFO)  # others show progress
                checks.check_integrity()
                checks.check_services()
            return super().execute(*args, **options)

    def add_phase_argument(self, parser: ArgumentParser, default: str = "the current one") -> None:
        parser.add_argument("--phase", default="", metavar="NAME", help=f"by default {default}")

    def get_challenge(self, slug: str, phase: str = "") -> Challenge:
        """The row of `phase`, or else of the current phase."""
        if phases := find_phases(slug):
            return select_phase(phases, phase or slug.partition(PHASE_SEPARATOR)[2])
        slugs = ", ".join(row.spec.slug for row in Challenge.objects.filter(parent=None))
        raise CommandError(f"There is no challenge {slug!r}. This site has: {slugs or 'none yet'}.")

    def build_url(self, path: str) -> str:
        """An absolute URL, based on HELDOUT_URL or else on the last served URL."""
        served_url = URL_FILE.read_text() if URL_FILE.exists() else "http://127.0.0.1:8000"
        return (settings.SITE_URL or served_url) + path


def migrate_database() -> None:
    """One process at a time, on this machine and on all that share a PostgreSQL database."""
    with (settings.DATA_DIR / "migrate.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        checks.check_not_truncated()
        executor = MigrationExecutor(connection)
        has_cache = "cache" in connection.introspection.table_names()
        if has_cache and not executor.migration_plan(executor.loader.graph.leaf_nodes()):
            return
        if connection.vendor == "postgresql":
            connection.cursor().execute("SELECT pg_advisory_lock(hashtext('heldout migrate'))")
        if connection.introspection.table_names():
            call_command("migrate", verbosity=0, skip_checks=True)
        else:
            create_schema()
        call_command("createcachetable", verbosity=0)
        connection.close()  # releases the advisory lock
