"""Time a TREC run from its bytes to five metrics, beside pytrec_eval.

python -m benchmarks.retrieval DIRECTORY, which holds trec_eval's qrels.test and results.test.
Each side is timed twice: with the judgments already loaded, as on a running site, and from the
bytes of both files.
"""

import argparse
import io
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean, median

import numpy as np
import polars as pl
import pytrec_eval

from datasets.spec import DatasetSpec
from scoring.entries import Solution, parse_solution, read_entry
from scoring.metrics import evaluate_metrics, get_metrics
from scoring.tables import InputFile

MEASURES = {
    "map": "map",
    "mrr": "recip_rank",
    "ndcg@10": "ndcg_cut_10",
    "precision@10": "P_10",
    "recall@100": "recall_100",
}
SPEC = DatasetSpec(name="search", task="retrieval", metrics=list(MEASURES), solution="qrels")

type Scores = dict[str, float]


def load_solution(qrels: bytes) -> Solution:
    return parse_solution(SPEC, {"solution": InputFile("qrels", qrels)})


def score_run(solution: Solution, run: bytes) -> Scores:
    entry = read_entry([("my.run", io.BytesIO(run))], {SPEC.name: solution.schema})
    metrics = [get_metrics(SPEC.task)[name] for name in MEASURES]
    predictions = entry.predictions[SPEC.name, "test"]
    return evaluate_metrics(SPEC.task, metrics, solution.targets["test"], predictions)


def load_evaluator(qrels: bytes) -> pytrec_eval.RelevanceEvaluator:
    judgments = pytrec_eval.parse_qrel(io.TextIOWrapper(io.BytesIO(qrels)))
    return pytrec_eval.RelevanceEvaluator(judgments, set(MEASURES.values()))


def evaluate_run(evaluator: pytrec_eval.RelevanceEvaluator, run: bytes) -> Scores:
    rows = evaluator.evaluate(pytrec_eval.parse_run(io.TextIOWrapper(io.BytesIO(run)))).values()
    return {name: fmean(row[measure] for row in rows) for name, measure in MEASURES.items()}


def repeat_queries(content: bytes, copy_count: int) -> bytes:
    lines = content.splitlines(keepends=True)
    return b"".join(b"%d" % copy + line for copy in range(1, copy_count + 1) for line in lines)


def generate_files(query_count: int, depth: int = 1000) -> tuple[bytes, bytes]:
    """A run in order of rank, with scores of four decimals, and 50 judgments for each query."""
    rng = np.random.default_rng(0)
    scores = np.sort(rng.gamma(9, 1.5, (query_count, depth)), axis=1)[:, ::-1].round(4)
    queries, ranks = np.divmod(np.arange(query_count * depth), depth)
    rows = pl.DataFrame(
        {
            "query": queries,
            "id": rng.permutation(len(ranks)),
            "rank": ranks,
            "score": scores.ravel(),
        }
    ).with_columns(id=pl.format("clueweb-{}", "id"))
    run = rows.select("query", pl.lit("Q0").alias("q"), "id", "rank", "score", pl.lit("bm25"))
    judged = rows.filter((ranks == 0) | (rng.random(len(rows)) < 50 / depth))
    grades = pl.Series("grade", rng.integers(4, size=len(judged)))
    qrels = judged.select("query", pl.lit(0), "id", grades)
    qrels_text, run_text = (e.write_csv(separator=" ", include_header=False) for e in (qrels, run))
    return qrels_text.encode(), run_text.encode()


def iter_cases(directory: Path) -> Iterator[tuple[str, bytes, bytes, int]]:
    """A name, the qrels, the run and the number of repeats."""
    qrels, run = ((directory / name).read_bytes() for name in ("qrels.test", "results.test"))
    yield "real", qrels, run, 101
    yield "real × 10", repeat_queries(qrels, 10), repeat_queries(run, 10), 21
    yield "2 million lines", *generate_files(2000), 3


def measure_times(functions: list[Callable[[], Scores]], repeat_count: int) -> np.ndarray:
    """The median CPU and wall milliseconds of each function. Their calls alternate."""
    samples: list[list[tuple[float, float]]] = [[] for _ in functions]
    for _ in range(repeat_count):
        results = []
        for function, times in zip(functions, samples, strict=True):
            cpu, wall = time.process_time(), time.perf_counter()
            results.append(list(function().values()))
            times.append((time.process_time() - cpu, time.perf_counter() - wall))
        np.testing.assert_allclose(results, results[-1:] * len(results), rtol=1e-9)
    return 1000 * np.array([[median(each) for each in zip(*t, strict=True)] for t in samples])


def print_case(name: str, qrels: bytes, run: bytes, repeat_count: int) -> None:
    solution, evaluator = load_solution(qrels), load_evaluator(qrels)
    functions: list[Callable[[], Scores]] = [
        lambda: score_run(solution, run),
        lambda: score_run(load_solution(qrels), run),
        lambda: evaluate_run(evaluator, run),
        lambda: evaluate_run(load_evaluator(qrels), run),
    ]
    own, own_with_qrels, reference, reference_with_qrels = measure_times(functions, repeat_count)
    rows = {
        "neither": (own, reference),
        "pytrec_eval": (own, reference_with_qrels),
        "both": (own_with_qrels, reference_with_qrels),
    }
    for readers, times in rows.items():
        cells = [f"{a:.2f} | {b:.2f} | {b / a:.1f}" for a, b in zip(*times, strict=True)]
        print(f"| {name} | {readers} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory
    columns = [f"{clock} ms | pytrec_eval | Ratio" for clock in ("CPU", "Wall")]
    print(f"| Files | Reads the qrels | {' | '.join(columns)} |\n|---|---|{'--:|' * 6}")
    for case in iter_cases(directory):
        print_case(*case)


if __name__ == "__main__":
    main()
