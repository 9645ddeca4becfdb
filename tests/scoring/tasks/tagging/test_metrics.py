"""The tagging metrics agree with a brute-force search for conlleval's spans."""

from itertools import combinations_with_replacement

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scoring.metrics import evaluate_metrics, get_metrics
from scoring.metrics.weights import RoundWeights
from scoring.tasks.tagging.schemes import detect_scheme

METRICS = get_metrics("tagging")


def continues_span(previous, tag):
    """Whether `tag` is in the same span as the tag before it."""
    return previous[0] in "BIM" and tag[0] in "IMEL" and previous[2:] == tag[2:]


def list_spans(tags):
    padded = ["O", *tags, "O"]
    return {
        (first, last, padded[first][2:])
        for first, last in combinations_with_replacement(range(1, len(tags) + 1), 2)
        if padded[first] != "O"
        and not continues_span(padded[first - 1], padded[first])
        and not continues_span(padded[last], padded[last + 1])
        and all(continues_span(padded[i], padded[i + 1]) for i in range(first, last))
    }


def compute_expected(sentences):
    spans = [[list_spans(tags) for tags in zip(*pairs, strict=True)] for pairs in sentences]
    correct = sum(len(true & found) for true, found in spans)
    precision = correct / (sum(len(found) for _, found in spans) or 1)
    recall = correct / (sum(len(true) for true, _ in spans) or 1)
    return {
        "span_f1": 2 * precision * recall / (precision + recall or 1),
        "span_precision": precision,
        "span_recall": recall,
        "accuracy": np.mean([true == found for pairs in sentences for true, found in pairs]),
    }


def draw_sentences(prefixes, rng):
    """Lists of (true, predicted) tags, in any sequence, even one that the scheme forbids."""
    names = ["O", "O", *(prefix + kind for prefix in prefixes for kind in ("-A", "-A-B", ""))]
    sentences = []
    for length in rng.integers(1, 8, rng.integers(1, 8)):
        true, others = rng.choice(names, (2, length))
        predicted = np.where(rng.random(length) < 0.7, true, others)
        sentences.append(list(zip(true.tolist(), predicted.tolist(), strict=True)))
    return sentences


@settings(max_examples=50)
@given(st.sampled_from(["I", "BI", "BIES", "BILU", "BMES"]), st.integers(0, 2**32))
def test_score_and_resamples_agree_with_brute_force(prefixes, seed):
    sentences = draw_sentences(prefixes, rng := np.random.default_rng(seed))
    frame = pl.DataFrame(
        {
            "target": [[true for true, _ in pairs] for pairs in sentences],
            "prediction": [[found for _, found in pairs] for pairs in sentences],
        }
    )
    values = evaluate_metrics("tagging", METRICS.values(), frame, frame)
    assert values == pytest.approx(compute_expected(sentences))

    counts = rng.multinomial(len(frame), np.ones(len(frame)) / len(frame))
    weights = RoundWeights(np.arange(len(frame)), counts[:, None].astype(float))
    repeated = [sentences[index] for index in np.arange(len(frame)).repeat(counts)]
    name = rng.choice(list(METRICS))
    [[value]] = METRICS[name].resample(frame, [(frame, None)], weights)
    assert value == pytest.approx(compute_expected(repeated)[name])


def test_plain_tags_are_spans_of_one_token():
    frame = pl.DataFrame(
        {"target": [["B-X", "I-X", "O", "NN"]], "prediction": [["B-X", "NN", "NN", "NN"]]}
    ).with_columns(is_plain=True)
    assert evaluate_metrics("tagging", METRICS.values(), frame, frame) == pytest.approx(
        {"span_f1": 4 / 7, "span_precision": 2 / 4, "span_recall": 2 / 3, "accuracy": 2 / 4}
    )


@pytest.mark.parametrize(("span_count", "has_interval"), [(29, False), (30, True)])
def test_span_interval_needs_sentences_with_spans(span_count, has_interval):
    tags = [["B-X"]] * span_count + [["O"]] * 100
    frame = pl.DataFrame({"target": tags, "prediction": tags})
    assert METRICS["span_f1"].meets_bootstrap_condition(frame, frame) == has_interval


@pytest.mark.parametrize(
    ("tags", "scheme"),
    [
        ("I-A I-A B-A O I-B", "iob1"),
        ("B-A I-A O B-B", "iob2"),
        ("O O", "iob2"),
        ("B-A E-A O S-B", "iobes"),
        ("B-A L-A O U-B", "bilou"),
        ("B M E S", "bmes"),
        ("DT NN -LRB- S", "plain"),
    ],
)
def test_scheme_is_detected(tags, scheme):
    assert detect_scheme(pl.Series(tags.split())) == scheme
