"""The problems of the Sequence PredIction ChallengE, read from its files or generated."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from client.errors import FileError
from client.formats.symbols import Sequences, format_target, read_next_symbols, read_sequences
from client.progress import Progress
from datasets.recipes.spice.synthetic import HiddenMarkovModel
from datasets.sources import SourceFile, fetch_sources

URL = (
    "https://raw.githubusercontent.com/thinkzhou/SPICE/"
    "3067faeb4d7b1cb37d8388b04b2823e7fdec3e2c/SPiCe_Offline"
)
CHECKSUMS_PATH = Path(__file__).with_suffix(".sha256")
SPLIT_SUFFIXES = {"valid": "public", "test": "private"}
PROBLEM_NUMBERS = range(16)
ALPHABET_SIZES = {1: 20, 2: 10, 3: 10, 4: 33, 6: 60, 8: 48, 9: 11, 11: 6722, 13: 702, 14: 27}
"""By number, for the problems that are complete in the download."""
ONE_SYMBOL_TARGETS = {4, 8, 11, 13}
SURPLUS_TARGETS = {"targets/4.spice.target.public": 749}
"""Published files with a line past the last prefix, by their number of lines."""
SYNTHETIC_ROWS = {"train": 3000, "valid": 500, "test": 500}


@dataclass(frozen=True)
class SpiceProblem:
    sequences: dict[str, Sequences]
    """Complete sequences for training, and prefixes in the other splits."""
    targets: dict[str, np.ndarray]


def list_files(number: int) -> list[str]:
    return [
        f"train/{number}.spice.train",
        *(f"prefixes/{number}.spice.prefix.{name}" for name in SPLIT_SUFFIXES.values()),
        *(f"targets/{number}.spice.target.{name}" for name in SPLIT_SUFFIXES.values()),
    ]


def list_complete_problems(sources: Path | None) -> list[int]:
    if sources is None:
        return list(ALPHABET_SIZES)
    directory = sources / "spice"
    numbers = [n for n in PROBLEM_NUMBERS if all((directory / f).is_file() for f in list_files(n))]
    if not numbers:
        message = f"Found no complete problem. Problem 1 needs {', '.join(list_files(1))}."
        raise FileError(str(directory), message)
    return numbers


def read_checksums() -> dict[str, str]:
    return {f: sha256 for sha256, f in map(str.split, CHECKSUMS_PATH.read_text().splitlines())}


def read_problem(number: int, sources: Path | None, progress: Progress) -> SpiceProblem:
    """Files in `sources` are not compared with checksums, so that it can hold further problems."""
    names, checksums = list_files(number), {} if sources else read_checksums()
    files = {f: SourceFile(f"spice/{f}", f"{URL}/{f}", checksums.get(f, "")) for f in names}
    contents = fetch_sources(list(files.values()), sources, progress)
    paths = {name: str((sources or Path()) / file.path) for name, file in files.items()}

    def read_file[T](name: str, reader: Callable[[bytes, str], T]) -> T:
        return reader(contents[files[name]], paths[name])

    problem = SpiceProblem({"train": read_file(names[0], read_sequences)}, {})
    alphabet = problem.sequences["train"].alphabet
    for split, prefix_file, target_file in zip(SPLIT_SUFFIXES, names[1:3], names[3:], strict=True):
        prefixes = read_file(prefix_file, read_sequences)
        targets = read_file(target_file, read_next_symbols)
        if prefixes.alphabet != alphabet:
            message = f"The alphabet has {alphabet} symbols in {names[0]}. Give the same size here."
            raise FileError(paths[prefix_file], message, 1)
        if len(targets) == SURPLUS_TARGETS.get(target_file):
            targets = targets[:-1]
        if len(targets) != len(prefixes):
            message = f"Found {len(targets):,} targets for {len(prefixes):,} prefixes."
            raise FileError(paths[target_file], f"{message} Give one each.")
        problem.sequences[split], problem.targets[split] = prefixes, targets
    return problem


def generate_problem(number: int, rng: np.random.Generator) -> SpiceProblem:
    model = HiddenMarkovModel.create_random(ALPHABET_SIZES[number], rng)
    problem = SpiceProblem({"train": model.sample_sequences(SYNTHETIC_ROWS["train"], rng)}, {})
    for split in SPLIT_SUFFIXES:
        prefixes, targets = sample_prefixes(model.sample_sequences(SYNTHETIC_ROWS[split], rng), rng)
        if number not in ONE_SYMBOL_TARGETS:
            targets = np.array(list(map(model.compute_target, prefixes)), dtype=object)
        problem.sequences[split], problem.targets[split] = prefixes, targets
    return problem


def sample_prefixes(sequences: Sequences, rng: np.random.Generator) -> tuple[Sequences, np.ndarray]:
    """Return a random prefix of each sequence, and the symbol after it as a target."""
    prefixes, following = sequences.sample_prefixes(np.arange(len(sequences)), rng)
    return prefixes, np.array([format_target({s: 1.0}) for s in following.tolist()], dtype=object)
