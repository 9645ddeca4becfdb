import numpy as np
import pytest

from datasets.spec import parse_spec
from datasets.splitting import split_by_stratum
from datasets.writer import Features, create_directory


@pytest.fixture
def toy_spec():
    datasets = [{"name": "toy", "metrics": ["ber", "auc"]}]
    return parse_spec({"slug": "toy", "title": "Toy", "tracks": ["a", "b"], "datasets": datasets})


@pytest.fixture
def toy_directory(tmp_path, toy_spec):
    """Two tracks of 100, 100 and 400 rows, each row holding its own example number."""
    rng = np.random.default_rng(0)
    labels = np.repeat([1, -1], [150, 450])
    features = Features("dense", np.arange(1, 601)[:, None], "A toy.")
    splits = split_by_stratum(labels, (1, 1, 4), rng)
    with create_directory(tmp_path / "toy", toy_spec) as directory:
        directory.add_page("overview", "Hello")
        for track in toy_spec.tracks:
            directory.add_view(track, "toy", features, labels, splits, rng)
    return tmp_path / "toy"
