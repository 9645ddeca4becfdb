"""The learning classifier systems. Their models are in `baselines.lcs`."""

from dataclasses import replace
from functools import partial
from typing import Any

from baselines.registry import BINARY, CLASS_TASKS, LETTERS, Job, Learner
from client.data import Dataset

MAX_BITS, MAX_ROWS = 200, 200_000


def get_unsupported_reason(dataset: Dataset) -> str | None:
    if not set(dataset.param.alphabet) <= set("01"):
        return f"it takes strings of 0 and 1, not of {dataset.param.alphabet}"
    if (dataset.param.features or 0) > MAX_BITS or dataset.rows["train"] > MAX_ROWS:
        return f"it takes at most {MAX_ROWS:,} training rows of at most {MAX_BITS} bits"
    return None


def build(class_name: str, job: Job) -> Any:
    from baselines.lcs import classifiers

    return getattr(classifiers, class_name)(job.seed)


LCS = Learner(
    name="lcs",
    title="Learning classifier system",
    description="Rules over 0, 1 and # (either), found by covering, a genetic algorithm and "
    "subsumption. The first rule that matches decides.",
    build=partial(build, "ClassifierSystem"),
    kinds=LETTERS,
    tasks=CLASS_TASKS,
    get_unsupported_reason=get_unsupported_reason,
)
LCS_ROWS = replace(
    LCS,
    name="lcs_rows",
    title="Classifier system, split by rows",
    description="Four shards of the rows are learnt in parallel. Their rules are merged, subsumed "
    "and judged again on all rows.",
    build=partial(build, "RowSplitSystem"),
)
LCS_BITS = replace(
    LCS,
    name="lcs_bits",
    title="Classifier system, split by bits",
    description="The two halves of the string are learnt in parallel, and a last system learns "
    "from their outputs. It fails where bits of different halves interact, and says so.",
    build=partial(build, "BitSplitSystem"),
    tasks=BINARY,
)
LEARNER_FAMILY = [LCS, LCS_ROWS, LCS_BITS]
