"""Small prediction schemas, and functions that pack and parse entry files for them."""

import io
import tarfile
import zipfile

import numpy as np
import pytest

from client.errors import InputError
from scoring.entries import PredictionSchema, read_entry
from scoring.tasks.frames import to_prediction

LABELS = [1, -1, -1, 1, 1, -1]
CONFIDENCES = [0.5, 2.25, 0.125, 3.0, 0.75, 1.5]
SCORES = [0.5, -2.25, -0.125, 3.0, 0.75, -1.5]
ROWS = {"train": 8, "valid": 6, "test": 12}
CLASSES = np.array(["Cat", "sea lion", "a, b", "3"])

BINARY = {
    "ada": PredictionSchema("binary", ["ber", "auc"], ROWS, np.array([1, -1] * 4)),
    "gina": PredictionSchema("binary", ["ber"], {"train": 9, "valid": 4, "test": 20}),
}
PROBABILITIES = {"ada": PredictionSchema("binary", ["log_loss"], ROWS)}
MULTICLASS = {"ada": PredictionSchema("multiclass", ["accuracy"], ROWS, CLASSES)}
REGRESSION = {"ada": PredictionSchema("regression", ["rmse"], ROWS, np.array([0.0, 1000.0]))}


def format_lines(*columns, sep=",", form="{}"):
    rows = zip(*columns, strict=True)
    return "".join(sep.join(form.format(cell) for cell in row) + "\n" for row in rows)


RESU, CONF = format_lines(LABELS), format_lines(CONFIDENCES)
CLEAN = {"ada_valid.resu": RESU, "ada_valid.conf": CONF}


def to_bytes(content):
    return content.encode() if isinstance(content, str) else content


def make_zip_bytes(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def make_tar_bytes(files, compression=""):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(to_bytes(content))
            archive.addfile(info, io.BytesIO(to_bytes(content)))
    return buffer.getvalue()


def parse_files(files, expected=BINARY):
    return read_entry(
        [(name, io.BytesIO(to_bytes(each))) for name, each in files.items()], expected
    )


def parse_valid_split(files, expected=BINARY):
    """The values and scores read for ada's validation split."""
    prediction = to_prediction(parse_files(files, expected).predictions["ada", "valid"])
    scores = None if prediction.scores is None else prediction.scores.tolist()
    return prediction.values.tolist(), scores


def get_parse_errors(files, expected=BINARY):
    with pytest.raises(InputError) as caught:
        parse_files(files, expected)
    return caught.value.problems


def get_error_text(files, expected=BINARY):
    return "\n".join(map(str, get_parse_errors(files, expected)))
