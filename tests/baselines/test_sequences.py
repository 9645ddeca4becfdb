import pickle

import numpy as np
import pytest
from sklearn.base import clone

from baselines.learners import sequences
from baselines.registry import LEARNERS, Job
from baselines.runner.training import list_unsupported_reasons
from baselines.sequences.base import Positions, SymbolClasses
from baselines.sequences.mixtures import UniformMixture, WeightedMixture, fit_mixture_weights
from baselines.sequences.ngram import NGram, NGramCounts
from baselines.sequences.spectral import Spectral
from client.data import Dataset
from client.formats.param import Param
from client.formats.symbols import Sequences, read_next_symbols, read_sequences
from datasets.recipes.spice.synthetic import HiddenMarkovModel
from scoring.metrics.next_symbol import compute_ndcg5

SMALL = {"units": 16, "batches": 80, "rounds": 8, "max_order": 4}
NAMES = sorted(name for name, each in LEARNERS.items() if "next_symbol" in each.tasks)


def make_dataset(tmp_path, kind="symbols", task="next_symbol"):
    return Dataset(tmp_path, "p", Param(kind, 12, {"train": 50, "valid": 5, "test": 5}, task))


@pytest.fixture(params=sequences.MODELS)
def model(request, tmp_path):
    if library := sequences.LIBRARIES.get(request.param):
        pytest.importorskip(library)
    built = LEARNERS[request.param].build(Job(make_dataset(tmp_path), "ndcg5", 0))
    return built.set_params(**{k: v for k, v in SMALL.items() if k in built.get_params()})


@pytest.fixture(scope="module")
def problem():
    rng = np.random.default_rng(1)
    machine = HiddenMarkovModel.create_random(12, rng)
    prefixes, _ = machine.sample_sequences(200, rng).sample_prefixes(np.arange(200), rng)
    return (
        machine.sample_sequences(1000, rng),
        prefixes,
        np.array(list(map(machine.compute_target, prefixes))),
    )


@pytest.mark.full_size
def test_model_beats_unigram_and_survives_pickling(model, problem):
    train, prefixes, truth = problem
    ranked = model.fit(train).predict(prefixes)
    assert (
        compute_ndcg5(truth, ranked)
        > compute_ndcg5(truth, NGram(1).fit(train).predict(prefixes)) + 0.05
    )
    probabilities = model.predict_proba(prefixes)
    assert probabilities.min() >= 0
    assert probabilities.sum(axis=1) == pytest.approx(1, abs=1e-3)
    assert model.predict_proba(prefixes[7:8])[0] == pytest.approx(probabilities[7], abs=1e-4)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(prefixes), ranked)


@pytest.mark.parametrize(
    ("rows", "alphabet", "prefix", "first"),
    [([[]] * 10, 1, [], "-1"), ([[6721, 5, 9]] * 10, 6722, [6721], "5")],
    ids=["only empty sequences", "a large alphabet"],
)
@pytest.mark.full_size
def test_model_handles_edge_cases_deterministically(model, rows, alphabet, prefix, first):
    train = Sequences.from_rows(rows, alphabet)
    prefixes = Sequences.from_rows([prefix, [0] * 300], alphabet)  # the second was never seen
    if "batches" in model.get_params():
        model.set_params(batches=30, units=8 if alphabet == 1 else 32)
    probabilities = model.fit(train).predict_proba(prefixes)
    assert probabilities.sum(axis=1) == pytest.approx(1, abs=1e-3)
    assert model.predict(prefixes)[0].split()[0] == first
    if alphabet == 1:
        assert np.array_equal(clone(model).fit(train).predict_proba(prefixes), probabilities)


def test_ngram_counts_match_brute_force(problem):
    train, prefixes = problem[0][:60], problem[1][:20]
    padded = [[12] * 3 + row + [12] for row in train]
    grams = [tuple(row[index : index + 4]) for row in padded for index in range(len(row) - 3)]
    positions = Positions(prefixes)
    *_, context_counts, _ = NGramCounts(train, 4).iter_counts(positions, positions.last)
    for prefix, *counts in zip(prefixes, *context_counts.counts, strict=True):
        context = (12, 12, *prefix)[-2:]
        actual = [[gram for gram in grams if gram[1:] == (*context, s)] for s in range(13)]
        assert counts[0].tolist() == [len(each) for each in actual]
        assert counts[1].tolist() == [len(set(each)) for each in actual]


def test_rare_symbols_share_class_proportionally():
    classes = SymbolClasses(Positions(Sequences.from_rows([[2] * 9 + [0] * 4 + [1]], 3)), 2)
    assert classes.expand_to_symbols(np.array([[0.5, 0.5]]))[0] == pytest.approx(
        [0.3, 0.1, 0.5, 0.1]
    )


def test_hybrid_uses_out_of_fold_counts():
    pytest.importorskip("torch")
    from baselines.sequences.hybrid import Hybrid

    noise = Sequences.from_rows(np.random.default_rng(0).integers(50, size=(100, 20)).tolist(), 50)
    hybrid = Hybrid()
    hybrid.ngram_ = NGram().fit(noise)
    hybrid.ngram_.smoothing_ = [(0.1, -3, 1)] * 3  # trusts any count
    assert hybrid._predict_out_of_fold(noise)[0].mean(axis=0).max() < 0.06


def test_mixture_weights_recover_known_mixture():
    members = np.array([[0.9, 0.2], [0.1, 0.8]])  # by outcome, then member
    probabilities = members.repeat([41, 59], axis=0)
    assert fit_mixture_weights(probabilities) == pytest.approx([0.3, 0.7], abs=1e-4)


def test_only_weighted_mixture_favours_better_member(problem):
    train, prefixes, _ = problem
    members = {"weak": NGram(1), "strong": NGram(3)}
    assert WeightedMixture(members).fit(train).weights_["strong"] > 0.85
    halves = sum(each.fit(train).predict_proba(prefixes) for each in members.values()) / 2
    assert UniformMixture(members).fit(train).predict_proba(prefixes) == pytest.approx(halves)


def test_missing_library_is_reported_and_skipped_by_auto(monkeypatch, tmp_path, problem):
    monkeypatch.setattr(sequences, "find_spec", lambda library: None)
    dataset = make_dataset(tmp_path)
    actual = {name: " ".join(list_unsupported_reasons(name, [dataset])) for name in NAMES}
    assert [n for n in NAMES if not actual[n]] == ["auto", "ngram", "spectral", "spectral_ngram"]
    assert "`pip install xgboost torch`" in actual["xgboost_lstm"]
    blend = LEARNERS["auto"].build(Job(dataset, "ndcg5", 0)).fit(problem[0][:100])
    assert "without xgboost, lstm, hybrid" in blend.settings_


@pytest.mark.parametrize(("kind", "task"), [("symbols", "binary"), ("dense", "next_symbol")])
def test_auto_requires_symbols_and_next_symbol_together(tmp_path, kind, task):
    assert list_unsupported_reasons("auto", [make_dataset(tmp_path, kind, task)])


def test_spectral_rank_four_reaches_published_score_on_toy_problem(shared):
    def read(reader, file):
        return reader((shared / "sources/spice" / file).read_bytes(), file)

    model = Spectral(ranks=(4,)).fit(read(read_sequences, "train/0.spice.train"))
    ranked = model.predict(read(read_sequences, "prefixes/0.spice.prefix.public"))
    assert compute_ndcg5(read(read_next_symbols, "targets/0.spice.target.public"), ranked) > 0.95
