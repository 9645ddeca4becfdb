"""Series with a horizon of three steps, in M4's layout."""

from tests.support.task_samples import TaskSample


def format_wide_table(rows):
    """`rows` maps an id to its values. Rows are not padded."""
    header = [f"V{number + 1}" for number in range(1 + max(map(len, rows.values())))]
    lines = [header, *([name, *values] for name, values in rows.items())]
    return "".join(",".join(map(str, line)) + "\n" for line in lines).encode()


def format_forecasts(examples):
    return format_wide_table(
        {number: [100.25 + 7 * variant + step for step in range(3)] for number, variant in examples}
    )


def make_public_files(ids):
    rows = {number: [90 + step**2 for step in range(5 + number % 3)] for number in ids}
    return {"train.csv": format_wide_table(rows)}


SAMPLE = TaskSample(
    task="forecast",
    metrics=["smape", "mase"],
    solution_name="truth.csv",
    entry_name="forecasts.csv",
    format_solution=format_forecasts,
    format_entry=format_forecasts,
    options={"train": "public/train.csv", "season_length": 2},
    make_public_files=make_public_files,
)
