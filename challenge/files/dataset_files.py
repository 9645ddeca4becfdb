"""Reading, exporting and deleting the stored data and label files of a challenge."""

import shutil
import zipfile
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import IO

import numpy as np
from django.core.files.storage import default_storage, storages

from challenge.files.content_store import copy_stored_file, open_stored_file
from challenge.files.program_files import iter_secret_members
from challenge.files.stored_files import list_referenced_files
from challenge.files.zips import iter_zip_members
from challenge.models import Challenge, DatasetFiles
from challenge.storage import get_secret_storage
from client.formats.labels import read_targets
from client.zips import Member, build_member
from datasets.label_names import locate_label_file
from datasets.manifest import PublicFile
from datasets.pages import IMAGE_DIRECTORY, get_page_path
from datasets.public_files import get_public_path, is_table_name
from datasets.spec import ChallengeSpec, serialize_spec
from datasets.unpacking import SPEC_FILE
from scoring.tasks import TASKS


def delete_unused_files(file_sets: Iterable[DatasetFiles]) -> None:
    """Delete the files of `file_sets` that no saved row references."""
    files = set()
    for file_set in file_sets:
        public = [file.stored_name for file in file_set.manifest.files]
        public += [str(file_set.train_labels), str(file_set.schema)]
        files |= {("default", name) for name in public if name}
        files |= {("secret", str(file)) for file in (file_set.secret, file_set.targets) if file}
    for alias, name in files - list_referenced_files([DatasetFiles]):
        storages[alias].delete(name)


def list_file_names(file_sets: Iterable[DatasetFiles]) -> list[list[str]]:
    """Stored files are content-addressed, so the result identifies one version of the data."""
    return [
        [str(each.download) or each.manifest.input_hash, str(each.secret)] for each in file_sets
    ]


def read_data_checksums(file_sets: Iterable[DatasetFiles]) -> dict[tuple[str, str], int]:
    """The CRC-32 of each .data file, by track and path."""
    checksums: dict[tuple[str, str], int] = {}
    for file_set in (each for each in file_sets if not each.is_table):
        with _open_download(file_set) as file, zipfile.ZipFile(file) as archive:
            members = (each for each in archive.infolist() if each.filename.endswith(".data"))
            checksums |= {(file_set.track, member.filename): member.CRC for member in members}
    return checksums


def read_train_labels(file_set: DatasetFiles, task: str) -> np.ndarray:
    return _load_train_labels(file_set.train_labels.name, task)


def read_labels(file_set: DatasetFiles, task: str, split: str) -> np.ndarray:
    """For the 2006 layout. `dataset_sources` reads the targets of both layouts."""
    if split == "train":
        return read_train_labels(file_set, task)
    return read_secret_labels(file_set, task, split)


def read_secret_labels(file_set: DatasetFiles, task: str, split: str) -> np.ndarray:
    name = f"{file_set.dataset}_{split}.labels"
    return _load_secret_labels(file_set.secret.name, name, task)


def read_example_numbers(file_set: DatasetFiles, split: str) -> np.ndarray | None:
    """From the order file, which is optional."""
    name = f"{file_set.dataset}_{split}.order"
    try:
        return read_targets(read_secret_member(str(file_set.secret), name), name)
    except KeyError:
        return None


def read_secret_member(stored_name: str, member: str) -> bytes:
    with (
        open_stored_file(get_secret_storage(), stored_name) as file,
        zipfile.ZipFile(file) as archive,
    ):
        return archive.read(member)


def open_public_file(file_set: DatasetFiles, path: str) -> IO[bytes]:
    """`path` is that of a file in the manifest."""
    if not (file := file_set.manifest.get_file(path)):
        raise FileNotFoundError(f"The dataset {file_set} has no public file {path!r}.")
    return open_stored_file(default_storage, file.stored_name)


def iter_public_files(file_set: DatasetFiles, directory: str) -> Iterator[Member]:
    """The files of the manifest, with `directory` prefixed to their paths."""
    yield from _iter_stored_files({f"{directory}/{f.path}": f for f in file_set.manifest.files})


def iter_label_files(file_set: DatasetFiles, directory: str) -> Iterator[Member]:
    """Every label, order, solution and metadata file, under the names of `get_label_files`."""
    if not file_set.is_table:
        with file_set.train_labels.open() as file:
            yield build_member(f"{directory}/{file_set.dataset}_train.labels", file.read())
    with file_set.secret.open() as file:
        yield from iter_zip_members(file, directory)


def iter_challenge_files(
    challenge: Challenge, file_sets: Iterable[DatasetFiles]
) -> Iterator[Member]:
    """The files of the challenge directory, including the secret labels."""
    file_sets = list(file_sets)
    yield from _iter_packed_files(challenge, file_sets)
    yield from _iter_stored_files(_locate_public_files(challenge.spec, file_sets))
    yield from iter_empty_directories(challenge.spec, file_sets)


def iter_empty_directories(
    spec: ChallengeSpec, file_sets: Iterable[DatasetFiles], prefix: str = ""
) -> Iterator[Member]:
    """A zip member for each `data_directory` without files, which the loader requires to exist."""
    empty = {f.dataset for f in file_sets if all(each.is_generated for each in f.manifest.files)}
    paths = {d.data_directory for d in spec.datasets if d.name in empty}
    for path in sorted(filter(None, paths)):
        yield build_member(f"{prefix}{Path(path).as_posix()}/", b"")


def write_challenge_directory(
    challenge: Challenge, target: Path, file_sets: list[DatasetFiles] | None = None
) -> None:
    """Public files other than tables may be hard links to stored files: do not modify them."""
    file_sets = file_sets or list(challenge.file_sets)
    write_files(target, _iter_packed_files(challenge, file_sets))
    for dataset in challenge.spec.datasets:
        (target / (dataset.data_directory or "")).mkdir(parents=True, exist_ok=True)
    for path, file in _locate_public_files(challenge.spec, file_sets).items():
        copy_stored_file(default_storage, file.stored_name, target / path, not is_table_name(path))


def write_files(target: Path, members: Iterable[Member]) -> None:
    for name, _, file in members:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        with (target / name).open("wb") as copy:
            shutil.copyfileobj(file, copy, 2**20)


def unpack_download(file_set: DatasetFiles, target: Path, with_rows: bool = True) -> Path:
    """Write the public files into `target`, and return the dataset's directory.

    Of a table dataset, only the tables are written.
    """
    directory = target / file_set.dataset.upper()
    if file_set.is_table:
        for table in (file for file in file_set.manifest.files if is_table_name(file.path)):
            copy_stored_file(default_storage, table.stored_name, directory / table.path)
        return directory
    with _open_download(file_set) as file, zipfile.ZipFile(file) as archive:
        names = [name for name in archive.namelist() if with_rows or not name.endswith(".data")]
        archive.extractall(target, names)
    return directory


def _iter_packed_files(challenge: Challenge, file_sets: list[DatasetFiles]) -> Iterator[Member]:
    """All of the challenge directory but the public files of table datasets."""
    yield build_member(SPEC_FILE, serialize_spec(challenge.spec).encode())
    for name, text in challenge.pages.items():
        yield build_member(get_page_path(name), text.encode())
    for image in challenge.root.images.defer("content"):
        yield build_member(f"{IMAGE_DIRECTORY}/{image.name}", bytes(image.content))
    written_paths = set()  # tracks share their solution, and datasets may share a program
    for file_set in file_sets:
        if file_set.is_table:
            dataset = challenge.spec.get_dataset(file_set.dataset)
            for name, size, content in iter_secret_members(str(file_set.secret)):
                if (path := locate_label_file(dataset, name)) and path not in written_paths:
                    written_paths.add(path)
                    yield path, size, content
            continue
        for stored, directory in [(file_set.download, "public"), (file_set.secret, "secret")]:
            with stored.open() as file:
                yield from iter_zip_members(file, f"{directory}/{file_set.track}")


def _locate_public_files(
    spec: ChallengeSpec, file_sets: list[DatasetFiles]
) -> dict[str, PublicFile]:
    """The organizer's public files of table datasets, by their paths in the challenge directory."""
    files: dict[str, PublicFile] = {}
    for file_set in (each for each in file_sets if each.is_table):
        dataset = spec.get_dataset(file_set.dataset)
        directory = Path(
            dataset.data_directory or get_public_path(Path(), file_set.track, dataset.name)
        )
        originals = (file for file in file_set.manifest.files if not file.is_generated)
        files |= {(directory / file.path).as_posix(): file for file in originals}
    return files


def _iter_stored_files(files: dict[str, PublicFile]) -> Iterator[Member]:
    for name, file in files.items():
        with open_stored_file(default_storage, file.stored_name) as content:
            yield name, file.size, content


def _open_download(file_set: DatasetFiles) -> IO[bytes]:
    return open_stored_file(default_storage, str(file_set.download))


# Stored files are content-addressed, so these caches cannot go stale.
@lru_cache(maxsize=128)
def _load_train_labels(stored_name: str, task: str) -> np.ndarray:
    with default_storage.open(stored_name) as file:
        return TASKS[task].read_labels(file.read(), "training labels")


@lru_cache(maxsize=256)
def _load_secret_labels(stored_name: str, member: str, task: str) -> np.ndarray:
    return TASKS[task].read_labels(read_secret_member(stored_name, member), member)
