"""A small challenge directory, and entries for it with a chosen number of errors."""

import io

import numpy as np

from client.entry import Prediction, write_entry
from datasets.loader import open_directory
from datasets.spec import parse_spec
from datasets.writer import Features, create_directory

ROWS = {"train": 60, "valid": 40, "test": 100}


def write_toy_directory(target, *, seed=0, **settings):
    """Two learnable datasets in two tracks, half of each split positive."""
    spec = parse_spec(
        {
            "slug": "toy",
            "title": "Toy challenge",
            "tracks": ["agnostic", "prior"],
            "datasets": [
                {"name": name, "title": name.upper(), "metrics": ["ber", "auc"]}
                for name in ("ant", "bee")
            ],
        }
        | settings
    )
    rng = np.random.default_rng(seed)
    labels = np.resize(np.int8([1, -1]), sum(ROWS.values()))
    examples = np.split(np.arange(len(labels)), np.cumsum(list(ROWS.values()))[:-1])
    with create_directory(target, spec) as directory:
        for dataset in spec.datasets:
            rows = rng.integers(0, 100, (len(labels), 4)) + 30 * (labels == 1)[:, None]
            for track in spec.tracks:
                features = Features("dense", rows, "Four numbers.")
                splits = dict(zip(ROWS, examples, strict=True))
                directory.add_view(track, dataset.name, features, labels, splits, rng)
    return target


def read_ground_truth(directory, dtype=np.int8):
    """Every label of the 2006 layout, by track, dataset and split."""
    with open_directory(directory) as opened:
        return {
            (track, dataset, split): np.loadtxt(path, dtype=dtype)
            for (track, dataset), track_dataset in opened.track_datasets.items()
            if not track_dataset.spec.is_table
            for split, path in track_dataset.label_paths.items()
        }


def make_entry_zip(truth, track="agnostic", *, valid=0, test=0, only=None, guess=None, tracks=None):
    """Predictions are wrong in the first `valid` and `test` rows, so the BER is errors / rows.

    A count may be a dict by dataset. `only` lists the splits to include.
    """
    predictions = {}
    for (each_track, dataset, split), labels in truth.items():
        if each_track == (tracks or {}).get(dataset, track) and (not only or split in only):
            errors = {"train": 0, "valid": valid, "test": test}[split]
            values = labels.copy()
            values[: errors[dataset] if isinstance(errors, dict) else errors] *= -1
            predictions[dataset, split] = Prediction(values)
    archive = io.BytesIO()
    write_entry(archive, predictions, {d: guess for d, _ in predictions} if guess else {})
    archive.seek(0)
    archive.name = "entry.zip"
    return archive
