"""Load large data into a new site: CPU time, peak memory and bytes written.

python -m benchmarks.large_data images 200000 [--zip]
python -m benchmarks.large_data archive 20000 [--zip]   (megabytes)
python -m benchmarks.large_data table 1000000
python -m benchmarks.large_data splice 50000000

The source and the site are temporary, and together take twice the data's size on disk.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from client.formats.labels import write_labels
from client.formats.letters import write_letters
from client.formats.param import Param
from datasets.loader import get_labels_path, get_public_path, get_secret_path
from datasets.recipes import RECIPES
from datasets.recipes.splice.sources import BASES, LENGTH
from datasets.recipes.splice.synthetic import generate_windows
from datasets.writer import Features, create_directory
from tests.support.table_datasets import write_table_challenge

MANAGE = Path(__file__).resolve().parents[1] / "manage.py"
IMAGE_BYTES, REPEATED_ROWS = 2000, 100_000


def write_images(root: Path, count: int) -> None:
    """Half of the images are for training."""
    row_counts = {"train": count // 2, "valid": count // 10, "test": count * 4 // 10}
    challenge = write_table_challenge(root, "multiclass", row_counts=row_counts)
    (root / "public/images").mkdir()
    for name in challenge.examples["id"]:
        (root / f"public/images/{name}.png").write_bytes(os.urandom(IMAGE_BYTES))


def write_table(root: Path, row_count: int) -> None:
    counts = {"train": row_count, "valid": row_count * 3 // 10, "test": row_count * 7 // 10}
    write_table_challenge(root, row_counts=counts)


def write_archive(root: Path, megabytes: int) -> None:
    """The archive is a sparse file."""
    write_table_challenge(root)
    with (root / "public/data.tar").open("wb") as file:
        file.truncate(megabytes * 10**6)


def write_splice(root: Path, row_count: int) -> None:
    """The recipe's split sizes. Training rows repeat, at a distance that deflate cannot exploit."""
    rng = np.random.default_rng(0)
    rows = {"valid": min(row_count // 10, 500_000), "test": min(row_count // 5, 1_000_000)}
    rows = {"train": row_count - sum(rows.values()), **rows}
    with create_directory(root, RECIPES["splice"].spec) as directory:
        directory.write_metadata(
            "main",
            "dna",
            Features("letters", None, ""),
            Param("letters", LENGTH, rows, alphabet=BASES),
        )
        (root := directory.root).joinpath("secret/main").mkdir()
        for split, count in rows.items():
            distinct_count = min(count, REPEATED_ROWS) if split == "train" else count
            blocks, start = list(generate_windows(distinct_count, rng)), 0
            with (
                (get_public_path(root, "main", "dna") / f"dna_{split}.data").open("wb") as data,
                get_labels_path(root, "main", "dna", split).open("wb") as labels,
                get_secret_path(root, "main", "dna", split, "order").open("wb") as order,
            ):
                while start < count:
                    for windows, classes in blocks:
                        size = min(len(classes), count - start)
                        data.write(write_letters(windows[:size]))
                        labels.write(write_labels(classes[:size]))
                        order.write(write_labels(start + rng.permutation(size)))
                        start += size


def measure_command(label: str, command: list[str | Path], site: Path) -> None:
    environment = os.environ | {"HELDOUT_DATA": str(site), "TMPDIR": str(site.parent)}
    start = time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    print(
        f"{label}: exit status {process.returncode}, {time.perf_counter() - start:.1f} s, "
        f"{usage.ru_utime + usage.ru_stime:.1f} CPU s, peak {usage.ru_maxrss >> 10} MB, "
        f"{usage.ru_oublock * 512 / 1e6:,.0f} MB written",
        flush=True,
    )


def write_source(root: Path, kind: str, size: int, is_zip: bool) -> Path:
    WRITERS[kind](root, size)
    if not is_zip:
        return root
    with zipfile.ZipFile(path := root.with_suffix(".zip"), "w") as archive:
        for file in root.rglob("*"):
            archive.write(file, file.relative_to(root))
    shutil.rmtree(root)
    return path


WRITERS = {
    "images": write_images,
    "table": write_table,
    "archive": write_archive,
    "splice": write_splice,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=WRITERS)
    parser.add_argument("size", type=int)
    parser.add_argument("--zip", action="store_true", help="load from a zip")
    parser.add_argument("--copy", action="store_true", help="also measure a plain copy")
    options = parser.parse_args()
    with TemporaryDirectory() as parent:
        site = Path(parent, "site")
        # In another process, because a child inherits its parent's peak memory.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            arguments = Path(parent, "source"), options.kind, options.size, options.zip
            source = pool.submit(write_source, *arguments).result()
        if options.copy:
            measure_command("cp", ["cp", "-r", "--sparse=never", source, site], site)
            subprocess.run(["rm", "-r", site], check=True)
        measure_command("load_challenge", [sys.executable, MANAGE, "load_challenge", source], site)
