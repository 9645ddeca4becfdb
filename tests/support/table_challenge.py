"""A small challenge directory whose data is a table with its own `id` column."""

import numpy as np
import polars as pl

from datasets.spec import parse_spec
from datasets.writer import Features, create_directory


def write_table_directory(target):
    """Each split has 20 rows. The validation ids are a permutation of 1 to 20."""
    datasets = [{"name": "homes", "metrics": ["ber"]}]
    spec = parse_spec({"slug": "homes", "title": "Homes", "tracks": ["main"], "datasets": datasets})
    table = pl.DataFrame({"id": range(1, 61), "rooms": np.arange(60) % 7})
    splits = dict(zip(("valid", "train", "test"), np.arange(60).reshape(3, 20), strict=True))
    labels, rng = np.resize(np.int8([1, -1]), 60), np.random.default_rng(0)
    with create_directory(target, spec) as writer:
        writer.add_view("main", "homes", Features("table", table, "Homes."), labels, splits, rng)
    return target
