"""The interface that a recipe implements."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from client.progress import Progress
from datasets.spec import ChallengeSpec
from datasets.writer import DirectoryWriter

SYNTHETIC_CREDIT = (
    "**This data is synthetic.** A program made it up, in the form and size of the real dataset. "
    "It says nothing about the world."
)


@dataclass(frozen=True)
class Build:
    """One run of a recipe."""

    folder: DirectoryWriter
    sources: Path | None
    synthetic: bool
    rng: np.random.Generator
    progress: Progress


@dataclass(frozen=True)
class Recipe:
    spec: ChallengeSpec
    write: Callable[[Build], None]
    """Calls `add_view` for each track and dataset. Import heavy libraries inside it."""
    pages: Mapping[str, str]
    """Markdown that is the same in every build, by the stem of its file."""
    build_spec: Callable[[Path | None], ChallengeSpec] | None = None
    """Replaces `spec` in a build, if the datasets depend on the files in `Build.sources`."""

    @property
    def name(self) -> str:
        return self.spec.slug

    @property
    def title(self) -> str:
        return self.spec.title
