"""Model files: a JSON header line that describes the input, then a pickle.

Loading a pickle runs whatever code it holds. So a model file is the operator's own, for the offline
commands only. The site must never import this module, and an import contract checks that.
"""

import json
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from baselines.runner.training import get_supported_learner
from client import __version__
from client.data import Dataset
from client.errors import FileError

FORMAT = 2
MAGIC = b"heldout model "
MAX_HEADER_BYTES = 1 << 20
PICKLE_WARNING = "A model file can run any code when it is loaded. Load only those that you made."


@contextmanager
def write_atomically(path: Path) -> Iterator[BinaryIO]:
    """Replace `path` only if the block succeeds. Enter it before training, to fail early."""
    if path.is_dir() or not path.parent.is_dir():
        raise FileError(str(path), "Name a file in a directory that exists.")
    if path.exists():
        with path.open("rb") as existing:
            if existing.read(len(MAGIC)) != MAGIC:
                raise FileError(str(path), "This is not a model to replace. Name a new file.")
    with TemporaryDirectory(prefix=".heldout-", dir=path.parent) as directory:
        with (temporary := Path(directory, "model")).open("wb") as file:
            yield file
        temporary.replace(path)


def write_model(file: BinaryIO, model: Any, learner: str, dataset: Dataset) -> None:
    header = {"format": FORMAT, "version": __version__, "learner": learner}
    header["takes"] = _describe_input(dataset)
    file.write(MAGIC + json.dumps(header).encode() + b"\n")
    pickle.dump(model, file)


def load_model(path: Path, dataset: Dataset) -> Any:
    """Check the header against `dataset`, then unpickle the model. See `PICKLE_WARNING`."""
    error = FileError(str(path), "This is not a complete model file. Run train_model.")
    with path.open("rb") as file:
        if file.read(len(MAGIC)) != MAGIC:
            raise error
        try:
            header = json.loads(file.readline(MAX_HEADER_BYTES))
            _check_header(header, dataset, str(path))
            if header.get("format", 1) > 1:
                return pickle.load(file)
            from baselines.runner import model_migrations  # imports scikit-learn

            return model_migrations.load_unversioned_pickle(file)
        except json.JSONDecodeError, pickle.UnpicklingError, EOFError:
            raise error from None
        except ModuleNotFoundError as missing:  # a blend holds whichever extras were installed
            raise FileError(str(path), f"This model needs the {missing.name} package.") from None


def _check_header(header: dict[str, Any], dataset: Dataset, file: str) -> None:
    if (file_format := header.get("format", 1)) > FORMAT:  # 0.1.0 wrote no format number
        message = (
            f"heldout {header['version']} wrote this model in format {file_format}, and this "
            f"release reads formats up to {FORMAT}. Upgrade heldout."
        )
        raise FileError(file, message)
    for key, actual in _describe_input(dataset).items():
        if (expected := header["takes"][key]) != actual:
            message = (
                f"This model's {key} is {expected}, but that of {dataset.directory} is {actual}. "
                "Give a dataset of the form that it was trained on."
            )
            raise FileError(file, message)
    get_supported_learner(header["learner"], [dataset])  # its library may be missing here


def _describe_input(dataset: Dataset) -> dict[str, Any]:
    param = dataset.param
    return {
        "task": param.task,
        "data type": param.kind,
        "number of features": param.features,
        "alphabet": param.alphabet,
        "list of column types": list(param.column_types),
    }
