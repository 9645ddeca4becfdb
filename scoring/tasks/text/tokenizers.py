"""Split segments into tokens as each metric's reference scorer does."""

import re
import string
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, Literal

import polars as pl

from client.errors import InputError

type Tokenizer = Literal["13a", "intl", "zh", "ja-mecab", "char", "none"]
"""Those of sacreBLEU that download no model."""

UNSPACED_TOKENIZERS = ("zh", "ja-mecab", "char")
MIN_UNSPACED_SHARE = 0.05  # of the segments; 13a makes each of them a few tokens
MAX_DETECTION_SEGMENTS = 20_000

_KANA = r"\p{Hiragana}\p{Katakana}"
_SOUTHEAST_ASIAN = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_UNSPACED = rf"\p{{Han}}{_KANA}{_SOUTHEAST_ASIAN}"
_ALPHANUMERIC = r"\p{L}\p{M}\p{N}"
_ARTICLE = re.compile(r"\b(?:an?|the)\b")
_ASCII_PUNCTUATION = str.maketrans("", "", string.punctuation)

# The rules of mteval-v13a, in order. sacreBLEU's tokenizer would take most of the scoring time.
_13A_LITERALS = {
    "<skipped>": "",
    "-\n": "",
    "&quot;": '"',
    "&amp;": "&",
    "&lt;": "<",
    "&gt;": ">",
}
_13A_PATTERNS = {
    r"[[:punct:]--[\-.,']]": " ${0} ",
    r"([^0-9])([.,])": "${1} ${2} ",
    r"([.,])([^0-9])": " ${1} ${2}",
    r"([0-9])-": "${1} - ",
}


def tokenize_segments(segments: Sequence[str], tokenizer: Tokenizer) -> list[list[str]]:
    """The tokens of BLEU."""
    segments = [segment.rstrip() for segment in segments]
    if tokenizer == "13a":
        series = pl.Series(segments, dtype=pl.String)
        for literal, replacement in _13A_LITERALS.items():
            series = series.str.replace_all(literal, replacement, literal=True)
        series = " " + series + " "
        for pattern, replacement in _13A_PATTERNS.items():
            series = series.str.replace_all(pattern, replacement)
        return list(map(str.split, series.to_list()))
    tokenize = _load_tokenizer(tokenizer)
    try:
        return [tokenize(segment).split() for segment in segments]
    finally:  # sacreBLEU's caches would keep 65,536 segments in the worker's memory
        for each in (tokenize, getattr(tokenize, "_post_tokenizer", tokenize)):
            if clear_cache := getattr(type(each).__call__, "cache_clear", None):
                clear_cache()


def get_tokenizer_signature(tokenizer: Tokenizer) -> str:
    has_version = tokenizer == "ja-mecab" and _is_mecab_installed()
    return _load_tokenizer(tokenizer).signature() if has_version else tokenizer


def check_tokenizer_installed(tokenizer: Tokenizer) -> None:
    if tokenizer == "ja-mecab" and not _is_mecab_installed():
        raise InputError(
            "BLEU on Japanese text uses the tokenizer ja-mecab, which is not installed. Install "
            "heldout[japanese] on Python 3.14, or choose the tokenizer char."
        )


def detect_tokenizer(references: pl.Series) -> Tokenizer:
    """13a, unless the script of many segments has no spaces between words."""
    segments = references.gather_every(1 + len(references) // MAX_DETECTION_SEGMENTS)
    segments = segments.filter(segments != "").str.head(200)
    unspaced = segments.filter(
        2 * segments.str.count_matches(f"[{_UNSPACED}]")
        >= segments.str.count_matches(rf"[\p{{L}}--{_UNSPACED}]").clip(1)
    )
    if len(unspaced) <= MIN_UNSPACED_SHARE * len(segments):
        return "13a"
    if unspaced.str.contains(f"[{_SOUTHEAST_ASIAN}]").sum() > 0.2 * len(unspaced):
        return "char"
    return "ja-mecab" if unspaced.str.contains(f"[{_KANA}]").sum() > 0.2 * len(unspaced) else "zh"


def split_rouge_words(segments: Sequence[str]) -> list[list[str]]:
    """Lower-case runs of letters and digits. On ASCII text, these are rouge-score's tokens."""
    series = _separate_unspaced_characters([segment.lower() for segment in segments])
    return list(map(str.split, series.str.replace_all(f"[^{_ALPHANUMERIC}]+", " ").to_list()))


def split_answer_words(segments: Sequence[str], tokenizer: Tokenizer) -> list[list[str]]:
    if tokenizer in UNSPACED_TOKENIZERS:
        segments = _separate_unspaced_characters(segments).to_list()
    return list(map(str.split, segments))


def split_wer_words(segment: str) -> list[str]:
    """As in jiwer, a single tab or no-break space does not separate words."""
    words = re.sub(r"\s{2,}", " ", segment).strip()
    return words.split(" ") if words else []


def normalize_answer(answer: str) -> str:
    """SQuAD's normalization: lower case, with no ASCII punctuation, articles or extra spaces."""
    return " ".join(_ARTICLE.sub(" ", answer.lower().translate(_ASCII_PUNCTUATION)).split())


def _separate_unspaced_characters(segments: Sequence[str]) -> pl.Series:
    series = pl.Series(segments, dtype=pl.String)
    return series.str.replace_all(rf"[{_UNSPACED}]\p{{M}}*", " ${0} ")


def _is_mecab_installed() -> bool:
    return bool(find_spec("MeCab") and find_spec("ipadic"))


def _load_tokenizer(tokenizer: Tokenizer) -> Any:
    from sacrebleu import BLEU

    check_tokenizer_installed(tokenizer)
    return BLEU(tokenize=tokenizer).tokenizer
