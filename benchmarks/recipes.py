"""Building and loading each recipe and an organizer's table, at two sizes ten times apart.

No recipe has an option for its size, so the constants of its synthetic form are scaled here.
"""

import re
import shutil
import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # each step's process imports this module, and must not pay for the rest
    from benchmarks.harness import Workspace

FIVE_DATASETS = {
    "datasets.recipes.five_datasets.ada": ["ROW_COUNT", "POSITIVE_COUNT"],
    "datasets.recipes.five_datasets.gina": ["IMAGES_PER_DIGIT"],
    "datasets.recipes.five_datasets.hiva": ["ROW_COUNT", "POSITIVE_COUNT", "VERY_ACTIVE_COUNT"],
    "datasets.recipes.five_datasets.nova": ["ROW_COUNT", "POSITIVE_COUNT"],
    "datasets.recipes.five_datasets.sylva": ["ROW_COUNT", "POSITIVE_COUNT"],
}
ROW_COUNTS = {
    "alvspk": FIVE_DATASETS,
    "ppc": FIVE_DATASETS,
    "multiplexer": {"datasets.recipes.multiplexer": ["ROWS"]},
    "spice": {"datasets.recipes.spice.problems": ["SYNTHETIC_ROWS"]},
    "splice": {"datasets.recipes.splice.synthetic": ["ROWS"]},
    "sticky": {"datasets.recipes.sticky": ["TRAIN", "VALID", "TEST"]},
}
TABLE_ROWS = (100_000, 1_000_000)


def main(workspace: Workspace) -> None:
    from datasets.recipes import RECIPES

    directory = workspace.temp_dir / "built"

    def measure_build(title: str, *building: object) -> None:
        built = _measure_step(workspace, *building)
        size = sum(path.stat().st_size for path in directory.rglob("*")) / 2**20
        loaded = _measure_step(workspace, "run_command", "load_challenge", directory)
        print(f"{title}, {size:,.0f} MB: build {built}; load {loaded}", flush=True)
        shutil.rmtree(directory)
        shutil.rmtree(workspace.temp_dir / "loader")

    for name, recipe in RECIPES.items():
        if workspace.sources and recipe.spec.source == "public":
            measure_build(
                f"{name}, real",
                "run_command",
                "build_challenge",
                name,
                directory,
                *workspace.data_options,
            )
        # Ten times the five datasets would be a directory of over 4 GB, and take several minutes.
        factors = (0.1, 1) if ROW_COUNTS.get(name) is FIVE_DATASETS else (1, 10)
        for factor in factors if name in ROW_COUNTS else [1]:
            measure_build(f"{name}, synthetic × {factor}", "build_scaled", name, factor, directory)
    for rows in TABLE_ROWS:
        _write_csv(table := workspace.temp_dir / "table.csv", rows)
        measure_build(f"A table of {rows:,} rows", "build_from_table", table, directory)
        table.unlink()


def _measure_step(workspace: Workspace, *step: object) -> str:
    """Of one of `STEPS`, in a process of its own so that the peak is that step's."""
    from baselines.runner.stopwatch import Stopwatch

    site = workspace.create_site("loader", PYTHONPATH=str(Path(__file__).parents[1]))
    site.command = [sys.executable, "-m", "benchmarks.recipes"]
    with Stopwatch() as watch:
        peak = site.run(*step).stdout.splitlines()[-1]
    return f"{watch}, {peak}"


def _write_csv(path: Path, rows: int) -> None:
    """Ten columns of the usual kinds, with three rows a customer."""
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(5, rows)).round(3)
    columns = {
        "id": np.arange(rows),
        "customer": np.char.add("C", rng.integers(rows // 3, size=rows).astype(str)),
        "town": rng.choice(["Oslo", "Lima", "São Paulo", "Cape Town", ""], rows),
        "age": rng.integers(18, 90, rows),
        **{f"x{number}": column for number, column in enumerate(numbers)},
        "label": np.where(numbers[0] + rng.normal(size=rows) > 1, "yes", "no"),
    }
    pl.DataFrame(columns).write_csv(path)


def run_command(*arguments: str) -> None:
    sys.argv[1:] = arguments
    import_module("manage").main()


def build_scaled(recipe: str, factor: str, directory: str) -> None:
    def scale_rows(rows: int | tuple | dict) -> int | tuple | dict:
        if isinstance(rows, dict):
            return {split: scale_rows(each) for split, each in rows.items()}
        return (
            tuple(map(scale_rows, rows)) if isinstance(rows, tuple) else round(rows * float(factor))
        )

    for path, names in ROW_COUNTS.get(recipe, {}).items():
        module = import_module(path)
        for name in names:
            setattr(module, name, scale_rows(getattr(module, name)))
    run_command("build_challenge", recipe, directory, "--synthetic")


def build_from_table(csv: str, directory: str) -> None:
    """What the wizard does: read, split by group, write, and check for the launch."""
    from datasets.launch_check import check_launch
    from datasets.loader import open_directory
    from datasets.tables import read_table
    from datasets.tables.plan import TablePlan
    from datasets.tables.writer import PlannedDataset, write_table_challenge

    table = read_table(Path(csv).read_bytes(), "own.csv")
    plan = TablePlan(
        "own", table, ["label"], "binary", ["ber", "auc"], shares=(60, 10, 30), group="customer"
    )
    write_table_challenge(Path(directory), {"slug": "own", "title": "Own"}, [PlannedDataset(plan)])
    with open_directory(directory) as written:
        check_launch(written)


STEPS = {step.__name__: step for step in (run_command, build_scaled, build_from_table)}

if __name__ == "__main__":
    STEPS[sys.argv[1]](*sys.argv[2:])
    # Unlike getrusage, this leaves out what the parent held.
    [peak] = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())
    print(f"{int(peak) >> 10:,} MB at the peak")
