import re

import numpy as np
import pytest
from joblib import parallel_config

from baselines.lcs import evolution
from baselines.lcs.classifiers import BitSplitSystem, ClassifierSystem, RowSplitSystem
from baselines.lcs.rules import Rule, find_first_matches
from baselines.runner.training import list_unsupported_reasons, run_learner
from client.formats.letters import decode_letters
from datasets.recipes.multiplexer import FUNCTIONS


@pytest.fixture(autouse=True)
def shorten_evolution(monkeypatch):
    monkeypatch.setattr(evolution, "MAX_STAGNATION", 3)
    with parallel_config(backend="sequential"):
        yield


def generate_examples(function, rows=3000, seed=0):
    return FUNCTIONS[function].generate_examples(rows, np.random.default_rng(seed))


@pytest.mark.parametrize(
    ("system", "function"),
    [(ClassifierSystem, "mux20"), (RowSplitSystem, "mux11"), (BitSplitSystem, "notbit4")],
)
@pytest.mark.full_size
def test_system_reaches_full_accuracy(system, function):
    model = system().fit(*generate_examples(function, 10_000))
    assert model.score(*generate_examples(function, seed=1)) == 1
    assert "epistasis" not in model.settings_


def test_bit_split_fails_on_multiplexer_and_reports_epistasis():
    model = BitSplitSystem().fit(*generate_examples("mux6"))
    assert model.score(*generate_examples("mux6", seed=1)) < 0.8
    assert "a sign of epistasis" in model.settings_


def test_printed_rules_are_minimal_and_match_predictions(write_dataset):
    X, y = generate_examples("mux6")
    splits = dict.fromkeys(("train", "valid", "test"))
    dataset, _ = write_dataset(dict.fromkeys(splits, X), dict.fromkeys(splits, y), "letters")
    run = run_learner("lcs", [dataset])
    rules = re.findall(r"([01#]{6}) -> +(-?1)", run.method)
    assert len(rules) == 5
    by_rules = [
        next(
            int(label)
            for condition, label in rules
            if re.match(condition.replace("#", "."), bytes(x).decode())
        )
        for x in X
    ]
    assert by_rules == run.predictions["toy", "test"].values.tolist() == y.tolist()


def test_rules_are_recovered_from_noisy_labels():
    X, y = generate_examples("mux6")
    flipped = np.where(np.random.default_rng(1).random(len(y)) < 0.15, -y, y)
    assert ClassifierSystem().fit(X, flipped).score(X, y) == 1


def test_system_learns_three_classes():
    X, _ = generate_examples("notbit4", 300)
    y = np.array(["none", "one", "both"])[(X[:, :2] == ord("1")).sum(axis=1)]
    assert ClassifierSystem().fit(X, y).score(X, y) == 1


def test_subsumption_equals_inclusion_of_matched_rows():
    bits = (np.arange(8)[:, None] >> np.arange(3) & 1) == 1
    rules = {Rule(mask, values & mask, 0) for mask in range(8) for values in range(8)}
    matched = {
        r: set(np.flatnonzero(find_first_matches([r, Rule(0, 0, 1)], bits) == 0)) for r in rules
    }
    for rule in rules:
        assert {r for r in rules if rule.subsumes(r)} == {
            r for r in rules if matched[r] <= matched[rule]
        }


def test_non_binary_alphabet_is_rejected(write_dataset):
    X, splits = decode_letters(np.arange(40).reshape(10, 4) % 3, "ABC"), ("train", "valid", "test")
    dataset, _ = write_dataset(dict.fromkeys(splits, X), dict.fromkeys(splits, [1] * 10), "letters")
    assert "strings of 0 and 1, not of ABC" in list_unsupported_reasons("lcs", [dataset])[0]
