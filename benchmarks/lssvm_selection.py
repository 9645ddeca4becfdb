"""The LS-SVM's model selection against a grid search, on the same rows, kernel and ridges."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from client.data import load_dataset


def _time_fit(model: Any, X: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    model.fit(X, y)
    return time.perf_counter() - wall, time.process_time() - cpu


def compare_selection(directory: Path) -> str:
    """Each further kernel multiplies both times alike, so one is enough."""
    from sklearn.kernel_ridge import KernelRidge
    from sklearn.model_selection import GridSearchCV

    from baselines.vectors.kernels import Gaussian, compute_variance
    from baselines.vectors.lssvm import RIDGES, LSSVMClassifier

    dataset = load_dataset(directory)
    X, y = dataset.features("train").astype(np.float32), dataset.labels()
    ours = _time_fit(LSSVMClassifier([Gaussian(1)], RIDGES), X, y)
    ridge = KernelRidge(kernel="rbf", gamma=1 / compute_variance(X))
    search = GridSearchCV(ridge, {"alpha": RIDGES}, cv=5, scoring="neg_mean_squared_error")
    reference = _time_fit(search, X, y.astype(np.float32))
    return (
        f"Choosing among {len(RIDGES)} ridges on {len(y):,} rows: "
        f"LS-SVM {ours[0]:.1f} s ({ours[1]:.1f} CPU s), "
        f"five-fold KernelRidge {reference[0]:.1f} s ({reference[1]:.1f} CPU s). "
        f"Ratio {reference[0] / ours[0]:.1f} ({reference[1] / ours[1]:.1f} by CPU time)."
    )
