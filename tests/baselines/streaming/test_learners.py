import sys
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from baselines.registry import LEARNERS, Job
from baselines.runner.training import list_unsupported_reasons, run_learner, train_model
from baselines.streaming.kmers import ZONE_VALUES, KmerClassifier
from baselines.streaming.vowpal_wabbit import OPTIONS, VowpalWabbitClassifier
from client.errors import InputError
from datasets.recipes.splice.synthetic import generate_windows


@pytest.fixture
def dna(write_dataset):
    def make(rows=4000, name="dna"):
        rng, sizes = np.random.default_rng(0), {"train": rows, "valid": 1, "test": 1000}
        blocks = {split: next(generate_windows(size, rng)) for split, size in sizes.items()}
        features, labels = ({s: block[part] for s, block in blocks.items()} for part in (0, 1))
        return write_dataset(features, labels, "letters", name=name)

    return make


@pytest.mark.parametrize("name", ["kmer", "vw_network"])
def test_streaming_learner_finds_synthetic_splice_sites(dna, name):
    if name != "kmer":
        pytest.importorskip("vowpalwabbit")
    dataset, truth = dna()
    prediction = run_learner(name, [dataset]).predictions["dna", "test"]
    assert roc_auc_score(truth, prediction.scores) > 0.85
    assert prediction.scores.mean() == pytest.approx(np.mean(truth == 1), abs=0.03)


def test_vowpal_wabbit_binary_input_matches_text_input():
    vw = pytest.importorskip("vowpalwabbit")
    [(X, y)] = generate_windows(300, np.random.default_rng(0))
    lines = []
    for row in X:
        digits = bytes(row).decode().translate(str.maketrans("ACGT", "0123"))
        lines.append(
            " ".join(
                str(1 + 256 * index + int(digits[index : index + 4], 4)) for index in range(197)
            )
        )
    with vw.Workspace(f"{OPTIONS} --quiet") as reference:
        for label, line in zip(y, lines, strict=True):
            reference.learn(f"{label} | {line}")
        expected = [reference.predict(f"| {line}") for line in lines]
    scores = VowpalWabbitClassifier("ACGT").fit_batches(lambda: [(X, y)]).decision_function(X)
    assert scores == pytest.approx(expected, abs=1e-4)


def test_last_zone_counts_6_mers():
    [(X, _)] = generate_windows(1, np.random.default_rng(0))
    X[0, -20:] = ord("T")
    digits = bytes(X[0]).decode().translate(str.maketrans("ACGT", "0123"))
    counts = KmerClassifier("ACGT").extract_features(X).toarray()[0, -(4**6) :] / ZONE_VALUES[6]
    actual = {code: round(count) for code, count in enumerate(counts) if count}
    assert actual == Counter(int(digits[index : index + 6], 4) for index in range(157, 195))


@pytest.mark.full_size
def test_training_memory_is_independent_of_row_count(dna):
    peaks = []
    for rows in (17_000, 51_000):
        dataset, _ = dna(rows, f"dna{rows}")
        tracemalloc.start()
        KmerClassifier("ACGT").fit_batches(dataset.examples)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


def test_parse_error_during_vowpal_wabbit_training_reports_line(dna):
    pytest.importorskip("vowpalwabbit")
    dataset, _ = dna(9000)
    path = dataset.path("train")
    path.write_bytes(path.read_bytes()[:-2] + b"N\n")
    with pytest.raises(InputError, match=r"dna_train.data, line 9000: Found 'N'"):
        train_model(LEARNERS["vw_linear"], Job(dataset, "apr", 0))


def test_missing_vowpal_wabbit_reports_install_command(dna, monkeypatch):
    monkeypatch.setitem(sys.modules, "vowpalwabbit", None)
    [reason] = list_unsupported_reasons("vw_network", [dna(100)[0]])
    assert "pip install vowpalwabbit" in reason
