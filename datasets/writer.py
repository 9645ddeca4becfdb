"""Write a challenge directory, for a recipe or for the wizard."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from client.errors import FileError
from client.formats import FORMATS
from client.formats.labels import write_labels
from client.formats.letters import get_alphabet
from client.formats.param import Param, write_param
from client.formats.records import get_column_types
from datasets.loader import get_labels_path, get_public_path, get_secret_path
from datasets.spec import ChallengeSpec, serialize_spec
from datasets.unpacking import SPEC_FILE


@dataclass(frozen=True)
class Features:
    """The features of every example of a dataset, in one track."""

    kind: str
    rows: Any
    """Anything that an array of row numbers can index: a matrix, a table, an array of strings."""
    card: str
    """The data card's own part, in Markdown. The writer adds the title and the list of files."""
    mlabels: np.ndarray | None = None


@dataclass(frozen=True)
class DirectoryWriter:
    root: Path
    spec: ChallengeSpec

    def write_spec(self, spec: ChallengeSpec) -> None:
        _write_file(self.root / SPEC_FILE, serialize_spec(spec).encode())

    def add_page(self, stem: str, markdown: str) -> None:
        _write_file(self.root / "pages" / f"{stem}.md", markdown.encode())

    def add_view(
        self,
        track: str,
        name: str,
        features: Features,
        labels: np.ndarray,
        splits: Mapping[str, np.ndarray],
        rng: np.random.Generator,
        *,
        class_counts: bool = False,
    ) -> None:
        """Shuffle and write each split. Examples are numbered from 1 up."""
        public = get_public_path(self.root, track, name)
        checksums = {}
        for split, examples in splits.items():
            order = rng.permutation(examples)
            rows = features.rows[order]
            _write_file(public / f"{name}_{split}.data", FORMATS[features.kind].write(rows))
            if features.kind.startswith(("dense", "sparse")):
                checksums[split] = float(rows.sum())
            _write_file(get_labels_path(self.root, track, name, split), write_labels(labels[order]))
            if split == "train" and features.mlabels is not None:
                _write_file(public / f"{name}_train.mlabels", write_labels(features.mlabels[order]))
            order_path = get_secret_path(self.root, track, name, split, "order")
            _write_file(order_path, write_labels(order + 1))

        positives = {split: int((labels[rows] == 1).sum()) for split, rows in splits.items()}
        param = Param(
            kind=features.kind,
            features=features.rows.shape[1] if len(features.rows.shape) == 2 else None,
            rows={split: len(examples) for split, examples in splits.items()},
            task=next(dataset.task for dataset in self.spec.datasets if dataset.name == name),
            positives=positives if class_counts else {},
            checksums=checksums,
            column_types=get_column_types(features.rows) if features.kind == "table" else (),
            alphabet=get_alphabet(features.rows) if features.kind == "letters" else "",
        )
        self.write_metadata(track, name, features, param)

    def write_metadata(self, track: str, name: str, features: Features, param: Param) -> None:
        """Write a dataset's .param file and its data card."""
        public = get_public_path(self.root, track, name)
        _write_file(public / f"{name}.param", write_param(param))
        _write_file(public / "README.md", self._render_card(track, name, features, param).encode())

    def _render_card(self, track: str, name: str, features: Features, param: Param) -> str:
        title = self.spec.get_dataset_label(name)
        title += f", {track} track" if len(self.spec.tracks) > 1 else ""
        files = [f"| `{name}_{s}.data` | {rows:,} examples |" for s, rows in param.rows.items()]
        files.append(f"| `{name}_train.labels` | The label of each training example, one a line |")
        if features.mlabels is not None:
            files.append(f"| `{name}_train.mlabels` | The finer class of each training example |")
        files.append(f"| `{name}.param` | The kind of data and its sizes |")
        table = "\n".join(["| File | Holds |", "|---|---|", *files])
        parts = [f"# {title}", features.card.strip(), "## Files", table, FORMATS[param.kind].help]
        return "\n\n".join(parts) + "\n"


@contextmanager
def create_directory(target: Path, spec: ChallengeSpec) -> Iterator[DirectoryWriter]:
    """The directory is moved to `target` when the block ends, unless the block raises."""
    target = target.resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise FileError(str(target), "This path is in use. Give a new or empty directory.")
    existing = next(parent for parent in target.parents if parent.exists())
    with TemporaryDirectory(prefix=".heldout-", dir=existing) as staging:
        root = Path(staging, "challenge")
        writer = DirectoryWriter(root, spec)
        writer.write_spec(spec)
        (root / "secret").mkdir(mode=0o700)
        yield writer
        target.parent.mkdir(parents=True, exist_ok=True)
        root.rename(target)  # fails, and replaces nothing, if the target has been filled meanwhile


def _write_file(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
