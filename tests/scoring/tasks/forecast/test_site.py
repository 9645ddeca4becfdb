"""M4's hourly series, through the site."""

import shutil

import pytest

from challenge.errors import InvalidRequestError
from challenge.usecases.challenges.editing import configure_challenge
from challenge.usecases.entries import reference_entries
from client.progress import ignore_progress
from datasets.spec import parse_spec
from tests.support.challenges import ChallengeFixture, run_queued_tasks

SETTINGS = """
slug = "m4"
title = "M4"

[[datasets]]
name = "hourly"
task = "forecast"
metrics = ["smape", "mase"]
solution = "secret/Hourly-test.csv"
data_directory = "public"
options = { train = "public/Hourly-train.csv", season_length = 24 }
"""
PUBLISHED = {
    "naive": {"smape": 43.003, "mase": 11.608},
    "seasonal_naive": {"smape": 13.912, "mase": 1.193},
}


@pytest.mark.django_db
def test_reference_entries_give_the_published_values(shared, tmp_path):
    directory = tmp_path / "m4"
    for path in (directory / "secret/Hourly-test.csv", directory / "public/Hourly-train.csv"):
        path.parent.mkdir(parents=True)
        shutil.copyfile(shared / "cases/real/m4" / path.name, path)
    (directory / "challenge.toml").write_text(SETTINGS)
    challenge = ChallengeFixture(directory).challenge
    for method, expected in PUBLISHED.items():
        upload = reference_entries.train_baseline(challenge, method, "main", ignore_progress)
        entry = reference_entries.submit_baseline(challenge, method, upload)
        run_queued_tasks()
        assert entry.evaluations.get().results["hourly"]["test"] == pytest.approx(
            expected, abs=5e-4
        )


@pytest.mark.django_db
def test_mase_cannot_be_chosen_later_without_history(tmp_path):
    (tmp_path / "m4/secret").mkdir(parents=True)
    (tmp_path / "m4/secret/Hourly-test.csv").write_text("id,F1\na,1\nb,2\n")
    settings = SETTINGS.partition("data_directory")[0].replace(', "mase"', "")
    (tmp_path / "m4/challenge.toml").write_text(settings)
    site = ChallengeFixture(tmp_path / "m4")
    values = site.challenge.settings
    values["datasets"][0]["metrics"] = ["mase"]
    with pytest.raises(InvalidRequestError, match="MASE is undefined on the solution of hourly"):
        configure_challenge(site.challenge, site.organizer, parse_spec(values))
