"""The entry of a learner or a reference method for all datasets of a track, in either layout."""

import io
from collections.abc import Mapping, Sequence

from baselines.errors import LearnerError
from baselines.registry import get_baselines
from baselines.runner import reference_methods, training
from baselines.runner.table_datasets import PublicTables, TargetView
from client.data import Dataset
from client.entry import write_entry
from client.progress import Progress
from scoring.metrics import get_metrics
from scoring.tasks.reference_methods import get_reference_methods

type Datasets = Sequence[Dataset | PublicTables]


def list_unsupported_reasons(learner: str, datasets: Datasets) -> list[str]:
    if learner not in get_baselines():
        names = [name for name in get_baselines() if not list_unsupported_reasons(name, datasets)]
        advice = f"Choose from {', '.join(names)}." if names else "None supports this data."
        return [f"There is no learner named {learner!r}. {advice}"]
    if method := get_reference_methods().get(learner):
        return list(reference_methods.iter_unsupported_reasons(method, datasets))
    try:
        return training.list_unsupported_reasons(learner, _list_views(datasets))
    except LearnerError as error:
        return [str(error)]


def train_entry(
    learner: str, datasets: Datasets, metrics: Mapping[str, str], seed: int, progress: Progress
) -> tuple[bytes, str]:
    """Return the entry's zip and its method. `metrics` are those that rank, by dataset."""
    public_tables = [each for each in datasets if isinstance(each, PublicTables)]
    if method := get_reference_methods().get(learner):
        return reference_methods.compute_entry(method, public_tables, progress)
    views = _list_views(datasets)
    targets = {view.name: view.tables for view in views if isinstance(view, TargetView)}
    metrics = {**metrics, **{name: metrics[tables.name] for name, tables in targets.items()}}
    result = training.run_learner(learner, views, metrics=metrics, seed=seed, progress=progress)
    arrays = {key: value for key, value in result.predictions.items() if key[0] not in targets}
    guesses = {
        n: g for n, g in result.guesses.items() if n not in targets or _has_guess(targets[n])
    }
    files: dict[str, str] = {}
    for tables in public_tables:
        files |= dict(tables.iter_entry_files(result.predictions))
    write_entry(archive := io.BytesIO(), arrays, guesses, files)
    return archive.getvalue(), result.method


def _list_views(datasets: Datasets) -> list[Dataset]:
    return [v for d in datasets for v in (d.list_views() if isinstance(d, PublicTables) else [d])]


def _has_guess(tables: PublicTables) -> bool:
    return any(get_metrics(tables.schema.task)[name].takes_guess for name in tables.schema.metrics)
