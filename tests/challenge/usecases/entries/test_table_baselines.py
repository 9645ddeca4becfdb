"""Reference entries and the starter script on table datasets."""

import io
import runpy

import polars as pl
import pytest

from challenge.files.starters import render_starter_script
from challenge.usecases.entries import reference_entries
from challenge.usecases.entries.submission import Upload, submit_as_viewer
from client.progress import ignore_progress
from tests.support.challenges import ChallengeFixture, run_queued_tasks
from tests.support.table_datasets import LABEL_COLUMNS, write_table_challenge

pytestmark = pytest.mark.django_db

# The last item bounds the metric between the best possible value and that of a constant.
CASES = {
    "binary": ("binary", "usage", "auc", (0.8, 1)),
    "binary labels": ("binary", "test", "ber", (0, 0.3)),
    "multiclass": ("multiclass", "files", "accuracy", (0.5, 1)),
    "probabilities": ("multiclass", "usage", "log_loss", (0, 0.95)),
    "regression": ("regression", "usage", "r2", (0.5, 1)),
    "columns": ("regression", "usage", "r2", (0.5, 1)),
    "multilabel": ("multilabel", "usage", "auc", (0.7, 1)),
    "sets": ("multilabel", "usage", "micro_f1", (0.62, 1)),
}


def write_case(directory, case):
    task, layout, metric, _ = CASES[case]
    target_columns = {"columns": ["target", "double"], "sets": ["tags"]}.get(case)
    keys = {"metrics": [metric]} | ({"target_columns": target_columns} if target_columns else {})
    write_table_challenge(directory, task, layout, has_sample=False, dataset=keys)
    for path in directory.rglob("*.csv"):
        table = pl.read_csv(path)
        if case == "columns" and "target" in table:
            table = table.with_columns(double=pl.col("target") * 2)
        if case == "sets" and "red" in table:
            names = (pl.when(pl.col(name) == 1).then(pl.lit(name)) for name in LABEL_COLUMNS)
            tags = pl.concat_str(names, separator="|", ignore_nulls=True)
            table = table.with_columns(tags=tags).drop(LABEL_COLUMNS)
        if "x1" in table:  # text with missing cells, and another order than the solution's
            colour = pl.when(pl.col("x2") > 0).then(pl.lit("warm"))
            table = table.with_columns(colour=colour).sample(fraction=1, shuffle=True, seed=0)
        table.write_csv(path)
    return ChallengeFixture(directory)


def assert_learned(entry, case):
    run_queued_tasks()
    *_, metric, (low, high) = CASES[case]
    assert low <= entry.evaluations.get().results["churn"]["test"][metric] <= high


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("learner", ["logistic", pytest.param("auto", marks=pytest.mark.full_size)])
def test_learner_predicts_table_dataset(tmp_path, learner, case):
    challenge = write_case(tmp_path, case).challenge
    upload = reference_entries.train_baseline(challenge, learner, "main", ignore_progress)
    assert_learned(reference_entries.submit_baseline(challenge, learner, upload), case)


@pytest.mark.parametrize("case", CASES)
def test_starter_script_predicts_table_dataset(tmp_path, case):
    fixture, public = write_case(tmp_path, case), tmp_path / "public"
    (public / "starter.py").write_bytes(render_starter_script(fixture.challenge, ""))
    before = set(public.iterdir())
    runpy.run_path(str(public / "starter.py"))
    files = [(path.name, io.BytesIO(path.read_bytes())) for path in set(public.iterdir()) - before]
    entry = submit_as_viewer(fixture.get_viewer(fixture.add_participant("ann")), Upload(files))
    assert_learned(entry, case)


def test_starter_script_prefixes_class_named_like_id_column(tmp_path):
    write_table_challenge(
        tmp_path, "multiclass", has_sample=False, dataset={"metrics": ["log_loss"]}
    )
    for path in tmp_path.rglob("*.csv"):
        path.write_text(path.read_text().replace("owl", "id"))
    fixture, public = ChallengeFixture(tmp_path), tmp_path / "public"
    (public / "starter.py").write_bytes(render_starter_script(fixture.challenge, ""))
    runpy.run_path(str(public / "starter.py"))
    content = (public / "submission.csv").read_bytes()
    assert content.startswith(b"id,cat,dog,prob_id\n")
    upload = Upload([("submission.csv", io.BytesIO(content))])
    entry = submit_as_viewer(fixture.get_viewer(fixture.add_participant("ann")), upload)
    assert_learned(entry, "probabilities")


def test_dataset_without_training_table_is_unsupported(tmp_path):
    write_table_challenge(tmp_path, has_train=False)
    challenge = ChallengeFixture(tmp_path).challenge
    [reason] = reference_entries.list_unsupported_reasons(challenge, "auto", "main")
    assert "no training table" in reason
    assert reference_entries.list_supported_tracks(challenge) == {}
