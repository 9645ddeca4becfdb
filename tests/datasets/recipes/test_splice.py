import bz2

import numpy as np
import pytest

from client.data import load_dataset
from client.errors import InputError
from client.formats import letters
from client.formats.labels import read_binary, write_labels
from datasets.loader import open_directory
from datasets.recipes import build_recipe
from datasets.recipes.splice import sources
from datasets.recipes.splice.synthetic import generate_windows

ROWS = 500


@pytest.fixture
def build_pascal(tmp_path, monkeypatch):
    """Return a function that writes sources in the Pascal layout and builds the recipe."""
    monkeypatch.setattr(sources, "BLOCK_ROWS", 64)
    [(strings, _)] = generate_windows(ROWS, np.random.default_rng(0))
    labels = np.where(np.arange(ROWS) % 3, -1, 1)
    source = tmp_path / "sources" / sources.PASCAL_DIRECTORY
    source.mkdir(parents=True)

    def build_challenge(edit=lambda lines: lines, pack=bz2.compress):
        lines = edit(letters.write_letters(strings).splitlines(keepends=True))
        (source / sources.PASCAL_BASES).write_bytes(pack(b"".join(lines)))
        (source / sources.PASCAL_LABELS).write_bytes(bz2.compress(write_labels(labels)))
        build_recipe("splice", tmp_path / "built", sources=source.parent, seed=0)
        return strings, labels

    return build_challenge


def test_pascal_source_is_split_contiguously_and_shuffled_with_labels(build_pascal, tmp_path):
    strings, labels = build_pascal()
    ranges = {"train": range(350), "valid": range(350, 400), "test": range(400, 500)}
    with open_directory(tmp_path / "built") as directory:
        files = directory.track_datasets["main", "dna"]
        for split, rows in ranges.items():
            order = np.loadtxt(files.order_paths[split], dtype=int) - 1
            assert order.tolist() != sorted(order) == list(rows)
            assert (load_dataset(files.public_directory).features(split) == strings[order]).all()
            assert (read_binary(files.label_paths[split].read_bytes(), "") == labels[order]).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"edit": lambda rows: [*rows[:199], b"N" + rows[199][1:], *rows[200:]]}, "line 200: .*N"),
        ({"edit": lambda rows: rows[:128]}, "Found 128 windows, but .* 500 labels"),
        ({"edit": lambda rows: rows * 2}, "Found 1,000 windows, but .* 500 labels"),
        ({"pack": lambda content: content}, "bzip2"),
        ({"pack": lambda content: bz2.compress(content)[:-99]}, "bzip2"),
    ],
)
def test_corrupt_source_is_reported_and_nothing_is_built(build_pascal, tmp_path, change, message):
    with pytest.raises(InputError, match=f"dna_train.dat.bz2.*{message}"):
        build_pascal(**change)
    assert [path.name for path in tmp_path.iterdir()] == ["sources"]


@pytest.mark.full_size
def test_worm_source_is_split_by_chromosome_with_ag_at_site(shared):
    counts = {}
    for split, blocks in sources.read_worm_splits(shared / "sources", lambda *step: None).items():
        strings, labels = map(np.concatenate, zip(*blocks, strict=True))
        assert set(map(bytes, strings[:, 98:100])) == {b"AG"}
        counts[split] = strings.shape, (labels == 1).sum()
    assert counts == {
        "train": ((100_000, 200), 3301),
        "valid": ((38_556, 200), 1338),
        "test": ((61_444, 200), 2422),
    }
