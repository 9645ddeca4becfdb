"""Download the public source files of recipes, or read them from a directory."""

import gzip
import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from client.errors import CombinedError, FileError, Problem, collect_errors
from client.progress import Progress
from datasets.errors import DatasetError

MAX_CONTENT_BYTES = 1 << 30
RETRIES_PER_URL = 2


@dataclass(frozen=True)
class SourceFile:
    path: str  # relative to the sources directory
    url: str
    sha256: str  # of the download
    unpacked_sha256: str | None = None
    """Of a .gz file's contents, which recompression preserves. If None, the recipe checks them."""
    mirror_url: str | None = None
    """Tried if `url` fails. The download must have the same `sha256`."""


def fetch_sources(
    files: Sequence[SourceFile], directory: Path | None, progress: Progress
) -> dict[SourceFile, bytes]:
    """Return each file's verified contents. Without `directory`, download to the user's cache."""
    import pooch

    contents, problems = {}, list[Problem]()
    for index, file in enumerate(files):
        path = (directory or pooch.os_cache("heldout") / "sources") / file.path
        if directory is None and not path.exists():
            bar = _ProgressBar(progress, f"Downloading {path.name}", index, len(files))
            _download_source(file, path, bar)
        progress(f"Checking {path.name}", (index + 1) / len(files))
        with collect_errors(problems):
            contents[file] = _read_source(file, path)
    if problems:
        raise CombinedError(problems)
    return contents


def _read_source(file: SourceFile, path: Path) -> bytes:
    advice = f"Download {file.url} and save it under this name."
    if not path.is_file():
        raise FileError(str(path), f"This file is missing. {advice}")
    is_compressed = path.suffix == ".gz"
    expected = file.unpacked_sha256 if is_compressed else file.sha256
    error = FileError(str(path), f"This is damaged, or is not the published file. {advice}")
    try:
        with gzip.open(path) if is_compressed else path.open("rb") as stream:
            content = stream.read(MAX_CONTENT_BYTES)
    except gzip.BadGzipFile, EOFError, zlib.error:
        raise error from None
    if expected and hashlib.sha256(content).hexdigest() != expected:
        raise error
    return content


def _download_source(file: SourceFile, path: Path, bar: _ProgressBar) -> None:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(progressbar=bar, chunk_size=1 << 18)
    failures = []
    for url in filter(None, [file.url, file.mirror_url]):
        bar.reset()
        cache = pooch.create(
            path.parent,
            base_url="",
            registry={path.name: file.sha256},
            urls={path.name: url},
            retry_if_failed=RETRIES_PER_URL,
        )
        try:
            cache.fetch(path.name, downloader=downloader)
            return
        except (OSError, ValueError) as error:  # the errors of requests are OSErrors
            cause = "its checksum is wrong" if type(error) is ValueError else str(error)
            failures.append(f"The download of {url} failed: {cause}.")
    advice = (
        f"Get that file another way and save it as {path}, or as {file.path} in a directory "
        "that you give to --sources."
    )
    raise DatasetError(" ".join([*failures, advice]))


@dataclass
class _ProgressBar:
    """Adapts `progress` to the interface that pooch expects."""

    progress: Progress
    step: str
    file_index: int
    file_count: int
    total: int = 0
    received: int = 0

    def update(self, size: int) -> None:
        self.received += size
        share = min(self.received / self.total, 1) if self.total else 0
        self.progress(self.step, (self.file_index + share) / self.file_count)

    def reset(self) -> None:
        self.received = 0

    def close(self) -> None:
        """There is nothing to release."""
