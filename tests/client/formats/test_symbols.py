from collections import Counter

import numpy as np
import pytest

from client.errors import InputError
from client.formats import FORMATS
from client.formats.param import Param
from client.formats.symbols import Sequences, read_next_symbols

ROWS = [[3, 0], [], [1, 2, 2]]
CLEAN = b"3 4\n2 3 0\n0\n3 1 2 2\n"


def read_content(content):
    return FORMATS["symbols"].read(content, "f", Param("symbols", 4, {}))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        b"\xef\xbb\xbf\r\n3 4 \r\n2  3\t0\r\n\r\n0 \r\n3 1 2 2",
        b"3,4,,\n2,3,0,\n0,,,\n3;1;2;2\n",
    ],
)
def test_sequence_file_variants_are_equivalent(content):
    assert list(read_content(content)) == ROWS
    assert FORMATS["symbols"].write(read_content(content)) == CLEAN


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "line 1: .*Start with the number of sequences"),
        (b"2 3 0\n0\n", "line 1: .*Start with the number of sequences"),
        (b"1 999999999\n0\n", "line 1: .*from 1 to 100,000"),
        (b"3 4\n0\n0\n", "line 1: .*2 sequences follow"),
        (b"1 5\n0\n", "line 1: .*Number of features: 5"),
        (b"2 4\n0\n\n2 1\n", "line 4: The length is 2, but 1"),
        (b"2 4\n0\n2 1 4\n", "line 3: Found the symbol 4"),
        (b"2 4\n0\n2 1 -1\n", "line 3: Found '-1'"),
        (b"2 4\n0\n2 1.0 1\n", "line 3: Found '1.0'"),
        (b"2 4\n0\n1 12345678901\n", "line 3: Found '12345678901'"),
    ],
)
def test_malformed_sequence_reports_file_and_line(content, message):
    with pytest.raises(InputError, match=f"f, {message}"):
        read_content(content)


@pytest.mark.parametrize(
    "line",
    [
        *["11", ",", "1.0 11", "1.0 1.0 1.0", "1.0 -2 1.0", "1.0 3 0.5 3 0.5", "1.0 1_1 1.0"],
        *["1.0 3 nan", "2.0 3 2.0", "0 3 0", "0.5 3 1.0", "inf 3 1.0", "nan 3 1.0"],
    ],
)
def test_malformed_target_reports_file_and_line(line):
    with pytest.raises(InputError, match="f, line 3: "):
        read_next_symbols(f"1.0 3 1.0\n1.0 3 1.0\n{line}\n".encode(), "f")


def test_rows_are_chosen_by_slice_or_number():
    sequences = Sequences.from_rows(ROWS, 4)
    assert list(sequences[1:]) == ROWS[1:]
    assert list(sequences[np.array([2, 1, 2])]) == [ROWS[2], [], ROWS[2]]


def test_prefix_length_is_uniform_and_next_symbol_matches():
    prefixes, following = Sequences.from_rows(ROWS, 4).sample_prefixes(
        np.full(2000, 2), np.random.default_rng(0)
    )
    cuts = Counter(zip(map(tuple, prefixes), following.tolist(), strict=True))
    assert set(cuts) == {((), 1), ((1,), 2), ((1, 2), 2), ((1, 2, 2), -1)}
    assert min(cuts.values()) > 440
