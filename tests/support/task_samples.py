"""A small dataset for each native task, from the `SAMPLE` of each `samples_TASK` module."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

import numpy as np
import tomli_w

type Example = tuple[int, int]
"""An id and a variant from 0 to 9. Public facts depend on the id, and the target on both."""


@dataclass(frozen=True)
class TaskSample:
    task: str
    metrics: Sequence[str]
    solution_name: str
    entry_name: str
    format_solution: Callable[[list[Example]], bytes]
    format_entry: Callable[[list[Example]], bytes]
    """An entry with the solution's variants is perfect, and any other is worse."""
    options: Mapping[str, object] = field(default_factory=dict)
    make_public_files: Callable[[list[int]], Mapping[str, bytes]] = lambda ids: {}
    """By path in the data directory, which is `public`."""


def load_samples():
    """By task."""
    paths = sorted(Path(__file__).parent.glob("samples_*.py"))
    samples = [import_module(f"tests.support.{path.stem}").SAMPLE for path in paths]
    return {sample.task: sample for sample in samples}


def write_sample_challenge(root, sample, examples, *, usages=None, regions=None, slug="toy"):
    """Write a challenge with the dataset `churn`. A metadata file has `usages` and `regions`.

    `examples` is a list, or for a solution file per split a dict of lists by split.
    """
    by_role = examples if isinstance(examples, dict) else {"solution": examples}
    ids = [number for each in by_role.values() for number, _ in each]
    paths = {role: f"secret/{role}/{sample.solution_name}" for role in by_role}
    files = {paths[role]: sample.format_solution(each) for role, each in by_role.items()}
    files |= {f"public/{path}": each for path, each in sample.make_public_files(ids).items()}
    dataset = {
        "name": "churn",
        "task": sample.task,
        "metrics": list(sample.metrics),
        "solution": paths.get("solution", paths),
        "data_directory": "public",
        "options": dict(sample.options),
    }
    if usages is not None:
        rows = zip(ids, usages, regions, strict=True)
        files["secret/rows.tsv"] = "".join("{}\t{}\t{}\n".format(*row) for row in rows).encode()
        dataset |= {
            "metadata": "secret/rows.tsv",
            "metadata_columns": ["id", "Usage", "region"],
            "split_column": "Usage",
            "slice_columns": ["region"],
        }
    settings = {"slug": slug, "title": "Sample", "datasets": [dataset]}
    files["challenge.toml"] = tomli_w.dumps(settings).encode()
    (root / "public").mkdir(parents=True)
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content)
    return root


def make_examples(count, seed=0):
    """Ids are multiples of 3 with three digits, so that no value depends on which one a row has."""
    variants = np.random.default_rng(seed).integers(10, size=count).tolist()
    return [(300 + 3 * index, variant) for index, variant in enumerate(variants)]


def change_variants(examples, indices):
    return [
        (number, (variant + (index in indices)) % 10)
        for index, (number, variant) in enumerate(examples)
    ]
