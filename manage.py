#!/usr/bin/env python
"""The `heldout` command: the participant's client, the offline tools and the site."""

import gc
import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HELP_COMMANDS = {"help", "--help", "-h"}
SERVER_COMMANDS = {"serve", "web", "worker"}
OFFLINE_APPS = ["archive", "baselines", "datasets", "scoring"]


def run_command(command: str, *arguments: str) -> None:
    from client import cli

    if command in cli.COMMANDS or command == "--version":
        sys.exit(cli.main([command, *arguments]))
    if command in HELP_COMMANDS and arguments and arguments[0] in cli.COMMANDS:
        sys.exit(cli.main([arguments[0], "--help"]))
    if not (ROOT / "challenge").is_dir():  # installed from the client wheel that a site serves
        if command in HELP_COMMANDS:
            sys.exit(cli.main(["--help"]))
        sys.exit(
            f"This is the participant's client, which has no command {command!r}. It has "
            f"{', '.join(cli.COMMANDS)}. To run a site or the offline tools, install the whole "
            "of heldout from its source, in another environment."
        )

    if command in SERVER_COMMANDS:
        # Read when polars is imported. By default, it keeps freed memory for each thread.
        os.environ.setdefault("_RJEM_MALLOC_CONF", "narenas:1,muzzy_decay_ms:0")

    # By default, idle OpenMP and BLAS threads spin, which makes training crawl on busy cores.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

    gc.disable()  # imports allocate many objects and free few
    import django
    from django.conf import settings
    from django.core.management import execute_from_command_line

    from scoring.metrics import MetricError

    if any((ROOT / app / "management/commands" / f"{command}.py").exists() for app in OFFLINE_APPS):
        settings.configure(INSTALLED_APPS=OFFLINE_APPS)  # no data directory, and a faster start
    else:
        os.environ["DJANGO_SETTINGS_MODULE"] = "challenge.settings"
    try:
        django.setup()
        gc.freeze()  # no later collection, not even the one at exit, traverses the loaded modules
        gc.enable()
        if command in HELP_COMMANDS and not arguments:
            print_commands(cli.COMMANDS)
        else:
            execute_from_command_line()
    except MetricError as error:
        sys.exit(str(error))


def print_commands(client_commands: dict[str, str]) -> None:
    """List only this project's commands. Django's own still run."""
    from django.core.management import get_commands, load_command_class

    def get_help_texts(*apps: str) -> dict[str, str]:
        names = sorted((name, app) for name, app in get_commands().items() if app in apps)
        return {name: load_command_class(app, name).help for name, app in names}

    groups = {
        "To use a site": {name: f"{t[0].upper()}{t[1:]}." for name, t in client_commands.items()},
        "To run a site": get_help_texts("challenge"),
        "Offline": get_help_texts(*OFFLINE_APPS),
    }
    print("usage: heldout COMMAND [--help]")
    for title, commands in groups.items():
        print(f"\n{title}:", *(f"{name:<18}{text}" for name, text in commands.items()), sep="\n  ")


def main() -> None:
    # First, so that an installed `heldout` finds our `datasets` and not Hugging Face's.
    sys.path.insert(0, str(ROOT))
    from client.errors import InputError

    try:
        run_command(*sys.argv[1:] or ["help"])
    except (InputError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
