"""BLEU and chrF beside sacreBLEU: scoring an uploaded file, and the site's bootstrap job.

Run it with `python -m benchmarks.text WMT24_DIRECTORY [scoring] [bootstrap]`. The directory holds
refA.txt and systems/*.txt.
"""

import logging
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sacrebleu import BLEU, CHRF
from sacrebleu.significance import PairedTest
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a
from sacrebleu.tokenizers.tokenizer_re import TokenizerRegexp

from tests.support.table_entries import make_source, score_upload

METRICS = {"bleu": BLEU, "chrf": CHRF}
SYSTEM_COUNT, TIMED_SYSTEM_COUNT = 100, 20  # sacreBLEU's time is linear in the systems
SETTINGS = """\
slug = "wmt"
title = "WMT"
[[datasets]]
name = "mt"
task = "text"
metrics = ["bleu", "chrf"]
solution = "secret/reference.txt"
"""


def measure_scoring(directory: Path) -> None:
    for factor, repeat_count in [(1, 5), (10, 1)]:
        reference, upload = (
            _enlarge_text((directory / name).read_bytes(), factor)
            for name in ("refA.txt", "systems/ONLINE-B.txt")
        )
        print(f"{upload.count(b'\n'):,} segments")
        source = _load_reference(reference)
        prepared = _prepare_sacrebleu(reference)
        cases = {
            "from both files": (
                partial(_score_both_files, reference, upload),
                partial(_score_both_files_with_sacrebleu, reference, upload),
            ),
            "with the reference loaded": (
                partial(_score_upload, source, upload),
                partial(_score_with_sacrebleu, prepared, upload),
            ),
        }
        for label, (ours, theirs) in cases.items():
            our_times, actual = _measure_times(ours, max(repeat_count, 3))
            their_times, expected = _measure_times(theirs, repeat_count)
            assert np.allclose(actual, expected, rtol=0, atol=1e-9), (actual, expected)
            _print_times(label, our_times, their_times)


def measure_bootstrap(directory: Path) -> None:
    """The job reads each entry from storage, and gives rank intervals and confidence intervals."""
    reference, rng = (directory / "refA.txt").read_bytes(), np.random.default_rng(0)
    outputs = [_split_lines(path.read_bytes()) for path in sorted(directory.glob("systems/*.txt"))]
    # Each system takes its segments from the real ones, in its own proportions.
    systems = [
        [outputs[choice][row] for row, choice in enumerate(choices)]
        for shares in rng.dirichlet(np.ones(len(outputs)), SYSTEM_COUNT)
        for choices in [rng.choice(len(outputs), len(outputs[0]), p=shares)]
    ]
    with tempfile.TemporaryDirectory() as temp_dir:
        run_job = _prepare_job(Path(temp_dir), reference, systems)
        our_times, _ = _measure_times(run_job, 3)

    metrics = _prepare_sacrebleu(reference)
    named = [(str(number), each) for number, each in enumerate(systems[: TIMED_SYSTEM_COUNT + 1])]
    scale = (SYSTEM_COUNT - 1) / TIMED_SYSTEM_COUNT
    print(f"{SYSTEM_COUNT} systems, 1,000 rounds; sacreBLEU scaled from {TIMED_SYSTEM_COUNT}")
    for label in ("as sacreBLEU runs it", "with sacreBLEU's statistics cached too"):
        if "cached" in label:
            for metric in metrics.values():
                _cache_statistics(metric, [each for _, each in named])
        test = PairedTest(named, metrics, None, test_type="bs", n_samples=1000)
        _print_times(label, our_times, scale * _measure_times(test, 1)[0])


def _enlarge_text(content: bytes, factor: int) -> bytes:
    """Copies with rotated letters, so that they share no words that a cache could reuse."""
    letters = b"abcdefghijklmnopqrstuvwxyz"
    tables = (bytes.maketrans(letters, letters[n:] + letters[:n]) for n in range(factor))
    return b"".join(map(content.translate, tables))


def _split_lines(content: bytes) -> list[str]:
    return [line.rstrip() for line in content.decode().split("\n")[:-1]]


def _load_reference(reference: bytes) -> Any:
    return make_source("text", list(METRICS), reference, suffix="txt")


def _score_upload(source: Any, upload: bytes) -> list[float]:
    return list(score_upload(source, upload, "system.txt")["test"].values())


def _score_both_files(reference: bytes, upload: bytes) -> list[float]:
    return _score_upload(_load_reference(reference), upload)


def _prepare_sacrebleu(reference: bytes) -> dict[str, Any]:
    references = [_split_lines(reference)]
    return {name: metric(references=references) for name, metric in METRICS.items()}


def _score_with_sacrebleu(metrics: dict[str, Any], upload: bytes) -> list[float]:
    segments = _split_lines(upload)
    return [metric.corpus_score(segments, None).score for metric in metrics.values()]


def _score_both_files_with_sacrebleu(reference: bytes, upload: bytes) -> list[float]:
    return _score_with_sacrebleu(_prepare_sacrebleu(reference), upload)


def _cache_statistics(metric: Any, systems: list[list[str]]) -> None:
    cached = {id(each): metric._extract_corpus_statistics(each, None) for each in systems}
    metric._extract_corpus_statistics = lambda segments, _: cached[id(segments)]


def _prepare_job(root: Path, reference: bytes, systems: list[list[str]]) -> Callable[[], None]:
    """Score the systems on a new site, and return a function that runs its bootstrap job."""
    for name in ("DATABASE_URL", "REDIS_URL", "HELDOUT_STORAGE"):  # never a real site
        os.environ.pop(name, None)
    os.environ.update(HELDOUT_DATA=str(root / "site"), DJANGO_SETTINGS_MODULE="challenge.settings")
    import django
    from django.core.management import call_command

    django.setup()
    logging.disable(logging.INFO)
    call_command("migrate", verbosity=0)
    call_command("createcachetable")
    from challenge.models import Analysis, Status
    from challenge.queue import jobs
    from challenge.usecases.analyses.uncertainty import start_bootstrap
    from tests.support.text_site import TextFixture

    site = TextFixture.create(root / "wmt", SETTINGS, {"secret/reference.txt": reference})
    for number, segments in enumerate(systems):
        site.submit_text(f"system{number}", "".join(f"{each}\n" for each in segments).encode())
    site.publish_results()

    def run_job() -> None:
        Analysis.objects.all().delete()
        job = start_bootstrap(site.challenge, None)
        jobs.run_job(job.pk)
        job.refresh_from_db()
        assert job.status == Status.DONE
        assert Analysis.objects.filter(kind=Analysis.Kind.BOOTSTRAP).exists()

    return run_job


def _measure_times(run: Callable[[], Any], repeat_count: int) -> tuple[np.ndarray, Any]:
    """The least CPU time and wall time, and the result. Tokenizer caches start empty."""
    times = []
    for _ in range(repeat_count):
        Tokenizer13a.__call__.cache_clear()
        TokenizerRegexp.__call__.cache_clear()
        start = np.array([time.process_time(), time.perf_counter()])
        result = run()
        times.append(np.array([time.process_time(), time.perf_counter()]) - start)
    return np.min(times, axis=0), result


def _print_times(label: str, ours: np.ndarray, theirs: np.ndarray) -> None:
    cells = (
        f"{clock} {own:.3f} s, sacreBLEU {other:.2f} s ({other / own:.1f}x)"
        for clock, own, other in zip(("CPU", "wall"), ours, theirs, strict=True)
    )
    print(f"  {label}: {'; '.join(cells)}", flush=True)


if __name__ == "__main__":
    parts = {"scoring": measure_scoring, "bootstrap": measure_bootstrap}
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]))
