"""Whatever comes in, the reader gives a whole result or a list of problems."""

import io
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from client.entry import Prediction, write_entry
from client.errors import InputError
from client.formats.labels import read_targets
from scoring.entries import PredictionSchema, read_entry
from scoring.metrics import evaluate_metrics, get_metrics
from scoring.tasks import TASKS
from scoring.tasks.frames import to_prediction
from tests.support.entry_files import (
    BINARY,
    CLASSES,
    CLEAN,
    LABELS,
    MULTICLASS,
    PROBABILITIES,
    REGRESSION,
    SCORES,
    make_tar_bytes,
    make_zip_bytes,
    parse_files,
    parse_valid_split,
)

CELLS = st.sampled_from(
    [
        *'0123"x,; \t\r\x1c\x85é',
        "",
        "-1",
        "0.5",
        "0,5",
        "1,000",
        "1e999",
        "nan",
        "True",
        "cat",
        '"1"',
    ]
)
HEADERS = st.lists(st.sampled_from(["id", "prediction", "score", "", "0", '"', "y"]), max_size=4)
TRAIN_LABELS = {
    "binary": np.array([1, -1, -1], dtype=np.int8),
    "multiclass": np.array([*CLASSES, "0", "x", 'a "b"', "prediction", "nan", "p;q", "1,5"]),
    "regression": np.array([-1.5, 0, 1e-7, 1 / 3]),
    "next_symbol": np.array(["1.0 3 1.0", "1.0 -1 1.0", "0.85237 0 0.6 12 0.4"]),
}


@st.composite
def generate_texts(draw):
    separator = draw(st.sampled_from(",; \t"))
    width = draw(st.integers(1, 3))
    cells = st.lists(st.just("1") | CELLS, min_size=width, max_size=width)
    rows = draw(st.lists(cells, min_size=6, max_size=6) | st.lists(cells, max_size=8))
    if draw(st.booleans()):
        rows = [[str(number), *row] for number, row in enumerate(rows)]
    return "\n".join(separator.join(row) for row in [draw(HEADERS), *rows])


@settings(max_examples=600)
@given(
    st.sampled_from([BINARY, PROBABILITIES, MULTICLASS, REGRESSION]),
    st.sampled_from(["ada_valid.resu", "ada_valid.conf", "ada.guess"]),
    generate_texts() | st.text(max_size=30) | st.binary(max_size=30),
)
def test_any_content_gives_finite_scores_or_problems(expected, name, content):
    schema = expected["ada"]
    try:
        entry = parse_files({"ada_valid.resu": CLEAN["ada_valid.resu"], name: content}, expected)
    except InputError as error:
        problems = error.problems
    else:
        truth = np.resize(TRAIN_LABELS[schema.task], 6)
        metrics = get_metrics(schema.task).values()
        values = evaluate_metrics(schema.task, metrics, truth, entry.predictions["ada", "valid"])
        assert set(schema.metrics) <= set(values)
        return
    assert 0 < len(problems) <= 20


ARCHIVES = [
    make_zip_bytes(CLEAN),
    make_zip_bytes(CLEAN, 0),
    make_tar_bytes(CLEAN, "gz"),
    make_tar_bytes(CLEAN, "bz2"),
]


@settings(max_examples=400)
@given(st.sampled_from(ARCHIVES), st.integers(0, 400), st.binary(min_size=1, max_size=4))
def test_corrupted_archive_is_rejected_or_gives_true_labels(archive, offset, noise):
    offset %= len(archive)
    try:
        labels, scores = parse_valid_split(
            {"e.zip": archive[:offset] + noise + archive[offset + len(noise) :]}
        )
    except InputError:
        return
    assert labels == LABELS
    assert scores in (SCORES, None)  # a zip has no checksum on names: the .conf may be ignored


@given(st.text(max_size=30).filter(str.isprintable))
def test_any_other_file_is_ignored_or_named_in_problem(name):
    try:
        named = parse_files(CLEAN | {name: "x"}).ignored
    except InputError as error:
        named = [problem.file for problem in error.problems]
    assert named == [name]


def round_trip(task, prediction, metrics=()):
    packed = io.BytesIO()
    write_entry(packed, {("ada", "valid"): prediction}, {"ada": 0.25} if task == "binary" else {})
    expected = PredictionSchema(
        task, metrics, {"valid": len(prediction.values)}, TRAIN_LABELS[task]
    )
    entry = read_entry([("entry.zip", packed)], {"ada": expected})
    assert entry.guesses == ({"ada": 0.25} if task == "binary" else {})
    return to_prediction(entry.predictions["ada", "valid"])


@pytest.mark.parametrize("task", TRAIN_LABELS)
@given(data=st.data())
def test_client_entry_round_trip(task, data):
    possible = TASKS[task].predict_perfect(TRAIN_LABELS[task]).values.tolist()
    values = data.draw(st.lists(st.sampled_from(possible), min_size=1))
    floats = st.floats(allow_nan=False, allow_infinity=False)
    columns = st.lists(floats, min_size=len(values), max_size=len(values)).map(np.array)
    scores = data.draw(st.none() | columns) if TASKS[task].has_scores else None
    if scores is not None:  # in the order of the labels, and from 0 or less, so that they agree
        scores = np.sort([0.0, *scores[1:]])[np.argsort(values).argsort()]
    parsed = round_trip(task, Prediction(np.array(values), scores))
    assert parsed.values.tolist() == values
    assert np.array_equal(parsed.scores, scores)


@pytest.mark.parametrize("task", [TASKS[name] for name in TRAIN_LABELS], ids=TRAIN_LABELS)
def test_perfect_constant_and_random_entries_suit_every_metric(task):
    labels = TRAIN_LABELS[task.name]
    metrics = {
        name: metric
        for name, metric in get_metrics(task.name).items()
        if (task.has_scores or metric.reads == "values")
        and not metric.target_domain
        and name not in ("pearson", "spearman")  # blank for a constant entry
    }
    rng = np.random.default_rng(0)
    rows = len(labels)
    for prediction in (
        task.predict_perfect(labels),
        task.predict_constant(labels, rows),
        task.predict_random(labels, rows, rng),
    ):
        parsed = round_trip(task.name, prediction, list(metrics))
        assert list(evaluate_metrics(task.name, metrics.values(), labels, parsed, 0.1)) == list(
            metrics
        )
    assert set(task.default_metrics) <= set(metrics)


def test_writer_rejects_matrix_and_leaves_no_file(tmp_path):
    prediction = Prediction(np.ones(3), np.ones((3, 2)))
    with pytest.raises(InputError, match="one value per row"):
        write_entry(tmp_path / "entry.zip", {("ada", "valid"): prediction})
    assert list(tmp_path.iterdir()) == []


@settings(max_examples=300)
@given(
    generate_texts(),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-16"]),
    st.integers(1, 9),
)
def test_block_size_does_not_affect_result(text, line_end, encoding, block_bytes):
    content = text.replace("\n", line_end).encode(encoding)

    def iter_results():
        for reader in (
            lambda: parse_valid_split({"ada_valid.resu": content}),
            lambda: read_targets(content, "labels").tolist(),
        ):
            try:
                yield reader()
            except InputError as error:
                yield error.problems

    expected = list(iter_results())
    with patch("client.formats.text.BLOCK_BYTES", block_bytes):
        assert list(iter_results()) == expected
