"""Format API responses as lines of text."""

import os
import shlex
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from .api import sanitize_text
from .urls import is_unencrypted

Response = dict[str, Any]
MAX_CELL_WIDTH = 32
MAX_LISTED = 10


def format_login(response: Response) -> Iterator[str]:
    yield f"Logged in to {response['site']} as {response['username']}."
    if is_unencrypted(response["site"]):
        yield "This site does not use HTTPS, so others on the network can read your token."


def format_join(response: Response) -> Iterator[str]:
    if response["joined"]:
        yield f"You have joined. Next: heldout download {response['challenge']}"
    else:
        yield "You have asked to join. An organizer must approve your request."


def format_download(response: Response) -> Iterator[str]:
    directories = [Path(directory) for directory in response["folders"].values()]
    yield f"Downloaded {_join_items(response['datasets']).upper()} to {_join_items(directories)}."
    if response["released_labels"]:
        yield f"Released labels are included: {_join_items(response['released_labels'])}."
    yield "Next, train a simple model and submit its predictions:"
    yield f"  python {_quote_argument(directories[0] / 'starter.py')}"
    yield f"  heldout submit {_quote_argument(directories[0])}"


def format_check(response: Response) -> Iterator[str]:
    if response["has_programs"]:
        yield "The upload can be submitted. The scoring program checks its content after that."
        yield "No try was used."
    else:
        yield "The format is right. No try was used."
    splits = response["splits"]
    yield from format_table([[name.upper(), _join_items(splits[name])] for name in splits])
    if response["complete"]:
        yield "The entry is complete."
    else:
        missing = _join_items(response["missing"])
        yield f"This development entry would not count: it lacks {missing}."
    if displaced := response["pushes_out"]:
        yield f"It would push out entry {displaced['id']}, {displaced['name']}."
    yield from _format_ignored_and_quota(response)


def format_submission(response: Response) -> Iterator[str]:
    tracks = response["tracks"]
    location = f"{_name_challenge(response)}, {' and '.join(dict.fromkeys(tracks.values()))} track"
    yield f"{response['name']} ({location}): {response['status']}. {response['url']}"
    yield from (response["error"] or "").splitlines()
    for run in response.get("runs", []):
        if run["message"] not in response["error"]:  # an organizer gets the cause
            yield from run["message"].splitlines()
        if run["log"]:
            yield f"Log of the scoring program ({run['dataset'].upper()}, {run['split']} split):"
            yield from indent_text(run["log"])
    if results := response["results"]:
        rows = {
            dataset: {f"{split} {m}": v for split, each in splits.items() for m, v in each.items()}
            for dataset, splits in results.items()
        }
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        cells = [[name.upper(), *map(row.get, columns)] for name, row in rows.items()]
        yield from ("", *format_table([["dataset", *columns], *cells]), "")
    yield f"Counted. {response['reason']}" if response["counted"] else response["reason"]
    yield from _format_ignored_and_quota(response)


def format_fields(response: Response) -> Iterator[str]:
    yield f"{response['name']}: saved."
    values = response["fields"].items()
    yield from format_table(
        [[name, value["filename"] if isinstance(value, dict) else value] for name, value in values]
    )
    if missing := response["missing_fields"]:
        yield f"The final ranking also requires: {_join_items(missing)}."


def format_leaderboard(response: Response) -> Iterator[str]:
    split, items = response["split"], response["items"]
    scope = (response["dataset"] or "").upper() or "overall"
    yield f"{_name_challenge(response)}, {response['track']} track, {scope}, {split} split"
    if not items:
        yield "No entry is ranked here yet. Only complete entries are."
        return
    reported = {
        dataset: [metric for metric in response["metrics"][dataset] if metric in splits[split]]
        for dataset, splits in items[0]["results"].items()
        if response["dataset"] in (None, "", dataset)
    }
    shown = slice(None if len(reported) == 1 else 1)  # of several datasets, the metric that ranks
    columns = {f"{d.upper()} {m}": (d, m) for d, each in reported.items() for m in each[shown]}
    overall = ["score"] * (len(reported) > 1)  # one dataset's metric is its score
    rows = [["place", "entrant", "entry", *overall, *columns]]
    for item in items:
        values = [item["results"].get(d, {}).get(split, {}).get(m) for d, m in columns.values()]
        rank = item["place"] or item["kind"]
        rows.append([rank, item["entrant"], item["name"], *map(item.get, overall), *values])
    yield from ("", *format_table(rows))
    if response["count"] > len(items):
        yield f"{len(items):,} of {response['count']:,} rows. Use --limit or --offset for others."


FORMATTERS = {
    "login": format_login,
    "join": format_join,
    "download": format_download,
    "check_entry": format_check,
    "submit": format_submission,
    "set_fields": format_fields,
    "leaderboard": format_leaderboard,
}


def _name_challenge(response: Response) -> str:
    phase = response.get("phase")
    return f"{response['challenge']}, phase {phase}" if phase else response["challenge"]


def _format_ignored_and_quota(response: Response) -> Iterator[str]:
    if response["ignored"]:
        yield f"Ignored: {_join_items(response['ignored'])}."
    if quota := response["tries"]:
        line = f"Tries left: {quota['left']}."
        if quota["resets_at"]:
            local = datetime.fromisoformat(quota["resets_at"]).astimezone()
            line += f" They reset at {local:%Y-%m-%d %H:%M %Z}."
        yield line


def indent_text(text: str) -> Iterator[str]:
    """The lines of a program's output, which the indent keeps apart from the client's own."""
    return (f"  {line}" for line in text.expandtabs(4).splitlines())


def format_table(rows: list[list[Any]], max_cell_width: int = MAX_CELL_WIDTH) -> Iterator[str]:
    """Columns of floats are right-aligned."""
    columns = []
    for column in zip(*rows, strict=True):
        cells = [_format_cell(value, max_cell_width) for value in column]
        align = str.rjust if any(isinstance(value, float) for value in column) else str.ljust
        width = max(map(len, cells))
        columns.append([align(cell, width) for cell in cells])
    return ("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _format_cell(value: Any, max_width: int = MAX_CELL_WIDTH) -> str:
    if isinstance(value, float):
        if 1 < abs(value) < 1000 and round(value, 4) == value:  # as the site rounded it
            return str(value).removesuffix(".0")
        has_four_decimals = abs(value) <= 1 and (abs(value) >= 0.1 or round(value, 4) == value)
        return f"{value:.4f}" if has_four_decimals else f"{float(f'{value:.4g}'):g}"
    text = "" if value is None else sanitize_text(value)
    return text if len(text) <= max_width else text[: max_width - 3] + "..."


def _join_items(items: Sequence[object]) -> str:
    more = f" and {len(items) - MAX_LISTED} more" if len(items) > MAX_LISTED else ""
    return ", ".join(map(str, items[:MAX_LISTED])) + more


def _quote_argument(path: Path) -> str:
    return f'"{path}"' if os.name == "nt" else shlex.quote(str(path))
