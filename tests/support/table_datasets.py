"""Small challenge directories with a table dataset, for each task type and split layout."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import tomli_w

NAME = "churn"
ROW_COUNTS = {"train": 120, "valid": 60, "test": 100}
TASK_METRICS = {
    "binary": ["accuracy", "auc"],
    "multiclass": ["accuracy", "macro_f1"],
    "regression": ["rmse", "mae"],
    "multilabel": ["micro_f1", "macro_f1"],
}
LAYOUT_SPLITS = {
    "usage": ("valid", "test"),  # one solution file with a Usage column, and one test.csv
    "files": ("valid", "test"),  # a solution file and a public table for each split
    "test": ("test",),
    "valid": ("valid",),
}
CLASSES = {"binary": ["no", "yes"], "multiclass": ["cat", "dog", "owl"]}
LABEL_COLUMNS = ["red", "green", "blue"]


@dataclass(frozen=True)
class TableChallenge:
    root: Path
    task: str
    examples: pl.DataFrame
    """Every row: `id`, `x1`, `x2`, `household`, `region`, the targets and `split`."""

    @property
    def target_columns(self):
        return LABEL_COLUMNS if self.task == "multilabel" else ["target"]

    def get_solution(self, split=None):
        """The rows of `split`, or of all scored splits, in the order of the solution file."""
        column = pl.col("split")
        return self.examples.filter(column == split if split else column != "train")

    def make_submission(self, *, valid=0, test=0, seed=0):
        """Shuffled labels, which are wrong in the first `valid` and `test` rows of the splits."""
        error_count = pl.col("split").replace_strict({"valid": valid, "test": test})
        is_wrong = pl.int_range(pl.len()).over("split") < error_count
        target = pl.col(self.target_columns)
        if classes := CLASSES.get(self.task):
            wrong = target.replace(classes, classes[1:] + classes[:1])
        else:
            wrong = 1 - target if self.task == "multilabel" else target + 1
        rows = self.get_solution().select("id", pl.when(~is_wrong).then(target).otherwise(wrong))
        return rows.sample(fraction=1, shuffle=True, seed=seed)

    def make_probabilities(self, seed=0):
        """Shuffled, noisy probabilities: of `yes`, or in a column per class or label."""
        rows, rng = self.get_solution(), np.random.default_rng(seed)
        if self.task == "multiclass":
            truth = rows.select((pl.col("target") == c).alias(c) for c in CLASSES[self.task])
        elif self.task == "binary":
            truth = rows.select(pl.col("target") == "yes")
        else:
            truth = rows.select(LABEL_COLUMNS)
        values = 1 / (1 + np.exp(1 - 2 * truth.to_numpy() - rng.normal(size=truth.shape)))
        if self.task == "multiclass":
            values /= values.sum(axis=1, keepdims=True)
        frame = pl.DataFrame(values, schema=truth.columns, orient="row").insert_column(
            0, rows["id"]
        )
        return frame.sample(fraction=1, shuffle=True, seed=seed)


def make_csv_upload(frame, name="submission.csv"):
    """An in-memory file with a `name`, which Django's test client accepts."""
    file = io.BytesIO(frame.write_csv().encode())
    file.name = name
    return file


def write_table_challenge(
    target,
    task="binary",
    layout="usage",
    *,
    row_counts=ROW_COUNTS,
    seed=0,
    has_train=True,
    has_sample=True,
    dataset=None,
    **settings,
):
    """Write the challenge `tables`, whose one dataset is `churn`.

    `dataset` overrides keys of the dataset, and `settings` those of the challenge. The solution has
    the columns `household` and `region` if `group_column` or `slice_columns` names them.
    """
    splits = LAYOUT_SPLITS[layout]
    counts = {split: row_counts[split] for split in ("train", *splits)}
    challenge = TableChallenge(target, task, _make_examples(task, counts, seed))
    targets, features = challenge.target_columns, ["id", "x1", "x2"]
    keys = {"name": NAME, "task": task, "metrics": TASK_METRICS[task], "data_directory": "public"}
    keys["target_columns"] = targets
    if task == "binary":
        keys["options"] = {"positive_class": "yes"}
    if layout in ("files", "valid"):
        parts = {split: challenge.get_solution(split) for split in splits}
        paths = keys["solution"] = {split: f"secret/{split}.csv" for split in splits}
    else:
        parts, paths = {"test": challenge.get_solution()}, {"test": "secret/solution.csv"}
        keys["solution"] = paths["test"]
    if layout == "usage":
        keys["split_column"] = "Usage"
    keys |= dataset or {}
    named = [keys.get("split_column"), keys.get("group_column"), *keys.get("slice_columns", [])]

    files = {}
    for split, rows in parts.items():
        files[paths[split]] = rows.select("id", *targets, *filter(None, named))
        files[f"public/{split}.csv"] = rows.select(features)
    train = challenge.get_solution("train")
    if has_train:
        files["public/train.csv"] = train.select(*features, *targets)
    if has_sample:
        constants = (pl.lit(train[name][0]).alias(name) for name in targets)
        files["public/sample_submission.csv"] = challenge.get_solution().select("id", *constants)
    for name, frame in files.items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        frame.write_csv(target / name)
    settings = {"slug": "tables", "title": "Tables"} | settings
    text = f"{tomli_w.dumps(settings)}\n[[datasets]]\n{_format_keys(keys)}"
    (target / "challenge.toml").write_text(text)
    return challenge


def _format_keys(keys):
    """One line for each key, with tables written inline."""
    lines = []
    for key, value in keys.items():
        if isinstance(value, dict):
            items = ", ".join(tomli_w.dumps({k: v}).strip() for k, v in value.items())
            lines.append(f"{key} = {{ {items} }}\n")
        elif value is not None:
            lines.append(tomli_w.dumps({key: value}))
    return "".join(lines)


def _make_examples(task, row_counts, seed):
    rng, count = np.random.default_rng(seed), sum(row_counts.values())
    features = rng.normal(size=(2, count)).round(3)
    signal = features.sum(axis=0) + rng.normal(size=count)
    if classes := CLASSES.get(task):
        ranks = signal.argsort().argsort()
        targets = {"target": np.array(classes)[ranks * len(classes) // count]}
    elif task == "multilabel":
        targets = {c: (signal + rng.normal(size=count) > 0).astype(int) for c in LABEL_COLUMNS}
    else:
        targets = {"target": (20 + signal).round(2)}
    splits = pl.Series(rng.permutation(np.repeat(list(row_counts), list(row_counts.values()))))
    examples = pl.DataFrame(
        {
            "id": [f"c{number:06}" for number in rng.permutation(count)],
            "x1": features[0],
            "x2": features[1],
            "region": rng.choice(["north", "south"], count),
            **targets,
            "split": splits,
        }
    )
    return examples.with_columns(
        household=pl.col("split").rank("dense") * count + pl.int_range(count) % 20,
        Usage=pl.col("split").replace({"valid": "Public", "test": "Private"}),
    )
