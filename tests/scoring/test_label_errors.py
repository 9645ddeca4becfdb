"""Planted label errors, among entries that also make errors of their own."""

import numpy as np
import polars as pl
import pytest

from client.errors import InputError
from scoring.analysis.label_error_report import (
    SuspectedError,
    add_contexts,
    count_strong_entries,
    list_suspects,
)
from scoring.entries import PredictionSchema
from scoring.statistics.examples import Examples
from scoring.tasks import TASKS
from scoring.tasks.reference_methods import PublicData


def find_suspects(task, targets, entries, **columns):
    """Also check that each correction can be applied, and that nothing is suspected then."""
    schema, task = PredictionSchema(task, [], {}), TASKS[task]
    frames = [
        e if isinstance(e, pl.DataFrame) else pl.DataFrame({"prediction": e}) for e in entries
    ]

    def search(values):
        frame = pl.DataFrame({"id": range(len(values)), "target": values, **columns})
        return list_suspects(Examples(frame, task), frames, schema)[1]

    suspects, corrected = search(targets), list(targets)
    for each in suspects:
        row = int(each.id)
        corrected[row] = task.correct_target(corrected[row], each.item, each.corrected, schema)
    assert search(corrected) == []
    return [(s.id, s.item, s.current, s.corrected, s.vote_count) for s in suspects]


def test_strong_entries_are_better_half_within_limits():
    assert [count_strong_entries(n) for n in (2, 3, 6, 7, 20, 500)] == [0, 3, 3, 4, 10, 10]


def test_class_needs_majority_for_same_other_class():
    entries = [list("bbba"), list("bcba"), list("bbaa"), list("bcba")]
    assert find_suspects("multiclass", list("aaaa"), entries) == [
        ("0", "", "a", "b", 4),
        ("2", "", "a", "b", 3),
    ]


def test_confident_votes_come_first():
    scores = [{"a": 0.4, "b": 0.6}, {"a": 0.01, "b": 0.99}]
    entry = pl.DataFrame({"prediction": ["b", "b"], "score": scores})
    assert [row[0] for row in find_suspects("multiclass", ["a", "a"], [entry] * 3)] == ["1", "0"]


def test_label_sets_and_label_columns_give_same_suspects():
    truth, entries = [["a"], []], [[["b"], []], [["b"], ["a"]], [["a", "b"], ["b"]]]
    expected = [("0", "b", "absent", "present", 3), ("0", "a", "present", "absent", 2)]

    def to_flags(sets):
        return [{label: label in each for label in "ab"} for each in sets]

    assert find_suspects("multilabel", truth, entries) == expected
    assert find_suspects("multilabel", to_flags(truth), list(map(to_flags, entries))) == expected


def test_numbers_are_judged_by_noise_at_their_size():
    rng = np.random.default_rng(0)
    signal = np.geomspace(1, 1000, 4000)
    truth = signal * rng.uniform(0.9, 1.1, len(signal))
    truth[planted := [5, 1500, 3900]] *= 10
    entries = [signal * rng.uniform(0.95, 1.05, len(signal)) for _ in range(3)]
    suspects = find_suspects("regression", truth.tolist(), entries)
    assert sorted(int(row[0]) for row in suspects) == planted
    assert all(float(row[3]) == pytest.approx(signal[int(row[0])], rel=0.05) for row in suspects)


def test_forecast_step_is_suspected_and_erratic_series_is_not():
    rng = np.random.default_rng(0)
    truth = 100 + rng.uniform(-1, 1, (40, 12))
    truth[0] += np.resize([30, -30], 12)
    truth[7, 2] = 1000
    entries = [np.full(truth.shape, value).tolist() for value in (99.5, 100, 100.5)]
    assert find_suspects("forecast", truth.tolist(), entries) == [("7", "3", "1000.0", "100.0", 3)]


def test_tag_is_suspected_by_position():
    entries = [[["O", "B-PER"]], [["B-LOC", "B-PER"]], [["O", "O"]]]
    assert find_suspects("tagging", [["O", "O"]], entries) == [("0", "2", "O", "B-PER", 2)]


def test_unrelated_reference_and_wrong_answer_are_suspected_and_paraphrase_is_not():
    outputs = ["the cat sat on the mat", "the cat sat on a mat", "a cat sat on the mat"]
    unrelated = "Prices rose sharply in June"
    truth = [
        [unrelated],
        ["the cat is sitting on the mat"],
        [unrelated, outputs[0]],
        ["1921"],
        ["Rome."],
    ]
    entries = [[text] * 3 + ["1912", "rome"] for text in outputs]
    assert find_suspects("text", truth, entries) == [
        ("0", "", unrelated, outputs[1], 3),
        ("3", "", "1921", "1912", 3),
    ]


def test_highly_ranked_document_is_suspected_unless_relevant():
    truth = [[{"document": "good", "relevance": 2}, {"document": "weak", "relevance": 1}]]
    entries = [
        [["new", "good", "weak", *(f"own{e}-{i}" for i in range(7)), "deep"]] for e in range(3)
    ]
    assert find_suspects("retrieval", truth, entries, relevance_threshold=2) == [
        ("0", "new", "unjudged", "2", 3),
        ("0", "weak", "1", "2", 3),
    ]


def test_missing_mislabelled_and_spurious_boxes_are_suspected():
    def make_box(category, x, **fields):
        return {
            "category": category,
            "x": float(x),
            "y": 0.0,
            "width": 20.0,
            "height": 20.0,
        } | fields

    def make_true_box(category, x, is_crowd=False):
        return make_box(category, x, is_crowd=is_crowd)

    truth = [
        [make_true_box("cat", 0)],
        [make_true_box("cat", 0), make_true_box("sea lion", 50)],
        [make_true_box("cat", 0, is_crowd=True)],
    ]
    entries = [
        [
            [make_box("cat", shift, score=0.9), make_box("dog", 100 + shift, score=0.8)],
            [make_box("dog", shift, score=0.7)],
            [make_box("cat", shift, score=0.6), make_box("dog", 300, score=0.01)],
        ]
        for shift in (-1, 0, 1)
    ]
    found = find_suspects("detection", truth, entries)
    assert found == [
        ("0", "dog 100 0 20 20", "absent", "present", 3),
        ("1", "cat 0 0 20 20", "present", "dog 0 0 20 20", 3),
        ("1", "sea lion 50 0 20 20", "present", "absent", 3),
    ]


def test_next_symbol_compares_first_symbols():
    entries = [["3 0", "0 3", ""], ["3 1", "0", ""], ["2 3", "0", ""]]
    assert find_suspects("next_symbol", ["1.0 0 1.0"] * 3, entries) == [("0", "", "0", "3", 2)]


@pytest.mark.parametrize(
    ("task", "target", "item", "corrected", "message"),
    [
        ("regression", 1.0, "", "inf", "Write a number"),
        ("regression", 1.0, "", "1,234", "comma is ambiguous"),
        ("regression", {"a": 1.0}, "b", "2", "no column 'b'"),
        ("forecast", [1.0, 2.0], "0", "2", "Write 1 to 2"),
        ("multilabel", ["a"], "b", "maybe", "Write present or absent"),
        ("retrieval", [], "d1", "high", "whole number"),
        ("detection", [], "cat 0 0 -5 5", "present", "a box as its category"),
        ("detection", [], "cat 0 0 5 5", "absent", "has no box"),
    ],
)
def test_invalid_correction_names_its_cause(task, target, item, corrected, message):
    with pytest.raises(InputError, match=message):
        TASKS[task].correct_target(target, item, corrected, PredictionSchema(task, [], {}))


@pytest.mark.parametrize(
    ("task", "inputs", "item", "expected"),
    [
        ("tagging", {"tokens": [["Hi"], ["Ann", "met", "Bo"]]}, "3", "Ann met [Bo]"),
        ("detection", {"file_name": ["a.jpg", "b.jpg"]}, "10 1 2 3 4", "b.jpg: traffic light"),
        ("text", {}, "", "zwei"),
    ],
)
def test_suspect_has_its_public_input_as_context(task, inputs, item, expected):
    schema = PredictionSchema(
        task,
        [],
        {"test": 2},
        ids={"test": pl.Series([1, 2])},
        inputs={"test": pl.DataFrame(inputs)} if inputs else {},
        options={"categories": ["10"], "category_names": [["10", "traffic light"]]},
    )
    data = PublicData(
        name="data",
        schema=schema,
        paths=["test.de-en.de"],
        train_file=None,
        data_files={},
        read_bytes=lambda path: b"eins\nzwei\n",
        get_train_targets=lambda: None,
    )
    [suspect] = add_contexts([SuspectedError("2", item, "a", "b", 3)], data, "test")
    assert suspect.context == expected
