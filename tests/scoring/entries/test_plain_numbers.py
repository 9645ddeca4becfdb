from hypothesis import example, given, settings
from hypothesis import strategies as st

from scoring.entries.plain_numbers import read_plain_numbers

CELLS = st.sampled_from(["1", "-1", "0", "0.25", "-1e-3"]) | st.text("01-+.e", max_size=3)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(CELLS, min_size=1, max_size=4), st.sampled_from(["\n", "\r\n"]))
@example(["1", "-1", "0"], "\n")
def test_shortcut_agrees_with_float(cells, line_end):
    content = "".join(cell + line_end for cell in cells).encode()
    column = read_plain_numbers(content, "a.resu", len(cells))
    try:
        expected = list(map(float, cells))
    except ValueError:
        assert column is None
    else:
        assert (column.to_numbers().tolist(), column.cells.to_list()) == (expected, cells)
