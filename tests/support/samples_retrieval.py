from tests.support.task_samples import TaskSample


def format_solution(examples):
    lines = (f"{id_} 0 doc-{id_}-{variant} 2\n{id_} 0 doc-common 0\n" for id_, variant in examples)
    return "".join(lines).encode()


def format_entry(examples):
    lines = (
        f"{id_} Q0 doc-{id_}-{variant} 1 2.5 mine\n{id_} Q0 doc-common 2 0.5 mine\n"
        for id_, variant in examples
    )
    return "".join(lines).encode()


SAMPLE = TaskSample(
    task="retrieval",
    metrics=["ndcg@10", "map"],
    solution_name="qrels.txt",
    entry_name="my.run",
    format_solution=format_solution,
    format_entry=format_entry,
)
