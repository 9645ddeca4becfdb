"""Paired tests of WMT24's systems, against sacreBLEU's paired bootstrap."""

import numpy as np
import pytest

from tests.support.challenges import make_client
from tests.support.text_site import TextFixture

SYSTEMS = ["ONLINE-B", "TranssionMT", "ONLINE-W", "CUNI-NL"]
SETTINGS = """
slug = "wmt"
title = "WMT24"

[[datasets]]
name = "en-de"
task = "text"
metrics = ["bleu"]
solution = "secret/refA.txt"
"""


@pytest.mark.full_size
def test_differences_agree_with_sacrebleu(db, shared, tmp_path):
    from sacrebleu import BLEU
    from sacrebleu.significance import PairedTest

    directory = shared / "cases/real/wmt24"
    reference = (directory / "refA.txt").read_bytes()
    outputs = {name: (directory / "systems" / f"{name}.txt").read_bytes() for name in SYSTEMS}
    site = TextFixture.create(tmp_path / "wmt", SETTINGS, {"secret/refA.txt": reference})
    baseline, *others = (site.submit_text(*each).pk for each in outputs.items())
    site.publish_results()

    systems = [(name, text.decode().split("\n")[:-1]) for name, text in outputs.items()]
    metrics = {"BLEU": BLEU(references=[reference.decode().split("\n")[:-1]])}
    bootstrap, randomization = (
        PairedTest(systems, metrics, None, test_type=kind, n_samples=2000)()[1]["BLEU"]
        for kind in ("bs", "ar")
    )
    for index, entry in enumerate(others, 1):
        query = {"first": entry, "second": baseline}
        response = make_client(None).get("/api/v1/challenges/wmt/comparison", query)
        [actual] = response.json()["overall"]
        assert actual["difference"] == pytest.approx(bootstrap[index].score - bootstrap[0].score)
        # sacreBLEU's bootstrap centres absolute differences, so its p-value is not two-sided.
        assert (actual["p_value"] < 0.05) == (bootstrap[index].p_value < 0.05)
        expected = randomization[index].p_value
        assert np.sqrt(actual["p_value"]) == pytest.approx(np.sqrt(expected), abs=0.1)
