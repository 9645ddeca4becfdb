"""Estimate a learner's peak memory from the .param file, before any data is read."""

import os
from pathlib import Path

from client.data import Dataset

GB = 2**30
CGROUP_LIMIT_PATH = Path("/sys/fs/cgroup/memory.max")
# Columns per row, for kinds whose .param omits it: the stored values of a sparse row,
# a fingerprint, and the columns that one column of a table may become.
SPARSE_ROW, MOLECULE_ROW, TABLE_COLUMN = 300, 1024, 20


def estimate_memory(dataset: Dataset) -> int:
    """Training copies its rows several times; other splits are held once, beside their text."""
    features = dataset.param.features or len(dataset.param.column_types)
    widths = {"dense": features, "table": features * TABLE_COLUMN, "smiles": MOLECULE_ROW}
    widths["letters"] = features * len(dataset.param.alphabet)
    width = widths.get(dataset.kind, SPARSE_ROW)
    return GB // 4 + width * max(48 * dataset.rows["train"], 20 * max(dataset.rows.values()))


def estimate_kernel_memory(dataset: Dataset) -> int:
    """An LS-SVM caps its rows, and so its kernel matrices."""
    return estimate_memory(dataset) + GB


def get_available_memory() -> int:
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limit = CGROUP_LIMIT_PATH.read_text().strip() if CGROUP_LIMIT_PATH.exists() else "max"
    return physical if limit == "max" else min(physical, int(limit))
