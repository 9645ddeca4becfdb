import numpy as np
import pytest

from client.data import load_dataset
from client.errors import InputError
from client.formats.param import Param, read_param, write_param

STRINGS = ["ACGT", "TTTT", "GATC", "CCAA", "AGAG"]
CLEAN = "".join(f"{string}\n" for string in STRINGS)
PARAM = Param("letters", 4, {"train": 5, "valid": 5, "test": 5}, alphabet="ACGT")
READERS = {
    "whole": lambda dataset: dataset.features("train"),
    "in batches": lambda dataset: np.vstack([X for X, _ in dataset.examples(2)]),
}


@pytest.fixture
def make_dataset(tmp_path):
    def write_dataset(data, labels="1\n-1\n-1\n1\n-1\n"):
        (tmp_path / "dna.param").write_bytes(write_param(PARAM))
        (tmp_path / "dna_train.data").write_bytes(data.encode() if isinstance(data, str) else data)
        (tmp_path / "dna_train.labels").write_text(labels)
        return load_dataset(tmp_path)

    return write_dataset


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        CLEAN.lower(),
        CLEAN.rstrip(),
        CLEAN + "\n \n\n\n",
        CLEAN.replace("\n", " \r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
    ],
)
def test_letter_file_variants_are_equivalent(make_dataset, data, reader):
    assert [bytes(row).decode() for row in READERS[reader](make_dataset(data))] == STRINGS


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize(
    ("invalid", "message"),
    [
        ("CCNA", "'N' at position 3"),
        ("CCÅA", "'Å' at position 3"),
        ("C CA", "' ' at position 2"),
        ("CCA", "Found 3 letters"),
        ("CCAAA", "Found 5 letters"),
        ("\nCCAA", "empty"),
        ("\n\n\n\nCCAA", "empty"),
    ],
)
def test_malformed_string_reports_file_and_line(make_dataset, invalid, message, reader):
    with pytest.raises(InputError, match=rf"dna_train.data, line 4: .*{message}"):
        READERS[reader](make_dataset(CLEAN.replace("CCAA", invalid)))


@pytest.mark.parametrize("rows", [3, 4, 6, 9])
def test_batches_report_total_row_count_on_mismatch(make_dataset, rows):
    with pytest.raises(InputError, match=f"dna_train.data: Found {rows} rows"):
        list(make_dataset("ACGT\n" * rows).examples(2))
    with pytest.raises(InputError, match=f"dna_train.labels: Found {rows} rows"):
        list(make_dataset(CLEAN, "1\n" * rows).examples(2))


def test_batches_keep_their_labels(make_dataset):
    assert [y.tolist() for _, y in make_dataset(CLEAN).examples(2)] == [[1, -1], [-1, 1], [-1]]


def test_alphabet_is_normalized_and_required():
    text = write_param(PARAM)
    assert read_param(text.replace(b"ACGT", b"a, c, g, t"), "dna.param") == PARAM
    for invalid in (b"", b"ACGTA"):
        with pytest.raises(InputError, match=r"line 3: .*each letter once"):
            read_param(text.replace(b"ACGT", invalid), "dna.param")
