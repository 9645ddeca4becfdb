from itertools import combinations

import numpy as np

from datasets.label_order import compute_order_p_value


def test_order_p_value_is_conservative():
    orders = [np.isin(np.arange(14), ones).astype(int) for ones in combinations(range(14), 4)]
    p_values = np.array([compute_order_p_value(order) for order in orders])
    assert p_values.min() < 0.05
    for level in np.unique(p_values):
        assert np.mean(p_values <= level) <= level
