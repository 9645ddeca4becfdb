import numpy as np
import pytest

from client.formats import dense


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("dtype", "low", "high", "width"),
    [("u1", 0, 1, 9), ("u1", 0, 255, 1), ("u8", 0, 99, 3), ("i2", 0, 999, 9), ("i8", -5, 2000, 9)],
)
def test_integers_are_written_in_decimal(monkeypatch, dtype, low, high, width, order):
    monkeypatch.setattr(dense, "_BLOCK_VALUES", 20)
    matrix = np.random.default_rng(0).integers(low, high + 1, (50, width))
    matrix[0, -1], matrix[-1, 0] = low, high
    expected = "".join(" ".join(map(str, row)) + "\n" for row in matrix.tolist())
    assert dense.write_matrix(matrix.astype(dtype, order=order)).decode() == expected
