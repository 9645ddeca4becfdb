"""Ground truth in a task's own format, through the wizard's pages to a scored entry."""

import gzip
import io
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from django.core.files.storage import default_storage

from challenge.access import build_viewer
from challenge.files.dataset_files import write_challenge_directory
from challenge.files.starters import render_starter_script
from challenge.models import Challenge, User
from challenge.usecases.entries.submission import Upload, submit_as_viewer
from client.challenges import _pack_predictions
from client.errors import InputError
from client.uploads import pack_uploads
from tests.support.challenges import run_queued_tasks
from tests.support.html_forms import get_page_text
from tests.support.task_samples import load_samples
from tests.support.wizard import Wizard, make_uploads, make_zip

pytestmark = pytest.mark.full_size

RNG = np.random.default_rng(0)


def make_words(count):
    return " ".join(RNG.choice(["eins", "zwei", "drei", "vier", "sechs", "acht", "neun"], count))


EXAMPLES = [(number, number * 7 % 10) for number in range(1, 41)]
SENTENCES = [f"The {n}. sentence has some words, and {n * n} more." for n in range(60)]
TEXT = "".join(f"{line}\n" for line in SENTENCES)
DOCUMENTS = "".join(f"{'news' if n < 30 else 'speech'}\tdoc{n // 3}\n" for n in range(60))
TRANSLATION_FILES = {
    "refA.txt": TEXT,
    "refB.txt": TEXT.replace("some", "several"),
    "source.txt": "".join(f"{make_words(8)}\n" for _ in range(60)),
    "documents.tsv": DOCUMENTS,
    "online.txt": TEXT.replace("The", "A"),
}


def create_dataset(wizard):
    """Return the dataset's settings and its public files, but for the samples."""
    text = get_page_text(wizard.create())
    assert "Ready. Entries are scored" in text, text.partition("Checked")[2]
    challenge = Challenge.objects.get()
    paths = {file.path for files in challenge.file_sets for file in files.manifest.files}
    return challenge.spec.datasets[0], {p for p in paths if not p.startswith("sample_submission")}


def score_files(files):
    """Return the results of the only dataset."""
    viewer = build_viewer(Challenge.objects.get(), User.objects.get(username="maker"))
    entry = submit_as_viewer(viewer, Upload([(name, io.BytesIO(data)) for name, data in files]))
    run_queued_tasks()
    [results] = entry.evaluations.get().results.values()
    return results


def score_frame(frame, *split):
    challenge = Challenge.objects.get()
    name, id_column = challenge.spec.datasets[0].name, challenge.file_sets[0].manifest.id_column
    datasets = {name: {"layout": "table", "id_column": id_column}}
    return score_files(_pack_predictions({(name, *split): frame}, datasets, {}))


def run_starter(directory):
    """Run the script beside the public files, and score what `heldout submit .` would send."""
    challenge = Challenge.objects.get()
    [dataset], [file_set] = challenge.spec.datasets, challenge.file_sets
    for file in file_set.manifest.files:
        path = directory / dataset.name.upper() / file.path
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(Path(default_storage.path(file.stored_name)).read_bytes())
    (directory / "starter.py").write_bytes(render_starter_script(challenge, ""))
    runpy.run_path(str(directory / "starter.py"))
    return score_files(pack_uploads([directory], [dataset.name], 10**8, has_tables=True))


@pytest.mark.full_size
@pytest.mark.parametrize("sample", load_samples().values(), ids=lambda sample: sample.task)
def test_task_is_recognized_and_starter_entry_is_accepted(creator, tmp_path, sample):
    public = sample.make_public_files([number for number, _ in EXAMPLES])
    files = {sample.solution_name: sample.format_solution(EXAMPLES), **public}
    dataset, paths = create_dataset(Wizard(creator, *make_uploads(files)).change(format="native"))
    assert (dataset.task, dataset.scored_splits) == (sample.task, ("valid", "test"))
    assert paths & files.keys() == public.keys()
    metric = dataset.metrics[0]
    perfect = score_files([(sample.entry_name, sample.format_entry(EXAMPLES))])
    assert run_starter(tmp_path)["test"][metric] != perfect["test"][metric]


@pytest.mark.parametrize("is_zipped", [False, True])
def test_references_stay_secret_and_documents_are_drawn_whole(creator, tmp_path, is_zipped):
    files = {"wmt.zip": make_zip(TRANSLATION_FILES)} if is_zipped else TRANSLATION_FILES
    wizard = Wizard(creator, *make_uploads(files)).open_step("columns").change(column_1="domain")
    dataset, paths = create_dataset(wizard)
    assert paths == {"source.txt"}
    assert [path.rpartition("/")[2] for path in dataset.solution] == ["refA.txt", "refB.txt"]
    assert (dataset.slice_columns, dataset.group_column) == (["domain"], "group")
    write_challenge_directory(Challenge.objects.get(), tmp_path / "written")
    rows = pl.read_csv(tmp_path / "written" / dataset.metadata)
    assert rows.select("domain", "group").write_csv(separator="\t").endswith(DOCUMENTS)
    assert rows.n_unique(["group", "Usage"]) == 20
    assert (rows["Usage"] == "Public").sum() == pytest.approx(18, abs=3)


def test_options_are_shown_by_title_and_validated(creator):
    sample = load_samples()["forecast"]
    files = {"truth.csv": sample.format_solution(EXAMPLES)}
    files["history.csv"] = sample.make_public_files(range(1, 41))["train.csv"]
    wizard = Wizard(creator, *make_uploads(files)).change(format="native")
    assert wizard.get_value("role", "history.csv") == ["metadata"]
    wizard.change("history.csv", role="public_train").open_step("target")
    assert ("Season length" in wizard.text, "season_length" in wizard.text) == (True, False)
    assert "Found '0'." in wizard.change(option_season_length="0").advance().text
    wizard.change(option_season_length="2", option_quantiles="0.9, 0.25")
    dataset, paths = create_dataset(wizard.open_step("splits").change(split_method="test_only"))
    train = f"{dataset.data_directory}/train_history.csv"
    assert dataset.options == {"train": train, "season_length": 2, "quantiles": [0.25, 0.9]}
    assert (dataset.scored_splits, paths) == (("test",), {"train_history.csv"})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"refB.txt": TEXT + "One more line of text here.\n"}, "refB.txt"),
        ({"metadata.tsv": DOCUMENTS[:200], "documents.tsv": None}, "the ground truth has 60 segm"),
    ],
)
def test_misaligned_file_is_reported(creator, changes, message):
    files = {name: text for name, text in (TRANSLATION_FILES | changes).items() if text}
    wizard = Wizard(creator, *make_uploads(files)).open_step("details")
    assert wizard.get_value("step") != ["details"]
    assert message in wizard.text


def test_preview_does_not_parse_training_file_above_the_limit(creator, monkeypatch):
    monkeypatch.setattr("scoring.tables.limits.MAX_TABLE_BYTES", 1000)
    rows = "".join(f"H{number},1,2,4\n" for number in range(200))
    files = {
        "test.csv": "V1,V2,V3\nH1,5,6\n",
        "train.csv.gz": gzip.compress(f"V1,V2,V3,V4\n{rows}".encode()),
    }
    wizard = Wizard(creator, *make_uploads(files)).open_step("details")
    assert "train.csv.gz: This file may have at most" in wizard.text


TABLE_FORMS = {
    "tagging": pl.DataFrame(
        {"id": range(30), "tokens": [f"Ann met w{n}" for n in range(30)], "tags": "B-PER O O"}
    ),
    "retrieval": pl.DataFrame(
        {"qid": [n // 2 for n in range(60)], "docno": [f"d{n}" for n in range(60)], "rel": 1}
    ),
    "detection": pl.DataFrame(
        {"image_id": [n // 2 for n in range(60)], "category": "cat", "x": range(0, 600, 10)}
    ).with_columns(y=1, width=5, height=5),
    "forecast": pl.DataFrame(
        {"id": [n // 2 for n in range(60)], "step": [1, 2] * 30, "value": range(1, 61)}
    ),
}
PERFECT_SCORES = {"tagging": 1, "retrieval": 1, "detection": 1, "forecast": 0}


@pytest.mark.parametrize("task", TABLE_FORMS)
def test_table_form_is_recognized_and_scores_data_frames(creator, task):
    table = TABLE_FORMS[task]
    wizard = Wizard(creator, *make_uploads({"truth.csv": table}))
    dataset, paths = create_dataset(wizard.open_step("target").change(others=[]))
    assert (dataset.task, "truth.csv" in paths) == (task, False)
    if task in ("retrieval", "detection"):
        table = table.drop("rel", strict=False).with_columns(score=0.5)
    for frame in (
        table,
        pd.DataFrame(table.to_dict(as_series=False)).sample(frac=1, random_state=0),
    ):
        score = score_frame(frame)["test"][dataset.metrics[0]]
        assert score == pytest.approx(PERFECT_SCORES[task])


def test_metric_may_have_any_cutoff(creator):
    wizard = Wizard(creator, *make_uploads({"truth.csv": TABLE_FORMS["retrieval"]}))
    wizard.open_step("target").change(cutoffs="5, 20").change(metric="recall@20")
    assert create_dataset(wizard)[0].metrics == ["recall@20", "ndcg@10", "map"]


def test_table_of_text_is_split_at_random(creator, tmp_path):
    sources = TRANSLATION_FILES["source.txt"].splitlines()
    table = pl.DataFrame({"source": sources, "reference": SENTENCES})
    wizard = Wizard(creator, *make_uploads({"pairs.csv": table}))
    dataset, paths = create_dataset(wizard.open_step("target").change(option_lowercase="on"))
    assert (dataset.task, dataset.options) == ("text", {"lowercase": True})
    assert paths == {"train.csv", "test.csv"}
    write_challenge_directory(Challenge.objects.get(), tmp_path / "written")
    test = pl.read_csv(tmp_path / "written" / dataset.data_directory / "test.csv")
    assert test.columns == ["id", "source"]
    frame = test.join(table, on="source").select("id", pl.col("reference").str.to_uppercase())
    assert sorted(test["source"]) != sorted(sources)[30:]
    assert score_frame(frame)["test"]["bleu"] == pytest.approx(100)


def test_sequences_are_matched_by_position(creator):
    create_dataset(Wizard(creator, *make_uploads({"refA.txt": TEXT})))
    values = [line.replace(" ", "\n", 1) for line in SENTENCES]
    for frame in (values, pd.Series(values), pl.DataFrame({"output": values})):
        assert score_frame(frame)["test"]["bleu"] == pytest.approx(100)
    with pytest.raises(InputError):
        score_frame(pd.Series(values).sample(frac=1, random_state=0))


def test_label_files_train_the_starter(creator, tmp_path):
    files = {}
    for split in ("train", "val", "test"):
        labels = RNG.integers(3, size=60)
        moods = np.array(["sad", "glad", "mad"])[labels]
        texts = (
            f"{make_words(RNG.integers(9))} {mood} {make_words(RNG.integers(2, 9))}\n"
            for mood in moods
        )
        files[f"{split}_text.txt"] = "".join(texts)
        files[f"{split}_labels.txt"] = "".join(f"{label}\n" for label in labels)
    dataset, paths = create_dataset(Wizard(creator, *make_uploads(files)))
    assert (dataset.task, dataset.solution.keys()) == ("multiclass", {"valid", "test"})
    assert paths == files.keys() - {"val_labels.txt", "test_labels.txt"}
    assert run_starter(tmp_path)["test"]["accuracy"] > 0.9


# The public files, the entry, and a metric's official value.
REAL_CASES = {
    "wmt24": ({"source.txt"}, "systems/ONLINE-B.txt", "bleu", 49.4950),
    "trec": (set(), "results.test", "map", 0.1785),
    "conll2000": (set(), "output.txt", "span_f1", 0.7435),
    "coco": (set(), "instances_val2014_fakebbox100_results.json", "ap", 0.504581),
    "m4": ({"Hourly-train.csv"}, None, "mase", 1.193),
    "tweeteval/irony": ({"train_labels.txt", "mapping.txt"}, "predictions.txt", "f1", 0.624776),
    "tweeteval/emotion": (
        {"mapping.txt", "train_labels.txt", "train_text.txt", "val_text.txt", "test_text.txt"},
        "predictions.txt",
        "macro_f1",
        0.798272,
    ),
}


@pytest.mark.full_size
@pytest.mark.parametrize("case", REAL_CASES)
def test_real_files_give_official_value(creator, shared, case):
    public, entry_name, metric, expected = REAL_CASES[case]
    root = shared / "cases/real" / case
    files = {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file()}
    wizard = Wizard(creator, *make_uploads({"all.zip": make_zip(files)}))
    wizard.open_step("target").change(metric=metric).open_step("splits")
    if wizard.get_value("split_method") != ["given"]:
        wizard.change(split_method="test_only")
    assert create_dataset(wizard)[1] & files.keys() == public
    if entry_name:
        results = score_files([("test.txt", files[entry_name])])
    else:
        history = pl.read_csv(files["Hourly-train.csv"], infer_schema=False).rows()
        rows = [[row[0], *[cell for cell in row if cell][-24:] * 2] for row in history]
        names = ["id", *(f"F{step}" for step in range(1, 49))]
        results = score_frame(pl.DataFrame(rows, names, orient="row"))
    assert results["test"][metric] == pytest.approx(expected, rel=5e-4)
