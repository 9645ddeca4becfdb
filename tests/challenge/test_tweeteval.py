"""TweetEval's unchanged files, loaded and scored through the site, give its published values."""

import shutil

import pytest
from django.core.management import call_command

from challenge.models import Challenge
from challenge.usecases.people import accounts, members
from tests.support.challenges import make_client, run_queued_tasks

BY_SPLIT = '{ valid = "secret/val_labels.txt", test = "secret/test_labels.txt" }'


@pytest.mark.full_size
@pytest.mark.parametrize(
    ("name", "task", "metric", "solution", "published"),
    [
        ("emotion", "multiclass", "macro_f1", BY_SPLIT, 0.798272),
        ("irony", "binary", "f1", '"secret/test_labels.txt"', 0.624776),
        ("offensive", "multiclass", "macro_f1", '"secret/test_labels.txt"', 0.815509),
    ],
)
def test_published_value(db, shared, tmp_path, name, task, metric, solution, published):
    source = shared / "cases/real/tweeteval" / name
    for path in set(source.iterdir()) - {source / "predictions.txt"}:
        directory = tmp_path / ("secret" if path.name in BY_SPLIT else "public")
        directory.mkdir(exist_ok=True)
        shutil.copyfile(path, directory / path.name)
    (tmp_path / "challenge.toml").write_text(
        f'slug = "tweets"\ntitle = "TweetEval"\n[[datasets]]\nname = "{name}"\ntask = "{task}"\n'
        f'metrics = ["{metric}"]\nsolution = {solution}\ndata_directory = "public"\n'
    )
    call_command("load_challenge", tmp_path)
    challenge, user = Challenge.objects.get(), accounts.get_or_create_user("ann")
    members.add_participant(challenge, user, by=None)
    client = make_client(user)
    with (source / "predictions.txt").open("rb") as file:
        response = client.post("/api/v1/challenges/tweets/entries", {"file": file})
    assert response.status_code == 201, response.text
    run_queued_tasks()
    call_command("publish_results", "tweets")
    run_queued_tasks()
    results = client.get(f"/api/v1/entries/{response.json()['id']}").json()["results"]
    assert results[name]["test"][metric] == pytest.approx(published, abs=5e-5)
    [evaluation] = challenge.entries.get().evaluations.all()
    assert evaluation.results[name]["test"][metric] == pytest.approx(published, abs=5e-7)
