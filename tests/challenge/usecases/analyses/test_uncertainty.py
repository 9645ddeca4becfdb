import io

import numpy as np
import pytest

from challenge.files.aligned_predictions import PredictionAligner
from challenge.models import Status
from challenge.usecases.analyses.uncertainty import request_bootstrap
from challenge.usecases.changes import lock_for_change
from challenge.usecases.entries import reference_entries
from challenge.usecases.entries.submission import Upload, submit_as_viewer
from challenge.usecases.publication import publishing
from client.entry import Prediction, write_entry
from datasets.spec import parse_spec
from datasets.writer import Features, create_directory
from tests.support.challenges import ChallengeFixture, make_client, run_queued_tasks
from tests.support.toy_challenge import write_toy_directory

RANK_FIELDS = ("place_interval", "first_probability", "close_to_winner")


def get_rank_fields(rows):
    return [tuple(row[field] for field in RANK_FIELDS) for row in rows]


def publish(toy):
    publishing.publish_results(toy.challenge, None)
    run_queued_tasks()
    assert set(toy.challenge.jobs.values_list("status", flat=True)) == {Status.DONE}


def enter_values(toy, name, track, values):
    archive = io.BytesIO()
    write_entry(archive, {key: Prediction(each) for key, each in values.items()})
    entry = submit_as_viewer(
        toy.get_viewer(toy.add_participant(name)), Upload([("e.zip", archive)], track)
    )
    run_queued_tasks()
    return entry


def make_task_challenge(directory, task, metrics, labels):
    """One dataset, with a third of `labels` in each split."""
    datasets = [{"name": "d", "task": task, "metrics": metrics}]
    spec = parse_spec({"slug": "toy", "title": "T", "datasets": datasets})
    rng, rows = np.random.default_rng(0), np.arange(len(labels))
    splits = dict(zip(("train", "valid", "test"), np.split(rows, 3), strict=True))
    with create_directory(directory / "toy", spec) as writer:
        features = Features("dense", rng.integers(0, 9, (len(rows), 2)), "Two numbers.")
        writer.add_view("main", "d", features, labels, splits, rng)
    return ChallengeFixture(directory / "toy", dtype=labels.dtype)


def test_validation_bar_is_independent_of_per_class_errors(toy):
    for name, missed in [("ann", (4, 0)), ("bob", (2, 2))]:
        values = {key[1:]: v.copy() for key, v in toy.truth.items() if key[0] == "agnostic"}
        labels = toy.truth["agnostic", "ant", "valid"]
        for label, count in zip((1, -1), missed, strict=True):
            values["ant", "valid"][np.flatnonzero(labels == label)[:count]] *= -1
        entry = enter_values(toy, name, "agnostic", values)
    ann, bob = toy.get_leaderboard(dataset="ant")
    assert ann["error_bars"] == bob["error_bars"]
    assert ann["score_error_bar"] == ann["error_bars"]["ant"]["valid"]["ber"] == 0.13
    assert ann["error_bars"]["bee"]["valid"]["ber"] == 0.083  # without an error
    anonymous = make_client(None)
    assert anonymous.get(f"/api/v1/entries/{entry.pk}").json()["error_bars"] == bob["error_bars"]
    for url in ("/c/toy/ranking/", entry.get_absolute_url()):
        assert "±0.083<" in anonymous.get(url).text
        assert "± gives a 95% interval" in anonymous.get(url).text


def test_ladder_values_have_no_bars(toy):
    toy.update_settings(rules={"ladder_step": 0.2})
    ann = toy.add_participant("ann")
    toy.submit_entry(ann, valid=8)
    toy.submit_entry(ann, valid=2)
    first, second = toy.get_leaderboard(entries="all")
    assert first["error_bars"] == second["error_bars"] == {d: {"valid": {}} for d in ("ant", "bee")}


def test_publication_computes_rank_intervals(toy):
    for name, errors in [("ann", 10), ("bob", 11), ("cy", 45)]:
        toy.submit_entry(toy.add_participant(name), test=errors)
    publishing.publish_results(toy.challenge, None)
    assert get_rank_fields(toy.get_leaderboard(split="test")) == [(None, None, None)] * 3
    assert "not ready yet" in make_client(None).get("/c/toy/ranking/").text
    run_queued_tasks()
    ann, bob, cy = get_rank_fields(toy.get_leaderboard(split="test", dataset="ant"))
    assert (ann, cy) == (([1, 2], pytest.approx(1 - bob[1]), False), ([3, 3], 0, False))
    # Bob ties with Ann whenever his one further error is not drawn.
    assert bob == ([1, 2], pytest.approx(np.exp(-1) / 2, abs=0.03), True)
    assert get_rank_fields(toy.get_leaderboard()) == [(None, None, None)] * 3
    page = make_client(None).get("/c/toy/ranking/?dataset=ant").text
    assert (page.count("1–2"), page.count("Cannot be told from the winner")) == (2, 1)


def test_post_challenge_entry_has_bars_but_no_rank_and_changes_no_interval(toy):
    toy.submit_entry(toy.add_participant("ann"), test=10)
    publish(toy)
    toy.submit_entry(toy.add_participant("late"), test=5)
    late, ann = toy.get_leaderboard(split="test")
    assert get_rank_fields([late, ann]) == [(None, None, None), ([1, 1], 1, False)]
    sigma = late["results"]["ant"]["test"]["sigma"]
    assert late["error_bars"]["ant"]["test"]["ber"] == pytest.approx(1.96 * sigma, rel=0.35)


def test_post_challenge_bar_uses_only_visible_values_after_later_bootstrap(make_challenge):
    toy = make_challenge(datasets=[{"name": "ant", "metrics": ["auc", "apr"]}])
    toy.submit_entry(toy.add_participant("ann"), test=20)
    publishing.publish_results(toy.challenge, None)
    toy.submit_entry(toy.add_participant("late"), test=20)  # scored before the bootstrap runs
    late, ann = (row["error_bars"]["ant"]["test"] for row in toy.get_leaderboard(split="test"))
    assert set(ann) == {"auc", "apr"}
    # Wilson's interval for 0.8 on the 50 rows of a class reaches down to 0.67.
    assert late == {"auc": 0.13}


def test_publication_adds_bars_for_reference_entry_newer_than_bootstrap(make_challenge):
    toy = make_challenge(datasets=[{"name": "ant", "metrics": ["apr"]}])
    toy.submit_entry(toy.add_participant("ann"), test=20)
    request_bootstrap(toy.challenge, toy.organizer)
    run_queued_tasks()
    upload = Upload([("entry.zip", toy.make_zip(test=30))], "agnostic")
    reference_entries.submit_baseline(toy.challenge, "majority", upload)
    run_queued_tasks()
    publish(toy)
    rows = toy.get_leaderboard(split="test")
    assert [set(row["error_bars"]["ant"]["test"]) for row in rows] == [{"apr"}, {"apr"}]


def test_bootstrap_stored_without_bars_keeps_its_rank_intervals(make_challenge):
    toy = make_challenge(datasets=[{"name": "ant", "metrics": ["apr"]}])
    toy.submit_entry(toy.add_participant("ann"), test=20)
    publish(toy)
    with lock_for_change(toy.challenge.pk) as challenge:
        analysis = challenge.analyses.get()
        del analysis.content["error_bars"]
        for tables in analysis.content["entries"].values():
            for table in tables.values():
                table["standard_error"] = 0.01
        analysis.is_materialized = False
        analysis.save()
    run_queued_tasks()
    [row] = toy.get_leaderboard(split="test")
    assert (row["place_interval"], row["error_bars"]) == ([1, 1], {"ant": {"test": {}}})
    organizer = make_client(toy.organizer)
    assert "Compute intervals and error bars" in organizer.get("/c/toy/ranking/").text
    organizer.post("/c/toy/manage/resample/")
    run_queued_tasks()
    [row] = toy.get_leaderboard(split="test")
    assert (row["place_interval"], set(row["error_bars"]["ant"]["test"])) == ([1, 1], {"apr"})
    assert "Compute intervals" not in organizer.get("/c/toy/ranking/").text


def test_secondary_mae_bar_is_computed_from_its_residuals(db, tmp_path):
    rng = np.random.default_rng(0)
    toy = make_task_challenge(tmp_path, "regression", ["rmse", "mae"], rng.normal(size=360))
    values = {key[1:]: labels + rng.normal(0, 0.1, 120) for key, labels in toy.truth.items()}
    values["d", "test"][0] = 30
    residuals = np.abs(values["d", "test"] - toy.truth["main", "d", "test"])
    entry = enter_values(toy, "ann", "main", values)
    url = f"/api/v1/entries/{entry.pk}"
    no_bars = {"d": {"valid": {}, "test": {}}}
    assert make_client(toy.organizer).get(url).json()["error_bars"] == no_bars
    publish(toy)
    bars = make_client(None).get(url).json()["error_bars"]["d"]["test"]
    assert set(bars) == {"mae"}
    assert 1 < bars["mae"] / (1.96 * residuals.std() / np.sqrt(120)) < 2.3


def test_unpublished_intervals_are_hidden_and_expire_when_ranking_changes(toy):
    ann, organizer = toy.add_participant("ann"), make_client(toy.organizer)
    entry = toy.submit_entry(ann, test=10)
    urls = [f"/api/v1/entries/{entry.pk}", "/api/v1/challenges/toy/leaderboard"]
    before = [make_client(ann).get(url).content for url in urls]
    assert make_client(ann).post("/c/toy/manage/resample/").status_code == 404
    job = organizer.post("/c/toy/manage/resample/").url
    assert organizer.post("/c/toy/manage/resample/").url == job
    run_queued_tasks()
    assert "Could be" in organizer.get(job, follow=True).text
    assert [make_client(ann).get(url).content for url in urls] == before
    toy.submit_entry(toy.add_participant("bob"), test=5)
    assert (
        get_rank_fields(toy.get_leaderboard(toy.organizer, split="test"))
        == [(None, None, None)] * 2
    )


def test_bootstrap_uses_guesses_when_ranking_metric_needs_them(make_challenge):
    toy = make_challenge(datasets=[{"name": "ant", "metrics": ["prediction_score", "ber"]}])
    toy.submit_entry(toy.add_participant("ann"), test=10)
    toy.submit_entry(toy.add_participant("bob"), test=20, guess=0.2)
    publish(toy)
    bob, ann = toy.get_leaderboard(split="test")
    assert get_rank_fields([bob, ann]) == [([1, 1], 1, False), ([2, 2], 0, False)]


def test_challenge_without_entries_can_be_published(toy):
    publish(toy)
    assert toy.get_leaderboard(split="test") == []


def test_development_entries_in_pool_of_all_are_resampled_where_they_have_results(toy):
    toy.update_settings(rules={"pool": "all"})
    toy.submit_entry(toy.add_participant("ann"), test=10)
    toy.submit_entry(toy.add_participant("bob"), only=["valid"])
    labels = {s: toy.truth["agnostic", "ant", s] for s in ("valid", "test")}
    rival = np.concatenate([labels["test"][:90], -labels["test"][90:]])
    enter_values(toy, "cy", "agnostic", {("ant", "valid"): labels["valid"], ("ant", "test"): rival})
    publish(toy)
    [ann] = toy.get_leaderboard(split="test")
    assert (ann["place_interval"], ann["score_error_bar"]) == ([1, 1], None)


@pytest.mark.parametrize("with_orders", [True, False])
def test_rows_are_paired_across_tracks_through_order_files(db, tmp_path, with_orders):
    """The same predictions in both tracks are equal row by row, but only if paired."""
    directory = write_toy_directory(tmp_path / "toy", rules={"overall": "mean_rank"})
    orders = {path: np.loadtxt(path) for path in directory.glob("secret/*/*.order")}
    for path in () if with_orders else orders:
        path.unlink()
    toy = ChallengeFixture(directory)
    for track in ("agnostic", "prior"):
        values = {}
        for (each, name, split), labels in toy.truth.items():
            if each == track and split != "train":
                numbers = orders[directory / "secret" / track / f"{name}_{split}.order"]
                values[name, split] = np.where(numbers % 5 == 0, -labels, labels)
        enter_values(toy, track, track, values)
    publish(toy)
    read_predictions = PredictionAligner(toy.challenge, "test").read_predictions
    first, second = (read_predictions(entry)["ant"][0] for entry in toy.challenge.entries.all())
    assert first.equals(second) == with_orders
    make_client(toy.organizer).post("/c/toy/manage/similar-entries/")
    run_queued_tasks()
    page = make_client(toy.organizer).get("/c/toy/manage/similar-entries/")
    assert len(page.context["groups"]) == with_orders


@pytest.mark.parametrize(
    ("task", "metric", "classes"),
    [
        ("binary", "auc", [-1, 1]),
        ("multiclass", "macro_f1", ["ash", "beech", "cedar"]),
        ("regression", "mae", [0.5, 1.5, 4.0]),
    ],
)
def test_every_task_type_gets_bars_and_intervals(db, tmp_path, task, metric, classes):
    toy = make_task_challenge(tmp_path, task, [metric], np.resize(classes, 360))
    for name, wrong in [("ann", 6), ("bob", 70)]:
        values = {key[1:]: labels.copy() for key, labels in toy.truth.items()}
        for each in values.values():
            each[:wrong] = classes[0]
        enter_values(toy, name, "main", values)
    publish(toy)
    ann, bob = toy.get_leaderboard(split="test")
    assert get_rank_fields([ann, bob]) == [([1, 1], 1, False), ([2, 2], 0, False)]
    assert 0 < bob["error_bars"]["d"]["test"][metric] < 1
    assert bool(toy.get_leaderboard()[0]["error_bars"]["d"]["valid"]) == (metric == "auc")


def test_grouped_rows_get_no_interval_that_assumes_independent_rows(make_challenge):
    datasets = [
        {"name": "ant", "metrics": ["ber"], "grouped": True},
        {"name": "bee", "metrics": ["ber"]},
    ]
    toy = make_challenge(datasets=datasets)
    for errors, name in enumerate(["ann", "bob"]):
        toy.submit_entry(toy.add_participant(name), valid=5, test=10 + errors)
    publishing.publish_results(toy.challenge, toy.organizer)
    run_queued_tasks()
    for split in ("valid", "test"):
        row = toy.get_leaderboard(split=split)[0]
        assert (row["error_bars"]["ant"][split], row["place_interval"]) == ({}, None)
        assert row["error_bars"]["bee"][split]["ber"] > 0
    assert {name: "sigma" in splits["test"] for name, splits in row["results"].items()} == {
        "ant": False,
        "bee": True,
    }
    assert "would be too narrow" in make_client(None).get("/c/toy/ranking/").text
