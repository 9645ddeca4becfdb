"""The options of a text dataset, and their description for the rules."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

from pydantic import Field

from scoring.tasks.base import TaskOptions
from scoring.tasks.text.tokenizers import Tokenizer

_TOKENIZER_LABELS: dict[str, Any] = {
    "13a": "13a (WMT's default)",
    "intl": "intl (Unicode punctuation)",
    "zh": "zh (Chinese)",
    "ja-mecab": "ja-mecab (Japanese)",
    "char": "char (each character)",
    "none": "none (already tokenized)",
}


class TextOptions(TaskOptions):
    tokenizer: Tokenizer | None = Field(
        default=None,
        title="Tokenizer",
        description="How BLEU splits text into words. By default, the script of the references "
        "decides.",
        json_schema_extra={"labels": _TOKENIZER_LABELS},
    )
    lowercase: bool = Field(
        default=False,
        title="Ignore letter case",
        description="Convert predictions and references to lower case for every metric.",
    )
    normalize_answers: bool = Field(
        default=False,
        title="Normalize answers as SQuAD does",
        description="Exact match and token F1 ignore letter case, punctuation and the articles a, "
        "an and the.",
    )


def describe_signatures(options: Mapping[str, Any], metrics: Sequence[str]) -> str:
    """Markdown. `options` are those of the schema, with its facts."""
    is_lowercase, sentences = options["lowercase"], []
    count, *other_counts = options["reference_counts"]  # the splits may differ
    prefix = f"nrefs:{'var' if other_counts else count}|case:{'lc' if is_lowercase else 'mixed'}"
    suffix = f"version:{version('sacrebleu')}"
    if "bleu" in metrics:
        signatures = " or, by split, ".join(
            f"`{prefix}|eff:no|tok:{tokenizer}|smooth:exp|{suffix}`"
            for tokenizer in options["tokenizers"]
        )
        sentences.append(f"BLEU has the sacreBLEU signature {signatures}.")
    if "chrf" in metrics:
        signature = f"{prefix}|eff:yes|nc:6|nw:0|space:no|{suffix}"
        sentences.append(f"chrF has the sacreBLEU signature `{signature}`.")
    if "rouge_l" in metrics:
        sentences.append("ROUGE-L always ignores letter case and punctuation, and stems no word.")
    return " ".join(sentences)
