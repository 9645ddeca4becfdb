import hashlib
from collections import Counter

import numpy as np
import pytest

from client.data import load_dataset
from client.errors import InputError
from client.formats.symbols import parse_target
from datasets.launch_check import check_launch
from datasets.loader import open_directory
from datasets.recipes import RECIPES, build_recipe
from datasets.recipes.spice import problems
from datasets.recipes.spice.synthetic import HiddenMarkovModel
from datasets.spec import parse_spec
from tests.support.sequence_sources import write_sources


def test_complete_problems_are_built_with_matching_targets(tmp_path):
    sources = write_sources(tmp_path / "sources", [2, 5, 7])
    (sources / "spice/train/7.spice.train").unlink()
    build_recipe("spice", tmp_path / "out", sources=sources, seed=0)
    with open_directory(tmp_path / "out") as directory:
        assert [dataset.name for dataset in directory.spec.datasets] == ["p2", "p5"]
        assert "rests on trust" in directory.pages["overview"]
        files, report = directory.track_datasets["main", "p5"], check_launch(directory).views[1]
    targets = files.label_paths["test"].read_text().splitlines()
    built = zip(load_dataset(files.public_directory).features("test"), targets, strict=True)
    source = problems.read_problem(5, sources, lambda *_: None)
    given = zip(source.sequences["test"], source.targets["test"], strict=True)
    assert sorted(built) == sorted(given)
    perfect, constant, random, bar = (row.values["ndcg5"] for row in report.rows[:4])
    assert 1 == perfect > constant > random > bar > 0
    assert report.warnings == []


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("train/2.spice.train", "\n3 ", "\n4 ", r"2.spice.train, line \d+: The length is 4"),
        ("prefixes/2.spice.prefix.public", " 12\n", " 13\n", "public, line 1: The alphabet"),
        ("targets/2.spice.target.private", "\n", "\n1.0 1 1.0\n", "private: Found 41 targets"),
    ],
)
def test_corrupt_source_is_reported_and_nothing_is_built(tmp_path, file, old, new, message):
    path = write_sources(tmp_path / "sources", [2]) / "spice" / file
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=message):
        build_recipe("spice", tmp_path / "out", sources=tmp_path / "sources")
    assert not (tmp_path / "out").exists()


def test_directory_without_problems_lists_required_files(tmp_path):
    with pytest.raises(InputError, match=r"needs train/1\.spice\.train"):
        build_recipe("spice", tmp_path / "out", sources=tmp_path)


def test_published_files_match_checksums(shared):
    sources = shared / "sources"
    assert problems.list_complete_problems(sources) == list(problems.ALPHABET_SIZES)
    assert problems.read_checksums() == {
        file: hashlib.sha256((sources / "spice" / file).read_bytes()).hexdigest()
        for number in problems.ALPHABET_SIZES
        for file in problems.list_files(number)
    }
    targets = problems.read_problem(4, sources, lambda *_: None).targets["valid"]
    assert (len(targets), targets[0], targets[-1]) == (748, "1.0 -1 1.0", "1.0 5 1.0")


def test_synthetic_build_has_ten_problems_and_no_trust_notice(tmp_path, monkeypatch):
    monkeypatch.setattr(problems, "SYNTHETIC_ROWS", {"train": 30, "valid": 20, "test": 20})
    build_recipe("spice", tmp_path / "out", synthetic=True, seed=0)
    with open_directory(tmp_path / "out") as directory:
        assert [files.feature_count for files in directory.track_datasets.values()] == [
            *problems.ALPHABET_SIZES.values()
        ]
        assert "trust" not in directory.pages["overview"]


def test_synthetic_target_matches_next_symbol_frequencies():
    rng = np.random.default_rng(0)
    model = HiddenMarkovModel.create_random(3, rng)
    rows = [[*row, -1] for row in model.sample_sequences(4000, rng)]
    [(prefix, count)] = Counter(tuple(row[:2]) for row in rows if len(row) > 2).most_common(1)
    following = Counter(row[2] for row in rows if tuple(row[:2]) == prefix)
    probabilities = parse_target(model.compute_target(list(prefix)))
    assert {symbol: following[symbol] / count for symbol in probabilities} == pytest.approx(
        probabilities, abs=0.05
    )


def test_train_predictions_rule_is_rejected():
    with pytest.raises(InputError, match="nothing to predict"):
        parse_spec(RECIPES["spice"].spec.model_dump() | {"rules": {"train_predictions": True}})
