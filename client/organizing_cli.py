"""The arguments of `heldout organize ACTION`, and the call that each action makes."""

import tomllib
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from .errors import InputError
from .organizing import Organizer, create_challenge, get_job, organize

Argument = tuple[str, dict[str, Any]]


def _parse_setting(text: str) -> tuple[list[str], Any]:
    """KEY=VALUE, whose value is TOML, `null`, or else plain text."""
    key, separator, value = text.partition("=")
    if not (key and separator):
        raise ArgumentTypeError("write it as KEY=VALUE, such as rules.entries_per_day=10")
    path = key.strip().split(".", 1)
    if value == "null":
        return path, None
    try:
        parsed = tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return path, value
    is_text_key = len(path) == 1 and not isinstance(parsed, str | list | dict)  # as in title=2027
    return path, value if is_text_key else parsed


def _flag(name: str, help_text: str, **options: Any) -> Argument:
    return name, {"action": "store_true", "help": help_text, **options}


PATH: Argument = ("path", {"metavar": "DIR_OR_ZIP", "help": "the challenge directory, or its zip"})
USER: Argument = ("username", {"metavar": "USER"})
REASON: Argument = ("reason", {"metavar": "REASON", "help": "the entrant will see it"})
TO: Argument = ("--to", {"metavar": "FILE", "help": "default: a file named for the challenge"})
RUN_IDS: dict[str, Any] = {"metavar": "RUN", "type": int}
YES = _flag("--yes", "accept the effects that the command otherwise names", dest="confirm")
LEAKS = _flag("--accept-leaks", "accept what the launch check finds")

# An action without a function in CALLS passes its arguments to the method of the same name.
ACTIONS: dict[str, tuple[str, list[Argument]]] = {
    "create": ("create a challenge from its directory", [PATH, LEAKS]),
    "reload": ("apply what changed in the directory since its last load", [PATH, LEAKS, YES]),
    "launch": ("launch a draft", [LEAKS]),
    "clone": (
        "copy a challenge into a new draft",
        [
            ("new_slug", {"metavar": "NEW_SLUG"}),
            ("--title", {"default": "", "help": "default: the original's"}),
            ("--shift-days", {"type": int, "metavar": "N", "help": "default: clear the dates"}),
        ],
    ),
    "settings": (
        "print the settings, or change some",
        [("changes", {"nargs": "*", "metavar": "KEY=VALUE", "type": _parse_setting}), YES],
    ),
    "pages": (
        "list the pages, or print, save or delete one",
        [
            ("name", {"nargs": "?", "metavar": "NAME"}),
            ("file", {"nargs": "?", "metavar": "FILE", "help": "the page's new Markdown"}),
            _flag("--delete", "delete the page"),
        ],
    ),
    "announce": ("post an announcement", [("text", {"metavar": "TEXT", "help": "Markdown"})]),
    "members": (
        "list the members",
        [("--role", {"choices": ["applicant", "participant", "organizer", "former"]})],
    ),
    "admit": ("approve an applicant, or add a participant", [USER]),
    "decline": ("decline an applicant", [USER]),
    "extend": (
        "give an entrant a later deadline",
        [USER, ("until", {"metavar": "TIME", "help": "such as 2027-06-01T12:00Z, or none"})],
    ),
    "disqualify": ("disqualify an entrant", [USER, REASON]),
    "reinstate": ("reinstate an entrant", [USER, REASON]),
    "roster": (
        "list the students with their links, or import a roster",
        [
            ("path", {"nargs": "?", "metavar": "FILE"}),
            _flag("--preview", "print the changes, and import nothing"),
            YES,
        ],
    ),
    "gradebook": (
        "download the gradebook",
        [
            TO,
            ("--format", {"choices": ["csv", "canvas", "moodle"], "default": "csv"}),
            ("--split", {"choices": ["valid", "test"], "help": "default: the final ranking's"}),
            ("--assignment", {"metavar": "NAME", "help": "the heading of the points"}),
            ("--points", {"type": float, "help": "the most that a student gets (100)"}),
            ("--min-percent", {"type": float, "help": "the least for a counted entry (60)"}),
            ("--zero-score", {"type": float, "metavar": "SCORE", "help": "gets no points"}),
            ("--full-score", {"type": float, "metavar": "SCORE", "help": "gets all points"}),
        ],
    ),
    "entries": ("download every entry, as one zip with an index", [TO]),
    "correct": (
        "upload a correction and print its preview; with no input, print the pending one",
        [
            (
                "paths",
                {"nargs": "*", "metavar": "PATH", "help": "corrected files, or the directory"},
            ),
            ("--row", {"action": "append", "default": [], "metavar": "ID,LABEL", "dest": "rows"}),
            ("--dataset", {"default": "", "help": "that of --row, where there are several"}),
        ],
    ),
    "apply_correction": ("apply the pending correction", []),
    "discard_correction": ("discard the pending correction", []),
    "failed_runs": ("list the scoring program's failed runs, which block publication", []),
    "rescore_runs": (
        "run the scoring program again where it failed",
        [("run_ids", RUN_IDS | {"nargs": "*", "help": "default: all that are not excluded"})],
    ),
    "exclude_runs": (
        "leave the entries of failed runs out of the ranking",
        [("run_ids", RUN_IDS | {"nargs": "+", "help": "an id that failed_runs prints"})],
    ),
    "rescore_failed_entries": ("score again the entries that the scoring program failed", []),
    "close": ("close the challenge now", [YES]),
    "publish": ("publish the final results", [YES]),
    "release_labels": ("let participants download the test labels", [YES]),
    "export": ("download the archive that `heldout verify` checks", [TO]),
    "job": ("print a job's status", [("job_id", {"metavar": "ID", "type": int})]),
}
SITE_ACTIONS: dict[str, Any] = {"create": create_challenge, "job": get_job}


def add_actions(command: ArgumentParser) -> list[ArgumentParser]:
    subparsers = command.add_subparsers(dest="action", metavar="ACTION", required=True)
    parsers = []
    for name, (text, arguments) in ACTIONS.items():
        parser = subparsers.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.")
        if name not in SITE_ACTIONS:
            parser.add_argument("slug", metavar="CHALLENGE", help="the challenge's slug")
            parser.add_argument("--phase", metavar="NAME", help="default: the current one")
        keys = [parser.add_argument(flag, **options).dest for flag, options in arguments]
        parser.set_defaults(keys=keys)
        parsers.append(parser)
    return parsers


def run_action(options: Namespace) -> dict[str, Any]:
    arguments = {key: getattr(options, key) for key in options.keys}
    if function := SITE_ACTIONS.get(options.action):
        return function(**arguments, site=options.site)
    organizer = organize(options.slug, phase=options.phase, site=options.site)
    call = CALLS.get(options.action) or getattr(Organizer, options.action)
    result = call(organizer, **arguments)
    if isinstance(result, list):
        return {"count": len(result), "items": result}
    return {"file": str(result)} if isinstance(result, Path) else result


def _run_settings(organizer: Organizer, changes: list[tuple[list[str], Any]], confirm: bool) -> Any:
    body: dict[str, Any] = {}
    for (key, *subkey), value in changes:
        section = body.get(key)
        body[key] = (
            (section if isinstance(section, dict) else {}) | {subkey[0]: value} if subkey else value
        )
    return organizer.change_settings(body, confirm=confirm) if body else organizer.get_settings()


def _run_pages(organizer: Organizer, name: str | None, file: str | None, delete: bool) -> Any:
    if delete and (file or not name):
        raise InputError("With --delete, give the page's name and no file.")
    if not name:
        return organizer.list_pages()
    if delete:
        return organizer.delete_page(name) | {"change": "deleted"}
    if file:
        from .formats.text import decode_text  # its package imports NumPy

        return organizer.save_page(name, decode_text(Path(file).read_bytes())) | {"change": "saved"}
    return organizer.get_page(name)


def _run_extend(organizer: Organizer, username: str, until: str) -> Any:
    return organizer.extend(username, None if until.lower() == "none" else until)


def _run_roster(organizer: Organizer, path: str | None, **options: bool) -> Any:
    return organizer.import_roster(path, **options) if path else organizer.list_students()


def _run_correct(organizer: Organizer, paths: list[str], rows: list[str], dataset: str) -> Any:
    if not (paths or rows):
        return organizer.preview_correction()
    return organizer.upload_correction(paths, rows="\n".join(rows), dataset=dataset)


CALLS: dict[str, Any] = {
    "settings": _run_settings,
    "pages": _run_pages,
    "members": Organizer.list_members,
    "extend": _run_extend,
    "roster": _run_roster,
    "gradebook": Organizer.download_gradebook,
    "entries": Organizer.download_entries,
    "correct": _run_correct,
    "failed_runs": Organizer.list_failed_runs,
}
