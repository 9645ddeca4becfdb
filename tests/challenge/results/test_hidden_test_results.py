"""Until publication, the test labels change no byte of a response to a non-organizer."""

import shutil

import numpy as np
import pytest

from tests.support import secrecy
from tests.support.challenges import ChallengeFixture
from tests.support.secrecy import close_challenge, leave_open, publish_results
from tests.support.toy_challenge import read_ground_truth, write_toy_directory


def copy_with_shuffled_labels(directory, target):
    shutil.copytree(directory, target)
    for path in target.glob("secret/*/*_test.labels"):
        labels, order = np.loadtxt(path, dtype=int), np.loadtxt(path.with_suffix(".order"))
        # By example, so that the tracks still agree.
        by_example = np.random.default_rng(1).permutation(labels[order.argsort()])
        np.savetxt(path, by_example[order.argsort().argsort()], fmt="%d")
    return target


@pytest.fixture
def find_differing_urls(db, tmp_path):
    """Runs one scenario on two sets of test labels, and returns the URLs whose responses differ."""

    def compare_responses(finish, is_member=True, **settings):
        directory = write_toy_directory(tmp_path / "one", **settings)

        def create_fixture(path):
            toy = ChallengeFixture(path)
            toy.truth = read_ground_truth(directory)  # so that both get the same uploads
            return toy

        directories = [directory, copy_with_shuffled_labels(directory, tmp_path / "other")]
        return secrecy.find_differing_urls(create_fixture, directories, finish, is_member)

    return compare_responses


@pytest.mark.parametrize(
    ("finish", "rules"),
    [(leave_open, {"pool": "all"}), (close_challenge, {"counted": "picked", "ladder_step": 0.02})],
)
def test_shuffling_test_labels_changes_no_response(find_differing_urls, finish, rules):
    datasets = [
        {"name": "ant", "metrics": ["ber", "auc"]},
        {"name": "bee", "metrics": ["prediction_score", "ber"]},
    ]
    assert find_differing_urls(finish, rules=rules, datasets=datasets) == set()


@pytest.mark.full_size
def test_shuffling_test_labels_changes_published_results(find_differing_urls):
    differing = find_differing_urls(publish_results, is_member=False)
    assert {"/c/toy/ranking/", "/c/toy/report/", "/api/v1/entries/1"} <= differing
    assert "/c/toy/data/" not in differing
