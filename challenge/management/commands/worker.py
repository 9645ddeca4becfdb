from typing import Any

from challenge.management.base import SiteCommand
from challenge.serving.supervisor import supervise_processes
from challenge.serving.workers import list_worker_specs


class Command(SiteCommand):
    help = "Run the workers alone: scoring, leaderboards, jobs, training and the sweep."
    is_server = True

    def handle(self, **options: Any) -> None:
        supervise_processes(list_worker_specs())
