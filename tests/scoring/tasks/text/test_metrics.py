import string
from collections import Counter
from functools import cache

import jiwer
import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sacrebleu import BLEU, CHRF

from scoring.metrics import evaluate_metrics, get_metrics
from scoring.statistics.resampling import draw_weights
from scoring.tasks.text import metrics, ngrams, tokenizers
from tests.support.populations_text import draw_segments

PIECES = [
    *["a", "the", "The", "cat", "sat", "a b", "a b c d", "1", "3.5", "1,000", "7-", "é", "ΟΣ", "İ"],
    *[*".,-'\"()$„", "..", "&amp;", "&lt;", "&quot;", "lt;", "<skipped>", "中", "文", "。", "😀"],
    *[" "] * 12,
    *"\t\n\r\xa0\x1c\x85\u2028",
]
SEGMENTS = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
CORPORA = st.lists(
    st.tuples(SEGMENTS, st.lists(SEGMENTS, min_size=1, max_size=3)), min_size=1, max_size=4
)
QUICK = settings(max_examples=25, deadline=None, derandomize=True)


def score_corpus(name, corpus, **options):
    """`corpus` holds each segment's prediction and references."""
    predictions, references = map(list, zip(*corpus, strict=True))
    options = {"tokenizer": "13a", "lowercase": False, "normalize_answers": False} | options
    targets = pl.DataFrame(
        {"target": references} | {k: [v] * len(corpus) for k, v in options.items()}
    )
    return get_metrics("text")[name].evaluate(targets, pl.DataFrame({"prediction": predictions}))


def score_with_sacrebleu(metric, corpus):
    streams = [[(references + [None] * 2)[i] for _, references in corpus] for i in range(3)]
    return metric.corpus_score([prediction for prediction, _ in corpus], streams).score


@pytest.mark.parametrize("tokenizer", ["13a", "intl", "zh", "char", "none"])
@settings(QUICK, max_examples=12)
@given(CORPORA, st.booleans())
@example([("a b c d e", ["a b c d", "a b c d e f"])], False)  # equally close lengths
@example([("a b c d e", ["a x c y e"])], False)  # three smoothed orders
@example([("a b c", ["a b c"])], False)  # no 4-gram
@example([("a a a a a", ["a a b", "a a a c"]), ("", ["a", ""])], False)
def test_bleu_equals_sacrebleu(tokenizer, corpus, lowercase):
    expected = score_with_sacrebleu(BLEU(lowercase, tokenize=tokenizer), corpus)
    actual = score_corpus("bleu", corpus, tokenizer=tokenizer, lowercase=lowercase)
    assert actual == pytest.approx(expected, abs=1e-9)


def test_japanese_bleu_equals_sacrebleu():
    pytest.importorskip("MeCab")
    corpus = [("今日は良い天気ですね。", ["今日はとても良い天気です。"]), ("", ["猫が好きだ"])]
    expected = score_with_sacrebleu(BLEU(tokenize="ja-mecab"), corpus)
    assert expected > 10
    assert score_corpus("bleu", corpus, tokenizer="ja-mecab") == pytest.approx(expected)


def test_13a_tokens_equal_sacrebleus():
    rng, pieces = np.random.default_rng(0), [*PIECES, *string.printable, *".,-19" * 10]
    segments = ["".join(row) for row in rng.choice(pieces, (2000, 12))]
    tokenize = BLEU().tokenizer
    expected = [tokenize(segment.rstrip()).split() for segment in segments]
    assert tokenizers.tokenize_segments(segments, "13a") == expected


def test_sacrebleus_tokenizer_cache_is_cleared():
    tokenizers.tokenize_segments(["中文"], "zh")
    assert type(BLEU(tokenize="zh").tokenizer).__call__.cache_info().currsize == 0


@QUICK
@given(CORPORA, st.booleans())
@example([("abc", ["xy", "uvwxyz"]), ("abcdefg", ["abcdefh"])], False)  # tied references
@example([("abcdefg", ["ab"]), ("", [""])], False)
def test_chrf_equals_sacrebleu(corpus, lowercase):
    expected = score_with_sacrebleu(CHRF(lowercase=lowercase), corpus)
    assert score_corpus("chrf", corpus, lowercase=lowercase) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("alphabet_size", [2, 30_000])
def test_matches_equal_counters_across_batches_and_key_overflows(alphabet_size, monkeypatch):
    monkeypatch.setattr(ngrams, "BATCH_TOKENS", 2**13)
    rng = np.random.default_rng(0)
    codes = rng.integers(alphabet_size, size=(30, 150))
    variants = [np.where(rng.random(codes.shape) < 0.1, 1, codes) for _ in range(3)]
    streams = [["".join(map(chr, row[rng.integers(151) :])) for row in each] for each in variants]

    def count_ngrams(text, order):
        return Counter(text[i : i + order] for i in range(len(text) - order + 1))

    streams = [[text * 2 for text in stream] for stream in streams]
    expected = [
        [
            (count_ngrams(first, n) & (count_ngrams(second, n) | count_ngrams(third, n))).total()
            for first, second, third in zip(*streams, strict=True)
        ]
        for n in range(1, 7)
    ]
    assert ngrams.count_matches(streams, 6, merge_references=True)[:, 0].tolist() == expected


@pytest.mark.parametrize("name", ["wer", "cer"])
@QUICK
@given(st.lists(st.tuples(SEGMENTS, SEGMENTS), min_size=1, max_size=4))
@example([("a b", "")])
@example([("", "a b"), ("a\tb  c", "a b\xa0 c")])
def test_error_rate_equals_jiwer(name, pairs):
    predictions, references = map(list, zip(*pairs, strict=True))
    actual = score_corpus(name, [(prediction, [reference]) for prediction, reference in pairs])
    assert actual == pytest.approx(getattr(jiwer, name)(references, predictions))


def test_error_rate_uses_the_nearest_non_empty_reference():
    corpus = [("a b c", ["x y z w", "a b", "a b c d"]), ("", ["", "a b"])]
    assert score_corpus("wer", corpus) == pytest.approx((1 + 2) / (4 + 2))


@cache
def compute_lcs_length(first, second):
    if not first or not second:
        return 0
    if first[0] == second[0]:
        return 1 + compute_lcs_length(first[1:], second[1:])
    return max(compute_lcs_length(first[1:], second), compute_lcs_length(first, second[1:]))


WORDS = st.lists(st.sampled_from(["x", "y", "zz", "7"]), max_size=6).map(tuple)


@QUICK
@given(WORDS, st.lists(WORDS.filter(bool), min_size=1, max_size=3))
def test_rouge_l_and_token_f1_equal_brute_force(words, references):
    corpus = [(" ".join(words), list(map(" ".join, references)))]
    for name, count_shared in {
        "rouge_l": compute_lcs_length,
        "token_f1": lambda first, second: (Counter(first) & Counter(second)).total(),
    }.items():
        expected = max(2 * count_shared(words, r) / (len(words) + len(r)) for r in references)
        assert score_corpus(name, corpus) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "prediction", "references", "options", "expected"),
    [
        ("rouge_l", "The CAT, it's here!", ["the cat it s here"], {}, 1),
        ("rouge_l", "Bär", ["Bör"], {}, 0),
        ("rouge_l", "我喜欢猫", ["我喜欢狗"], {}, 0.75),
        ("rouge_l", "", [""], {}, 0),
        ("exact_match", "-5", ["5"], {}, 0),
        ("exact_match", " Paris", ["Lyon", "Paris"], {}, 1),
        ("exact_match", "paris", ["Paris"], {}, 0),
        ("exact_match", "paris", ["Paris"], {"lowercase": True}, 1),
        ("exact_match", "The  U.S. Army!", ["us army"], {"normalize_answers": True}, 1),
        ("exact_match", "theatre", ["atre"], {"normalize_answers": True}, 0),
        ("exact_match", "", ["the", "Paris"], {"normalize_answers": True}, 0),
        ("exact_match", "", [""], {}, 1),
        ("token_f1", "An old, old cat", ["the old cat"], {"normalize_answers": True}, 0.8),
        ("token_f1", "", [""], {}, 1),
        ("token_f1", "", ["", "cat"], {}, 0),
        ("token_f1", "cat", [""], {}, 0),
        ("token_f1", "北京 2008", ["南京2008"], {"tokenizer": "zh"}, 2 / 3),
    ],
)
def test_segment_score(name, prediction, references, options, expected):
    assert score_corpus(name, [(prediction, references)], **options) == pytest.approx(expected)


@pytest.mark.parametrize("name", get_metrics("text"))
def test_round_of_stored_statistics_equals_score_of_repeated_segments(name, monkeypatch):
    monkeypatch.setattr(metrics, "BATCH_ROWS", 16)
    frame, metric = (
        draw_segments(20, np.random.default_rng(0), edit_rate=0.3),
        get_metrics("text")[name],
    )
    stored = metrics.compute_statistics(frame, frame, [name])
    weights = draw_weights(frame, "", rounds=2)
    [values] = metric.resample(frame, [(stored, None)], weights)
    for value, counts in zip(values, weights.counts[weights.units].T, strict=True):
        repeated = frame[np.arange(20).repeat(counts.astype(int))]
        assert {name: pytest.approx(value)} == evaluate_metrics(
            "text", [metric], repeated, repeated
        )


@pytest.mark.parametrize(
    ("references", "expected"),
    [
        (["Guten Tag, sagte 李明 gestern.", "123", ""], "13a"),
        (["오늘은 날씨가 좋습니다"], "13a"),
        (["CANARY GUID", "今天天气很好。", "我用 Python 写程序"], "zh"),
        (["今日は良い天気です。", "東京都"], "ja-mecab"),
        (["วันนี้อากาศดี"], "char"),
        ([""], "13a"),
    ],
)
def test_tokenizer_is_detected_from_the_script(references, expected):
    assert tokenizers.detect_tokenizer(pl.Series(references)) == expected
