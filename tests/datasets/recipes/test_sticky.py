from collections import Counter

import numpy as np
import pytest

from client.data import load_dataset
from datasets.loader import open_directory
from datasets.recipes import build_recipe
from datasets.recipes import sticky as recipe
from datasets.recipes.sticky import strings as sticky

STICKS = {"AC", "CA", "BD", "DB"}


def list_sticking_pairs(row):
    text = bytes(row).decode()
    return [text[index] + text[39 - index] in STICKS for index in range(20)]


def get_class(row):
    run_length = [*list_sticking_pairs(row), False].index(False)
    if run_length in (0, 20):
        return "STICK_PALINDROME" if run_length else "NONSTICK"
    return {1: "12", 2: "34", 3: "56"}.get((run_length + 1) // 2, "78") + "-STICKY"


@pytest.mark.parametrize("rate", [0, 0.2, 0.6])
def test_sticking_rate_follows_mutation_rate(rate):
    strings = sticky.generate_strings(3000, rate, 5, np.random.default_rng(0))
    shares = np.mean([list_sticking_pairs(row) for row in strings], axis=0)
    outer = (1 - rate) ** 2 + rate**2 / 3
    assert shares == pytest.approx([outer] * 5 + [1 / 3] * 15, abs=0.03)


def test_sticky_has_balanced_train_classes_and_correct_labels(tmp_path, monkeypatch):
    for name, rows in {"TRAIN": 600, "VALID": 50, "TEST": 400}.items():
        monkeypatch.setattr(recipe, name, rows)
    build_recipe("sticky", tmp_path / "sticky", seed=0)
    nonstick = []
    with open_directory(tmp_path / "sticky") as directory:
        for files in directory.track_datasets.values():
            dataset = load_dataset(files.public_directory)
            assert Counter(dataset.labels()) == dict.fromkeys(sticky.CLASSES, 100)
            for split, path in files.label_paths.items():
                labels = path.read_text().split()
                assert labels == list(map(get_class, dataset.features(split)))
            nonstick.append(labels.count("NONSTICK"))
    assert nonstick == sorted(set(nonstick))
