"""Vowpal Wabbit on positional 4-grams, fed through a pipe so that no expanded file exists.

Rows go in the binary form of its cache files: parsing text would cost it more than learning does.
"""

import struct
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np
from sklearn.utils import gen_batches

from baselines.streaming.base import BatchSource, OnlineClassifier, encode_kmers
from client.formats.letters import encode_letters

K, HASH_BITS = 4, 24
OPTIONS = f"-b {HASH_BITS} -l 0.05 --adaptive --invariant --loss_function logistic"
CHUNK_ROWS = 256  # whose features stay in the processor's cache
PIPE_BYTES = 1 << 20


class VowpalWabbitClassifier(OnlineClassifier):
    """One pass of logistic regression, with `hidden` units beside the direct connections."""

    batch_rows = 1 << 16  # each batch to predict starts a process

    def __init__(self, alphabet: str, hidden: int = 0, random_state: int = 0) -> None:
        self.alphabet = alphabet
        self.hidden = hidden
        self.random_state = random_state

    def fit_batches(self, examples: BatchSource) -> Self:
        self.settings_ = OPTIONS + (f" --nn {self.hidden} --inpass" if self.hidden else "")
        options = f"{self.settings_} --random_seed {self.random_state} --predict_only_model"
        with TemporaryDirectory() as directory:
            rows = (part for X, y in examples() for part in self._encode_rows(X, y))
            _run_process(f"{options} -f model", rows, directory)
            self.model_ = Path(directory, "model").read_bytes()
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        with TemporaryDirectory() as directory:
            Path(directory, "model").write_bytes(self.model_)
            _run_process("-i model -t -p scores", self._encode_rows(X, np.ones(len(X))), directory)
            return np.loadtxt(Path(directory, "scores")).reshape(len(X))

    def _encode_rows(self, X: np.ndarray, y: np.ndarray) -> Iterator[bytes]:
        """A feature is 1 + 256 × position + the code of the four letters there."""
        base = len(self.alphabet)
        offsets = 1 + base**K * np.arange(X.shape[1] - K + 1, dtype=np.int32)
        for rows in gen_batches(len(X), CHUNK_ROWS):
            codes = encode_kmers(encode_letters(self.alphabet, X[rows]), base, K)[K]
            yield _pack_records(offsets + codes, y[rows])


def _pack_records(features: np.ndarray, labels: np.ndarray) -> bytes:
    """Rows of one namespace, whose features have the value 1 and rise by less than 2,048."""
    # Each step, shifted past a sign and two flags, is a base-128 number of two digits.
    steps = np.diff(features, prepend=np.int32(0)).astype(np.uint16) << 3
    digits = (steps & 0x7F | 0x80 | (steps >> 7) << 8).astype("<u2").view(np.uint8)
    # Weight 1, no base prediction, no tag, not an empty line, one namespace: the default one.
    middle = struct.pack("<ffQcBcQ", 1, 0, 0, b"0", 1, b" ", digits.shape[1])
    label_bytes = labels.astype("<f4")[:, None].view(np.uint8)
    size = struct.pack("<Q", label_bytes.shape[1] + len(middle) + digits.shape[1])
    before, after = (np.tile(np.frombuffer(b, np.uint8), (len(labels), 1)) for b in (size, middle))
    return np.hstack([before, label_bytes, after, digits]).tobytes()


def _pack_header() -> bytes:
    release = version("vowpalwabbit").encode() + b"\0"
    return struct.pack("<Q", len(release)) + release + b"c" + struct.pack("<I", HASH_BITS)


def _run_process(options: str, rows: Iterable[bytes], directory: str) -> None:
    Path(directory, "rows").symlink_to("/dev/stdin")  # it overwrites a cache that it rejects
    arguments = f"-m vowpalwabbit --quiet --passes 1 --cache_file rows {options}".split()
    process = subprocess.Popen(
        [sys.executable, *arguments], stdin=subprocess.PIPE, cwd=directory, pipesize=PIPE_BYTES
    )
    with suppress(BrokenPipeError), process:  # its exit status says more than a broken pipe
        assert process.stdin
        process.stdin.write(_pack_header())
        process.stdin.writelines(rows)
    if process.wait():
        raise RuntimeError(f"Vowpal Wabbit stopped with status {process.returncode}.")
