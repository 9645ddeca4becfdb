import csv
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from django.core.management import call_command

from client.errors import InputError
from scoring.offline import score_entry
from tests.support.entry_files import make_zip_bytes
from tests.support.table_datasets import write_table_challenge

MANAGE = Path(__file__).parents[3] / "manage.py"


def test_original_scorer_cases_match(shared, tmp_path):
    cases = shared / "cases/scorer"
    expected, actual = {}, {}
    for row in csv.DictReader((cases / "expected.csv").read_text().splitlines()):
        case = row["case"]
        (tmp_path / case).mkdir()
        for file in cases.glob(f"{case}.*"):
            shutil.copy(file, tmp_path / case / f"ada_valid{file.suffix}")
        expected[case] = row["outcome"] == "scored" and [float(row["ber"]), float(row["auc"])]
        try:
            values = score_entry(tmp_path / case, cases, "binary")[0]["ada"]["valid"]
            actual[case] = [round(values["ber"], 6), round(values["auc"], 6)]
        except InputError:
            actual[case] = False
    assert len(actual) == 23
    assert actual == expected


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "ada_test.labels").write_text("1\n1\n-1\n-1\n")
    return tmp_path


def run_score(entry, directory, *options):
    command = [sys.executable, MANAGE, "score", entry, "--labels", directory, *options]
    return subprocess.run(command, capture_output=True, text=True)


def test_archive_is_scored_against_test_labels_alone(directory):
    files = {"ada_test.resu": "1\n-1\n-1\n-1\n", "ada.guess": "0.2"}
    (directory / "e.zip").write_bytes(
        make_zip_bytes(files | {"ada_valid.resu": "1", "gina_test.resu": "1"})
    )
    process = run_score(directory / "e.zip", directory, "--json")
    values = json.loads(process.stdout)["ada"]["test"]
    assert (values["ber"], values["auc"], values["dber"]) == (0.25, 0.75, 0.05)
    assert process.stderr == "Ignored: ada_valid.resu, gina_test.resu\n"


def test_single_file_is_scored_as_table(directory):
    (directory / "ada_test.resu").write_text("1\n1\n-1\n1\n")
    header, row = run_score(
        directory / "ada_test.resu", directory, "--task", "regression"
    ).stdout.splitlines()
    assert dict(zip(header.split(), row.split(), strict=True)) == {
        "Dataset": "ada",
        "Split": "test",
        "RMSE": "1.000",
        "MAE": "0.5000",
        "R²": "0.000",
        "MSE": "1.000",
        "MAPE": "0.5000",
        "sMAPE": "50.00",
        "Pearson": "0.5774",
        "Spearman": "0.5774",
    }


def test_input_error_exits_non_zero_without_traceback(directory):
    (directory / "ada_test.resu").write_text("1\nnan\n1\n1\n")
    process = run_score(directory, directory)
    assert (process.returncode, process.stdout) == (1, "")
    assert process.stderr.startswith("ada_test.resu, line 2: Found 'nan'.")


def test_unseen_class_is_misclassification_without_training_labels(tmp_path):
    (tmp_path / "pets_test.labels").write_text("Cat\nCat\nDog\nDog\n")
    (tmp_path / "pets_test.resu").write_text("label\ncat\nCAT\ndog\ncatfish\n")
    assert score_entry(tmp_path, tmp_path, "multiclass")[0]["pets"]["test"]["accuracy"] == 0.75


def test_directory_without_labels_is_rejected(tmp_path):
    with pytest.raises(InputError, match=r"no NAME_SPLIT\.labels"):
        score_entry(tmp_path, tmp_path, "binary")


@pytest.mark.parametrize("is_zipped", [False, True])
def test_entry_is_scored_against_a_challenge(tmp_path, is_zipped):
    challenge = write_table_challenge(tmp_path / "tables", "regression")
    challenge.make_submission(valid=15, test=4).write_csv(tmp_path / "mine.csv")
    source = (
        shutil.make_archive(challenge.root, "zip", challenge.root) if is_zipped else challenge.root
    )
    arguments, output = ["score", tmp_path / "mine.csv", f"--challenge={source}"], io.StringIO()
    call_command(*arguments, "--json", stdout=output)
    valid, test = ({"rmse": share**0.5, "mae": share} for share in (15 / 60, 4 / 100))
    expected = {"valid": pytest.approx(valid), "test": pytest.approx(test)}
    assert json.loads(output.getvalue()) == {"churn": expected}
    call_command(*arguments, stdout=(output := io.StringIO()))
    assert output.getvalue().splitlines()[1].split() == ["churn", "valid", "0.5000", "0.2500"]
    with pytest.raises(InputError, match="Give --track, with one of: main"):
        call_command(*arguments, "--track=prior")
