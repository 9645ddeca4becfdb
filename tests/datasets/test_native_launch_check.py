"""The launch check of native tasks: leaks in public files, and the detectable difference."""

import gzip
import io
import json

import numpy as np
import polars as pl
import pytest

from client.zips import build_zip
from datasets.label_leaks import find_label_leaks
from datasets.launch_check import check_launch
from datasets.loader import open_directory
from datasets.target_search import build_phrase_sets, contains_targets
from tests.support.power_simulation import PowerSimulation
from tests.support.table_datasets import write_table_challenge
from tests.support.task_samples import (
    change_variants,
    load_samples,
    make_examples,
    write_sample_challenge,
)

SAMPLES, EXAMPLES = load_samples(), make_examples(40)


@pytest.mark.parametrize("task", SAMPLES)
def test_only_files_with_ground_truth_block_launch(tmp_path, task):
    sample = SAMPLES[task]
    root = write_sample_challenge(tmp_path / "toy", sample, EXAMPLES)
    solution, name = sample.format_solution(EXAMPLES), sample.solution_name
    leaks = {
        f"crlf-{name}": solution.replace(b"\n", b"\r\n") + b"\r\n",
        f"{name}.gz": gzip.compress(solution),
        "all.zip": build_zip([(f"data/{sample.entry_name}", sample.format_entry(EXAMPLES))]),
    }
    baseline = sample.format_entry(change_variants(EXAMPLES, range(10, 40)))
    for path, content in (leaks | {f"baseline-{sample.entry_name}": baseline}).items():
        (root / "public" / path).write_bytes(content)
    with open_directory(root) as directory:
        report = check_launch(directory)
    assert report.errors == []
    assert len(report.leaks) == len(leaks)
    assert all(any(path in message for message in report.leaks) for path in leaks)
    [difference] = report.views[0].differences
    perfect, random = (row.values[sample.metrics[0]] for row in report.views[0].rows[:2])
    assert 0 < difference.value < abs(perfect - random) / 2


@pytest.mark.parametrize("task", ["retrieval", "detection"])
def test_part_of_ground_truth_among_other_ids_is_found(tmp_path, task):
    sample = SAMPLES[task]
    root = write_sample_challenge(tmp_path / "toy", sample, EXAMPLES)
    train = [(number + 1, variant) for number, variant in EXAMPLES]
    for examples, leak_count in [(train, 0), (train + EXAMPLES[:12], 1)]:
        (root / "public" / sample.solution_name).write_bytes(sample.format_solution(examples))
        with open_directory(root) as directory:
            assert len(find_label_leaks(directory)) == leak_count


def is_found(content, targets, perfect=None):
    sets = list(build_phrase_sets(pl.Series(targets), pl.Series(perfect or targets)))
    return contains_targets(content if isinstance(content, bytes) else content.encode(), sets)


def test_second_reference_is_found_in_other_formats():
    texts = [f'Der Bär & die "Maus" wohnen im Haus Nummer {n} am See.' for n in range(20)]
    targets = [
        [f"Another reference of segment {n}, which stays a secret.", texts[n]] for n in range(20)
    ]
    pl.DataFrame({"de": texts}).write_parquet(parquet := io.BytesIO())
    contents = [
        json.dumps([{"de": text} for text in texts[::-1]]),
        "".join(f"<seg>{text.replace('&', '&amp;')}</seg>" for text in texts),
        "".join(f"source\t{text}\n" for text in texts).encode("utf-16"),
        parquet.getvalue(),
    ]
    assert all(is_found(content, targets, texts) for content in contents)
    assert not is_found("\n".join(texts[:10]), targets, texts)


def test_short_answers_in_public_passages_are_no_leak():
    answers = [f"the year {1900 + n}" for n in range(20)]
    assert not is_found(" and ".join(answers), [[each] for each in answers], answers)


def test_tags_and_horizons_are_found_down_columns():
    rng = np.random.default_rng(0)
    tags, horizons = rng.choice(list("ABCDE"), (20, 15)), rng.integers(999, size=(20, 6)) / 4
    assert is_found("".join(f", {tag} x\n" for tag in tags.ravel()), tags.tolist())
    assert not is_found(
        "".join(f", {tag} x\n" for tag in rng.permutation(tags.ravel())), tags.tolist()
    )
    rows = (f"s{i},{step},{value:.3f}\n" for (i, step), value in np.ndenumerate(horizons))
    assert is_found("".join(rows), horizons.tolist())


def open_table_directory(root, task, row_count, group_count=None):
    dataset = {"group_column": group_count and "household"}
    counts = {"train": 50, "test": row_count}
    write_table_challenge(root, task, "test", row_counts=counts, dataset=dataset)
    if group_count:
        solution = pl.read_csv(path := root / "secret/solution.csv")
        solution.with_columns(household=pl.int_range(row_count) % group_count).write_csv(path)
    return open_directory(root)


def test_detectable_difference_follows_formula_and_grows_with_groups(tmp_path):
    differences = []
    for group_count in (None, 40):
        with open_table_directory(
            tmp_path / str(group_count), "binary", 2000, group_count
        ) as directory:
            differences += check_launch(directory).views[0].differences
    # Each entry has an accuracy of 0.75, and at a correlation of 0.5 the difference varies as much.
    assert differences[0].value == pytest.approx(2.8 * (0.75 * 0.25 / 2000) ** 0.5, rel=0.1)
    assert differences[1].value > 1.5 * differences[0].value
    assert "2,000 rows in 40 groups" in differences[1].text


def test_three_queries_detect_no_difference(tmp_path):
    root = write_sample_challenge(tmp_path / "toy", SAMPLES["retrieval"], EXAMPLES[:3])
    with open_directory(root) as directory:
        [difference] = check_launch(directory).views[0].differences
    assert difference.value is None
    assert "With 3 queries, no difference" in difference.text


@pytest.mark.full_size
@pytest.mark.parametrize(("task", "group_count"), [("binary", None), ("multiclass", 40)])
def test_paired_test_has_stated_power(tmp_path, task, group_count):
    with open_table_directory(tmp_path / "toy", task, 400, group_count) as directory:
        simulation = PowerSimulation(*directory.track_datasets.values())
        assert 0.7 < simulation.measure_power(simulation.find_advantage(300), 300) < 0.92
