import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import MaxAbsScaler

from client.data import load_dataset
from client.errors import InputError
from datasets.label_leaks import find_label_leaks
from datasets.loader import open_directory
from datasets.recipes import build_recipe, five_datasets
from tests.conftest import REAL_SEED

ROOT = Path(__file__).parents[3]
SHAPES = {  # features in each track, rows in each split, share of positives
    "ada": ((48, 14), [4147, 415, 41471], 0.248),
    "gina": ((970, 784), [3153, 315, 31532], 0.492),
    "hiva": ((1617, None), [3704, 370, 37046], 0.035),
    "nova": ((16969, None), [1754, 175, 17537], 0.284),
    "sylva": ((216, 108), [13086, 1309, 130857], 0.062),
}


@pytest.fixture(scope="module")
def real(alvspk_directory):
    with open_directory(alvspk_directory) as directory:
        yield directory


@pytest.fixture(scope="module")
def synthetic(build_once):
    command = [sys.executable, "manage.py", "build_challenge", "ppc", "--synthetic", "--seed", "2"]
    path = build_once("ppc", lambda path: subprocess.run([*command, path], cwd=ROOT, check=True))
    with open_directory(path) as directory:
        yield directory


@pytest.fixture
def ada_only(monkeypatch):
    monkeypatch.setattr(five_datasets, "DATASETS", {"ada": five_datasets.DATASETS["ada"]})


@pytest.mark.parametrize("origin", ["real", "synthetic"])
@pytest.mark.full_size
def test_sizes_and_class_shares_match_published_values(request, origin):
    directory = request.getfixturevalue(origin)
    assert directory.pages.keys() == {"overview", "data"}
    for (track, name), files in directory.track_datasets.items():
        features, rows, share = SHAPES[name]
        assert load_dataset(files.public_directory).param.features == features[track == "prior"]
        assert list(files.row_counts.values()) == rows
        for path in files.label_paths.values():
            assert np.mean(np.loadtxt(path) == 1) == pytest.approx(share, abs=0.015)


@pytest.mark.full_size
def test_ada_checksum_matches_original(real):
    ada = load_dataset(real.track_datasets["agnostic", "ada"].public_directory)
    sums = {split: ada.features(split).sum() for split in ada.rows}
    assert sums == ada.param.checksums
    assert sum(sums.values()) == 75_416_546


@pytest.mark.full_size
def test_tracks_have_same_examples_in_different_orders(real):
    tracks = [real.track_datasets[track, "sylva"] for track in real.spec.tracks]
    orders = [np.loadtxt(files.order_paths["valid"]) for files in tracks]
    assert np.mean(orders[0] == orders[1]) < 0.01
    agnostic, prior = (
        {
            tuple(column)
            for column in load_dataset(files.public_directory).features("valid")[order.argsort()].T
        }
        for files, order in zip(tracks, orders, strict=True)
    )
    assert prior < agnostic


@pytest.mark.full_size
def test_mlabels_agree_with_labels(real):
    rules = {
        "gina": lambda digit: digit in "02468",
        "hiva": lambda activity: activity in ("CA", "CM"),
        "nova": lambda group: any(word in group for word in ("politics", "religion", "atheism")),
    }
    for name, is_positive in rules.items():
        dataset = load_dataset(real.track_datasets["prior", name].public_directory)
        assert list(map(is_positive, dataset.mlabels())) == (dataset.labels() == 1).tolist()


@pytest.mark.full_size
def test_nova_headers_omit_group_names(real):
    for message in load_dataset(real.track_datasets["prior", "nova"].public_directory).features(
        "test"
    ):
        headers = message.partition("\n\n")[0].split("\n")
        assert all(line.startswith(("Subject:", "Lines:", " ", "\t")) for line in headers)
        assert "\nNewsgroups:" not in message


@pytest.mark.full_size
def test_seed_and_row_order_do_not_leak_labels(real):
    for path in real.root.rglob("*.*"):
        assert str(REAL_SEED).encode() not in path.read_bytes()
    assert find_label_leaks(real) == []


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.full_size
def test_synthetic_data_is_learnable_but_not_trivially(synthetic, name):
    files = synthetic.track_datasets["agnostic", name]
    dataset = load_dataset(files.public_directory)
    scaler = MaxAbsScaler()
    model = RidgeClassifier(alpha=100, class_weight="balanced", solver="sparse_cg")
    model.fit(scaler.fit_transform(dataset.features("train")), dataset.labels())
    predicted = model.predict(scaler.transform(dataset.features("valid")))
    assert 0.6 < balanced_accuracy_score(np.loadtxt(files.label_paths["valid"]), predicted) < 0.99
    assert "synthetic" in (files.public_directory / "README.md").read_text()
    assert synthetic.spec.source == "synthetic"


def test_build_is_reproducible_only_with_seed(tmp_path, ada_only):
    def build_files(name, seed):
        build_recipe("alvspk", tmp_path / name, synthetic=True, seed=seed)
        return [path.read_bytes() for path in sorted((tmp_path / name).rglob("ada_*"))]

    assert build_files("a", 0) == build_files("b", 0)
    assert not set(build_files("c", None)) & set(build_files("d", None))


def test_all_missing_sources_are_reported_and_nothing_is_written(tmp_path):
    with pytest.raises(InputError) as caught:
        build_recipe("alvspk", tmp_path / "out", sources=tmp_path)
    assert len(caught.value.problems) == 9
    assert list(tmp_path.iterdir()) == []


def test_site_imports_avoid_heavy_libraries():
    code = (
        "import sys, datasets.recipes, datasets.tables, datasets.launch_check\n"
        "print(*{'sklearn', 'scipy', 'rdkit', 'django'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT).strip() == b""
