"""From the search for label errors to an applied correction, through the site."""

import io

import pytest

from challenge.models import Status
from challenge.usecases.corrections import rescoring
from challenge.usecases.people import entrants
from tests.support.challenges import make_client, refresh_report, run_queued_tasks
from tests.support.downloads import read_csv_rows
from tests.support.html_forms import get_page_text
from tests.support.table_site import TableFixture
from tests.support.task_samples import (
    change_variants,
    load_samples,
    make_examples,
    write_sample_challenge,
)

SAMPLES = load_samples()
SECTION = "Suspected label errors"


def run_search(site):
    client, url = make_client(site.organizer), f"/c/{site.slug}/manage/label-errors/"
    assert client.post(url).status_code == 302
    run_queued_tasks()
    assert site.challenge.jobs.exclude(status=Status.DONE).values_list("error").first() is None
    return client, client.get(url)


def upload_corrections(site, client):
    file = io.BytesIO(client.get(f"/c/{site.slug}/manage/label-errors.csv").getvalue())
    file.name = "checked.csv"
    client.post(f"/c/{site.slug}/manage/correction/", {"file": file})
    run_queued_tasks()
    assert site.challenge.jobs.exclude(status=Status.DONE).values_list("error").first() is None
    assert client.get(f"/c/{site.slug}/manage/correction/").context["previews"]
    rescoring.apply_correction(site.challenge, None)
    run_queued_tasks()


@pytest.mark.full_size
def test_ticked_suspects_are_corrected_and_only_organizers_see_them(db, tmp_path):
    site = TableFixture.create(tmp_path / "tables", "binary", rules={"entries_per_day": 9})
    users = [site.add_participant(name) for name in ("ann", "bo", "cy", "di", "ed")]
    # Ann's second entry has no vote, Di is too weak and Ed is disqualified.
    for index, error_count in [(0, 2), (0, 2), (1, 3), (2, 4), (3, 50), (4, 0)]:
        site.submit_frame(users[index], site.tables.make_submission(test=error_count))
    entrants.set_disqualified(site.get_viewer(users[4]).entrant, True, "Cheating", None)
    client, page = run_search(site)
    first = site.tables.get_solution("test").head(3)
    expected = zip(first["id"], first["target"], ["3", "3", "2"], strict=True)
    rows = read_csv_rows(client.get("/c/tables/manage/label-errors.csv"))
    assert {(row["id"], row["current"], row["votes"]) for row in rows} == set(expected)
    assert all({row["current"], row["corrected"]} == {"yes", "no"} for row in rows)
    refresh_report("tables")
    assert first["id"][0] in get_page_text(client.get("/c/tables/report/")).partition(SECTION)[2]

    url, fields = page.wsgi_request.path, {"correct": "", "at": page.context["at"].isoformat()}
    assert "No label is selected" in client.post(url, fields).text
    client.post(url, fields | {"number": ["0", "1"]})
    run_queued_tasks()
    rescoring.apply_correction(site.challenge, None)
    assert "have changed" in client.post(url, fields | {"number": ["2"]}).text
    best = site.get_leaderboard(site.organizer, split="test")[0]
    assert (best["entrant"], best["results"]["churn"]["test"]["accuracy"]) == ("ann", 1)

    assert len(run_search(site)[1].context["page"]) == 1
    site.publish_results()
    refresh_report("tables")
    assert "Winners" in (report := make_client(None).get("/c/tables/report/").text)
    assert SECTION not in report


def test_file_corrects_every_track_of_2006_layout(toy):
    for index, track in enumerate(["agnostic", "prior", "agnostic"]):
        toy.submit_entry(toy.add_participant(f"user{index}"), track, valid=0, test=0, score=False)
    run_queued_tasks()
    number = (toy.directory / "secret/agnostic/ant_test.order").read_text().split()[0]
    client = make_client(toy.organizer)
    client.post("/c/toy/manage/correction/", {"dataset": "ant", "rows": number})
    run_queued_tasks()
    rescoring.apply_correction(toy.challenge, None)
    [row] = run_search(toy)[1].context["page"]
    assert (row.part.dataset, row.suspect.id, row.suspect.vote_count) == ("ant", number, 3)
    upload_corrections(toy, client)
    for track in ("agnostic", "prior"):
        best = toy.get_leaderboard(toy.organizer, split="test", track=track, dataset="ant")[0]
        assert best["score"] == 0


def test_page_says_that_two_entrants_are_too_few(toy):
    toy.submit_entry(toy.add_participant("ann"))
    assert "needs counted entries from 3 entrants" in get_page_text(run_search(toy)[1])


@pytest.mark.full_size
@pytest.mark.parametrize("task", SAMPLES)
def test_native_task_finds_planted_errors_and_copies(db, tmp_path, task):
    sample, truth = SAMPLES[task], make_examples(120)
    root = write_sample_challenge(tmp_path / "toy", sample, change_variants(truth, {7, 11}))
    site = TableFixture.load(root)
    own_errors = [range(20, 23), range(30, 33), range(40, 43), range(60, 90), range(60, 89)]
    for index, indices in enumerate(own_errors):
        file = io.BytesIO(sample.format_entry(change_variants(truth, indices)))
        file.name = sample.entry_name
        client = make_client(site.add_participant(f"user{index}"))
        assert client.post("/api/v1/challenges/toy/entries", {"file": file}).status_code == 201
    run_queued_tasks()
    client, page = run_search(site)
    ids = {
        str(truth[i][0]) if site.challenge.file_sets.get().manifest.id_column else str(i + 1)
        for i in (7, 11)
    }
    assert set(list(dict.fromkeys(row.suspect.id for row in page.context["page"]))[:2]) == ids
    upload_corrections(site, client)
    assert not run_search(site)[1].context["page"]

    client.post("/c/toy/manage/similar-entries/")
    run_queued_tasks()
    [[pair]] = client.get("/c/toy/manage/similar-entries/").context["pairs"]
    assert {pair["one"].entrant.name, pair["other"].entrant.name} == {"user3", "user4"}
