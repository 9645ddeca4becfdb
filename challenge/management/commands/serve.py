import logging
import multiprocessing
from argparse import ArgumentParser
from collections.abc import Callable
from multiprocessing.queues import SimpleQueue
from typing import Any

from django.core.management import CommandError
from django.db import connections

from challenge.management.commands import web
from challenge.models import Challenge
from challenge.serving import checks
from challenge.serving.supervisor import supervise_processes
from challenge.serving.web import list_web_specs
from challenge.serving.workers import list_worker_specs
from challenge.usecases.demo.alvspk import create_alvspk_demo
from challenge.usecases.people.accounts import build_login_path, ensure_operator
from client.errors import InputError


class Command(web.Command):
    help = "Run the whole site: the web server and the workers."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--demo", action="store_true", help="put two synthetic challenges on an empty site"
        )

    def handle(self, *, host: str, port: int, **options: Any) -> None:
        listeners = self.bind_sockets(host, port)  # first, so that a busy port is reported at once
        if options["demo"] and not Challenge.objects.exists():
            self.build_demo()
        specs = [*list_web_specs(listeners), *list_worker_specs()]
        supervise_processes(specs, on_start=self.print_login_url)

    def build_demo(self) -> None:
        # In separate processes: the site's children are forked from this one, and must
        # inherit neither the build's memory nor its threads.
        connections.close_all()
        context = multiprocessing.get_context("fork")
        errors: SimpleQueue[Exception] = context.SimpleQueue()
        builders = [
            context.Process(target=_run_builder, args=(build, errors))
            for build in (create_alvspk_demo, _create_loans)
        ]
        for builder in builders:
            builder.start()
        for builder in builders:
            builder.join()
        if not errors.empty():
            raise errors.get()
        if any(builder.exitcode for builder in builders):
            raise CommandError("The demo could not be built.")
        self.stdout.write("The demo's reference entries are training, and will appear one by one.")

    def print_login_url(self) -> None:
        operator = ensure_operator()
        self.print_urls("" if operator.has_usable_password() else build_login_path(operator))


def _run_builder(build: Callable[[], None], errors: SimpleQueue[Exception]) -> None:
    """Pass an error that needs no traceback to the parent, which reports it like any other."""
    logging.disable(logging.INFO)  # lines for each simulated entry would garble the progress bar
    try:
        with checks.explain_database_errors():
            build()
    except (InputError, OSError) as error:
        errors.put(error)


def _create_loans() -> None:
    from challenge.usecases.demo.loans import create_loan_demo  # it imports scikit-learn

    create_loan_demo()
