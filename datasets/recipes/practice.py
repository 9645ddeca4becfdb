"""Shared by the practice recipes, whose labels are a known function of their strings."""

from collections.abc import Sequence

import numpy as np

from datasets.recipes.base import Build
from datasets.splitting import split_consecutively
from datasets.writer import Features

PRACTICE_NOTICE = """\
**This is a practice challenge.** The label follows from the string by a published rule, so a few
lines of code score perfectly. The point is to see whether a learner finds the rule from examples.
"""
type Examples = tuple[np.ndarray, np.ndarray]  # strings and their labels


def add_string_dataset(build: Build, name: str, card: str, splits: Sequence[Examples]) -> None:
    """Add a dataset from the strings and labels of train, valid and test."""
    strings, labels = map(np.concatenate, zip(*splits, strict=True))
    rows = split_consecutively([len(each) for each, _ in splits])
    features = Features("letters", strings, f"{card}\n{PRACTICE_NOTICE}")
    build.folder.add_view("main", name, features, labels, rows, build.rng)
