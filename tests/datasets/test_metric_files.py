import io

import pytest

from client.errors import InputError
from datasets.evaluation import compute_results, parse_entry
from datasets.fingerprint import hash_labels
from datasets.launch_check import check_launch
from datasets.loader import open_directory
from datasets.metric_files import build_solution_table, build_submission_table
from scoring.programs.results import Failure, FailureKind
from scoring.tables import InputFile
from tests.support.program_challenges import (
    METRIC_FILE_SETTINGS,
    evaluate_upload,
    write_files,
    write_metric_file_challenge,
)
from tests.support.programs import needs_sandbox

ENTRY = b"id,price\n4,44\n3,28\n2,21\n1,15\n"


def test_builtin_metrics_are_computed_without_running_the_file(tmp_path):
    with open_directory(write_metric_file_challenge(tmp_path, "score = 1 / 0")) as directory:
        inputs = directory.spec, directory.track_datasets, {"prices": "main"}
        results = compute_results(*inputs, parse_entry(*inputs, ("a.csv", io.BytesIO(ENTRY))))

    assert results == {"prices": {"valid": {"mae": 3.5}, "test": {"mae": 2.5}}}


@needs_sandbox
@pytest.mark.full_size
def test_a_rejection_of_test_rows_keeps_validation_scores(tmp_path):
    entry = ENTRY.replace(b"44", b"13")

    results, runs = evaluate_upload(write_metric_file_challenge(tmp_path), "a.csv", entry)

    assert results["prices"] == {"valid": {"mae": 3.5, "cost": 5 + 2 * 3}, "test": {"mae": 14}}
    expected = Failure(FailureKind.REJECTED, "A price of 13 is not allowed.")
    assert runs["prices", "test"].failure == expected


@needs_sandbox
@pytest.mark.full_size
@pytest.mark.parametrize("builtin", [', "mae"', ""])
def test_launch_check_scores_the_generated_sample(tmp_path, builtin):
    settings = METRIC_FILE_SETTINGS.replace(', "mae"', builtin)
    write_metric_file_challenge(tmp_path, "def score(a, b, c): print('ran'); return 7", settings)

    with open_directory(tmp_path) as directory:
        report = check_launch(directory)

    [view] = report.views
    assert report.errors == []
    assert view.columns == ["cost", "MAE"][: 1 + bool(builtin)]
    entries = [row for row in view.rows if row.label != "Error bar"]
    labels = [f"{kind} entry" for kind in ("Perfect", "Constant", "Random", "Sample")]
    assert [(row.label, row.cells[0]) for row in entries] == [(n, "7.000") for n in labels] * 2
    assert {len(row.values) for row in entries} == {len(view.columns)}
    assert [run.log.strip() for run in view.runs] == ["ran"] * 2


@pytest.mark.parametrize(
    ("task", "solution", "entry", "expected_solution", "expected_entry"),
    [
        ("binary", "id,y\n2,1\n1,0", "id,y\n2,0.9\n1,0.2", "id,y\n1,0\n2,1", "id,y\n1,0.2\n2,0.9"),
        ("binary", "id,y\n1,0\n2,1", "id,y\n1,1\n2,0", None, None),
        ("binary", "id,y\n1,no\n2,yes", "id,y\n1,yes\n2,yes", None, None),
        ("multiclass", "id,y\n1,a\n2,b\n3,c", "id,y\n1,c\n2,b\n3,b", None, None),
        ("multilabel", "id,y\n1,a b\n2,b", "id,y\n1,a\n2,a b", None, None),
        ("text", "id,y\n1,3 4 9 2\n2,1 1", 'id,y\n1,"a, b"\n2,5 6', None, None),
        ("regression", "id;y\n1;0,5\n2;2", "id,y\n1,0.75\n2,1.5", "id,y\n1,0.5\n2,2.0", None),
        ("regression", "1.5\n2.5", "2.0\n1.5", "id,y\n1,1.5\n2,2.5", "id,y\n1,2.0\n2,1.5"),
    ],
)
def test_score_gets_tables_as_they_were_written(
    tmp_path, task, solution, entry, expected_solution, expected_entry
):
    """None stands for the file itself."""
    name = "secret/solution.csv" if "id" in solution else "secret/solution.txt"
    settings = METRIC_FILE_SETTINGS.replace("regression", task).replace('"price"', '"y"')
    settings = settings.replace('split_column = "Usage"', "").replace(', "mae"', "")
    write_metric_file_challenge(tmp_path, settings=settings.replace("secret/solution.csv", name))
    write_files(tmp_path, {name: solution, "public/test.csv": "x\n"})

    with open_directory(tmp_path) as directory:
        source, upload = directory.track_datasets["main", "prices"], io.BytesIO(entry.encode())
        inputs = directory.spec, directory.track_datasets, {"prices": "main"}
        [predictions] = parse_entry(*inputs, (name[7:], upload)).predictions.values()
    schema, targets = source.get_schema(), source.get_targets("test")

    table = build_solution_table(InputFile(name, solution.encode()), schema, targets, None)
    assert table.write_csv().strip() == (expected_solution or solution)
    table = build_submission_table(schema, targets, predictions)
    assert table.write_csv().strip() == (expected_entry or entry)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('file = "secret/metric.py", ', "", "needs a Python file"),
        ("secret/metric.py", "public/metric.py", "Participants could download"),
        ("secret/metric.py", "secret/absent.py", "secret/absent.py: This file is missing"),
        ("regression", "retrieval", "A metric file reads a table"),
        ('"mae"', '"cost"', "listed twice"),
        ('"mae"', '"costs"', "nearest known one is 'cost'"),
    ],
)
def test_invalid_settings_are_rejected(tmp_path, old, new, expected):
    write_metric_file_challenge(tmp_path, settings=METRIC_FILE_SETTINGS.replace(old, new))

    with pytest.raises(InputError, match=expected), open_directory(tmp_path):
        pass


def test_a_syntax_error_is_reported_with_its_line(tmp_path):
    write_metric_file_challenge(tmp_path, "\ndef score(:\n")

    with pytest.raises(InputError, match="py, line 2: This is not valid"), open_directory(tmp_path):
        pass


def test_the_metric_file_is_in_the_fingerprint(tmp_path):
    hashes = set()
    for value in (1, 2):
        write_metric_file_challenge(tmp_path, f"def score(a, b, c): return {value}")
        with open_directory(tmp_path) as directory:
            hashes.add(hash_labels(directory))

    assert len(hashes) == 2
