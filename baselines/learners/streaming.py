"""The learners that stream DNA strings. Their models are in `baselines.streaming`."""

from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

from baselines.memory import GB
from baselines.registry import BINARY, LETTERS, Job, Learner
from client.data import Dataset

MIN_LENGTH, MAX_LENGTH, MAX_LETTERS = 20, 2000, 4
MAX_PASSES, TARGET_EXAMPLE_COUNT = 6, 600_000
PREDICTION_BYTES = 40


def estimate_memory(dataset: Dataset) -> int:
    """Only the returned predictions grow with the row count."""
    return GB // 2 + PREDICTION_BYTES * sum(dataset.rows.values())


def get_unsupported_reason(dataset: Dataset) -> str | None:
    """The limits bound the model's size: it has a weight for every k-mer at every position."""
    length, letter_count = dataset.param.features or 0, len(dataset.param.alphabet)
    if MIN_LENGTH <= length <= MAX_LENGTH and letter_count <= MAX_LETTERS:
        return None
    return (
        f"it takes strings of length {MIN_LENGTH} to {MAX_LENGTH:,} over at most {MAX_LETTERS} "
        f"letters, and these have length {length:,} over {letter_count}"
    )


def get_vw_unsupported_reason(dataset: Dataset) -> str | None:
    if not find_spec("vowpalwabbit"):
        return "it needs Vowpal Wabbit; install that with `pip install vowpalwabbit`"
    return get_unsupported_reason(dataset)


def build_kmer(job: Job) -> Any:
    from baselines.streaming.kmers import KmerClassifier

    passes = min(MAX_PASSES, max(1, TARGET_EXAMPLE_COUNT // job.dataset.rows["train"]))
    return KmerClassifier(job.dataset.param.alphabet, passes)


def build_vw(job: Job, hidden: int = 0) -> Any:
    from baselines.streaming.vowpal_wabbit import VowpalWabbitClassifier

    return VowpalWabbitClassifier(job.dataset.param.alphabet, hidden, job.seed)


KMER = Learner(
    name="kmer",
    title="K-mers by position and zone",
    description="Streaming logistic regression on short words at each position, with the middle "
    "of the string stressed, and on counts of longer words in six zones.",
    build=build_kmer,
    kinds=LETTERS,
    tasks=BINARY,
    estimate_memory=estimate_memory,
    get_unsupported_reason=get_unsupported_reason,
    streams=True,
)
VW_LINEAR = replace(
    KMER,
    name="vw_linear",
    title="Online logistic regression",
    description="One pass of Vowpal Wabbit over the 4-gram at each position of a string.",
    build=build_vw,
    get_unsupported_reason=get_vw_unsupported_reason,
)
VW_NETWORK = replace(
    VW_LINEAR,
    name="vw_network",
    title="Online neural network",
    description="One pass of Vowpal Wabbit over the 4-gram at each position of a string, with "
    "eight hidden units beside the direct connections.",
    build=partial(build_vw, hidden=8),
)
LEARNER_FAMILY = [KMER, VW_LINEAR, VW_NETWORK]
