import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from datasets.splitting import split_by_group, split_by_stratum

SHARES = st.tuples(*[st.integers(1, 20)] * 3)


@given(st.lists(st.integers(1, 300), min_size=1, max_size=5), SHARES)
def test_classes_are_split_in_proportion(sizes, shares):
    classes = np.repeat(np.arange(len(sizes)), sizes)
    splits = split_by_stratum(classes, shares, np.random.default_rng(0))
    assert sorted(np.concatenate(list(splits.values()))) == list(range(len(classes)))
    for rows, share in zip(splits.values(), shares, strict=True):
        exact = np.array(sizes) * share / sum(shares)
        assert abs(len(rows) - exact.sum()) <= 1
        assert abs(np.bincount(classes[rows], minlength=len(sizes)) - exact).max() < len(sizes) + 1


def test_groups_are_not_divided_and_classes_keep_proportions():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(300), rng.geometric(0.1, 300))
    classes = (rng.random(300) < 0.2).astype(int)[groups]
    splits = split_by_group(classes, groups, (6, 1, 3), rng)
    assert sum(len(set(groups[rows])) for rows in splits.values()) == 300
    for rows, share in zip(splits.values(), (0.6, 0.1, 0.3), strict=True):
        assert abs(np.bincount(classes[rows]) / np.bincount(classes) - share).max() < 0.01
