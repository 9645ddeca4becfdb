"""The text that describes a dataset to participants, from public facts only."""

import re

from datasets.table_dataset import TableDataset
from datasets.tables.frames import DatasetFrames
from datasets.tables.plan import SplitMethod
from scoring.tasks import TASKS

MAX_LISTED_NAMES = 100


def render_data_card(frames: DatasetFrames) -> str:
    """Return a Markdown section for the data page."""
    plan = frames.examples.plan
    parts = [
        f"## {_escape_markdown(plan.name)}",
        _render_target(frames),
        _render_splits(frames),
    ]
    if plan.table.has_images:
        parts.append("The column `file` has the path of each image in `images.zip`.")
    elif frames.test.width <= MAX_LISTED_NAMES:
        types = plan.table.column_types | {frames.keys["id_column"]: "id"}
        rows = [f"| {_escape_markdown(name)} | {types[name]} |" for name in frames.test.columns]
        parts.append("\n".join(["| Column | Type |", "|---|---|", *rows]))
    return "\n\n".join(parts) + "\n"


def render_native_card(dataset: TableDataset) -> str:
    """Counts are of ids: which ones are scored may follow from the ground truth."""
    rows, noun = dataset.get_schema().rows, TASKS[dataset.task].row_nouns[1]
    text = f"A submission covers {sum(rows.values()):,} {noun}."
    if dataset.spec.split_column:
        text += " Some give the public leaderboard and the others the private one. Which is secret."
    elif len(rows) > 1:
        text += (
            f" The {rows['valid']:,} of the validation split give the public leaderboard, and the "
            f"{rows['test']:,} of the test split the private one."
        )
    return f"## {_escape_markdown(dataset.spec.name)}\n\n{text}\n"


def _render_target(frames: DatasetFrames) -> str:
    targets, options = frames.keys["target_columns"], frames.keys.get("options", {})
    text = f"Predict **{_join_names(targets)}** for each row of `test.csv`."
    classes = options.get("classes", [])
    if frames.train is not None and TASKS[frames.examples.plan.task].has_classes:
        classes = sorted(frames.train[targets[0]].unique())
    if classes:
        text += f" The classes are {_join_names(classes)}."
    if positive := options.get("positive_class"):
        text += f" The positive class is **{_escape_markdown(positive)}**."
    return text


def _render_splits(frames: DatasetFrames) -> str:
    examples, counts = frames.examples, frames.row_counts
    text = f"`test.csv` has {frames.test.height:,} rows."
    if frames.train is not None:
        text = f"`train.csv` has {frames.train.height:,} labelled rows, and {text}"
    if "split_column" in frames.keys:
        text += (
            f" Of those, {counts['valid']:,} give the public leaderboard and {counts['test']:,} "
            "the private one. Which rows are public is secret."
        )
    if examples.split_method is SplitMethod.TIME and frames.train is not None:
        text += " The training rows are earlier than all others."
    elif examples.split_method is SplitMethod.GROUP:
        text += (
            f" Rows with the same {_escape_markdown(examples.group or '')} are in the same split."
        )
    return text


def _join_names(names: list[str]) -> str:
    listed = ", ".join(map(_escape_markdown, names[:MAX_LISTED_NAMES]))
    return listed + (", …" if len(names) > MAX_LISTED_NAMES else "")


def _escape_markdown(text: str) -> str:
    """Prevent the organizer's names from being parsed as markup."""
    return re.sub(r"[\\`*_\[\]<>|&~#!]", r"\\\g<0>", text)
