import pytest

from client.printing import _format_cell


@pytest.mark.parametrize(
    ("value", "expected"),
    [(34.6569, "34.6569"), (1.193, "1.193"), (0.5, "0.5000"), (4 / 3, "1.333"), (12.0, "12")],
)
def test_score_keeps_the_digits_that_the_site_shows(value, expected):
    assert _format_cell(value) == expected
