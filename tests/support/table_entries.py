"""Table datasets in memory, and functions that parse and score entry files for them."""

import io
from dataclasses import dataclass

import polars as pl
import pytest

from client.errors import InputError
from datasets.evaluation import compute_results, parse_entry
from datasets.spec import ChallengeSpec, DatasetSpec
from scoring.entries import Solution, deserialize_schema, parse_solution, serialize_schema
from scoring.tables import InputFile
from tests.support.entry_files import make_zip_bytes, to_bytes


@dataclass(frozen=True)
class MemorySource:
    dataset: DatasetSpec
    solution: Solution

    def get_schema(self):
        return deserialize_schema(serialize_schema(self.solution.schema))

    def get_targets(self, split):
        return self.solution.targets[split]


def to_content(table):
    return to_bytes(table.write_csv() if isinstance(table, pl.DataFrame) else table)


def make_source(task, metrics, solution, *, name="churn", suffix="csv", public=None, **keys):
    """`solution` is a frame or text, or a dict of those by split. `public` are paths by role."""
    parts = solution if isinstance(solution, dict) else {"solution": solution}
    files = {key: InputFile(f"{key}.{suffix}", to_content(each)) for key, each in parts.items()}
    paths = {key: file.name for key, file in files.items()}
    metadata = keys.pop("metadata", None)
    keys |= {"name": name, "task": task, "metrics": metrics}
    dataset = DatasetSpec(solution=paths.get("solution", paths), **keys)
    metadata = None if metadata is None else InputFile("metadata.csv", to_content(metadata))
    return MemorySource(dataset, parse_solution(dataset, files, metadata, **(public or {})))


def parse_upload(sources, files, name="submission.csv"):
    """`files` is one file's content, or a dict by name, which is zipped."""
    sources = sources if isinstance(sources, list) else [sources]
    if isinstance(files, dict):
        name, files = "entry.zip", make_zip_bytes({k: to_content(v) for k, v in files.items()})
    spec = ChallengeSpec(slug="tables", title="Tables", datasets=[s.dataset for s in sources])
    by_key = {("main", source.dataset.name): source for source in sources}
    arguments = spec, by_key, {source.dataset.name: "main" for source in sources}
    return arguments, parse_entry(*arguments, (name, io.BytesIO(to_content(files))))


def score_upload(sources, files, name="submission.csv"):
    """The results by split for one source, and by dataset for a list."""
    arguments, parsed = parse_upload(sources, files, name)
    results = compute_results(*arguments, parsed)
    return results if isinstance(sources, list) else results[sources.dataset.name]


def get_rejection(sources, files, name="submission.csv"):
    with pytest.raises(InputError) as caught:
        parse_upload(sources, files, name)
    return str(caught.value)
