import random
import string

from tests.support.task_samples import TaskSample


def make_words(variant):
    rng = random.Random(variant)
    return " ".join("".join(rng.choices(string.ascii_lowercase, k=8)) for _ in range(10))


def format_segments(examples):
    """Variants of a segment share so little text that a changed one is a label error."""
    lines = (f"Segment {id_} has w{variant}x {make_words(variant)}.\n" for id_, variant in examples)
    return "".join(lines).encode()


SAMPLE = TaskSample(
    task="text",
    metrics=["bleu", "chrf", "exact_match"],
    solution_name="reference.txt",
    entry_name="hypothesis.txt",
    format_solution=format_segments,
    format_entry=format_segments,
    make_public_files=lambda ids: {"source.txt": "".join(f"Source {i}\n" for i in ids).encode()},
)
