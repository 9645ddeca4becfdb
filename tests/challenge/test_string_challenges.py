"""The challenges of letter strings, from loading to the report."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command

from challenge.models import Status
from challenge.usecases.challenges.launch import start_launch_check
from challenge.usecases.publication.publishing import publish_results
from datasets.recipes import build_recipe
from tests.support.challenges import ChallengeFixture, make_client, refresh_report, run_queued_tasks

SMALL = {
    "datasets.recipes.splice.synthetic.ROWS": {"train": 3000, "valid": 500, "test": 1000},
    "datasets.recipes.multiplexer.ROWS": (1000, 50, 100),
    "datasets.recipes.sticky.TRAIN": 120,
    "datasets.recipes.sticky.VALID": 50,
    "datasets.recipes.sticky.TEST": 100,
    "baselines.vectors.dense_network.MAX_EPOCHS": 5,
    "baselines.lcs.evolution.MAX_GENERATIONS": 2,
    "tests.support.challenges.read_ground_truth": lambda directory: {},
}


@pytest.fixture
def load_recipe(db, tmp_path, monkeypatch):
    for name, value in SMALL.items():
        monkeypatch.setattr(name, value)

    def build_challenge(recipe):
        build_recipe(recipe, tmp_path / recipe, synthetic=True, seed=0)
        return ChallengeFixture(tmp_path / recipe)

    return build_challenge


def upload_file(toy, user, name, content):
    fields = {"file": SimpleUploadedFile(name, content)}
    make_client(user).post(f"/api/v1/challenges/{toy.slug}/entries", fields)
    run_queued_tasks()


@pytest.mark.parametrize(
    ("recipe", "learner"), [("splice", "kmer"), ("sticky", "five_layers"), ("multiplexer", "lcs")]
)
def test_sample_and_reference_entries_appear_in_report(load_recipe, recipe, learner):
    toy = load_recipe(recipe)
    ann = toy.add_participant("annika")
    start_launch_check(toy.challenge, toy.organizer)
    upload_file(
        toy, ann, "entry.zip", make_client(ann).get(f"/c/{recipe}/sample-entry.zip").getvalue()
    )
    call_command("run_baseline", recipe, learner)
    run_queued_tasks()
    publish_results(toy.challenge, None)
    run_queued_tasks()

    assert set(toy.challenge.jobs.values_list("status", flat=True)) == {Status.DONE}
    rows_by_rank = {row["place"]: row for row in toy.get_leaderboard(split="test")}
    assert rows_by_rank[None]["kind"] == "reference"
    assert 0 < rows_by_rank[1]["score_error_bar"] < 0.2
    refresh_report(recipe)
    assert "annika" in make_client(None).get(f"/c/{recipe}/report/").text


def test_raw_scores_file_is_accepted(load_recipe):
    toy = load_recipe("splice")
    labels = (toy.directory / "secret/main/dna_valid.labels").read_text().split()
    scores = "".join(f"{int(label) * 900 - 1e4 + row}\n" for row, label in enumerate(labels))
    upload_file(toy, ann := toy.add_participant("ann"), "dna_valid.resu", scores.encode())
    entry = make_client(ann).get(f"/api/v1/entries/{toy.challenge.entries.get().pk}").json()
    assert entry["results"]["dna"]["valid"] == {"apr": 1, "auc": 1}
