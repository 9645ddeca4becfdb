"""The datasets of the recipes alvspk and ppc: ADA, GINA, HIVA, NOVA and SYLVA.

Each dataset's module has `FILES`, `CREDIT`, `read_source`, `generate_source` and `build_examples`.
A generated source has the form and size of the real one, and structure that the agnostic features
lose, so that prior knowledge helps. Its labelling rules are drawn from the secret seed.
"""

from dataclasses import replace
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from datasets.recipes.base import SYNTHETIC_CREDIT, Build
from datasets.sources import fetch_sources
from datasets.spec import DatasetSpec
from datasets.splitting import split_by_stratum
from datasets.writer import Features


class Examples(NamedTuple):
    positive: np.ndarray
    agnostic: Any  # a dense matrix, or a sparse binary one
    prior: Features


class Problem(NamedTuple):
    domain: str
    question: str
    sizes: tuple[int, int, int]


DATASETS = {
    "ada": Problem("Marketing", "Does this person earn over $50,000?", (4147, 415, 41471)),
    "gina": Problem("Handwriting", "Is this two-digit number even?", (3153, 315, 31532)),
    "hiva": Problem("Drug discovery", "Is this compound active against HIV?", (3704, 370, 37046)),
    "nova": Problem("Text", "Is this message about politics or religion?", (1754, 175, 17537)),
    "sylva": Problem("Ecology", "Does Ponderosa pine grow here?", (13086, 1309, 130857)),
}

AGNOSTIC_CARD = "The features are numbers. They have no names, and their order is random."
USAGE_TEXT = """\
The three splits stand as 10 : 1 : 100, with the same share of each class. Labels are 1 for yes and
-1 for no, and you get those of the training split. Each download has a data card, `README.md`,
that explains its files. To read one in Python:

```python
from heldout.client.data import load_dataset

ada = load_dataset("ADA")
features, labels = ada.features("train"), ada.labels("train")
```
"""
TWO_TRACKS_TEXT = """\
Both tracks hold the same examples in each split, **in different row orders**. Declare the track
whose files you predicted, or your rows will meet the wrong labels.
"""


def build_dataset_specs(metrics: list[str]) -> list[DatasetSpec]:
    return [
        DatasetSpec(
            name=name,
            title=name.upper(),
            metrics=metrics,
            summary=f"{problem.domain}. {problem.question}",
        )
        for name, problem in DATASETS.items()
    ]


def write_datasets(build: Build) -> None:
    modules = {name: import_module(f"{__name__}.{name}") for name in DATASETS}
    files = [] if build.synthetic else [file for each in modules.values() for file in each.FILES]
    start = 0.3 if files else 0  # the share of the progress bar for fetching
    contents = fetch_sources(files, build.sources, lambda step, x: build.progress(step, x * start))

    table = ["| Dataset | Question | Train | Valid | Test | Yes |", "|---|---|--:|--:|--:|--:|"]
    for index, (name, module) in enumerate(modules.items()):
        build.progress(f"Building {name.upper()}", start + (1 - start) * index / len(modules))
        [rng] = build.rng.spawn(1)
        if build.synthetic:
            source, credit = module.generate_source(rng), SYNTHETIC_CREDIT
        else:
            source, credit = module.read_source(*map(contents.pop, module.FILES)), module.CREDIT
        table.append(_write_dataset(build, name, module.build_examples(source, rng), credit, rng))

    page = ["\n".join(table) + "\n", USAGE_TEXT]
    if len(build.folder.spec.tracks) > 1:
        page.append(TWO_TRACKS_TEXT)
    if not build.synthetic:
        page += ["## Credit\n", *(f"- **{n.upper()}.** {m.CREDIT}" for n, m in modules.items())]
    build.folder.add_page("data", "\n".join(page).rstrip() + "\n")


def _write_dataset(
    build: Build, name: str, examples: Examples, credit: str, rng: np.random.Generator
) -> str:
    """Return the dataset's row in the table of the data page."""
    problem = DATASETS[name]
    labels = np.where(examples.positive, 1, -1)
    splits = split_by_stratum(labels, problem.sizes, rng)
    matrix, columns = examples.agnostic, rng.permutation(examples.agnostic.shape[1])
    if isinstance(matrix, np.ndarray):  # unlike an index, `take` keeps the rows contiguous
        kind, matrix = "dense", matrix.take(columns, axis=1)
    else:
        kind, matrix = "sparse-binary", matrix[:, columns]
    tracks = {"agnostic": Features(kind, matrix, AGNOSTIC_CARD), "prior": examples.prior}
    for track in build.folder.spec.tracks:
        question = f"{problem.question} The label is 1 for yes and -1 for no."
        card = "\n\n".join([question, tracks[track].card.strip(), "## Credit", credit])
        features = replace(tracks[track], card=card)
        build.folder.add_view(track, name, features, labels, splits, rng, class_counts=True)
    sizes = " | ".join(f"{len(rows):,}" for rows in splits.values())
    return f"| {name.upper()} | {problem.question} | {sizes} | {examples.positive.mean():.1%} |"


def scale_to_999(values: np.ndarray, low: np.ndarray | int = 0) -> np.ndarray:
    """Scale integer columns from `low`..max to 0..999 exactly, rounding halves up."""
    values = values.astype(np.int64) - low
    high = values.max(axis=0)
    return ((2 * 999 * values + high) // (2 * high)).astype(np.int16)


def mark_top_scores(scores: np.ndarray, count: int) -> np.ndarray:
    return np.isin(np.arange(len(scores)), np.argsort(scores)[-count:])


def sample_zipf(limit: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return `size` integers from 0 to `limit` - 1, distributed by Zipf's law."""
    weights = np.arange(1, limit + 1) ** -1.0
    counts = rng.multinomial(size, weights / weights.sum())
    return rng.permutation(np.repeat(np.arange(limit), counts))
