"""Sentences of four tokens, whose spans encode the variant."""

from tests.support.task_samples import TaskSample

TYPES = ["PER", "LOC", "ORG", "MISC", "DATE"]


def format_sentences(examples):
    return "".join(
        f"Word{number} B-{TYPES[variant % 5]}\nnext {'I' if variant < 5 else 'B'}-"
        f"{TYPES[variant % 5]}\nsaid O\n. O\n\n"
        for number, variant in examples
    ).encode()


SAMPLE = TaskSample(
    task="tagging",
    metrics=["span_f1", "accuracy"],
    solution_name="truth.conll",
    entry_name="predictions.conll",
    format_solution=format_sentences,
    format_entry=format_sentences,
    make_public_files=lambda ids: {
        "train.conll": format_sentences([(-variant - 1, variant) for variant in range(10)])
    },
)
