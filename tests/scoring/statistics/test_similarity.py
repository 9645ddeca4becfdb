import numpy as np
import polars as pl
import pytest

from scoring.statistics.examples import Examples
from scoring.statistics.similarity import build_error_vector
from scoring.statistics.similarity_report import SplitErrors, build_similarity_report
from scoring.tasks import TASKS
from tests.support.populations import POPULATIONS
from tests.support.simulated_entries import (
    FULL_SIZE,
    SplitProfile,
    build_predictions,
    find_pair_rank,
    simulate_copied_entry,
)

EXAMPLES = SplitProfile(1800, 200, (0, 0)).build_examples()
LABELS = EXAMPLES.targets["target"].to_numpy()


def make_split(values, references=(), examples=EXAMPLES, split="test"):
    """Entry N belongs to entrant N."""
    vectors = [
        build_error_vector(number, number, number in references, examples, build_predictions(own))
        for number, own in enumerate(values)
    ]
    return SplitErrors("a", split, examples, vectors)


def flip_labels(values, share, rng):
    return np.where(rng.random(len(values)) < share, -values, values)


def find_pairs(*parts):
    return [pair.entrants for pair in build_similarity_report(parts).pairs]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.full_size
def test_perturbed_copy_ranks_first_among_300_entrants(seed):
    parts, pair = simulate_copied_entry(
        {"nova": FULL_SIZE["nova"]}, 300, 2, np.random.default_rng(seed)
    )
    assert find_pair_rank(pair, build_similarity_report(parts)) == 1


def test_errors_of_reference_entry_are_no_evidence():
    rng = np.random.default_rng(0)
    model = flip_labels(LABELS, 0.1, rng)
    values = [flip_labels(model, 0.01, rng), flip_labels(model, 0.01, rng), model]
    assert find_pairs(make_split(values[:2])) == [(0, 1)]
    assert find_pairs(make_split(values, references=[2])) == []


def test_starter_that_many_share_is_discounted_without_being_reference():
    rng = np.random.default_rng(0)
    starter = flip_labels(LABELS, 0.1, rng)
    report = build_similarity_report(
        [make_split([starter] * 5 + [flip_labels(starter, 0.01, rng) for _ in range(10)])]
    )
    assert report.pairs == []
    assert [group.entrants for group in report.groups] == [[0, 1, 2, 3, 4]]


def test_three_copies_do_not_hide_each_other():
    rng = np.random.default_rng(0)
    honest = [flip_labels(LABELS, 0.1, rng) for _ in range(15)]
    copies = [flip_labels(honest[0], 0.01, rng) for _ in range(3)]
    assert {n for pair in find_pairs(make_split(honest + copies)) for n in pair} == {0, 15, 16, 17}


def test_entries_that_both_ignore_small_class_are_not_alike():
    rng, majority = np.random.default_rng(0), np.full(2000, -1, np.int8)
    assert find_pairs(make_split([flip_labels(majority, 0.005, rng) for _ in range(2)])) == []


def test_weak_model_is_not_flagged_as_copy():
    rng = np.random.default_rng(0)
    labels, hardness = LABELS, rng.random(len(LABELS))
    strong, weak = (np.where(hardness > skill, -labels, labels) for skill in (0.9, 0.7))
    assert find_pairs(make_split([strong, weak])) == []


def test_entrants_own_entries_are_never_compared():
    values = build_predictions(flip_labels(LABELS, 0.1, np.random.default_rng(0)))
    vectors = [build_error_vector(entry, 7, False, EXAMPLES, values) for entry in range(3)]
    report = build_similarity_report([SplitErrors("a", "test", EXAMPLES, vectors)])
    assert (report.entries, report.pairs, report.groups) == (3, [], [])


def test_explained_matches_are_listed_last():
    rng = np.random.default_rng(0)
    reference, copied = (flip_labels(LABELS, 0.1, rng) for _ in range(2))
    values = [*[np.ones(2000, np.int8)] * 2, *[LABELS] * 2, *[reference] * 3, *[copied] * 2]
    groups = build_similarity_report([make_split(values, references=[6])]).groups
    assert [(g.entrants, g.matches[0].is_trivial, g.matches[0].references) for g in groups] == [
        ([7, 8], False, []),
        ([0, 1], True, []),
        ([2, 3], True, []),
        ([4, 5], False, [6]),
    ]


def test_equal_validation_predictions_count_only_for_entries_without_test_ones():
    rng, small = np.random.default_rng(0), SplitProfile(10, 10, (0, 0)).build_examples()
    valid = make_split([np.roll(small.targets["target"], 1)] * 2, examples=small, split="valid")
    test = make_split([flip_labels(LABELS, 0.1, rng) for _ in range(2)])
    assert len(build_similarity_report([valid]).groups) == 1
    assert build_similarity_report([valid, test]).groups == []


@pytest.mark.parametrize(
    ("task", "population", "as_sets"),
    [
        ("multiclass", "near-perfect", False),
        ("multilabel", "near-perfect", False),
        ("multilabel", "near-perfect", True),
        ("regression", "normal", False),
        ("regression", "two columns", False),
    ],
)
def test_copies_are_detected_in_other_tasks(task, population, as_sets):
    rng = np.random.default_rng(0)
    rows = POPULATIONS[task][population](2000, rng).drop("score", strict=False)
    if as_sets:
        names = [pl.when(pl.all().struct.field(x)).then(pl.lit(x)) for x in "012"]
        rows = pl.DataFrame(
            {
                c.name: c.to_frame().select(pl.concat_list(names).list.drop_nulls()).to_series()
                for c in rows
            }
        )

    def swap_rows(values, share):
        indexes = np.arange(2000)
        return values[np.where(rng.random(2000) < share, rng.permutation(indexes), indexes)]

    values = [swap_rows(rows["prediction"], 0.1) for _ in range(12)]
    values += [swap_rows(values[3], 0.005), values[5]]
    split = make_split(values, examples=Examples(rows.select("target"), TASKS[task]))
    report = build_similarity_report([split])
    assert {pair.entrants for pair in report.pairs} == {(3, 12), (5, 13)}
    assert [group.entrants for group in report.groups] == [[5, 13]]


def test_negative_zero_equals_zero():
    examples = Examples(pl.DataFrame({"target": [1.0, 2.0]}), TASKS["regression"])
    split = make_split([np.array([0.0, 1.0]), np.array([-0.0, 1.0])], examples=examples)
    assert len(build_similarity_report([split]).groups) == 1
