import io
import json
import math

import numpy as np
import pytest
from django.core.management import call_command
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

from client.entry import Prediction, write_entry
from client.errors import InputError
from client.formats.symbols import format_target
from scoring.entries import PredictionSchema, read_entry
from scoring.metrics.next_symbol import compute_ndcg5
from scoring.tasks import TASKS

TASK = TASKS["next_symbol"]
WORKED = {"11": 1, "3 11": 0.63093, "3 3 11": 0.5, "3 4 5 6 11": 0.38685, "11 11 11": 1, "": 0}


def read_rankings(content, rows=3, file="p_valid.resu"):
    expected = PredictionSchema("next_symbol", ["ndcg5"], {"valid": rows}, features=12)
    entry = read_entry([(file, io.BytesIO(content))], {"p": expected})
    return entry.predictions["p", "valid"]["prediction"].to_list()


@pytest.mark.parametrize(("ranking", "score"), WORKED.items())
def test_documented_ndcg5_values(ranking, score):
    assert compute_ndcg5(np.array(["1.0 11 1.0"]), np.array([ranking])) == pytest.approx(
        score, abs=5e-6
    )


def test_probability_is_never_taken_for_symbol():
    assert compute_ndcg5(np.array(["1 11 1"]), np.array(["1"])) == 0


def test_weights_need_not_sum_to_one_and_given_ideal_divides():
    score = compute_ndcg5(np.array(["0.9 2 0.5 -1 0.1"]), np.array(["-1 2"]))
    assert score == pytest.approx((0.1 + 0.5 / math.log2(3)) / 0.9)


@settings(max_examples=30)
@given(st.lists(st.floats(0.001, 1), min_size=8, max_size=8), st.permutations(range(8)))
def test_ndcg5_agrees_with_scikit_learn_and_is_one_for_perfect_entry(weights, order):
    truth = np.array([format_target(dict(enumerate(weights, -1)))])
    ranking = " ".join(str(column - 1) for column in order[:5])
    expected = ndcg_score([weights], [-np.argsort(order)], k=5)
    assert compute_ndcg5(truth, np.array([ranking])) == pytest.approx(expected)
    assert compute_ndcg5(truth, TASK.predict_perfect(truth).values) == 1


@pytest.mark.parametrize(
    "content",
    [
        b"3 11 -1\n\n0\n",
        b"3 11 -1 \r\n\r\n0",
        b"\xef\xbb\xbf3,11,-1,,\n,,,,\n0,,,,\n\n\n",
        b"3\t11\t-1\n\n0\n",
        b"[3, 11, -1]\n[]\n[0]\n",
        b'"3";"11";"-1"\n""\n"0"\n',
    ],
)
def test_ranking_file_variants_are_equivalent(content):
    assert read_rankings(content) == ["3 11 -1", "", "0"]


def test_empty_rankings_round_trip():
    write_entry(packed := io.BytesIO(), {("p", "valid"): Prediction(np.array(["", "1 2", ""]))})
    assert read_rankings(packed.getvalue(), file="entry.zip") == ["", "1 2", ""]


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("1.0", "whole numbers"),
        ("3 x", "whole numbers"),
        ("-2", "whole numbers"),
        ("٣", "whole numbers"),
        ("9" * 30, "whole numbers"),
        ("0 1 2 3 4 5", "at most 5"),
        ("3 12", "from 0 to 11"),
    ],
)
def test_malformed_ranking_reports_file_and_line(line, advice):
    with pytest.raises(InputError, match=f"p_valid.resu, line 3: .*{advice}"):
        read_rankings(f"1\n\n{line}\n".encode())


def test_constant_entry_ranks_commonest_symbols():
    labels = np.array(["1.0 4 1.0", "1.0 -1 1.0", "1.0 -1 1.0", "0.9 7 0.7 4 0.3"])
    assert TASK.predict_constant(labels, 2).values.tolist() == ["-1 4 7"] * 2


def test_error_is_wrong_first_symbol():
    errors = TASK.find_errors(np.array(["0.9 7 0.3 4 0.7"] * 3), np.array(["4 1", "7 4", ""]))
    assert errors.tolist() == [False, True, True]


def test_score_command_takes_task(tmp_path, capsys):
    (tmp_path / "p_test.labels").write_text("1.0 11 1.0\n" * len(WORKED))
    (entry := tmp_path / "p_test.resu").write_text("".join(f"{line}\n" for line in WORKED))
    call_command("score", entry, labels=tmp_path, task="next_symbol", json=True)
    mean = pytest.approx(np.mean(list(WORKED.values())), abs=5e-6)
    assert json.loads(capsys.readouterr().out) == {"p": {"test": {"ndcg5": mean}}}
