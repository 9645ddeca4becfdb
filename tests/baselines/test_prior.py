import shutil
from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from baselines.learners.prior import SIGNATURES
from baselines.prior import gina, nova
from baselines.runner.training import list_unsupported_reasons, run_learner
from client.data import load_dataset
from datasets.spec import parse_spec
from datasets.writer import create_directory


def build_small_challenge(root, name):
    """A challenge directory with a few hundred of a recipe's synthetic examples, half positive."""
    rng = np.random.default_rng(0)
    module = import_module(f"datasets.recipes.five_datasets.{name}")
    examples = module.build_examples(module.generate_source(rng), rng)
    selected = [np.flatnonzero(examples.positive == side)[:150] for side in (True, False)]
    rows = np.split(rng.permutation(np.concatenate(selected)), [150, 160])
    splits = dict(zip(("train", "valid", "test"), rows, strict=True))
    datasets = [{"name": name, "metrics": ["ber"]}]
    spec = parse_spec(
        {"slug": "small", "title": "Small", "tracks": ["prior"], "datasets": datasets}
    )
    with create_directory(root, spec) as directory:
        directory.add_page("overview", "Small")
        labels = np.where(examples.positive, 1, -1)
        directory.add_view("prior", name, examples.prior, labels, splits, rng)


@pytest.mark.full_size
@pytest.mark.parametrize("name", SIGNATURES)
def test_prior_learns_each_dataset_without_secret_directory(tmp_path, name):
    root = tmp_path / "small"
    build_small_challenge(root, name)
    truth = np.loadtxt(next((root / "secret").rglob("*_test.labels")))
    shutil.rmtree(root / "secret")
    run = run_learner("prior", [load_dataset(root / "public" / "prior" / name.upper())])
    assert roc_auc_score(truth, run.predictions[name, "test"].scores) > 0.65


def test_prior_rejects_other_dataset_with_known_name(toy):
    [reason] = list_unsupported_reasons("prior", [replace(toy("dense")[0], name="gina")])
    assert "as the prior track has them" in reason


def test_deskew_centres_and_straightens_stroke():
    image = np.zeros((28, 28))
    image[np.arange(2, 18), np.arange(4, 20)] = 1
    assert gina.deskew_image(image)[:, 13:15].sum() > 0.7 * image.sum()
    assert not gina.deskew_image(np.zeros((28, 28))).any()


def test_subject_words_count_four_times_at_any_header_position():
    words = nova.extract_stems("Lines: 1\nSubject: Elections\n\nVote!")
    assert (words.count("electio"), words.count("vote")) == (4, 1)
