"""Format the responses of `heldout organize` as lines of text."""

import json
from collections.abc import Callable, Iterator

from .api import parse_problems
from .printing import Response, format_table, indent_text


def format_load(response: Response) -> Iterator[str]:
    yield from response["notes"]
    yield from (f"Warning: {warning}" for warning in response["warnings"])
    yield f"{response['title']} ({response['slug']}): {response['stage']}."
    if response["blockers"]:
        yield "The launch check found this, so the challenge is a draft:"
        yield from response["blockers"]
        yield "Correct the files and reload them, or launch with --accept-leaks."
    elif response["stage"] == "draft":
        yield f"Next: heldout organize launch {response['slug']}"


def format_stage(response: Response) -> Iterator[str]:
    suffix = " The test labels are released." if response["test_labels_released"] else ""
    yield f"{response['challenge']}: {response['stage']}.{suffix}"


def format_settings(response: Response, prefix: str = "") -> Iterator[str]:
    for key, value in response.items():
        if isinstance(value, dict):
            yield from format_settings(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}={json.dumps(value, ensure_ascii=False)}"


def format_pages(response: Response) -> Iterator[str]:
    if "items" in response:
        yield from [page["name"] for page in response["items"]] or ["There are no pages."]
    elif "change" in response:
        yield f"The page {response['name']} is {response['change']}."
    else:
        yield from response["text"].expandtabs(4).splitlines()


def format_members(response: Response) -> Iterator[str]:
    keys = ["username", "role", "team", "entry_count", "extended_until", "disqualified_for"]
    rows = [[member[key] for key in keys] for member in response.get("items", [response])]
    headings = ["user", "role", "team", "entries", "extended until", "disqualified for"]
    yield from format_table([headings, *rows], max_cell_width=150)


def format_roster(response: Response) -> Iterator[str]:
    if "items" in response:
        students = response["items"]
        rows = [
            [s["name"], s["email"], s["student_id"], s["username"] or s["link"]] for s in students
        ]
        yield from format_table([["name", "e-mail", "id", "account or link"], *rows], 400)
        return
    yield from response["notes"]
    yield from map(str, parse_problems(response["conflicts"]))
    counts = "{added} new, {updated} updated, {unchanged} unchanged".format_map(response)
    yield f"Imported: {counts}." if response["imported"] else f"Preview only: {counts}."


def format_correction(response: Response) -> Iterator[str]:
    if response["status"] != "pending":
        yield f"The correction is {response['status']}."
        return
    keys, labels = (
        ["dataset", "track", "split", "id", "old_label", "new_label"],
        response["changed_labels"],
    )
    yield from (f"{file['path']} is {file['change']}." for file in response["changed_files"])
    if response["changed_label_count"] or not response["changed_files"]:
        yield f"Changed labels: {response['changed_label_count']:,}."
        yield from format_table(
            [[k.replace("_", " ") for k in keys], *([e[k] for k in keys] for e in labels)]
        )
    if count := response["failed_run_count"]:
        yield f"Runs of the scoring program that fail with this correction: {count:,}."
    for table in response["rank_changes"]:
        name = f"{table['track']} track, {table['dataset'] or 'overall'}, {table['split']} split"
        yield f"Entrants who change rank in {name}: {table['changed_entrant_count']:,}."
        if table["winners_before"] != table["winners_after"]:
            before, after = (", ".join(table[key]) for key in ("winners_before", "winners_after"))
            yield f"  First place goes from {before or 'nobody'} to {after or 'nobody'}."
        if changes := table["score_changes"]:
            yield f"  Scores that change: {table['changed_score_count']:,}."
            rows = [list(changes[0]), *(list(change.values()) for change in changes)]
            yield from (f"  {line}" for line in format_table(rows))
    yield "Nothing has changed yet. Next: the action apply_correction or discard_correction."


def format_failed_runs(response: Response) -> Iterator[str]:
    for run in response["items"]:
        heading = "Run {id}: entry {entry} by {entrant}, {split} split".format_map(run)
        yield f"{heading}, excluded" if run["is_excluded"] else heading
        for report in run["reports"]:
            yield from indent_text(f"{report['dataset']}: {report['message']}".removeprefix(": "))
    yield "For the logs, add --json." if response["items"] else "No run has failed."


def format_job(response: Response) -> Iterator[str]:
    step = f" {response['step']} ({response['progress']:.0%})" * (response["status"] == "running")
    yield f"{response['title']}: {response['status']}.{step}"
    yield from map(str, parse_problems(response["problems"]))
    if response["result"]:
        yield from format_load(response["result"])


def format_download(response: Response) -> Iterator[str]:
    yield f"Saved {response['file']}"


FORMATTERS: dict[str, Callable[[Response], Iterator[str]]] = {
    **dict.fromkeys(["create", "reload", "clone"], format_load),
    **dict.fromkeys(["launch", "close", "publish", "release_labels"], format_stage),
    **dict.fromkeys(["members", "admit", "extend", "disqualify", "reinstate"], format_members),
    **dict.fromkeys(["correct", "apply_correction", "discard_correction"], format_correction),
    **dict.fromkeys(["gradebook", "entries", "export"], format_download),
    "settings": format_settings,
    "pages": format_pages,
    "announce": lambda response: iter(["Announced."]),
    "decline": lambda response: iter([f"Declined {response['username']}."]),
    "roster": format_roster,
    "failed_runs": format_failed_runs,
    "rescore_runs": lambda response: iter([f"Runs back in the queue: {response['count']:,}."]),
    "exclude_runs": lambda response: iter([f"Runs excluded: {response['count']:,}."]),
    "rescore_failed_entries": lambda response: iter(
        [f"Entries back in the queue: {response['count']:,}."]
    ),
    "job": format_job,
}
