from collections import Counter

import numpy as np
from scipy.stats import chisquare

from datasets import streaming_writer


def test_shuffle_on_disk_is_uniform(tmp_path, monkeypatch):
    monkeypatch.setattr(streaming_writer, "BUCKET_COUNT", 2)
    rng, blocks = np.random.default_rng(0), [np.array([0, 1]), np.array([2])]
    orders = Counter(
        tuple(
            np.concatenate(
                list(streaming_writer.shuffle_on_disk(blocks, blocks[0].dtype, tmp_path, rng))
            )
        )
        for _ in range(240)
    )
    assert len(orders) == 6
    assert chisquare(list(orders.values())).pvalue > 0.01
