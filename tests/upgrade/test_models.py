"""Model files of release 0.1.0 load, and predict what they did. See 0.1.0/write_models.py."""

import io
import json
import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest
from django.core.management import call_command

from baselines.runner.training import list_unsupported_reasons
from client.data import load_dataset
from client.errors import InputError

ARCHIVE = Path(__file__).parent / "0.1.0/models.tar.xz"
with tarfile.open(ARCHIVE) as archive:
    MODEL_PATHS = sorted(name for name in archive.getnames() if name.endswith(".model"))


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("models")
    shutil.unpack_archive(ARCHIVE, directory)
    return directory


def parse_predictions(text):
    return pd.read_csv(io.StringIO(text), header=0 if "prediction" in text else None)


@pytest.mark.parametrize("relative_path", MODEL_PATHS)
def test_stored_model_gives_equal_predictions(model_directory, relative_path):
    path = model_directory / relative_path
    is_sequence_blend = relative_path.endswith("SYMBOLS/auto.model")
    learner = "xgboost_lstm" if is_sequence_blend else path.stem  # it needs the same extras
    if missing_extra := list_unsupported_reasons(learner, [load_dataset(path.parent)]):
        pytest.skip(missing_extra[0])
    output = io.StringIO()
    call_command("predict", path, path.parent, stdout=output, stderr=io.StringIO())
    expected = parse_predictions(path.with_suffix(".expected").read_text())
    pd.testing.assert_frame_equal(parse_predictions(output.getvalue()), expected, rtol=1e-4)


def test_model_is_judged_by_its_format_and_not_by_the_package_version(model_directory, tmp_path):
    dataset, path = model_directory / "BITS", tmp_path / "majority.model"
    call_command("train_model", "majority", dataset, path, stdout=io.StringIO())
    first_line, _, pickled = path.read_bytes().partition(b"\n")
    header = json.loads(first_line.removeprefix(b"heldout model "))

    def predict_with_header(**changes):
        path.write_bytes(b"heldout model %b\n%b" % (json.dumps(header | changes).encode(), pickled))
        call_command("predict", path, dataset, stdout=(output := io.StringIO()))
        return output.getvalue()

    assert len(parse_predictions(predict_with_header(version="99.0"))) == 10
    with pytest.raises(InputError, match=r"in format 3.*Upgrade heldout"):
        predict_with_header(format=3)
