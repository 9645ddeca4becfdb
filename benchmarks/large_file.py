"""AUC and APR from one very long file of scores, against pandas with scikit-learn."""

import io
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.entries import compare_speed
from benchmarks.harness import measure_peak_mb, measure_seconds, submit_entry
from client.formats.param import Param, write_param
from scoring.entries import PredictionSchema, read_entry
from scoring.metrics import evaluate_metrics, get_reported_metrics
from tests.support.servers import Site, wait_until_scored

METRICS = ["auc", "apr"]
RARE_POSITIVE_SHARE = 0.003  # the share of positives in Pascal's splice sites
SETTINGS = """slug = "long"
title = "Long"
tracks = ["agnostic"]
datasets = [{name = "dna", metrics = ["auc", "apr"]}]
"""


def main(temp_dir: Path) -> None:
    truth, text = _generate_scores(10_000_000, RARE_POSITIVE_SHARE)
    expected = {"dna": PredictionSchema("binary", METRICS, {"valid": len(truth)})}

    def score_with_heldout() -> dict:
        entry = read_entry([("dna_valid.resu", io.BytesIO(text))], expected)
        metrics = get_reported_metrics("binary", METRICS, "valid")
        return evaluate_metrics("binary", metrics, truth, entry.predictions["dna", "valid"])

    def score_with_sklearn() -> dict:
        scores = pd.read_csv(io.BytesIO(text), header=None)[0]
        return {"auc": roc_auc_score(truth, scores), "apr": average_precision_score(truth, scores)}

    # APR differs a little, since scikit-learn does not average over the orders of ties.
    compare_speed(
        "10 million rows", score_with_heldout, score_with_sklearn, rounds=3, tolerance=1e-4
    )
    for share in (RARE_POSITIVE_SHARE, 0.5):  # APR needs the most memory where positives are many
        _time_upload(temp_dir / f"long-{share}", *_generate_scores(50_000_000, share))


def _time_upload(temp_dir: Path, truth: np.ndarray, text: bytes) -> None:
    public, secret = temp_dir / "long/public/agnostic/DNA", temp_dir / "long/secret/agnostic"
    labels = {"train": np.int8([1, -1]), "valid": np.int8([-1, 1]), "test": truth}
    for directory in (public, secret):
        directory.mkdir(parents=True)
    (temp_dir / "long/challenge.toml").write_text(SETTINGS)
    rows = {split: len(each) for split, each in labels.items()}
    (public / "dna.param").write_bytes(write_param(Param(kind="dense", features=1, rows=rows)))
    for split, each in labels.items():
        (public / f"dna_{split}.data").write_bytes(b"0\n" * len(each))
        path = (public if split == "train" else secret) / f"dna_{split}.labels"
        pl.DataFrame(each).write_csv(path, include_header=False)
    with zipfile.ZipFile(
        temp_dir / "long.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as entry:
        entry.writestr("dna_valid.resu", "0.5\n0.7\n")
        entry.writestr("dna_test.resu", text)

    site = Site(temp_dir / "long-site")
    seconds = measure_seconds(lambda: site.run("load_challenge", temp_dir / "long"))
    print(f"Loading it: {seconds:.0f} s")
    token = site.create_token("org", "--join=long", "--organizer")
    with site.serve(), site.open_api(token) as api, (temp_dir / "long.zip").open("rb") as upload:
        start = time.perf_counter()
        entry = wait_until_scored(api, submit_entry(api, token, upload, "long"), interval=0.2)
        seconds = time.perf_counter() - start
        assert entry["results"]["dna"]["test"]["auc"] > 0.9
        print(
            f"{len(truth):,} rows, {np.mean(truth > 0):.1%} positive, {len(text) / 2**20:.0f} MB, "
            f"POST to score: {seconds:.0f} s; "
            f"the largest process peaked at {measure_peak_mb(site.process.pid):.0f} MB"
        )


def _generate_scores(rows: int, positive_share: float) -> tuple[np.ndarray, bytes]:
    rng, text = np.random.default_rng(), io.BytesIO()
    truth = np.where(rng.random(rows) < positive_share, np.int8(1), np.int8(-1))
    scores = pl.DataFrame(truth + rng.normal(size=rows))
    scores.write_csv(text, include_header=False, float_precision=6)
    return truth, text.getvalue()
